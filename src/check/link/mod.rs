//! Ties the statements of one reasoner together: gives every relation an id and a kind, and sorts facts from rules.

pub mod columns;
mod facts;
mod kinds;
mod shown;
mod shown_terms;

use std::sync::Arc;

use hashbrown::HashMap;

use super::expand::{Expanded, Instance};
use super::resolve::{Failure, resolve_columns};
use super::settings::Settings;
use super::{Report, cycles, extremes, strata, timing, types};
use crate::budget::Budget;
use crate::diagnostic::{Code, Diagnostic, Place, counted, within_budget};
use crate::program::{COSTS, Extreme, Test, VariableId, Window};
use crate::program::{Effect, Fact, Formula, Kind, Program, Question, Reference, Relation, RelationId, Rule, Shape};
use crate::syntax::ast::{self, Block, Declaration, Declared, Statement};
use crate::value::Value;

/// Which node is being linked, and the names of all.
#[derive(Clone, Copy)]
pub struct NodeNames<'a> {
    pub own: &'a Arc<str>,
    pub all: &'a [(Arc<str>, Place)],
}

struct Linker<'a> {
    program: Program,
    ids: HashMap<(Arc<str>, usize), RelationId>,
    declared: HashMap<Arc<str>, RelationId>,
    node: Option<NodeNames<'a>>,
    budget: &'a Budget,
    report: &'a mut Report,
}

pub fn link(
    statements: &[&Instance],
    expanded: &Expanded,
    settings: &Settings,
    node: Option<NodeNames<'_>>,
    report: &mut Report,
) -> (Program, Vec<Question>) {
    let program =
        Program { timeline: settings.timeline, clock: settings.constants.clock.clone(), ..Program::default() };
    let mut linker =
        Linker { program, ids: HashMap::new(), declared: HashMap::new(), node, budget: &settings.budget, report };
    linker.declare_node_names();
    for instance in statements {
        if let Statement::Declaration(declaration) = instance.item.statement() {
            linker.declare(declaration, instance);
        }
    }
    let mut rules: Vec<Vec<Rule>> = statements.iter().map(|instance| linker.rules(instance)).collect();
    linker.assign_kinds(&mut rules);
    for instance in statements {
        match instance.item.statement() {
            Statement::Least(name, arity) => linker.keep(Extreme::Least, name, *arity, instance),
            Statement::Greatest(name, arity) => linker.keep(Extreme::Greatest, name, *arity, instance),
            _ => {}
        }
    }
    for (instance, rules) in statements.iter().zip(rules) {
        if let Statement::Facts = instance.item.statement() {
            linker.add_run_of_facts(instance);
        }
        for rule in rules {
            linker.add(rule);
        }
    }
    if node.is_none() {
        linker.program.tests = expanded.tests.iter().map(|(block, body)| linker.test(block, body)).collect();
    }
    let mut questions: Vec<Question> =
        expanded.questions.iter().filter_map(|instance| linker.question(instance)).collect();
    linker.program.costs = linker.ids.get(&(COSTS.into(), 3)).copied();
    let has_show = linker.read_shown(statements);

    let Linker { mut program, report, .. } = linker;
    let is_temporal = |relation: &Relation| !relation.kind.is_background() && relation.kind != Kind::Derived;
    program.timeless = program.timeline.is_none()
        && !program.relations.iter().any(is_temporal)
        && !program.rules.iter().any(Rule::is_temporal);
    strata::stratify(&mut program);
    cycles::check(&mut program, &questions, &mut report.diagnostics);
    extremes::relax_components(&mut program, statements);
    extremes::check(&program, &mut report.diagnostics);
    if !has_show {
        shown::show_by_default(&mut program, node.is_some());
    }
    shown_terms::show(&mut program);
    types::check(&mut program, &mut questions, &mut report.diagnostics);
    timing::check(&program, &questions, node.is_some(), &mut report.diagnostics);
    (program, questions)
}

/// The program of a node that has the same statements as one that is linked already. Only its `id` differs.
pub fn for_twin(linked: &Program, (name, place): &(Arc<str>, Place)) -> Program {
    let mut program = linked.clone();
    let id = &mut program.facts[0];
    debug_assert_eq!(&*linked[id.relation].name, "id");
    (id.values[0], id.place) = (Value::Text(name.clone()), *place);
    program
}

impl Linker<'_> {
    fn error(&mut self, diagnostic: Diagnostic) {
        self.report.diagnostics.push(diagnostic);
    }

    fn accept<T>(&mut self, result: Result<T, Failure>, instance: &Instance) -> Option<T> {
        let report =
            |Failure(found)| self.report.diagnostics.extend(found.map(|found| found.moved_to(instance.item.origin)));
        result.map_err(report).ok()
    }

    fn intern(&mut self, name: Arc<str>, arity: usize, place: Place) -> RelationId {
        self.report.mentions.push((place, name.clone(), arity));
        *self.ids.entry((name.clone(), arity)).or_insert_with(|| {
            self.program.relations.push(Relation::new(name, arity, Kind::Undefined, place));
            RelationId(self.program.relations.len() as u32 - 1)
        })
    }

    fn declare_node_names(&mut self) {
        let Some(NodeNames { own, all }) = self.node else { return };
        for name in ["id", "all"] {
            let relation = RelationId(self.program.relations.len() as u32);
            self.program.relations.push(Relation::new(name.into(), 1, Kind::Background, Place::default()));
            self.ids.insert((name.into(), 1), relation);
            for (node, place) in all.iter().filter(|(node, _)| name == "all" || node == own) {
                self.program.facts.push(Fact {
                    relation,
                    tick: None,
                    values: vec![Value::Text(node.clone())],
                    place: *place,
                });
            }
        }
    }

    fn declare(&mut self, declaration: &Declaration, instance: &Instance) {
        let (name, place) =
            (instance.names.relation(&declaration.name.text), instance.item.origin.place(declaration.name.span));
        let conflict = |message: String| Diagnostic::new(Code::KindConflict, place, message);
        if let Some(&first) = self.declared.get(&name) {
            let first = self.program[first].place;
            return self.error(
                conflict(format!("`{}` is declared twice", declaration.name.text))
                    .related(first, "first declared here"),
            );
        }
        if self.ids.contains_key(&(name.clone(), declaration.columns.len())) {
            return self.error(conflict(format!("`{name}` is built into networks and cannot be declared")));
        }
        if declaration.kind == Declared::Message && self.node.is_none() {
            self.error(conflict("a message needs a network".into()).help("put it in a `.tdn` file with `node` blocks"));
        }
        if declaration.kind == Declared::Table && self.node.is_some() {
            let help = "declare an `input`, or send the changes as messages and keep them with `insert` and `delete`";
            self.error(conflict("a table cannot stand in a network".into()).help(help));
        }
        let id = self.intern(name.clone(), declaration.columns.len(), place);
        self.declared.insert(name, id);
        let columns = self.accept(resolve_columns(&declaration.columns), instance);
        let mapping = self.accept(instance.names.constants.mapping_of(declaration), instance);
        let relation = &mut self.program.relations[id.index()];
        relation.kind = match declaration.kind {
            Declared::Stream => Kind::Stream,
            Declared::Input => Kind::Input,
            Declared::Table => Kind::Table,
            Declared::Message => Kind::Message,
        };
        for (column, written) in relation.columns.iter_mut().zip(&declaration.columns) {
            column.name = written.name.text.clone();
        }
        relation.columns = columns.unwrap_or_else(|| std::mem::take(&mut relation.columns));
        relation.mapping = mapping.map(Arc::new);
    }

    /// `None` after an error.
    fn relation(
        &mut self,
        written: &Arc<str>,
        arity: Option<usize>,
        place: Place,
        instance: &Instance,
    ) -> Option<RelationId> {
        let name = instance.names.relation(written);
        let declared = self.declared.get(&name).map(|&id| &self.program[id]);
        let Some(arity) = arity else {
            if let Some(stream) = declared.filter(|relation| relation.kind == Kind::Stream) {
                return Some(self.intern(name, stream.arity(), place));
            }
            let streams = within_budget(self.report.diagnostics.len(), &self.program.relations)
                .filter(|relation| relation.kind == Kind::Stream);
            let error = Diagnostic::new(Code::BadWindow, place, format!("`{written}` is not a stream"))
                .help("a `rows` window counts the facts of a declared `stream`")
                .respell(written, streams.map(|relation| &*relation.name));
            self.error(error);
            return None;
        };
        let parameter = instance.names.parameter_arity(written);
        let Some(wanted) = parameter.or(declared.map(Relation::arity)).filter(|&wanted| wanted != arity) else {
            // A relation that does not fit a parameter is reported at the `use`.
            return declared
                .is_none_or(|relation| relation.arity() == arity)
                .then_some(())
                .map(|()| self.intern(name, arity, place));
        };
        let message = format!("`{written}` has {}, not {arity}", counted(wanted, "column"));
        let mut error = Diagnostic::new(Code::ArityMismatch, place, message);
        if let Some(relation) = declared.filter(|_| parameter.is_none()) {
            error = error.related(relation.place, "declared here");
            if arity < wanted && matches!(instance.item.statement(), Statement::Rule(_) | Statement::Expect(_)) {
                error = error.help("write `_` for a column that does not matter");
            }
        }
        self.error(error);
        None
    }

    /// The rules of a statement, with their relations resolved; none after an error.
    fn rules(&mut self, instance: &Instance) -> Vec<Rule> {
        let origin = instance.item.origin;
        for (name, arity) in &instance.passed {
            self.relation(&name.text, Some(*arity), origin.place(name.span), instance);
        }
        if let Statement::Time(tick) = instance.item.statement() {
            let error = Diagnostic::new(Code::Syntax, origin.place(tick.span), "a time alone belongs in a facts file");
            self.error(error.help("to go on to a later tick, use `#timeline` or `--until`"));
        }
        if let Statement::Rule(ast::Rule { prefix: ast::Prefix::Query, .. }) = instance.item.statement() {
            self.error(Diagnostic::new(Code::KindConflict, instance.item.place(), "a `query` rule needs a network"));
            return Vec::new();
        }
        if self.node.is_some() && matches!(instance.item.statement(), Statement::ShowTerm(..)) {
            let error = Diagnostic::new(Code::Unsupported, instance.item.place(), "a network cannot show a term");
            self.error(error.help("`output` a fact instead"));
            return Vec::new();
        }
        if let Some(changes) = self.changes(instance) {
            return changes;
        }
        let (mut ids, mut orders) = (Vec::new(), Vec::new());
        for reference @ Reference { node, name, arity, columns, span } in &instance.rule.references {
            if let Some((node, span)) = node.as_ref().filter(|_| self.node.is_none()) {
                self.error(Diagnostic::new(
                    Code::UnknownName,
                    origin.place(*span),
                    format!("there is no node `{node}`"),
                ));
                return Vec::new();
            }
            if columns.is_empty() {
                ids.push(self.relation(name, *arity, origin.place(*span), instance));
            } else {
                let (id, order) = self.relation_with_names(reference, instance).unzip();
                orders.extend(order.map(|order| (ids.len(), order)));
                ids.push(id);
            }
        }
        let Some(ids) = ids.into_iter().collect::<Option<Vec<_>>>() else { return Vec::new() };
        let (mut rules, known) = (instance.rule.rules.clone(), self.report.diagnostics.len());
        for rule in &mut rules {
            rule.origin = origin;
            if !orders.is_empty() {
                columns::arrange(rule, &orders);
            }
            for formula in rule.formulas_mut() {
                formula.visit_mut(&mut |part| self.link_part(part, &ids, instance));
            }
        }
        if self.report.diagnostics.len() == known { rules } else { Vec::new() }
    }

    fn link_part(&mut self, part: &mut Formula, ids: &[RelationId], instance: &Instance) {
        match &mut part.shape {
            Shape::Atom(atom) => atom.relation = ids[atom.relation.index()],
            Shape::Window(Window::Rows { of: Some(of), by, .. }, _) => {
                *of = ids[of.index()];
                for column in by {
                    let name = &instance.rule.columns[*column];
                    match columns::position(&self.program[*of], (&name.text, name.span), instance.item.origin) {
                        Ok(position) => *column = position,
                        Err(error) => self.error(error),
                    }
                }
            }
            _ => {}
        }
    }

    fn question(&mut self, instance: &Instance) -> Option<Question> {
        let mut rules = self.rules(instance);
        if rules.len() > 1 {
            let error = Diagnostic::new(Code::Syntax, instance.item.place(), "a pool cannot stand in a question");
            self.error(error.help("write `or`, or ask for each value"));
        }
        let Rule { effect: Effect::Ask, body, variables, origin, .. } = rules.pop()? else { return None };
        let mut columns: Vec<VariableId> = body.free_variables();
        columns.retain(|variable| variables[variable.index()].is_named());
        columns.sort_unstable();
        columns.dedup();
        Some(Question { body, variables, columns, origin })
    }

    fn test(&mut self, block: &super::load::Item, body: &[Instance]) -> Test {
        let name =
            if let Statement::Open(Block::Test(name)) = block.statement() { name.text.clone() } else { "".into() };
        let mut test = Test { name, place: block.place(), facts: Vec::new(), expectations: Vec::new() };
        for instance in body {
            let misplaced = || {
                Diagnostic::new(
                    Code::KindConflict,
                    instance.item.place(),
                    "a test holds only stream facts, changes to tables and `expect @TICK …`",
                )
            };
            match instance.item.statement() {
                Statement::Expect(_) => match (instance.rule.tick, self.question(instance)) {
                    (None, Some(_)) => self.error(misplaced()),
                    (tick, question) => test.expectations.extend(tick.zip(question)),
                },
                Statement::Rule(_) => {
                    for rule in self.rules(instance) {
                        match facts::as_fact(&rule).map(|(atom, tick)| (&self.program[atom.relation], tick.is_some())) {
                            Some((Relation { kind: Kind::Stream | Kind::Table, .. }, true)) => {
                                test.facts.extend(self.facts_of(&rule))
                            }
                            Some((Relation { kind: Kind::Stream, .. }, false)) => {
                                self.error(misplaced().label("a stream fact needs a time, as in `@0 …`"))
                            }
                            Some((Relation { kind: Kind::Table, .. }, false)) => {
                                self.error(misplaced().label("a change to a table needs a time, as in `@0 +…`"))
                            }
                            Some((relation, _)) => {
                                let label = format!("`{}` is not a stream", relation.written_name());
                                self.error(misplaced().label(label))
                            }
                            None => self.error(misplaced()),
                        }
                    }
                }
                _ => self.error(misplaced()),
            }
        }
        test
    }
}
