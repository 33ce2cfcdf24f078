//! Checks `never` and `eventually` against the nodes, and makes one program of them all.
//!
//! That program starts as the statements outside the blocks, cut down to the fixed tables. Each relation that a claim
//! reads from nodes becomes a stream with the node as its first column, and each claim a question. So judging a state of
//! the network is evaluating one tick.

use std::sync::Arc;

use crate::check::expand::Instance;
use crate::check::link::columns::{self, Order};
use crate::check::{Report, types};
use crate::diagnostic::{Code, Diagnostic, Origin, Place, counted};
use crate::graph;
use crate::program::{
    Claim, ClaimKind, Claims, Column, Formula, Kind, Network, Program, Question, Reference, Relation, RelationId, Rule,
    Shape, Type, View,
};
use crate::syntax::ast::{self, Statement};

type Checked<T> = Result<T, Box<Diagnostic>>;

/// `common` is linked from the statements outside the blocks.
pub fn link(instances: &[&Instance], common: Program, network: &Network, report: &mut Report) -> Claims {
    let is_table = fixed_tables(&common);
    let mut program = Program { shown: Vec::new(), costs: None, timeless: false, ..common };
    program.facts.retain(|fact| is_table[fact.relation.index()]);
    program.rules.retain(|rule| rule.head_atom().is_some_and(|head| is_table[head.relation.index()]));
    for (relation, &is_table) in program.relations.iter_mut().zip(&is_table) {
        if !is_table {
            (relation.kind, relation.guessed, relation.placed) = (Kind::Undefined, false, false);
        }
    }

    // The relation that a claim misses may be that of a rule with an error.
    let may_lack_rules = report.diagnostics.iter().any(Diagnostic::is_error);
    let mut linker = Linker { network, claims: Claims { program, ..Claims::default() } };
    let (mut questions, mut owners) = (Vec::new(), Vec::new());
    for instance in instances {
        match linker.claim(instance, report) {
            Ok(bodies) => {
                owners.extend(bodies.iter().map(|_| linker.claims.list.len() - 1));
                questions.extend(bodies);
            }
            Err(error) if may_lack_rules && error.code == Code::UnknownName => {}
            Err(error) => report.diagnostics.push(*error),
        }
    }

    let mut claims = linker.claims;
    let mut found = Vec::new();
    types::check(&mut claims.program, &mut questions, &mut found);
    found.retain(|found| claims.list.iter().any(|claim| claim.place.covers(found.place)));
    report.diagnostics.extend(found);
    for (question, owner) in questions.into_iter().zip(owners) {
        let names: Vec<_> = question.columns.iter().map(|id| question.variables[id.index()].name.clone()).collect();
        let answers = claims.program.ask(question);
        for (column, name) in claims.program.relations[answers.index()].columns.iter_mut().zip(names) {
            column.name = name;
        }
        claims.list[owner].answers.push(answers);
    }
    claims
}

/// For each relation, whether it is background that is the same at every node.
fn fixed_tables(common: &Program) -> Vec<bool> {
    let mut read_by = vec![Vec::new(); common.relations.len()];
    for rule in &common.rules {
        let Some(head) = rule.head_atom() else { continue };
        for (read, ..) in rule.body.atoms() {
            read_by[read.relation.index()].push(head.relation.index());
        }
    }
    let is_local = |id: &RelationId| common[*id].kind != Kind::Background || common.find("id", 1) == Some(*id);
    let varies = graph::reachable(&read_by, common.relation_ids().filter(is_local).map(RelationId::index));
    varies.into_iter().map(|varies| !varies).collect()
}

struct Linker<'a> {
    network: &'a Network,
    claims: Claims,
}

impl Linker<'_> {
    /// Adds the claim, and returns its bodies: one for each way to pick from its pools.
    fn claim(&mut self, instance: &Instance, report: &mut Report) -> Checked<Vec<Question>> {
        let Statement::Claim(ast::Claim { is_never, name, .. }) = instance.item.statement() else {
            return Ok(Vec::new());
        };
        let (origin, place) = (instance.item.origin, instance.item.place());
        if let Some(first) = self.claims.list.iter().find(|claim| claim.name == name.text) {
            let error = Diagnostic::new(Code::KindConflict, origin.place(name.span), "two claims have this name");
            let label = format!("this `{}` has it already", first.kind.keyword());
            return Err(error.related(first.place, label).help("give each claim its own name").into());
        }
        let (mut ids, mut orders) = (Vec::new(), Vec::new());
        for reference in &instance.rule.references {
            let (place, mut reference) = (origin.place(reference.span), reference.clone());
            if !reference.columns.is_empty() {
                let order = self.order(&reference, origin)?;
                reference.arity = Some(order.len() - 1);
                orders.push((ids.len(), order));
            }
            report.mentions.extend(reference.arity.map(|arity| (place, reference.name.clone(), arity)));
            ids.push(self.relation(&reference, place));
        }
        for rule in &instance.rule.rules {
            refuse_time(&rule.body, instance)?;
        }
        let ids = ids.into_iter().collect::<Checked<Vec<_>>>()?;

        let kind = if *is_never { ClaimKind::Never } else { ClaimKind::Eventually };
        self.claims.list.push(Claim { name: name.text.clone(), kind, place, answers: Vec::new() });
        let question = |rule: &Rule| {
            let mut rule = rule.clone();
            columns::arrange(&mut rule, &orders);
            let Rule { mut body, variables, .. } = rule;
            body.visit_mut(&mut |part| {
                if let Shape::Atom(atom) = &mut part.shape {
                    atom.relation = ids[atom.relation.index()];
                }
            });
            let mut columns = body.free_variables();
            columns.retain(|variable| variables[variable.index()].is_named());
            columns.sort_unstable();
            columns.dedup();
            Question { body, variables, columns, origin }
        };
        Ok(instance.rule.rules.iter().map(question).collect())
    }

    /// The order of the arguments of an atom that names its columns. The node stays the first.
    fn order(&self, reference: &Reference, origin: Origin) -> Checked<Order> {
        let node = super::named_node(reference).map(|(node, _)| node);
        let mut owners = self.owners(&reference.name);
        owners.retain(|(owner, relation)| relation.kind.is_declared() && node.is_none_or(|node| node == *owner));
        let order = columns::order(reference, owners.first().map(|(_, relation)| relation), origin)?;
        for (_, other) in &owners {
            if columns::order(reference, Some(other), origin)? != order {
                let message = format!("the nodes declare the columns of `{}` in different orders", reference.name);
                return Err(Diagnostic::new(Code::KindConflict, origin.place(reference.span), message).into());
            }
        }
        Ok([Some(0)].into_iter().chain(order.into_iter().map(|argument| Some(argument? + 1))).collect())
    }

    /// Each node with its program. In an editor a twin has none of its own.
    fn nodes(&self) -> impl Iterator<Item = (&Arc<str>, &Program)> {
        let nodes = &self.network.nodes;
        nodes.iter().map(|node| (&node.name, &node.twin.map_or(node, |twin| &nodes[twin]).program))
    }

    /// The nodes that define or declare a relation of this name.
    fn owners(&self, name: &str) -> Vec<(&Arc<str>, Relation)> {
        let mut owners = Vec::new();
        for (node, program) in self.nodes() {
            let defined = program.named(name).filter(|&id| program[id].kind != Kind::Undefined);
            owners.extend(defined.map(|id| (node, program[id].clone())));
        }
        for query in &self.network.queries {
            let head = query.rule.head_atom().map(|head| &query.references[head.relation.index()]);
            if let Some(Reference { node: Some((node, _)), name: own, arity: Some(arity), .. }) = head
                && &**own == name
            {
                owners.push((node, Relation::new(own.clone(), *arity, Kind::Output, query.rule.place())));
            }
        }
        owners
    }

    fn relation(&mut self, reference: &Reference, place: Place) -> Checked<RelationId> {
        let (name, arity) = (&reference.name, reference.arity.unwrap_or(0));
        if reference.node.is_none() {
            return self.unqualified(name, arity, place);
        }
        let node = super::named_node(reference).map(|(node, _)| node);
        let is_meant = |owner: &Arc<str>| node.is_none_or(|node| node == owner);
        let mut owners = self.owners(name);
        let elsewhere = owners.first().map(|(owner, _)| (*owner).clone());
        owners.retain(|(owner, _)| is_meant(owner));
        let Some((_, first)) = owners.first().cloned() else {
            let message = node.map_or(format!("no node has `{name}`"), |node| format!("`{node}` has no `{name}`"));
            let error = Diagnostic::new(Code::UnknownName, place, message);
            if let Some(owner) = elsewhere {
                return Err(error.help(format!("there is `{owner}::{name}`")).into());
            }
            let known = self.nodes().filter(|(owner, _)| is_meant(owner)).flat_map(|(_, own)| &own.relations);
            return Err(error.respell(name, known.filter(|known| is_state(known)).map(|known| &*known.name)).into());
        };
        owners.retain(|(_, relation)| relation.arity() == arity);
        if owners.is_empty() {
            let message = format!("`{name}` has {}, not {arity}", counted(first.arity(), "column"));
            return Err(Diagnostic::new(Code::ArityMismatch, place, message).related(first.place, "see here").into());
        }
        if let Some((owner, passing)) = owners.iter().find(|(_, relation)| !is_state(relation)) {
            return Err(not_a_state(owner, passing, place).into());
        }

        let mut columns = owners[0].1.columns.clone();
        for (at, column) in columns.iter_mut().enumerate() {
            if owners.iter().any(|(_, other)| other.columns[at].type_ != column.type_) {
                column.type_ = Type::Any;
            }
        }
        columns.insert(0, Column { name: "node".into(), type_: Type::Any });
        let node = node.and_then(|name| self.network.nodes.iter().position(|node| node.name == *name));
        let views = &self.claims.views;
        if let Some(view) = views.iter().find(|view| (&view.name, view.arity, view.node) == (name, arity, node)) {
            return Ok(view.stream);
        }
        let stream = self.add_stream(Relation { columns, ..Relation::new(name.clone(), 0, Kind::Stream, place) });
        self.claims.views.push(View { stream, name: name.clone(), arity, node });
        Ok(stream)
    }

    fn add_stream(&mut self, stream: Relation) -> RelationId {
        let relations = &mut self.claims.program.relations;
        relations.push(Relation { stratum: relations.len(), ..stream });
        RelationId(relations.len() as u32 - 1)
    }

    /// `crashed`, `all` or a fixed table.
    fn unqualified(&mut self, name: &Arc<str>, arity: usize, place: Place) -> Checked<RelationId> {
        if (&**name, arity) == ("crashed", 1) {
            let stream = match self.claims.crashed {
                Some(stream) => stream,
                None => self.add_stream(Relation::new(name.clone(), 1, Kind::Stream, place)),
            };
            self.claims.crashed = Some(stream);
            return Ok(stream);
        }
        let program = &self.claims.program;
        let tables = || program.relation_ids().filter(|&id| program[id].kind == Kind::Background);
        let named: Vec<RelationId> = tables().filter(|&id| program[id].name == *name).collect();
        let owners = self.owners(name);
        let changing = owners.iter().find(|(_, own)| own.arity() == arity && own.kind != Kind::Background);
        let table = named.iter().find(|&&id| program[id].arity() == arity);
        if let (Some(&table), None) = (table, changing) {
            return Ok(table);
        }
        let wanted = if &**name == "crashed" { Some(1) } else { named.first().map(|&id| program[id].arity()) };
        let error = match (wanted.filter(|_| changing.is_none()), changing.or(owners.first())) {
            (Some(wanted), _) => {
                let message = format!("`{name}` has {}, not {arity}", counted(wanted, "column"));
                Diagnostic::new(Code::ArityMismatch, place, message)
            }
            (None, Some((owner, relation))) if !is_state(relation) => not_a_state(owner, relation, place),
            (None, Some((owner, _))) => {
                Diagnostic::new(Code::UnknownName, place, format!("in a claim, `{name}` needs its node"))
                    .help(format!("write `{owner}::{name}`, or `N::{name}` for any node N that has it"))
            }
            (None, None) => Diagnostic::new(Code::UnknownName, place, format!("there is no table `{name}`"))
                .help("without a node, a claim reads `all`, `crashed` and the tables outside the blocks")
                .respell(name, tables().map(|id| &*program[id].name).chain(["crashed"])),
        };
        Err(error.into())
    }
}

/// Whether the relation has facts between two steps.
fn is_state(relation: &Relation) -> bool {
    matches!(relation.kind, Kind::Memory | Kind::Output | Kind::Input | Kind::Background)
}

fn not_a_state(owner: &str, relation: &Relation, place: Place) -> Diagnostic {
    let message =
        format!("`{}` is {} at `{owner}`, so a claim cannot read it", relation.name, relation.kind.describe());
    Diagnostic::new(Code::KindConflict, place, message)
        .label("this holds only during a step")
        .help("a claim is judged between steps; keep what it needs with `insert` or `output`, and read that")
}

fn refuse_time(body: &Formula, instance: &Instance) -> Checked<()> {
    if !body.is_temporal() {
        return Ok(());
    }
    let mut part = body;
    while !matches!(part.shape, Shape::Window(..) | Shape::At(..) | Shape::Some(_) | Shape::Always(_))
        && let Some(inner) = part.children().into_iter().find(|inner| inner.is_temporal())
    {
        part = inner;
    }
    let error = Diagnostic::new(Code::KindConflict, instance.item.origin.place(part.span), "a claim has no time");
    Err(error.help("it is judged on one state; let a node `insert` what it must remember, and read that").into())
}
