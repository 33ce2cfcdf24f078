//! Puts the arguments of an atom that names its columns in their order, with `_` for the others.

use std::sync::Arc;

use super::Linker;
use crate::check::expand::Instance;
use crate::diagnostic::{Code, Diagnostic, Origin, Span};
use crate::program::{Formula, Reference, Relation, RelationId, Rule, Shape, Term, Variable, VariableId};

/// For each column of a relation, the argument that names it.
pub type Order = Vec<Option<usize>>;

/// The position of the column that is named at `span`.
pub fn position(relation: &Relation, (name, span): (&Arc<str>, Span), origin: Origin) -> Result<usize, Diagnostic> {
    relation.columns.iter().position(|column| column.name == *name).ok_or_else(|| {
        let names: Vec<&str> = relation.columns.iter().map(|column| &*column.name).collect();
        let message = format!("`{}` has no column `{name}`", relation.written_name());
        let error = Diagnostic::new(Code::UnknownName, origin.place(span), message);
        let help =
            if names.is_empty() { "it has none".into() } else { format!("its columns are: {}", names.join(", ")) };
        error.help(help).respell(name, names)
    })
}

/// `relation` is the declared one of the reference's name, if there is any.
pub fn order(reference: &Reference, relation: Option<&Relation>, origin: Origin) -> Result<Order, Diagnostic> {
    let Some(relation) = relation else {
        let message = format!("`{}` has no declaration, so its columns have no names", reference.name);
        let error = Diagnostic::new(Code::UnknownName, origin.place(reference.span), message);
        return Err(error.help("give all the arguments in their order, with `_` for those that do not matter"));
    };
    let mut order = vec![None; relation.arity()];
    for (argument, (name, span)) in reference.columns.iter().enumerate() {
        order[position(relation, (name, *span), origin)?] = Some(argument);
    }
    Ok(order)
}

/// `orders` has an entry for each reference that names columns. The atoms still hold positions of references.
pub fn arrange(rule: &mut Rule, orders: &[(usize, Order)]) {
    let mut pass = Pass { orders, variables: &mut rule.variables };
    pass.walk(&mut rule.body, &mut Vec::new());
    for option in rule.head.options_mut() {
        pass.walk(&mut option.condition, &mut option.locals);
    }
}

struct Pass<'a> {
    orders: &'a [(usize, Order)],
    variables: &'a mut Vec<Variable>,
}

impl Pass<'_> {
    /// A blank belongs to the place around its atom, which has these `locals`.
    fn walk(&mut self, formula: &mut Formula, locals: &mut Vec<VariableId>) {
        let end = formula.span.at_end();
        match &mut formula.shape {
            Shape::Atom(atom) => {
                let Some((_, order)) = self.orders.iter().find(|(at, _)| *at == atom.relation.index()) else { return };
                let named = std::mem::take(&mut atom.arguments);
                for argument in order {
                    atom.arguments.push(match argument {
                        Some(at) => named[*at].clone(),
                        None => self.blank(end, locals),
                    });
                }
            }
            Shape::Not { inner, locals } => self.walk(inner, locals),
            Shape::Aggregate(aggregate) => {
                for element in &mut aggregate.elements {
                    self.walk(&mut element.condition, &mut element.locals);
                }
            }
            _ => {
                for child in formula.children_mut() {
                    self.walk(child, locals);
                }
            }
        }
    }

    fn blank(&mut self, span: Span, locals: &mut Vec<VariableId>) -> Term {
        let blank = VariableId(self.variables.len() as u32);
        self.variables.push(Variable { name: "_".into(), span });
        locals.push(blank);
        Term::Variable(blank, span)
    }
}

impl Linker<'_> {
    /// The relation of a reference that names columns, and their order; `None` after an error.
    pub fn relation_with_names(&mut self, reference: &Reference, instance: &Instance) -> Option<(RelationId, Order)> {
        let (name, origin) = (instance.names.relation(&reference.name), instance.item.origin);
        match order(reference, self.declared.get(&name).map(|&id| &self.program[id]), origin) {
            Ok(order) => Some((self.intern(name, order.len(), origin.place(reference.span)), order)),
            Err(mut error) => {
                if !self.declared.contains_key(&name) && self.ids.keys().all(|(known, _)| *known != name) {
                    error = error.respell(&reference.name, self.declared.keys().map(|known| &**known));
                }
                self.error(error);
                None
            }
        }
    }
}
