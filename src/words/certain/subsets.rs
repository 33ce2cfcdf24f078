//! Sets of the query automaton's states, numbered as they are met, and what letters and open parts do to them.

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::budget::Budget;
use crate::words::automata::{Numbering, State};
use crate::words::query::{Class, Marks, Query};

pub type SetId = u32;

pub struct Subsets<'q> {
    pub query: &'q Query,
    pub budget: &'q Budget,
    /// The sets of variables that may stand on a letter which a filling brings.
    brought: Vec<Marks>,
    sets: Numbering<Box<[State]>>,
    /// The marks are `None` for a letter that a filling brings.
    steps: HashMap<(SetId, Class, Option<Marks>), SetId>,
    closures: HashMap<SetId, SetId>,
}

impl<'q> Subsets<'q> {
    /// The `loose` variables are left for the fillings to place.
    pub fn new(query: &'q Query, loose: Marks, budget: &'q Budget) -> Subsets<'q> {
        let brought = query.mark_sets().iter().copied().filter(|marks| marks & !loose == 0).collect();
        Subsets { query, budget, brought, sets: Numbering::default(), steps: HashMap::new(), closures: HashMap::new() }
    }

    pub fn states(&self, set: SetId) -> &[State] {
        &self.sets[set]
    }

    pub fn of(&mut self, states: &mut [State]) -> SetId {
        self.sets.number_set(states)
    }

    /// Where a letter leads: one of the pattern, with its `marks`, or else one that a filling brings.
    pub fn step(&mut self, set: SetId, class: Class, marks: Option<Marks>) -> SetId {
        if let Some(&known) = self.steps.get(&(set, class, marks)) {
            return known;
        }
        let choices = if marks.is_some() { marks.as_slice() } else { &self.brought };
        let successors = |&state: &State| choices.iter().map(move |&marks| (state, marks));
        let pairs = self.sets[set].iter().flat_map(successors);
        let mut states: SmallVec<[State; 16]> =
            pairs.map(|(state, marks)| self.query.next(state, class, marks)).collect();
        let next = self.of(&mut states);
        self.steps.insert((set, class, marks), next);
        next
    }

    /// Where any word that a filling brings can lead.
    pub fn closure(&mut self, set: SetId) -> SetId {
        if let Some(&known) = self.closures.get(&set) {
            return known;
        }
        let mut reached = self.sets[set].to_vec();
        let mut seen: HashSet<State> = reached.iter().copied().collect();
        let mut visited = 0;
        while let Some(&state) = reached.get(visited) {
            for class in self.query.classes() {
                let successors = self.brought.iter().map(|&marks| self.query.next(state, class, marks));
                reached.extend(successors.filter(|&next| seen.insert(next)));
            }
            visited += 1;
        }
        let closure = self.of(&mut reached);
        self.closures.insert(set, closure);
        closure
    }
}
