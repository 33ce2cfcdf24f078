//! Finds the rules that clingo reads as a choice, and tidelog does not.
//!
//! To see whether a fact is needed, tidelog judges whole bodies again without it, while clingo keeps the value of each
//! `not`. The two differ only if taking facts away can make a `not` false, and those facts rest on the head in turn. So
//! this looks for an atom that supports a head from under a `not`, on a cycle of supporting atoms.

use crate::diagnostic::{Code, Diagnostic, Sources, Span};
use crate::graph;
use crate::program::{Aggregate, Formula, Head, Program, RelationId, Rule, Shape, Term};
use crate::value::{Aggregator, Comparison, Function, Value};

/// How an atom bears on the formula around it.
#[derive(Clone, Copy)]
struct Role {
    /// Its being true can make the formula true.
    supports: bool,
    /// Its being true can make the formula false.
    opposes: bool,
    /// Under a `not` that the text has.
    is_negated: bool,
    /// The outermost aggregate around it.
    aggregate: Option<Span>,
}

impl Role {
    const PLAIN: Role = Role { supports: true, opposes: false, is_negated: false, aggregate: None };

    fn flipped(self) -> Role {
        Role { supports: self.opposes, opposes: self.supports, ..self }
    }
}

struct Read {
    relation: RelationId,
    span: Span,
    role: Role,
}

pub fn check(program: &Program, sources: &Sources, warnings: &mut Vec<Diagnostic>) {
    let mut rules = Vec::new();
    let mut rests_on = vec![Vec::new(); program.relations.len()];
    for rule in program.rules.iter().filter(|rule| rule.effect.shapes_answer()) {
        let (heads, reads) = heads_and_reads(program, rule);
        for head in &heads {
            let supporting = reads.iter().filter(|read| read.role.supports);
            rests_on[head.relation.index()].extend(supporting.map(|read| read.relation.index()));
        }
        rules.push((rule, heads, reads));
    }
    let cycle = graph::membership(&graph::components(&rests_on));
    for (rule, heads, reads) in &rules {
        for head in heads {
            let on_cycle = || reads.iter().filter(|read| cycle[read.relation.index()] == cycle[head.relation.index()]);
            let is_beside_support = |read: &&Read| {
                read.role.aggregate.is_some()
                    && on_cycle().any(|other| other.role.supports && other.role.aggregate == read.role.aggregate)
            };
            if let Some(read) = on_cycle().find(|read| read.role.is_negated && read.role.supports) {
                warnings.push(no_choice(rule, head, read, sources));
            } else if let Some(read) = on_cycle().filter(|read| read.role.is_negated).find(is_beside_support) {
                let message = "this `not` is no free choice inside a recursive aggregate, as it is in clingo";
                let warning = Diagnostic::new(Code::NotAChoice, rule.origin.place(read.span), message);
                warnings
                    .push(warning.help("give it a rule of its own, such as `off :- not on.`, and aggregate over that"));
            }
        }
    }
}

/// The atoms that a rule derives, among those of guessed relations, and the atoms on which that depends.
fn heads_and_reads(program: &Program, rule: &Rule) -> (Vec<Read>, Vec<Read>) {
    let (mut heads, mut reads) = (Vec::new(), Vec::new());
    for conclusion in rule.conclusions() {
        collect(program, conclusion, Role::PLAIN, &mut heads);
    }
    heads.retain(|head| head.role.supports && program[head.relation].guessed);
    if heads.is_empty() {
        return (heads, reads);
    }
    for premise in rule.premises() {
        collect(program, premise, Role::PLAIN, &mut reads);
    }
    // `a or not b` in a head is `a :- not not b`.
    let sides = match &rule.head {
        Head::Formula(Formula { shape: Shape::Or(sides), .. }) => sides.iter().collect(),
        _ => rule.head.options().iter().map(|option| &option.atom).collect::<Vec<_>>(),
    };
    for side in sides.into_iter().filter(|side| matches!(side.shape, Shape::Not { .. }) && !side.is_implication()) {
        collect(program, side, Role::PLAIN.flipped(), &mut reads);
    }
    (heads, reads)
}

fn collect(program: &Program, formula: &Formula, role: Role, reads: &mut Vec<Read>) {
    match &formula.shape {
        Shape::Atom(atom) if program.is_dependency(atom) => {
            reads.push(Read { relation: atom.relation, span: formula.span, role });
        }
        Shape::Not { inner, .. } => {
            let is_written = !formula.is_implication() && !formula.is_conclusion();
            collect(program, inner, Role { is_negated: role.is_negated || is_written, ..role.flipped() }, reads);
        }
        Shape::Aggregate(aggregate) => {
            let role = Role { aggregate: role.aggregate.or(Some(formula.span)), ..role };
            for element in &aggregate.elements {
                collect(program, &element.condition, role_of_tuple(aggregate, &element.terms[0], role), reads);
            }
        }
        _ => formula.each_child(|child| collect(program, child, role, reads)),
    }
}

/// A weight that is not plainly negative is taken for positive.
fn role_of_tuple(aggregate: &Aggregate, weight: &Term, outer: Role) -> Role {
    use Comparison::{Greater, GreaterOrEqual, Less, LessOrEqual};
    let comparisons = || aggregate.guards.iter().map(|(comparison, _)| *comparison);
    let wants_more = comparisons().any(|comparison| !matches!(comparison, Less | LessOrEqual));
    let wants_less = comparisons().any(|comparison| !matches!(comparison, Greater | GreaterOrEqual));
    let role = Role {
        supports: (wants_more && outer.supports) || (wants_less && outer.opposes),
        opposes: (wants_more && outer.opposes) || (wants_less && outer.supports),
        ..outer
    };
    let is_negative = matches!(weight, Term::Call(Function::Negate, _) | Term::Value(Value::Int(..0)));
    match aggregate.aggregator {
        Aggregator::Min => role.flipped(),
        Aggregator::Sum if is_negative => role.flipped(),
        _ => role,
    }
}

fn no_choice(rule: &Rule, head: &Read, read: &Read, sources: &Sources) -> Diagnostic {
    let quote = |span: Span| sources.snippet(rule.origin.place(span));
    let is_kept = |part: &&Formula| !part.is_implicit() && !part.span.covers(read.span) && !head.span.covers(part.span);
    let mut body: Vec<&str> = rule.body.conjuncts().iter().filter(is_kept).map(|part| quote(part.span)).collect();
    body.dedup();
    let body = if body.is_empty() { String::new() } else { format!(" :- {}", body.join("; ")) };
    let atom = quote(head.span);
    Diagnostic::new(Code::NotAChoice, rule.origin.place(read.span), format!("this does not make `{atom}` a choice"))
        .label("a fact cannot be its own reason, even under `not`")
        .help(format!("to let it hold or not, write `{{ {atom} }}{body}.`"))
}
