//! Keeps the cost of a formula apart from the width of its windows when no quicker lowering applies to it.
//!
//! For fixed values, a formula can change its truth only near an *anchor* (the tick of a fact, an end of the timeline,
//! a tick of the formula around it), shifted by a sum of the sizes in the rule. Far from those it repeats itself with
//! the period of its steps. So a tick variable needs to range only over those ticks, and the evaluation tick may jump
//! over the rest.

use super::flatten::{Body, extreme};
use super::goal::{Branch, Goal, Nested, Role, Vars, before};
use super::{Lowering, Mode};
use crate::ir::{Atom, Base, Definition, Expr, Literal, Moment, Rest, TableId, Var};
use crate::program::{Formula, Rule, Shape, Term, Window};
use crate::value::{Function, Tick, Value};

/// A window up to this wide is simply walked.
const NARROW: i128 = 128;
const MAX_ZONES: usize = 64;
const MAX_PERIOD: i128 = 100_000;

/// The distances from an anchor at which a rule's formulas can change.
#[derive(Clone)]
pub struct Spread {
    /// Disjoint intervals, ascending.
    zones: Vec<(i128, i128)>,
    period: i128,
}

impl Spread {
    /// `None` if the rule has a calendar window or a very long period.
    pub fn of(rule: &Rule) -> Option<Spread> {
        let (mut sizes, mut steps, mut slack) = (Vec::new(), Vec::new(), 1);
        let mut note = |part: &Formula| match &part.shape {
            Shape::Window(Window::Range { back, ahead, step }, _) => {
                sizes.extend([i128::from(*back), i128::from(*ahead)]);
                steps.push(i128::from(*step));
            }
            Shape::Window(Window::Tumble(size), _) => steps.extend([i128::from(*size); 2]),
            Shape::Window(Window::This(_) | Window::Previous(_), _) => steps.push(MAX_PERIOD + 1),
            Shape::At(tick, _) => sizes.extend(tick.as_shifted().map(|(_, shift)| shift)),
            Shape::Compare(left, _, right) => {
                slack += 1;
                [left, right].into_iter().for_each(|side| constants(side, &mut sizes));
            }
            Shape::Some(_) | Shape::Always(_) | Shape::Window(..) => slack += 1,
            _ => {}
        };
        rule.premises().into_iter().chain(rule.conclusions()).for_each(|formula| formula.visit(&mut note));
        let period = steps.iter().try_fold(1, |period, &step| {
            Some(period / gcd(period, step) * step).filter(|&period| period <= MAX_PERIOD)
        })?;
        let slack = slack + (period - 1) + steps.iter().map(|step| step - 1).sum::<i128>();
        let mut zones = vec![(-slack, slack)];
        for size in sizes.into_iter().filter(|&size| size != 0) {
            zones = merged(
                [-size, 0, size]
                    .into_iter()
                    .flat_map(|by| zones.iter().map(move |(from, to)| (from + by, to + by)))
                    .collect(),
            );
        }
        Some(Spread { zones, period })
    }
}

fn constants(term: &Term, found: &mut Vec<i128>) {
    found.extend(term.as_value().and_then(Value::as_int).map(i128::from));
    term.children().into_iter().for_each(|child| constants(child, found));
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Joins intervals that touch, and then the nearest ones until few are left.
fn merged(mut zones: Vec<(i128, i128)>) -> Vec<(i128, i128)> {
    zones.sort_unstable();
    let mut gap = 1;
    loop {
        zones.dedup_by(|next, zone| {
            let joins = next.0 <= zone.1 + gap;
            zone.1 = if joins { zone.1.max(next.1) } else { zone.1 };
            joins
        });
        if zones.len() <= MAX_ZONES {
            return zones;
        }
        gap *= 2;
    }
}

impl Lowering<'_> {
    /// The ticks of the facts that the rule reads, and those that it or the timeline names.
    fn anchors(&mut self) -> TableId {
        if let Some(known) = self.rule.anchor_table {
            return known;
        }
        let named = self
            .rule
            .named_ticks
            .iter()
            .map(|&tick| Moment::constant(tick))
            .chain(self.end.clone())
            .chain([self.start.clone()]);
        let mut rules: Vec<(Vec<Expr>, Body)> = named.map(|tick| (vec![Expr::Moment(tick)], Body::default())).collect();
        for (goals, ticks) in self.rule.anchors.clone() {
            for tick in ticks {
                rules.extend(self.bodies(goals.clone(), [tick]).into_iter().map(|body| (vec![Expr::Var(tick)], body)));
            }
        }
        let rules = rules.into_iter().map(|(head, body)| self.emit(head, body.literals)).collect();
        let table = self.table(Definition::Rules(rules), 1);
        *self.rule.anchor_table.insert(table)
    }

    /// A goal that gives `tick` the values between its bounds that are worth trying, unless it must try them all.
    /// `neighbours` are the variables with a value that share a goal with it.
    pub fn candidates(&mut self, tick: Var, from: &[Moment], to: &[Moment], neighbours: &Vars) -> Option<Nested> {
        self.rule.reads_time_as_value |= self.is_named(tick);
        let is_narrow = from.iter().any(|from| to.iter().any(|to| to.never_after(&from.plus(NARROW))));
        let tries_all = is_narrow || self.rule.reads_time_as_value || self.rule.unbroken_ticks.contains(&tick);
        let spread = self.rule.spread.clone().filter(|_| !tries_all && self.mode == Mode::Actual)?;
        let (anchors, anchor) = (self.anchors(), self.fresh());
        let mut bases: Vec<(Base, Vec<Goal>)> =
            vec![(Base::Var(anchor), vec![Atom::new(anchors, [anchor]).into()]), (Base::Now, Vec::new())];
        bases.extend(neighbours.iter().map(|&other| (Base::Var(other), Vec::new())));
        let mut branches = Vec::new();
        for (base, source) in bases {
            for &(near, far) in &spread.zones {
                let cut = |distance| Moment::from(base).plus(distance);
                let low = extreme(Function::Max, &[from, &[cut(near)]].concat());
                let high = extreme(Function::Min, &[to, &[cut(far)]].concat());
                branches.push(Branch::from([source.clone(), vec![Literal::Within(tick, low, high).into()]].concat()));
            }
        }
        Some(Nested::new(Role::Exists, branches, neighbours.iter().copied().chain([tick]).collect(), Vec::new()))
    }

    /// Lets the clock rest for the rules that were added from `first_waker` on, where that is sound.
    pub fn allow_rest(&mut self, first_waker: usize) {
        let is_needed = self.out.wakers.len() > first_waker && !self.rule.reads_time_as_value;
        let Some(spread) = self.rule.spread.clone().filter(|_| is_needed) else { return };
        let (anchors, anchor) = (self.anchors(), self.fresh());
        let mut rules = Vec::new();
        for &(near, far) in &spread.zones {
            let (now, moment) = (Moment::now(), Moment::from(anchor));
            let goals = vec![
                Atom::new(anchors, [anchor]).into(),
                before(&moment.plus(near), &now),
                before(&now, &moment.plus(far)),
            ];
            rules.extend(self.bodies(goals, []).into_iter().map(|body| (Vec::new(), body)));
        }
        let rest = Rest { restless: self.helper(rules, 0), period: spread.period as Tick };
        self.out.wakers[first_waker..].iter_mut().for_each(|waker| waker.rest = Some(rest));
    }
}
