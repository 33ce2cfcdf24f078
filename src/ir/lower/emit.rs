//! Takes the evaluation tick out of a flat rule.
//!
//! A comparison between a row's tick and the evaluation tick says for which evaluation ticks the row counts. So it
//! moves into a view of the row's table, which lets rows in and out when they are due. A rule that uses the evaluation
//! tick in any other way joins the clock.

use hashbrown::HashMap;

use super::Lowering;
use super::flatten::Body;
use super::goal::{Vars, is_ready};
use crate::ir::{Atom, Base, Before, Definition, Expr, Lifetime, Literal, Moment, Rule, Var, Waker};
use crate::value::Comparison;

/// The evaluation tick is at least (`true`) or at most the moment.
type Limit = (bool, Moment);

fn lifetime(limits: impl IntoIterator<Item = Limit>) -> Lifetime {
    let mut lifetime = Lifetime::default();
    for (is_lower, moment) in limits {
        let side = if is_lower { &mut lifetime.from } else { &mut lifetime.through };
        let outranks = |a: &Moment, b: &Moment| if is_lower { b.never_after(a) } else { a.never_after(b) };
        if !side.iter().any(|other| outranks(other, &moment)) {
            side.retain(|other| !outranks(&moment, other));
            side.push(moment);
        }
    }
    lifetime
}

/// Numbers variables in the order in which they are met, so that rules which say the same are equal.
#[derive(Default)]
pub struct Numbering(HashMap<Var, Var>);

impl Numbering {
    pub fn of(variables: impl IntoIterator<Item = Var>) -> Numbering {
        let mut numbering = Numbering::default();
        variables.into_iter().for_each(|variable| numbering.rename(&mut Base::Var(variable)));
        numbering
    }

    pub fn rename(&mut self, base: &mut Base) {
        if let Base::Var(variable) = base {
            let next = Var(self.0.len() as u32);
            *variable = *self.0.entry(*variable).or_insert(next);
        }
    }

    pub fn exprs(&mut self, exprs: &mut [Expr]) {
        exprs.iter_mut().for_each(|expr| expr.visit_bases(&mut |base| self.rename(base)));
    }

    pub fn aggregate(&mut self, aggregate: &mut crate::ir::AggregateAtom) {
        self.exprs(&mut aggregate.group.arguments);
        aggregate.guards.iter_mut().for_each(|(_, bound)| bound.visit_as_base(&mut |base| self.rename(base)));
    }

    fn rule(&mut self, head: &mut [Expr], body: &mut [Literal]) {
        body.iter_mut().for_each(|literal| literal.visit_bases(&mut |base| self.rename(base)));
        self.exprs(head);
    }

    fn lifetime(&mut self, mut lifetime: Lifetime) -> Lifetime {
        lifetime.moments_mut().for_each(|moment| self.rename(&mut moment.base));
        lifetime
    }
}

pub fn renumbered(mut head: Vec<Expr>, mut body: Body) -> (Vec<Expr>, Body) {
    let mut numbering = Numbering::default();
    numbering.rule(&mut head, &mut body.literals);
    body.aggregates.iter_mut().for_each(|aggregate| numbering.aggregate(aggregate));
    (head, body)
}

impl Lowering<'_> {
    pub fn emit(&mut self, mut head: Vec<Expr>, mut literals: Vec<Literal>) -> Rule {
        let end = unused_variable(&literals);
        if replace_base(&mut head, &mut literals, Base::End, end) {
            literals.push(Literal::Atom(Atom::new(self.table(Definition::Last, 1), [end])));
        }
        let (mut limits, mut body) = (Vec::new(), Vec::new());
        for literal in literals {
            match &literal {
                Literal::Before(before) if let Some(limit) = before.bound_on(Base::Now) => limits.push(limit),
                _ => body.push(literal),
            }
        }
        move_limits_to_atoms(&mut limits, &body);
        self.compare_with_clock(&head, &mut limits, &mut body);
        let clock = self.replace_now(&mut head, &mut body, &limits);
        if clock.is_none()
            && let Some(view) = self.as_one_view(&head, &body, &limits)
        {
            return self.finish(view.arguments.clone(), vec![Literal::Atom(view)]);
        }

        // The clock is joined last, so a view must keep what is compared with it.
        let wanted: Vec<Expr> = head.iter().cloned().chain(clock.map(Expr::Var)).collect();
        let mut served = Vars::new();
        let mut at = 0;
        while at < body.len() {
            if let Some(atom) = body[at].as_atom().cloned() {
                let is_event = self.is_event(atom.table);
                let own: Vars = atom.variables().filter(|variable| is_event || !served.contains(variable)).collect();
                let own_limits = limits
                    .iter()
                    .filter(|(_, moment)| moment.variable().is_some_and(|variable| own.contains(&variable)));
                let lifetime = lifetime(own_limits.cloned());
                if is_event {
                    served.extend(own);
                    at = self.view_event(at, lifetime, &wanted, &mut body, &limits, &served);
                } else if !lifetime.is_unlimited() && !self.is_recursive(atom.table) {
                    served.extend(own);
                    body[at] = Literal::Atom(self.view(atom, lifetime));
                }
            }
            at += 1;
        }
        limits.retain(|(_, moment)| moment.variable().is_none_or(|variable| !served.contains(&variable)));
        if let Some(clock) = clock {
            let tables = body.iter().filter_map(Literal::as_atom).map(|atom| atom.table).collect();
            self.out.wakers.push(Waker { tables, rest: None });
            body.push(Literal::Atom(Atom::new(self.table(Definition::Clock, 1), [clock])));
        }
        self.view_the_rest(limits, &mut body);
        self.reshape(&mut head, &mut body);
        self.finish(head, body)
    }

    pub fn finish(&self, mut head: Vec<Expr>, mut body: Vec<Literal>) -> Rule {
        Numbering::default().rule(&mut head, &mut body);
        Rule { head, body, place: self.rule.place }
    }

    /// A tick that is computed from the clock moves with it. A view of it would always have something due, and so
    /// never let the clock rest. Such limits go back to the body.
    fn compare_with_clock(&self, head: &[Expr], limits: &mut Vec<Limit>, body: &mut Vec<Literal>) {
        let follows_clock = |atom: &Atom| self.notes[atom.table.index()].follows_clock;
        let uses_now = replace_base(&mut head.to_vec(), &mut body.clone(), Base::Now, Var(0));
        let (moving, steady): (Vec<&Atom>, Vec<&Atom>) =
            body.iter().filter_map(Literal::as_atom).partition(|atom| follows_clock(atom));
        if uses_now || !moving.is_empty() {
            let steady: Vars = steady.into_iter().flat_map(Atom::variables).collect();
            let moved = limits
                .extract_if(.., |(_, moment)| moment.variable().is_some_and(|variable| !steady.contains(&variable)));
            let comparison = |(is_lower, moment)| {
                if is_lower { Before(moment, Moment::now()) } else { Before(Moment::now(), moment) }
            };
            body.extend(moved.map(comparison).map(Literal::Before));
        }
    }

    /// Puts a variable for the evaluation tick. If a stream atom is at that tick, its variable serves; else the
    /// returned one must come from the clock.
    fn replace_now(&mut self, head: &mut [Expr], body: &mut [Literal], limits: &[Limit]) -> Option<Var> {
        let is_now =
            |variable: &Var| [true, false].into_iter().all(|side| limits.contains(&(side, (*variable).into())));
        let known = body.iter().filter_map(Literal::as_atom).flat_map(Atom::variables).find(is_now);
        let variable = known.unwrap_or_else(|| unused_variable(body));
        (replace_base(head, body, Base::Now, variable) && known.is_none()).then_some(variable)
    }

    /// The whole rule as a view, if it has just one atom, and that of a stream.
    fn as_one_view(&mut self, head: &[Expr], body: &[Literal], limits: &[Limit]) -> Option<Atom> {
        let [atom] = body.iter().filter_map(Literal::atom).collect::<Vec<_>>()[..] else { return None };
        let is_own =
            |(_, moment): &Limit| moment.variable().is_none_or(|variable| atom.variables().any(|own| own == variable));
        (self.is_event(atom.table) && limits.iter().all(is_own)).then(|| {
            let table = self.expiring(head.to_vec(), body.to_vec(), lifetime(limits.iter().cloned()));
            Atom::new(table, (0..head.len() as u32).map(Var))
        })
    }

    fn expiring(&mut self, mut head: Vec<Expr>, mut body: Vec<Literal>, lifetime: Lifetime) -> crate::ir::TableId {
        body.sort_by_key(|literal| literal.as_atom().is_none());
        let mut numbering = Numbering::default();
        numbering.rule(&mut head, &mut body);
        let arity = head.len();
        self.table(
            Definition::Expiring(Rule { head, body, place: self.rule.place }, numbering.lifetime(lifetime)),
            arity,
        )
    }

    /// Replaces the stream atom at `at` by a view that has the comparisons which need nothing else, and only the
    /// columns that the rest needs. Returns where the view stands.
    fn view_event(
        &mut self,
        at: usize,
        lifetime: Lifetime,
        head: &[Expr],
        body: &mut Vec<Literal>,
        limits: &[Limit],
        served: &Vars,
    ) -> usize {
        let mut inner = vec![body.remove(at)];
        let mut bound: Vars = inner[0].variables().into_iter().collect();
        let mut at = at;
        // Arithmetic stays behind: a comparison with another atom may have to rule out its overflow.
        let is_simple = |literal: &Literal| {
            literal.atom().is_none()
                && !matches!(literal, Literal::Within(..))
                && !literal.expressions().into_iter().any(Expr::can_overflow)
        };
        let is_about =
            |literal: &Literal, bound: &Vars| literal.variables().iter().any(|variable| bound.contains(variable));
        while let Some(next) =
            body.iter().position(|literal| is_simple(literal) && is_about(literal, &bound) && is_ready(literal, &bound))
        {
            at -= usize::from(next < at);
            bound.extend(body[next].variables());
            inner.push(body.remove(next));
        }
        let unserved =
            limits.iter().filter_map(|(_, moment)| moment.variable()).filter(|variable| !served.contains(variable));
        let needed: Vars = body
            .iter()
            .flat_map(Literal::variables)
            .chain(head.iter().flat_map(Expr::variables))
            .chain(unserved)
            .collect();
        let mut columns: Vec<Var> = Vec::new();
        for variable in inner.iter().flat_map(Literal::variables) {
            columns.extend((needed.contains(&variable) && !columns.contains(&variable)).then_some(variable));
        }
        let table = self.expiring(columns.iter().copied().map(Expr::Var).collect(), inner, lifetime);
        body.insert(at, Literal::Atom(Atom::new(table, columns)));
        at
    }

    fn view(&mut self, atom: Atom, mut lifetime: Lifetime) -> Atom {
        for moment in lifetime.moments_mut() {
            if let Some(column) = atom
                .arguments
                .iter()
                .position(|argument| argument.as_var().is_some_and(|own| moment.base == Base::Var(own)))
            {
                moment.base = Base::Var(Var(column as u32));
            }
        }
        Atom { table: self.table(Definition::TemporalFilter(atom.table, lifetime), atom.arguments.len()), ..atom }
    }

    /// Limits on a computed tick, on one from a recursive atom, or on none: views of the values that occur.
    fn view_the_rest(&mut self, limits: Vec<Limit>, body: &mut Vec<Literal>) {
        let mut subjects: Vec<Option<Var>> = limits.iter().map(|(_, moment)| moment.variable()).collect();
        subjects.sort_unstable();
        subjects.dedup();
        for subject in subjects {
            let is_source = |literal: &&Literal| {
                literal.as_atom().is_some_and(|atom| atom.variables().any(|own| Some(own) == subject))
            };
            let literals = match (subject, body.iter().find(is_source)) {
                (None, _) => Vec::new(),
                (_, Some(atom)) => vec![atom.clone()],
                _ => body.clone(),
            };
            let rule = self.finish(subject.map(Expr::Var).into_iter().collect(), literals);
            let values = Atom::new(self.table(Definition::Rules(vec![rule]), usize::from(subject.is_some())), subject);
            let own = limits.iter().filter(|(_, moment)| moment.variable() == subject).cloned();
            body.push(Literal::Atom(self.view(values, lifetime(own))));
        }
    }
}

/// A limit on a variable that is another one plus a constant becomes a limit on that, if an atom binds it.
fn move_limits_to_atoms(limits: &mut [Limit], body: &[Literal]) {
    let in_atoms: Vars = body.iter().filter_map(Literal::as_atom).flat_map(Atom::variables).collect();
    for literal in body {
        let Literal::Compare(Expr::Moment(left), Comparison::Equal, Expr::Moment(right)) = literal else { continue };
        for (computed, given) in [(left, right), (right, left)] {
            let is_given = |moment: &Moment| moment.variable().is_none_or(|variable| in_atoms.contains(&variable));
            if computed.is_shifted()
                && given.is_shifted()
                && !is_given(computed)
                && is_given(given)
                && given.base != Base::Now
            {
                for (_, moment) in limits.iter_mut().filter(|(_, moment)| moment.base == computed.base) {
                    moment.base = given.base;
                    *moment.roundings.first_mut().map_or(&mut moment.shift, |first| &mut first.add) +=
                        given.shift - computed.shift;
                }
            }
        }
    }
}

pub fn unused_variable(body: &[Literal]) -> Var {
    body.iter().flat_map(Literal::variables).max().map_or(Var(0), |highest| Var(highest.0 + 1))
}

/// Returns whether `old` was there.
fn replace_base(head: &mut [Expr], body: &mut [Literal], old: Base, new: Var) -> bool {
    let mut is_used = false;
    let mut replace = |base: &mut Base| {
        if *base == old {
            (*base, is_used) = (Base::Var(new), true);
        }
    };
    head.iter_mut().for_each(|expr| expr.visit_bases(&mut replace));
    body.iter_mut().for_each(|literal| literal.visit_bases(&mut replace));
    is_used
}
