//! Decides which relations are printed.

use std::sync::Arc;

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::Linker;
use crate::check::expand::Instance;
use crate::check::resolve::resolve_columns;
use crate::diagnostic::{Code, Diagnostic};
use crate::program::{Column, Kind, Program, RelationId, Shown, Type};
use crate::syntax::ast::{Show, Statement};

impl Linker<'_> {
    /// Reads the `#show` statements; returns whether there are any.
    pub fn read_shown(&mut self, statements: &[&Instance]) -> bool {
        let mut arities: HashMap<Arc<str>, Vec<usize>> = HashMap::new();
        let shows = statements.iter().filter_map(|instance| match instance.item.statement() {
            Statement::Show(show) => Some((show, instance)),
            _ => None,
        });
        let shows: Vec<_> = shows.collect();
        for relation in self.program.relations.iter().filter(|_| !shows.is_empty()) {
            arities.entry(relation.name.clone()).or_default().push(relation.arity());
        }
        let mut listed = IndexMap::new();
        for (show, instance) in shows.iter().filter_map(|&(show, instance)| Some((show.as_ref()?, instance))) {
            let known = arities.get(&show.relation.text).cloned();
            self.show(show, show.arity.map(|arity| vec![arity]).or(known).unwrap_or(vec![0]), instance, &mut listed);
        }
        self.program.shown = listed.into_values().collect();
        !shows.is_empty()
    }

    fn show(
        &mut self,
        show: &Show,
        arities: Vec<usize>,
        instance: &Instance,
        listed: &mut IndexMap<RelationId, Shown>,
    ) {
        let (name, place) = (&show.relation.text, instance.item.origin.place(show.relation.span));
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
            if named.is_some() || !listed.contains_key(&relation) {
                listed.insert(relation, shown(&self.program, relation, named.clone()));
            }
        }
    }
}

pub fn shown(program: &Program, relation: RelationId, named: Option<Vec<Column>>) -> Shown {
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
