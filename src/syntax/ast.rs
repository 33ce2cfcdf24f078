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

impl Name {
    /// Whether it is a variable or `_`, as a node before `::` may be.
    pub fn is_variable(&self) -> bool {
        !matches!(super::lexer::tokens(&self.text).next(), Some((super::lexer::Token::Name(_), _)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    Rule(Rule),
    /// `@50.`
    Time(Expr),
    Declaration(Declaration),
    /// `#show.` has no relation.
    Show(Option<Show>),
    /// `#show TERM : BODY.`
    ShowTerm(Expr, Option<Expr>),
    /// With the arity. The name starts with `-` for strong negation.
    Defined(Name, usize),
    /// With the arity.
    Least(Name, usize),
    Greatest(Name, usize),
    /// This and the next have no effect.
    Heuristic(Expr, Weighted),
    Project(Expr),
    Const(Name, Expr),
    Include(Name),
    Timeline(Expr, Option<Expr>),
    Clock(Expr, Option<Name>),
    Allow(Name),
    Simple,
    Use(Use),
    Expect(Expr),
    Claim(Claim),
    /// `#minimize` or `#maximize`. A weak constraint is a `#minimize` with one element.
    Optimise(Direction, Vec<Cost>),
    Open(Block),
    Close,
    /// Plain facts that are left unparsed for now; see [`super::Piece::Facts`].
    Facts,
}

/// `never` or `eventually`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub is_never: bool,
    pub name: Name,
    pub body: Expr,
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
    Table,
    Message,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub kind: Declared,
    pub name: Name,
    pub columns: Vec<Column>,
    /// `match REGEX`, `at TERM` and `where FORMULA`, by their opening word.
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
    /// The `+` of `@5 +allowed(a).`
    Add,
    Record,
    Insert,
    Delete,
    Output,
    Send {
        to: Expr,
    },
    Query,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    None,
    Formula(Expr),
    /// Each bound reads "the aggregate of the chosen atoms COMPARISON term".
    Choice {
        aggregation: Aggregation,
        elements: Option<Expr>,
        bounds: Vec<(Comparison, Expr)>,
        span: Span,
    },
}

/// What stands before a pair of braces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aggregation {
    Of(Aggregator),
    /// With the term in its parentheses.
    Ranked(Ranking, Box<Expr>),
    /// `#sum+`.
    PositiveSum,
    /// Nothing: the elements are literals, and are counted.
    Literals,
}

/// An aggregator that takes a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    Quantile,
    Top,
    Bottom,
}

/// An aggregate with the comparisons on its sides.
pub struct Guarded<'a> {
    pub aggregation: &'a Aggregation,
    pub elements: Option<&'a Expr>,
    /// Each reads "the aggregate COMPARISON term".
    pub guards: Vec<(Comparison, &'a Expr)>,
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
    /// `p`, `p(…)` or `x::p(…)`. The node may be a variable.
    Apply {
        node: Option<Name>,
        name: Name,
        arguments: Option<Box<Expr>>,
    },
    /// `#f` or `#f(…)`.
    Call(Name, Option<Box<Expr>>),
    Aggregate(Aggregation, Option<Box<Expr>>),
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
    /// Whether the checker makes rules of it.
    pub fn stands_for_rules(&self) -> bool {
        matches!(self, Statement::Rule(_) | Statement::Optimise(..) | Statement::ShowTerm(..))
    }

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
            Statement::Timeline(first, last) | Statement::ShowTerm(first, last) => {
                [first].into_iter().chain(last).collect()
            }
            Statement::Heuristic(atom, modifier) => [atom].into_iter().chain(modifier.expressions()).collect(),
            Statement::Project(atom) => vec![atom],
            Statement::Claim(claim) => vec![&claim.body],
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
            Kind::Aggregate(Aggregation::Ranked(_, number), inner) => {
                [&**number].into_iter().chain(inner.as_deref()).collect()
            }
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

    /// The value, if this is `#true` or `#false`.
    pub fn as_truth(&self) -> Option<bool> {
        let Kind::Call(name, None) = &self.kind else { return None };
        name.text.parse().ok()
    }

    /// This as one aggregate, with at most one comparison on each side.
    pub fn as_guarded(&self) -> Option<Guarded<'_>> {
        let is_aggregate = |side: &Expr| matches!(side.kind, Kind::Aggregate(..));
        let (aggregate, guards) = match &self.kind {
            Kind::Compare(first, rest) => match &rest[..] {
                [(upper, bound)] if is_aggregate(first) => (&**first, vec![(*upper, bound)]),
                [(lower, middle)] => (middle, vec![(lower.flipped(), &**first)]),
                [(lower, middle), (upper, bound)] => (middle, vec![(lower.flipped(), &**first), (*upper, bound)]),
                _ => return None,
            },
            _ => (self, Vec::new()),
        };
        let Kind::Aggregate(aggregation, elements) = &aggregate.kind else { return None };
        Some(Guarded { aggregation, elements: elements.as_deref(), guards })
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

/// An item of a head or a body, with the condition after its `:` if it is a conditional literal.
#[derive(Clone, Copy)]
pub struct Literal<'a> {
    pub formula: &'a Expr,
    pub condition: Option<Items<'a>>,
}

impl Literal<'_> {
    pub fn span(self) -> Span {
        self.condition.map_or(self.formula.span, |condition| self.formula.span.to(condition.span()))
    }
}

impl<'a> Items<'a> {
    /// The items from `first` through `last`.
    fn part(self, first: usize, last: usize) -> Items<'a> {
        Items { items: &self.items[first..=last], separators: &self.separators[first..last] }
    }

    /// Whether these arguments of an atom have the form `COLUMN: TERM`.
    pub fn names_columns(self) -> bool {
        self.separators.iter().any(|(separator, _)| *separator == Separator::Colon)
    }

    /// What stands before and after a colon, when `skipped` others come before it.
    pub fn split_at_colon(self, skipped: usize) -> (Items<'a>, Option<Items<'a>>) {
        let last = self.separators.len();
        match (0..last).filter(|&at| self.separators[at].0 == Separator::Colon).nth(skipped) {
            Some(colon) => (self.part(0, colon), Some(self.part(colon + 1, last))),
            None => (self, None),
        }
    }

    /// The list as literals, and the separators between them. A condition goes on to the next `;` or `|`.
    pub fn literals(self) -> (Vec<Literal<'a>>, Vec<(Separator, Span)>) {
        let (mut literals, mut separators) = (Vec::new(), Vec::new());
        let mut at = 0;
        while at < self.items.len() {
            let mut literal = Literal { formula: &self.items[at], condition: None };
            if matches!(self.separators.get(at), Some((Separator::Colon, _))) {
                let first = at + 1;
                while !matches!(self.separators.get(at), None | Some((Separator::Semicolon | Separator::Bar, _))) {
                    at += 1;
                }
                literal.condition = Some(self.part(first, at));
            }
            literals.push(literal);
            separators.extend(self.separators.get(at));
            at += 1;
        }
        (literals, separators)
    }

    pub fn split(self, separator: Separator) -> Vec<Items<'a>> {
        let ends = (0..self.separators.len()).filter(|&at| self.separators[at].0 == separator);
        let mut start = 0;
        let part = |end: usize| self.part(std::mem::replace(&mut start, end + 1), end);
        ends.chain([self.separators.len()]).map(part).collect()
    }

    pub fn span(self) -> Span {
        self.items[0].span.to(self.items[self.items.len() - 1].span)
    }
}
