//! Hands the input to a reasoner, and has the complete ticks evaluated whenever enough rows wait or no more are at hand.

use std::time::{Duration, Instant};

use super::inputs::warn;
use super::progress::Bar;
use super::session::Session;
use super::{signals, status};
use crate::cli::Stop;
use crate::input::{Event, Input};
use crate::reasoner::Reasoner;
use crate::value::Tick;

/// So many rows are gathered for the reasoner's blocks, unless the input pauses.
const ROWS_AT_ONCE: usize = 2048;
/// A run that saves comes to rest after so many ticks, unless they are quick to jump over.
const TICKS_AT_ONCE: Tick = 4096;
const QUICK: Duration = Duration::from_millis(20);

/// Whoever wants the results as they come.
pub trait Observer {
    /// Whether it asks the reasoner for more than the changes of a tick.
    fn reads_state(&self) -> bool {
        false
    }

    /// The reasoner has evaluated `tick`. Any ticks since the last call were like the one before them.
    fn evaluated(&mut self, _reasoner: &mut Reasoner, _tick: Tick) -> Result<(), Stop> {
        Ok(())
    }

    /// The ticks through `tick` are like the one evaluated last.
    fn unchanged_through(&mut self, _tick: Tick) -> Result<(), Stop> {
        Ok(())
    }

    /// The next tick may take a while.
    fn pause(&mut self) -> Result<(), Stop> {
        Ok(())
    }

    /// Whether it saves the state, so that the end of the input is only a pause. The methods below serve that.
    fn saves(&self) -> bool {
        false
    }

    /// Whether it would rather have more rows before the next ticks are evaluated.
    fn gathers(&self, _input: &Input, _is_pause: bool) -> bool {
        false
    }

    /// The rows so far are about to have results.
    fn secure(&mut self, _reasoner: &mut Reasoner, _input: &mut Input) -> Result<(), Stop> {
        Ok(())
    }

    fn wants_rest(&self) -> bool {
        false
    }

    /// The reasoner has all rows that the input has given, and is between two ticks.
    fn rest(&mut self, _reasoner: &mut Reasoner, _input: &mut Input) -> Result<(), Stop> {
        Ok(())
    }
}

/// Wants only the state at the end.
impl Observer for () {}

pub struct Driver<'a, O> {
    pub session: &'a Session,
    pub reasoner: &'a mut Reasoner,
    pub observer: &'a mut O,
    pub bar: &'a Bar,
    /// A pause may last, so what is complete must not wait for its end. A file's pauses depend on the speed of threads,
    /// and are kept from deciding the blocks.
    pub is_live: bool,
}

impl<O: Observer> Driver<'_, O> {
    /// For an input that is saved: hands on the facts without a time. Returns false if a signal came first. The rows of
    /// the journal are then at hand for [`Driver::take_rows`].
    pub fn take_background(&mut self, input: &mut Input) -> Result<bool, Stop> {
        loop {
            match self.next_event(input) {
                Ok(Event::Begin) => return Ok(true),
                Ok(Event::Rows { .. }) => self.take_rows(input),
                // A pipe ends by itself, after the rows that it has.
                Ok(_) if input.has_pipe() => {}
                _ if signals::has_come() => return Ok(false),
                Ok(_) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub fn take_rows(&mut self, input: &Input) {
        for (block, runs) in input.slices() {
            self.reasoner.push(block, runs);
        }
    }

    fn next_event(&self, input: &mut Input) -> Result<Event, crate::input::Error> {
        let event = input.advance();
        status::set_counts(input.notes.tally());
        for warning in input.warnings.drain(..) {
            self.bar.aside(|| warn(&warning));
        }
        event
    }

    /// Evaluates through `until`, or else to the end of the `#timeline` or the input. Returns that tick, or `None` if
    /// the timeline has none.
    pub fn run(&mut self, input: &mut Input, until: Option<Tick>) -> Result<Option<Tick>, Stop> {
        let until = until.filter(|_| !self.session.program.timeless);
        let stop = until.into_iter().chain(self.reasoner.timeline().end()).min();
        let through = stop.unwrap_or(Tick::MAX);
        let mut waiting_rows = 0;
        loop {
            match self.next_event(input) {
                Ok(Event::Rows { count }) => {
                    self.take_rows(input);
                    waiting_rows += count;
                    if (waiting_rows >= ROWS_AT_ONCE || input.may_sift()) && !self.observer.gathers(input, false) {
                        // More rows are at hand, so workers can be left to get on with these.
                        self.reasoner.let_workers_lag(!self.observer.saves());
                        self.evaluate(input, through)?;
                        self.reasoner.let_workers_lag(false);
                        waiting_rows = 0;
                    }
                }
                Ok(Event::Pause { watermark }) => {
                    self.reasoner.raise_watermark(watermark);
                    if self.is_live && !self.observer.gathers(input, true) {
                        self.evaluate(input, through)?;
                    }
                    self.observer.pause()?;
                    self.observer.rest(self.reasoner, input)?;
                }
                Ok(Event::Begin) => {}
                Ok(Event::End) => break,
                Err(error) => {
                    // The ticks before a bad row are not lost.
                    self.evaluate(input, through)?;
                    return Err(error.into());
                }
            }
            // The input may be endless, and the wall clock gets past the end of a `#timeline`.
            if stop.is_some() && self.reasoner.complete() >= stop {
                break;
            }
        }
        if self.observer.saves() {
            self.reasoner.raise_watermark(input.watermark());
            self.evaluate(input, through)?;
            return Ok(self.reasoner.reached());
        }
        self.reasoner.end_input();
        let last = stop.or(self.reasoner.timeline().last());
        if let Some(last) = last {
            self.evaluate(input, last)?;
        }
        Ok(last)
    }

    fn evaluate(&mut self, input: &mut Input, through: Tick) -> Result<(), Stop> {
        if !self.observer.saves() {
            return self.evaluate_stretch(through).map(drop);
        }
        self.observer.secure(self.reasoner, input)?;
        // One row may complete any number of ticks, so they are taken in stretches, with a rest after each.
        let last = self.reasoner.complete().min(Some(through));
        let mut length = TICKS_AT_ONCE;
        while let start = self.reasoner.reached().unwrap_or(self.reasoner.timeline().first() - 1)
            && let Some(last) = last.filter(|&last| last > start)
        {
            let (began, in_blocks) = (Instant::now(), self.takes_blocks());
            let steps = self.evaluate_stretch(start.saturating_add(length).min(last))?;
            // Blocks decide the order of lines, so the speed of the machine must not decide them.
            let is_quick = if in_blocks { steps < TICKS_AT_ONCE } else { steps == 0 && began.elapsed() < QUICK };
            length = if is_quick { length.saturating_mul(2) } else { TICKS_AT_ONCE };
            self.observer.rest(self.reasoner, input)?;
        }
        self.observer.rest(self.reasoner, input)
    }

    fn takes_blocks(&self) -> bool {
        self.reasoner.takes_blocks() && !self.observer.reads_state()
    }

    /// Returns how many steps it took. A run that saves may end the stretch early.
    fn evaluate_stretch(&mut self, mut through: Tick) -> Result<Tick, Stop> {
        let step = if self.observer.reads_state() { Reasoner::step } else { Reasoner::step_in_blocks };
        let (may_end_early, mut steps) = (self.observer.saves() && !self.takes_blocks(), 0);
        while let Some(tick) = step(self.reasoner, through).map_err(|error| self.session.failure(&error))? {
            self.observer.evaluated(self.reasoner, tick)?;
            steps += 1;
            if may_end_early {
                through = through.min(if self.observer.wants_rest() { tick } else { tick + TICKS_AT_ONCE });
            }
        }
        if let Some(tick) = self.reasoner.reached() {
            self.observer.unchanged_through(tick)?;
        }
        Ok(steps)
    }
}
