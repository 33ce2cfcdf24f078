//! Decides which relations are printed.

use super::Linker;
use crate::check::expand::Instance;
use crate::check::resolve::resolve_columns;
use crate::diagnostic::{Code, Diagnostic};
use crate::program::{Column, Kind, Program, RelationId, Shown, Type};
use crate::syntax::ast::{Show, Statement};

impl Linker<'_> {
    /// Reads the `#show` statements; returns whether there are any.
    pub fn read_shown(&mut self, statements: &[&Instance]) -> bool {
        let mut found = false;
        for instance in statements {
            if let Statement::Show(show) = instance.item.statement() {
                found = true;
                show.iter().for_each(|show| self.show(show, instance));
            }
        }
        found
    }

    fn show(&mut self, show: &Show, instance: &Instance) {
        let (name, place) = (&show.relation.text, instance.item.origin.place(show.relation.span));
        let mut arities: Vec<usize> = match show.arity {
            Some(arity) => vec![arity],
            None => self.program.named(name).map(|id| self.program[id].arity()).collect(),
        };
        if arities.is_empty() {
            arities.push(0);
        }
        if let Some(source) = show.columns.iter().flatten().find_map(|column| column.source.as_ref()) {
            self.error(Diagnostic::new(
                Code::Syntax,
                instance.item.origin.place(source.span),
                "`#show` only names columns",
            ));
        }
        let named = show.columns.as_ref().and_then(|columns| self.accept(resolve_columns(columns), instance));
        for arity in arities {
            let Some(relation) = self.relation(name, Some(arity), place, instance) else { continue };
            let shown = shown(&self.program, relation, named.clone());
            match self.program.shown.iter_mut().find(|known| known.relation == relation) {
                Some(known) if named.is_some() => *known = shown,
                Some(_) => {}
                None => self.program.shown.push(shown),
            }
        }
    }
}

fn shown(program: &Program, relation: RelationId, named: Option<Vec<Column>>) -> Shown {
    let is_named = named.is_some();
    let mut columns = named.unwrap_or_else(|| program[relation].columns.clone());
    columns
        .iter_mut()
        .filter(|column| !is_named || column.type_ != Type::Time)
        .for_each(|column| column.type_ = Type::Any);
    Shown { relation, columns }
}

/// What is shown without `#show`.
pub fn show_by_default(program: &mut Program, is_node: bool) {
    let is_shown = |id: &RelationId| match program[*id].kind {
        _ if program[*id].is_private() => false,
        Kind::Output => true,
        Kind::Derived | Kind::Recorded => !is_node,
        Kind::Background => !is_node && program.timeless,
        _ => false,
    };
    program.shown = program.relation_ids().filter(is_shown).map(|id| shown(program, id, None)).collect();
}
