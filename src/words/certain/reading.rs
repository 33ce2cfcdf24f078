//! A reading of the pattern: an automaton over its leaves, built on demand, that tells the verdict at the end.
//!
//! Its state, a *configuration*, has the variables that are still to be placed and, for each world, the set of the query
//! automaton's states that the fillings of that world can have led to. The linear reading has one world, in which
//! every use of an open part is any word. Placing variables is the only choice, so each run is one valuation.

use std::sync::atomic::{AtomicU32, Ordering};

use hashbrown::HashSet;
use smallvec::{SmallVec, smallvec};

use super::Verdict;
use super::fillings::Fillings;
use super::subsets::{SetId, Subsets};
use super::tree::Leaf;
use crate::budget::Budget;
use crate::words::Result;
use crate::words::automata::{Numbering, START, State};
use crate::words::query::{Class, Marks, Query};

pub type ConfigurationId = u32;
/// The number of a set of configurations.
pub type Group = u32;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Configuration {
    unplaced: Marks,
    worlds: SmallVec<[SetId; 2]>,
    earlier: Earlier,
}

/// The states of the same valuation in the pattern before the latest equation, to tell new answers from old ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Earlier {
    /// There is nothing to compare: the fresh letters are still to come, or the valuation was no answer.
    None,
    /// Among the fresh letters, which were an open part that led to this set.
    Inside(SetId),
    After(SetId),
}

/// Which valuations matter. The runs of the others are dropped as soon as that shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    Answers,
    /// All but the nonanswers.
    Possible,
    All,
}

impl Interest {
    pub fn in_verdict(verdict: Verdict) -> Interest {
        match verdict {
            Verdict::Answer => Interest::Answers,
            Verdict::Open => Interest::Possible,
            Verdict::Nonanswer => Interest::All,
        }
    }
}

pub struct Reading<'q> {
    /// Sets its entries in the summaries of nodes apart from those of other readings.
    pub(super) id: u32,
    subsets: Subsets<'q>,
    interest: Interest,
    /// `None` in the linear reading.
    fillings: Option<Fillings>,
    configurations: Numbering<Configuration>,
    pub(super) groups: Numbering<Box<[ConfigurationId]>>,
    /// The sets that have entered each repeated part in the linear reading.
    entered: HashSet<(u32, SetId)>,
}

impl<'q> Reading<'q> {
    /// The `loose` variables may stand on letters that fillings bring.
    pub fn linear(query: &'q Query, interest: Interest, loose: Marks, budget: &'q Budget) -> Reading<'q> {
        static READINGS: AtomicU32 = AtomicU32::new(0);
        let (id, subsets) = (READINGS.fetch_add(1, Ordering::Relaxed), Subsets::new(query, loose, budget));
        Reading {
            id,
            subsets,
            interest,
            fillings: None,
            configurations: Numbering::default(),
            groups: Numbering::default(),
            entered: HashSet::new(),
        }
    }

    /// A reading of at most `size` worlds. The `entries` are those of a linear reading of the same valuations.
    pub fn sample(
        query: &'q Query,
        interest: Interest,
        loose: Marks,
        entries: &[Vec<State>],
        size: usize,
        budget: &'q Budget,
    ) -> Result<Reading<'q>> {
        let mut reading = Reading::linear(query, interest, loose, budget);
        reading.fillings = Some(Fillings::sample(&mut reading.subsets, entries, size)?);
        Ok(reading)
    }

    pub fn query(&self) -> &'q Query {
        self.subsets.query
    }

    pub fn budget(&self) -> &'q Budget {
        self.subsets.budget
    }

    pub fn has_every_filling(&self) -> bool {
        self.fillings.as_ref().is_some_and(|fillings| fillings.is_complete)
    }

    /// For each of the `repeated` parts, the states that have entered it and the dead one, sorted.
    pub fn entries(&self, repeated: usize) -> Vec<Vec<State>> {
        let mut entries = vec![vec![self.query().dead()]; repeated];
        self.entered.iter().for_each(|&(part, set)| entries[part as usize].extend(self.subsets.states(set)));
        for states in &mut entries {
            states.sort_unstable();
            states.dedup();
        }
        entries
    }

    /// The configuration before the first leaf, as a group.
    pub fn start(&mut self, unplaced: Marks) -> Group {
        let worlds = smallvec![self.subsets.of(&mut [START]); self.fillings.as_ref().map_or(1, |all| all.worlds)];
        let start = self.configurations.number(Configuration { unplaced, worlds, earlier: Earlier::None });
        self.groups.number_set(&mut [start])
    }

    pub fn unplaced(&self, configuration: ConfigurationId) -> Marks {
        self.configurations[configuration].unplaced
    }

    /// The verdict of a run that ends here; `None` if it is no full valuation, or was an answer already.
    pub fn verdict(&self, configuration: ConfigurationId) -> Option<Verdict> {
        let Configuration { unplaced, worlds, earlier } = &self.configurations[configuration];
        let was_answer = matches!(earlier, Earlier::After(set) if self.judge(&[*set]) == Verdict::Answer);
        (*unplaced == 0 && !was_answer).then(|| self.judge(worlds))
    }

    fn judge(&self, worlds: &[SetId]) -> Verdict {
        let mut accepted = worlds.iter().flat_map(|&set| self.subsets.states(set)).map(|&at| self.query().accepts(at));
        match accepted.next() {
            Some(first) if accepted.any(|other| other != first) => Verdict::Open,
            Some(true) => Verdict::Answer,
            _ => Verdict::Nonanswer,
        }
    }

    /// The configurations after a leaf: one for each set of variables that can be placed on it.
    pub(super) fn successors(&mut self, leaf: Leaf, from: ConfigurationId) -> Result<Vec<ConfigurationId>> {
        let from = self.configurations[from].clone();
        let mut successors = Vec::new();
        let Leaf::Letter(class, fixed) = leaf else {
            let next = self.pass(leaf, from);
            return Ok(self.if_of_interest(next).into_iter().collect());
        };
        let mut mark_sets = self.query().mark_sets().iter();
        let mut subset = Some(from.unplaced);
        loop {
            self.budget().check()?;
            // Only a nonanswer can have marks that the automaton never reads.
            let placed = if self.interest == Interest::All {
                let Some(placed) = subset else { break };
                subset = placed.checked_sub(1).map(|less| less & from.unplaced);
                placed
            } else {
                let Some(marks) = mark_sets.find(|&&marks| marks & !from.unplaced == fixed) else { break };
                marks & from.unplaced
            };
            let next = self.read(&from, class, fixed | placed);
            successors.extend(self.if_of_interest(next));
        }
        Ok(successors)
    }

    fn read(&mut self, from: &Configuration, class: Class, marks: Marks) -> Configuration {
        let mut step = |set: SetId| self.subsets.step(set, class, Some(marks));
        let earlier = match from.earlier {
            Earlier::Inside(_) if marks != 0 => Earlier::None,
            Earlier::After(set) => Earlier::After(step(set)),
            same => same,
        };
        Configuration {
            unplaced: from.unplaced & !marks,
            worlds: from.worlds.iter().copied().map(step).collect(),
            earlier,
        }
    }

    /// Passes a leaf that is not a letter.
    fn pass(&mut self, leaf: Leaf, mut at: Configuration) -> Configuration {
        let subsets = &mut self.subsets;
        for (world, set) in at.worlds.iter_mut().enumerate() {
            match (leaf, &self.fillings) {
                (Leaf::Repeated(part), Some(fillings)) => *set = fillings.apply(subsets, part, world, *set),
                (Leaf::Repeated(part), None) => {
                    self.entered.insert((part, *set));
                    *set = subsets.closure(*set);
                }
                (Leaf::Open, _) => *set = subsets.closure(*set),
                _ => {}
            }
        }
        at.earlier = match (leaf, at.earlier) {
            (Leaf::FreshStart, _) => Earlier::Inside(subsets.closure(at.worlds[0])),
            (Leaf::FreshEnd, Earlier::Inside(set)) => Earlier::After(set),
            (Leaf::Open, Earlier::After(set)) => Earlier::After(subsets.closure(set)),
            (_, same) => same,
        };
        at
    }

    fn if_of_interest(&mut self, configuration: Configuration) -> Option<ConfigurationId> {
        let dead = self.query().dead();
        let mut states = configuration.worlds.iter().flat_map(|&set| self.subsets.states(set));
        let is_of_interest = match self.interest {
            Interest::Answers => states.all(|&state| state != dead),
            Interest::Possible => states.any(|&state| state != dead),
            Interest::All => true,
        };
        // From here on the valuation fares as it did before the latest equation.
        let is_unchanged = configuration.earlier == Earlier::After(configuration.worlds[0]);
        (is_of_interest && !is_unchanged).then(|| self.configurations.number(configuration))
    }
}
