//! Takes an engine along the timeline: pushes the input, and evaluates each tick as soon as it is complete.

use std::ops::RangeInclusive;

use super::batch::{BACKGROUND, Run};
use super::merge::{Event, Input};
use crate::engine::{self, Engine};
use crate::program::Program;
use crate::store::Word;
use crate::value::Tick;

/// Whoever wants the results.
pub trait Observer {
    type Stop;

    fn input_failed(&self, error: super::Error) -> Self::Stop;

    fn engine_failed(&self, error: engine::Error) -> Self::Stop;

    fn warn(&mut self, warning: &str);

    /// The engine has evaluated `tick`. Any ticks since the last call were like the one before them.
    fn evaluated(&mut self, _engine: &mut Engine, _tick: Tick) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// The ticks through `tick` are like the one evaluated last.
    fn unchanged_through(&mut self, _tick: Tick) -> Result<(), Self::Stop> {
        Ok(())
    }

    /// The next tick may take a while.
    fn pause(&mut self) -> Result<(), Self::Stop> {
        Ok(())
    }
}

/// Evaluates from the start of the timeline through `until`, or else to the end of the `#timeline` or the input. Returns
/// those ticks, or `None` if the timeline has no tick. They are empty if `until` lies before the start.
pub fn drive<O: Observer>(
    program: &Program,
    engine: &mut Engine,
    input: &mut Input,
    until: Option<Tick>,
    observer: &mut O,
) -> Result<Option<RangeInclusive<Tick>>, O::Stop> {
    let last_allowed = program.timeline.and_then(|timeline| timeline.last);
    let stop = if program.timeless { Some(0) } else { until.into_iter().chain(last_allowed).min() };
    let look_ahead = program.look_ahead().filter(|_| !program.timeless);
    let mut driver = Driver { engine, observer, first: None, done: BACKGROUND, words: Vec::new() };
    let known_first = if program.timeless { Some(0) } else { program.timeline.map(|timeline| timeline.first) };
    let mut latest = None;
    loop {
        let event = input.next();
        input.warnings.drain(..).for_each(|warning| driver.observer.warn(&warning));
        let (floor, run) = match event.map_err(|error| driver.observer.input_failed(error))? {
            Event::Rows(run) => (run.label.tick, Some(run)),
            Event::Pause { floor } => (floor, None),
            Event::End => break,
        };
        if floor != BACKGROUND {
            latest = run.map(|_| floor).or(latest);
            driver.start(known_first.or(latest));
            let complete = look_ahead.map_or(BACKGROUND, |ahead| (floor - 1).saturating_sub(ahead));
            driver.evaluate(stop.map_or(complete, |stop| stop.min(complete)))?;
            // Only the wall clock gets past the end of a `#timeline`.
            if stop.is_some_and(|stop| complete >= stop) {
                break;
            }
        }
        match run {
            Some(run) => driver.push(input, &run),
            None => driver.observer.pause()?,
        }
    }
    let Some(last) = stop.or(latest) else { return Ok(None) };
    driver.start(known_first.or(Some(0)));
    driver.evaluate(last)?;
    Ok(driver.first.map(|first| first..=last))
}

struct Driver<'a, O> {
    engine: &'a mut Engine,
    observer: &'a mut O,
    first: Option<Tick>,
    /// The last tick that has been dealt with.
    done: Tick,
    words: Vec<Word>,
}

impl<O: Observer> Driver<'_, O> {
    fn start(&mut self, first: Option<Tick>) {
        if let (None, Some(first)) = (self.first, first) {
            (self.first, self.done) = (Some(first), first - 1);
            self.engine.start(first);
        }
    }

    fn evaluate(&mut self, through: Tick) -> Result<(), O::Stop> {
        if self.first.is_none() || through <= self.done {
            return Ok(());
        }
        while let Some(tick) = self.engine.advance(through).map_err(|error| self.observer.engine_failed(error))? {
            self.observer.evaluated(self.engine, tick)?;
        }
        self.done = through;
        self.observer.unchanged_through(through)
    }

    fn push(&mut self, input: &Input, run: &Run) {
        let Some(relation) = run.label.relation else { return };
        input.batch().words(run, self.engine.interner_mut(), &mut self.words);
        let rows = (0..run.rows).map(|row| &self.words[row * run.arity..][..run.arity]);
        match run.label.tick {
            BACKGROUND => rows.for_each(|row| self.engine.add(relation, row)),
            tick => self.engine.push_all(relation, tick, &self.words, run.rows),
        }
    }
}
