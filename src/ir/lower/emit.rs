//! Takes the evaluation tick out of a flat rule, by pushing its comparisons down into temporal filters.
//!
//! A comparison between a row's tick and the evaluation tick, solved for the latter, is a *limit*: it says at which
//! evaluation ticks the row counts. So it moves into a view of the row's table, which lets rows in and out when they
//! are due, and the rule has nothing to do at other ticks. A rule that uses the evaluation tick in any other way joins
//! the clock.

use super::Lowering;
use super::clock::onset_from;
use super::variables::{
    Numbering, Vars, as_exprs, is_ready, occurrences, replace_base, unused_variable, whole_row, without_repeats,
};
use crate::ir::moment::{Bound, Side};
use crate::ir::{Atom, Base, Before, Definition, Expr, Lifetime, Literal, Moment, Rule, TableId, Var};
use crate::value::Comparison;

impl Lowering<'_> {
    /// The rule that the engine runs for `head :- literals`.
    pub fn emit(&mut self, mut head: Vec<Expr>, mut literals: Vec<Literal>) -> Rule {
        let end = unused_variable(&literals);
        if replace_base(&mut head, &mut literals, Base::End, end) {
            literals.push(Literal::Atom(Atom::new(self.table(Definition::Last, 1), [end])));
        }
        let mut limits = Vec::new();
        let mut body = Vec::new();
        for literal in literals {
            match &literal {
                Literal::Before(before) if let Some(limit) = before.solved_for(Base::Now) => limits.push(limit),
                _ => body.push(literal),
            }
        }
        move_limits_to_atoms(&mut limits, &body);
        if !self.fingerprints && self.current_tick(&body, &limits).is_none() {
            self.solve_tests_of_now(&head, &mut body, &mut limits);
        }
        self.restore_moving_limits(&head, &mut limits, &mut body);
        let clock = self.replace_now(&mut head, &mut body, &limits);
        if clock.is_none() && self.is_one_view(&body, &limits) {
            let arity = head.len();
            let view = whole_row(self.expiring(head, body, lifetime(&limits)), arity);
            return self.finish(view.arguments.clone(), vec![Literal::Atom(view)]);
        }

        // The clock is joined last, so a view must keep what is compared with it, as it keeps what the head needs.
        let mut wanted = head.clone();
        if let Some(clock) = clock {
            wanted.push(Expr::Var(clock));
        }
        self.filter_atoms(&wanted, &mut body, &mut limits);
        if let Some(clock) = clock {
            body.push(Literal::Atom(Atom::new(self.clock_for(&head, &body, clock), [clock])));
        }
        self.filter_values(&limits, &mut body);
        self.reshape(&mut head, &mut body);
        self.finish(head, body)
    }

    /// The rule as it stands, with its variables in their canonical order.
    pub fn finish(&self, mut head: Vec<Expr>, mut body: Vec<Literal>) -> Rule {
        Numbering::default().rename_rule(&mut head, &mut body);
        Rule { head, body, place: self.rule.place }
    }

    /// An atom for a table of the values that `body`, as it stands, gives to `columns`.
    pub fn projection(&mut self, columns: Vec<Var>, body: Vec<Literal>) -> Atom {
        let rule = self.finish(as_exprs(&columns), body);
        Atom::new(self.table(Definition::Rules(vec![rule]), columns.len()), columns)
    }

    /// The variable of an atom that the limits make the evaluation tick.
    fn current_tick(&self, body: &[Literal], limits: &[Bound]) -> Option<Var> {
        let has_limit = |side, tick: Var| limits.contains(&Bound { side, moment: tick.into() });
        for atom in body.iter().filter_map(Literal::as_atom) {
            // Without look-ahead, a stream has no fact before its tick.
            let has_come = !self.fingerprints && self.out.look_ahead == Some(0) && self.is_stream(atom.table);
            let is_past = |tick: Var| has_come && atom.arguments[self.out[atom.table].values()] == Expr::Var(tick);
            let is_now = |&tick: &Var| has_limit(Side::Upper, tick) && (has_limit(Side::Lower, tick) || is_past(tick));
            if let Some(tick) = atom.variables().find(is_now) {
                return Some(tick);
            }
        }
        None
    }

    /// Puts a variable for the evaluation tick. If an atom is at that tick, its variable serves; else the returned one
    /// must come from the clock.
    fn replace_now(&self, head: &mut [Expr], body: &mut [Literal], limits: &[Bound]) -> Option<Var> {
        if let Some(current) = self.current_tick(body, limits) {
            replace_base(head, body, Base::Now, current);
            return None;
        }
        let clock = unused_variable(body);
        replace_base(head, body, Base::Now, clock).then_some(clock)
    }

    /// A tick that is computed from the clock moves with it. A view of it would always have something due, and so
    /// never let the clock rest. Such limits go back to the body.
    fn restore_moving_limits(&self, head: &[Expr], limits: &mut Vec<Bound>, body: &mut Vec<Literal>) {
        let mut reads_clock = replace_base(&mut head.to_vec(), &mut body.clone(), Base::Now, Var(0));
        let mut steady = Vars::new();
        for atom in body.iter().filter_map(Literal::as_atom) {
            if self.properties[atom.table.index()].follows_clock {
                reads_clock = true;
            } else {
                steady.extend(atom.variables());
            }
        }
        if !reads_clock {
            return;
        }
        let is_moving = |limit: &mut Bound| limit.moment.variable().is_some_and(|tick| !steady.contains(&tick));
        for limit in limits.extract_if(.., is_moving) {
            body.push(Literal::Before(limit.on(Moment::now())));
        }
    }

    /// Whether the whole rule can be a view: it has just one atom, that of an event, which decides all limits.
    fn is_one_view(&self, body: &[Literal], limits: &[Bound]) -> bool {
        let [atom] = body.iter().filter_map(Literal::atom).collect::<Vec<_>>()[..] else { return false };
        let mut limited = limits.iter().filter_map(|limit| limit.moment.variable());
        self.is_event(atom.table) && limited.all(|tick| ticks_of(atom, body).any(|own| own == tick))
    }

    /// Replaces atoms by views that apply the limits on their variables, and removes those limits.
    fn filter_atoms(&mut self, wanted: &[Expr], body: &mut Vec<Literal>, limits: &mut Vec<Bound>) {
        // The variables whose limits some view applies.
        let mut filtered = Vars::new();
        let mut at = 0;
        while at < body.len() {
            let Some(atom) = body[at].as_atom().cloned() else {
                at += 1;
                continue;
            };
            // One view for each limit is enough for the result, but an event's view needs all of its own to forget rows.
            let is_event = self.is_event(atom.table);
            let own: Vars = if is_event {
                ticks_of(&atom, body).collect()
            } else {
                atom.variables().filter(|variable| !filtered.contains(variable)).collect()
            };
            let lifetime = lifetime(limits.iter().filter(|limit| is_on_any(limit, &own)));
            if is_event {
                filtered.extend(own);
                let limited = limits.iter().filter_map(|limit| limit.moment.variable());
                let mut kept: Vars = limited.filter(|tick| !filtered.contains(tick)).collect();
                kept.extend(wanted.iter().flat_map(Expr::variables));
                at = self.view_event(at, lifetime, kept, body);
            } else if !lifetime.is_unlimited() && !self.is_recursive(atom.table) {
                filtered.extend(own);
                body[at] = Literal::Atom(self.temporal_filter(atom, lifetime));
            }
            at += 1;
        }
        limits.retain(|limit| !is_on_any(limit, &filtered));
    }

    /// Replaces the event atom at `at` by a view. Selections and projections are pushed down into it: it takes the
    /// comparisons which need nothing else, and has only the columns that the body or `kept` need. Returns where the
    /// view stands.
    fn view_event(&mut self, mut at: usize, lifetime: Lifetime, mut kept: Vars, body: &mut Vec<Literal>) -> usize {
        let atom = body.remove(at);
        let mut bound: Vars = atom.variables().into_iter().collect();
        let mut inner = vec![atom];
        while let Some(next) = body.iter().position(|literal| can_push_down(literal, &bound)) {
            if next < at {
                at -= 1;
            }
            bound.extend(body[next].variables());
            inner.push(body.remove(next));
        }
        kept.extend(occurrences(&[], body));
        let columns = without_repeats(occurrences(&[], &inner).filter(|variable| kept.contains(variable)));
        let table = self.expiring(as_exprs(&columns), inner, lifetime);
        body.insert(at, Literal::Atom(Atom::new(table, columns)));
        at
    }

    fn expiring(&mut self, mut head: Vec<Expr>, mut body: Vec<Literal>, mut lifetime: Lifetime) -> TableId {
        debug_assert_eq!(body.iter().filter_map(Literal::atom).count(), 1, "an expiring rule has one atom");
        // The atom comes first.
        body.sort_by_key(|literal| literal.as_atom().is_none());
        // A fact that is never in the window must not overflow, so then the rule itself has to know of the lifetime.
        if head.iter().chain(body.iter().flat_map(Literal::expressions)).any(Expr::can_overflow) {
            let start = Some(&self.start).filter(|_| !self.fingerprints && self.out.look_ahead != Some(0));
            for from in lifetime.from.iter().chain(start) {
                let in_order = lifetime.through.iter().map(|through| Before(from.clone(), through.clone()));
                body.extend(in_order.filter(|before| !before.is_valid()).map(Literal::Before));
            }
        }
        let mut numbering = Numbering::default();
        numbering.rename_rule(&mut head, &mut body);
        numbering.rename_lifetime(&mut lifetime);
        let arity = head.len();
        self.table(Definition::Expiring(Rule { head, body, place: self.rule.place }, lifetime), arity)
    }

    /// `atom` over a view that has its rows during `lifetime`.
    fn temporal_filter(&mut self, atom: Atom, mut lifetime: Lifetime) -> Atom {
        // In the view's lifetime, variable `i` is column `i`.
        for moment in lifetime.moments_mut() {
            if let Some(tick) = moment.variable() {
                let column = atom.arguments.iter().position(|argument| argument.as_var() == Some(tick));
                moment.base = Base::Var(Var(column.expect("the limits are on the atom's variables") as u32));
            }
        }
        Atom { table: self.table(Definition::TemporalFilter(atom.table, lifetime), atom.arguments.len()), ..atom }
    }

    /// Applies the limits that no atom's view could: those on a computed tick, on one from a recursive atom, or on
    /// none. For each such tick, the body is semi-joined with a view of the values that it takes.
    fn filter_values(&mut self, limits: &[Bound], body: &mut Vec<Literal>) {
        let mut ticks: Vec<Option<Var>> = limits.iter().map(|limit| limit.moment.variable()).collect();
        ticks.sort_unstable();
        ticks.dedup();
        for tick in ticks {
            let values = match tick {
                None => self.projection(Vec::new(), Vec::new()),
                Some(tick) => {
                    let mut atoms = body.iter().filter_map(Literal::as_atom);
                    match atoms.find(|atom| atom.variables().any(|own| own == tick)) {
                        Some(source) => self.projection(vec![tick], vec![Literal::Atom(source.clone())]),
                        None => self.projection(vec![tick], body.clone()),
                    }
                }
            };
            let own = limits.iter().filter(|limit| limit.moment.variable() == tick);
            body.push(Literal::Atom(self.temporal_filter(values, lifetime(own))));
        }
    }
}

/// The variables that a view of an event can have limits on: those of its atom, and the onsets that follow from them.
fn ticks_of<'a>(atom: &'a Atom, body: &'a [Literal]) -> impl Iterator<Item = Var> + 'a {
    atom.variables().chain(body.iter().filter_map(|literal| onset_from(literal, atom)))
}

fn is_on_any(limit: &Bound, ticks: &Vars) -> bool {
    limit.moment.variable().is_some_and(|tick| ticks.contains(&tick))
}

/// The evaluation ticks that all `limits` allow, without the limits that follow from another.
fn lifetime<'a>(limits: impl IntoIterator<Item = &'a Bound>) -> Lifetime {
    let mut lifetime = Lifetime::default();
    for Bound { side, moment } in limits {
        let kept = match side {
            Side::Lower => &mut lifetime.from,
            Side::Upper => &mut lifetime.through,
        };
        if !kept.iter().any(|other| side.subsumes(other, moment)) {
            kept.retain(|other| !side.subsumes(moment, other));
            kept.push(moment.clone());
        }
    }
    lifetime
}

/// Whether a literal can move into the view of an event that gives values to `bound`.
fn can_push_down(literal: &Literal, bound: &Vars) -> bool {
    if matches!(literal, Literal::Atom(_) | Literal::Absent(_) | Literal::Within(..) | Literal::Member(..)) {
        return false;
    }
    // Arithmetic stays behind: a comparison with another atom may have to rule out its overflow.
    if literal.expressions().into_iter().any(Expr::can_overflow) {
        return false;
    }
    literal.variables().iter().any(|variable| bound.contains(variable)) && is_ready(literal, bound)
}

/// A limit on a variable that is another one plus a constant becomes a limit on that, if an atom binds it.
fn move_limits_to_atoms(limits: &mut [Bound], body: &[Literal]) {
    let in_atoms: Vars = body.iter().filter_map(Literal::as_atom).flat_map(Atom::variables).collect();
    let is_given = |moment: &Moment| moment.variable().is_none_or(|variable| in_atoms.contains(&variable));
    for literal in body {
        let Literal::Compare(Expr::Moment(left), Comparison::Equal, Expr::Moment(right)) = literal else { continue };
        if !left.is_shifted() || !right.is_shifted() {
            continue;
        }
        for (computed, given) in [(left, right), (right, left)] {
            if is_given(computed) || !is_given(given) || given.base == Base::Now {
                continue;
            }
            for limit in limits.iter_mut().filter(|limit| limit.moment.base == computed.base) {
                limit.moment.substitute(given.base, given.shift - computed.shift);
            }
        }
    }
}
