//! From the equations of a hyperstream to trees, and between positions and addresses.

use std::fmt;
use std::rc::Rc;

use hashbrown::HashMap;

use super::Position;
use super::tree::{Builder, Leaf, Node};
use crate::budget::Budget;
use crate::words::hyper::{Hyperstream, Item, PartId, WHOLE};
use crate::words::query::Query;
use crate::words::{NoResult, Result};

const LENGTH_BITS: u32 = 126;
/// In a longer equation, a position is found by binary search.
const LONGEST_SCANNED: usize = 16;

/// The item numbers, each from 0, on the way from the first equation to a letter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address(pub Vec<usize>);

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, item) in self.0.iter().enumerate() {
            f.write_str(if depth > 0 { "." } else { "" })?;
            f.write_str(itoa::Buffer::new().format(item + 1))?;
        }
        Ok(())
    }
}

/// The sum of two lengths, each of which has passed this check.
pub fn add_lengths(one: u128, other: u128) -> Result<u128> {
    let too_long = || NoResult::Error(format!("the pattern is longer than the limit of 2^{LENGTH_BITS} items"));
    Some(one + other).filter(|&sum| sum <= 1 << LENGTH_BITS).ok_or_else(too_long)
}

/// Remembers the parts that it has seen, so a part must not change after it was asked about.
pub struct Expander<'q> {
    query: &'q Query,
    budget: &'q Budget,
    /// Later equations are ignored.
    known: usize,
    pub builder: Builder,
    lengths: HashMap<PartId, u128>,
    trees: HashMap<PartId, Rc<Node>>,
    /// Where the items end in long runs, as far as was needed. The key is the equation and the run's first item.
    ends: HashMap<(PartId, usize), Vec<u128>>,
}

impl<'q> Expander<'q> {
    pub fn new(query: &'q Query, known: usize, budget: &'q Budget) -> Expander<'q> {
        Expander {
            query,
            budget,
            known,
            builder: Builder::default(),
            lengths: HashMap::new(),
            trees: HashMap::new(),
            ends: HashMap::new(),
        }
    }

    /// Numbers the open parts that the pattern has more than once. Returns how many there are, and how many letters.
    pub fn find_repeated(&mut self, stream: &Hyperstream) -> Result<(usize, u128)> {
        let mut uses = vec![0; stream.parts()];
        let (mut repeated, mut letters) = (0, 0);
        uses[WHOLE.index()] = 1;
        for part in self.inside_out(stream, &[Item::Part(WHOLE)]).into_iter().rev() {
            let (count, items) = (uses[part.index()], stream.items(part, self.known));
            for item in items.unwrap_or_default() {
                let total: &mut u128 =
                    if let Item::Part(inner) = item { &mut uses[inner.index()] } else { &mut letters };
                *total = total.saturating_add(count);
            }
            if items.is_none() && count > 1 {
                self.trees.insert(part, Node::leaf(Leaf::Repeated(repeated)));
                self.lengths.insert(part, 1);
                repeated += 1;
            }
        }
        self.budget.check()?;
        Ok((repeated as usize, letters))
    }

    pub fn tree(&mut self, stream: &Hyperstream, items: &[Item]) -> Result<Rc<Node>> {
        let parts = self.inside_out(stream, items);
        let mut mentions: HashMap<PartId, usize> = parts_among(items).map(|part| (part, 1)).collect();
        for &part in &parts {
            let items = stream.items(part, self.known);
            self.lengths.insert(part, items.map_or(Ok(1), |items| self.length_of_all(items))?);
            parts_among(items.unwrap_or_default()).for_each(|inner| *mentions.entry(inner).or_default() += 1);
        }
        self.length_of_all(items)?;
        // A part that is mentioned once gets no tree of its own: a long chain is cheaper to balance as one list.
        for part in parts.into_iter().filter(|part| mentions[part] > 1) {
            let tree = self.join(stream, &[Item::Part(part)])?;
            self.trees.insert(part, tree);
        }
        for part in parts_among(items) {
            let tree = self.join(stream, &[Item::Part(part)])?;
            self.trees.insert(part, tree);
        }
        self.join(stream, items)
    }

    /// The parts in `items` that have no tree yet.
    fn inside_out(&self, stream: &Hyperstream, items: &[Item]) -> Vec<PartId> {
        let parts = stream.inside_out(parts_among(items), self.known, |part| self.trees.contains_key(&part));
        parts.expect("a hyperstream that was read without errors has no cycle")
    }

    fn join(&mut self, stream: &Hyperstream, items: &[Item]) -> Result<Rc<Node>> {
        let (mut nodes, mut pending) = (Vec::new(), vec![items.iter()]);
        while let Some(items) = pending.last_mut() {
            self.budget.check()?;
            match items.next() {
                Some(&Item::Letter(letter)) => nodes.push(self.builder.leaf(Leaf::Letter(self.query.class(letter), 0))),
                Some(&Item::Part(part)) => match (self.trees.get(&part), stream.items(part, self.known)) {
                    (Some(tree), _) => nodes.push(tree.clone()),
                    (None, Some(items)) => pending.push(items.iter()),
                    (None, None) => nodes.push(self.builder.leaf(Leaf::Open)),
                },
                None => drop(pending.pop()),
            }
        }
        Ok(self.builder.join_all(&nodes))
    }

    fn length_of_all(&self, items: &[Item]) -> Result<u128> {
        items.iter().try_fold(0, |sum, item| add_lengths(sum, length(&self.lengths, item)))
    }

    /// Follows `position`, which counts from the item `first` of `part`, down to a letter or an open part.
    pub fn descend(
        &mut self,
        stream: &Hyperstream,
        mut part: PartId,
        mut first: usize,
        mut position: Position,
        address: &mut Address,
    ) -> Item {
        while let Some(items) = stream.items(part, self.known) {
            let items = &items[first..];
            let mut scanned = Vec::new();
            let ends =
                if items.len() > LONGEST_SCANNED { self.ends.entry((part, first)).or_default() } else { &mut scanned };
            while ends.last().is_none_or(|&end| end <= position) {
                ends.push(ends.last().unwrap_or(&0) + length(&self.lengths, &items[ends.len()]));
            }
            let at = ends.partition_point(|&end| end <= position);
            position -= at.checked_sub(1).map_or(0, |before| ends[before]);
            address.0.push(first + at);
            let Item::Part(inner) = items[at] else { return items[at] };
            (part, first) = (inner, 0);
        }
        Item::Part(part)
    }

    /// The position of the letter or open part at `address`.
    pub fn locate(&self, stream: &Hyperstream, address: &Address) -> Option<Position> {
        let items_of = |item| if let Item::Part(part) = item { stream.items(part, self.known) } else { None };
        let (mut item, mut position) = (Item::Part(WHOLE), 0);
        for &at in &address.0 {
            let (before, rest) = items_of(item)?.split_at_checked(at)?;
            position += self.length_of_all(before).ok()?;
            item = *rest.first()?;
        }
        items_of(item).is_none().then_some(position)
    }
}

fn length(lengths: &HashMap<PartId, u128>, item: &Item) -> u128 {
    if let Item::Part(part) = item { lengths[part] } else { 1 }
}

fn parts_among(items: &[Item]) -> impl Iterator<Item = PartId> {
    items.iter().filter_map(|item| if let Item::Part(part) = item { Some(*part) } else { None })
}
