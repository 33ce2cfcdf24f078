//! Collects questions, so that one replay answers many.
//!
//! An explanation is built by plain recursion. When it needs a reply that is not known yet, the question is noted and
//! that branch gives up with [`Pending`], while its siblings go on. After a replay the explanation is built again.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;

use super::replay::{Probe, Replay, Reply};
use crate::reasoner;
use crate::value::{Tick, Value};

/// A reply is missing; try again after [`Oracle::replay`].
#[derive(Clone, Copy)]
pub struct Pending;

pub type Step<T> = Result<T, Pending>;

/// Takes all steps, also after one is pending, so that their questions share a replay.
pub fn all<T>(steps: impl IntoIterator<Item = Step<T>>) -> Step<Vec<T>> {
    let steps: Vec<Step<T>> = steps.into_iter().collect();
    steps.into_iter().collect()
}

/// The tick of a question, and the values that were put into it.
type Likeness = (Tick, Vec<Option<Value>>);

#[derive(Default)]
pub struct Oracle {
    probes: RefCell<Vec<Probe>>,
    /// Positions in `probes`.
    similar: RefCell<HashMap<Likeness, Vec<usize>>>,
    /// For the first of `probes`.
    replies: Vec<Rc<Reply>>,
}

impl Oracle {
    pub fn ask(&self, probe: Probe, values: &[Option<Value>]) -> Step<Rc<Reply>> {
        let (mut probes, mut similar) = (self.probes.borrow_mut(), self.similar.borrow_mut());
        let similar = similar.entry((probe.tick, values.to_vec())).or_default();
        let is_same = |&&at: &&usize| {
            let (old, new) = (&probes[at].question, &probe.question);
            old.body == new.body && old.variables == new.variables && old.columns == new.columns
        };
        if let Some(&at) = similar.iter().find(is_same) {
            return self.replies.get(at).cloned().ok_or(Pending);
        }
        similar.push(probes.len());
        probes.push(probe);
        Err(Pending)
    }

    /// Answers the questions that are pending.
    pub fn replay(&mut self, replay: &Replay<'_>) -> Result<(), reasoner::Error> {
        let replies = replay.judge(&self.probes.get_mut()[self.replies.len()..])?;
        self.replies.extend(replies.into_iter().map(Rc::new));
        Ok(())
    }
}
