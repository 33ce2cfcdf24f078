//! A pattern as a binary tree whose nodes are shared.
//!
//! Equations may nest a million deep or have a million items. Joining them as persistent AVL trees (Rytter's balanced
//! grammars) gives a depth of at most 1.44 log2 of the length, so every later walk may recurse, and marking or finding
//! one position costs that depth.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;

use super::Position;
use crate::words::query::{Class, Marks};

/// Equal pairs of up to this length are built once, which shares most of a long run of plain letters.
const LONGEST_SHARED: u128 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    Empty,
    /// With the variables that are fixed on it.
    Letter(Class, Marks),
    /// An open part that occurs once.
    Open,
    /// An open part that occurs several times, by its number among those.
    Repeated(u32),
    /// The start of what the latest equation put in place of an open part. Like `FreshEnd` it has no length.
    FreshStart,
    FreshEnd,
}

pub enum Shape {
    Leaf(Leaf),
    Pair(Rc<Node>, Rc<Node>),
}

pub struct Node {
    pub shape: Shape,
    pub length: u128,
    height: u32,
    /// What readings have worked out for this node, sorted by key. Kept here, it is freed with the node.
    summary: RefCell<Vec<([u32; 2], u32)>>,
}

impl Node {
    pub fn leaf(leaf: Leaf) -> Rc<Node> {
        let length = u128::from(!matches!(leaf, Leaf::Empty | Leaf::FreshStart | Leaf::FreshEnd));
        Rc::new(Node { shape: Shape::Leaf(leaf), length, height: 0, summary: RefCell::default() })
    }

    pub fn pair(left: &Rc<Node>, right: &Rc<Node>) -> Rc<Node> {
        let (length, height) = (left.length + right.length, left.height.max(right.height) + 1);
        Rc::new(Node { shape: Shape::Pair(left.clone(), right.clone()), length, height, summary: RefCell::default() })
    }

    /// A copy in which the letter at `position` also has `marks`. It shares all but the path to that letter.
    pub fn marked(self: &Rc<Node>, position: Position, marks: Marks) -> Rc<Node> {
        match &self.shape {
            Shape::Leaf(Leaf::Letter(class, known)) => Node::leaf(Leaf::Letter(*class, known | marks)),
            Shape::Leaf(_) => self.clone(),
            Shape::Pair(left, right) if position < left.length => Node::pair(&left.marked(position, marks), right),
            Shape::Pair(left, right) => Node::pair(left, &right.marked(position - left.length, marks)),
        }
    }

    pub fn recall(&self, key: [u32; 2]) -> Option<u32> {
        let summary = self.summary.borrow();
        summary.binary_search_by_key(&key, |entry| entry.0).ok().map(|at| summary[at].1)
    }

    pub fn remember(&self, key: [u32; 2], value: u32) {
        let mut summary = self.summary.borrow_mut();
        let at = summary.partition_point(|entry| entry.0 < key);
        summary.insert(at, (key, value));
    }

    /// The children of a pair, the one on `side` last.
    fn children(&self, side: Side) -> (&Rc<Node>, &Rc<Node>) {
        let Shape::Pair(left, right) = &self.shape else {
            unreachable!("a node that is higher than another is a pair")
        };
        if side == Side::Right { (left, right) } else { (right, left) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Default)]
pub struct Builder {
    leaves: HashMap<Leaf, Rc<Node>>,
    /// By the addresses of the children, which the pair keeps alive.
    pairs: HashMap<[*const Node; 2], Rc<Node>>,
}

impl Builder {
    pub fn leaf(&mut self, leaf: Leaf) -> Rc<Node> {
        self.leaves.entry(leaf).or_insert_with(|| Node::leaf(leaf)).clone()
    }

    /// `added` put on the `side` of `base`, without balancing.
    pub fn beside(&mut self, base: &Rc<Node>, side: Side, added: &Rc<Node>) -> Rc<Node> {
        let (left, right) = if side == Side::Right { (base, added) } else { (added, base) };
        if left.length + right.length > LONGEST_SHARED {
            return Node::pair(left, right);
        }
        self.pairs.entry([left, right].map(Rc::as_ptr)).or_insert_with(|| Node::pair(left, right)).clone()
    }

    /// The balanced trees `nodes`, one after the other, as a balanced tree.
    pub fn join_all(&mut self, nodes: &[Rc<Node>]) -> Rc<Node> {
        match nodes {
            [] => self.leaf(Leaf::Empty),
            [node] => node.clone(),
            _ => {
                let (left, right) = nodes.split_at(nodes.len() / 2);
                match (self.join_all(left), self.join_all(right)) {
                    (only, empty) | (empty, only) if empty.length == 0 => only,
                    (left, right) if left.height >= right.height => self.join(&left, Side::Right, &right),
                    (left, right) => self.join(&right, Side::Left, &left),
                }
            }
        }
    }

    /// `low` put on the `side` of `high`, which is at most one level lower.
    fn join(&mut self, high: &Rc<Node>, side: Side, low: &Rc<Node>) -> Rc<Node> {
        if high.height <= low.height + 1 {
            return self.beside(high, side, low);
        }
        let (far, near) = high.children(side);
        let joined = self.join(near, side, low);
        if joined.height <= far.height + 1 {
            return self.beside(far, side, &joined);
        }
        let (inner, outer) = joined.children(side);
        if inner.height <= outer.height {
            let rotated = self.beside(far, side, inner);
            return self.beside(&rotated, side, outer);
        }
        let (first, second) = inner.children(side);
        let (base, added) = (self.beside(far, side, first), self.beside(second, side, outer));
        self.beside(&base, side, &added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letters_if_balanced(node: &Node) -> Vec<Class> {
        match &node.shape {
            Shape::Leaf(Leaf::Letter(class, _)) => vec![*class],
            Shape::Leaf(_) => Vec::new(),
            Shape::Pair(left, right) => {
                assert!(left.height.abs_diff(right.height) <= 1);
                [letters_if_balanced(left), letters_if_balanced(right)].concat()
            }
        }
    }

    #[test]
    fn joining_keeps_the_order_and_the_balance() {
        let (mut random, mut builder) = (fastrand::Rng::with_seed(1), Builder::default());
        let mut trees: Vec<_> = (0..5).map(|class| (builder.leaf(Leaf::Letter(class, 0)), vec![class])).collect();
        trees.push((builder.leaf(Leaf::Empty), Vec::new()));
        for _ in 0..400 {
            let (nodes, words): (Vec<_>, Vec<_>) = (0..3).map(|_| trees[random.usize(..trees.len())].clone()).unzip();
            let (joined, word) = (builder.join_all(&nodes), words.concat());
            assert_eq!(letters_if_balanced(&joined), word);
            trees.extend((word.len() < 500).then_some((joined, word)));
        }
    }
}
