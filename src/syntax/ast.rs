//! Syntax trees. Terms and formulas share one tree, [`Expr`]; the checker tells them apart.
//!
//! Spans count from the start of the statement. Lists and operator chains are flat, and a tree that nests too deeply
//! is refused while it is built, so recursion over a tree cannot overflow the stack.

use std::sync::Arc;

use crate::budget::MAX_DEPTH;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::value::{Aggregator, Comparison, Operator};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: Arc<str>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    Rule(Rule),
    /// `@50.`
    Time(Expr),
    Declaration(Declaration),
    /// `#show.` has no relation.
    Show(Option<Show>),
    Const(Name, Expr),
    Include(Name),
    Timeline(Expr, Option<Expr>),
    Clock(Expr, Option<Name>),
    Allow(Name),
    Simple,
    Use(Use),
    Expect(Expr),
    /// `#minimize` or `#maximize`. A weak constraint is a `#minimize` with one element.
    Optimise(Direction, Vec<Cost>),
    Open(Block),
    Close,
    /// Plain facts that are left unparsed for now; see [`super::Piece::Facts`].
    Facts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Minimise,
    Maximise,
}

/// A tuple that an answer pays for wherever the body holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cost {
    pub tuple: Weighted,
    pub body: Option<Expr>,
    pub span: Span,
}

/// `WEIGHT@PRIORITY, TERMS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Weighted {
    pub weight: Expr,
    pub priority: Option<Expr>,
    pub terms: Vec<Expr>,
    pub span: Span,
}

impl Weighted {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.weight].into_iter().chain(&self.priority).chain(&self.terms)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Block {
    Nodes(Vec<Name>),
    Template(Name, Vec<Parameter>),
    Test(Name),
}

/// A relation if it has an arity, else a constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: Name,
    pub arity: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub module: Option<Name>,
    pub template: Name,
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Show {
    /// Starts with `-` for strong negation.
    pub relation: Name,
    pub arity: Option<usize>,
    pub columns: Option<Vec<Column>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    Stream,
    Input,
    Message,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub kind: Declared,
    pub name: Name,
    pub columns: Vec<Column>,
    /// `at TERM` and `where FORMULA`, by their opening word.
    pub clauses: Vec<(Name, Expr)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: Name,
    pub type_name: Option<Name>,
    pub source: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub prefix: Prefix,
    pub head: Head,
    pub body: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prefix {
    None,
    Record,
    Insert,
    Delete,
    Output,
    Send { to: Expr },
    Query,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    None,
    Formula(Expr),
    /// Each bound reads "the number of chosen atoms COMPARISON term".
    Choice {
        elements: Option<Expr>,
        bounds: Vec<(Comparison, Expr)>,
        span: Span,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expr {
    pub kind: Kind,
    pub span: Span,
    depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Comma,
    Semicolon,
    Colon,
    Bar,
    Or,
    Arrow,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The literals are kept as written, but text is unescaped.
    Int(Arc<str>),
    Float(Arc<str>),
    Duration(Arc<str>),
    Timestamp(Arc<str>),
    Text(Arc<str>),
    Null,
    Now,
    Blank,
    Variable(Arc<str>),
    /// `p`, `p(…)` or `x::p(…)`.
    Apply {
        node: Option<Name>,
        name: Name,
        arguments: Option<Box<Expr>>,
    },
    /// `#f` or `#f(…)`.
    Call(Name, Option<Box<Expr>>),
    Aggregate(Aggregator, Option<Box<Expr>>),
    Parens(Box<Expr>),
    Minus(Box<Expr>),
    Abs(Box<Expr>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Interval(Box<Expr>, Box<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Not(Box<Expr>),
    Some(Box<Expr>),
    Always(Box<Expr>),
    At(Box<Expr>, Box<Expr>),
    Window(Window, Box<Expr>),
    /// Two or more items, and the separators between them.
    List(Vec<Expr>, Vec<(Separator, Span)>),
}

/// The words between brackets with the terms after each, such as `rows 2`, `of p` and `by a, b`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub parts: Vec<(Name, Vec<Expr>)>,
    pub span: Span,
}

impl Statement {
    /// The outermost terms and formulas, in no particular order.
    pub fn expressions(&self) -> Vec<&Expr> {
        fn sources(columns: &[Column]) -> impl Iterator<Item = &Expr> {
            columns.iter().filter_map(|column| column.source.as_ref())
        }
        match self {
            Statement::Rule(Rule { prefix, head, body }) => {
                let mut found: Vec<&Expr> = match head {
                    Head::None => Vec::new(),
                    Head::Formula(formula) => vec![formula],
                    Head::Choice { elements, bounds, .. } => {
                        elements.iter().chain(bounds.iter().map(|(_, bound)| bound)).collect()
                    }
                };
                found.extend(if let Prefix::Send { to } = prefix { Some(to) } else { None });
                found.extend(body);
                found
            }
            Statement::Time(only) | Statement::Const(_, only) | Statement::Clock(only, _) | Statement::Expect(only) => {
                vec![only]
            }
            Statement::Declaration(Declaration { columns, clauses, .. }) => {
                sources(columns).chain(clauses.iter().map(|(_, clause)| clause)).collect()
            }
            Statement::Show(Some(Show { columns: Some(columns), .. })) => sources(columns).collect(),
            Statement::Timeline(first, last) => [first].into_iter().chain(last).collect(),
            Statement::Use(call) => call.arguments.iter().collect(),
            Statement::Optimise(_, costs) => {
                costs.iter().flat_map(|cost| cost.tuple.expressions().chain(&cost.body)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Expr {
    pub fn new(kind: Kind, span: Span) -> Result<Expr, Diagnostic> {
        let mut expr = Expr { kind, span, depth: 0 };
        let nests = match &expr.kind {
            Kind::Chain(_, rest) => matches!(rest[..], [(Operator::Power, _)]),
            Kind::Interval(..) | Kind::Compare(..) | Kind::List(..) => false,
            _ => true,
        };
        expr.depth = expr.children().iter().map(|child| child.depth + usize::from(nests)).max().unwrap_or(0);
        // The atom around a term is one level more.
        if expr.depth > MAX_DEPTH + 1 {
            let start = Span { start: span.start, end: span.start };
            return Err(Diagnostic::new(
                Code::Limit,
                start,
                format!("this is nested more than {MAX_DEPTH} levels deep"),
            )
            .help("give an inner part a rule of its own"));
        }
        Ok(expr)
    }

    pub fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            Kind::Apply { arguments: inner, .. } | Kind::Call(_, inner) | Kind::Aggregate(_, inner) => {
                inner.as_deref().into_iter().collect()
            }
            Kind::Parens(inner) | Kind::Minus(inner) | Kind::Abs(inner) => vec![inner],
            Kind::Not(inner) | Kind::Some(inner) | Kind::Always(inner) => vec![inner],
            Kind::Chain(first, rest) => [&**first].into_iter().chain(rest.iter().map(|(_, next)| next)).collect(),
            Kind::Compare(first, rest) => [&**first].into_iter().chain(rest.iter().map(|(_, next)| next)).collect(),
            Kind::Interval(left, right) | Kind::At(left, right) => vec![left, right],
            Kind::Window(window, inner) => window.parts.iter().flat_map(|(_, terms)| terms).chain([&**inner]).collect(),
            Kind::List(items, _) => items.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// Visits this and all inside it, outer ones first.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.visit(visit));
    }

    /// The name, if this is a bare name.
    pub fn as_name(&self) -> Option<&Name> {
        match &self.kind {
            Kind::Apply { node: None, name, arguments: None } => Some(name),
            _ => None,
        }
    }

    pub fn without_parens(&self) -> &Expr {
        if let Kind::Parens(inner) = &self.kind { inner.without_parens() } else { self }
    }

    /// This as a list, of one item if it is none.
    pub fn items(&self) -> Items<'_> {
        match &self.kind {
            Kind::List(items, separators) => Items { items, separators },
            _ => Items { items: std::slice::from_ref(self), separators: &[] },
        }
    }
}

/// A part of a list, with at least one item.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    pub items: &'a [Expr],
    pub separators: &'a [(Separator, Span)],
}

impl<'a> Items<'a> {
    pub fn split(self, separator: Separator) -> Vec<Items<'a>> {
        let ends = (0..self.separators.len()).filter(|&at| self.separators[at].0 == separator);
        let mut start = 0;
        let part = |end: usize| {
            let from = std::mem::replace(&mut start, end + 1);
            Items { items: &self.items[from..=end], separators: &self.separators[from..end] }
        };
        ends.chain([self.separators.len()]).map(part).collect()
    }

    pub fn span(self) -> Span {
        self.items[0].span.to(self.items[self.items.len() - 1].span)
    }
}
