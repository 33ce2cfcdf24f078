//! Which columns and variables hold ticks, and which of those are sure to be recent.
//!
//! Being a tick spreads in both directions: from a column to the variables that stand in it, and back. Where that
//! reaches something that cannot move with time, such as a column of data, `horizon` refuses the program.

use crate::graph;
use crate::ir::{Atom, Base, Before, Definition, Expr, GroundHead, Literal, Moment, Program, Role, Rule, TableId};
use crate::value::{Aggregator, Comparison, Function, Operator};

/// What is known of a column or a variable. The later cases say more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    Data,
    Tick,
    /// A tick that is at most a bounded distance before the evaluation tick.
    RecentTick,
}

pub struct Columns {
    /// By table.
    pub of: Vec<Vec<Holds>>,
    /// The tables that can affect what is shown, or whether there is an answer.
    pub live: Vec<TableId>,
}

impl Columns {
    pub fn new(program: &Program) -> Columns {
        let sources = |table| program.sources(table).into_iter().map(TableId::index).collect();
        let roots = program.relations.iter().filter_map(|relation| relation.visible).chain(program.failure);
        let is_live =
            graph::reachable(&program.table_ids().map(sources).collect::<Vec<_>>(), roots.map(TableId::index));
        let mut columns = Columns {
            of: program.tables.iter().map(|table| vec![Holds::Data; table.arity]).collect(),
            live: program.table_ids().filter(|table| is_live[table.index()]).collect(),
        };
        columns.repeat(program, Columns::spread_ticks);
        columns.repeat(program, Columns::prove_recent);
        columns
    }

    fn repeat(&mut self, program: &Program, pass: fn(&mut Columns, &Program, TableId)) {
        let mut before = Vec::new();
        while before != self.of {
            before.clone_from(&self.of);
            for table in self.live.clone() {
                pass(self, program, table);
            }
        }
    }

    fn raise(&mut self, table: TableId, column: usize, holds: Holds) {
        let known = &mut self.of[table.index()][column];
        *known = holds.max(*known);
    }

    fn is_tick(&self, table: TableId, column: usize) -> bool {
        self.of[table.index()][column] != Holds::Data
    }

    /// Makes both columns ticks if one is.
    fn tie(&mut self, one: (TableId, usize), other: (TableId, usize)) {
        if self.is_tick(one.0, one.1) || self.is_tick(other.0, other.1) {
            self.raise(one.0, one.1, Holds::Tick);
            self.raise(other.0, other.1, Holds::Tick);
        }
    }

    fn spread_ticks(&mut self, program: &Program, table: TableId) {
        let (definition, arity) = (&program[table].definition, program[table].arity);
        for (source, columns) in copied(program, table) {
            for column in 0..columns {
                self.tie((table, column), (source, column));
            }
        }
        for column in (0..arity).filter(|&column| program[table].role(column) == Role::Tick) {
            self.raise(table, column, Holds::Tick);
        }
        match definition {
            Definition::TemporalFilter(_, lifetime) => {
                for column in lifetime.variables() {
                    self.raise(table, column.index(), Holds::Tick);
                }
            }
            Definition::Full { source, .. } => self.raise(*source, arity, Holds::Tick),
            Definition::Unsolved(_) => self.spread_through_solver(program),
            _ => {}
        }
        for rule in definition.rules() {
            let variables = self.variables(table, rule);
            let atoms = rule.body.iter().filter_map(Literal::atom).map(|atom| (atom.table, &atom.arguments));
            for (table, exprs) in atoms.chain([(table, &rule.head)]) {
                for (column, expr) in exprs.iter().enumerate() {
                    if variables.is_tick(expr) {
                        self.raise(table, column, Holds::Tick);
                    }
                }
            }
        }
    }

    fn spread_through_solver(&mut self, program: &Program) {
        for rule in &program.ground {
            let heads = match &rule.head {
                GroundHead::OneOf(atoms) => &atoms[..],
                GroundHead::Choice(atom)
                | GroundHead::Supports(atom)
                | GroundHead::Formula(atom)
                | GroundHead::Defines(atom) => std::slice::from_ref(atom),
            };
            for atom in heads
                .iter()
                .chain(&rule.present)
                .chain(&rule.absent)
                .chain(rule.aggregates.iter().map(|aggregate| &aggregate.group))
            {
                for (column, variable) in
                    atom.arguments.iter().enumerate().filter_map(|(at, expr)| Some((at, expr.as_var()?)))
                {
                    self.tie((atom.table, column), (rule.instances, variable.index()));
                }
            }
            for aggregate in rule.aggregates.iter().filter(|aggregate| picks_a_term(aggregate.aggregator)) {
                let first_term = (aggregate.group.table, aggregate.group.arguments.len());
                for (_, bound) in &aggregate.guards {
                    self.tie(first_term, (rule.instances, bound.index()));
                }
            }
        }
    }

    fn prove_recent(&mut self, program: &Program, table: TableId) {
        let (definition, arity) = (&program[table].definition, program[table].arity);
        let rules: Vec<_> = definition.rules().iter().map(|rule| (rule, self.variables(table, rule))).collect();
        let is_derived_recent =
            |column: usize| rules.iter().all(|(rule, variables)| variables.is_recent(&rule.head[column]));
        let is_copied_recent = |column: usize| {
            let is_recent = |&(source, columns): &(TableId, usize)| {
                column < columns && self.of[source.index()][column] == Holds::RecentTick
            };
            copied(program, table).first().is_some_and(is_recent)
        };
        let is_recent = |&column: &usize| match definition {
            Definition::Arrivals | Definition::Clock | Definition::Last => true,
            Definition::Rules(_) => is_derived_recent(column),
            Definition::Expiring(_, lifetime) => {
                lifetime.through.iter().any(|end| end.variable().is_some()) && is_derived_recent(column)
            }
            Definition::TemporalFilter(_, lifetime) => {
                lifetime.through.iter().any(|end| end.variable().is_some_and(|own| own.index() == column))
                    || is_copied_recent(column)
            }
            Definition::Aggregate { .. }
            | Definition::Top { .. }
            | Definition::Full { .. }
            | Definition::Coalesce(_)
            | Definition::Chosen(_) => is_copied_recent(column),
            _ => false,
        };
        let recent: Vec<usize> = (0..arity).filter(|&column| self.is_tick(table, column)).filter(is_recent).collect();
        for column in recent {
            self.raise(table, column, Holds::RecentTick);
        }
    }

    /// What the variables of one of the table's rules hold.
    pub fn variables(&self, table: TableId, rule: &Rule) -> Variables {
        let mut variables = Variables(vec![Holds::Data; rule.variable_count()]);
        let mut before = Vec::new();
        while before != variables.0 {
            before.clone_from(&variables.0);
            variables.stand_in(&rule.head, &self.of[table.index()], Holds::Tick);
            for literal in &rule.body {
                for expr in literal.expressions().into_iter().chain(&rule.head) {
                    variables.note_moments(expr);
                }
                variables.note(literal, self);
            }
        }
        variables
    }
}

/// Whether its result is one of its terms.
pub fn picks_a_term(aggregator: Aggregator) -> bool {
    matches!(aggregator, Aggregator::Min | Aggregator::Max | Aggregator::Quantile(_))
}

/// The sources whose first columns, and how many of them, are also the first columns of a table.
fn copied(program: &Program, table: TableId) -> Vec<(TableId, usize)> {
    let arity = program[table].arity;
    match program[table].definition {
        Definition::TemporalFilter(source, _) | Definition::Previous(source) | Definition::Chosen(source) => {
            vec![(source, arity)]
        }
        Definition::Full { source, .. } | Definition::Coalesce(source) | Definition::Top { source, .. } => {
            vec![(source, arity)]
        }
        Definition::Least(ref least) => vec![(least.candidates, arity)],
        Definition::Edited { initial, changes, .. } => vec![(initial, arity), (changes, arity)],
        Definition::Aggregate { source, keys, aggregator, .. } => {
            vec![(source, keys + usize::from(picks_a_term(aggregator)))]
        }
        Definition::Memory { insert, delete, .. } => vec![(insert, arity), (delete, arity)],
        Definition::History { source, .. } | Definition::RowsWindow { stream: source, .. } => {
            vec![(source, program[source].arity)]
        }
        _ => Vec::new(),
    }
}

pub struct Variables(pub Vec<Holds>);

impl Variables {
    fn note(&mut self, literal: &Literal, columns: &Columns) {
        match literal {
            Literal::Atom(Atom { table, arguments }) => {
                self.stand_in(arguments, &columns.of[table.index()], Holds::RecentTick)
            }
            Literal::Absent(Atom { table, arguments }) => {
                self.stand_in(arguments, &columns.of[table.index()], Holds::Tick)
            }
            Literal::Compare(left, comparison, right) => {
                use Comparison::*;
                self.compare(left, right, matches!(comparison, Equal | Less | LessOrEqual));
                self.compare(right, left, matches!(comparison, Equal | Greater | GreaterOrEqual));
            }
            Literal::Within(variable, low, high) => {
                let each = Expr::Var(*variable);
                for (one, other, is_earlier) in
                    [(low, &each, true), (&each, high, true), (high, &each, false), (&each, low, false)]
                {
                    self.compare(one, other, is_earlier);
                }
            }
            Literal::Before(Before(early, late)) => {
                let [early, late] = [early, late].map(|moment| Expr::Moment(moment.clone()));
                self.raise(&early, Holds::Tick);
                self.compare(&early, &late, true);
            }
            Literal::Test(_) | Literal::Member(..) | Literal::Sieve(..) => {}
        }
    }

    fn stand_in(&mut self, exprs: &[Expr], columns: &[Holds], at_most: Holds) {
        for (expr, &holds) in exprs.iter().zip(columns) {
            self.raise(expr, holds.min(at_most));
        }
    }

    fn note_moments(&mut self, expr: &Expr) {
        if matches!(expr, Expr::Moment(_)) || self.is_tick(expr) {
            self.raise(expr, Holds::Tick);
        }
        for child in expr.children() {
            self.note_moments(child);
        }
    }

    /// What is compared with a tick is a tick, and what is not before a recent one is recent.
    fn compare(&mut self, known: &Expr, other: &Expr, is_earlier: bool) {
        if self.is_tick(known) {
            self.raise(other, if is_earlier && self.is_recent(known) { Holds::RecentTick } else { Holds::Tick });
        }
    }

    fn raise(&mut self, expr: &Expr, holds: Holds) {
        match expr {
            Expr::Var(variable) | Expr::Moment(Moment { base: Base::Var(variable), .. }) => {
                self.0[variable.index()] = holds.max(self.0[variable.index()]);
            }
            Expr::Call(Function::Min | Function::Max, sides) => {
                for side in sides {
                    self.raise(side, holds.min(Holds::Tick));
                }
            }
            _ => {
                if let Some(base) = shifted(expr) {
                    self.raise(base, holds);
                }
            }
        }
    }

    fn holds(&self, expr: &Expr) -> Holds {
        match expr {
            Expr::Moment(Moment { base: Base::Now, .. }) => Holds::RecentTick,
            Expr::Moment(Moment { base: Base::Var(variable), .. }) => self.0[variable.index()].max(Holds::Tick),
            Expr::Moment(_) => Holds::Tick,
            Expr::Var(variable) => self.0[variable.index()],
            Expr::Call(function @ (Function::Min | Function::Max), sides) => {
                let [one, other] = [&sides[0], &sides[1]].map(|side| self.holds(side));
                if *function == Function::Min && one != other { Holds::Tick } else { one.max(other) }
            }
            _ => shifted(expr).map_or(Holds::Data, |base| self.holds(base)),
        }
    }

    pub fn is_tick(&self, expr: &Expr) -> bool {
        self.holds(expr) != Holds::Data
    }

    pub fn is_recent(&self, expr: &Expr) -> bool {
        self.holds(expr) == Holds::RecentTick
    }
}

/// The one term of a sum that is not a constant, if it is added.
fn shifted(expr: &Expr) -> Option<&Expr> {
    let Expr::Chain(first, rest) = expr else { return None };
    let terms = [(Operator::Add, &**first)].into_iter().chain(rest.iter().map(|(operator, term)| (*operator, term)));
    let is_constant = |(operator, term): &(Operator, &Expr)| {
        matches!((operator, term), (Operator::Add | Operator::Subtract, Expr::Value(_)))
    };
    match terms.filter(|term| !is_constant(term)).collect::<Vec<_>>()[..] {
        [(Operator::Add, base)] => Some(base),
        _ => None,
    }
}
