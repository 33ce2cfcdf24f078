//! Works out from when and through when a row holds.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use crate::ir::{FOREVER, Lifetime, Moment, Timebase, Var};
use crate::store::Word;
use crate::value::Tick;

/// A moment with its last value. Rounding to a block of the calendar is slow, and rows come block by block.
#[derive(Clone)]
struct Bound {
    moment: Moment,
    /// Where its variable stands among the words that it is given.
    column: Option<usize>,
    value: Tick,
    /// The values of the variable that give this one.
    valid: RangeInclusive<i64>,
}

impl Bound {
    /// `None` if its variable is no int.
    #[inline(always)]
    fn evaluate(&mut self, words: &[Word], time: &Timebase) -> Option<Tick> {
        let variable = self.column.map_or(Some(0), |column| words[column].as_int())?;
        if self.moment.is_shifted() {
            return Some(self.moment.evaluate(variable, time));
        }
        if !self.valid.contains(&variable) {
            self.value = self.moment.evaluate(variable, time);
            self.valid = variable..=self.moment.constant_through(variable, time);
        }
        Some(self.value)
    }
}

#[derive(Clone)]
pub struct Bounds {
    from: SmallVec<[Bound; 1]>,
    through: SmallVec<[Bound; 1]>,
}

/// The first and the last evaluation tick of a row. The first is the later one if it has none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub from: Tick,
    pub through: Tick,
}

impl Bounds {
    pub fn new(lifetime: &Lifetime, column_of: impl Fn(Var) -> usize) -> Bounds {
        let bound = |moment: &Moment| Bound {
            moment: moment.clone(),
            column: moment.variable().map(&column_of),
            value: 0,
            valid: RangeInclusive::new(1, 0),
        };
        Bounds {
            from: lifetime.from.iter().map(bound).collect(),
            through: lifetime.through.iter().map(bound).collect(),
        }
    }

    /// The part of the lifetime from `now` on, unless that is empty.
    #[inline(always)]
    pub fn span(&mut self, words: &[Word], now: Tick, time: &Timebase) -> Option<Span> {
        let mut span = Span { from: now, through: FOREVER };
        for bound in &mut self.from {
            span.from = span.from.max(bound.evaluate(words, time)?);
        }
        for bound in &mut self.through {
            span.through = span.through.min(bound.evaluate(words, time)?);
        }
        Some(span).filter(|span| span.from <= span.through && span.from < FOREVER)
    }
}

/// The earliest of some moments whose variables are columns of `row`. One that holds no int is before all ticks.
#[inline]
pub fn earliest(moments: &[Moment], row: &[Word], time: &Timebase) -> Tick {
    let mut earliest = FOREVER;
    for moment in moments {
        let variable = moment.variable().map_or(Some(0), |variable| row[variable.index()].as_int());
        earliest = earliest.min(variable.map_or(-FOREVER, |variable| moment.evaluate(variable, time)));
    }
    earliest
}
