//! Whether a program treats all times alike, and how much of the distance between old ticks it can notice.
//!
//! A program may compare ticks up to constants, take them modulo a constant, and compare them with constants. Its
//! behaviour then repeats with a *period*, and it cannot tell apart two gaps between ticks that are both longer than
//! the constants along any way through its tables add up to: the *horizon*. A program that can measure a gap, as by
//! subtracting old ticks or counting those between them, has no horizon.

use super::columns::{Columns, Holds, Variables, picks_a_term};
use crate::diagnostic::Place;
use crate::graph;
use crate::ir::{Base, Before, Definition, Expr, FOREVER, Grid, Literal, Moment, Program, Rule, TableId};
use crate::value::{Aggregator, Function, Operator, Value};

/// Why a program's states cannot be compared up to a shift in time.
#[derive(Clone, Copy, Debug)]
pub struct Unshiftable {
    pub rule: Option<Place>,
    /// What the rule does.
    pub cause: &'static str,
}

const COMPUTES: &str = "computes with a tick other than by adding a constant or taking it modulo one";
const MIXES: &str = "compares a tick with data";
const MEASURES: &str = "measures how long ago a tick was, without bound";
const SHOWS: &str = "shows ticks, of which there are endlessly many";

#[derive(Debug)]
pub struct Horizon {
    pub period: i128,
    /// `None` if every gap matters.
    pub longest_gap: Option<i128>,
    pub sees_start: bool,
    pub sees_zero: bool,
}

/// How a table depends on the gaps between ticks, through its columns of ticks.
#[derive(Clone, Copy, Default)]
struct Sight {
    distance: i128,
    /// How many nested variables range over old ticks at which nothing need have happened.
    walks: u32,
}

/// An expression as a sum.
#[derive(Clone, Copy, Default)]
struct Sum {
    /// The ticks that are added, less those that are subtracted.
    weight: i32,
    /// The sizes of its constants.
    distance: i128,
    has_tick: bool,
    has_old_tick: bool,
    has_data: bool,
}

struct Survey<'a> {
    program: &'a Program,
    columns: &'a Columns,
    ordering: usize,
    horizon: Horizon,
    /// The rule that is being looked at.
    place: Option<Place>,
    /// Of that table alone.
    own: Sight,
    /// The sizes of the constants that the rule adds to ticks before it takes remainders.
    in_remainders: i128,
    measures: Option<Unshiftable>,
}

type Checked<T = ()> = Result<T, &'static str>;

/// Ticks may stand in the first `ordering` columns of what is shown.
pub fn horizon(program: &Program, columns: &Columns, ordering: usize) -> Result<Horizon, Unshiftable> {
    let horizon = Horizon { period: 1, longest_gap: None, sees_start: false, sees_zero: false };
    let mut survey = Survey {
        program,
        columns,
        ordering,
        horizon,
        place: None,
        own: Sight::default(),
        in_remainders: 0,
        measures: None,
    };
    let mut carried = vec![Vec::new(); program.tables.len()];
    for &table in &columns.live {
        carried[table.index()] = program.sources(table).into_iter().map(TableId::index).collect();
        carried[table.index()].retain(|&source| columns.of[source].iter().any(|&holds| holds != Holds::Data));
    }
    let mut sights = vec![Sight::default(); program.tables.len()];
    for members in graph::components(&carried) {
        let sources = || members.iter().flat_map(|&member| &carried[member]).map(|&source| sights[source]);
        let mut sight = Sight {
            distance: sources().map(|source| source.distance).max().unwrap_or(0),
            walks: sources().map(|source| source.walks).max().unwrap_or(0),
        };
        let is_cycle = members.len() > 1 || carried[members[0]].contains(&members[0]);
        for table in members
            .iter()
            .map(|&member| TableId(member as u32))
            .filter(|table| columns.live.binary_search(table).is_ok())
        {
            (survey.place, survey.own) = (program[table].place, Sight::default());
            survey.table(table, sight, is_cycle).map_err(|cause| Unshiftable { rule: survey.place, cause })?;
            sight = Sight { distance: sight.distance + survey.own.distance, walks: sight.walks + survey.own.walks };
            survey.measures_if(is_cycle && sight.walks > 0);
        }
        for member in members {
            sights[member] = sight;
        }
    }
    let Survey { mut horizon, measures, .. } = survey;
    // A variable that ranges over a gap splits it in two, and the rest must not see across either half.
    let gap = |sight: &Sight| {
        (0..sight.walks).fold(sight.distance, |gap, _| gap.saturating_add(horizon.period).saturating_mul(2))
    };
    match measures {
        Some(measures) if horizon.sees_start || horizon.sees_zero => return Err(measures),
        Some(_) => {}
        None => horizon.longest_gap = Some(sights.iter().map(gap).max().unwrap_or(0).min(FOREVER.into()) + 1),
    }
    Ok(horizon)
}

impl Survey<'_> {
    fn table(&mut self, table: TableId, inherited: Sight, is_cycle: bool) -> Checked {
        let (definition, own) = (&self.program[table].definition, &self.columns.of[table.index()]);
        let has_tick = |columns: &[Holds]| columns.iter().any(|&holds| holds != Holds::Data);
        let moments: Vec<&Moment> = match definition {
            Definition::Given if has_tick(own) => return Err(MIXES),
            Definition::Arrivals if has_tick(&own[..self.program[table].values()]) => return Err(MIXES),
            Definition::Expiring(_, lifetime) | Definition::TemporalFilter(_, lifetime) => lifetime.moments().collect(),
            Definition::Full { from, to, .. } => from.iter().chain(to).collect(),
            Definition::Aggregate { source, keys, aggregator, .. } => {
                return self.aggregate(*aggregator, &self.columns.of[source.index()][*keys..], own[*keys], inherited);
            }
            // Its rows may be any of so many ticks in a row.
            Definition::Top { count, .. } => {
                self.measures_if(*count > 1 && inherited.walks > 0 && has_tick(own));
                Vec::new()
            }
            Definition::Unsolved(_) => return self.aggregates(inherited),
            _ => Vec::new(),
        };
        let mut distance = 0;
        for rule in definition.rules() {
            self.place = rule.place.or(self.place);
            distance = distance.max(self.rule(table, rule, is_cycle)?);
        }
        let furthest =
            moments.into_iter().try_fold(0, |furthest, moment| self.moment(moment).map(|own| own.max(furthest)))?;
        self.own.distance = match definition {
            // Its bounds are those that already chose the rows of its source, and are not added to their ticks.
            Definition::Full { .. } => (furthest - inherited.distance).max(0),
            Definition::History { .. } | Definition::Coalesce(_) => 1,
            _ => distance + furthest,
        };
        let is_shown = self.program.relations.iter().any(|relation| relation.visible == Some(table));
        if is_shown && has_tick(own.get(self.ordering..).unwrap_or_default()) { Err(SHOWS) } else { Ok(()) }
    }

    fn aggregate(&mut self, aggregator: Aggregator, terms: &[Holds], result: Holds, inherited: Sight) -> Checked {
        match aggregator {
            Aggregator::Quantile(_) => self.measures_if(inherited.walks > 0 && terms.contains(&Holds::Tick)),
            _ if picks_a_term(aggregator) => return Ok(()),
            _ if aggregator.reads_numbers() && terms[0] != Holds::Data => return Err(COMPUTES),
            _ if result != Holds::Data => return Err(MIXES),
            _ => self.measures_if(inherited.walks > 0 && terms.contains(&Holds::Tick)),
        }
        Ok(())
    }

    fn aggregates(&mut self, inherited: Sight) -> Checked {
        for rule in &self.program.ground {
            self.place = Some(rule.witness.place);
            for aggregate in &rule.aggregates {
                let terms = &self.columns.of[aggregate.group.table.index()][aggregate.group.arguments.len()..];
                let bounds =
                    aggregate.guards.iter().map(|(_, bound)| self.columns.of[rule.instances.index()][bound.index()]);
                self.aggregate(
                    aggregate.aggregator,
                    terms,
                    bounds.max().unwrap_or(Holds::Data),
                    Sight { walks: 1, ..inherited },
                )?;
            }
        }
        Ok(())
    }

    fn measures_if(&mut self, condition: bool) {
        self.measures = self.measures.or(condition.then_some(Unshiftable { rule: self.place, cause: MEASURES }));
    }

    /// Returns the sizes of the constants that the rule adds to ticks.
    fn rule(&mut self, table: TableId, rule: &Rule, is_cycle: bool) -> Checked<i128> {
        let variables = self.columns.variables(table, rule);
        let (mut distance, mut walks) = (0, 0);
        for literal in &rule.body {
            distance += match literal {
                Literal::Atom(atom) | Literal::Absent(atom) => self.row(&atom.arguments, atom.table, &variables)?,
                Literal::Compare(left, _, right) | Literal::Sieve(left, _, right) => {
                    self.comparison(left, right, &variables)?
                }
                Literal::Test(expr) => self.sum(expr, &variables).map(|_| 0)?,
                Literal::Member(each, _, arguments) => {
                    for expr in arguments.iter().chain([&Expr::Var(*each)]) {
                        let sum = self.sum(expr, &variables)?;
                        self.as_data(sum)?;
                    }
                    0
                }
                Literal::Before(Before(early, late)) => self.moment(early)? + self.moment(late)?,
                Literal::Within(each, low, high) => {
                    let each = Expr::Var(*each);
                    walks += u32::from(variables.is_tick(&each) && !variables.is_recent(&each));
                    self.comparison(low, &each, &variables)?.max(self.comparison(&each, high, &variables)?)
                }
            };
        }
        self.own.walks = self.own.walks.max(walks);
        // A recursion that makes new ticks from old ones can step across any gap.
        let is_copied =
            |expr: &Expr| rule.body.iter().filter_map(Literal::as_atom).any(|atom| atom.arguments.contains(expr));
        let is_made = |expr: &Expr| variables.is_tick(expr) && !variables.is_recent(expr) && !is_copied(expr);
        self.measures_if(is_cycle && rule.head.iter().any(is_made));
        Ok(distance + self.row(&rule.head, table, &variables)? + std::mem::take(&mut self.in_remainders))
    }

    fn row(&mut self, exprs: &[Expr], table: TableId, variables: &Variables) -> Checked<i128> {
        let mut distance = 0;
        for (expr, &holds) in exprs.iter().zip(&self.columns.of[table.index()]) {
            let sum = self.sum(expr, variables)?;
            let sum = if holds == Holds::Data { self.as_data(sum)? } else { self.as_tick(sum)? };
            distance = distance.max(if holds == Holds::Data { 0 } else { sum.distance });
        }
        Ok(distance)
    }

    fn comparison(&mut self, left: &Expr, right: &Expr, variables: &Variables) -> Checked<i128> {
        let difference = self.sum(left, variables)?.plus(self.sum(right, variables)?, -1);
        match difference.weight {
            _ if !difference.has_tick => return Ok(0),
            0 => self.measures_if(difference.has_data && difference.has_old_tick),
            1 | -1 if difference.has_data => return Err(MIXES),
            1 | -1 => self.horizon.sees_zero = true,
            _ => return Err(COMPUTES),
        }
        Ok(difference.distance)
    }

    /// A constant is a tick too: one at that distance from zero.
    fn as_tick(&mut self, sum: Sum) -> Checked<Sum> {
        match sum.weight {
            1 => self.measures_if(sum.has_data),
            0 if !sum.has_tick && !sum.has_data => self.horizon.sees_zero = true,
            0 => return Err(MIXES),
            _ => return Err(COMPUTES),
        }
        Ok(Sum { weight: 1, has_tick: true, ..sum })
    }

    fn as_data(&mut self, sum: Sum) -> Checked<Sum> {
        self.measures_if(sum.has_old_tick);
        if sum.weight == 0 { Ok(Sum { has_data: true, ..Sum::default() }) } else { Err(COMPUTES) }
    }

    fn sum(&mut self, expr: &Expr, variables: &Variables) -> Checked<Sum> {
        let tick = Sum { weight: 1, has_tick: true, has_old_tick: !variables.is_recent(expr), ..Sum::default() };
        Ok(match expr {
            _ if is_end_of_time(expr) => Sum { has_old_tick: false, ..tick },
            Expr::Value(value) => {
                Sum { distance: value.as_number().map_or(0, |size| size.abs().ceil() as i64).into(), ..Sum::default() }
            }
            Expr::Var(_) if variables.is_tick(expr) => tick,
            Expr::Moment(moment) => Sum { distance: self.moment(moment)?, ..tick },
            Expr::Call(Function::Min | Function::Max, sides) if variables.is_tick(expr) => {
                let [one, other] = [self.sum(&sides[0], variables)?, self.sum(&sides[1], variables)?];
                Sum { distance: self.as_tick(one)?.distance.max(self.as_tick(other)?.distance), ..tick }
            }
            Expr::Chain(first, rest) => {
                let first = self.sum(first, variables)?;
                rest.iter().try_fold(first, |left, (operator, right)| self.apply(left, *operator, right, variables))?
            }
            _ => {
                for child in expr.children() {
                    let sum = self.sum(child, variables)?;
                    self.as_data(sum)?;
                }
                Sum { has_data: true, ..Sum::default() }
            }
        })
    }

    fn apply(&mut self, left: Sum, operator: Operator, right: &Expr, variables: &Variables) -> Checked<Sum> {
        let sum = self.sum(right, variables)?;
        match (operator, right) {
            (Operator::Add, _) => Ok(left.plus(sum, 1)),
            (Operator::Subtract, _) => Ok(left.plus(sum, -1)),
            // The sign of a remainder is that of the dividend, so this is also a comparison with zero.
            (Operator::Remainder, Expr::Value(Value::Int(modulus))) if left.has_tick && left.weight.abs() <= 1 => {
                self.repeat_every(*modulus)?;
                self.measures_if(left.has_data);
                self.horizon.sees_zero |= left.weight != 0;
                self.in_remainders += left.distance;
                Ok(Sum { has_data: true, ..Sum::default() })
            }
            _ => self.as_data(left).and(self.as_data(sum)),
        }
    }

    /// Returns how far the moment can be from its base.
    fn moment(&mut self, moment: &Moment) -> Checked<i128> {
        self.horizon.sees_start |= moment.base == Base::Start;
        self.horizon.sees_zero |= moment.base == Base::Zero;
        moment.roundings.iter().try_fold(moment.shift.abs(), |distance, rounding| match rounding.grid {
            Grid::Every(size) => self.repeat_every(size).map(|()| distance + rounding.add.abs() + i128::from(size)),
            Grid::Calendar(..) => Err("uses the calendar, which does not repeat"),
        })
    }

    fn repeat_every(&mut self, ticks: i64) -> Checked {
        let (period, ticks) = (self.horizon.period, i128::from(ticks).abs().max(1));
        let (mut divisor, mut rest) = (period, ticks);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        self.horizon.period = period / divisor * ticks;
        if self.horizon.period < FOREVER.into() {
            Ok(())
        } else {
            Err("repeats only after more ticks than a timeline has")
        }
    }
}

impl Sum {
    fn plus(self, other: Sum, sign: i32) -> Sum {
        Sum {
            weight: self.weight + sign * other.weight,
            distance: self.distance + other.distance,
            has_tick: self.has_tick || other.has_tick,
            has_old_tick: self.has_old_tick || other.has_old_tick,
            has_data: self.has_data || other.has_data,
        }
    }
}

/// The lowering writes a missing bound as this constant.
fn is_end_of_time(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(Value::Int(int)) if int.unsigned_abs() == FOREVER as u64)
}
