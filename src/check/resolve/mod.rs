//! Turns the syntax tree of one statement into rules, without looking at any other rule.
//!
//! This is where terms and formulas are told apart, constants are replaced and pools are multiplied out. Relations stay
//! names: an atom holds a position in the statement's list of references until it is linked.

mod aggregate;
mod costs;
mod declaration;
mod formula;
mod head;
mod pools;
mod term;
mod window;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

pub use declaration::resolve_columns;
use hashbrown::HashMap;
use pools::Pools;

use super::{binding, lints, scopes};
use crate::budget::Budget;
use crate::diagnostic::{Code, Diagnostic, Origin, Span};
use crate::program::{Effect, Formula, Head, Reference, Rule, Source, Term, Variable, VariableId};
use crate::syntax::ast::{self, Expr, Kind, Name, Statement};
use crate::value::{Clock, MAX_TICK, Tick, Value};

/// Why a statement could not be resolved. Without a diagnostic, the cause was reported elsewhere.
pub struct Failure(pub Option<Box<Diagnostic>>);

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure(Some(Box::new(diagnostic)))
    }
}

type Resolved<T> = Result<T, Failure>;

fn fail<T>(code: Code, span: Span, message: impl Into<String>, help: &str) -> Resolved<T> {
    let diagnostic = Diagnostic::new(code, span, message);
    Err(if help.is_empty() { diagnostic } else { diagnostic.help(help) }.into())
}

/// What the literals and bare names of a statement mean.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constants {
    /// Stands for `values` in hashes, which are taken once for each rule.
    digest: u64,
    /// `None` for a constant whose definition has an error.
    values: BTreeMap<Arc<str>, Option<Value>>,
    pub clock: Option<Clock>,
}

impl Hash for Constants {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.digest, &self.clock).hash(state);
    }
}

impl Constants {
    pub fn define(&mut self, name: Arc<str>, value: Option<Value>) {
        self.digest = foldhash::fast::FixedState::default().hash_one((self.digest, &name, &value));
        self.values.insert(name, value);
    }

    pub fn defines(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn clock_only(&self) -> Constants {
        Constants { clock: self.clock.clone(), ..Constants::default() }
    }

    /// Only the constants with these names.
    pub fn only(&self, names: &[Arc<str>]) -> Constants {
        let mut kept = self.clock_only();
        for (name, value) in names.iter().filter_map(|name| self.values.get_key_value(name)) {
            kept.define(name.clone(), value.clone());
        }
        kept
    }

    pub fn value_of(&self, term: &Expr) -> Resolved<Value> {
        Resolver::new(self).constant(term, Code::Syntax, "this")
    }

    pub fn tick_of(&self, term: &Expr) -> Resolved<Tick> {
        as_tick(&self.value_of(term)?, term.span)
    }
}

pub fn as_tick(value: &Value, span: Span) -> Resolved<Tick> {
    match value {
        Value::Int(tick) if (-MAX_TICK..=MAX_TICK).contains(tick) => Ok(*tick),
        Value::Int(_) => fail(Code::Limit, span, "a tick must lie between -2^62 and 2^62", ""),
        Value::Text(name) => {
            fail(Code::UnknownName, span, format!("there is no constant `{name}`"), "define it with `#const`")
        }
        other => fail(Code::TypeMismatch, span, format!("a tick is an int, and `{other}` is not"), ""),
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ResolvedRule {
    /// One for each way to pick from the pools; none if there is an error.
    pub rules: Vec<Rule>,
    pub references: Vec<Reference>,
    /// The names after `by`. Until it is linked, a `rows` window holds positions in this list.
    pub columns: Vec<Name>,
    /// The T of `expect @T`, unless it is `now`.
    pub tick: Option<Tick>,
    pub diagnostics: Vec<Diagnostic>,
}

struct Resolver<'a> {
    constants: &'a Constants,
    references: Vec<Reference>,
    reference_at: HashMap<(Span, Option<usize>), usize>,
    columns: Vec<Name>,
    variables: Vec<Variable>,
    named: HashMap<Arc<str>, VariableId>,
    pools: Pools<'a>,
    /// For each interval in the current rule or element, the formula that binds its stand-in variable.
    intervals: Vec<Formula>,
    in_head: bool,
    /// Then the node before `::` is the first argument of its atom.
    in_claim: bool,
    /// Present in a declaration, where a name is a column of the file.
    sources: Option<Vec<Source>>,
    /// The bare names that no `#const` defines, and that are ordered against something.
    ordered_names: Vec<Name>,
    /// Each `-name` or `-name(…)` that is a term. It has no result, but is a value in clingo.
    negated_names: Vec<Span>,
    /// The atoms with a pool or an interval that have a condition in a head.
    pooled_heads: Vec<Span>,
    /// In these, a variable may be used once.
    conditional_literals: Vec<Span>,
    /// The comparisons in chains, which bind nothing.
    chain_links: Vec<Span>,
}

/// The budget bounds the copies that pools make. All other work is in proportion to the text.
pub fn resolve_rule(statement: &Statement, constants: &Constants, budget: Option<&Budget>) -> ResolvedRule {
    let mut resolver = Resolver { pools: Pools::new(budget.map(Budget::meter)), ..Resolver::new(constants) };
    let mut resolved = ResolvedRule::default();
    let rules = match statement {
        Statement::Rule(rule) => resolver.rules(rule),
        Statement::ShowTerm(term, body) => {
            let span = Span::default().to(body.as_ref().unwrap_or(term).span);
            resolver.each_copy(span, |resolver| resolver.shown_term(term, body.as_ref(), span))
        }
        Statement::Expect(claim) => resolver.expectation(claim).map(|(tick, rules)| {
            resolved.tick = tick;
            rules
        }),
        Statement::Claim(claim) => resolver.claim(&claim.body),
        Statement::Optimise(direction, costs) => resolver.cost_rules(*direction, costs),
        _ => Ok(Vec::new()),
    };
    let rules = rules.unwrap_or_else(|Failure(diagnostic)| {
        resolved.diagnostics.extend(diagnostic.map(|boxed| *boxed));
        Vec::new()
    });
    // A variable that is used once in this copy of the rule may be used again in another.
    let has_pools = resolver.pools.were_met();
    for spans in [
        &mut resolver.conditional_literals,
        &mut resolver.chain_links,
        &mut resolver.negated_names,
        &mut resolver.pooled_heads,
    ] {
        spans.sort_unstable();
        spans.dedup();
    }
    let is_conditional = |span: Span| resolver.conditional_literals.iter().any(|literal| literal.covers(span));
    for mut rule in rules {
        let mut used_once = Vec::new();
        if !rule.variables.is_empty() {
            scopes::assign_places(&mut rule);
            scopes::assign_sides(&mut rule);
            if !has_pools {
                used_once = binding::used_once(&rule);
            }
            let mut errors = binding::check(&mut rule, &resolver.chain_links);
            binding::refuse_lone_locals(&rule, &used_once, is_conditional, &mut errors);
            if !errors.is_empty() {
                resolved.rules.clear();
                resolved.diagnostics = errors;
                break;
            }
        }
        rule.work_out_reach(constants.clock.as_ref());
        used_once.retain(|variable| !is_conditional(rule.variables[variable.index()].span));
        // In `N::leader`, the variable says "at some node".
        let nodes = || resolver.references.iter().filter_map(|reference| reference.node.as_ref());
        used_once.retain(|variable| nodes().all(|(_, span)| *span != rule.variables[variable.index()].span));
        lints::check_rule(&rule, &used_once, &mut resolved.diagnostics);
        resolved.rules.push(rule);
    }
    if !resolved.rules.is_empty() {
        resolved.diagnostics.extend(resolver.ordered_names.iter().map(lints::order_against_name));
        resolved.diagnostics.extend(resolver.negated_names.iter().copied().map(lints::negated_name));
        resolved.diagnostics.extend(resolver.pooled_heads.iter().copied().map(lints::pool_before_condition));
    }
    ResolvedRule { references: resolver.references, columns: resolver.columns, ..resolved }
}

fn rule_span(rule: &ast::Rule) -> Span {
    let head = match &rule.head {
        ast::Head::None => Span::default(),
        ast::Head::Formula(head) => head.span,
        ast::Head::Choice { span, .. } => *span,
    };
    rule.body.iter().fold(Span::default().to(head), |span, body| span.to(body.span))
}

impl<'a> Resolver<'a> {
    fn new(constants: &'a Constants) -> Self {
        Resolver {
            constants,
            references: Vec::new(),
            reference_at: HashMap::new(),
            columns: Vec::new(),
            variables: Vec::new(),
            named: HashMap::new(),
            pools: Pools::default(),
            intervals: Vec::new(),
            in_head: false,
            in_claim: false,
            sources: None,
            ordered_names: Vec::new(),
            negated_names: Vec::new(),
            pooled_heads: Vec::new(),
            conditional_literals: Vec::new(),
            chain_links: Vec::new(),
        }
    }

    fn finish_rule(&mut self, effect: Effect, head: Head, body: Option<Formula>, span: Span) -> Rule {
        self.named.clear();
        let body = self.with_intervals(body, span);
        Rule { effect, head, body, variables: std::mem::take(&mut self.variables), origin: Origin::default(), span }
    }

    /// The condition of the current rule or element, together with the formulas for its intervals.
    fn with_intervals(&mut self, condition: Option<Formula>, span: Span) -> Formula {
        let span = condition.as_ref().map_or(span, |condition| condition.span);
        Formula::and(condition.into_iter().chain(self.intervals.drain(..)), span)
    }

    fn expectation(&mut self, claim: &'a Expr) -> Resolved<(Option<Tick>, Vec<Rule>)> {
        let Kind::At(tick, formula) = &claim.kind else {
            let help = "write `expect @5 p(a).`, and put a longer formula in parentheses";
            return fail(Code::Syntax, claim.span, "`expect` takes a tick and one formula", help);
        };
        let tick = if tick.kind == Kind::Now { None } else { Some(self.constants.tick_of(tick)?) };
        let rules = self.each_copy(claim.span, |resolver| {
            let body = resolver.formula(formula)?;
            Ok(resolver.finish_rule(Effect::Ask, Head::None, Some(body), claim.span))
        })?;
        Ok((tick, rules))
    }

    /// The body of a claim, as constraints.
    fn claim(&mut self, body: &'a Expr) -> Resolved<Vec<Rule>> {
        self.in_claim = true;
        self.each_copy(body.span, |resolver| {
            let formula = resolver.formula(body)?;
            Ok(resolver.finish_rule(Effect::Plain, Head::None, Some(formula), body.span))
        })
    }

    fn fresh_variable(&mut self, name: Arc<str>, span: Span) -> Term {
        self.variables.push(Variable { name, span });
        Term::Variable(VariableId(self.variables.len() as u32 - 1), span)
    }
}
