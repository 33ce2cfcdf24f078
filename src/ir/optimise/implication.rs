//! What follows from the body of a rule: containment of conjunctive queries, by looking for a homomorphism.
//!
//! All of it errs towards "no".

use hashbrown::HashMap;

use super::{Fresh, LONGEST_BODY, Optimiser};
use crate::ir::variables::visit_bases;
use crate::ir::{Atom, Base, Definition, Expr, Lifetime, Literal, Moment, Rule, TableId, Var};

/// How many tables deep a definition is followed.
const DEPTH: usize = 3;

/// A table as a window over a stream, whose facts leave it in the order in which they came.
pub struct Window {
    pub rule: Rule,
    pub lifetime: Lifetime,
}

impl Window {
    /// If each row of `narrow` is one of this window: where the first `count` of its columns stand in that.
    pub fn columns_in(&self, narrow: &Window, count: usize) -> Option<Vec<usize>> {
        let is_wider = self.rule.body[0] == narrow.rule.body[0]
            && self.rule.body.iter().all(|literal| narrow.rule.body.contains(literal))
            && self.lifetime.from.iter().all(|from| narrow.lifetime.from.contains(from))
            && self.lifetime.through.iter().all(|through| narrow.lifetime.through.contains(through));
        let column_of = |expr| narrow.rule.head.iter().position(|own| own == expr).filter(|_| is_wider);
        self.rule.head[..count].iter().map(column_of).collect()
    }
}

/// The body of `rule` with `arguments` for its head and fresh variables for the rest. `None` unless both are distinct
/// variables.
pub fn instantiate(rule: &Rule, arguments: &[Expr], fresh: &mut Fresh) -> Option<Vec<Literal>> {
    let mut names: HashMap<Var, Var> = HashMap::new();
    for (own, argument) in rule.head.iter().zip(arguments) {
        if names.insert(own.as_var()?, argument.as_var()?).is_some() {
            return None;
        }
    }
    let mut body = rule.body.clone();
    visit_bases(&mut [], &mut body, |base| {
        if let Base::Var(variable) = base {
            *variable = *names.entry(*variable).or_insert_with(|| fresh.next());
        }
    });
    Some(body)
}

impl Optimiser<'_> {
    /// A view of a stream, or a selection and projection of one.
    pub fn as_window(&self, table: TableId) -> Option<Window> {
        self.window_within(table, DEPTH)
    }

    fn window_within(&self, table: TableId, depth: usize) -> Option<Window> {
        if let Definition::Expiring(rule, lifetime) = &self.program[table].definition {
            let tick = self.program.arrival_tick(rule)?;
            let is_in_order = lifetime.variables().iter().all(|&variable| variable == tick);
            return is_in_order.then(|| Window { rule: rule.clone(), lifetime: lifetime.clone() });
        }
        let outer = self.only_rule(table).filter(|rule| depth > 0 && rule.body.iter().all(super::can_move))?;
        let [atom] = outer.body.iter().filter_map(Literal::atom).collect::<Vec<_>>()[..] else { return None };
        let Window { rule: mut inner, lifetime } = self.window_within(atom.table, depth - 1)?;
        if outer.head.iter().any(Expr::can_overflow) || !outer.body.contains(&Literal::Atom(atom.clone())) {
            return None;
        }
        // The outer rule joins the inner one, whose variables keep their numbers.
        let (mut fresh, mut names) = (Fresh::after(&inner), HashMap::new());
        for (argument, column) in atom.arguments.iter().zip(&inner.head) {
            if names.insert(argument.as_var()?, column.as_var()?).is_some() {
                return None;
            }
        }
        let mut tests: Vec<Literal> = outer.body.iter().filter(|literal| literal.atom().is_none()).cloned().collect();
        inner.head = outer.head.clone();
        visit_bases(&mut inner.head, &mut tests, |base| {
            if let Base::Var(variable) = base {
                *variable = *names.entry(*variable).or_insert_with(|| fresh.next());
            }
        });
        inner.body.extend(tests);
        Some(Window { rule: inner, lifetime })
    }

    /// Whether each row is there only at the tick of a fact.
    pub fn is_momentary(&self, table: TableId) -> bool {
        let mut pending = vec![(table, DEPTH)];
        while let Some((table, depth)) = pending.pop() {
            if let Definition::Expiring(rule, lifetime) = &self.program[table].definition
                && let Some(tick) = self.program.arrival_tick(rule)
                && lifetime.through.iter().any(|end| *end == Moment::from(tick) || lifetime.from.contains(end))
            {
                return true;
            }
            if let Some(rule) = self.only_rule(table).filter(|rule| depth > 0 && rule.body.len() <= LONGEST_BODY) {
                pending.extend(rule.body.iter().filter_map(Literal::as_atom).map(|atom| (atom.table, depth - 1)));
            }
        }
        false
    }

    /// The body, and what its atoms stand for where their table has just one rule.
    pub fn unfolded(&self, body: &[Literal], fresh: &mut Fresh) -> Vec<Literal> {
        let (mut facts, mut start) = (body.to_vec(), 0);
        for _ in 0..DEPTH {
            let end = facts.len();
            for at in start..end {
                if let Some(atom) = facts[at].as_atom()
                    && let Some(rule) =
                        self.only_rule(atom.table).filter(|rule| facts.len() + rule.body.len() <= 2 * LONGEST_BODY)
                    && let Some(inner) = instantiate(rule, &atom.arguments, fresh)
                {
                    facts.extend(inner);
                }
            }
            start = end;
        }
        facts
    }

    /// Whether `goals` hold wherever `facts` do. Their variables from `first_open` on may have any value.
    pub fn implies(&self, facts: &[Literal], goals: &[Literal], first_open: Var, fresh: &mut Fresh) -> bool {
        Search { optimiser: self, facts, first_open, fresh, steps_left: 1000 }.prove(goals.to_vec())
    }
}

struct Search<'a, 'b> {
    optimiser: &'a Optimiser<'b>,
    facts: &'a [Literal],
    first_open: Var,
    fresh: &'a mut Fresh,
    steps_left: usize,
}

impl Search<'_, '_> {
    /// Backtracks over the ways to prove each atom. The other goals must then be among the facts as they stand.
    fn prove(&mut self, mut goals: Vec<Literal>) -> bool {
        let Some(at) = goals.iter().position(|goal| goal.as_atom().is_some()) else {
            return goals.iter().all(|goal| self.facts.contains(goal));
        };
        if self.steps_left == 0 {
            return false;
        }
        self.steps_left -= 1;
        let Literal::Atom(goal) = goals.remove(at) else { unreachable!("it is an atom") };
        for fact in self.facts.iter().filter_map(Literal::as_atom) {
            if let Some(arguments) = self.arguments_for(goal.table, fact)
                && let Some(rest) = self.unify(&goal.arguments, &arguments, &goals)
                && self.prove(rest)
            {
                return true;
            }
        }
        let Some(rule) = self.optimiser.only_rule(goal.table).filter(|rule| rule.body.len() <= LONGEST_BODY) else {
            return false;
        };
        instantiate(rule, &goal.arguments, self.fresh).is_some_and(|inner| self.prove([inner, goals].concat()))
    }

    /// The row of `table` that follows from a fact, if one does.
    fn arguments_for(&self, table: TableId, fact: &Atom) -> Option<Vec<Expr>> {
        if table == fact.table {
            return Some(fact.arguments.clone());
        }
        let (wide, narrow) = (self.optimiser.as_window(table)?, self.optimiser.as_window(fact.table)?);
        let columns = wide.columns_in(&narrow, wide.rule.head.len()).filter(|columns| !columns.is_empty())?;
        Some(columns.into_iter().map(|column| fact.arguments[column].clone()).collect())
    }

    /// The other goals, once the open variables of `pattern` have the values that make it `arguments`.
    fn unify(&self, pattern: &[Expr], arguments: &[Expr], goals: &[Literal]) -> Option<Vec<Literal>> {
        let mut values: HashMap<Var, Var> = HashMap::new();
        for (own, argument) in pattern.iter().zip(arguments) {
            match (own.as_var().filter(|&own| own >= self.first_open), argument.as_var()) {
                (Some(open), Some(value)) if *values.entry(open).or_insert(value) == value => {}
                (None, _) if own == argument => {}
                _ => return None,
            }
        }
        let mut goals = goals.to_vec();
        visit_bases(&mut [], &mut goals, |base| {
            if let Base::Var(variable) = base {
                *variable = values.get(variable).copied().unwrap_or(*variable);
            }
        });
        Some(goals)
    }
}
