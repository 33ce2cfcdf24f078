//! All that one step did, for traces, stories and diagrams.

use super::{Failure, Simulator, Step};
use crate::network::{Fact, NodeId, Set, listed};
use crate::program::{Kind, Network};

/// Each list is sorted.
#[derive(Clone, Debug)]
pub struct Event {
    pub step: Step,
    /// Without the messages that name no node.
    pub sent: Vec<(NodeId, Fact)>,
    pub inserted: Vec<Fact>,
    pub deleted: Vec<Fact>,
    pub outputs: Vec<Fact>,
    pub has_answer: bool,
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

impl Simulator {
    /// Like [`Simulator::step`], but takes time in proportion to the node's whole state.
    pub fn record(&mut self, step: &Step) -> Result<Event, Failure> {
        let outputs = sorted(self.step(step)?);
        let node = self.node(step.node);
        let sent = sorted(node.sent().filter_map(|(message, to)| Some((self.addressee(&to)?, message))));
        let before = Set::from_iter(node.facts(Kind::Memory));
        let after = node.memory().filter(|_| node.has_answer()).map_or_else(|| before.clone(), Set::from_iter);
        let (inserted, deleted) =
            (sorted(after.difference(&before).cloned()), sorted(before.difference(&after).cloned()));
        let step = Step { node: step.node, deliver: sorted(step.deliver.iter().cloned()) };
        Ok(Event { step, sent, inserted, deleted, outputs, has_answer: node.has_answer() })
    }
}

impl Event {
    /// "receives a(1), b(2) ×3", or "heartbeat".
    pub fn cause(&self) -> String {
        let copies = |(message, count): &(Fact, u64)| {
            if *count == 1 { message.to_string() } else { format!("{message} ×{count}") }
        };
        if self.step.deliver.is_empty() {
            "heartbeat".into()
        } else {
            format!("receives {}", listed(self.step.deliver.iter().map(copies)))
        }
    }

    /// One phrase for each way in which the node changed.
    pub fn effects(&self) -> Vec<String> {
        let lists = [("inserts", &self.inserted), ("deletes", &self.deleted), ("outputs", &self.outputs)];
        let phrases = lists
            .into_iter()
            .filter(|(_, facts)| !facts.is_empty())
            .map(|(verb, facts)| format!("{verb} {}", listed(facts)));
        phrases.chain((!self.has_answer).then(|| "has no answer".to_string())).collect()
    }

    /// The step in one line, which starts with its node.
    pub fn describe(&self, network: &Network) -> String {
        let sends = self.sent.chunk_by(|a, b| a.0 == b.0).map(|letters| {
            format!("sends {} to {}", listed(letters.iter().map(|(_, message)| message)), network.name(letters[0].0))
        });
        let phrases: Vec<String> = [self.cause()].into_iter().chain(self.effects()).chain(sends).collect();
        format!("{}: {}", network.name(self.step.node), phrases.join("; "))
    }
}
