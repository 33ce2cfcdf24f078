//! The checked program: what `check` hands to lowering, the readers and the analyses.
//!
//! Includes, templates, constants, pools and `->` are gone, every name is resolved, and every variable has one place.

mod canonical;
mod claims;
mod formula;
mod reach;
mod term;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use canonical::Canonical;
pub use claims::{Claim, ClaimKind, Claims, View};
pub use formula::{Aggregate, Atom, Element, Formula, Polarity, Shape, Window};
use indexmap::IndexMap;
pub use reach::Reach;
pub use term::{Scope, Term, VariableId};

use crate::diagnostic::{Origin, Place, Span};
use crate::value::{Clock, Comparison, Tick, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct RelationId(pub u32);

impl RelationId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The name of [`Program::costs`].
pub const COSTS: &str = "cost#";
/// Ends the name of a relation that holds what `#show TERM : BODY` shows. Alone, it names the one for all terms that
/// are not written like an atom; its one column is printed without a name around it.
pub const SHOWN_TERMS: &str = "#show";

/// One reasoner: a `.lars` file, or a node of a network.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub relations: Vec<Relation>,
    pub rules: Vec<Rule>,
    /// Ground facts in the order of the text. Those of streams have a tick, and so do the changes to tables. The others
    /// of tables and memory are their first contents.
    pub facts: Vec<Fact>,
    pub timeline: Option<Timeline>,
    pub clock: Option<Clock>,
    pub shown: Vec<Shown>,
    /// The hidden relation that weak constraints, `#minimize` and `#maximize` fill by ordinary rules and facts. Its
    /// columns are the weight (negated for `#maximize`), the priority, and the rest of the tuple as one value. A row
    /// whose weight or priority is no int costs nothing.
    pub costs: Option<RelationId>,
    /// No stream, state, `#timeline`, `now` or temporal operator.
    pub timeless: bool,
    pub tests: Vec<Test>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeline {
    pub first: Tick,
    pub last: Option<Tick>,
}

#[derive(Clone, Debug)]
pub struct Relation {
    /// Starts with `-` for strong negation. A relation private to a template has `#` and a number after its name,
    /// and one that the checker adds has `#` and no number.
    pub name: Arc<str>,
    /// Columns without a declaration are called `c1`, `c2`, ….
    pub columns: Vec<Column>,
    pub kind: Kind,
    /// The declaration, else the first head, else the first mention.
    pub place: Place,
    /// How to read a table, for `stream`, `input` and `table` relations.
    pub mapping: Option<Arc<Mapping>>,
    /// Of the facts that differ only in the last column, just one holds. Such a relation has a column, is derived,
    /// background or undefined, has plain heads, and does not depend on the solver.
    pub keeps: Option<Extreme>,
    /// Some head may put its facts at other ticks than the evaluation tick.
    pub placed: bool,
    /// Its rules are not stratified, so the solver decides its facts.
    pub guessed: bool,
    /// Relations that depend on each other share this number, and others that they depend on have a lower one.
    pub stratum: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extreme {
    Least,
    Greatest,
}

impl Extreme {
    pub fn name(self) -> &'static str {
        if self == Extreme::Least { "least" } else { "greatest" }
    }
}

/// The last cell of a change to a table, which adds its fact or removes it.
pub const ADDED: i64 = 1;
pub const REMOVED: i64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Stream,
    Input,
    /// Changed from outside. A change has a tick, and after its columns one more cell, [`ADDED`] or [`REMOVED`]. A fact
    /// of the first contents has neither.
    Table,
    Background,
    /// Read, but without a declaration or a rule: empty background.
    Undefined,
    Derived,
    Recorded,
    Memory,
    Output,
    Message,
    /// Holds the answers to a [`Question`].
    Question,
}

impl Kind {
    /// Whether its facts hold at every time and in every window.
    pub fn is_background(self) -> bool {
        matches!(self, Kind::Input | Kind::Background | Kind::Undefined)
    }

    /// Whether its facts are read from the inputs.
    pub fn is_external(self) -> bool {
        matches!(self, Kind::Stream | Kind::Input | Kind::Table)
    }

    /// Whether a declaration names its columns.
    pub fn is_declared(self) -> bool {
        self.is_external() || self == Kind::Message
    }

    pub fn describe(self) -> &'static str {
        match self {
            Kind::Stream => "a stream",
            Kind::Input => "an input",
            Kind::Table => "a table",
            Kind::Background => "background",
            Kind::Undefined => "undefined",
            Kind::Derived => "derived",
            Kind::Recorded => "recorded",
            Kind::Memory => "memory",
            Kind::Output => "an output",
            Kind::Message => "a message",
            Kind::Question => "a question",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: Arc<str>,
    /// As declared, or as it flows through the rules.
    pub type_: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int,
    Float,
    Text,
    Time,
    Any,
}

impl Type {
    pub const ALL: [Type; 5] = [Type::Int, Type::Float, Type::Text, Type::Time, Type::Any];

    pub fn name(self) -> &'static str {
        ["int", "float", "text", "time", "any"][self as usize]
    }

    /// `value` as a column of this type holds it, or `None` if it does not fit. An int fits a float column.
    pub fn fit(self, value: Value) -> Option<Value> {
        match (self, value) {
            (Type::Float, Value::Int(int)) => Value::float(int as f64),
            (Type::Any, value)
            | (_, value @ Value::Null)
            | (Type::Int | Type::Time, value @ Value::Int(_))
            | (Type::Float, value @ Value::Float(_))
            | (Type::Text, value @ Value::Text(_)) => Some(value),
            _ => None,
        }
    }
}

/// How a declaration reads the rows of a table. In its terms, variable `i` stands for `sources[i]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub sources: Vec<Source>,
    pub columns: Vec<Term>,
    /// The regex after `match`, whose named groups are the columns of a raw log.
    pub pattern: Option<Arc<str>>,
    pub at: Option<Term>,
    /// Made of comparisons, tests, `And`, `Or` and `Not`.
    pub filter: Option<Formula>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A bare name, or the text in `#column("…")`.
    Column(Arc<str>),
    Row,
    /// `#id`: the row's number, made distinct across the files of its relation.
    Id,
    File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    pub relation: RelationId,
    pub tick: Option<Tick>,
    pub values: Vec<Value>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Shown {
    pub relation: RelationId,
    /// The names for output. Only a column that `#show` marks as `time` has a type other than `any`.
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub effect: Effect,
    pub head: Head,
    pub body: Formula,
    pub variables: Vec<Variable>,
    /// What the spans in the rule count from.
    pub origin: Origin,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Plain,
    Record,
    Insert,
    Delete,
    Output,
    /// With the addressee.
    Send(Term),
    /// Judged in the chosen answer, like the four before it, but changes nothing: a question, or a `query` rule.
    Ask,
}

impl Effect {
    /// Whether the rule helps to decide the answer, rather than being judged in it.
    pub fn shapes_answer(&self) -> bool {
        matches!(self, Effect::Plain | Effect::Record)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    /// A constraint.
    None,
    Formula(Formula),
    /// Each bound reads "the number of chosen atoms COMPARISON term".
    Choice {
        options: Vec<Choice>,
        bounds: Vec<(Comparison, Term)>,
    },
    /// A disjunction with conditional literals: an instance of some option holds, and so does its condition.
    Conditional(Vec<Choice>),
}

impl Head {
    /// The elements of a choice, or the sides of a conditional head.
    pub fn options(&self) -> &[Choice] {
        match self {
            Head::Choice { options, .. } | Head::Conditional(options) => options,
            Head::None | Head::Formula(_) => &[],
        }
    }

    pub fn options_mut(&mut self) -> &mut [Choice] {
        match self {
            Head::Choice { options, .. } | Head::Conditional(options) => options,
            Head::None | Head::Formula(_) => &mut [],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// In a choice, always an atom. In a conditional head, whatever a head may be.
    pub atom: Formula,
    pub condition: Formula,
    pub locals: Vec<VariableId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// `_` for a blank, and empty for one that the checker adds, as for an interval.
    pub name: Arc<str>,
    /// Its first use.
    pub span: Span,
}

impl Variable {
    pub fn is_blank(&self) -> bool {
        &*self.name == "_"
    }

    pub fn is_named(&self) -> bool {
        !self.name.is_empty() && !self.is_blank()
    }
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: Arc<str>,
    pub place: Place,
    pub facts: Vec<Fact>,
    pub expectations: Vec<(Tick, Question)>,
}

/// A formula to judge in the chosen answer: `expect`, or a query of the REPL. See [`Program::ask`].
#[derive(Clone, Debug)]
pub struct Question {
    pub body: Formula,
    pub variables: Vec<Variable>,
    /// The variables whose values are wanted.
    pub columns: Vec<VariableId>,
    pub origin: Origin,
}

/// A `.tdn` file.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// In the order of first mention. Each has every message relation, and `id` and `all` with their facts.
    pub nodes: Vec<Node>,
    pub queries: Vec<Query>,
    pub claims: Claims,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: Arc<str>,
    pub program: Program,
    /// The first node with the same statements, if that is another. Only their `id` differs.
    pub twin: Option<usize>,
}

/// A `query` rule. The relation of each of its atoms is a position in `references`.
#[derive(Clone, Debug)]
pub struct Query {
    pub rule: Rule,
    pub references: Vec<Reference>,
}

/// A relation as a statement names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub node: Option<(Arc<str>, Span)>,
    pub name: Arc<str>,
    /// `None` after `rows … of`, and if it has `columns`.
    pub arity: Option<usize>,
    /// The column that each argument is for, if the atom names them.
    pub columns: Vec<(Arc<str>, Span)>,
    pub span: Span,
}

impl Relation {
    pub fn new(name: Arc<str>, arity: usize, kind: Kind, place: Place) -> Relation {
        let columns = (1..=arity).map(|at| Column { name: format!("c{at}").into(), type_: Type::Any }).collect();
        Relation { name, columns, kind, place, mapping: None, keeps: None, placed: false, guessed: false, stratum: 0 }
    }

    pub fn arity(&self) -> usize {
        self.columns.len()
    }

    pub fn is_private(&self) -> bool {
        self.name.contains('#')
    }

    /// Whether the checker made it up. Its columns have no types.
    pub fn is_implicit(&self) -> bool {
        self.name.split_once('#').is_some_and(|(_, mark)| !mark.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// The name as the text spells it.
    pub fn written_name(&self) -> &str {
        self.name.split_once('#').map_or(&self.name, |(name, _)| name)
    }
}

impl Rule {
    pub fn place(&self) -> Place {
        self.origin.place(self.span)
    }

    /// The head, if it is one plain atom.
    pub fn head_atom(&self) -> Option<&Atom> {
        if let Head::Formula(formula) = &self.head { formula.as_atom() } else { None }
    }

    /// The formulas that the rule makes true: its head, or the atoms of its choice.
    pub fn conclusions(&self) -> Vec<&Formula> {
        match &self.head {
            Head::None => Vec::new(),
            Head::Formula(formula) => vec![formula],
            head => head.options().iter().map(|option| &option.atom).collect(),
        }
    }

    /// The formulas that the rule reads: its body, and the conditions of its choice.
    pub fn premises(&self) -> Vec<&Formula> {
        [&self.body].into_iter().chain(self.head.options().iter().map(|option| &option.condition)).collect()
    }

    pub fn premises_mut(&mut self) -> Vec<&mut Formula> {
        let conditions = self.head.options_mut().iter_mut().map(|option| &mut option.condition);
        [&mut self.body].into_iter().chain(conditions).collect()
    }

    /// Visits the parts of the head, and then those of the body.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Formula)) {
        match &self.head {
            Head::None => {}
            Head::Formula(formula) => formula.visit(visit),
            Head::Choice { options, .. } | Head::Conditional(options) => {
                for option in options {
                    option.atom.visit(visit);
                    option.condition.visit(visit);
                }
            }
        }
        self.body.visit(visit);
    }

    pub fn formulas_mut(&mut self) -> Vec<&mut Formula> {
        let mut formulas = vec![&mut self.body];
        match &mut self.head {
            Head::None => {}
            Head::Formula(formula) => formulas.push(formula),
            Head::Choice { options, .. } | Head::Conditional(options) => {
                formulas.extend(options.iter_mut().flat_map(|option| [&mut option.atom, &mut option.condition]));
            }
        }
        formulas
    }

    /// The terms outside any formula: the bounds of a choice, and an addressee.
    pub fn outer_terms(&self) -> Vec<&Term> {
        match (&self.head, &self.effect) {
            (Head::Choice { bounds, .. }, _) => bounds.iter().map(|(_, term)| term).collect(),
            (_, Effect::Send(to)) => vec![to],
            _ => Vec::new(),
        }
    }

    /// Whether the head leaves nothing to choose: it has no choice, `or`, `some`, `not` or `->`.
    pub fn is_definite(&self) -> bool {
        let chooses = |part: &Formula| matches!(part.shape, Shape::Or(_) | Shape::Some(_) | Shape::Not { .. });
        matches!(self.head, Head::None | Head::Formula(_)) && !self.conclusions().iter().any(|head| head.any(&chooses))
    }

    /// Whether the rule has a temporal operator or `now`.
    pub fn is_temporal(&self) -> bool {
        self.premises().into_iter().chain(self.conclusions()).any(Formula::is_temporal)
            || self.outer_terms().into_iter().any(Term::uses_now)
    }
}

impl std::ops::Index<RelationId> for Program {
    type Output = Relation;

    fn index(&self, relation: RelationId) -> &Relation {
        &self.relations[relation.index()]
    }
}

impl Program {
    pub fn relation_ids(&self) -> impl Iterator<Item = RelationId> + use<> {
        (0..self.relations.len() as u32).map(RelationId)
    }

    pub fn find(&self, name: &str, arity: usize) -> Option<RelationId> {
        self.named(name).find(|&id| self[id].arity() == arity)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = RelationId> {
        self.relation_ids().filter(move |&id| &*self[id].name == name)
    }

    /// The priorities of [`Self::costs`] that are written as constants, the highest first.
    pub fn written_priorities(&self) -> Vec<i64> {
        let is_cost = |relation: RelationId| self.costs == Some(relation);
        let heads = self.rules.iter().filter_map(Rule::head_atom).filter(|head| is_cost(head.relation));
        let of_rules = heads.filter_map(|head| head.arguments[1].as_value());
        let of_facts = self.facts.iter().filter(|fact| is_cost(fact.relation)).map(|fact| &fact.values[1]);
        let priorities: BTreeSet<i64> = of_rules.chain(of_facts).filter_map(Value::as_int).collect();
        priorities.into_iter().rev().collect()
    }

    /// How many ticks after a tick must be complete before it can be evaluated; `None` if there is no bound.
    pub fn look_ahead(&self) -> Option<Tick> {
        let mut furthest = 0;
        for formula in self.rules.iter().flat_map(Rule::premises) {
            formula.visit(&mut |part| furthest = furthest.max(self.stream_reach(part).map_or(0, Reach::ahead)));
        }
        Tick::try_from(furthest).ok()
    }

    /// Where `formula` itself, not counting its parts, reads a stream: as an atom, or to cut a `rows` window.
    pub fn stream_reach(&self, formula: &Formula) -> Option<Reach> {
        match &formula.shape {
            Shape::Atom(atom) if self[atom.relation].kind == Kind::Stream => Some(atom.reach),
            Shape::Window(Window::Rows { reach, .. }, _) => Some(*reach),
            _ => None,
        }
    }

    /// The `stream` declarations that are missing for facts with a tick, such as `stream temp(c1, c2).`
    ///
    /// Without one, such a fact is a rule: it holds in each evaluation, but gives the timeline no tick.
    pub fn missing_streams(&self) -> Vec<String> {
        let mut is_timed_only: IndexMap<RelationId, bool> = IndexMap::new();
        for rule in &self.rules {
            for head in rule.conclusions() {
                let is_timed_fact = rule.body.conjuncts().iter().all(|part| matches!(part.shape, Shape::Within(..)))
                    && matches!(&head.shape, Shape::At(_, inner) if inner.as_atom().is_some());
                for (atom, ..) in head.atoms() {
                    *is_timed_only.entry(atom.relation).or_insert(true) &= is_timed_fact;
                }
            }
        }
        let mut declarations = Vec::new();
        for (id, is_timed_only) in is_timed_only {
            let relation = &self[id];
            if is_timed_only && !relation.is_private() && !relation.name.starts_with('-') {
                let columns: Vec<&str> = relation.columns.iter().map(|column| &*column.name).collect();
                let columns = if columns.is_empty() { String::new() } else { format!("({})", columns.join(", ")) };
                declarations.push(format!("stream {}{columns}.", relation.name));
            }
        }
        declarations
    }

    /// Adds a relation that holds, at each tick, the values of the question's columns for which it is true.
    pub fn ask(&mut self, question: Question) -> RelationId {
        let Question { body, variables, columns, origin } = question;
        let (relation, span) = (RelationId(self.relations.len() as u32), body.span);
        let mut answers = Relation::new("?".into(), columns.len(), Kind::Question, origin.place(span));
        answers.stratum = self.relations.len();
        self.relations.push(answers);
        let arguments = columns.into_iter().map(|variable| Term::Variable(variable, span)).collect();
        let head = Head::Formula(Formula::atom(relation, arguments, span));
        let mut rule = Rule { effect: Effect::Ask, head, body, variables, origin, span };
        rule.work_out_reach(self.clock.as_ref());
        self.rules.push(rule);
        relation
    }
}
