//! Ticks as functions of one other tick, and comparisons between them.
//!
//! The bounds of every window are a tick that is shifted and rounded to a grid. Such functions are monotone, and each
//! has an adjoint of the same form (a Galois connection: `f(x) <= y` exactly if `x <= g(y)`). So a comparison can be
//! solved for either side: that is how a window turns into the interval of evaluation ticks in which a row is inside it.

use super::Var;
use crate::value::{CalendarUnit, Clock, MAX_TICK, Tick};

/// Later than every tick. It and its negative stay what they are when shifted.
pub const FOREVER: Tick = MAX_TICK + 1;

/// Stands for "no bound" in a distance.
const FAR: i128 = 1 << 100;

/// The tick that a moment is a function of.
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

/// A division of the ticks into consecutive blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Grid {
    /// Blocks of this many ticks, one of which starts at tick 0.
    Every(i64),
    Calendar(CalendarUnit, TickLength),
}

/// How the length of a tick compares with the shortest length that a calendar unit can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TickLength {
    /// Two units may start at the same tick.
    Longer,
    /// Each unit contains the start of a tick, so a later unit starts at a later tick.
    NoLonger,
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

/// A comparison that has been solved for one tick.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bound {
    pub side: Side,
    pub moment: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The tick is at or after the moment.
    Lower,
    /// The tick is at or before the moment.
    Upper,
}

/// The range in which the difference of two ticks lies.
struct Distance {
    least: i128,
    most: i128,
}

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
        // Whole blocks commute with rounding, so they stay in the shift. That normal form lets moments be compared.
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

    /// Replaces the base by `base + distance`.
    pub fn substitute(&mut self, base: Base, distance: i128) {
        self.base = base;
        match self.roundings.first_mut() {
            Some(first) => first.add += distance,
            None => self.shift += distance,
        }
    }

    /// The greatest value of the base for which this moment is at most `limit`.
    pub fn last_base_up_to(&self, limit: &Moment) -> Moment {
        let mut limit = limit.plus(-self.shift);
        for rounding in self.roundings.iter().rev() {
            // Rounding down gives at most `limit` up to the tick before the block that follows the one of `limit`.
            limit = limit.rounded(rounding.grid, 1 - rounding.blocks).plus(-1 - rounding.add);
        }
        limit
    }

    /// The least value of the base for which this moment is at least `limit`.
    pub fn first_base_from(&self, limit: &Moment) -> Moment {
        self.last_base_up_to(&limit.plus(-1)).plus(1)
    }

    /// How far the moment can lie after what the first `skipped` roundings give (interval arithmetic).
    fn distance_after(&self, skipped: usize) -> Distance {
        let mut total = Distance { least: self.shift, most: self.shift };
        for rounding in &self.roundings[skipped..] {
            let moved = match rounding.grid {
                Grid::Every(size) => Distance { least: 1 - i128::from(size), most: 0 },
                Grid::Calendar(..) if rounding.blocks <= 0 => Distance { least: -FAR, most: 0 },
                Grid::Calendar(..) => Distance { least: 1, most: FAR },
            };
            total.least += rounding.add + moved.least;
            total.most += rounding.add + moved.most;
        }
        total
    }

    /// The least distance from the evaluation tick, if the moment is a function of it with such a bound.
    pub fn earliest(&self) -> Option<i128> {
        let least = self.distance_after(0).least;
        if self.base == Base::Now && least > -FAR / 2 { Some(least) } else { None }
    }

    /// Whether it is at or before `other` whatever their common base is. It errs towards `false`.
    pub fn never_after(&self, other: &Moment) -> bool {
        if self.base != other.base {
            return false;
        }
        let common = self.roundings.iter().zip(&other.roundings).take_while(|(own, theirs)| own == theirs).count();
        if let ([own], [theirs]) = (&self.roundings[common..], &other.roundings[common..])
            && (own.add, own.grid) == (theirs.add, theirs.grid)
            && own.blocks < theirs.blocks
        {
            // These are the starts of an earlier and a later calendar unit, counted from the same tick.
            let least_gap = if matches!(own.grid, Grid::Calendar(_, TickLength::NoLonger)) { 1 } else { 0 };
            return self.shift <= other.shift + least_gap;
        }
        self.distance_after(common).most <= other.distance_after(common).least
    }

    /// Its value, given that of its variable if it has one. The result is cut to ±[`FOREVER`].
    #[inline(always)]
    pub fn evaluate(&self, variable: i64, timebase: &Timebase) -> Tick {
        let base = match self.base {
            Base::Now => timebase.now,
            Base::Start => timebase.start,
            Base::Zero => 0,
            Base::End => FOREVER,
            Base::Var(_) if variable.unsigned_abs() >= FOREVER as u64 => return FOREVER * variable.signum(),
            Base::Var(_) => variable,
        };
        if self.roundings.is_empty()
            && let Ok(shift) = Tick::try_from(self.shift)
        {
            return base.saturating_add(shift).clamp(-FOREVER, FOREVER);
        }
        self.round_and_shift(base, timebase)
    }

    fn round_and_shift(&self, base: Tick, timebase: &Timebase) -> Tick {
        let mut tick = i128::from(base);
        for rounding in &self.roundings {
            tick = rounding.apply(tick, timebase);
        }
        (tick + self.shift).clamp((-FOREVER).into(), FOREVER.into()) as Tick
    }

    /// A value of its variable through which the moment stays what it is at `variable`.
    pub fn constant_through(&self, variable: i64, timebase: &Timebase) -> i64 {
        let Some(first) = self.roundings.first().filter(|_| variable.unsigned_abs() < FOREVER as u64) else {
            return variable;
        };
        let next_block = match first.grid {
            Grid::Every(size) => first.apply(variable.into(), timebase) + i128::from(size),
            Grid::Calendar(..) => Rounding { blocks: 1, ..*first }.apply(variable.into(), timebase),
        };
        (next_block - first.add - 1).clamp(variable.into(), MAX_TICK.into()) as i64
    }
}

impl Rounding {
    fn apply(&self, tick: i128, timebase: &Timebase) -> i128 {
        let tick = tick + self.add;
        match self.grid {
            Grid::Every(size) => tick - tick.rem_euclid(size.into()),
            Grid::Calendar(unit, _) => {
                if let Some(clock) = &timebase.clock
                    && let Ok(tick) = Tick::try_from(tick)
                    && let Some(start) = clock.unit_start(unit, tick, self.blocks)
                {
                    return start.into();
                }
                // Beyond the years of the calendar, each tick is a unit of its own.
                tick + i128::from(self.blocks)
            }
        }
    }
}

impl Before {
    pub fn variables(&self) -> impl Iterator<Item = Var> + use<> {
        let Before(early, late) = self;
        early.variable().into_iter().chain(late.variable())
    }

    pub fn bases(&self) -> (Base, Base) {
        let Before(early, late) = self;
        (early.base, late.base)
    }

    pub fn mentions(&self, base: Base) -> bool {
        let Before(early, late) = self;
        early.base == base || late.base == base
    }

    pub fn negated(&self) -> Before {
        let Before(early, late) = self;
        Before(late.plus(1), early.clone())
    }

    /// Whether it holds whatever its bases are. It errs towards `false`.
    pub fn is_valid(&self) -> bool {
        let Before(early, late) = self;
        early.never_after(late)
    }

    /// Whether it holds wherever `known` does. It errs towards `false`.
    pub fn follows_from(&self, known: &Before) -> bool {
        if self.bases() != known.bases() {
            return false;
        }
        let Before(early, late) = self;
        let Before(known_early, known_late) = known;
        // Look for a chain `early <= known_early + by <= known_late + by <= late`. Any `by` would do, so try those
        // that line up either side.
        [early.shift - known_early.shift, late.shift - known_late.shift, 0]
            .into_iter()
            .any(|by| early.never_after(&known_early.plus(by)) && known_late.plus(by).never_after(late))
    }

    /// The comparison as a bound on `base`, if exactly one side depends on that.
    pub fn solved_for(&self, base: Base) -> Option<Bound> {
        let Before(early, late) = self;
        if early.base == base && late.base != base {
            Some(Bound { side: Side::Upper, moment: early.last_base_up_to(late) })
        } else if late.base == base && early.base != base {
            Some(Bound { side: Side::Lower, moment: late.first_base_from(early) })
        } else {
            None
        }
    }
}

impl Bound {
    /// The comparison that puts this bound on `tick`.
    pub fn on(self, tick: Moment) -> Before {
        match self.side {
            Side::Lower => Before(self.moment, tick),
            Side::Upper => Before(tick, self.moment),
        }
    }
}

impl Side {
    /// Whether a bound at `moment` on this side makes one at `other` redundant.
    pub fn subsumes(self, moment: &Moment, other: &Moment) -> bool {
        match self {
            Side::Lower => other.never_after(moment),
            Side::Upper => moment.never_after(other),
        }
    }
}
