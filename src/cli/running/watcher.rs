//! What `run` does as the ticks go by: it prints them, tells of those without an answer, and has the state saved.

use std::time::{Duration, Instant};

use super::drive::Observer;
use super::keeper::{self, Keeper};
use super::progress::Bar;
use super::session::Session;
use super::{signals, status};
use crate::cli::Stop;
use crate::input::Input;
use crate::output::report::{Failure, Report};
use crate::reasoner::Reasoner;
use crate::value::Tick;

/// Finding an unsatisfiable core can take longer than many ticks, and the later ones are mostly like the first.
pub const CONFLICTS_TOLD: u64 = 3;
/// How long the lines of finished ticks may wait while slow ticks follow.
const LONGEST_DELAY: Duration = Duration::from_millis(100);

pub struct Watcher<'a, 'b> {
    session: &'a Session,
    pub report: Report<'a>,
    keeper: Option<Keeper<'a>>,
    bar: &'b Bar,
    pub first: Option<Tick>,
    evaluated: u64,
    had_answer: bool,
    pub stretches_without_answer: u64,
    last_flush: Instant,
    /// Otherwise the lines may not be those of the ticks that the reasoner has been through.
    is_at_rest: bool,
}

impl<'a, 'b> Watcher<'a, 'b> {
    pub fn new(session: &'a Session, report: Report<'a>, keeper: Option<Keeper<'a>>, bar: &'b Bar) -> Watcher<'a, 'b> {
        Watcher {
            session,
            report,
            keeper,
            bar,
            first: None,
            evaluated: 0,
            had_answer: true,
            stretches_without_answer: 0,
            last_flush: Instant::now(),
            is_at_rest: false,
        }
    }

    /// For a run that saves: all is ready for the first tick.
    pub fn begin(&mut self, reasoner: &mut Reasoner, input: &mut Input, is_live: bool) -> Result<(), Stop> {
        self.is_at_rest = true;
        self.keeper.as_mut().map_or(Ok(()), |keeper| keeper.begin(reasoner, input, &mut self.report, is_live))
    }

    /// Saves for the last time, unless the run has ended inside a tick.
    pub fn finish(&mut self, reasoner: &mut Reasoner, input: &mut Input, is_in_a_hurry: bool) -> Result<(), Stop> {
        match self.keeper.as_mut().filter(|_| self.is_at_rest && reasoner.failure().is_none()) {
            Some(keeper) => keeper.finish(reasoner, input, &mut self.report, is_in_a_hurry),
            None => Ok(()),
        }
    }

    /// Quick ticks come by the million, so after the first of them the clock is read only now and then.
    fn reads_the_clock(&self) -> bool {
        self.evaluated < 4096 || self.evaluated.is_multiple_of(64)
    }

    fn stop(&self, failure: Failure) -> Stop {
        match failure {
            Failure::Write(error) => Stop::Output(error),
            Failure::Reasoner(error) => self.session.failure(&error),
            Failure::Limit(exceeded) => Stop::Error(format!("{exceeded} while printing")),
        }
    }
}

impl Observer for Watcher<'_, '_> {
    fn reads_state(&self) -> bool {
        self.report.reads_state()
    }

    fn evaluated(&mut self, reasoner: &mut Reasoner, tick: Tick) -> Result<(), Stop> {
        self.is_at_rest = false;
        status::set_tick(tick);
        self.report.evaluated(reasoner, tick).map_err(|failure| self.stop(failure))?;
        self.first.get_or_insert(tick);
        self.evaluated += 1;
        if std::mem::replace(&mut self.had_answer, reasoner.has_answer()) && !self.had_answer {
            self.stretches_without_answer += 1;
            if self.stretches_without_answer <= CONFLICTS_TOLD {
                self.pause()?;
                self.bar.aside(|| self.session.tell_conflicts(reasoner, tick));
            }
        }
        if self.reads_the_clock() && self.last_flush.elapsed() > LONGEST_DELAY {
            self.pause()?;
        }
        Ok(())
    }

    fn unchanged_through(&mut self, tick: Tick) -> Result<(), Stop> {
        self.is_at_rest = false;
        status::set_tick(tick);
        self.report.unchanged_through(tick).map_err(|failure| self.stop(failure))
    }

    fn pause(&mut self) -> Result<(), Stop> {
        self.last_flush = Instant::now();
        Ok(self.report.flush()?)
    }

    fn saves(&self) -> bool {
        self.keeper.is_some()
    }

    fn gathers(&self, input: &Input, is_pause: bool) -> bool {
        self.keeper.as_ref().is_some_and(|keeper| keeper.gathers(input, is_pause))
    }

    fn secure(&mut self, reasoner: &mut Reasoner, input: &mut Input) -> Result<(), Stop> {
        self.keeper.as_mut().map_or(Ok(()), |keeper| keeper.secure(reasoner, input, &mut self.report))
    }

    fn wants_rest(&self) -> bool {
        self.reads_the_clock() && self.keeper.as_ref().is_some_and(Keeper::is_due)
    }

    fn rest(&mut self, reasoner: &mut Reasoner, input: &mut Input) -> Result<(), Stop> {
        self.is_at_rest = true;
        match &mut self.keeper {
            Some(_) if !keeper::can_save(reasoner, input) => Ok(()),
            Some(_) if signals::has_come() => Err(Stop::Reported),
            Some(keeper) if keeper.is_due() => keeper.keep_up(reasoner, input, &mut self.report),
            _ => Ok(()),
        }
    }
}
