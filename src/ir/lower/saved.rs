//! With [`crate::ir::Options::saves`]: notes the tables that hold state, and adds those that saving and resuming need.

use std::sync::Arc;

use super::Lowering;
use super::goal::{Nested, Quantifier};
use crate::ir::{Definition, Demand, Latest, Past, PastForm, Saved, Stream, TableId, Verdict, Wants};
use crate::program::{self, Canonical, Formula, Kind, Reach, RelationId, VariableId};
use crate::value::{MAX_TICK, Tick};

/// What is known before any rule is lowered.
pub fn begin(source: &program::Program, canonical: &Canonical<'_>) -> Saved {
    let rules = source.rules.iter().map(|rule| canonical.rule(rule)).collect();
    let mut saved = Saved { names: canonical.names.clone(), rules, ..Saved::default() };
    for relation in source.relation_ids() {
        match source[relation].kind {
            Kind::Stream | Kind::Table | Kind::Message => saved.streams.push(Stream {
                relation,
                declaration: canonical.declaration(relation),
                demands: Vec::new(),
            }),
            Kind::Memory | Kind::Output => saved.memories.push((relation, source[relation].place)),
            _ => {}
        }
    }
    saved
}

impl Lowering<'_> {
    pub fn saves(&self) -> bool {
        self.canonical.is_some()
    }

    /// Notes that a `rows` window counts the streams.
    pub fn save_latest(&mut self, streams: &[RelationId], latest: Latest) {
        let Some(saved) = &mut self.out.saved else { return };
        for stream in saved.streams.iter_mut().filter(|stream| streams.contains(&stream.relation)) {
            let wants = Wants::Latest(latest.clone());
            stream.demands.push(Demand { reader: self.name.clone(), place: self.rule.place, wants });
        }
    }

    /// Notes that `reader` holds the past of a relation, as far as an atom reaches.
    pub fn save_past(&mut self, relation: RelationId, reach: Reach, reader: TableId, form: PastForm) {
        if !self.saves() {
            return;
        }
        let is_recorded = self.source[relation].kind == Kind::Recorded;
        let source = if is_recorded { self.stored(relation) } else { self.content(relation) };
        let history = self.table(Definition::History { source, shift: 0 }, self.source[relation].arity() + 2);
        let back = reach.earliest().map(|distance| (-distance).clamp(1, MAX_TICK.into()) as Tick);
        let place = self.rule.place;

        let pasts = &mut self.out.saved.as_mut().expect("the program can be saved").pasts;
        let at = pasts.iter().position(|past| past.relation == relation).unwrap_or(pasts.len());
        if at == pasts.len() {
            pasts.push(Past { relation, back, place, history, readers: vec![(history, PastForm::Intervals)] });
        }
        let past = &mut pasts[at];
        if past.back.is_some_and(|known| back.is_none_or(|back| back > known)) {
            (past.back, past.place) = (back, place);
        }
        if !past.readers.contains(&(reader, form)) {
            past.readers.push((reader, form));
        }
    }

    /// Names the verdict on a formula, and puts its columns in the order in which the formula has their variables. Its
    /// table is made later.
    pub fn name_verdict(&self, quantifier: Quantifier, formula: &Formula, nested: &mut Nested) -> Option<Arc<Verdict>> {
        let canonical = self.canonical.as_ref()?;
        let (text, variables) = canonical.formula(formula, &self.rule.variables);
        let number_of =
            |column| variables.iter().position(|variable: &VariableId| self.rule.names[variable.index()] == column);
        nested.outer.sort_by_key(|&column| number_of(column));
        let columns: Vec<String> =
            nested.outer.iter().filter_map(|&column| number_of(column)).map(|number| format!("V{number}")).collect();
        debug_assert_eq!(columns.len(), nested.outer.len(), "a verdict is on variables of its formula");
        let quantifier = if quantifier == Quantifier::Some { "some" } else { "always" };
        let (background, background_rules) = canonical.background_of(formula);
        let text = format!("{quantifier}({}) {text}", columns.join(","));
        Some(Arc::new(Verdict { text, background, background_rules, place: self.rule.place, previous: TableId(0) }))
    }

    pub fn save_verdict(&mut self, verdict: Option<Arc<Verdict>>, previous: TableId) {
        if let (Some(saved), Some(verdict)) = (&mut self.out.saved, verdict) {
            saved.verdicts.push(Verdict { previous, ..Arc::unwrap_or_clone(verdict) });
        }
    }
}
