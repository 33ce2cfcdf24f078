//! Turns goals into the literals of a flat rule, with a table for each nested goal.
//!
//! A nested goal that cannot bind its own variables is filled on demand: its rules start from a table of the values
//! that the literals before it can give.

use super::Lowering;
use super::goal::{Goal, Nested, Role, Vars, tick_bounds, walkable};
use crate::ir::{
    AggregateAtom, Atom, Base, Before, Definition, Expr, FOREVER, GroundHead, Literal, Moment, TableId, Var,
};
use crate::value::{Function, MAX_TICK};

/// The body of a flat rule. Only a rule for the solver has the last two.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Body {
    pub literals: Vec<Literal>,
    pub aggregates: Vec<AggregateAtom>,
    /// The defined atom of a head that is a formula.
    pub required: Option<Atom>,
}

/// The latest (`Max`) or the earliest (`Min`) of some moments.
pub fn extreme(function: Function, moments: &[Moment]) -> Expr {
    let exprs = moments.iter().map(|moment| moment.as_plain().map_or_else(|| Expr::Moment(moment.clone()), Expr::Var));
    exprs
        .reduce(|left, right| Expr::Call(function, vec![left, right]))
        .unwrap_or(Expr::int(if function == Function::Max { -FOREVER } else { FOREVER }))
}

impl Lowering<'_> {
    /// The bodies of the rules that together say `goals`, binding at least `keep`.
    pub fn bodies(&mut self, goals: Vec<Goal>, keep: impl IntoIterator<Item = Var>) -> Vec<Body> {
        let alternatives = self.simplify(goals, &keep.into_iter().collect());
        alternatives.into_iter().map(|goals| self.flatten(goals, None)).collect()
    }

    fn flatten(&mut self, mut pending: Vec<Goal>, demand: Option<Atom>) -> Body {
        let mut bound: Vars = demand.iter().flat_map(Atom::variables).collect();
        let mut body = Body { literals: demand.into_iter().map(Literal::Atom).collect(), ..Body::default() };
        pending.retain(|goal| !matches!(goal, Goal::Known(_)));
        while !pending.is_empty() {
            let waiting = pending.len();
            pending.retain(|goal| {
                let Goal::Literal(literal) = goal else { return true };
                let is_ready = goal.is_ready(&bound, false);
                if is_ready {
                    bound.extend(literal.variables());
                    body.literals.push(literal.clone());
                }
                !is_ready
            });
            if pending.len() < waiting {
                continue;
            }
            let is_closed =
                |goal: &Goal| matches!(goal, Goal::Nested(nested) if nested.role.binds() && nested.needs.is_empty());
            let ready = pending
                .iter()
                .position(is_closed)
                .or_else(|| pending.iter().position(|goal| goal.is_ready(&bound, false)));
            let walked = walkable(&pending, &bound).filter(|_| ready.is_none());
            match ready.or_else(|| pending.iter().position(|goal| walked.is_none() && goal.is_ready(&bound, true))) {
                Some(at) => {
                    let goal = pending.remove(at);
                    let variables = goal.variables();
                    if let Goal::Nested(nested) = goal {
                        self.add_nested(nested, &bound, &mut body);
                    }
                    bound.extend(variables);
                }
                None => {
                    // The checker has seen to it that what is still unbound is a tick.
                    let unbound = |variable: &Var| !bound.contains(variable);
                    let compared = pending.iter().filter_map(Goal::as_before).flat_map(Before::variables);
                    let any = compared.chain(pending.iter().flat_map(Goal::variables)).find(unbound);
                    let tick = walked.or(any).expect("a goal that is not ready has an unbound variable");
                    self.walk(tick, &mut pending, &bound, &mut body);
                    bound.insert(tick);
                }
            }
        }
        body
    }

    /// Lets `tick` range over the ticks between its bounds, or over those of them at which anything can change.
    fn walk(&mut self, tick: Var, pending: &mut Vec<Goal>, bound: &Vars, body: &mut Body) {
        let [mut from, mut to] = tick_bounds(tick, &*pending, bound);
        from.extend(from.is_empty().then(|| self.start.clone()));
        // What really bounds the tick may have been left outside this goal, or be reached only through an equation.
        if to.iter().all(|to| to.variable().is_some_and(|end| self.rule.open_ends.contains(&end))) {
            to.extend(self.rule.furthest_ahead.map(|ahead| Moment::now().plus(ahead)).or(self.end.clone()));
        }
        to.extend(to.is_empty().then(|| Moment::constant(MAX_TICK)));
        let neighbours: Vars =
            pending.iter().map(Goal::variables).filter(|own| own.contains(&tick)).flatten().collect();
        let (low, high) = (extreme(Function::Max, &from), extreme(Function::Min, &to));
        match self.candidates(tick, &from, &to, &(&neighbours & bound)) {
            Some(candidates) => self.add_nested(candidates, bound, body),
            None => body.literals.push(Literal::Within(tick, low, high)),
        }
        let is_used = |before: &Before| {
            before
                .bound_on(Base::Var(tick))
                .is_some_and(|(_, other)| other.variable().is_none_or(|other| bound.contains(&other)))
        };
        pending.retain(|goal| !goal.as_before().is_some_and(is_used));
    }

    fn add_nested(&mut self, nested: Nested, bound: &Vars, body: &mut Body) {
        let Nested { role, branches, outer, results, needs } = nested;
        let demand = (!needs.is_empty()).then(|| {
            let known: Vec<Var> = outer.iter().copied().filter(|variable| bound.contains(variable)).collect();
            self.demand(&known, &body.literals)
        });
        let width = branches.first().map_or(1, |branch| branch.columns.len());
        let mut rules = Vec::new();
        for branch in branches {
            let head: Vec<Expr> = outer.iter().copied().map(Expr::Var).chain(branch.columns).collect();
            rules.push((head, self.flatten(branch.goals, demand.clone())));
        }
        let keys = outer.len();
        let with_results = |table| Atom::new(table, outer.iter().chain(&results).copied());
        let literal = match role {
            Role::Exists => Literal::Atom(self.helper_atom(rules, &outer)),
            Role::Absent => Literal::Absent(self.helper_atom(rules, &outer)),
            Role::Violated => {
                let atom = self.helper_atom(rules, &outer);
                if self.is_open(atom.table) {
                    return body.required = Some(atom);
                }
                Literal::Absent(atom)
            }
            Role::Aggregate(aggregator) | Role::NoAggregate(aggregator) => {
                let source = self.helper(rules, keys + width);
                let table = self.table(
                    Definition::Aggregate {
                        source,
                        keys,
                        aggregator,
                        possible: self.is_open(source),
                        having: Vec::new(),
                    },
                    keys + 1,
                );
                if role.binds() {
                    Literal::Atom(with_results(table))
                } else {
                    let row = Atom::new(table, outer.iter().copied().chain([self.fresh()]));
                    Literal::Absent(self.demand(&outer, &[Literal::Atom(row)]))
                }
            }
            Role::AggregateAtom { aggregator, comparisons, needs_a_tuple } => {
                let group = Atom::new(self.defined(rules, keys + width), outer.iter().copied());
                return body.aggregates.push(AggregateAtom {
                    aggregator,
                    group,
                    guards: comparisons.into_iter().zip(results).collect(),
                    needs_a_tuple,
                });
            }
            Role::Full { from, to } => {
                let source = self.helper(rules, keys + 1);
                Literal::Atom(with_results(self.table(Definition::Full { source, from, to }, keys)))
            }
            Role::Cover => Literal::Atom(self.cover_atom(rules, &outer, &results)),
            Role::Run { first } => {
                let steps = self.helper(rules, keys + 1);
                Literal::Atom(with_results(self.run_table(steps, &outer, first)))
            }
            Role::SoFar { every, delayed } => {
                let source = self.helper(rules, keys);
                Literal::Atom(with_results(self.carried_table(source, keys, every, delayed)))
            }
        };
        body.literals.push(literal);
    }

    /// The values that `literals` can give to `variables`. What the solver decides is taken to be possible.
    pub fn demand(&mut self, variables: &[Var], literals: &[Literal]) -> Atom {
        let rule = self.emit(variables.iter().copied().map(Expr::Var).collect(), self.hopeful(literals));
        Atom::new(self.table(Definition::Rules(vec![rule]), variables.len()), variables.iter().copied())
    }

    /// An atom that holds for the values of `outer` for which one of the rules does.
    fn helper_atom(&mut self, rules: Vec<(Vec<Expr>, Body)>, outer: &[Var]) -> Atom {
        if let [(_, Body { literals, aggregates, .. })] = &rules[..]
            && let ([Literal::Atom(atom)], []) = (&literals[..], &aggregates[..])
            && !self.is_event(atom.table)
            && atom.variables().all(|variable| outer.contains(&variable))
        {
            return atom.clone();
        }
        Atom::new(self.helper(rules, outer.len()), outer.iter().copied())
    }

    pub fn helper(&mut self, rules: Vec<(Vec<Expr>, Body)>, arity: usize) -> TableId {
        if rules.iter().any(|(_, body)| self.is_for_solver(body)) {
            return self.defined(rules, arity);
        }
        let rules = rules.into_iter().map(|(head, body)| self.emit(head, body.literals)).collect();
        self.table(Definition::Rules(rules), arity)
    }

    /// A table of atoms that the solver takes as defined by the rules.
    fn defined(&mut self, rules: Vec<(Vec<Expr>, Body)>, arity: usize) -> TableId {
        let key: Vec<_> = rules.iter().cloned().map(|(head, body)| super::emit::renumbered(head, body)).collect();
        if let Some(&known) = self.definitions.get(&(key.clone(), self.rule.only_shows)) {
            return known;
        }
        let table = self.new_table(Definition::Rules(Vec::new()), arity);
        self.notes[table.index()].is_open = true;
        self.definitions.insert((key, self.rule.only_shows), table);
        for (head, mut body) in rules {
            let mut assignments = Vec::new();
            let arguments = head.into_iter().map(|expr| self.plain(expr, &mut assignments)).collect();
            body.literals.extend(assignments);
            self.ground(GroundHead::Defines(Atom { table, arguments }), body, &[]);
        }
        table
    }

    fn cover_atom(&mut self, rules: Vec<(Vec<Expr>, Body)>, outer: &[Var], ends: &[Var]) -> Atom {
        let source = self.helper(rules, outer.len() + 2);
        // The intervals of one fact's history are maximal as they are.
        let mut origin = source;
        while let Definition::TemporalFilter(inner, _) = self.out[origin].definition {
            origin = inner;
        }
        let is_maximal = matches!(self.out[origin].definition, Definition::History { .. });
        let table = if is_maximal { source } else { self.table(Definition::Coalesce(source), outer.len() + 2) };
        Atom::new(table, outer.iter().chain(ends).copied())
    }

    /// The rows of `steps` whose tick is reached from `first` without a gap.
    fn run_table(&mut self, steps: TableId, outer: &[Var], first: Var) -> TableId {
        let table = self.new_table(Definition::Rules(Vec::new()), outer.len() + 1);
        let (earlier, tick) = (self.fresh(), self.fresh());
        let row = |table, tick| Atom::new(table, outer.iter().copied().chain([tick]));
        let next = Literal::equal(tick, Expr::Moment(Moment::from(earlier).plus(1)));
        self.add_rule(table, row(table, first).arguments, vec![Literal::Atom(row(steps, first))]);
        self.add_rule(
            table,
            row(table, tick).arguments,
            vec![Literal::Atom(row(table, earlier)), next, Literal::Atom(row(steps, tick))],
        );
        table
    }

    /// The rows that `source` has had at some tick so far, or at every one.
    fn carried_table(&mut self, source: TableId, arity: usize, every: bool, delayed: bool) -> TableId {
        let table = self.new_table(Definition::Rules(Vec::new()), arity);
        let previous = self.table(Definition::Previous(table), arity);
        let row = |table| Atom::new(table, (0..arity as u32).map(Var));
        let (now, before) = (Literal::Atom(row(source)), Literal::Atom(row(previous)));
        let at_start = Literal::Before(Before(Moment::now(), self.start.clone()));
        let bodies = if every { [vec![now.clone(), at_start], vec![now, before]] } else { [vec![now], vec![before]] };
        bodies.into_iter().for_each(|body| self.add_rule(table, row(table).arguments, body));
        if delayed { previous } else { table }
    }
}
