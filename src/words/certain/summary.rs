//! What a node does to the configurations of a reading: which can leave it, and in how many ways.
//!
//! Both are worked out once for each node and each configuration that enters it.

use std::rc::Rc;

use hashbrown::HashMap;
use num_bigint::BigUint;
use smallvec::SmallVec;

use super::Verdict;
use super::reading::{ConfigurationId, Group, Reading};
use super::tree::{Node, Shape};
use crate::words::Result;
use crate::words::query::Marks;

/// How many runs end in each configuration.
type Runs = Vec<(ConfigurationId, BigUint)>;
type KnownRuns = HashMap<(*const Node, ConfigurationId), Rc<Runs>>;

impl Reading<'_> {
    /// The configurations in which a run that enters `node` in `entry` can leave it.
    pub(super) fn exits(&mut self, node: &Node, entry: ConfigurationId) -> Result<Group> {
        if let Some(known) = node.recall([self.id, entry]) {
            return Ok(known);
        }
        self.budget().check()?;
        let exits = match &node.shape {
            Shape::Leaf(leaf) => {
                let mut successors = self.successors(*leaf, entry)?;
                self.groups.number_set(&mut successors)
            }
            Shape::Pair(left, right) => {
                let between = self.exits(left, entry)?;
                self.through(right, between)?
            }
        };
        node.remember([self.id, entry], exits);
        Ok(exits)
    }

    pub(super) fn through(&mut self, node: &Node, entries: Group) -> Result<Group> {
        if let [entry] = *self.groups[entries] {
            return self.exits(node, entry);
        }
        let mut all: SmallVec<[ConfigurationId; 32]> = SmallVec::new();
        for at in 0..self.groups[entries].len() {
            let exits = self.exits(node, self.groups[entries][at])?;
            all.extend_from_slice(&self.groups[exits]);
        }
        Ok(self.groups.number_set(&mut all))
    }

    /// The verdict on the valuation that is fixed in `tree`. The reading must be interested in all valuations.
    pub(super) fn verdict_on(&mut self, tree: &Node) -> Result<Verdict> {
        let start = self.start(0);
        let end = self.through(tree, start)?;
        Ok(self.verdicts(end).next().expect("without variables to place there is one run"))
    }

    pub(super) fn verdicts(&self, ends: Group) -> impl Iterator<Item = Verdict> {
        self.groups[ends].iter().filter_map(|&end| self.verdict(end))
    }

    /// How many ways to place `variables` are answers, and how many are open.
    pub(super) fn count(&mut self, tree: &Rc<Node>, variables: Marks) -> Result<(BigUint, BigUint)> {
        let start = self.start(variables);
        let start = vec![(self.groups[start][0], BigUint::from(1u8))];
        let ends = self.extend_runs(tree, start, &mut HashMap::new())?;
        let with = |verdict| ends.iter().filter(|(end, _)| self.verdict(*end) == Some(verdict)).map(|end| &end.1).sum();
        Ok((with(Verdict::Answer), with(Verdict::Open)))
    }

    fn extend_runs(&mut self, node: &Rc<Node>, runs: Runs, known: &mut KnownRuns) -> Result<Runs> {
        self.budget().check()?;
        // Nothing needs to be remembered about a node that is met once.
        if let (Shape::Pair(left, right), 1) = (&node.shape, Rc::strong_count(node)) {
            let between = self.extend_runs(left, runs, known)?;
            return self.extend_runs(right, between, known);
        }
        let mut extended: Runs = Vec::new();
        for (entry, ways) in runs {
            for (exit, more) in self.runs_from(node, entry, known)?.iter() {
                match extended.binary_search_by_key(exit, |run| run.0) {
                    Ok(at) => extended[at].1 += &ways * more,
                    Err(at) => extended.insert(at, (*exit, &ways * more)),
                }
            }
        }
        Ok(extended)
    }

    fn runs_from(&mut self, node: &Rc<Node>, entry: ConfigurationId, known: &mut KnownRuns) -> Result<Rc<Runs>> {
        if let Some(runs) = known.get(&(Rc::as_ptr(node), entry)) {
            return Ok(runs.clone());
        }
        let once = |configuration| (configuration, BigUint::from(1u8));
        let runs = Rc::new(match &node.shape {
            Shape::Leaf(leaf) => self.successors(*leaf, entry)?.into_iter().map(once).collect(),
            Shape::Pair(left, right) => {
                let between = self.extend_runs(left, vec![once(entry)], known)?;
                self.extend_runs(right, between, known)?
            }
        });
        known.insert((Rc::as_ptr(node), entry), runs.clone());
        Ok(runs)
    }
}
