//! Runs the engine again from the start, on input that is held in memory.

use crate::engine::{self, Engine};
use crate::input::Arrival;
use crate::program::{Program, Question, RelationId};
use crate::store::Word;
use crate::value::{Tick, Value};

/// A program with all its input.
#[derive(Clone, Copy)]
pub struct Replay<'a> {
    pub program: &'a Program,
    /// In the order of [`crate::input::Input::read_all`].
    pub arrivals: &'a [Arrival],
    /// The timeline's first tick.
    pub first: Tick,
}

/// A question, and the tick in whose evaluation it is judged.
#[derive(Clone)]
pub struct Probe {
    pub question: Question,
    pub tick: Tick,
}

#[derive(Clone, Default)]
pub struct Reply {
    /// Whether the program has an answer at the tick. Without one there are no rows.
    pub has_answer: bool,
    /// The values of the question's columns, sorted.
    pub rows: Vec<Vec<Value>>,
    /// The last tick with an answer at which the question's truth was the opposite.
    pub differed_at: Option<Tick>,
}

impl<'a> Replay<'a> {
    /// Starts where `run` would, or at tick 0 if nothing has a tick.
    pub fn new(program: &'a Program, arrivals: &'a [Arrival]) -> Replay<'a> {
        let of_input = arrivals.iter().find_map(|arrival| arrival.tick).filter(|_| !program.timeless);
        let first = program.timeline.map(|timeline| timeline.first).or(of_input).unwrap_or(0);
        Replay { program, arrivals, first }
    }

    /// The last tick that `run` would evaluate.
    pub fn last(&self) -> Tick {
        let of_input = self.arrivals.last().and_then(|arrival| arrival.tick).filter(|_| !self.program.timeless);
        self.program.timeline.and_then(|timeline| timeline.last).or(of_input).unwrap_or(self.first)
    }

    /// Says why `tick` is not on the timeline, if it is not.
    pub fn check_tick(&self, tick: Tick) -> Result<(), String> {
        let (edge, bound) = match self.program.timeline.and_then(|timeline| timeline.last) {
            _ if tick < self.first => ("starts", self.first),
            Some(last) if tick > last => ("ends", last),
            _ => return Ok(()),
        };
        Err(format!("{} is not on the timeline, which {edge} at {}", self.show(tick), self.show(bound)))
    }

    pub fn show(&self, tick: Tick) -> String {
        crate::output::show_tick(tick, self.program.clock.as_ref())
    }

    /// An engine that has been given all the input, and has evaluated nothing.
    pub fn engine(&self, options: &engine::Options) -> Engine {
        let mut engine = Engine::new(self.program, options);
        let mut row: Vec<Word> = Vec::new();
        for Arrival { relation, tick, values, .. } in self.arrivals {
            row.clear();
            row.extend(values.iter().map(|value| engine.interner_mut().word(value)));
            match (*relation, *tick) {
                (Some(relation), Some(tick)) => engine.push(relation, tick, &row),
                (Some(relation), None) => engine.add(relation, &row),
                (None, _) => {}
            }
        }
        engine.start(self.first);
        engine
    }

    pub fn engine_at(&self, tick: Tick, options: &engine::Options) -> Result<Engine, engine::Error> {
        let mut engine = self.engine(options);
        while engine.advance(tick)?.is_some() {}
        Ok(engine)
    }

    /// Judges all probes in one run.
    pub fn judge(&self, probes: &[Probe]) -> Result<Vec<Reply>, engine::Error> {
        let mut program = self.program.clone();
        let relations: Vec<RelationId> = probes.iter().map(|probe| program.ask(probe.question.clone())).collect();
        let mut engine = Replay { program: &program, ..*self }.engine(&engine::Options::default());
        let mut replies = vec![Reply::default(); probes.len()];
        let mut held = vec![false; probes.len()];
        let mut waiting: Vec<usize> = (0..probes.len()).collect();
        waiting.sort_by_key(|&at| std::cmp::Reverse(probes[at].tick));
        let (mut last_answered, mut had_answer) = (None, false);
        while let Some(&next) = waiting.last() {
            let Some(tick) = engine.advance(probes[next].tick)? else {
                let rows = engine.facts(relations[next]).filter(|_| had_answer);
                replies[next].rows = rows.map(|row| engine.interner().values(row)).collect();
                replies[next].rows.sort_unstable();
                replies[next].has_answer = had_answer;
                waiting.pop();
                continue;
            };
            last_answered = if had_answer { Some(tick - 1) } else { last_answered };
            had_answer = engine.has_answer();
            for &at in waiting.iter().filter(|_| had_answer) {
                let holds = engine.facts(relations[at]).next().is_some();
                if std::mem::replace(&mut held[at], holds) != holds {
                    replies[at].differed_at = last_answered;
                }
            }
        }
        Ok(replies)
    }
}
