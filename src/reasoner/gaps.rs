//! Finds what a program needs of the ticks before a snapshot, and the snapshot is not known to have.

use super::Reasoner;
use super::save::checksum;
use super::snapshot::Snapshot;
use crate::diagnostic::Place;
use crate::ir::{RelationId, Stream, Timebase};
use crate::value::{Tick, show_tick};

/// A rule whose results may be wrong for a while, or for good, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub place: Option<Place>,
    pub message: String,
}

/// A name as the text spells it, without the arity or the mark of a template.
fn written(name: &str) -> &str {
    name.split(['/', '#']).next().unwrap_or(name)
}

impl Reasoner {
    pub(super) fn gaps(&self, snapshot: &Snapshot) -> Vec<Gap> {
        let mut gaps = Vec::new();
        if snapshot.timed_facts != self.checksum_of_timed_facts(snapshot.watermark) {
            let message = "the program's own facts for the ticks that have been read are not those of the saved run";
            gaps.push(Gap { place: None, message: message.into() });
        }
        let Some(reached) = snapshot.reached() else { return gaps };
        let (backgrounds, time) = (self.checksums_of_backgrounds(), self.time_after(Some(reached)));
        let saved = self.compiled.tables.saved();
        let has_same_rules = snapshot.rules == checksum(&saved.rules);
        for stream in &saved.streams {
            gaps.extend(self.gaps_in_stream(stream, snapshot, has_same_rules, &time));
        }
        let mut add = |place, message| gaps.push(Gap { place, message });
        for &(relation, place) in &saved.memories {
            if !snapshot.contents.contains_key(self.saved_name(relation)) {
                let name = written(self.saved_name(relation));
                add(Some(place), format!("`{name}` is new, and lacks what the earlier ticks would have put in it"));
            }
        }
        for past in &saved.pasts {
            let earliest =
                |back: Option<Tick>| back.map_or(time.start, |back| time.now.saturating_sub(back).max(time.start));
            let known = snapshot.pasts.get(self.saved_name(past.relation)).map(|known| earliest(known.back));
            if known.is_none_or(|known| known > earliest(past.back)) {
                let (name, from) = (written(self.saved_name(past.relation)), self.show(earliest(past.back)));
                let has = known.map_or("none of its past".into(), |known| format!("it from {} on", self.show(known)));
                add(past.place, format!("this rule reads `{name}` from {from} on, and the saved state has {has}"));
            }
        }
        for (verdict, background) in saved.verdicts.iter().zip(backgrounds) {
            let lack = match snapshot.verdicts.get(&verdict.text) {
                None => "the saved state does not say for what that formula has held",
                Some(known) if known.background != background => "the facts that it reads were others in the saved run",
                Some(_) => continue,
            };
            add(verdict.place, format!("this rule judges a formula over the whole past, and {lack}"));
        }
        let mut distinct: Vec<Gap> = Vec::new();
        for gap in gaps {
            if !distinct.contains(&gap) {
                distinct.push(gap);
            }
        }
        distinct
    }

    fn gaps_in_stream(&self, stream: &Stream, snapshot: &Snapshot, has_same_rules: bool, time: &Timebase) -> Vec<Gap> {
        let name = self.saved_name(stream.relation);
        let known = snapshot.streams.get(name);
        let mut gaps = Vec::new();
        for demand in &stream.demands {
            let earliest = demand.earliest(time);
            let lack = match known {
                _ if earliest >= time.now => continue,
                None => "the saved run did not have that stream".into(),
                Some(known) if known.declaration != stream.declaration => {
                    "the saved run read them by another declaration".into()
                }
                // The same rules need the same facts, however another release lowers them.
                Some(_) if has_same_rules => continue,
                Some(known) if known.kept.iter().any(|kept| demand.is_met_by(kept, time)) => continue,
                Some(known) => match known.dropped_through {
                    Some(dropped) if dropped >= earliest => {
                        format!("through {} only those were saved that the earlier rules needed", self.show(dropped))
                    }
                    _ => continue,
                },
            };
            let (reader, name, from) = (written(&demand.reader), written(name), self.show(earliest));
            let message = format!("the rule for `{reader}` needs facts of `{name}` from {from} on, and {lack}");
            gaps.push(Gap { place: demand.place, message });
        }
        gaps
    }

    fn saved_name(&self, relation: RelationId) -> &str {
        &self.compiled.tables.saved().names[relation.index()]
    }

    fn show(&self, tick: Tick) -> String {
        format!("@{}", show_tick(tick, self.compiled.tables.clock.as_ref()))
    }
}
