//! Gives each use of a variable to its place: the rule, a `not`, an element of an aggregate or a choice, or a side
//! of an `or`.
//!
//! Before this pass a name is one variable in the whole rule. After it, places that only share a name have a variable
//! each, and every inner place lists its own.

use hashbrown::{HashMap, HashSet};

use super::binding;
use crate::diagnostic::Span;
use crate::program::{Effect, Formula, Head, Rule, Shape, Term, Variable, VariableId};

pub fn assign_places(rule: &mut Rule) {
    let mut pass = Pass { old: std::mem::take(&mut rule.variables), new: Vec::new(), visible: HashMap::new() };
    let mut terms: Vec<&mut Term> = Vec::new();
    let mut options = Vec::new();
    match &mut rule.head {
        Head::None => {}
        Head::Formula(head) => all_terms(head, &mut terms),
        Head::Choice { options: listed, bounds } => {
            terms.extend(bounds.iter_mut().map(|(_, bound)| bound));
            options.extend(listed);
        }
        Head::Conditional(listed) => options.extend(listed),
    }
    if let Effect::Send(to) = &mut rule.effect {
        terms.push(to);
    }
    pass.place(terms, &mut rule.body, |pass| {
        for option in options {
            let mut terms = Vec::new();
            all_terms(&mut option.atom, &mut terms);
            option.locals = pass.place(terms, &mut option.condition, |_| ());
        }
    });
    rule.variables = pass.new;
}

fn all_terms<'a>(formula: &'a mut Formula, terms: &mut Vec<&'a mut Term>) {
    match &mut formula.shape {
        Shape::Atom(atom) => terms.extend(&mut atom.arguments),
        Shape::At(tick, inner) => {
            terms.push(tick);
            all_terms(inner, terms);
        }
        Shape::Not { inner, .. } | Shape::Some(inner) | Shape::Always(inner) | Shape::Window(_, inner) => {
            all_terms(inner, terms)
        }
        Shape::And(parts) | Shape::Or(parts) => parts.iter_mut().for_each(|part| all_terms(part, terms)),
        Shape::Compare(..) | Shape::Test(_) | Shape::Within(..) | Shape::Member(..) => {}
        Shape::Aggregate(_) | Shape::Exists { .. } => {}
    }
}

struct Pass {
    old: Vec<Variable>,
    new: Vec<Variable>,
    /// The variables of the places that are open.
    visible: HashMap<VariableId, VariableId>,
}

impl Pass {
    /// Renames the variables of one place and of those inside it, and returns the ones that belong to it.
    fn place(
        &mut self,
        terms: Vec<&mut Term>,
        formula: &mut Formula,
        inside: impl FnOnce(&mut Pass),
    ) -> Vec<VariableId> {
        let mut own = Vec::new();
        terms.into_iter().for_each(|term| self.rename(term, &mut own));
        self.direct_uses(formula, &mut own);
        self.inner_places(formula);
        inside(self);
        own.iter().filter_map(|old| self.visible.remove(old)).collect()
    }

    fn rename(&mut self, term: &mut Term, own: &mut Vec<VariableId>) {
        let Term::Variable(variable, span) = term else {
            return term.children_mut().into_iter().for_each(|child| self.rename(child, own));
        };
        *variable = *self.visible.entry(*variable).or_insert_with(|| {
            own.push(*variable);
            self.new.push(Variable { name: self.old[variable.index()].name.clone(), span: *span });
            VariableId(self.new.len() as u32 - 1)
        });
    }

    fn direct_uses(&mut self, formula: &mut Formula, own: &mut Vec<VariableId>) {
        match &mut formula.shape {
            Shape::Not { .. } => {}
            Shape::Aggregate(aggregate) => aggregate.guards.iter_mut().for_each(|(_, bound)| self.rename(bound, own)),
            _ => {
                formula.terms_mut().into_iter().for_each(|term| self.rename(term, own));
                formula.children_mut().into_iter().for_each(|child| self.direct_uses(child, own));
            }
        }
    }

    fn inner_places(&mut self, formula: &mut Formula) {
        match &mut formula.shape {
            Shape::Not { inner, locals } => *locals = self.place(Vec::new(), inner, |_| ()),
            Shape::Aggregate(aggregate) => {
                for element in &mut aggregate.elements {
                    element.locals = self.place(element.terms.iter_mut().collect(), &mut element.condition, |_| ());
                }
            }
            _ => formula.children_mut().into_iter().for_each(|child| self.inner_places(child)),
        }
    }
}

/// Gives each side of an `or` the variables that are used nowhere else. Run it after [`assign_places`].
pub fn assign_sides(rule: &mut Rule) {
    let has_or = |formula: &&Formula| formula.any(&|part| matches!(part.shape, Shape::Or(_)));
    if !rule.premises().iter().any(has_or) {
        return;
    }
    let mut pass = Sides { variables: &rule.variables, uses: binding::uses(rule), claimed: HashSet::new() };
    pass.walk(&mut rule.body);
    for option in rule.head.options_mut() {
        pass.walk(&mut option.condition);
        pass.release(&mut option.locals);
    }
}

struct Sides<'a> {
    variables: &'a [Variable],
    uses: Vec<Vec<Span>>,
    claimed: HashSet<VariableId>,
}

impl Sides<'_> {
    /// Inner sides go first, so a variable comes to the smallest side that holds all its uses.
    fn walk(&mut self, formula: &mut Formula) {
        for child in formula.children_mut() {
            self.walk(child);
        }
        match &mut formula.shape {
            Shape::Or(sides) => {
                for side in sides {
                    self.claim(side);
                }
            }
            Shape::Not { locals, .. } => self.release(locals),
            Shape::Aggregate(aggregate) => {
                for element in &mut aggregate.elements {
                    self.release(&mut element.locals);
                }
            }
            _ => {}
        }
    }

    fn claim(&mut self, side: &mut Formula) {
        let mut free = side.free_variables();
        free.sort_unstable();
        let mut locals = Vec::new();
        for repeats in free.chunk_by(|a, b| a == b) {
            let variable = repeats[0];
            if self.variables[variable.index()].is_named() && repeats.len() == self.uses[variable.index()].len() {
                locals.push(variable);
            }
        }
        if !locals.is_empty() {
            self.claimed.extend(&locals);
            let shape = std::mem::replace(&mut side.shape, Shape::And(Vec::new()));
            side.shape = Shape::Exists { inner: Box::new(Formula::new(shape, side.span)), locals };
        }
    }

    /// Takes from a place the variables that have gone to a side within it.
    fn release(&self, locals: &mut Vec<VariableId>) {
        locals.retain(|local| !self.claimed.contains(local));
    }
}
