//! How far from the evaluation tick each atom may be read, worked out from the text alone.

use hashbrown::HashMap;

use super::{Formula, Head, Rule, Shape, Term, VariableId, Window};
use crate::value::Clock;

/// An interval of distances from the evaluation tick. It is empty if `from > to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    pub from: i128,
    pub to: i128,
}

impl Reach {
    /// Beyond any sum of window sizes that a program can write.
    const FAR: i128 = 1 << 100;
    pub const NOW: Reach = Reach { from: 0, to: 0 };
    pub const ALL: Reach = Reach { from: -Self::FAR, to: Self::FAR };

    /// The least distance, or `None` if there is no bound.
    pub fn earliest(self) -> Option<i128> {
        (self.from > -Self::FAR / 2).then_some(self.from)
    }

    /// The greatest distance, or `None` if there is no bound.
    pub fn latest(self) -> Option<i128> {
        (self.to < Self::FAR / 2).then_some(self.to)
    }

    pub fn is_empty(self) -> bool {
        self.from > self.to
    }

    /// How far it goes past the evaluation tick: 0 if not at all, and more than any tick if without bound.
    pub fn ahead(self) -> i128 {
        if self.is_empty() { 0 } else { self.to.max(0) }
    }

    pub fn includes_now(self) -> bool {
        self.from <= 0 && 0 <= self.to
    }

    pub fn leaves_now(self) -> bool {
        !self.is_empty() && self != Reach::NOW
    }

    fn meet(self, other: Reach) -> Reach {
        Reach { from: self.from.max(other.from), to: self.to.min(other.to) }
    }

    fn hull(self, other: Reach) -> Reach {
        Reach { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    fn widened(self, back: i128, ahead: i128) -> Reach {
        Reach { from: (self.from - back).max(-Self::FAR), to: (self.to + ahead).min(Self::FAR) }
    }
}

/// Where a formula is judged: the reach of its reference tick, and the bounds of its window.
#[derive(Clone, Copy)]
struct Position {
    reference: Reach,
    bounds: Reach,
}

const TOP: Position = Position { reference: Reach::NOW, bounds: Reach::ALL };

struct Pass<'a> {
    clock: Option<&'a Clock>,
    variables: HashMap<VariableId, Reach>,
    narrowed: bool,
}

/// What the `@T` in a formula allow each T that they bind.
type Allowed = HashMap<VariableId, Reach>;

impl Rule {
    /// Sets the reach of every atom and `rows` window.
    pub fn work_out_reach(&mut self, clock: Option<&Clock>) {
        let mut pass = Pass { clock, variables: HashMap::new(), narrowed: false };
        // A window may stand under an `@T` whose T is bound further on, so each round can settle one more variable.
        for _ in 0..=self.variables.len() {
            pass.place(&mut self.body, TOP, None);
            match &mut self.head {
                Head::None => {}
                Head::Formula(formula) => pass.place(formula, TOP, Some(&[])),
                Head::Choice { options, .. } | Head::Conditional(options) => {
                    for option in options {
                        pass.place(&mut option.condition, TOP, Some(&option.locals));
                        pass.place(&mut option.atom, TOP, Some(&[]));
                    }
                }
            }
            if !std::mem::take(&mut pass.narrowed) {
                break;
            }
        }
    }
}

impl Pass<'_> {
    /// Walks a place, which binds only its own variables: `locals`, or all of them for the body.
    fn place(&mut self, formula: &mut Formula, position: Position, locals: Option<&[VariableId]>) {
        for (variable, reach) in self.walk(formula, position) {
            if locals.is_none_or(|locals| locals.contains(&variable)) {
                self.narrowed |= self.variables.insert(variable, reach) != Some(reach);
            }
        }
    }

    fn walk(&mut self, formula: &mut Formula, position: Position) -> Allowed {
        let Position { reference, bounds } = position;
        let mut allowed = Allowed::new();
        match &mut formula.shape {
            Shape::Atom(atom) => atom.reach = reference.meet(bounds),
            Shape::Compare(..) | Shape::Test(_) | Shape::Within(..) | Shape::Member(..) => {}
            Shape::Not { inner, locals } => self.place(inner, position, Some(locals)),
            Shape::Exists { inner, locals } => {
                allowed = self.walk(inner, position);
                for local in locals {
                    if let Some(reach) = allowed.remove(local) {
                        self.narrowed |= self.variables.insert(*local, reach) != Some(reach);
                    }
                }
            }
            Shape::Aggregate(aggregate) => {
                for element in &mut aggregate.elements {
                    self.place(&mut element.condition, position, Some(&element.locals));
                }
            }
            Shape::And(parts) => {
                for (variable, reach) in parts.iter_mut().flat_map(|part| self.walk(part, position)) {
                    narrow(&mut allowed, variable, reach);
                }
            }
            Shape::Or(parts) => {
                let either = |left: Allowed, right: Allowed| {
                    left.into_iter().filter_map(|(name, reach)| Some((name, reach.hull(*right.get(&name)?)))).collect()
                };
                allowed = parts.iter_mut().map(|part| self.walk(part, position)).reduce(either).unwrap_or_default();
            }
            Shape::Some(inner) | Shape::Always(inner) => {
                allowed = self.walk(inner, Position { reference: bounds, bounds })
            }
            Shape::At(tick, inner) => {
                let named = match tick.as_shifted() {
                    Some((Term::Variable(variable, _), shift)) => {
                        self.variables.get(variable).map_or(Reach::ALL, |reach| reach.widened(-shift, shift))
                    }
                    Some((_, shift)) => reference.widened(-shift, shift),
                    None => Reach::ALL,
                };
                allowed = self.walk(inner, Position { reference: named.meet(bounds), bounds });
                if let Some(variable) = tick.as_variable() {
                    narrow(&mut allowed, variable, bounds);
                }
            }
            Shape::Window(window, inner) => {
                let cut = bounds.meet(self.extent(window, reference));
                if let Window::Rows { reach, reference: at, .. } = window {
                    (*reach, *at) = (cut, reference);
                }
                let bounds = if *window == Window::All { Reach::ALL } else { cut };
                allowed = self.walk(inner, Position { reference, bounds });
            }
        }
        allowed
    }

    fn extent(&self, window: &Window, reference: Reach) -> Reach {
        let ticks_in = |unit| self.clock.map_or(Reach::FAR, |clock| clock.ticks_in(unit));
        let (back, ahead) = match *window {
            Window::Range { back, ahead, step } => (i128::from(back) + i128::from(step) - 1, ahead.into()),
            Window::Tumble { length, step } => (i128::from(length) + i128::from(step) - 2, 0),
            Window::Each { length, .. } => (i128::from(length) - 1, 0),
            Window::This(unit) | Window::EachUnit(unit) => (ticks_in(unit), 0),
            Window::Previous(unit) => (2 * ticks_in(unit), -1),
            Window::Past | Window::Rows { .. } => (2 * Reach::FAR, 0),
            Window::Future => (0, 2 * Reach::FAR),
            Window::All => return Reach::ALL,
        };
        reference.widened(back, ahead)
    }
}

fn narrow(allowed: &mut Allowed, variable: VariableId, reach: Reach) {
    allowed.entry(variable).and_modify(|known| *known = known.meet(reach)).or_insert(reach);
}

impl Rule {
    /// Puts an atom under each operator that moves the reference tick, so that the ticks it moves to get a reach.
    pub fn probe_reach(&mut self, clock: Option<&Clock>) {
        let mut probe = |formula: &mut Formula| {
            if let Shape::Some(inner) | Shape::Always(inner) | Shape::At(_, inner) = &mut formula.shape {
                let probe = Formula::atom(super::RelationId(0), Vec::new(), formula.span);
                **inner = Formula::new(Shape::And(vec![probe, (**inner).clone()]), inner.span);
            }
        };
        self.formulas_mut().into_iter().for_each(|formula| formula.visit_mut(&mut probe));
        self.work_out_reach(clock);
    }

    /// How far after the evaluation tick any part of the rule is judged, if there is a bound.
    pub fn furthest_ahead(&self, clock: Option<&Clock>) -> Option<i128> {
        let mut probed = self.clone();
        probed.probe_reach(clock);
        let atoms = probed.premises().into_iter().chain(probed.conclusions()).flat_map(Formula::atoms);
        let mut reaches = atoms.map(|(atom, ..)| atom.reach).filter(|reach| !reach.is_empty());
        reaches.try_fold(0, |furthest, reach| Some(reach.latest()?.max(furthest)))
    }
}
