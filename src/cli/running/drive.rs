//! Hands the input to a reasoner, and has each tick evaluated as soon as it is complete.

use super::inputs::warn;
use super::progress::Bar;
use super::session::Session;
use crate::cli::Stop;
use crate::input::{Event, Input};
use crate::reasoner::Reasoner;
use crate::value::Tick;

/// Whoever wants the results as they come.
pub trait Observer {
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
}

impl<O: Observer> Driver<'_, O> {
    /// Evaluates through `until`, or else to the end of the `#timeline` or the input. Returns that tick, or `None` if
    /// the timeline has none.
    pub fn run(&mut self, input: &mut Input, until: Option<Tick>) -> Result<Option<Tick>, Stop> {
        let until = until.filter(|_| !self.session.program.timeless);
        let stop = until.into_iter().chain(self.reasoner.timeline().end()).min();
        loop {
            let event = input.next();
            for warning in input.warnings.drain(..) {
                self.bar.aside(|| warn(&warning));
            }
            let is_pause = matches!(event, Ok(Event::Pause { .. }));
            match event? {
                Event::Rows(run) => self.reasoner.push(input.block(), &[run]),
                Event::Pause { watermark } => self.reasoner.raise_watermark(watermark),
                Event::End => break,
            }
            self.evaluate(stop.unwrap_or(Tick::MAX))?;
            // The input may be endless, and the wall clock gets past the end of a `#timeline`.
            if stop.is_some() && self.reasoner.complete() >= stop {
                break;
            }
            if is_pause {
                self.observer.pause()?;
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
        while let Some(tick) = self.reasoner.step(through).map_err(|error| self.session.failure(&error))? {
            self.observer.evaluated(self.reasoner, tick)?;
        }
        match self.reasoner.reached() {
            Some(tick) => self.observer.unchanged_through(tick),
            None => Ok(()),
        }
    }
}
