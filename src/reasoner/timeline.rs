//! Where a timeline starts and ends.

use crate::program::Program;
use crate::value::{Clock, MAX_TICK, Tick, show_tick};

/// A timeline starts where `#timeline` says, or else at the earliest tick that the program or its input names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timeline {
    declared_first: Option<Tick>,
    declared_last: Option<Tick>,
    /// That of a saved run.
    resumed_first: Option<Tick>,
    /// The earliest and the latest tick that have been named.
    named: Option<(Tick, Tick)>,
    is_timeless: bool,
}

impl Timeline {
    /// The timeline of a program before any input.
    pub fn of(program: &Program) -> Timeline {
        let mut timeline = Timeline {
            declared_first: program.timeline.map(|declared| declared.first),
            declared_last: program.timeline.and_then(|declared| declared.last),
            resumed_first: None,
            named: None,
            is_timeless: program.timeless,
        };
        for tick in program.facts.iter().filter_map(|fact| fact.tick) {
            timeline.include(tick);
        }
        timeline
    }

    /// Takes in a tick of the input. A program without time has the one tick 0, whatever its input says.
    pub fn include_input(&mut self, tick: Tick) {
        if !self.is_timeless {
            self.include(tick);
        }
    }

    #[inline]
    pub fn include(&mut self, tick: Tick) {
        let (earliest, latest) = self.named.unwrap_or((tick, tick));
        self.named = Some((earliest.min(tick), latest.max(tick)));
    }

    /// The earliest and the latest tick that have been named.
    pub fn named(&self) -> Option<(Tick, Tick)> {
        self.named
    }

    /// Goes on from a saved timeline, which has `first` if any tick was evaluated. The error is its start, if this one
    /// cannot have that.
    pub fn resume(&mut self, named: Option<(Tick, Tick)>, first: Option<Tick>) -> Result<(), Tick> {
        if let Some((earliest, latest)) = named {
            self.include(earliest);
            self.include(latest);
        }
        match (self.declared_first, first, named) {
            (Some(declared), Some(first), _) if declared != first => Err(first),
            (Some(declared), None, Some((earliest, _))) if declared > earliest => Err(earliest),
            _ => {
                self.resumed_first = first;
                Ok(())
            }
        }
    }

    /// `None` while nothing has named a tick.
    pub fn known_first(&self) -> Option<Tick> {
        self.declared_first.or(self.resumed_first).or(self.named.map(|(earliest, _)| earliest))
    }

    /// The first tick once the input has ended.
    pub fn first(&self) -> Tick {
        self.known_first().unwrap_or(0)
    }

    /// The tick at which a run stops unless it is told otherwise; `None` if it has nothing to evaluate.
    pub fn last(&self) -> Option<Tick> {
        let latest = self.named.map(|(_, latest)| latest);
        self.declared_last.or(latest).or(self.is_timeless.then_some(0))
    }

    /// The last tick that can be evaluated, if there is one.
    pub fn end(&self) -> Option<Tick> {
        self.declared_last
    }

    /// The ticks that input may have.
    pub fn allowed(&self) -> std::ops::RangeInclusive<Tick> {
        self.declared_first.unwrap_or(-MAX_TICK)..=self.declared_last.unwrap_or(MAX_TICK)
    }

    /// Says why `tick` cannot be evaluated, if it cannot.
    pub fn check(&self, tick: Tick, clock: Option<&Clock>) -> Result<(), String> {
        let (edge, bound) = match self.declared_last {
            _ if tick < self.first() => ("starts", self.first()),
            Some(last) if tick > last => ("ends", last),
            _ => return Ok(()),
        };
        Err(format!("{} is not on the timeline, which {edge} at {}", show_tick(tick, clock), show_tick(bound, clock)))
    }

    /// Names a stream fact of the program that lies outside its `#timeline`, if there is one.
    pub fn check_facts(program: &Program) -> Result<(), String> {
        let allowed = Timeline::of(program).allowed();
        for fact in &program.facts {
            if let Some(tick) = fact.tick.filter(|tick| !allowed.contains(tick)) {
                let (name, time) = (&program[fact.relation].name, show_tick(tick, program.clock.as_ref()));
                return Err(format!("the program has a fact of `{name}` at {time}, outside its `#timeline`"));
            }
        }
        Ok(())
    }
}
