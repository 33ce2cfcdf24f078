//! Keeps the cost of a formula apart from the width of its windows when no quicker lowering applies to it.
//!
//! For fixed values, a formula can change its truth only near an *anchor* (the tick of a fact, an end of the timeline,
//! a tick of the formula around it), shifted by a sum of the sizes in the rule. Far from those it repeats itself with
//! the period of its steps. So a tick variable needs to range only over those ticks, like the test points of Cooper's
//! quantifier elimination, and the evaluation tick may jump over the rest.

use super::flatten::{Body, FlatRule};
use super::goal::{Branch, Goal, Nested, Role, before, earliest_of, latest_of};
use super::variables::Vars;
use super::{Lowering, Mode};
use crate::ir::{Atom, Expr, Literal, Moment, Rest, TableId, Var};
use crate::program::{Formula, Rule, Shape, Term, Window};
use crate::value::{Tick, Value};

/// In a window up to this wide, every tick is tried.
const NARROW: i128 = 128;
const MAX_ZONES: usize = 64;
const MAX_PERIOD: i128 = 100_000;

/// Goals that list facts which a rule reads, and the variables for the ticks of those facts.
#[derive(Clone)]
pub struct AnchorSource {
    pub goals: Vec<Goal>,
    pub ticks: Vec<Var>,
}

/// The distances from an anchor at which a rule's formulas can change.
#[derive(Clone)]
pub struct Spread {
    /// Disjoint and ascending.
    zones: Vec<Zone>,
    /// Outside the zones, the formulas repeat themselves after this many ticks.
    period: i128,
}

/// The distances from `first` through `last`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Zone {
    first: i128,
    last: i128,
}

/// The numbers in a rule that move one tick against another.
#[derive(Default)]
struct Offsets {
    /// The sizes of windows, and the constants that are added to or compared with ticks.
    sizes: Vec<i128>,
    /// The sizes of the grids to which windows round.
    steps: Vec<i128>,
    /// How many operators can each move a change by one more tick.
    operators: i128,
    has_calendar: bool,
}

impl Offsets {
    fn note(&mut self, formula: &Formula) {
        match &formula.shape {
            Shape::Window(Window::Range { back, ahead, step }, _) => {
                self.sizes.extend([i128::from(*back), i128::from(*ahead)]);
                self.steps.push(i128::from(*step));
            }
            // It rounds down by up to one block, and reaches back one more.
            Shape::Window(Window::Tumble { length, step } | Window::Each { length, step }, _) => {
                self.steps.extend([i128::from(*length), i128::from(*step)])
            }
            Shape::Window(Window::This(_) | Window::Previous(_) | Window::EachUnit(_), _) => self.has_calendar = true,
            Shape::At(tick, _) => {
                if let Some((_, shift)) = tick.as_shifted() {
                    self.sizes.push(shift);
                }
            }
            Shape::Compare(left, _, right) => {
                self.operators += 1;
                self.note_constants(left);
                self.note_constants(right);
            }
            Shape::Some(_) | Shape::Always(_) | Shape::Window(..) => self.operators += 1,
            _ => {}
        }
    }

    fn note_constants(&mut self, term: &Term) {
        if let Some(int) = term.as_value().and_then(Value::as_int) {
            self.sizes.push(int.into());
        }
        for child in term.children() {
            self.note_constants(child);
        }
    }
}

impl Spread {
    /// `None` if the rule has a calendar window or a very long period.
    pub fn of(rule: &Rule) -> Option<Spread> {
        let mut offsets = Offsets::default();
        for formula in rule.premises().into_iter().chain(rule.conclusions()) {
            formula.visit(&mut |part| offsets.note(part));
        }
        if offsets.has_calendar {
            return None;
        }
        // The least common multiple of the steps.
        let mut period = 1;
        for &step in &offsets.steps {
            period = period / gcd(period, step) * step;
            if period > MAX_PERIOD {
                return None;
            }
        }
        // A zone allows for what the operators and roundings move, and holds a whole period beyond that.
        let roundings: i128 = offsets.steps.iter().map(|step| step - 1).sum();
        let radius = offsets.operators + roundings + period;
        let mut zones = vec![Zone { first: -radius, last: radius }];
        // Each size may be subtracted, left out or added.
        for size in offsets.sizes.into_iter().filter(|&size| size != 0) {
            let mut shifted = Vec::new();
            for by in [-size, 0, size] {
                shifted.extend(zones.iter().map(|zone| Zone { first: zone.first + by, last: zone.last + by }));
            }
            zones = merged(shifted);
        }
        Some(Spread { zones, period })
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Joins zones that touch, and then the nearest ones until few are left. Wider zones only add ticks to try.
fn merged(mut zones: Vec<Zone>) -> Vec<Zone> {
    zones.sort_unstable();
    let mut gap = 1;
    loop {
        for zone in std::mem::take(&mut zones) {
            match zones.last_mut() {
                Some(previous) if zone.first <= previous.last + gap => previous.last = previous.last.max(zone.last),
                _ => zones.push(zone),
            }
        }
        if zones.len() <= MAX_ZONES {
            return zones;
        }
        gap *= 2;
    }
}

impl Lowering<'_> {
    /// The ticks of the facts that the rule reads, and those that it or the timeline names.
    fn anchor_table(&mut self) -> TableId {
        if let Some(known) = self.rule.anchor_table {
            return known;
        }
        let named = self.rule.named_ticks.iter().map(|&tick| Moment::constant(tick));
        let mut rules = Vec::new();
        for tick in named.chain(self.end.clone()).chain([self.start.clone()]) {
            rules.push(FlatRule { head: vec![Expr::Moment(tick)], body: Body::default() });
        }
        for AnchorSource { goals, ticks } in self.rule.anchor_sources.clone() {
            for tick in ticks {
                for body in self.bodies(goals.clone(), [tick]) {
                    rules.push(FlatRule { head: vec![Expr::Var(tick)], body });
                }
            }
        }
        let table = self.engine_helper(rules, 1);
        self.rule.anchor_table = Some(table);
        table
    }

    /// A goal that gives `tick` the values between its bounds that are worth trying, unless it must try them all.
    /// `neighbours` are the variables with a value that share a goal with it.
    pub fn candidates(&mut self, tick: Var, from: &[Moment], to: &[Moment], neighbours: &Vars) -> Option<Nested> {
        if self.is_named(tick) {
            self.rule.reads_time_as_value = true;
        }
        let is_narrow = from.iter().any(|from| to.iter().any(|to| to.never_after(&from.plus(NARROW))));
        let each_tick_matters =
            self.rule.reads_time_as_value || self.rule.consecutive_ticks.contains(&tick) || self.mode != Mode::Actual;
        if is_narrow || each_tick_matters {
            return None;
        }
        let spread = self.rule.spread.clone()?;
        let (anchors, anchor) = (self.anchor_table(), self.fresh());

        let mut branches = Vec::new();
        let mut add_zones_around = |centre: Moment, source: &[Goal]| {
            for zone in &spread.zones {
                let low = latest_of(&[from, &[centre.plus(zone.first)]].concat());
                let high = earliest_of(&[to, &[centre.plus(zone.last)]].concat());
                branches.push(Branch::from([source, &[Literal::Within(tick, low, high).into()]].concat()));
            }
        };
        add_zones_around(anchor.into(), &[Atom::new(anchors, [anchor]).into()]);
        add_zones_around(Moment::now(), &[]);
        for &neighbour in neighbours {
            add_zones_around(neighbour.into(), &[]);
        }
        Some(Nested::new(Role::Exists, branches, neighbours.iter().copied().chain([tick]).collect(), Vec::new()))
    }

    /// Lets the clock rest for the rules that were added from `first_waker` on, while the evaluation tick is in no
    /// anchor's zones.
    pub fn allow_rest(&mut self, first_waker: usize) {
        if self.out.wakers.len() == first_waker || self.rule.reads_time_as_value {
            return;
        }
        let Some(spread) = self.rule.spread.clone() else { return };
        let (anchors, anchor) = (self.anchor_table(), self.fresh());
        let mut rules = Vec::new();
        for zone in &spread.zones {
            let is_in_zone = vec![
                Atom::new(anchors, [anchor]).into(),
                before(&Moment::from(anchor).plus(zone.first), &Moment::now()),
                before(&Moment::now(), &Moment::from(anchor).plus(zone.last)),
            ];
            for body in self.bodies(is_in_zone, []) {
                rules.push(FlatRule { head: Vec::new(), body });
            }
        }
        let rest = Rest { restless: self.helper(rules, 0), period: spread.period as Tick };
        for waker in &mut self.out.wakers[first_waker..] {
            waker.rest = Some(rest);
        }
    }
}
