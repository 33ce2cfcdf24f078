//! Questions with their values taken out, so that one rule answers all questions of one form.

use crate::check::can_ask;
use crate::program::{Formula, Kind, Program, Question, Relation, RelationId, Shape, Term, Variable, VariableId};
use crate::value::Value;

#[derive(Clone)]
pub struct Form {
    question: Question,
    /// The variables that stand where the values stood.
    parameters: Vec<VariableId>,
}

/// The two relations through which a running program is asked questions of one form.
#[derive(Clone, Copy)]
pub struct Port {
    /// Takes a number for the question, and its values, at the tick at which it is to be judged. It is a message, since
    /// `rows` windows would count a stream.
    pub demand: RelationId,
    /// Holds at that tick the number with each row of the reply.
    pub reply: RelationId,
}

impl PartialEq for Form {
    fn eq(&self, other: &Form) -> bool {
        self.parameters == other.parameters && super::oracle::is_same(&self.question, &other.question)
    }
}

impl Form {
    /// The form of a question and its values; `None` if it has no form that other questions can share.
    pub fn of(question: &Question, program: &Program) -> Option<(Form, Vec<Value>)> {
        // A tick cannot be a parameter: the engine would have to keep the whole stream for it.
        let names_a_tick = |part: &Formula| matches!(part.shape, Shape::At(Term::Value(_), _));
        // A timeless program is asked at later ticks than its one, which must make no difference.
        let tells_ticks_apart = |part: &Formula| {
            matches!(part.shape, Shape::At(..) | Shape::Some(_) | Shape::Always(_) | Shape::Window(..))
                || part.terms().into_iter().any(has_now)
        };
        if question.body.any(&names_a_tick) || (program.timeless && question.body.any(&tells_ticks_apart)) {
            return None;
        }
        let (mut form, mut values) = (Form { question: question.clone(), parameters: Vec::new() }, Vec::new());
        let Form { question: Question { body, variables, .. }, parameters } = &mut form;
        body.visit_mut(&mut |part| {
            let span = part.span;
            for term in value_places(part) {
                if let Term::Value(value) = term {
                    let parameter = VariableId(variables.len() as u32);
                    values.push(value.clone());
                    variables.push(Variable { name: "Given".into(), span });
                    parameters.push(parameter);
                    *term = Term::Variable(parameter, span);
                }
            }
        });
        Some((form, values))
    }

    /// Adds `reply(Number, COLUMNS) :- demand(Number, PARAMETERS), BODY.` to the program, if that is a valid rule.
    pub fn install(&self, program: &mut Program) -> Option<Port> {
        let Question { body, mut variables, columns, origin } = self.question.clone();
        let (span, number) = (body.span, VariableId(variables.len() as u32));
        variables.push(Variable { name: "Number".into(), span });

        let demand = RelationId(program.relations.len() as u32);
        let arguments: Vec<_> = [number].iter().chain(&self.parameters).map(|&id| Term::Variable(id, span)).collect();
        let relation = Relation::new("?".into(), arguments.len(), Kind::Message, origin.place(span));
        program.relations.push(Relation { stratum: demand.index(), ..relation });

        let body = Formula::and([Formula::atom(demand, arguments, span), body], span);
        let question = Question { body, variables, columns: [number].into_iter().chain(columns).collect(), origin };
        can_ask(program, &question).then(|| Port { demand, reply: program.ask(question) })
    }
}

fn has_now(term: &Term) -> bool {
    *term == Term::Now || term.children().into_iter().any(has_now)
}

/// The terms of this node in which a variable can stand for a value. Not among them are the arguments of functions (a
/// regex is compiled once), and arithmetic that an atom solves for its variable or that tells a distance from `now`.
fn value_places(part: &mut Formula) -> Vec<&mut Term> {
    fn operands(term: &mut Term) -> Vec<&mut Term> {
        if matches!(term, Term::Chain(..) | Term::Compound(..)) && !has_now(term) {
            term.children_mut().into_iter().flat_map(operands).collect()
        } else {
            vec![term]
        }
    }
    match &mut part.shape {
        Shape::Atom(atom) => atom.arguments.iter_mut().collect(),
        Shape::Compare(left, _, right) => operands(left).into_iter().chain(operands(right)).collect(),
        Shape::Within(term, ..) | Shape::Member(term, _) => vec![term],
        Shape::Aggregate(aggregate) => aggregate.guards.iter_mut().map(|(_, term)| term).collect(),
        _ => Vec::new(),
    }
}
