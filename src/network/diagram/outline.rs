//! Chooses the steps of a run that are worth a row, and the arrows between them.
//!
//! A step tells something if it is a fault, changes its node, or sends or receives a message for the first time. The
//! others are heartbeats and resends, and are kept only if a step that tells something needs their copy.

use hashbrown::{HashMap, HashSet};

use crate::network::simulate::{Event, StepKind};
use crate::network::{Fact, Map, NodeId, Set};

pub struct Outline<'a> {
    /// The positions of the steps that get a row.
    pub steps: Vec<usize>,
    /// For a sending step, a receiving step and a message's name, the messages that travel so.
    pub arrows: Map<(usize, usize, &'a str), Vec<&'a Fact>>,
    /// For each step, the messages that its node had not sent to their addressee before.
    pub first_sent: Vec<Set<&'a Fact>>,
}

/// One copy on its way from one step to another.
struct Journey<'a> {
    from: usize,
    message: &'a Fact,
}

/// `culprit` is kept in any case.
pub fn outline(events: &[Event], culprit: Option<usize>) -> Outline<'_> {
    let (mut sent, mut received) = (HashSet::new(), HashSet::new());
    let mut waiting = HashMap::<(NodeId, &Fact), Vec<usize>>::new();
    let (mut is_kept, mut first_sent, mut journeys) = (Vec::<bool>::new(), Vec::new(), Vec::new());
    for (position, event) in events.iter().enumerate() {
        let (node, is_fault) = (event.step.node, event.step.kind != StepKind::Tick);
        let letters = event.sent.iter().filter(|(to, message)| sent.insert((node, to, message)));
        first_sent.push(letters.map(|(_, message)| message).collect::<Set<_>>());
        let taken = event.step.messages.iter().map(|(message, _)| message);
        let news: Vec<&Fact> = taken.filter(|&message| is_fault || received.insert((node, message))).collect();
        let tells = is_fault || !news.is_empty() || !first_sent[position].is_empty() || !event.effects().is_empty();
        is_kept.push(tells || culprit == Some(position));

        let mut arrivals = Vec::new();
        for (message, copies) in &event.step.messages {
            // Copies are alike. A step with a row takes those of other rows first, and the newest, for short arrows.
            let senders = waiting.entry((node, message)).or_default();
            senders.sort_by_key(|&from| (is_kept[from] == is_kept[position], from));
            let taken = senders.split_off(senders.len().saturating_sub(*copies as usize));
            // Beside a new message, an old one is only noise.
            if news.is_empty() || news.contains(&message) {
                let mut nodes = Set::default();
                let one_each = taken.into_iter().rev().filter(|&from| nodes.insert(events[from].step.node));
                arrivals.extend(one_each.map(|from| Journey { from, message }));
            }
        }
        journeys.push(arrivals);
        for (to, message) in &event.sent {
            waiting.entry((*to, message)).or_default().push(position);
        }
    }

    let is_telling = is_kept.clone();
    for (to, arrivals) in journeys.iter().enumerate() {
        for journey in arrivals.iter().filter(|_| is_telling[to]) {
            is_kept[journey.from] = true;
        }
    }
    let mut arrows = Map::<_, Vec<_>>::default();
    for (to, arrivals) in journeys.iter().enumerate().filter(|(to, _)| is_kept[*to]) {
        for Journey { from, message } in arrivals.iter().filter(|journey| is_kept[journey.from]) {
            arrows.entry((*from, to, &*message.name)).or_default().push(*message);
        }
    }
    Outline { steps: (0..events.len()).filter(|&position| is_kept[position]).collect(), arrows, first_sent }
}
