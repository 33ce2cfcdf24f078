//! All that one step did, for traces, stories and diagrams.

use super::{Failure, Simulator, Step, StepKind};
use crate::diagnostic::Sources;
use crate::network::{Fact, Map, NodeId, Set, listed};
use crate::program::Network;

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

/// An error that an analysis has met.
pub struct FailedRun {
    /// The steps before the one that failed; `None` if no step did.
    pub events: Option<Vec<Event>>,
    pub failure: Failure,
}

impl FailedRun {
    pub fn describe(&self, network: &Network, sources: &Sources) -> String {
        let failure = self.failure.describe(network, sources);
        match self.events.as_deref() {
            None => failure,
            Some([]) => format!("a run fails at its first step: {failure}"),
            Some(events) => {
                let (number, before) = (events.len() + 1, numbered(events, network));
                format!("a run fails at step {number}: {failure}\nThe steps before it:\n{}", before.trim_end())
            }
        }
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

impl Simulator {
    /// Like [`Simulator::step`], but takes time in proportion to the node's whole state.
    pub fn record(&mut self, step: &Step) -> Result<Event, Failure> {
        let before = Set::from_iter(self.node(step.node).memory());
        let outputs = sorted(self.step(step)?);
        let (node, is_tick) = (self.node(step.node), step.kind == StepKind::Tick);
        let letters = node.sent().filter(|_| is_tick);
        let sent = sorted(letters.filter_map(|(message, to)| Some((self.addressee(&to)?, message))));
        let after = Set::from_iter(node.memory());
        let (inserted, deleted) =
            (sorted(after.difference(&before).cloned()), sorted(before.difference(&after).cloned()));
        let step = Step { messages: sorted(step.messages.iter().cloned()), ..*step };
        Ok(Event { step, sent, inserted, deleted, outputs, has_answer: node.has_answer() || !is_tick })
    }

    /// Records all the steps.
    pub fn play(&mut self, steps: &[Step]) -> Result<Vec<Event>, Box<FailedRun>> {
        let mut events = Vec::new();
        for step in steps {
            match self.record(step) {
                Ok(event) => events.push(event),
                Err(failure) => return Err(Box::new(FailedRun { events: Some(events), failure })),
            }
        }
        Ok(events)
    }
}

impl Event {
    /// "receives a(1), b(2) ×3", "heartbeat", "loses a(1)" or "crashes".
    pub fn cause(&self) -> String {
        let copies = |(message, count): &(Fact, u64)| {
            if *count == 1 { message.to_string() } else { format!("{message} ×{count}") }
        };
        let messages = listed(self.step.messages.iter().map(copies));
        match self.step.kind {
            StepKind::Tick if messages.is_empty() => "heartbeat".into(),
            StepKind::Tick => format!("receives {messages}"),
            StepKind::Loss => format!("loses {messages}"),
            StepKind::Crash => "crashes".into(),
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
        self.line(network, self.parcels(network))
    }

    /// The same, but it names together the nodes that are sent the same.
    fn describe_briefly(&self, network: &Network) -> String {
        let mut addressees = Map::<String, Vec<&str>>::default();
        for (messages, to) in self.parcels(network) {
            addressees.entry(messages).or_default().push(to);
        }
        self.line(network, addressees.into_iter().map(|(messages, all)| (messages, listed(all))))
    }

    /// What it sends to each node, with that node's name.
    fn parcels<'n>(&self, network: &'n Network) -> impl Iterator<Item = (String, &'n str)> {
        let parcels = self.sent.chunk_by(|a, b| a.0 == b.0);
        parcels.map(|letters| (listed(letters.iter().map(|(_, message)| message)), network.name(letters[0].0)))
    }

    fn line(&self, network: &Network, parcels: impl Iterator<Item = (String, impl std::fmt::Display)>) -> String {
        let sends = parcels.map(|(messages, to)| format!("sends {messages} to {to}"));
        let phrases: Vec<String> = [self.cause()].into_iter().chain(self.effects()).chain(sends).collect();
        format!("{}: {}", network.name(self.step.node), phrases.join("; "))
    }
}

/// One indented line for each step, counted from 1.
pub fn numbered(events: &[Event], network: &Network) -> String {
    let width = events.len().to_string().len();
    let line = |(number, event): (usize, &Event)| format!("  {number:>width$}. {}\n", event.describe_briefly(network));
    (1..).zip(events).map(line).collect()
}
