//! Lists the valuations that have a verdict in one reading, in order, without ever trying one that has not.
//!
//! One variable is placed at a time. With the earlier ones fixed in a copy of the tree and the later ones still free,
//! the walk enters a node only if some run places the variable inside it and goes on to the verdict. So the time
//! between two valuations depends on the depth of the tree, not on its length.

use std::rc::Rc;

use smallvec::SmallVec;

use super::reading::{ConfigurationId, Group, Reading};
use super::tree::{Node, Shape};
use super::{Position, Verdict};
use crate::words::Result;

pub struct Listing<'q> {
    reading: Reading<'q>,
    verdict: Verdict,
    /// The tree, until the walk starts.
    unvisited: Option<Rc<Node>>,
    /// One for each variable that is being placed.
    levels: Vec<Level>,
}

struct Level {
    /// With the earlier variables fixed.
    tree: Rc<Node>,
    position: Position,
    /// The leftmost is last.
    pending: Vec<Visit>,
}

/// A node in which some run from `entries` to `goals` places the variable.
struct Visit {
    node: Rc<Node>,
    offset: Position,
    entries: Group,
    goals: Group,
}

impl<'q> Listing<'q> {
    pub fn new(reading: Reading<'q>, tree: Rc<Node>, verdict: Verdict) -> Listing<'q> {
        Listing { reading, verdict, unvisited: Some(tree), levels: Vec::new() }
    }

    pub fn reading(&mut self) -> &mut Reading<'q> {
        &mut self.reading
    }

    /// Starts again on another tree, with all that the reading has learnt.
    pub fn restart(&mut self, tree: Rc<Node>) {
        (self.unvisited, self.levels) = (Some(tree), Vec::new());
    }

    pub fn next(&mut self) -> Result<Option<Vec<Position>>> {
        if let Some(tree) = self.unvisited.take() {
            self.open_level(tree)?;
        }
        while let Some(variable) = self.levels.len().checked_sub(1) {
            self.reading.budget().check()?;
            let Some(visit) = self.levels[variable].pending.pop() else {
                self.levels.pop();
                continue;
            };
            if let Shape::Pair(left, right) = &visit.node.shape {
                self.split(variable, &visit, left, right)?;
                continue;
            }
            self.levels[variable].position = visit.offset;
            if self.levels.len() == self.reading.query().variables.len() {
                return Ok(Some(self.levels.iter().map(|level| level.position).collect()));
            }
            self.open_level(self.levels[variable].tree.marked(visit.offset, 1 << variable))?;
        }
        Ok(None)
    }

    fn open_level(&mut self, tree: Rc<Node>) -> Result<()> {
        let reading = &mut self.reading;
        let fixed = self.levels.len();
        let entries = reading.start(reading.query().all_variables() >> fixed << fixed);
        let ends = reading.through(&tree, entries)?;
        let mut goals = reading.groups[ends].to_vec();
        goals.retain(|&end| reading.verdict(end) == Some(self.verdict));
        let whole = Visit { node: tree.clone(), offset: 0, entries, goals: reading.groups.number_set(&mut goals) };
        self.levels.push(Level { tree, position: 0, pending: if goals.is_empty() { Vec::new() } else { vec![whole] } });
        Ok(())
    }

    fn split(&mut self, variable: usize, visit: &Visit, left: &Rc<Node>, right: &Rc<Node>) -> Result<()> {
        let reading = &mut self.reading;
        let between = reading.through(left, visit.entries)?;
        let (mut placed, mut unplaced): (SmallVec<[ConfigurationId; 16]>, SmallVec<[_; 16]>) = Default::default();
        for at in 0..reading.groups[between].len() {
            let middle = reading.groups[between][at];
            let exits = reading.exits(right, middle)?;
            if reading.groups[exits].iter().any(|exit| reading.groups[visit.goals].binary_search(exit).is_ok()) {
                if reading.unplaced(middle) >> variable & 1 == 1 { &mut unplaced } else { &mut placed }.push(middle);
            }
        }
        let pending = &mut self.levels[variable].pending;
        if !unplaced.is_empty() {
            let entries = reading.groups.number_set(&mut unplaced);
            pending.push(Visit {
                node: right.clone(),
                offset: visit.offset + left.length,
                entries,
                goals: visit.goals,
            });
        }
        if !placed.is_empty() {
            pending.push(Visit { node: left.clone(), goals: reading.groups.number_set(&mut placed), ..*visit });
        }
        Ok(())
    }
}
