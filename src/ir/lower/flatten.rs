//! Turns goals into the literals of a flat rule, with a helper table for each nested goal (the Lloyd-Topor
//! transformation).
//!
//! A nested goal that cannot bind its own variables is filled on demand, as in the magic sets transformation: the
//! literals before it define a *demand* table of the values that they can give, and each of the helper's rules starts
//! from that table. So goals are put in an order in which each has the values that it needs.

use super::Lowering;
use super::goal::{
    Goal, Nested, Quantifier, Role, Through, TickBounds, Ticks, earliest_of, enumerable_ticks, latest_of, tick_bounds,
};
use super::variables::{Numbering, Vars, as_exprs, is_ready, whole_row};
use crate::ir::{AggregateAtom, Atom, Before, Definition, Expr, GroundHead, Literal, Moment, TableId, Var};
use crate::value::{Aggregator, MAX_TICK};

/// A rule without nested goals, which may still mention the evaluation tick.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FlatRule {
    pub head: Vec<Expr>,
    pub body: Body,
}

/// The body of a flat rule. Only a rule for the solver has the last two fields.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Body {
    pub literals: Vec<Literal>,
    pub aggregates: Vec<AggregateAtom>,
    /// The defined atom of a head that is a formula.
    pub required: Option<Atom>,
}

impl FlatRule {
    /// The same rule with its variables in their canonical order.
    fn renumbered(&self) -> FlatRule {
        let mut rule = self.clone();
        let mut numbering = Numbering::default();
        numbering.rename_rule(&mut rule.head, &mut rule.body.literals);
        for aggregate in &mut rule.body.aggregates {
            numbering.rename_aggregate(aggregate);
        }
        rule
    }
}

/// How to go on when no literal is ready.
enum Next {
    /// With the nested goal at this position.
    Nested(usize),
    /// By giving this tick each value between its bounds.
    Enumerate(Var),
}

/// Takes the cheapest way on: a nested goal that needs no demand, one that does, a tick with two bounds, a nested goal
/// that enumerates ticks itself, and at last a tick that only the timeline bounds.
fn choose_next(pending: &[Goal], bound: &Vars, edges: &[Var]) -> Next {
    let is_closed =
        |goal: &Goal| matches!(goal, Goal::Nested(nested) if nested.role.binds() && nested.needs.is_empty());
    if let Some(at) = pending.iter().position(is_closed) {
        return Next::Nested(at);
    }
    if let Some(at) = pending.iter().position(|goal| goal.is_ready(bound, Ticks::Joined)) {
        return Next::Nested(at);
    }
    // An edge may lie far back, so a tick that only edges bound waits for the others, which may bound it better.
    if let Some((tick, _)) = enumerable_ticks(pending, bound).min_by_key(|(_, bounds)| are_edges(&bounds.from, edges)) {
        return Next::Enumerate(tick);
    }
    if let Some(at) = pending.iter().position(|goal| goal.is_ready(bound, Ticks::Enumerated)) {
        return Next::Nested(at);
    }
    // The checker has seen to it that what is still unbound is a tick.
    let compared = pending.iter().filter_map(Goal::as_before).flat_map(Before::variables);
    let unbound = compared.chain(pending.iter().flat_map(Goal::variables)).find(|variable| !bound.contains(variable));
    Next::Enumerate(unbound.expect("a goal that is not ready has an unbound variable"))
}

fn are_edges(moments: &[Moment], edges: &[Var]) -> bool {
    moments.iter().all(|moment| moment.variable().is_some_and(|variable| edges.contains(&variable)))
}

impl Lowering<'_> {
    /// The bodies of the rules that together say `goals`, binding at least `keep`.
    pub fn bodies(&mut self, goals: Vec<Goal>, keep: impl IntoIterator<Item = Var>) -> Vec<Body> {
        let alternatives = self.simplify(goals, &keep.into_iter().collect());
        alternatives.into_iter().map(|goals| self.flatten(goals, None)).collect()
    }

    fn flatten(&mut self, mut pending: Vec<Goal>, demand: Option<Atom>) -> Body {
        let mut bound = Vars::new();
        let mut body = Body::default();
        if let Some(demand) = demand {
            bound.extend(demand.variables());
            body.literals.push(Literal::Atom(demand));
        }
        pending.retain(|goal| !matches!(goal, Goal::Known(_)));
        while !pending.is_empty() {
            // Literals go first, so that each demand table is as small as it can be.
            let waiting = pending.len();
            for goal in std::mem::take(&mut pending) {
                match goal {
                    Goal::Literal(literal) if is_ready(&literal, &bound) => {
                        bound.extend(literal.variables());
                        body.literals.push(literal);
                    }
                    other => pending.push(other),
                }
            }
            if pending.len() < waiting {
                continue;
            }
            match choose_next(&pending, &bound, &self.rule.edges) {
                Next::Nested(at) => {
                    let variables = pending[at].variables();
                    let Goal::Nested(nested) = pending.remove(at) else { unreachable!("no literal is ready") };
                    self.add_nested(nested, &bound, &mut body);
                    bound.extend(variables);
                }
                Next::Enumerate(tick) => {
                    self.enumerate(tick, &mut pending, &bound, &mut body);
                    bound.insert(tick);
                }
            }
        }
        body
    }

    /// Lets `tick` range over the ticks between its bounds, or over those of them at which anything can change.
    fn enumerate(&mut self, tick: Var, pending: &mut Vec<Goal>, bound: &Vars, body: &mut Body) {
        let TickBounds { mut from, mut to } = tick_bounds(tick, pending, bound);
        if from.is_empty() {
            from.push(self.start.clone());
        }
        // No window starts before the timeline, which may be said only through an equation.
        if are_edges(&from, &self.rule.edges) {
            let mut at_start = from[0].clone();
            at_start.substitute(self.start.base, self.start.shift);
            from.push(at_start);
        }
        // The end of an interval may be `FOREVER`. What really bounds the tick then has been left outside this goal,
        // or is reached only through an equation.
        if to.iter().all(|to| to.variable().is_some_and(|end| self.rule.interval_ends.contains(&end))) {
            if let Some(ahead) = self.rule.furthest_ahead {
                to.push(Moment::now().plus(ahead));
            } else if let Some(end) = &self.end {
                to.push(end.clone());
            }
        }
        if to.is_empty() {
            to.push(Moment::constant(MAX_TICK));
        }
        let related = pending.iter().filter(|goal| goal.mentions(tick)).flat_map(Goal::variables);
        let neighbours: Vars = related.filter(|variable| bound.contains(variable)).collect();
        match self.candidates(tick, &from, &to, &neighbours) {
            Some(candidates) => self.add_nested(candidates, bound, body),
            None => body.literals.push(Literal::Within(tick, latest_of(&from), earliest_of(&to))),
        }
        pending.retain(|goal| goal.bound_on(tick, bound).is_none());
    }

    /// Makes the tables of a nested goal, and adds to `body` what reads them.
    fn add_nested(&mut self, nested: Nested, bound: &Vars, body: &mut Body) {
        let Nested { role, branches, outer, results, needs } = nested;
        let mut demand = None;
        if !needs.is_empty() {
            let passed: Vec<Var> = outer.iter().copied().filter(|variable| bound.contains(variable)).collect();
            demand = Some(self.possible_values(&passed, &body.literals));
        }
        let keys = outer.len();
        let tuple_width = branches.first().map_or(1, |branch| branch.columns.len());
        let mut rules = Vec::new();
        for branch in branches {
            debug_assert_eq!(branch.columns.len(), tuple_width, "the branches are rules for one table");
            let head = [as_exprs(&outer), branch.columns].concat();
            rules.push(FlatRule { head, body: self.flatten(branch.goals, demand.clone()) });
        }
        let with_results = |table| Literal::Atom(Atom::new(table, outer.iter().chain(&results).copied()));
        match role {
            Role::Exists => body.literals.push(Literal::Atom(self.helper_atom(rules, &outer))),
            Role::Absent => body.literals.push(Literal::Absent(self.helper_atom(rules, &outer))),
            Role::Violated => {
                let head = self.helper_atom(rules, &outer);
                if self.is_open(head.table) {
                    body.required = Some(head);
                } else {
                    body.literals.push(Literal::Absent(head));
                }
            }
            Role::Aggregate(aggregator) => {
                let tuples = self.helper(rules, keys + tuple_width);
                body.literals.push(with_results(self.aggregate_table(tuples, keys, aggregator)));
            }
            Role::Top { count, extreme } => {
                let source = self.helper(rules, keys + tuple_width);
                body.literals.push(with_results(
                    self.table(Definition::Top { source, keys, count, extreme }, keys + tuple_width),
                ));
            }
            Role::NoAggregate(aggregator) => {
                let tuples = self.helper(rules, keys + tuple_width);
                let table = self.aggregate_table(tuples, keys, aggregator);
                let with_any_result = Atom::new(table, outer.iter().copied().chain([self.fresh()]));
                body.literals.push(Literal::Absent(self.possible_values(&outer, &[Literal::Atom(with_any_result)])));
            }
            Role::AggregateAtom { aggregator, comparisons, needs_a_tuple } => {
                let group = Atom::new(self.defined_atoms(rules, keys + tuple_width), outer.iter().copied());
                let guards = comparisons.into_iter().zip(results).collect();
                body.aggregates.push(AggregateAtom { aggregator, group, guards, needs_a_tuple });
            }
            Role::PossibleSum(comparison, bound) => {
                for rule in &mut rules {
                    rule.body.literals.retain(|literal| !self.is_undecided(literal));
                }
                let source = self.engine_helper(rules, keys + tuple_width);
                let having = vec![(comparison, bound)];
                let sum = Definition::Aggregate { source, keys, aggregator: Aggregator::Sum, possible: false, having };
                body.literals.push(with_results(self.table(sum, keys + 1)));
            }
            Role::Full { from, to } => {
                let source = self.helper(rules, keys + 1);
                body.literals.push(with_results(self.table(Definition::Full { source, from, to }, keys)));
            }
            Role::Coalesce => {
                let intervals = self.helper(rules, keys + 2);
                body.literals.push(with_results(self.coalesced(intervals, keys + 2)));
            }
            Role::Consecutive { first } => {
                let ticks = self.helper(rules, keys + 1);
                body.literals.push(with_results(self.consecutive(ticks, &outer, first)));
            }
            Role::SoFar { quantifier, through, saved_as } => {
                let source = self.helper(rules, keys);
                let (now, previous) = self.held_so_far(source, keys, quantifier);
                self.save_verdict(saved_as, previous);
                body.literals.push(with_results(if through == Through::Now { now } else { previous }));
            }
        }
    }

    /// An open atom may turn out to be false, so its being possible rules nothing out.
    fn is_undecided(&self, literal: &Literal) -> bool {
        matches!(literal, Literal::Absent(atom) if self.is_open(atom.table))
    }

    /// An atom for a table of the values that `literals` can give to `variables`, in any answer.
    pub fn possible_values(&mut self, variables: &[Var], literals: &[Literal]) -> Atom {
        let decided = literals.iter().filter(|literal| !self.is_undecided(literal)).cloned().collect();
        let rule = self.emit(as_exprs(variables), decided);
        Atom::new(self.table(Definition::Rules(vec![rule]), variables.len()), variables.iter().copied())
    }

    /// An atom that holds for the values of `outer` for which one of the rules does.
    fn helper_atom(&mut self, rules: Vec<FlatRule>, outer: &[Var]) -> Atom {
        // A lone atom without local variables needs no table.
        if let [FlatRule { body, .. }] = &rules[..]
            && let [Literal::Atom(atom)] = &body.literals[..]
            && body.aggregates.is_empty()
            && !self.is_event(atom.table)
            && atom.variables().all(|variable| outer.contains(&variable))
        {
            return atom.clone();
        }
        Atom::new(self.helper(rules, outer.len()), outer.iter().copied())
    }

    /// A table that `rules` define. It is open if one of them reads an open atom.
    pub fn helper(&mut self, rules: Vec<FlatRule>, arity: usize) -> TableId {
        if rules.iter().any(|rule| self.is_for_solver(&rule.body)) {
            return self.defined_atoms(rules, arity);
        }
        self.engine_helper(rules, arity)
    }

    /// A table that the engine fills by `rules`.
    pub fn engine_helper(&mut self, rules: Vec<FlatRule>, arity: usize) -> TableId {
        let rules = rules.into_iter().map(|rule| self.emit(rule.head, rule.body.literals)).collect();
        self.table(Definition::Rules(rules), arity)
    }

    /// A table of atoms that the solver takes as defined by the rules, as in Tseitin's transformation.
    fn defined_atoms(&mut self, rules: Vec<FlatRule>, arity: usize) -> TableId {
        let key = (rules.iter().map(FlatRule::renumbered).collect(), self.mode);
        if let Some(&known) = self.defined.get(&key) {
            return known;
        }
        let table = self.new_open_table(arity);
        self.defined.insert(key, table);
        for FlatRule { head, mut body } in rules {
            let arguments = head.into_iter().map(|expr| self.as_argument(expr, &mut body.literals)).collect();
            self.add_ground_rule(GroundHead::Defines(Atom { table, arguments }), body, &[]);
        }
        table
    }

    /// `expr` as a value or a variable, which an equation in `literals` binds.
    fn as_argument(&mut self, expr: Expr, literals: &mut Vec<Literal>) -> Expr {
        if matches!(expr, Expr::Var(_) | Expr::Value(_)) {
            return expr;
        }
        let variable = self.fresh();
        literals.push(Literal::equal(variable, expr));
        Expr::Var(variable)
    }

    fn aggregate_table(&mut self, source: TableId, keys: usize, aggregator: Aggregator) -> TableId {
        let possible = self.is_open(source);
        self.table(Definition::Aggregate { source, keys, aggregator, possible, having: Vec::new() }, keys + 1)
    }

    /// The maximal intervals that the last two columns of `intervals` cover.
    fn coalesced(&mut self, intervals: TableId, arity: usize) -> TableId {
        let mut origin = intervals;
        while let Definition::TemporalFilter(inner, _) = self.out[origin].definition {
            origin = inner;
        }
        // The intervals of one fact's history are maximal as they are.
        if matches!(self.out[origin].definition, Definition::History { .. }) {
            return intervals;
        }
        self.table(Definition::Coalesce(intervals), arity)
    }

    /// The rows of `ticks` whose tick is reached from `first` without a gap:
    ///
    /// ```text
    /// reached(Outer, First) :- ticks(Outer, First).
    /// reached(Outer, Tick) :- reached(Outer, Earlier), Tick = Earlier + 1, ticks(Outer, Tick).
    /// ```
    fn consecutive(&mut self, ticks: TableId, outer: &[Var], first: Var) -> TableId {
        let reached = self.new_rule_table(outer.len() + 1);
        let (earlier, tick) = (self.fresh(), self.fresh());
        let row = |table, tick| Atom::new(table, outer.iter().copied().chain([tick]));
        self.add_rule(reached, row(reached, first).arguments, vec![Literal::Atom(row(ticks, first))]);
        let is_next = Literal::equal(tick, Expr::Moment(Moment::from(earlier).plus(1)));
        let body = vec![Literal::Atom(row(reached, earlier)), is_next, Literal::Atom(row(ticks, tick))];
        self.add_rule(reached, row(reached, tick).arguments, body);
        reached
    }

    /// The rows that `source` has had at some tick so far, or at every one. It is defined from its own state at the
    /// previous tick, as monitors of past-time temporal logic do. Returns the table, and that state.
    fn held_so_far(&mut self, source: TableId, arity: usize, quantifier: Quantifier) -> (TableId, TableId) {
        let table = self.new_rule_table(arity);
        let previous = self.table(Definition::Previous(table), arity);
        let holds_now = Literal::Atom(whole_row(source, arity));
        let held_before = Literal::Atom(whole_row(previous, arity));
        let bodies = match quantifier {
            Quantifier::Some => [vec![holds_now], vec![held_before]],
            Quantifier::Always => {
                let is_first_tick = Literal::Before(Before(Moment::now(), self.start.clone()));
                [vec![holds_now.clone(), is_first_tick], vec![holds_now, held_before]]
            }
        };
        for body in bodies {
            self.add_rule(table, whole_row(table, arity).arguments, body);
        }
        (table, previous)
    }
}
