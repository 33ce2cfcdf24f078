//! Statements about an unknown input, on top of the SAT solver.
//!
//! A [`Symbol`] stands for an unknown value, and a [`Time`] for an unknown moment. Each statement about them (two
//! symbols are equal, an input holds a row of symbols, one time is not after another) is a propositional variable, made
//! when it is first asked for. The laws that tie those together are added only when a model breaks them, so
//! [`Logic::solve`] returns only models that describe a real input and a real order.

mod equality;
mod order;

use hashbrown::{HashMap, HashSet};
pub use order::Time;

use super::flat::{Atom, Flat, Literal, RelationId, Role, Rule, Term};
use super::world::{Binding, World};
use super::{Map, Row};
use crate::budget::LimitExceeded;
use crate::program::Type;
use crate::sat::{Lit, Solver};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub usize);

/// An atom over symbols.
pub type Pattern = (RelationId, Vec<Symbol>);

/// A statement about symbols, with the truth value that it must have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Equal(Symbol, Symbol, bool),
    /// About an input or a table.
    Holds(Pattern, bool),
}

/// A rule with a symbol for each variable.
#[derive(Clone, Default)]
pub struct Instance {
    pub conditions: Vec<Condition>,
    pub messages: Vec<Pattern>,
    /// The memory and output atoms, each with whether it is positive.
    pub state: Vec<(Pattern, bool)>,
}

pub struct Logic<'a> {
    pub flat: &'a Flat,
    pub solver: Solver,
    /// For each symbol, its value if it is a constant.
    values: Vec<Option<Value>>,
    constants: HashMap<Value, Symbol>,
    equalities: Map<(Symbol, Symbol), Lit>,
    /// For a symbol: it equals one of the constants that it has been compared with.
    is_constant: HashMap<Symbol, Lit>,
    /// The triples for which equality is known to be transitive.
    triangles: HashSet<[Symbol; 3]>,
    inputs: Map<Pattern, Lit>,
    tables: HashMap<Pattern, Lit>,
    /// The symbol fits a column of the type.
    fits: Map<(Symbol, Type), Lit>,
    /// No typed column holds null, and the messages that a run needs fit their types.
    pub without_nulls: Lit,
    order: order::Order,
}

/// A value for each symbol and a rank for each time.
pub struct Model {
    values: Vec<Value>,
    /// The first symbol with each value, or the constant.
    symbols: HashMap<Value, Symbol>,
    ranks: Vec<usize>,
}

impl Model {
    pub fn value(&self, symbol: Symbol) -> &Value {
        &self.values[symbol.0]
    }

    pub fn row(&self, symbols: &[Symbol]) -> Row {
        symbols.iter().map(|&symbol| self.value(symbol).clone()).collect()
    }
}

impl Condition {
    pub fn symbols(&self) -> Vec<Symbol> {
        match self {
            Condition::Equal(a, b, _) => vec![*a, *b],
            Condition::Holds((_, symbols), _) => symbols.clone(),
        }
    }

    pub fn negation(&self) -> Condition {
        match self.clone() {
            Condition::Equal(a, b, truth) => Condition::Equal(a, b, !truth),
            Condition::Holds(pattern, truth) => Condition::Holds(pattern, !truth),
        }
    }
}

impl<'a> Logic<'a> {
    pub fn new(flat: &'a Flat) -> Logic<'a> {
        let mut solver = Solver::new(&flat.budget);
        let without_nulls = solver.fresh();
        let (values, constants, equalities, is_constant, triangles, inputs, tables, fits, order) = Default::default();
        Logic {
            flat,
            solver,
            values,
            constants,
            equalities,
            is_constant,
            triangles,
            inputs,
            tables,
            fits,
            without_nulls,
            order,
        }
    }

    pub fn unknown(&mut self) -> Symbol {
        self.values.push(None);
        Symbol(self.values.len() - 1)
    }

    pub fn constant(&mut self, value: &Value) -> Symbol {
        *self.constants.entry(value.clone()).or_insert_with(|| {
            self.values.push(Some(value.clone()));
            Symbol(self.values.len() - 1)
        })
    }

    pub fn as_constant(&self, symbol: Symbol) -> Option<&Value> {
        self.values[symbol.0].as_ref()
    }

    /// Like [`Model::row`], also for constants that became symbols after the model was found.
    pub fn row(&self, symbols: &[Symbol], model: &Model) -> Row {
        symbols.iter().map(|&symbol| self.as_constant(symbol).unwrap_or_else(|| model.value(symbol)).clone()).collect()
    }

    pub fn is_true(&self, condition: &Condition, model: &Model, input: &World<'_>) -> bool {
        let row = self.row(&condition.symbols(), model);
        match condition {
            Condition::Equal(_, _, truth) => (row[0] == row[1]) == *truth,
            Condition::Holds((relation, _), truth) => input.is_given(*relation, &row) == *truth,
        }
    }

    /// Adds that no rule of `rules` derives `head`, as far as `model` shows otherwise. Returns whether one did.
    pub fn refute(
        &mut self,
        rules: &[Rule],
        head: &[Symbol],
        model: &Model,
        input: &World<'_>,
    ) -> Result<bool, LimitExceeded> {
        let mut is_derived = false;
        for rule in rules {
            if let Some(binding) = input.instance(rule, &self.row(head, model))? {
                let instance = self.lift(rule, head, &binding, model);
                let conditions = self.conditions(&instance);
                self.implies(conditions, self.solver.constant(false));
                is_derived = true;
            }
        }
        Ok(is_derived)
    }

    pub fn unknowns(&self) -> usize {
        self.values.len() - self.constants.len()
    }

    pub fn has_typed_columns(&self) -> bool {
        !self.fits.is_empty()
    }

    pub fn condition(&mut self, condition: &Condition) -> Lit {
        match condition {
            Condition::Equal(a, b, truth) => self.equal(*a, *b).signed(*truth),
            Condition::Holds(pattern, truth) if self.flat[pattern.0].role == Role::Table => {
                self.in_table(pattern).signed(*truth)
            }
            Condition::Holds(pattern, truth) => self.in_input(pattern).signed(*truth),
        }
    }

    pub fn conditions(&mut self, instance: &Instance) -> Vec<Lit> {
        instance.conditions.iter().map(|condition| self.condition(condition)).collect()
    }

    /// Adds: if all `premises` hold, so does `conclusion`.
    pub fn implies(&mut self, premises: impl IntoIterator<Item = Lit>, conclusion: Lit) {
        self.solver.add(premises.into_iter().map(|premise| !premise).chain([conclusion]));
    }

    /// Under [`Logic::without_nulls`], a message that is sent fits its types. Otherwise sending it would be an error.
    pub fn prefer_fitting(&mut self, is_sent: Lit, message: RelationId, symbols: &[Symbol]) {
        for (&symbol, &type_) in symbols.iter().zip(&self.flat[message].types).filter(|(_, type_)| **type_ != Type::Any)
        {
            let fits = self.fits(symbol, type_);
            self.implies([self.without_nulls, is_sent], fits);
        }
    }

    fn in_input(&mut self, pattern: &Pattern) -> Lit {
        if let Some(&known) = self.inputs.get(pattern) {
            return known;
        }
        let holds = self.solver.fresh();
        for (&symbol, &type_) in
            pattern.1.iter().zip(&self.flat[pattern.0].types).filter(|(_, type_)| **type_ != Type::Any)
        {
            let fits = self.fits(symbol, type_);
            self.implies([holds], fits);
        }
        self.inputs.insert(pattern.clone(), holds);
        holds
    }

    fn in_table(&mut self, pattern: &Pattern) -> Lit {
        if let Some(&known) = self.tables.get(pattern) {
            return known;
        }
        let mut rows = Vec::new();
        for row in self.flat[pattern.0].rows.rows() {
            let cells = || pattern.1.iter().zip(row.iter());
            if cells().all(|(&symbol, value)| self.as_constant(symbol).is_none_or(|constant| constant == value)) {
                let same: Vec<Lit> = cells().map(|(&symbol, value)| self.equals_value(symbol, value)).collect();
                rows.push(self.solver.and(same));
            }
        }
        let holds = self.solver.or(rows);
        self.tables.insert(pattern.clone(), holds);
        holds
    }

    /// The instance of `rule` whose head is `head`, and whose first message atoms are `read`.
    ///
    /// `rest` gives a symbol to each variable that those leave open.
    pub fn instance(
        &mut self,
        rule: &Rule,
        head: &[Symbol],
        read: &[&[Symbol]],
        mut rest: impl FnMut(&mut Self, usize) -> Symbol,
    ) -> Instance {
        let flat = self.flat;
        let is_message = |atom: &&Atom| flat[atom.relation].role == Role::Message;
        let fixed =
            [(&rule.head, head)].into_iter().chain(rule.positive().filter(is_message).zip(read.iter().copied()));
        let (mut instance, mut binding) = (Instance::default(), vec![None; rule.variables]);
        for (term, &symbol) in fixed.flat_map(|(atom, symbols)| atom.terms.iter().zip(symbols)) {
            let own = match term {
                Term::Variable(variable) => *binding[*variable].get_or_insert(symbol),
                Term::Value(value) => self.constant(value),
            };
            instance.conditions.extend((own != symbol).then_some(Condition::Equal(own, symbol, true)));
        }
        for literal in &rule.body {
            let symbol = |term: &Term| match term {
                Term::Variable(variable) => *binding[*variable].get_or_insert_with(|| rest(self, *variable)),
                Term::Value(value) => self.constant(value),
            };
            let symbols: Vec<Symbol> = literal.terms().iter().map(symbol).collect();
            let Some(&Atom { relation, .. }) = Literal::atom(literal) else {
                instance.conditions.push(Condition::Equal(symbols[0], symbols[1], false));
                continue;
            };
            match flat[relation].role {
                Role::Message => instance.messages.push((relation, symbols)),
                Role::Growing => instance.state.push(((relation, symbols), literal.is_positive())),
                _ => instance.conditions.push(Condition::Holds((relation, symbols), literal.is_positive())),
            }
        }
        instance
    }

    /// The instance over symbols that stands for one found in `model`.
    pub fn lift(&mut self, rule: &Rule, head: &[Symbol], binding: &Binding, model: &Model) -> Instance {
        self.instance(rule, head, &[], |logic, variable| {
            let value = binding[variable].as_ref().unwrap_or(&Value::Null);
            model.symbols.get(value).copied().unwrap_or_else(|| logic.constant(value))
        })
    }

    /// A model of all that was added, and of the laws of equality, types and order.
    pub fn solve(&mut self, assumptions: &[Lit]) -> Result<Option<Model>, LimitExceeded> {
        while self.solver.solve(assumptions)? {
            let (classes, ranks) = (self.classes(), self.ranks()?);
            if let (Some((values, symbols)), Some(ranks)) = (self.values_of(&classes), ranks) {
                return Ok(Some(Model { values, symbols, ranks }));
            }
        }
        Ok(None)
    }

    /// The input of `model`, cut down to constants and the values of `kept`.
    pub fn input(&self, model: &Model, kept: impl IntoIterator<Item = Symbol>) -> World<'a> {
        let kept: HashSet<&Value> = kept.into_iter().map(|symbol| model.value(symbol)).collect();
        let is_kept = |value: &Value| kept.contains(value) || self.constants.contains_key(value);
        let mut world = World::new(self.flat);
        for ((relation, symbols), _) in self.inputs.iter().filter(|(_, holds)| self.solver.value(**holds)) {
            let row = model.row(symbols);
            if row.iter().all(is_kept) {
                world.give(*relation, row);
            }
        }
        world
    }
}
