//! Checks the relations that `#least` and `#greatest` name, and the rules of their recursions.
//!
//! The engine never makes a fact that a better one beats. That changes no result if each rule of the recursion is
//! *monotone*: with a better value in the last column of an atom, its body still holds, and its head is no worse. The
//! test goes by the text. It follows such values from their atoms through equations, and looks at every use of them.

use hashbrown::HashSet;
use indexmap::IndexMap;

use super::expand::Instance;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::program::{Atom, Extreme, Formula, Polarity, Program, Relation, RelationId, Rule, Shape, Term, VariableId};
use crate::value::{Comparison, Function, Operator};

/// `graph::components` takes the least label afterwards anyway, so it can do without its `#least` where the solver decides
/// its edges.
pub fn relax_components(program: &mut Program, statements: &[&Instance]) {
    let from_graph = statements.iter().filter(|instance| &*instance.names.module == "graph");
    let labels: HashSet<_> = from_graph.map(|instance| instance.names.relation(&"component_label".into())).collect();
    let is_label = |relation: &Relation| labels.contains(&relation.name);
    if program.relations.iter().any(is_label) {
        let is_open = program.open_relations();
        for (relation, is_open) in program.relations.iter_mut().zip(is_open) {
            if is_open && is_label(relation) {
                relation.keeps = None;
            }
        }
    }
}

/// The relations must have their strata.
pub fn check(program: &Program, diagnostics: &mut Vec<Diagnostic>) {
    if program.relations.iter().all(|relation| relation.keeps.is_none()) {
        return;
    }
    let known = diagnostics.len();
    let rules = || program.rules.iter().filter(|rule| rule.effect.shapes_answer());
    for rule in rules() {
        diagnostics.extend(odd_head(program, rule));
    }
    if diagnostics.len() == known {
        let (is_open, mut reported) = (program.open_relations(), HashSet::new());
        for rule in rules() {
            if let Some((stratum, error)) = open_read(program, rule, &is_open)
                && reported.insert(stratum)
            {
                diagnostics.push(error);
            }
        }
    }
    if diagnostics.len() == known {
        for rule in rules() {
            diagnostics.extend(Monotony::of(program, rule).and_then(|pass| pass.check()).err());
        }
    }
}

fn odd_head(program: &Program, rule: &Rule) -> Option<Diagnostic> {
    if rule.head_atom().is_some() {
        return None;
    }
    let mut atoms = rule.conclusions().into_iter().flat_map(Formula::atoms);
    let (relation, extreme, span) =
        atoms.find_map(|(atom, span, _)| Some((&program[atom.relation], program[atom.relation].keeps?, span)))?;
    let message = format!("`{}` is `#{}`, so it must be the whole head", relation.written_name(), extreme.name());
    let error = Diagnostic::new(Code::Unsupported, rule.origin.place(span), message);
    Some(error.help("derive it in rules of its own, without choices, windows or `@` in their heads"))
}

/// The error for a rule of such a relation that needs the solver, with the stratum of that relation.
fn open_read(program: &Program, rule: &Rule, is_open: &[bool]) -> Option<(usize, Diagnostic)> {
    let relation = &program[rule.head_atom()?.relation];
    let subject = format!("`{}` is `#{}`", relation.written_name(), relation.keeps?.name());
    let mut reads = rule.body.atoms();
    reads.retain(|(atom, ..)| program.is_dependency(atom) && is_open[atom.relation.index()]);
    let is_on_cycle = |atom: &Atom| program[atom.relation].stratum == relation.stratum;
    // What makes the cycle open says more than the other atoms on it.
    let &(read, span, polarity) =
        reads.iter().min_by_key(|(atom, _, polarity)| (is_on_cycle(atom), *polarity == Polarity::Positive))?;
    let place = rule.origin.place(span);
    let error = if is_on_cycle(read) && polarity != Polarity::Positive {
        let message = format!("{subject}, so it cannot depend on itself through `not` or an aggregate");
        Diagnostic::new(Code::Unsupported, place, message).help("derive every value; the others are dropped for you")
    } else {
        let name = program[read.relation].written_name();
        Diagnostic::new(Code::Unsupported, place, format!("{subject}, so it cannot read what the solver decides"))
            .label(format!("`{name}` depends on a choice, or on rules that are not stratified"))
            .help("derive every value up to a bound, and take `#min` or `#max` afterwards")
    };
    Some((relation.stratum, error))
}

/// Where the value of a variable comes from.
#[derive(Clone, Copy)]
struct Source {
    relation: RelationId,
    extreme: Extreme,
    /// The last argument of that relation's atom.
    argument: Span,
    /// An equation stands between.
    is_computed: bool,
}

struct Monotony<'a> {
    program: &'a Program,
    rule: &'a Rule,
    /// The variables whose values improve as the recursion goes on. Each comes after one that it is computed from.
    improving: IndexMap<VariableId, Source>,
}

type Checked = Result<(), Diagnostic>;

impl<'a> Monotony<'a> {
    fn of(program: &'a Program, rule: &'a Rule) -> Result<Monotony<'a>, Diagnostic> {
        let mut pass = Monotony { program, rule, improving: IndexMap::new() };
        let heads: Vec<_> = rule.conclusions().into_iter().flat_map(Formula::atoms).collect();
        for (atom, span, _) in rule.body.atoms() {
            let relation = &program[atom.relation];
            let is_recursive = heads.iter().any(|(head, ..)| program[head.relation].stratum == relation.stratum);
            let Some(extreme) = relation.keeps.filter(|_| is_recursive) else { continue };
            match atom.arguments.last() {
                Some(&Term::Variable(variable, argument)) if !rule.variables[variable.index()].name.is_empty() => {
                    let source = Source { relation: atom.relation, extreme, argument, is_computed: false };
                    pass.improving.entry(variable).or_insert(source);
                }
                _ => {
                    let (name, word) = (relation.written_name(), extreme.name());
                    let message = format!("in its own recursion, the last argument of `{name}` is a variable or `_`");
                    return Err(Diagnostic::new(Code::NotMonotone, rule.origin.place(span), message)
                        .label(format!("only the {word} value is kept, so this one may never be made"))
                        .help(advice(extreme)));
                }
            }
        }
        let mut known = 0;
        while known < pass.improving.len() {
            known = pass.improving.len();
            pass.follow_equations(&rule.body);
        }
        Ok(pass)
    }

    fn follow_equations(&mut self, formula: &Formula) {
        match &formula.shape {
            Shape::Compare(left, Comparison::Equal, right) => {
                for (target, term) in [(left, right), (right, left)] {
                    if let (Some(target), Some((_, source))) = (target.as_variable(), self.first_use(term)) {
                        self.improving.entry(target).or_insert(Source { is_computed: true, ..source });
                    }
                }
            }
            Shape::Not { .. } | Shape::Aggregate(_) => {}
            _ => formula.each_child(|child| self.follow_equations(child)),
        }
    }

    fn first_use<'t>(&self, term: &'t Term) -> Option<(&'t Term, Source)> {
        let mut found = None;
        term.visit(&mut |part| {
            if let Some(&source) = part.as_variable().and_then(|variable| self.improving.get(&variable)) {
                found.get_or_insert((part, source));
            }
        });
        found
    }

    fn check(&self) -> Checked {
        if self.improving.is_empty() {
            return Ok(());
        }
        self.body(&self.rule.body, &mut HashSet::new())?;
        let Some(head) = self.rule.head_atom() else {
            return self.rule.conclusions().into_iter().try_for_each(|head| self.absent_from(head, "it is in a head"));
        };
        let relation = &self.program[head.relation];
        for (position, argument) in head.arguments.iter().enumerate() {
            match relation.keeps {
                Some(extreme) if position + 1 == relation.arity() => {
                    self.monotone(argument, extreme, "this head keeps the other extreme")?;
                }
                Some(_) => self.absent(argument, "it goes into another column than the last")?,
                None => self.absent(argument, "it goes into a relation that keeps all its values")?,
            }
        }
        Ok(())
    }

    /// `defined` has the variables that an equation has bound so far. A second equation would test them.
    fn body(&self, formula: &Formula, defined: &mut HashSet<VariableId>) -> Checked {
        match &formula.shape {
            Shape::Atom(atom) => {
                for argument in &atom.arguments {
                    let is_source = matches!(argument, Term::Variable(variable, span)
                        if self.improving.get(variable).is_some_and(|source| source.argument == *span));
                    if !is_source {
                        self.absent(argument, "an atom tests it for one value")?;
                    }
                }
                Ok(())
            }
            Shape::Compare(left, comparison, right) => {
                let (smaller, greater) = match comparison {
                    Comparison::Less | Comparison::LessOrEqual => (left, right),
                    Comparison::Greater | Comparison::GreaterOrEqual => (right, left),
                    Comparison::Equal => return self.equation(formula, [left, right], defined),
                    Comparison::NotEqual => return self.absent_from(formula, "it is tested for one value"),
                };
                self.monotone(smaller, Extreme::Least, "a greater value may fail this test")?;
                self.monotone(greater, Extreme::Greatest, "a smaller value may fail this test")
            }
            Shape::And(parts) => parts.iter().try_for_each(|part| self.body(part, defined)),
            Shape::Or(sides) => {
                let before = defined.clone();
                for side in sides {
                    let mut own = before.clone();
                    self.body(side, &mut own)?;
                    defined.extend(own);
                }
                Ok(())
            }
            Shape::At(tick, inner) => {
                self.absent(tick, "it is used as a tick")?;
                self.body(inner, defined)
            }
            Shape::Exists { inner, .. } | Shape::Some(inner) | Shape::Always(inner) | Shape::Window(_, inner) => {
                self.body(inner, defined)
            }
            Shape::Not { .. } => self.absent_from(formula, "it is used under `not`"),
            Shape::Aggregate(_) => self.absent_from(formula, "it is used with an aggregate"),
            Shape::Test(_) | Shape::Within(..) | Shape::Member(..) => {
                self.absent_from(formula, "a better value may fail this test")
            }
        }
    }

    fn equation(&self, formula: &Formula, [left, right]: [&Term; 2], defined: &mut HashSet<VariableId>) -> Checked {
        let binding = |(target, term): (&Term, _)| {
            let (position, &variable, source) = self.improving.get_full(&target.as_variable()?)?;
            source.is_computed.then_some((position, variable, source.extreme, term))
        };
        // In `E = F`, the one that was reached later gets its value from the other.
        let bound = [(left, right), (right, left)].into_iter().filter_map(binding).max_by_key(|found| found.0);
        match bound {
            Some((_, variable, extreme, term)) if defined.insert(variable) => {
                self.monotone(term, extreme, "it is combined with a value of the other extreme")
            }
            _ => self.absent_from(formula, "it is tested for one value"),
        }
    }

    /// Checks that the term moves towards `extreme` as each variable in it improves.
    fn monotone(&self, term: &Term, extreme: Extreme, wrong_way: &str) -> Checked {
        let is_additive = |(operator, _): &(Operator, Term)| matches!(operator, Operator::Add | Operator::Subtract);
        match term {
            Term::Variable(variable, _)
                if self.improving.get(variable).is_some_and(|source| source.extreme == extreme) =>
            {
                Ok(())
            }
            Term::Variable(..) => self.absent(term, wrong_way),
            Term::Call(Function::Min | Function::Max, arguments) => {
                arguments.iter().try_for_each(|argument| self.monotone(argument, extreme, wrong_way))
            }
            Term::Chain(first, rest) if rest.iter().all(is_additive) => {
                self.monotone(first, extreme, wrong_way)?;
                for (operator, operand) in rest {
                    match operator {
                        Operator::Add => self.monotone(operand, extreme, wrong_way)?,
                        _ => self.absent(operand, "subtracting it turns a better value into a worse one")?,
                    }
                }
                Ok(())
            }
            _ => self.absent(term, "only `+`, the left side of `-`, `#min` and `#max` are sure to keep its order"),
        }
    }

    fn absent_from(&self, formula: &Formula, why: &str) -> Checked {
        let mut verdict = Ok(());
        formula.visit(&mut |part| {
            part.each_term(|term| {
                if verdict.is_ok() {
                    verdict = self.absent(term, why);
                }
            });
        });
        verdict
    }

    fn absent(&self, term: &Term, why: &str) -> Checked {
        let Some((&Term::Variable(variable, span), source)) = self.first_use(term) else { return Ok(()) };
        let (origin, word) = (self.rule.origin, source.extreme.name());
        let subject = match &*self.rule.variables[variable.index()].name {
            "" => "this value".to_string(),
            name => format!("`{name}`"),
        };
        let relation = self.program[source.relation].written_name();
        let message = format!(
            "{subject} comes from `{relation}`, which keeps only its {word} value, but this rule may need the others"
        );
        Err(Diagnostic::new(Code::NotMonotone, origin.place(span), message)
            .label(why)
            .related(origin.place(source.argument), format!("the {word} value so far"))
            .help(advice(source.extreme)))
    }
}

fn advice(extreme: Extreme) -> String {
    let bound = if extreme == Extreme::Least { "X <= 9" } else { "X >= 0" };
    let word = extreme.name();
    format!(
        "in the recursion, add to it in the last column of a `#{word}` head, or bound it as in `{bound}`; use it freely afterwards"
    )
}
