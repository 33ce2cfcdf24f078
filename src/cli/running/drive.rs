//! Hands the input to a reasoner, and has the complete ticks evaluated whenever enough rows wait or no more are at hand.

use super::inputs::warn;
use super::progress::Bar;
use super::session::Session;
use crate::cli::Stop;
use crate::input::{Event, Input};
use crate::reasoner::Reasoner;
use crate::value::Tick;

/// So many rows are gathered for the reasoner's blocks, unless the input pauses.
const ROWS_AT_ONCE: usize = 4096;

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
    /// Evaluates through `until`, or else to the end of the `#timeline` or the input. Returns that tick, or `None` if
    /// the timeline has none.
    pub fn run(&mut self, input: &mut Input, until: Option<Tick>) -> Result<Option<Tick>, Stop> {
        let until = until.filter(|_| !self.session.program.timeless);
        let stop = until.into_iter().chain(self.reasoner.timeline().end()).min();
        let through = stop.unwrap_or(Tick::MAX);
        let mut waiting_rows = 0;
        loop {
            let event = input.advance();
            for warning in input.warnings.drain(..) {
                self.bar.aside(|| warn(&warning));
            }
            match event {
                Ok(Event::Rows { count }) => {
                    for (block, runs) in input.slices() {
                        self.reasoner.push(block, runs);
                    }
                    waiting_rows += count;
                    if waiting_rows >= ROWS_AT_ONCE {
                        self.evaluate(through)?;
                        waiting_rows = 0;
                    }
                }
                Ok(Event::Pause { watermark }) => {
                    self.reasoner.raise_watermark(watermark);
                    if self.is_live {
                        self.evaluate(through)?;
                    }
                    self.observer.pause()?;
                }
                Ok(Event::End) => break,
                Err(error) => {
                    // The ticks before a bad row are not lost.
                    self.evaluate(through)?;
                    return Err(error.into());
                }
            }
            // The input may be endless, and the wall clock gets past the end of a `#timeline`.
            if stop.is_some() && self.reasoner.complete() >= stop {
                break;
            }
        }
        self.reasoner.end_input();
        let last = stop.or(self.reasoner.timeline().last());
        if let Some(last) = last {
            self.evaluate(last)?;
        }
        Ok(last)
    }

    fn evaluate(&mut self, through: Tick) -> Result<(), Stop> {
        let step = if self.observer.reads_state() { Reasoner::step } else { Reasoner::step_in_blocks };
        while let Some(tick) = step(self.reasoner, through).map_err(|error| self.session.failure(&error))? {
            self.observer.evaluated(self.reasoner, tick)?;
        }
        match self.reasoner.reached() {
            Some(tick) => self.observer.unchanged_through(tick),
            None => Ok(()),
        }
    }
}
