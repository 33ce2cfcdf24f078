//! Ticks as functions of one other tick, and comparisons between them.
//!
//! The bounds of every window are a tick that is shifted and rounded to a grid. Such functions never decrease, and each
//! has an inverse of the same form. So a comparison can be solved for either side: that is how a window turns into the
//! interval of evaluation ticks in which a row is inside it.

use super::Var;
use crate::value::{CalendarUnit, Clock, MAX_TICK, Tick};

/// Later than every tick. It and its negative stay what they are when shifted.
pub const FOREVER: Tick = MAX_TICK + 1;

/// Stands for "no bound" in a distance.
const FAR: i128 = 1 << 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Base {
    /// The evaluation tick.
    Now,
    /// The first tick of a timeline that the input decides.
    Start,
    /// The last tick of a timeline that gets it while running. Rules read it from a table.
    End,
    Zero,
    Var(Var),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Grid {
    Every(i64),
    /// With whether each unit is sure to contain the start of a tick.
    Calendar(CalendarUnit, bool),
}

/// Adds `add`, then goes to the start of the block that lies `blocks` after the one reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Rounding {
    pub add: i128,
    pub grid: Grid,
    pub blocks: i8,
}

/// A base, rounded in turn, then shifted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Moment {
    pub base: Base,
    pub roundings: Vec<Rounding>,
    pub shift: i128,
}

/// The first is at or before the second. False if a variable in it is no int.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Before(pub Moment, pub Moment);

/// What evaluating a moment takes, besides its variable.
#[derive(Clone, Debug, Default)]
pub struct Timebase {
    pub now: Tick,
    pub start: Tick,
    pub clock: Option<Clock>,
}

impl From<Base> for Moment {
    fn from(base: Base) -> Moment {
        Moment { base, roundings: Vec::new(), shift: 0 }
    }
}

impl From<Var> for Moment {
    fn from(variable: Var) -> Moment {
        Base::Var(variable).into()
    }
}

impl Moment {
    pub fn now() -> Moment {
        Base::Now.into()
    }

    pub fn constant(tick: Tick) -> Moment {
        Moment::from(Base::Zero).plus(tick)
    }

    pub fn variable(&self) -> Option<Var> {
        if let Base::Var(variable) = self.base { Some(variable) } else { None }
    }

    /// The variable, if the moment is nothing else.
    pub fn as_plain(&self) -> Option<Var> {
        self.variable().filter(|_| self.is_shifted() && self.shift == 0)
    }

    /// Whether it is its base plus a constant.
    pub fn is_shifted(&self) -> bool {
        self.roundings.is_empty()
    }

    pub fn plus(&self, distance: impl Into<i128>) -> Moment {
        Moment { shift: self.shift + distance.into(), ..self.clone() }
    }

    /// The start of the block of `grid` that lies `blocks` after the one which holds this moment.
    pub fn rounded(&self, grid: Grid, blocks: i8) -> Moment {
        let mut moment = self.clone();
        let Grid::Every(size) = grid else {
            moment.roundings.push(Rounding { add: self.shift, grid, blocks });
            return Moment { shift: 0, ..moment };
        };
        let add = self.shift.rem_euclid(size.into());
        let is_on_grid = match self.roundings.last() {
            Some(last) => matches!(last.grid, Grid::Every(earlier) if earlier % size == 0),
            None => self.base == Base::Zero,
        };
        if size > 1 && !is_on_grid {
            moment.roundings.push(Rounding { add, grid, blocks: 0 });
        }
        moment.plus(i128::from(blocks) * i128::from(size) - add)
    }

    /// The greatest value of the base for which this moment is at most `limit`.
    pub fn last_base_up_to(&self, limit: &Moment) -> Moment {
        let undo = |limit: Moment, step: &Rounding| limit.rounded(step.grid, 1 - step.blocks).plus(-1 - step.add);
        self.roundings.iter().rev().fold(limit.plus(-self.shift), undo)
    }

    /// The least value of the base for which this moment is at least `limit`.
    pub fn first_base_from(&self, limit: &Moment) -> Moment {
        self.last_base_up_to(&limit.plus(-1)).plus(1)
    }

    /// Bounds on how far the moment lies after what the first `skipped` roundings give.
    fn distances(&self, skipped: usize) -> (i128, i128) {
        self.roundings[skipped..].iter().fold((self.shift, self.shift), |(least, most), step| {
            let (back, ahead) = match (step.grid, step.blocks) {
                (Grid::Every(size), _) => (1 - i128::from(size), 0),
                (_, ..=0) => (-FAR, 0),
                _ => (1, FAR),
            };
            (least + step.add + back, most + step.add + ahead)
        })
    }

    /// The least distance from the evaluation tick, if the moment is a function of it with such a bound.
    pub fn earliest(&self) -> Option<i128> {
        Some(self.distances(0).0).filter(|&least| self.base == Base::Now && least > -FAR / 2)
    }

    /// Whether it is at or before `other` whatever their common base is.
    pub fn never_after(&self, other: &Moment) -> bool {
        if self.base != other.base {
            return false;
        }
        let common = self.roundings.iter().zip(&other.roundings).take_while(|(own, theirs)| own == theirs).count();
        if let ([own], [theirs]) = (&self.roundings[common..], &other.roundings[common..])
            && (own.add, own.grid) == (theirs.add, theirs.grid)
            && own.blocks < theirs.blocks
        {
            return self.shift <= other.shift + i128::from(matches!(own.grid, Grid::Calendar(_, true)));
        }
        self.distances(common).1 <= other.distances(common).0
    }

    /// Its value, given that of its variable if it has one. The result is cut to ±[`FOREVER`].
    #[inline]
    pub fn evaluate(&self, variable: i64, timebase: &Timebase) -> Tick {
        let base = match self.base {
            Base::Now => timebase.now,
            Base::Start => timebase.start,
            Base::Zero => 0,
            Base::End => FOREVER,
            Base::Var(_) if variable.unsigned_abs() >= FOREVER as u64 => return FOREVER * variable.signum(),
            Base::Var(_) => variable,
        };
        let rounded = self.roundings.iter().fold(i128::from(base), |tick, step| step.apply(tick, timebase));
        (rounded + self.shift).clamp((-FOREVER).into(), FOREVER.into()) as Tick
    }
}

impl Rounding {
    fn apply(&self, tick: i128, timebase: &Timebase) -> i128 {
        let tick = tick + self.add;
        match self.grid {
            Grid::Every(size) => tick - tick.rem_euclid(size.into()),
            // Beyond the years of the calendar, each tick is a unit of its own.
            Grid::Calendar(unit, _) => {
                let start = || timebase.clock.as_ref()?.unit_start(unit, Tick::try_from(tick).ok()?, self.blocks);
                start().map_or(tick + i128::from(self.blocks), i128::from)
            }
        }
    }
}

impl Before {
    pub fn variables(&self) -> impl Iterator<Item = Var> + use<> {
        self.0.variable().into_iter().chain(self.1.variable())
    }

    pub fn bases(&self) -> (Base, Base) {
        (self.0.base, self.1.base)
    }

    pub fn mentions(&self, base: Base) -> bool {
        self.0.base == base || self.1.base == base
    }

    pub fn negated(&self) -> Before {
        Before(self.1.plus(1), self.0.clone())
    }

    /// Whether it holds wherever `known` does.
    pub fn follows_from(&self, known: &Before) -> bool {
        if self.bases() != known.bases() {
            return false;
        }
        // Both sides of `known` may be shifted alike, so try lining up either side.
        [self.0.shift - known.0.shift, self.1.shift - known.1.shift, 0]
            .into_iter()
            .any(|by| self.0.never_after(&known.0.plus(by)) && known.1.plus(by).never_after(&self.1))
    }

    /// The comparison as a lower bound (`true`) or an upper bound on `base`, if only one side depends on that.
    pub fn bound_on(&self, base: Base) -> Option<(bool, Moment)> {
        match (self.0.base == base, self.1.base == base) {
            (true, false) => Some((false, self.0.last_base_up_to(&self.1))),
            (false, true) => Some((true, self.1.first_base_from(&self.0))),
            _ => None,
        }
    }
}
