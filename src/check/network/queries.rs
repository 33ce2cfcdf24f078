//! Checks `query` rules against the nodes that they name.

use super::simple::excesses;
use crate::check::Report;
use crate::check::expand::Instance;
use crate::check::link::columns::{self, Order};
use crate::diagnostic::{Code, Diagnostic, Origin, Span, counted};
use crate::program::{Atom, Kind, Network, Polarity, Program, Query, Reference, Relation, Rule, Shape, Term, Type};

type Checked<T> = Result<T, Box<Diagnostic>>;

/// The rules of a `query` statement, each with the span of the whole statement; none after an error.
pub fn link(instance: &Instance, network: &Network, report: &mut Report) -> Vec<Query> {
    let (origin, span) = (instance.item.origin, Span::new(0, instance.item.parsed.text.len()));
    let named = |written: &Reference| Reference { name: instance.names.relation(&written.name), ..written.clone() };
    let mut references: Vec<Reference> = instance.rule.references.iter().map(named).collect();
    let orders = match (Checker { network, references: &references, origin }).orders() {
        Ok(orders) => orders,
        Err(error) => {
            report.diagnostics.push(*error);
            return Vec::new();
        }
    };
    for (at, order) in &orders {
        references[*at].arity = Some(order.len());
    }
    for Reference { name, arity, span, .. } in &references {
        report.mentions.extend(arity.map(|arity| (origin.place(*span), name.clone(), arity)));
    }
    let checker = Checker { network, references: &references, origin };
    let link = |rule: &Rule| {
        let mut rule = Rule { origin, span, ..rule.clone() };
        columns::arrange(&mut rule, &orders);
        Ok(Query { rule: checker.rule(rule)?, references: references.clone() })
    };
    instance.rule.rules.iter().map(link).collect::<Checked<_>>().unwrap_or_else(|error| {
        report.diagnostics.push(*error);
        Vec::new()
    })
}

struct Checker<'a> {
    network: &'a Network,
    references: &'a [Reference],
    origin: Origin,
}

impl Checker<'_> {
    fn error(&self, code: Code, span: Span, message: String) -> Diagnostic {
        Diagnostic::new(code, self.origin.place(span), message)
    }

    /// The order of the arguments of each reference that names its columns.
    fn orders(&self) -> Checked<Vec<(usize, Order)>> {
        let mut orders = Vec::new();
        for (at, read) in self.references.iter().enumerate().filter(|(_, read)| !read.columns.is_empty()) {
            orders.push((at, columns::order(read, Some(self.input(read)?), self.origin)?));
        }
        Ok(orders)
    }

    fn rule(&self, mut rule: Rule) -> Checked<Rule> {
        let Some(head) = rule.head_atom() else {
            return Err(self
                .error(Code::BadHead, rule.span, "the head of a `query` rule must be one atom".into())
                .into());
        };
        if let Some(excess) = excesses(&rule).first() {
            let message = format!("a `query` rule cannot have {}", excess.what);
            let help =
                "it holds `NODE::` input atoms, `all(N)`, their negations and `!=`, over variables and constants";
            return Err(self.error(Code::NotConjunctive, excess.span, message).help(help).into());
        }
        self.head(&self.references[head.relation.index()])?;
        let mut types = vec![Type::Any; rule.variables.len()];
        let literals = match &mut rule.body.shape {
            Shape::And(parts) => &mut parts[..],
            _ => std::slice::from_mut(&mut rule.body),
        };
        for literal in literals {
            let (polarity, formula) = match &mut literal.shape {
                Shape::Not { inner, .. } => (Polarity::Negated, &mut **inner),
                _ => (Polarity::Positive, literal),
            };
            if let Shape::Atom(atom) = &mut formula.shape {
                self.atom(atom, formula.span, polarity, &mut types)?;
            }
        }
        Ok(rule)
    }

    fn program(&self, reference: &Reference) -> Checked<&Program> {
        if let Some((name, _)) = reference.name.split_once('#') {
            let message = format!("`{name}` is private to its template, so a `query` rule cannot name it");
            return Err(self.error(Code::KindConflict, reference.span, message).help("make it a parameter").into());
        }
        let name = reference.node.as_ref().map(|(name, _)| name);
        let node = self.network.nodes.iter().find(|node| Some(&node.name) == name).ok_or_else(|| {
            let message = format!("in a `query` rule, `{}` needs its node", reference.name);
            self.error(Code::UnknownName, reference.span, message).help(format!("write `NODE::{}`", reference.name))
        })?;
        Ok(&node.program)
    }

    fn head(&self, head: &Reference) -> Checked<()> {
        let program = self.program(head)?;
        let conflict = |message| self.error(Code::KindConflict, head.span, message);
        if head.name.starts_with('-') {
            return Err(conflict("the result of a `query` cannot take part in strong negation".into()).into());
        }
        for id in program.named(&head.name) {
            let relation = &program[id];
            let is_declared = matches!(relation.kind, Kind::Input | Kind::Stream | Kind::Message);
            if !is_declared && Some(relation.arity()) != head.arity {
                continue;
            }
            if relation.kind != Kind::Undefined {
                let message = format!("`{}` is {}, so no `query` can derive it", head.name, relation.kind.describe());
                return Err(conflict(message).help("give the result a name of its own").into());
            }
            let reads =
                |rule: &&Rule| rule.premises().iter().flat_map(|part| part.atoms()).any(|read| read.0.relation == id);
            if let Some(reader) = program.rules.iter().find(reads) {
                let error = conflict(format!("`{}` is the result of a `query`, so no rule can read it", head.name));
                let help = "print the rules with `tidelog distribute`, and build on those";
                return Err(error.related(reader.place(), "read here").help(help).into());
            }
        }
        Ok(())
    }

    fn input(&self, read: &Reference) -> Checked<&Relation> {
        let program = self.program(read)?;
        let is_input = |relation: &&Relation| relation.kind == Kind::Input;
        let inputs = || program.relations.iter().filter(is_input);
        let Some(input) = inputs().find(|input| input.name == read.name) else {
            let is_known = program.named(&read.name).next().is_some();
            let code = if is_known { Code::KindConflict } else { Code::UnknownName };
            let error = self.error(code, read.span, format!("`{}` is not an input of this node", read.name));
            let error = error.help("a `query` reads only what an `input` declaration names");
            return Err(error.suggest(&read.name, inputs().map(|input| &*input.name)).into());
        };
        if let Some(arity) = read.arity.filter(|&arity| arity != input.arity()) {
            let message = format!("`{}` has {}, not {arity}", read.name, counted(input.arity(), "column"));
            return Err(self
                .error(Code::ArityMismatch, read.span, message)
                .related(input.place, "declared here")
                .into());
        }
        Ok(input)
    }

    /// `types` holds what the positive atoms so far say about each variable.
    fn atom(&self, atom: &mut Atom, span: Span, polarity: Polarity, types: &mut [Type]) -> Checked<()> {
        let read = &self.references[atom.relation.index()];
        if &*read.name == "all" && read.arity == Some(1) {
            return Ok(());
        }
        for (term, column) in atom.arguments.iter_mut().zip(&self.input(read)?.columns) {
            let wanted = if column.type_ == Type::Time { Type::Int } else { column.type_ };
            let misfit = |what: String, span| {
                let message =
                    format!("{what} does not fit the column `{}: {}` of `{}`", column.name, wanted.name(), read.name);
                self.error(Code::TypeMismatch, span, message)
            };
            match term {
                Term::Value(value) => {
                    *value = wanted.fit(value.clone()).ok_or_else(|| misfit(format!("`{value}`"), span))?
                }
                Term::Variable(variable, span) if polarity == Polarity::Positive && wanted != Type::Any => {
                    let known = std::mem::replace(&mut types[variable.index()], wanted);
                    if ![Type::Any, wanted].contains(&known) {
                        return Err(misfit(format!("a value of type {}", known.name()), *span).into());
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
