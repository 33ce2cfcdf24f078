//! Order-statistic trees over the rows of a table: treaps, with the size of each subtree in its root.
//!
//! Each operation takes logarithmic time. Many trees share one arena, in which a row's id is its node.

use std::cmp::Ordering;
use std::ops::Range;

use super::{RowId, Total, Word};

/// A tree, by its root.
#[derive(Clone, Copy, PartialEq)]
pub struct Tree(RowId);

impl Tree {
    pub const EMPTY: Tree = Tree(RowId::MAX);

    /// A parent's is at least that of its children. As it looks random, the tree is balanced with high probability.
    fn priority(self) -> u64 {
        let mixed = u64::from(self.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
    }
}

#[derive(Clone, Copy)]
struct Node {
    value: Word,
    left: Tree,
    right: Tree,
    size: u32,
}

/// A row's term, and what is known of all the terms in its subtree.
#[derive(Clone, Copy)]
struct Terms {
    own: Word,
    /// The sum of those that are ints in a word.
    ints: i128,
    /// How many are something else.
    others: u32,
}

#[derive(Clone, Default)]
pub struct Forest {
    nodes: Vec<Node>,
    /// By node; empty unless rows come with a term.
    terms: Vec<Terms>,
}

impl Forest {
    pub fn len(&self, tree: Tree) -> usize {
        self.nodes.get(tree.0 as usize).map_or(0, |node| node.size as usize)
    }

    pub fn value(&self, row: RowId) -> Word {
        self.nodes[row as usize].value
    }

    /// Adds a row. Either all rows have a `term` to sum, or none has. Rows of equal value are ordered by their ids.
    pub fn insert(
        &mut self,
        tree: Tree,
        row: RowId,
        value: Word,
        term: Option<Word>,
        order: &impl Fn(Word, Word) -> Ordering,
    ) -> Tree {
        let (at, leaf) = (row as usize, Node { value, left: Tree::EMPTY, right: Tree::EMPTY, size: 1 });
        self.nodes.resize(self.nodes.len().max(at + 1), leaf);
        self.nodes[at] = leaf;
        if let Some(own) = term {
            self.terms.resize(self.nodes.len(), Terms { own, ints: 0, others: 0 });
            self.terms[at].own = own;
        }
        self.place(tree, row, order)
    }

    fn place(&mut self, tree: Tree, row: RowId, order: &impl Fn(Word, Word) -> Ordering) -> Tree {
        if tree == Tree::EMPTY || tree.priority() < Tree(row).priority() {
            let (left, right) = self.split(tree, row, order);
            return self.link(Tree(row), left, right);
        }
        let Node { mut left, mut right, .. } = self.nodes[tree.0 as usize];
        if self.precedes(row, tree.0, order) {
            left = self.place(left, row, order);
        } else {
            right = self.place(right, row, order);
        }
        self.link(tree, left, right)
    }

    /// Takes out a row that is in the tree.
    pub fn remove(&mut self, tree: Tree, row: RowId, order: &impl Fn(Word, Word) -> Ordering) -> Tree {
        let Node { mut left, mut right, .. } = self.nodes[tree.0 as usize];
        if tree.0 == row {
            return self.merge(left, right);
        }
        if self.precedes(row, tree.0, order) {
            left = self.remove(left, row, order);
        } else {
            right = self.remove(right, row, order);
        }
        self.link(tree, left, right)
    }

    fn precedes(&self, one: RowId, other: RowId, order: &impl Fn(Word, Word) -> Ordering) -> bool {
        order(self.value(one), self.value(other)).then(one.cmp(&other)).is_lt()
    }

    /// The rows before `row`, and those after it.
    fn split(&mut self, tree: Tree, row: RowId, order: &impl Fn(Word, Word) -> Ordering) -> (Tree, Tree) {
        let Some(&Node { left, right, .. }) = self.nodes.get(tree.0 as usize) else { return (tree, tree) };
        if self.precedes(row, tree.0, order) {
            let (before, after) = self.split(left, row, order);
            (before, self.link(tree, after, right))
        } else {
            let (before, after) = self.split(right, row, order);
            (self.link(tree, left, before), after)
        }
    }

    /// All rows of `before` precede those of `after`.
    fn merge(&mut self, before: Tree, after: Tree) -> Tree {
        if before == Tree::EMPTY {
            after
        } else if after == Tree::EMPTY {
            before
        } else if before.priority() >= after.priority() {
            let Node { left, right, .. } = self.nodes[before.0 as usize];
            let right = self.merge(right, after);
            self.link(before, left, right)
        } else {
            let Node { left, right, .. } = self.nodes[after.0 as usize];
            let left = self.merge(before, left);
            self.link(after, left, right)
        }
    }

    /// Gives a node its children.
    fn link(&mut self, root: Tree, left: Tree, right: Tree) -> Tree {
        let at = root.0 as usize;
        let size = (self.len(left) + 1 + self.len(right)) as u32;
        self.nodes[at] = Node { left, right, size, ..self.nodes[at] };
        if let Some(&Terms { own, .. }) = self.terms.get(at) {
            let mut all = Terms { own, ints: own.as_int().unwrap_or(0).into(), others: own.as_int().is_none().into() };
            for child in [left, right] {
                if let Some(terms) = self.terms.get(child.0 as usize) {
                    all.ints += terms.ints;
                    all.others += terms.others;
                }
            }
            self.terms[at] = all;
        }
        root
    }

    /// How many rows pass a test that the first ones pass and the rest fail.
    pub fn count_while(&self, mut tree: Tree, passes: impl Fn(Word) -> bool) -> usize {
        let mut count = 0;
        while let Some(node) = self.nodes.get(tree.0 as usize) {
            if passes(node.value) {
                count += self.len(node.left) + 1;
                tree = node.right;
            } else {
                tree = node.left;
            }
        }
        count
    }

    /// The value of the row that has `position` rows before it.
    pub fn select(&self, mut tree: Tree, mut position: usize) -> Option<Word> {
        loop {
            let node = self.nodes.get(tree.0 as usize)?;
            let before = self.len(node.left);
            match position.cmp(&before) {
                Ordering::Less => tree = node.left,
                Ordering::Equal => return Some(node.value),
                Ordering::Greater => (tree, position) = (node.right, position - before - 1),
            }
        }
    }

    /// Appends the rows at some positions, in order.
    pub fn list(&self, tree: Tree, positions: Range<usize>, rows: &mut Vec<RowId>) {
        let Some(node) = self.nodes.get(tree.0 as usize).filter(|_| !positions.is_empty()) else { return };
        let own = self.len(node.left);
        self.list(node.left, positions.start..positions.end.min(own), rows);
        if positions.contains(&own) {
            rows.push(tree.0);
        }
        self.list(node.right, positions.start.saturating_sub(own + 1)..positions.end.saturating_sub(own + 1), rows);
    }

    /// Adds the terms of the first `count` rows to `total`. Each term that is no small int is a step of its own.
    pub fn sum_first(&self, tree: Tree, count: usize, total: &mut Total, add: &impl Fn(&mut Total, Word)) {
        let Some(node) = self.nodes.get(tree.0 as usize).filter(|_| count > 0) else { return };
        let terms = self.terms[tree.0 as usize];
        if count >= node.size as usize && terms.others == 0 {
            total.change_ints(terms.ints, node.size.into());
            return;
        }
        let own = self.len(node.left);
        self.sum_first(node.left, count, total, add);
        if own < count {
            add(total, terms.own);
            self.sum_first(node.right, count - own - 1, total, add);
        }
    }
}
