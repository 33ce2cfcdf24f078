//! The programs that the property tests generate, and their text.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use tidelog::Value;

use crate::replay::{Event, replay};

/// Data values are `0..VALUES`.
pub const VALUES: i64 = 3;

pub type Fact = (&'static str, Vec<i64>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variable {
    pub id: usize,
    pub is_tick: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Term {
    Int(i64),
    /// Plus a constant.
    Variable(Variable, i64),
    Now(i64),
    Blank,
}

#[derive(Clone, Debug)]
pub enum Window {
    Range { back: i64, ahead: i64, step: i64 },
    Tumble { size: i64, step: i64 },
    Each { size: i64, step: i64 },
    Past,
    Future,
    All,
    Rows { count: usize, of: Option<&'static str>, by_first: bool },
}

#[derive(Clone, Debug)]
pub enum Formula {
    Atom(&'static str, Vec<Term>),
    /// An atom of a declared relation that is written with the names of its columns, the last first.
    Named(&'static str, Vec<Term>),
    Compare(Term, &'static str, Term),
    /// With the variables of its place.
    Not(Vec<Variable>, Box<Formula>),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Some(Box<Formula>),
    Always(Box<Formula>),
    At(Term, Box<Formula>),
    Window(Window, Box<Formula>),
    Aggregate {
        function: &'static str,
        terms: Vec<Term>,
        locals: Vec<Variable>,
        condition: Box<Formula>,
        comparison: &'static str,
        bound: Term,
    },
    /// `RESULT = #STATISTIC { TERMS : CONDITION }`, or another comparison.
    Statistic {
        statistic: Statistic,
        terms: Vec<Term>,
        locals: Vec<Variable>,
        condition: Box<Formula>,
        comparison: &'static str,
        /// One term, unless a ranking has longer tuples.
        result: Vec<Term>,
    },
    /// `LITERAL : CONDITION`.
    Conditional(Box<Element>),
    /// `LOWER { LITERAL : CONDITION; … } UPPER`.
    Literals(Braces),
    /// `A < B <= C`, with any comparisons.
    Chain([Term; 3], [&'static str; 2]),
}

#[derive(Clone, Copy, Debug)]
pub enum Statistic {
    Quantile { percent: usize },
    Median,
    Stddev,
    Top(usize),
    Bottom(usize),
}

/// `TERMS : LITERAL : CONDITION`. Only an aggregate in a head has the terms.
#[derive(Clone, Debug)]
pub struct Element {
    pub locals: Vec<Variable>,
    pub terms: Vec<Term>,
    pub literal: Formula,
    pub condition: Formula,
}

/// Elements between bounds that have no comparison.
#[derive(Clone, Debug)]
pub struct Braces {
    /// `None` if literals are counted.
    pub function: Option<&'static str>,
    pub lower: Option<Term>,
    pub elements: Vec<Element>,
    pub upper: Option<Term>,
}

#[derive(Clone, Debug)]
pub enum Head {
    None,
    /// With the rule's prefix, which may be empty.
    Formula(&'static str, Formula),
    Choice(Option<i64>, Vec<Formula>, Option<i64>),
    /// `ATOM : CONDITION | …`.
    Conditional(Vec<Element>),
    Aggregate(Braces),
    /// The tuple of a weak constraint.
    Cost {
        weight: Term,
        priority: Term,
        terms: Vec<Term>,
    },
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub head: Head,
    pub body: Formula,
    pub variables: Vec<Variable>,
    /// Rules are evaluated in the order of this number.
    pub stratum: usize,
}

/// A program with its input.
#[derive(Clone, Debug)]
pub struct Case {
    pub rules: Vec<Rule>,
    pub first: i64,
    pub last: i64,
    /// The timeline ends at `last`.
    pub ends: bool,
    /// The facts of the input `k`.
    pub known: Vec<i64>,
    pub stream: Vec<(i64, Fact)>,
    /// The first contents of the table `t`.
    pub listed: Vec<i64>,
    /// Its changes in the order of their arrival, each with its tick and whether it adds.
    pub changes: Vec<(i64, bool, i64)>,
    /// Relations of two columns, each with `least` or `greatest`.
    pub extremes: Vec<(&'static str, &'static str)>,
    pub shown: Vec<&'static str>,
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn show((name, values): &Fact) -> String {
    if values.is_empty() { name.to_string() } else { format!("{name}({})", join(values, ",")) }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (base, shift) = match self {
            Term::Int(int) => return write!(f, "{int}"),
            Term::Blank => return write!(f, "_"),
            Term::Variable(variable, shift) => {
                (format!("{}{}", if variable.is_tick { "T" } else { "X" }, variable.id), shift)
            }
            Term::Now(shift) => ("now".to_string(), shift),
        };
        if *shift == 0 { write!(f, "{base}") } else { write!(f, "({base}{shift:+})") }
    }
}

impl Display for Window {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Window::Range { back, ahead, step } => write!(f, "[range {back} ahead {ahead} step {step}]"),
            Window::Tumble { size, step } if size == step => write!(f, "[tumble {size}]"),
            Window::Tumble { size, step } => write!(f, "[tumble {size} step {step}]"),
            Window::Each { size, step } if size == step => write!(f, "[each {size}]"),
            Window::Each { size, step } => write!(f, "[each {size} step {step}]"),
            Window::Past => write!(f, "[past]"),
            Window::Future => write!(f, "[future]"),
            Window::All => write!(f, "[all]"),
            Window::Rows { count, of: None, .. } => write!(f, "[rows {count}]"),
            Window::Rows { count, of: Some(of), by_first } => {
                write!(f, "[rows {count} of {of}{}]", if *by_first { " by x" } else { "" })
            }
        }
    }
}

impl Display for Statistic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Statistic::Quantile { percent } => write!(f, "#quantile({}.{:02})", percent / 100, percent % 100),
            Statistic::Median => write!(f, "#median"),
            Statistic::Stddev => write!(f, "#stddev"),
            Statistic::Top(count) => write!(f, "#top({count})"),
            Statistic::Bottom(count) => write!(f, "#bottom({count})"),
        }
    }
}

impl Display for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Formula::Atom(name, terms) if terms.is_empty() => write!(f, "{name}"),
            Formula::Atom(name, terms) => write!(f, "{name}({})", join(terms, ", ")),
            Formula::Named(name, terms) => {
                let columns = ["x", "y"].iter().zip(terms).rev().filter(|(_, term)| !matches!(term, Term::Blank));
                write!(f, "{name}({})", join(columns.map(|(column, term)| format!("{column}: {term}")), ", "))
            }
            Formula::Compare(left, comparison, right) => write!(f, "{left} {comparison} {right}"),
            Formula::Not(_, inner) => write!(f, "not {inner}"),
            Formula::And(parts) => write!(f, "({})", join(parts, ", ")),
            Formula::Or(parts) => write!(f, "({})", join(parts, " or ")),
            Formula::Some(inner) => write!(f, "some {inner}"),
            Formula::Always(inner) => write!(f, "always {inner}"),
            Formula::At(tick, inner) => write!(f, "@{tick} {inner}"),
            Formula::Window(window, inner) => write!(f, "{window} {inner}"),
            Formula::Aggregate { function, terms, condition, comparison, bound, .. } => {
                write!(f, "#{function} {{ {} : {condition} }} {comparison} {bound}", join(terms, ", "))
            }
            Formula::Statistic { statistic, terms, condition, comparison, result, .. } => {
                write!(f, "({}) {comparison} {statistic} {{ {} : {condition} }}", join(result, ", "), join(terms, ", "))
            }
            Formula::Conditional(element) => write!(f, "({element})"),
            Formula::Literals(braces) => write!(f, "{braces}"),
            Formula::Chain([a, b, c], [first, second]) => write!(f, "{a} {first} {b} {second} {c}"),
        }
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.terms.is_empty() {
            write!(f, "{} : ", join(&self.terms, ", "))?;
        }
        write!(f, "{} : {}", self.literal, self.condition)
    }
}

impl Display for Braces {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = self.function.map_or(String::new(), |function| format!("#{function}"));
        write!(f, "{} {function} {{ {} }} {}", join(self.lower, ""), join(&self.elements, "; "), join(self.upper, ""))
    }
}

impl Display for Case {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let last = if self.ends { self.last.to_string() } else { " ".to_string() };
        writeln!(
            f,
            "#timeline {}..{last}.\nstream p(x). stream q(x). stream r(x, y). stream s. input k(x).",
            self.first
        )?;
        if !self.changes.is_empty() {
            writeln!(f, "table t(x).")?;
        }
        for (name, extreme) in &self.extremes {
            writeln!(f, "#{extreme} {name}/2.")?;
        }
        for Rule { head, body, .. } in &self.rules {
            let head = match head {
                Head::None => String::new(),
                Head::Cost { weight, priority, terms } => {
                    let terms = join(terms.iter().map(|term| format!(", {term}")), "");
                    writeln!(f, ":~ {body}. [{weight}@{priority}{terms}]")?;
                    continue;
                }
                Head::Formula(prefix, head) => format!("{prefix} {head}"),
                Head::Conditional(elements) => join(elements, " | "),
                Head::Aggregate(braces) => braces.to_string(),
                Head::Choice(lower, atoms, upper) => {
                    format!("{} {{ {} }} {}", join(lower, ""), join(atoms, "; "), join(upper, ""))
                }
            };
            writeln!(f, "{head} :- {body}.")?;
        }
        self.shown.iter().try_for_each(|name| writeln!(f, "#show {name}."))
    }
}

impl Case {
    /// The facts that come before the first tick.
    fn given(&self) -> Vec<Fact> {
        let known = self.known.iter().map(|&value| ("k", vec![value]));
        known.chain(self.listed.iter().map(|&value| ("t", vec![value]))).collect()
    }

    fn events(&self) -> Vec<Event> {
        let event = |tick, adds, relation, values: &[i64]| Event {
            tick,
            adds,
            relation,
            values: values.iter().map(|&value| Value::Int(value)).collect(),
        };
        let facts = self.stream.iter().map(|(tick, (name, values))| event(*tick, true, *name, values));
        let changes = self.changes.iter().map(|&(tick, adds, value)| event(tick, adds, "t", &[value]));
        let mut events: Vec<Event> = facts.chain(changes).collect();
        events.sort_by_key(|event| event.tick);
        events
    }

    pub fn input(&self) -> String {
        let given = join(self.given().iter().map(|fact| format!("{}. ", show(fact))), "");
        format!("{given}{} @{}.", join(self.events(), " "), self.last)
    }

    /// For each tick, whether the engine finds an answer, and what it shows; `None` if the checker refuses the program.
    pub fn run(&self) -> Option<Vec<(bool, BTreeSet<String>)>> {
        let mut reasoner = tidelog::Reasoner::new(&tidelog::Program::compile(&self.to_string()).ok()?);
        for (name, values) in self.given() {
            reasoner.add(name, &[values[0].into()]).unwrap();
        }
        let seed = self.stream.len() as u64 + self.to_string().len() as u64;
        let ticks = replay(reasoner, &self.events(), self.first..=self.last, seed);
        Some(ticks.into_iter().map(|(has_answer, facts)| (has_answer, facts.into_keys().collect())).collect())
    }
}
