//! Checks that something gives each variable a value in the place where it belongs, and finds the variables that
//! group an aggregate.

use hashbrown::HashSet;

use super::linear;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::program::{Aggregate, Formula, Rule, Shape, Term, VariableId};
use crate::value::Comparison;

/// How many unbound variables of one rule are explained.
const MAX_REPORTED: usize = 10;

type Bound = HashSet<VariableId>;

/// Works out which variables formulas bind.
pub struct Binder<'a> {
    /// The `@T`, equations and aggregates that are taken not to bind, by span.
    pub idle: &'a [Span],
}

impl Binder<'_> {
    /// The variables that have no value in their place, each with that place's formula.
    pub fn unbound<'a>(&self, rule: &'a Rule) -> Vec<(VariableId, &'a Formula)> {
        let mut places: Vec<(&Formula, &[VariableId])> = Vec::new();
        places.extend(rule.head.options().iter().map(|option| (&option.condition, &option.locals[..])));
        for formula in rule.premises() {
            formula.visit(&mut |part| match &part.shape {
                Shape::Not { inner, locals } | Shape::Exists { inner, locals } => places.push((inner, locals)),
                Shape::Aggregate(aggregate) => {
                    places.extend(aggregate.elements.iter().map(|element| (&element.condition, &element.locals[..])));
                }
                _ => {}
            });
        }
        let all = || (0..rule.variables.len() as u32).map(VariableId);
        let inner: Bound = places.iter().flat_map(|(_, locals)| *locals).copied().collect();
        let own: Vec<VariableId> = all().filter(|variable| !inner.contains(variable)).collect();
        places.insert(0, (&rule.body, &own));

        let mut unbound = Vec::new();
        for (formula, locals) in places.into_iter().filter(|(_, locals)| !locals.is_empty()) {
            let mut bound: Bound = Bound::new();
            formula.visit_variables(&mut |variable, _| _ = bound.insert(variable));
            // Those of outer places are taken as bound; those of inner places matter only there.
            locals.iter().for_each(|local| _ = bound.remove(local));
            self.saturate(formula, &mut bound);
            unbound.extend(locals.iter().filter(|local| !bound.contains(*local)).map(|&local| (local, formula)));
        }
        unbound
    }

    fn saturate(&self, formula: &Formula, bound: &mut Bound) {
        let mut known = usize::MAX;
        while known != bound.len() {
            known = bound.len();
            self.bind(formula, bound);
        }
    }

    fn bind(&self, formula: &Formula, bound: &mut Bound) {
        // Searching the sides again and again would take time exponential in the depth of nested `or`s.
        let adds_nothing = |side: &Formula| side.free_variables().iter().all(|variable| bound.contains(variable));
        if matches!(&formula.shape, Shape::Or(sides) if sides.iter().any(adds_nothing)) {
            return;
        }
        let mut assign = |target: &Term, sources: &[&Term]| {
            if sources.iter().all(|source| is_bound(source, bound)) {
                target.visit_pattern_variables(&mut |variable| _ = bound.insert(variable));
            }
        };
        match &formula.shape {
            Shape::Atom(atom) => atom.arguments.iter().for_each(|argument| assign(argument, &[])),
            Shape::Compare(..) | Shape::Aggregate(_) if self.idle.contains(&formula.span) => {}
            Shape::Compare(left, Comparison::Equal, right) => {
                assign(left, &[right]);
                assign(right, &[left]);
            }
            Shape::Within(each @ Term::Variable(..), low, high) => assign(each, &[low, high]),
            Shape::Member(each, call) => assign(each, &[call]),
            Shape::Aggregate(aggregate) => self.bind_aggregate(aggregate, bound),
            Shape::Compare(..) | Shape::Within(..) | Shape::Test(_) | Shape::Not { .. } => {}
            Shape::Or(sides) => {
                let side = |side: &Formula| {
                    let mut bound = bound.clone();
                    self.saturate(side, &mut bound);
                    bound
                };
                *bound = sides.iter().map(side).reduce(|left, right| &left & &right).unwrap_or_default();
            }
            Shape::Exists { inner, locals } => {
                // The side must bind its own variables before it may bind others from them.
                let mut inside = bound.clone();
                inside.retain(|variable| !locals.contains(variable));
                self.saturate(inner, &mut inside);
                bound.extend(inside.into_iter().filter(|variable| !locals.contains(variable)));
            }
            Shape::At(tick, inner) => {
                if tick.as_variable().is_some() && !self.idle.contains(&formula.span) {
                    assign(tick, &[]);
                }
                self.bind(inner, bound);
            }
            _ => formula.children().into_iter().for_each(|child| self.bind(child, bound)),
        }
    }

    fn bind_aggregate(&self, aggregate: &Aggregate, bound: &mut Bound) {
        if outer_variables(aggregate).iter().all(|outer| bound.contains(outer) || aggregate.groups.contains(outer)) {
            bound.extend(results(aggregate));
            bound.extend(&aggregate.groups);
        }
    }

    /// Lets aggregates at the top of the body bind the variables that nothing else does. If two could bind the same
    /// variable, neither does, and it is returned.
    fn find_groups(&self, body: &mut Formula) -> Option<VariableId> {
        loop {
            let mut bound = Bound::new();
            self.saturate(body, &mut bound);
            let results: Bound = top_aggregates(body).flat_map(|aggregate| results(aggregate)).collect();
            let offers: Vec<Vec<VariableId>> =
                top_aggregates(body).map(|aggregate| self.offer(aggregate, &bound)).collect();
            // An aggregate that waits for the result of another goes second.
            let waits = |offer: &[VariableId]| offer.iter().any(|variable| results.contains(variable));
            let (at, offer) = offers
                .iter()
                .enumerate()
                .filter(|(_, offer)| !offer.is_empty())
                .min_by_key(|(_, offer)| waits(offer))?;
            let rivals = || offers.iter().enumerate().filter(|&(other, rival)| other != at && !waits(rival));
            if let Some(&shared) = offer.iter().find(|variable| rivals().any(|(_, rival)| rival.contains(variable))) {
                return Some(shared);
            }
            top_aggregates(body).nth(at)?.groups = offer.clone();
        }
    }

    /// The unbound variables of an aggregate, if each of its elements binds them all.
    fn offer(&self, aggregate: &Aggregate, bound: &Bound) -> Vec<VariableId> {
        let mut wanted = outer_variables(aggregate);
        wanted.retain(|variable| !bound.contains(variable));
        let binds_all = aggregate.elements.iter().all(|element| {
            let mut bound = bound.clone();
            self.saturate(&element.condition, &mut bound);
            wanted.iter().all(|variable| bound.contains(variable))
        });
        if binds_all { wanted } else { Vec::new() }
    }
}

fn top_aggregates(body: &mut Formula) -> impl Iterator<Item = &mut Aggregate> {
    let parts = if matches!(body.shape, Shape::And(_)) { body.children_mut() } else { vec![body] };
    parts
        .into_iter()
        .filter_map(|part| if let Shape::Aggregate(aggregate) = &mut part.shape { Some(aggregate) } else { None })
}

/// The variables that take the result of an aggregate, or its parts.
fn results(aggregate: &Aggregate) -> Vec<VariableId> {
    let mut variables = Vec::new();
    for (comparison, result) in &aggregate.guards {
        if *comparison == Comparison::Equal && (result.as_variable().is_some() || aggregate.aggregator.picks_tuples()) {
            result.visit_pattern_variables(&mut |variable| variables.push(variable));
        }
    }
    variables
}

fn is_bound(term: &Term, bound: &Bound) -> bool {
    let mut all = true;
    term.visit_variables(&mut |variable, _| all &= bound.contains(&variable));
    all
}

/// The variables in an aggregate's elements that belong to a place around it.
fn outer_variables(aggregate: &Aggregate) -> Vec<VariableId> {
    let mut variables: Vec<VariableId> =
        aggregate.elements.iter().flat_map(|element| element.free_variables()).collect();
    variables.sort_unstable();
    variables.dedup();
    variables
}

/// The uses of each variable.
pub fn uses(rule: &Rule) -> Vec<Vec<Span>> {
    let mut uses = vec![Vec::new(); rule.variables.len()];
    let mut note = |variable: VariableId, span| uses[variable.index()].push(span);
    rule.conclusions().into_iter().chain(rule.premises()).for_each(|formula| formula.visit_variables(&mut note));
    rule.outer_terms().into_iter().for_each(|term| term.visit_variables(&mut note));
    uses
}

/// The named variables that the text uses once.
pub fn used_once(rule: &Rule) -> Vec<VariableId> {
    let uses = uses(rule);
    let is_used_once = |at: &usize| rule.variables[*at].is_named() && uses[*at].len() == 1;
    (0..uses.len()).filter(is_used_once).map(|at| VariableId(at as u32)).collect()
}

/// Lets linear terms and aggregates bind what nothing else does, and reports the variables that are still unbound.
pub fn check(rule: &mut Rule, chain_links: &[Span]) -> Vec<Diagnostic> {
    let binder = Binder { idle: chain_links };
    let mut contested;
    loop {
        contested = binder.find_groups(&mut rule.body);
        // A linear term goes before grouping, as it does in clingo, which has no grouping.
        let mut wanted: Vec<VariableId> = binder.unbound(rule).into_iter().map(|(variable, _)| variable).collect();
        wanted.extend(top_aggregates(&mut rule.body).flat_map(|aggregate| aggregate.groups.clone()));
        if !linear::solve_for_one(rule, &wanted, chain_links) {
            break;
        }
        for aggregate in top_aggregates(&mut rule.body) {
            aggregate.groups.clear();
        }
    }
    let (rule, uses) = (&*rule, uses(rule));
    let mut unbound = binder.unbound(rule);
    unbound.retain(|(variable, _)| rule.variables[variable.index()].is_named());
    // `Y = X + 1` leaves Y without a value only because X has none.
    let is_cause = |&(variable, place): &(VariableId, &Formula)| {
        let mut bound: Bound =
            (0..rule.variables.len() as u32).map(VariableId).filter(|other| *other != variable).collect();
        binder.saturate(place, &mut bound);
        !bound.contains(&variable)
    };
    let causes: Vec<_> = unbound.iter().copied().filter(is_cause).take(MAX_REPORTED).collect();
    let reported = if causes.is_empty() { &unbound[..unbound.len().min(1)] } else { &causes };
    reported
        .iter()
        .map(|&(variable, place)| explain(rule, variable, place, &uses[variable.index()], contested == Some(variable)))
        .collect()
}

/// A variable that belongs to a `not` and is used once there is most likely a slip. A conditional literal may have one.
pub fn refuse_lone_locals(
    rule: &Rule,
    used_once: &[VariableId],
    is_conditional: impl Fn(Span) -> bool,
    errors: &mut Vec<Diagnostic>,
) {
    for formula in rule.premises() {
        formula.visit(&mut |part| {
            let Shape::Not { locals, .. } = &part.shape else { return };
            if (part.is_implication() || part.is_conclusion()) && is_conditional(part.span) {
                return;
            }
            for local in locals.iter().filter(|local| used_once.binary_search(local).is_ok()) {
                let variable = &rule.variables[local.index()];
                if errors.iter().all(|error| error.place.span != variable.span) {
                    let message = format!("`{}` is used only once, inside a `not` or `->`", variable.name);
                    let help = "write `_` for \"any value\", or bind it in a positive atom outside the `not`";
                    errors.push(
                        Diagnostic::new(Code::UnboundVariable, variable.span, message)
                            .help(help)
                            .fix(variable.span, "_"),
                    );
                }
            }
        });
    }
}

fn explain(rule: &Rule, variable: VariableId, place: &Formula, uses: &[Span], contested: bool) -> Diagnostic {
    let (name, first) = (&rule.variables[variable.index()].name, uses[0]);
    let in_head = rule.conclusions().iter().any(|head| head.span.to(first) == head.span);
    let mut diagnostic = Diagnostic::new(Code::UnboundVariable, first, format!("nothing gives `{name}` a value"))
        .label(if in_head { "the head needs it here" } else { "it is needed here" })
        .help(format!("bind `{name}` in a positive atom, or with `{name} = …`"));
    let mut cause = None;
    place.visit(&mut |part| {
        let why = match &part.shape {
            _ if cause.is_some() || !uses.iter().any(|&span| part.span.to(span) == part.span) => return,
            Shape::Aggregate(_) if contested => "more than one aggregate could supply its values",
            Shape::Aggregate(aggregate) if outer_variables(aggregate).contains(&variable) => {
                "an aggregate binds it only at the top of the body, and if every element does"
            }
            Shape::Not { .. } => "`not` can only test a known value",
            Shape::Or(_) => "`or` binds only what all its sides bind",
            Shape::Atom(_) => "inside arithmetic, an atom binds only the one variable of a term like `2 * X + 1`",
            Shape::Member(..) => "this takes a known value apart, and cannot put one together",
            Shape::Compare(..) => "a comparison only tests known values",
            _ => return,
        };
        cause = Some((part.span, why));
    });
    if let Some((span, why)) = cause {
        diagnostic = diagnostic.related(span, why);
    }
    if uses.len() == 1 { diagnostic.respell(name, rule.variables.iter().map(|other| &*other.name)) } else { diagnostic }
}
