//! Orders the literals of a rule, greedily: tests as soon as they can be made, then the atom that is expected to give
//! the fewest rows. The expectation comes from a sample of each table, so the order in the text does not matter.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::bounds::{Bound, Term, bounds};
use super::code::{Code, Register};
use super::plan::{Access, Pattern, Plan, Probe, Side, Step, Sum};
use super::{Invocation, Scope};
use crate::engine::State;
use crate::engine::layout::Layout;
use crate::ir::{self, Atom, Before, Expr, Literal, Moment, Rule, TableId, Var};
use crate::store::{Interner, Key, Support, Table, Word};
use crate::value::{Comparison, Operator};

const SAMPLE: usize = 512;
/// With no more rows than this for a key, comparing each is quicker than an ordered index.
const FEW: f64 = 12.0;
/// Each step is the best of so many literals, which keeps planning a very long body quick.
const CANDIDATES: usize = 16;

pub struct Planner<'a> {
    rule: &'a Rule,
    /// The table that the rule belongs to.
    table: TableId,
    tables: &'a mut [Table],
    interner: &'a mut Interner,
    layout: &'a Layout,
    /// The position of the literal whose row is given.
    driver: Option<usize>,
    registers: Vec<Word>,
    /// By variable.
    is_bound: Vec<bool>,
    /// The positions of the literals that have no step yet.
    pending: Vec<usize>,
    comparisons: Vec<&'a Literal>,
    steps: Vec<Step>,
    /// By literal: the register for the id of its row, if that is marked as a premise.
    premises: Vec<Option<Register>>,
    group_sizes: HashMap<(TableId, Vec<u32>), f64>,
}

/// How to go through the rows of an atom.
struct AccessPath {
    position: usize,
    /// The columns whose values are known.
    columns: Vec<u32>,
    /// One more column, and the bounds on it.
    range: Option<(usize, Vec<Bound>)>,
    expected_rows: f64,
}

/// What it costs to take a literal that gives at most one way on, cheapest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cost {
    Comparison,
    /// In a table of this size.
    LookUp(usize),
    FunctionCall,
    Assignment,
}

/// Which values may be computed. One that only the head needs waits until all else is done.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    ForTheBody,
    All,
}

fn is_closed(bounds: &[Bound]) -> bool {
    bounds.iter().any(|bound| bound.side != bounds[0].side)
}

impl<'a> Planner<'a> {
    pub fn plan(invocation: &Invocation<'a>, has_stamps: bool, state: &'a mut State) -> Plan {
        let &Invocation { rule, table, literal: driver, tags, .. } = invocation;
        let is_ranked = state.tables[table.index()].support() == Support::Ranked;
        let is_sieve = |position: usize| matches!(rule.body[position], Literal::Sieve(..));
        let mut planner = Planner {
            rule,
            table,
            tables: &mut state.tables,
            interner: &mut state.interner,
            layout: &state.layout,
            driver,
            registers: vec![Word::NULL; rule.variable_count()],
            is_bound: vec![false; rule.variable_count()],
            pending: (0..rule.body.len()).filter(|&position| Some(position) != driver && !is_sieve(position)).collect(),
            comparisons: rule.body.iter().filter(|literal| literal.atom().is_none()).collect(),
            steps: Vec::new(),
            premises: vec![None; rule.body.len()],
            group_sizes: HashMap::new(),
        };
        let premises = planner.choose_premises();
        if let Some(position) = driver {
            planner.push(|planner| Step::Given(planner.access(position, &[])));
        }
        while !planner.pending.is_empty() {
            if !planner.take_ready(Values::ForTheBody) && !planner.take_member() && !planner.take_generator() {
                assert!(planner.take_ready(Values::All), "lowering gives only rules that bind their variables");
            }
        }
        let head = rule.head.iter().map(|expr| planner.register_for(expr)).collect();
        for literal in &rule.body {
            if let Literal::Sieve(left, comparison, right) = literal {
                planner.push(|planner| Step::Sieve(planner.code(left), *comparison, planner.code(right)));
            }
        }
        planner.steps.push(Step::Head { head, tags: tags.iter().map(|tag| tag.0).collect() });
        let rank = is_ranked.then(|| planner.new_register(Word::NULL));
        let stamp = has_stamps.then(|| planner.new_register(Word::NULL));
        Plan::new(planner.registers, rank, stamp, premises, planner.steps)
    }

    /// A row that has never been the premise of a derivation can leave without being joined again. Marking the others
    /// pays where that spares a look-up. In a recursion, nearly all rows are premises.
    fn choose_premises(&mut self) -> Vec<(TableId, Register)> {
        let (rule, mut premises) = (self.rule, Vec::new());
        if self.tables[self.table.index()].support() == Support::Counted
            && rule.body.iter().filter_map(Literal::atom).count() > 1
        {
            for (position, literal) in rule.body.iter().enumerate() {
                if let Some(atom) = literal.as_atom().filter(|atom| !self.layout.is_fixed(atom.table)) {
                    let register = self.new_register(Word::NULL);
                    self.premises[position] = Some(register);
                    premises.push((atom.table, register));
                }
            }
        }
        premises
    }

    fn atom(&self, position: usize) -> &'a Atom {
        self.rule.body[position].atom().expect("the literal is an atom")
    }

    fn is_known(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Var(variable) => self.is_bound[variable.index()],
            _ => expr.variables().iter().all(|variable| self.is_bound[variable.index()]),
        }
    }

    fn new_register(&mut self, word: Word) -> Register {
        self.registers.push(word);
        self.registers.len() as Register - 1
    }

    fn register_for(&mut self, expr: &Expr) -> Register {
        match self.code(expr) {
            Code::Register(register) => register,
            code => {
                let register = self.new_register(Word::NULL);
                self.steps.push(Step::Assign(register, code));
                register
            }
        }
    }

    fn code(&mut self, expr: &Expr) -> Code {
        match expr {
            Expr::Var(variable) => Code::Register(variable.0),
            Expr::Value(value) => {
                let word = self.interner.word(value);
                Code::Register(self.new_register(word))
            }
            Expr::Moment(moment) => Code::Moment(moment.clone()),
            Expr::Compound(name, parts) => Code::Compound(name.clone(), self.codes(parts)),
            Expr::Call(function, parts) => Code::Call(*function, self.codes(parts)),
            Expr::Chain(first, rest) => Code::Chain(Box::new(self.code(first)), self.operations(rest)),
            Expr::Onset(operations, comparison, bound) => {
                Code::Onset(self.operations(operations), *comparison, Box::new(self.code(bound)))
            }
            Expr::OrNull(inner) => Code::OrNull(Box::new(self.code(inner))),
            Expr::Kind(inner) => Code::Kind(Box::new(self.code(inner))),
        }
    }

    fn codes(&mut self, exprs: &[Expr]) -> Vec<Code> {
        exprs.iter().map(|expr| self.code(expr)).collect()
    }

    fn operations(&mut self, operations: &[(Operator, Expr)]) -> Vec<(Operator, Code)> {
        operations.iter().map(|(operator, operand)| (*operator, self.code(operand))).collect()
    }

    /// Binds the atom's variables. The columns in `key` are taken care of by whatever finds its rows.
    fn access(&mut self, position: usize, key: &[u32]) -> Access {
        let Atom { table, arguments } = self.atom(position);
        let scope = if self.layout.shares_recursion(self.table, *table) { Scope::Inner } else { Scope::Outer };
        let side = Side { scope, is_before_driver: Some(position) < self.driver };
        let is_ranked = scope == Scope::Inner
            && self.tables[table.index()].support() == Support::Ranked
            && self.rule.body[position].as_atom().is_some();
        let mut access = Access {
            table: *table,
            side,
            is_ranked,
            premise: self.premises[position],
            key: Vec::new(),
            binds: Vec::new(),
            checks: Vec::new(),
        };
        for (column, argument) in arguments.iter().enumerate() {
            let register = self.register_for(argument);
            if key.contains(&(column as u32)) {
                access.key.push(register);
            } else if self.is_known(argument) {
                access.checks.push((column as u32, register));
            } else {
                self.is_bound[register as usize] = true;
                access.binds.push((column as u32, register));
            }
        }
        access
    }

    fn whole_row(&mut self, position: usize) -> Access {
        self.tables[self.atom(position).table.index()].hash_all();
        self.access(position, &(0..self.atom(position).arguments.len() as u32).collect::<Vec<_>>())
    }

    /// `None` unless the literal gives at most one way on.
    fn cost(&self, position: usize, values: Values) -> Option<Cost> {
        let literal = &self.rule.body[position];
        if let Some(atom) = literal.atom() {
            let is_known = atom.arguments.iter().all(|argument| self.is_known(argument));
            return is_known.then(|| Cost::LookUp(self.tables[atom.table.index()].len()));
        }
        if literal.variables().iter().all(|variable| self.is_bound[variable.index()]) {
            let has_call = matches!(literal, Literal::Member(..))
                || literal.expressions().iter().any(|expr| matches!(expr, Expr::Call(..)));
            return Some(if has_call { Cost::FunctionCall } else { Cost::Comparison });
        }
        let Literal::Compare(left, Comparison::Equal, right) = literal else { return None };
        let (target, _) = [(left, right), (right, left)]
            .into_iter()
            .find(|(target, source)| target.is_pattern() && self.is_known(source))?;
        let Some(variable) = target.as_var().filter(|_| values == Values::ForTheBody) else {
            return Some(Cost::Assignment);
        };
        let reads_it = |&other: &usize| other != position && self.rule.body[other].variables().contains(&variable);
        self.pending.iter().any(reads_it).then_some(Cost::Assignment)
    }

    /// Takes the cheapest literal that gives at most one way on, if there is one.
    fn take_ready(&mut self, values: Values) -> bool {
        let costs =
            self.pending.iter().enumerate().filter_map(|(at, &position)| Some((self.cost(position, values)?, at)));
        let Some((_, at)) = costs.take(CANDIDATES).min() else { return false };
        let position = self.pending.remove(at);
        match &self.rule.body[position] {
            Literal::Atom(_) => self.push(|planner| Step::Present(planner.whole_row(position))),
            Literal::Absent(_) => self.push(|planner| Step::Absent(planner.whole_row(position))),
            // Computing it drops the bindings for which it has no result.
            Literal::Test(expr) => _ = self.register_for(expr),
            Literal::Before(Before(early, late)) => {
                self.compare(&Expr::Moment(early.clone()), Comparison::LessOrEqual, &Expr::Moment(late.clone()))
            }
            Literal::Within(each, low, high) => {
                self.push(|planner| Step::IsWithin(each.0, planner.code(low), planner.code(high)));
            }
            Literal::Member(each, generator, arguments) => {
                self.push(|planner| Step::IsMember(each.0, *generator, planner.codes(arguments)));
            }
            Literal::Sieve(..) => unreachable!("a sieve comes after all else"),
            Literal::Compare(left, comparison, right) if self.is_known(left) && self.is_known(right) => {
                self.compare(left, *comparison, right)
            }
            Literal::Compare(left, _, right) if self.is_known(right) => self.assign(left, right),
            Literal::Compare(left, _, right) => self.assign(right, left),
        }
        true
    }

    fn push(&mut self, step: impl FnOnce(&mut Self) -> Step) {
        let step = step(self);
        self.steps.push(step);
    }

    fn compare(&mut self, left: &Expr, comparison: Comparison, right: &Expr) {
        self.push(|planner| Step::Filter(planner.register_for(left), comparison, planner.register_for(right)));
    }

    fn assign(&mut self, target: &Expr, source: &Expr) {
        match target {
            Expr::Var(variable) => self.push(|planner| Step::Assign(variable.0, planner.code(source))),
            Expr::Moment(moment) => {
                let undone = Moment::from(Var(self.register_for(source))).plus(-moment.shift);
                let variable = moment.variable().expect("the target has no value yet");
                self.steps.push(Step::Assign(variable.0, Code::Moment(undone)));
            }
            _ => self.push(|planner| Step::Match(planner.code(source), planner.pattern(target))),
        }
        for variable in target.variables() {
            self.is_bound[variable.index()] = true;
        }
    }

    fn pattern(&mut self, expr: &Expr) -> Pattern {
        match expr {
            Expr::Compound(name, parts) => {
                Pattern::Compound(name.clone(), parts.iter().map(|part| self.pattern(part)).collect())
            }
            Expr::Var(variable) if !std::mem::replace(&mut self.is_bound[variable.index()], true) => {
                Pattern::Bind(variable.0)
            }
            _ => Pattern::Same(self.register_for(expr)),
        }
    }

    /// Takes a generator whose arguments are known. Its results are few, as they are parts of those.
    fn take_member(&mut self) -> bool {
        let rule = self.rule;
        for (at, &position) in self.pending.iter().enumerate() {
            if let Literal::Member(each, generator, arguments) = &rule.body[position]
                && arguments.iter().all(|argument| self.is_known(argument))
            {
                self.pending.remove(at);
                self.push(|planner| Step::Member(each.0, *generator, planner.codes(arguments)));
                self.is_bound[each.index()] = true;
                return true;
            }
        }
        false
    }

    /// Takes the atom or the interval that is expected to give the fewest ways on.
    fn take_generator(&mut self) -> bool {
        let mut atoms: Vec<usize> =
            self.pending.iter().copied().filter(|&position| self.rule.body[position].as_atom().is_some()).collect();
        if atoms.len() > CANDIDATES {
            let is_joined = |position: &usize| self.atom(*position).variables().any(|own| self.is_bound[own.index()]);
            let (joined, others): (Vec<usize>, Vec<usize>) = atoms.iter().partition(|position| is_joined(position));
            atoms = joined.into_iter().chain(others).take(CANDIDATES).collect();
        }
        let mut paths: Vec<AccessPath> = atoms.into_iter().map(|position| self.access_path(position)).collect();
        let table_of = |path: &AccessPath| self.atom(path.position).table;
        paths.sort_by(|one, other| {
            one.expected_rows.total_cmp(&other.expected_rows).then(table_of(one).cmp(&table_of(other)))
        });
        if self.take_interval(&paths) {
            return true;
        }
        let Some((best, others)) = paths.split_first() else { return false };
        let unbound = |path: &AccessPath| -> BTreeSet<Var> {
            self.atom(path.position).variables().filter(|own| !self.is_bound[own.index()]).collect()
        };
        // Walking the shorter of two lists saves more than a bound on one side does.
        let has_closed_range = best.range.as_ref().is_some_and(|(_, bounds)| is_closed(bounds));
        let rival =
            others.iter().find(|path| !has_closed_range && !path.columns.is_empty() && unbound(path) == unbound(best));
        self.pending
            .retain(|&position| position != best.position && rival.is_none_or(|rival| rival.position != position));
        self.push(|planner| match (&best.range, rival) {
            (Some((column, bounds)), None) => planner.range(best, *column, bounds),
            (None, None) => Step::Probe(planner.probe(best)),
            (_, Some(rival)) => {
                // Either may be the one that binds the variables.
                let before = planner.is_bound.clone();
                let first = (planner.probe(best), planner.whole_row(rival.position));
                planner.is_bound = before;
                Step::Shorter(Box::new([first, (planner.probe(rival), planner.whole_row(best.position))]))
            }
        });
        true
    }

    /// An interval may be huge, so it is taken only if no atom gives its variable, and each would be a cross product.
    fn take_interval(&mut self, paths: &[AccessPath]) -> bool {
        let interval = self.pending.iter().enumerate().find_map(|(at, &position)| match &self.rule.body[position] {
            Literal::Within(each, low, high) if self.is_known(low) && self.is_known(high) => {
                Some((at, *each, low, high))
            }
            _ => None,
        });
        let Some((at, each, low, high)) = interval else { return false };
        if paths.iter().any(|path| self.atom(path.position).variables().any(|own| own == each))
            || paths.first().is_some_and(|best| best.expected_rows <= FEW || !best.columns.is_empty())
        {
            return false;
        }
        self.pending.remove(at);
        self.push(|planner| Step::Within(each.0, planner.code(low), planner.code(high)));
        self.is_bound[each.index()] = true;
        true
    }

    fn probe(&mut self, path: &AccessPath) -> Probe {
        let mut access = self.access(path.position, &path.columns);
        let table = &mut self.tables[access.table.index()];
        if table.support() != Support::Fixed {
            return Probe { index: table.hash_index(&path.columns), access, is_packed: false };
        }
        // A packed index keeps only the columns outside its key.
        for (column, _) in access.binds.iter_mut().chain(&mut access.checks) {
            *column -= path.columns.iter().filter(|key| *key < column).count() as u32;
        }
        Probe { index: table.packed_index(&path.columns), access, is_packed: true }
    }

    fn range(&mut self, path: &AccessPath, column: usize, bounds: &[Bound]) -> Step {
        let mut access = self.access(path.position, &path.columns);
        // The index tells keys apart only by their hash.
        access.checks.extend(path.columns.iter().copied().zip(access.key.clone()));
        let index = self.tables[access.table.index()].ordered_index(&path.columns, column, self.interner);
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for bound in bounds {
            let compile = |term: &Term<Expr>| Term { is_subtracted: term.is_subtracted, value: self.code(&term.value) };
            let sum: Sum = bound.sum.iter().map(compile).collect();
            match bound.side {
                ir::Side::Lower => lower.push(sum),
                ir::Side::Upper => upper.push(sum),
            }
        }
        Step::Range { probe: Probe { access, index, is_packed: false }, lower, upper }
    }

    fn access_path(&mut self, position: usize) -> AccessPath {
        let Atom { table, arguments } = self.atom(position);
        let columns: Vec<u32> =
            (0..arguments.len() as u32).filter(|&column| self.is_known(&arguments[column as usize])).collect();
        let rows = self.group_size(*table, &columns);
        let mut path = AccessPath { position, columns, range: None, expected_rows: rows };
        if rows <= FEW {
            return path;
        }
        for (column, argument) in arguments.iter().enumerate() {
            let Some(variable) = argument.as_var().filter(|variable| !self.is_bound[variable.index()]) else {
                continue;
            };
            let mut found: Vec<Bound> =
                self.comparisons.iter().flat_map(|&literal| bounds(literal, variable)).collect();
            found.retain(|bound| bound.sum.iter().all(|term| self.is_known(&term.value)));
            let expected_rows = if is_closed(&found) { rows.sqrt().min(FEW) } else { rows / 2.0 };
            if !found.is_empty() && expected_rows < path.expected_rows {
                path = AccessPath { range: Some((column, found)), expected_rows, ..path };
            }
        }
        path
    }

    /// How many rows agree in `columns` with a typical row. Large groups weigh more, as they are met more often.
    fn group_size(&mut self, id: TableId, columns: &[u32]) -> f64 {
        let table = &self.tables[id.index()];
        let stored = table.rows.len() as f64;
        if columns.is_empty() {
            // A cross product comes last even while the tables are small.
            return if stored > 1.0 { stored + FEW } else { 1.0 };
        }
        *self.group_sizes.entry((id, columns.to_vec())).or_insert_with(|| {
            // The share of the sample's pairs that agree estimates the chance that another row agrees with a given one.
            let mut keys: Vec<Key> = table.sample(SAMPLE).map(|row| Key::of_part(row, columns)).collect();
            keys.sort_unstable();
            let pairs = |count: usize| (count * count.saturating_sub(1)) as f64;
            let agreeing: f64 = keys.chunk_by(|a, b| a == b).map(|group| pairs(group.len())).sum();
            1.0 + (stored - 1.0).max(0.0) * agreeing / pairs(keys.len()).max(1.0)
        })
    }
}
