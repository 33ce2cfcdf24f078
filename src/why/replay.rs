//! Runs a program again from the start, on input that is held in memory.

use crate::block::Arrival;
use crate::budget::Budget;
use crate::program::{Program, Question, RelationId};
use crate::reasoner::{self, Compiled, Options, Reasoner, Timeline};
use crate::value::{Tick, Value, show_tick};

/// A program with all its input.
#[derive(Clone, Copy)]
pub struct Replay<'a> {
    pub program: &'a Program,
    /// The facts of `input` relations, then those of streams in the order of arrival.
    pub arrivals: &'a [Arrival],
    pub timeline: Timeline,
    pub budget: &'a Budget,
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
}

impl<'a> Replay<'a> {
    pub fn new(program: &'a Program, arrivals: &'a [Arrival], budget: &'a Budget) -> Replay<'a> {
        let mut timeline = Timeline::of(program);
        for tick in arrivals.iter().filter_map(|arrival| arrival.tick) {
            timeline.include_input(tick);
        }
        Replay { program, arrivals, timeline, budget }
    }

    pub fn first(&self) -> Tick {
        self.timeline.first()
    }

    /// The last tick that `run` would evaluate.
    pub fn last(&self) -> Tick {
        self.timeline.last().unwrap_or(self.first())
    }

    /// Says why `tick` is not on the timeline, if it is not.
    pub fn check_tick(&self, tick: Tick) -> Result<(), String> {
        self.timeline.check(tick, self.program.clock.as_ref())
    }

    pub fn show(&self, tick: Tick) -> String {
        show_tick(tick, self.program.clock.as_ref())
    }

    /// A reasoner that has been given all the input, and has evaluated nothing.
    pub fn reasoner(&self, options: &Options) -> Reasoner {
        let mut reasoner = Reasoner::new(&Compiled::new(self.program, options), self.budget);
        reasoner.name_tick(self.first());
        for Arrival { relation, tick, values, .. } in self.arrivals {
            if let Some(relation) = relation {
                reasoner.push_fact(*relation, *tick, values);
            }
        }
        reasoner.end_input();
        reasoner
    }

    pub fn reasoner_at(&self, tick: Tick, options: &Options) -> Result<Reasoner, reasoner::Error> {
        let mut reasoner = self.reasoner(options);
        reasoner.run_through(tick)?;
        Ok(reasoner)
    }

    /// Judges all probes in one run.
    pub fn judge(&self, probes: &[Probe]) -> Result<Vec<Reply>, reasoner::Error> {
        let mut program = self.program.clone();
        let relations: Vec<RelationId> = probes.iter().map(|probe| program.ask(probe.question.clone())).collect();
        let mut reasoner = Replay { program: &program, ..*self }.reasoner(&Options::default());
        let mut replies = vec![Reply::default(); probes.len()];
        let mut order: Vec<usize> = (0..probes.len()).collect();
        order.sort_by_key(|&at| probes[at].tick);
        for at in order {
            reasoner.run_through(probes[at].tick)?;
            if reasoner.reached().is_some() && reasoner.has_answer() {
                let mut rows: Vec<_> =
                    reasoner.facts(relations[at]).map(|row| reasoner.interner().values(row)).collect();
                rows.sort_unstable();
                replies[at] = Reply { has_answer: true, rows };
            }
        }
        Ok(replies)
    }
}
