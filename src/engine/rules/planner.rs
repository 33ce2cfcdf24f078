//! Orders the literals of a rule, greedily: tests as soon as they can be made, then the atom that is expected to give
//! the fewest rows. The expectation comes from a sample of each table, so the order in the text does not matter.

use hashbrown::HashMap;

use super::bounds::{Terms, bounds};
use super::code::{Code, Register};
use super::plan::{Access, Pattern, Plan, Probe, Side, Step, Sum};
use crate::ir::{Atom, Before, Expr, Literal, Moment, Rule, TableId, Var};
use crate::store::{Interner, Key, Support, Table, Word};
use crate::value::Comparison;

const SAMPLE: usize = 512;
/// With no more rows than this for a key, comparing each is quicker than an ordered index.
const FEW: f64 = 12.0;
/// Each step is the best of so many literals, which keeps planning a very long body quick.
const CANDIDATES: usize = 16;

pub struct Planner<'a> {
    rule: &'a Rule,
    tables: &'a mut [Table],
    interner: &'a mut Interner,
    is_inner: &'a dyn Fn(TableId) -> bool,
    /// The position of the literal whose row is given.
    driver: Option<usize>,
    registers: Vec<Word>,
    is_bound: Vec<bool>,
    pending: Vec<usize>,
    comparisons: Vec<&'a Literal>,
    steps: Vec<Step>,
    has_ranks: bool,
    group_sizes: HashMap<(TableId, Vec<u32>), f64>,
}

/// A way to go through the rows of an atom.
struct Way {
    position: usize,
    columns: Vec<u32>,
    range: Option<(usize, Vec<(bool, Terms)>)>,
    rows: f64,
}

impl<'a> Planner<'a> {
    pub fn plan(
        rule: &'a Rule,
        driver: Option<usize>,
        tables: &'a mut [Table],
        interner: &'a mut Interner,
        is_inner: &'a dyn Fn(TableId) -> bool,
    ) -> Plan {
        let variables = rule.variable_count();
        let (registers, is_bound) = (vec![Word::NULL; variables], vec![false; variables]);
        let pending = (0..rule.body.len()).filter(|&position| Some(position) != driver).collect();
        let (steps, has_ranks, group_sizes) = Default::default();
        let mut planner = Planner {
            rule,
            tables,
            interner,
            is_inner,
            driver,
            registers,
            is_bound,
            pending,
            comparisons: rule.body.iter().filter(|literal| literal.atom().is_none()).collect(),
            steps,
            has_ranks,
            group_sizes,
        };
        driver.into_iter().for_each(|position| planner.push(|planner| Step::Given(planner.access(position, &[]))));
        while !planner.pending.is_empty() {
            if !planner.take_ready(false) && !planner.take_generator() {
                assert!(planner.take_ready(true), "lowering gives only rules that bind their variables");
            }
        }
        planner.push(|planner| Step::Head(rule.head.iter().map(|expr| planner.register_for(expr)).collect()));
        let rank = planner.has_ranks.then(|| planner.new_register(Word::NULL));
        Plan::new(planner.registers, rank, planner.steps)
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
            Expr::Compound(name, parts) => {
                Code::Compound(name.clone(), parts.iter().map(|part| self.code(part)).collect())
            }
            Expr::Call(function, parts) => Code::Call(*function, parts.iter().map(|part| self.code(part)).collect()),
            Expr::Chain(first, rest) => Code::Chain(
                Box::new(self.code(first)),
                rest.iter().map(|(operator, next)| (*operator, self.code(next))).collect(),
            ),
        }
    }

    /// Binds the atom's variables. The columns in `key` are taken care of by whatever finds its rows.
    fn access(&mut self, position: usize, key: &[u32]) -> Access {
        let Atom { table, arguments } = self.atom(position);
        let is_inner = (self.is_inner)(*table);
        let side = match (is_inner, Some(position) < self.driver) {
            (false, true) => Side::OuterBefore,
            (false, false) => Side::OuterAfter,
            (true, true) => Side::InnerBefore,
            (true, false) => Side::InnerAfter,
        };
        let is_ranked = is_inner
            && self.tables[table.index()].support() == Support::Ranked
            && self.rule.body[position].as_atom().is_some();
        self.has_ranks |= is_ranked;
        let mut access =
            Access { table: *table, side, is_ranked, key: Vec::new(), binds: Vec::new(), checks: Vec::new() };
        for (column, argument) in arguments.iter().enumerate() {
            let register = self.register_for(argument);
            match argument.as_var() {
                _ if key.contains(&(column as u32)) => access.key.push(register),
                Some(variable) if !std::mem::replace(&mut self.is_bound[variable.index()], true) => {
                    access.binds.push((column as u32, register))
                }
                _ => access.checks.push((column as u32, register)),
            }
        }
        access
    }

    fn whole_row(&mut self, position: usize) -> Access {
        self.tables[self.atom(position).table.index()].hash_all();
        self.access(position, &(0..self.atom(position).arguments.len() as u32).collect::<Vec<_>>())
    }

    /// Takes the best literal that gives at most one way on. A value that only the head needs waits for `last`.
    fn take_ready(&mut self, last: bool) -> bool {
        let cost = |position: usize| {
            let literal = &self.rule.body[position];
            let is_test = match literal {
                Literal::Atom(atom) | Literal::Absent(atom) => {
                    atom.arguments.iter().all(|argument| self.is_known(argument))
                }
                _ => literal.variables().iter().all(|variable| self.is_bound[variable.index()]),
            };
            let calls = || literal.expressions().iter().any(|expr| matches!(expr, Expr::Call(..)));
            match literal {
                Literal::Atom(atom) | Literal::Absent(atom) if is_test => {
                    Some((1, self.tables[atom.table.index()].len()))
                }
                _ if is_test => Some((2 * usize::from(calls()), 0)),
                Literal::Compare(left, Comparison::Equal, right) => {
                    let target = [(left, right), (right, left)]
                        .into_iter()
                        .find(|(target, source)| target.is_pattern() && self.is_known(source))?
                        .0;
                    let is_read = |other: &usize| {
                        *other != position
                            && self.rule.body[*other].variables().iter().any(|read| target.variables().contains(read))
                    };
                    (last || target.as_var().is_none() || self.pending.iter().any(is_read)).then_some((3, 0))
                }
                _ => None,
            }
        };
        let Some((_, at)) = self
            .pending
            .iter()
            .enumerate()
            .filter_map(|(at, &position)| Some((cost(position)?, at)))
            .take(CANDIDATES)
            .min()
        else {
            return false;
        };
        let position = self.pending.remove(at);
        match &self.rule.body[position] {
            Literal::Atom(_) => self.push(|planner| Step::Present(planner.whole_row(position))),
            Literal::Absent(_) => self.push(|planner| Step::Absent(planner.whole_row(position))),
            Literal::Test(expr) => drop(self.register_for(expr)),
            Literal::Before(Before(early, late)) => {
                self.compare(&Expr::Moment(early.clone()), Comparison::LessOrEqual, &Expr::Moment(late.clone()))
            }
            Literal::Within(each, low, high) => {
                self.push(|planner| Step::IsWithin(each.0, planner.code(low), planner.code(high)));
            }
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
                self.steps.extend(moment.variable().map(|variable| Step::Assign(variable.0, Code::Moment(undone))));
            }
            _ => self.push(|planner| Step::Match(planner.code(source), planner.pattern(target))),
        }
        target.variables().iter().for_each(|variable| self.is_bound[variable.index()] = true);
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

    /// Takes the atom or the interval that is expected to give the fewest ways on.
    fn take_generator(&mut self) -> bool {
        let mut atoms: Vec<usize> =
            self.pending.iter().copied().filter(|&position| self.rule.body[position].as_atom().is_some()).collect();
        if atoms.len() > CANDIDATES {
            let is_joined = |position: &usize| self.atom(*position).variables().any(|own| self.is_bound[own.index()]);
            let (joined, others): (Vec<usize>, Vec<usize>) = atoms.iter().partition(|position| is_joined(position));
            atoms = joined.into_iter().chain(others).take(CANDIDATES).collect();
        }
        let mut ways: Vec<Way> = atoms.into_iter().map(|position| self.way(position)).collect();
        ways.sort_by(|a, b| {
            a.rows.total_cmp(&b.rows).then_with(|| self.atom(a.position).table.cmp(&self.atom(b.position).table))
        });
        let interval = self.pending.iter().enumerate().find_map(|(at, &position)| match &self.rule.body[position] {
            Literal::Within(each, low, high) if self.is_known(low) && self.is_known(high) => {
                Some((at, *each, low, high))
            }
            _ => None,
        });
        // An interval may be huge, so it goes last, unless it only leads to the rows of a table that has no other key.
        let is_reached = |each: Var| ways.iter().any(|way| self.atom(way.position).variables().any(|own| own == each));
        if let Some((at, each, low, high)) = interval.filter(|interval| {
            !is_reached(interval.1) && ways.first().is_none_or(|way| way.rows > FEW && way.columns.is_empty())
        }) {
            self.pending.remove(at);
            self.push(|planner| Step::Within(each.0, planner.code(low), planner.code(high)));
            self.is_bound[each.index()] = true;
            return true;
        }
        let Some(best) = ways.first() else { return false };
        let unbound = |way: &Way| -> std::collections::BTreeSet<Var> {
            self.atom(way.position).variables().filter(|own| !self.is_bound[own.index()]).collect()
        };
        let rival = ways[1..]
            .iter()
            .find(|way| best.range.is_none() && !way.columns.is_empty() && unbound(way) == unbound(best));
        self.pending
            .retain(|&position| position != best.position && rival.is_none_or(|rival| rival.position != position));
        self.push(|planner| match (&best.range, rival) {
            (Some((column, bounds)), _) => planner.range(best, *column, bounds),
            (None, None) => Step::Probe(planner.probe(best)),
            (None, Some(rival)) => {
                let before = planner.is_bound.clone();
                let first = (planner.probe(best), planner.whole_row(rival.position));
                planner.is_bound = before;
                Step::Shorter(Box::new([first, (planner.probe(rival), planner.whole_row(best.position))]))
            }
        });
        true
    }

    fn probe(&mut self, way: &Way) -> Probe {
        let mut access = self.access(way.position, &way.columns);
        let table = &mut self.tables[access.table.index()];
        if table.support() != Support::Fixed {
            return Probe { index: table.hash_index(&way.columns), access, is_packed: false };
        }
        for (column, _) in access.binds.iter_mut().chain(&mut access.checks) {
            *column -= way.columns.iter().filter(|key| *key < column).count() as u32;
        }
        Probe { index: table.packed_index(&way.columns), access, is_packed: true }
    }

    fn range(&mut self, way: &Way, column: usize, bounds: &[(bool, Terms)]) -> Step {
        let mut access = self.access(way.position, &way.columns);
        access.checks.extend(way.columns.iter().copied().zip(access.key.clone()));
        let index = self.tables[access.table.index()].ordered_index(&way.columns, column, self.interner);
        let [lower, upper] = [true, false].map(|side| {
            let sums = bounds.iter().filter(|(is_lower, _)| *is_lower == side);
            sums.map(|(_, terms)| terms.iter().map(|(is_subtracted, term)| (*is_subtracted, self.code(term))).collect())
                .collect::<Vec<Sum>>()
        });
        Step::Range { probe: Probe { access, index, is_packed: false }, lower, upper }
    }

    fn way(&mut self, position: usize) -> Way {
        let Atom { table, arguments } = self.atom(position);
        let columns: Vec<u32> =
            (0..arguments.len() as u32).filter(|&column| self.is_known(&arguments[column as usize])).collect();
        let rows = self.group_size(*table, &columns);
        let mut way = Way { position, columns, range: None, rows };
        for (column, variable) in
            arguments.iter().enumerate().filter_map(|(column, argument)| Some((column, argument.as_var()?)))
        {
            if rows <= FEW || self.is_bound[variable.index()] {
                continue;
            }
            let mut found: Vec<_> =
                self.comparisons.iter().flat_map(|&comparison| bounds(comparison, variable)).collect();
            found.retain(|(_, terms)| terms.iter().all(|(_, term)| self.is_known(term)));
            let is_closed = [true, false].iter().all(|side| found.iter().any(|(is_lower, _)| is_lower == side));
            let expected = if is_closed { rows.sqrt().min(FEW) } else { rows / 2.0 };
            if !found.is_empty() && expected < way.rows {
                (way.range, way.rows) = (Some((column, found)), expected);
            }
        }
        way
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
            let mut keys: Vec<Key> = table.sample(SAMPLE).map(|row| Key::of_part(row, columns)).collect();
            keys.sort_unstable();
            let pairs = |count: usize| (count * count.saturating_sub(1)) as f64;
            let agreeing: f64 = keys.chunk_by(|a, b| a == b).map(|group| pairs(group.len())).sum();
            1.0 + (stored - 1.0).max(0.0) * agreeing / pairs(keys.len()).max(1.0)
        })
    }
}
