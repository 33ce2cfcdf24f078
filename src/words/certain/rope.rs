//! A linear pattern that changes, as its open parts are filled one by one.
//!
//! The pattern is cut into *stretches*: an open part, or none, with closed runs before and after it. Filling an open
//! part with letters and one new open part only grows the runs of its stretch, in constant amortised time. A filling
//! with several open parts adds stretches. These are the leaves of a scapegoat tree, so that the way from one of them
//! to the root stays logarithmic, and a stretch that closes takes in its right sibling again. Trees that did not change
//! keep their summaries.

use std::rc::Rc;

use hashbrown::HashMap;

use super::Position;
use super::tree::{Builder, Leaf, Node, Side};
use crate::words::hyper::{PartId, WHOLE};

/// The equation and the item in it at which a closed piece starts.
pub type Origin = (PartId, usize);

pub enum Piece {
    Closed(Origin, Rc<Node>),
    Open(PartId),
}

/// Closed pieces that grow towards an open part.
#[derive(Default)]
struct Run {
    /// Each with the length of the run up to and including it.
    origins: Vec<(Origin, u128)>,
    /// As in a binary counter, one tree for each bit of `added`; each with the whole run up to it.
    trees: Vec<(Rc<Node>, Rc<Node>)>,
    added: usize,
}

#[derive(Default)]
struct Stretch {
    before: Run,
    open: Option<PartId>,
    after: Run,
}

enum Content {
    Stretch(Box<Stretch>),
    Branch([usize; 2]),
}

struct Slot {
    content: Content,
    parent: Option<usize>,
    stretches: usize,
    /// All that is below it, unless that has changed since it was last needed.
    tree: Option<Rc<Node>>,
}

pub struct Rope {
    /// The root is the first.
    slots: Vec<Slot>,
    free: Vec<usize>,
    slot_of: HashMap<PartId, usize>,
}

impl Run {
    fn push(&mut self, builder: &mut Builder, side: Side, origin: Origin, tree: Rc<Node>) {
        self.origins.push((origin, self.length() + tree.length));
        self.add_tree(builder, side, tree);
    }

    /// Puts `other` at the right end. Both grow to the right.
    fn append(&mut self, builder: &mut Builder, other: &Run) {
        let length = self.length();
        self.origins.extend(other.origins.iter().map(|&(origin, end)| (origin, length + end)));
        other.whole().into_iter().for_each(|tree| self.add_tree(builder, Side::Right, tree.clone()));
    }

    fn add_tree(&mut self, builder: &mut Builder, side: Side, mut tree: Rc<Node>) {
        self.added += 1;
        let carries = self.added.trailing_zeros() as usize;
        for (older, _) in self.trees.drain(self.trees.len() - carries..).rev() {
            tree = builder.beside(&older, side, &tree);
        }
        let whole = self.whole().map_or_else(|| tree.clone(), |older| builder.beside(older, side, &tree));
        self.trees.push((tree, whole));
    }

    fn length(&self) -> u128 {
        self.origins.last().map_or(0, |(_, end)| *end)
    }

    fn whole(&self) -> Option<&Rc<Node>> {
        self.trees.last().map(|(_, whole)| whole)
    }

    /// The piece that has `position`, and the position in it. Both count from the left.
    fn find(&self, side: Side, position: Position) -> (Origin, Position) {
        let from_oldest = if side == Side::Right { position } else { self.length() - 1 - position };
        let at = self.origins.partition_point(|(_, end)| *end <= from_oldest);
        let (origin, end) = self.origins[at];
        let start = at.checked_sub(1).map_or(0, |before| self.origins[before].1);
        (origin, if side == Side::Right { from_oldest - start } else { end - 1 - from_oldest })
    }
}

impl Rope {
    /// The pattern before the first equation.
    pub fn new() -> Rope {
        let whole = Content::Stretch(Box::new(Stretch { open: Some(WHOLE), ..Stretch::default() }));
        let root = Slot { content: whole, parent: None, stretches: 1, tree: None };
        Rope { slots: vec![root], free: Vec::new(), slot_of: HashMap::from([(WHOLE, 0)]) }
    }

    pub fn has_open(&self, part: PartId) -> bool {
        self.slot_of.contains_key(&part)
    }

    /// The trees to the left and to the right of an open part, each list from the nearest to the furthest.
    pub fn around(&mut self, builder: &mut Builder, part: PartId) -> [Vec<Rc<Node>>; 2] {
        let mut slot = self.slot_of[&part];
        let stretch = self.stretch(slot);
        let mut sides = [&stretch.before, &stretch.after].map(|run| Vec::from_iter(run.whole().cloned()));
        while let Some(parent) = self.slots[slot].parent {
            let Content::Branch(children) = self.slots[parent].content else { unreachable!("a parent is a branch") };
            let other = usize::from(children[0] == slot);
            sides[other].push(self.tree(builder, children[other]));
            slot = parent;
        }
        sides
    }

    /// Puts `pieces` in the place of an open part.
    pub fn fill(&mut self, builder: &mut Builder, part: PartId, mut pieces: Vec<Piece>) {
        let slot = self.slot_of.remove(&part).expect("only an open part of the pattern is filled");
        let mut current = std::mem::take(self.stretch(slot));
        let mut after = std::mem::take(&mut current.after);
        let last_open = pieces.iter().rposition(|piece| matches!(piece, Piece::Open(_)));
        for piece in pieces.drain(last_open.map_or(pieces.len(), |last| last + 1)..).rev() {
            if let Piece::Closed(origin, tree) = piece {
                after.push(builder, Side::Left, origin, tree);
            }
        }
        let mut stretches = Vec::new();
        current.open = None;
        for piece in pieces {
            if current.open.is_some() {
                stretches.push(Box::new(std::mem::take(&mut current)));
            }
            match piece {
                Piece::Closed(origin, tree) => current.before.push(builder, Side::Right, origin, tree),
                Piece::Open(part) => current.open = Some(part),
            }
        }
        stretches.push(Box::new(Stretch { after, ..current }));
        let (slot, added) = match self.take_in_sibling(builder, slot, &mut stretches[0]) {
            Some(parent) => (parent, -1),
            None => (slot, stretches.len() as isize - 1),
        };
        self.build(slot, stretches);
        self.rebalance_above(slot, added);
    }

    /// Joins the stretch to the right of `slot` to `stretch`, if that is closed and the other is no larger. Returns
    /// their parent, where the joined one belongs. So appending a part and then defining it leaves no stretch behind.
    fn take_in_sibling(&mut self, builder: &mut Builder, slot: usize, stretch: &mut Stretch) -> Option<usize> {
        let parent = self.slots[slot].parent.filter(|_| stretch.open.is_none() && stretch.after.added == 0)?;
        let Content::Branch([_, right]) = self.slots[parent].content else { return None };
        let Content::Stretch(sibling) = &mut self.slots[right].content else { return None };
        (right != slot && sibling.before.origins.len() <= stretch.before.origins.len()).then_some(())?;
        let Stretch { before, open, after } = std::mem::take(&mut **sibling);
        stretch.before.append(builder, &before);
        (stretch.open, stretch.after) = (open, after);
        self.free.extend([slot, right]);
        Some(parent)
    }

    /// The closed piece that has the letter at `position`, and the position in that piece.
    pub fn find(&mut self, builder: &mut Builder, mut position: Position) -> (Origin, Position) {
        let mut slot = 0;
        while let Content::Branch([left, right]) = self.slots[slot].content {
            let length = self.tree(builder, left).length;
            (slot, position) = if position < length { (left, position) } else { (right, position - length) };
        }
        let Stretch { before, open, after } = self.stretch(slot);
        match position.checked_sub(before.length()) {
            None => before.find(Side::Right, position),
            Some(position) => after.find(Side::Left, position - u128::from(open.is_some())),
        }
    }

    fn stretch(&mut self, slot: usize) -> &mut Stretch {
        let Content::Stretch(stretch) = &mut self.slots[slot].content else { unreachable!("the slot is a leaf") };
        stretch
    }

    fn tree(&mut self, builder: &mut Builder, slot: usize) -> Rc<Node> {
        if let Some(tree) = &self.slots[slot].tree {
            return tree.clone();
        }
        let tree = match &self.slots[slot].content {
            &Content::Branch([left, right]) => Node::pair(&self.tree(builder, left), &self.tree(builder, right)),
            Content::Stretch(stretch) => {
                let middle = builder.leaf(if stretch.open.is_some() { Leaf::Open } else { Leaf::Empty });
                let tree = stretch.before.whole().into_iter().fold(middle, |tree, before| Node::pair(before, &tree));
                stretch.after.whole().into_iter().fold(tree, |tree, after| Node::pair(&tree, after))
            }
        };
        self.slots[slot].tree.insert(tree).clone()
    }

    /// Makes `slot` a balanced tree of `stretches`.
    #[expect(clippy::vec_box, reason = "the stretches stay in their boxes as they move between slots")]
    fn build(&mut self, slot: usize, mut stretches: Vec<Box<Stretch>>) {
        (self.slots[slot].stretches, self.slots[slot].tree) = (stretches.len(), None);
        self.slots[slot].content = if stretches.len() > 1 {
            let right = stretches.split_off(stretches.len() / 2);
            Content::Branch([stretches, right].map(|half| {
                let child = self.free.pop().unwrap_or_else(|| {
                    self.slots.push(Slot { content: Content::Branch([0, 0]), parent: None, stretches: 0, tree: None });
                    self.slots.len() - 1
                });
                self.slots[child].parent = Some(slot);
                self.build(child, half);
                child
            }))
        } else {
            self.slot_of.extend(stretches[0].open.map(|part| (part, slot)));
            Content::Stretch(stretches.remove(0))
        };
    }

    /// Counts `added` stretches in the ancestors of `slot`, and rebuilds the highest that has become lopsided.
    fn rebalance_above(&mut self, mut slot: usize, added: isize) {
        let mut lopsided = None;
        while let Some(parent) = self.slots[slot].parent {
            self.slots[parent].stretches = self.slots[parent].stretches.wrapping_add_signed(added);
            self.slots[parent].tree = None;
            if self.slots[slot].stretches > self.slots[parent].stretches * 3 / 4 + 2 {
                lopsided = Some(parent);
            }
            slot = parent;
        }
        let Some(top) = lopsided else { return };
        let (mut stretches, mut pending) = (Vec::new(), vec![top]);
        while let Some(slot) = pending.pop() {
            match std::mem::replace(&mut self.slots[slot].content, Content::Branch([0, 0])) {
                Content::Stretch(stretch) => stretches.push(stretch),
                Content::Branch([left, right]) => pending.extend([right, left]),
            }
            self.free.extend((slot != top).then_some(slot));
        }
        self.build(top, stretches);
    }
}
