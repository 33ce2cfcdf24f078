//! Answers questions of known forms from copies of a reasoner, so that they need no replay from the start.
//!
//! The program gets one rule for each form, and a question is an input to it. On the way to a question's tick, copies
//! are left behind, closer together towards the end. An explanation goes back in time, so its next question is likely to
//! lie just after one of them.

use hashbrown::HashMap;

use super::form::{Form, Port};
use super::replay::{Replay, Reply};
use crate::reasoner::{self, Compiled, Options, Reasoner};
use crate::value::{MAX_TICK, Tick, Value};

const MOST_CHECKPOINTS: usize = 12;
/// A checkpoint is near enough to a tick if the way there is this many times shorter than from the start.
const NEAR: Tick = 256;

/// A question, as the input that asks it.
pub struct Demand {
    pub port: Port,
    pub tick: Tick,
    pub values: Vec<Value>,
}

/// A reasoner that has been given the input before `watermark`, and no later input.
#[derive(Clone)]
struct Checkpoint {
    reasoner: Reasoner,
    watermark: Tick,
    /// How many arrivals that is.
    taken: usize,
}

pub struct Checkpoints {
    ports: Vec<(Form, Option<Port>)>,
    /// `None` if it has no bound.
    look_ahead: Option<Tick>,
    /// By watermark. The first is at the start of the timeline.
    saved: Vec<Checkpoint>,
    /// How many questions have been asked. Each gets its own number, since a checkpoint may still hold an old one.
    asked: i64,
}

impl Checkpoints {
    /// A copy of a solver may choose other answers than the original would have. A timeless program needs no copies.
    pub fn can_serve(replay: &Replay<'_>) -> bool {
        replay.program.timeless || replay.program.relations.iter().all(|relation| !relation.guessed)
    }

    pub fn new(replay: &Replay<'_>, forms: &[Form]) -> Checkpoints {
        let mut program = replay.program.clone();
        let ports = forms.iter().map(|form| (form.clone(), form.install(&mut program))).collect();
        let mut reasoner = Reasoner::new(&Compiled::new(&program, &Options::default()), replay.budget);
        let taken = replay.arrivals.partition_point(|arrival| arrival.tick.is_none());
        for arrival in &replay.arrivals[..taken] {
            if let Some(relation) = arrival.relation {
                reasoner.push_fact(relation, None, &arrival.values);
            }
        }
        reasoner.name_tick(replay.first());
        let start = Checkpoint { reasoner, watermark: replay.first(), taken };
        Checkpoints { ports, look_ahead: program.look_ahead(), saved: vec![start], asked: 0 }
    }

    pub fn knows(&self, form: &Form) -> bool {
        self.ports.iter().any(|(known, _)| known == form)
    }

    pub fn port(&self, form: &Form) -> Option<Port> {
        self.ports.iter().find(|(known, _)| known == form)?.1
    }

    /// `demands` are in the order of their ticks, and so are the replies.
    pub fn judge(&mut self, replay: &Replay<'_>, mut demands: Vec<Demand>) -> Result<Vec<Reply>, reasoner::Error> {
        for demand in &mut demands {
            demand.values.insert(0, Value::Int(self.asked));
            self.asked += 1;
        }
        if replay.program.timeless { self.judge_at_next_tick(&demands) } else { self.judge_in_time(replay, &demands) }
    }

    /// Every tick of a timeless program is like its first, so one reasoner goes on from each round to the next.
    fn judge_at_next_tick(&mut self, demands: &[Demand]) -> Result<Vec<Reply>, reasoner::Error> {
        let Checkpoint { reasoner, watermark, .. } = &mut self.saved[0];
        let tick = *watermark;
        for demand in demands {
            reasoner.push_fact(demand.port.demand, Some(tick), &demand.values);
        }
        *watermark += 1;
        reasoner.raise_watermark(*watermark);
        reasoner.run_through(tick)?;
        Ok(replies(reasoner, demands))
    }

    fn judge_in_time(&mut self, replay: &Replay<'_>, demands: &[Demand]) -> Result<Vec<Reply>, reasoner::Error> {
        let latest = demands.last().map_or(MAX_TICK, |demand| demand.tick);
        self.saved.retain(|checkpoint| checkpoint.watermark <= latest);
        let (mut all, mut current) = (Vec::new(), None::<Checkpoint>);
        for at_one_tick in demands.chunk_by(|one, other| one.tick == other.tick) {
            let tick = at_one_tick[0].tick;
            let nearest = &self.saved[self.saved.partition_point(|saved| saved.watermark <= tick) - 1];
            let mut state = match current {
                Some(state) if state.watermark >= nearest.watermark => state,
                _ => nearest.clone(),
            };
            let near = tick.saturating_sub(replay.first()) / NEAR;
            while tick.saturating_sub(state.watermark) > near && self.saved.len() < MOST_CHECKPOINTS {
                let watermark = tick - tick.saturating_sub(state.watermark) / 4;
                state.feed(replay, demands, watermark);
                state.reasoner.run_through(watermark - 1)?;
                self.saved.insert(self.saved.partition_point(|saved| saved.watermark < watermark), state.clone());
            }
            let needed = self.look_ahead.and_then(|ahead| tick.checked_add(ahead)).filter(|&last| last < MAX_TICK);
            state.feed(replay, demands, needed.map_or(Tick::MAX, |last| last + 1));
            state.reasoner.run_through(tick)?;
            all.extend(replies(&state.reasoner, at_one_tick));
            current = Some(state);
        }
        Ok(all)
    }
}

impl Checkpoint {
    /// Gives the reasoner the arrivals and the demands before `watermark`. `Tick::MAX` ends the input.
    fn feed(&mut self, replay: &Replay<'_>, demands: &[Demand], watermark: Tick) {
        let first = demands.partition_point(|demand| demand.tick < self.watermark);
        for demand in demands[first..].iter().take_while(|demand| demand.tick < watermark) {
            self.feed_arrivals(replay, demand.tick);
            self.reasoner.push_fact(demand.port.demand, Some(demand.tick), &demand.values);
        }
        self.feed_arrivals(replay, watermark);
        self.watermark = self.watermark.max(watermark);
        if watermark == Tick::MAX {
            self.reasoner.end_input();
        } else {
            self.reasoner.raise_watermark(watermark);
        }
    }

    fn feed_arrivals(&mut self, replay: &Replay<'_>, before: Tick) {
        while let Some(arrival) = replay.arrivals.get(self.taken).filter(|arrival| arrival.tick < Some(before)) {
            if let Some(relation) = arrival.relation {
                self.reasoner.push_fact(relation, arrival.tick, &arrival.values);
            }
            self.taken += 1;
        }
    }
}

/// The replies of a reasoner that has reached the tick of the `demands`.
fn replies(reasoner: &Reasoner, demands: &[Demand]) -> Vec<Reply> {
    let has_answer = reasoner.has_answer();
    let mut relations: Vec<_> = demands.iter().map(|demand| demand.port.reply).filter(|_| has_answer).collect();
    relations.sort_unstable();
    relations.dedup();
    let mut by_number = HashMap::<Value, Vec<Vec<Value>>>::new();
    for row in relations.into_iter().flat_map(|relation| reasoner.facts(relation)) {
        let mut values = reasoner.interner().values(row);
        by_number.entry(values.remove(0)).or_default().push(values);
    }
    let reply = |demand: &Demand| {
        let mut rows = by_number.remove(&demand.values[0]).unwrap_or_default();
        rows.sort_unstable();
        Reply { has_answer, rows }
    };
    demands.iter().map(reply).collect()
}
