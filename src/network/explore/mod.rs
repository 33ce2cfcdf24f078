//! Explores all runs of a network on one input: explicit-state model checking, with the unbounded buffers made finite
//! by counting each message's copies only up to a *cap*. `docs/verify.md` has the argument.
//!
//! [`Machines`] runs the engine once for each state and delivery of a node. `slots` adds the counted buffers, and a
//! [`Search`] goes through the states of the whole network. What it finds may need more copies than exist, so every
//! finding is taken again as a [`Run`], with exact buffers. A [`Portfolio`] raises the cap when that fails.

mod idle;
mod machines;
mod reach;
mod run;
mod search;
mod slots;
pub mod symmetry;

pub use machines::{ENGINE_WORK, LocalId, Machines};
pub use reach::Predecessors;
pub use run::{Action, Run, shorten};
pub use search::{Search, StateId};
pub use slots::Copies;

use super::simulate::{Failure, Faults};
use slots::Pause;

/// The caps that are tried, in this order.
const CAPS: [u8; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];
/// How much a search works in one turn, in the units of [`Machines::work`].
const TURN: u64 = 20_000;
/// After this much work on one cap the next is tried beside it, and another each time the work has doubled.
const PATIENCE: u64 = 100_000;

/// A way with more steps than this for each node is long for a protocol that comes to an end.
const FAR: usize = 12;

/// What the searches are for.
pub trait Question {
    /// Looks at what `search` has found. Returns whether more of that search could tell more.
    fn examine(&mut self, search: &mut Search, machines: &mut Machines<'_>) -> Result<bool, Failure>;
}

/// How a turn of a [`Portfolio`] ended.
pub enum Turn {
    Taken,
    /// No cap is left to try.
    Exhausted,
    /// This run is real, and its last step is an error.
    Error(Vec<Action>),
}

/// A search in a [`Portfolio`].
struct Entry {
    search: Search,
    /// The work that it has been given.
    charged: u64,
    /// It has gone far along a way that no real run takes, so it is likely to have no end.
    is_astray: bool,
    /// How many states it had when that was last tested.
    tested: StateId,
}

/// Searches with several caps, which take turns. A low cap has fewer states as a rule, but may have endlessly many
/// where a higher one has few, so none can be waited for. The n-th of them gets 1/n² of the work of the first.
pub struct Portfolio {
    copies: Copies,
    faults: Faults,
    /// By cap, but those that are astray come last.
    entries: Vec<Entry>,
    caps_tried: usize,
    patience: u64,
    /// The work of all turns.
    pub work: u64,
    /// A search has ended at a buffer with too many parts to try.
    pub met_wide_buffer: bool,
}

impl Portfolio {
    pub fn new(copies: Copies, faults: Faults) -> Portfolio {
        let entries = Vec::new();
        Portfolio { copies, faults, entries, caps_tried: 0, patience: PATIENCE, work: 0, met_wide_buffer: false }
    }

    pub fn take_turn(&mut self, machines: &mut Machines<'_>, question: &mut impl Question) -> Result<Turn, Failure> {
        let Some(at) = self.next_in_turn() else { return Ok(Turn::Exhausted) };
        let (Entry { search, charged, is_astray, tested }, before) = (&mut self.entries[at], machines.work);
        let mut is_useful = true;
        match search.advance(machines, before + TURN) {
            Ok(()) => {}
            Err(Pause::Failure(failure)) => return Err(failure),
            // Paying first lets the other searches have their share before this one takes a long turn.
            Err(Pause::Costly(cost)) => {
                *charged += cost;
                self.work += cost;
            }
            Err(Pause::TooWide) => (is_useful, self.met_wide_buffer) = (false, true),
        }
        is_useful &= question.examine(search, machines)?;
        if let Some(state) = search.first_error {
            let has_failed = |run: &Run, machines: &mut Machines<'_>| Ok(run.has_failed(machines));
            if let Some((actions, run)) = search.run_to(state, machines)?
                && run.has_failed(machines)
            {
                return Ok(Turn::Error(shorten(actions, machines, has_failed)?));
            }
            is_useful = false;
        }
        is_useful &= !search.is_complete();
        if is_useful && !*is_astray && search.found() / 2 > *tested {
            *tested = search.found();
            *is_astray = search.depth() > FAR * search.node_count() && search.run_to(*tested - 1, machines)?.is_none();
        }
        *charged += machines.work - before;
        self.work += machines.work - before;
        if !is_useful {
            self.entries.remove(at);
        }
        Ok(Turn::Taken)
    }

    /// The position of the search that is furthest behind its share. Starts another if it is time.
    fn next_in_turn(&mut self) -> Option<usize> {
        self.entries.sort_by_key(|entry| (entry.is_astray, entry.search.cap()));
        let clock = |at: usize| self.entries[at].charged.saturating_mul((at as u64 + 1).pow(2));
        let behind = (0..self.entries.len()).min_by_key(|&at| clock(at));
        // While no count has reached the cap, a higher one gives the same search.
        let highest = self.entries.iter().map(|entry| &entry.search).max_by_key(|search| search.cap());
        let is_late =
            behind.is_some_and(|at| clock(at) >= self.patience) && highest.is_some_and(Search::has_reached_cap);
        let is_due = is_late || self.entries.iter().all(|entry| entry.is_astray);
        let Some(&cap) = CAPS.get(self.caps_tried).filter(|_| is_due) else { return behind };
        if is_late {
            self.patience *= 2;
        }
        self.caps_tried += 1;
        let search = Search::new(self.copies, cap, self.faults);
        self.entries.push(Entry { search, charged: 0, is_astray: false, tested: 0 });
        Some(self.entries.len() - 1)
    }
}
