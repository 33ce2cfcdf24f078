//! The checks on time that need the kinds of relations: endless windows, looking ahead, and derived facts that a
//! window cannot see.

use super::binding::{self, Binder};
use crate::diagnostic::{Code, Diagnostic, Origin, Span};
use crate::program::{Effect, Formula, Head, Kind, Program, Question, Rule, Shape, Window};

const BOUND_IT: &str = "put `[past]` or a bounded window, such as `[range 10]`, before it";

pub fn check(program: &Program, questions: &[Question], is_node: bool, diagnostics: &mut Vec<Diagnostic>) {
    let expected = program.tests.iter().flat_map(|test| &test.expectations).map(|(_, question)| question);
    let asked = expected.chain(questions).map(as_rule);
    for rule in program.rules.iter().chain(&asked.collect::<Vec<_>>()) {
        let known = diagnostics.len();
        check_ends(program, rule, diagnostics);
        for premise in rule.premises().into_iter().filter(|_| diagnostics.len() == known).collect::<Vec<_>>() {
            premise.visit(&mut |part| diagnostics.extend(check_reach(program, part, rule.origin, is_node)));
        }
    }
}

fn as_rule(question: &Question) -> Rule {
    let Question { body, variables, origin, .. } = question.clone();
    Rule { effect: Effect::Ask, head: Head::None, span: body.span, body, variables, origin }
}

/// Whether a question that was put together from parts of a rule can be evaluated: it binds every variable that occurs
/// in its body, and ranges over no endless window.
pub fn can_ask(program: &Program, question: &Question) -> bool {
    let (rule, mut errors) = (as_rule(question), Vec::new());
    check_ends(program, &rule, &mut errors);
    let uses = binding::uses(&rule);
    let needs_no_value = |at: usize| uses[at].is_empty() || rule.variables[at].is_blank();
    errors.is_empty()
        && Binder { idle: &[] }.unbound(&rule).iter().all(|(variable, _)| needs_no_value(variable.index()))
}

fn check_ends(program: &Program, rule: &Rule, diagnostics: &mut Vec<Diagnostic>) {
    let mut pass = Ends { program, in_head: false, endless: Vec::new(), idle: Vec::new() };
    rule.premises().into_iter().for_each(|premise| pass.walk(premise, pass.timeline_ends()));
    pass.in_head = true;
    rule.conclusions().into_iter().for_each(|head| pass.walk(head, pass.timeline_ends()));
    if !pass.idle.is_empty() {
        let spans: Vec<Span> = pass.idle.iter().map(|formula| formula.span).collect();
        let unbound = Binder { idle: &spans }.unbound(rule);
        let is_cause = |formula: &&&Formula| {
            unbound.iter().any(|(variable, _)| formula.terms()[0].as_variable() == Some(*variable))
        };
        pass.endless.extend(
            pass.idle
                .iter()
                .find(is_cause)
                .map(|formula| (formula.span, "this `@` would range over endlessly many ticks")),
        );
    }
    for (span, message) in pass.endless {
        let error = Diagnostic::new(Code::EndlessWindow, rule.origin.place(span), message);
        diagnostics.push(error.label("the window here has no last tick").help(BOUND_IT));
    }
}

struct Ends<'a> {
    program: &'a Program,
    in_head: bool,
    endless: Vec<(Span, &'static str)>,
    /// The `@T` that cannot bind T.
    idle: Vec<&'a Formula>,
}

impl<'a> Ends<'a> {
    fn timeline_ends(&self) -> bool {
        self.program.timeline.is_some_and(|timeline| timeline.last.is_some())
    }

    fn walk(&mut self, formula: &'a Formula, mut ends: bool) {
        match &formula.shape {
            Shape::Window(Window::All, _) => ends = self.timeline_ends(),
            Shape::Window(Window::Future, _) => {}
            Shape::Window(..) => ends = true,
            Shape::Always(_) if !ends => {
                return self.endless.push((formula.span, "`always` would need endlessly many ticks"));
            }
            Shape::Some(inner) if !ends && (self.in_head || !self.demands(inner)) => {
                return self.endless.push((formula.span, "`some` would have to try endlessly many ticks"));
            }
            Shape::At(_, inner) if !ends && !self.in_head && !self.demands(inner) => self.idle.push(formula),
            _ => {}
        }
        formula.each_child(|child| self.walk(child, ends));
    }

    /// Whether the formula can hold only at a tick that has a fact. An undefined relation has none at all.
    fn demands(&self, formula: &Formula) -> bool {
        match &formula.shape {
            Shape::Atom(atom) => !matches!(self.program[atom.relation].kind, Kind::Input | Kind::Background),
            Shape::And(parts) => parts.iter().any(|part| self.demands(part)),
            Shape::Or(sides) => sides.iter().all(|side| self.demands(side)),
            Shape::Window(_, inner) | Shape::Exists { inner, .. } => self.demands(inner),
            _ => false,
        }
    }
}

fn check_reach(program: &Program, formula: &Formula, origin: Origin, is_node: bool) -> Option<Diagnostic> {
    let place = origin.place(formula.span);
    if let Some(reach) = program.stream_reach(formula) {
        if is_node && reach.ahead() > 0 {
            return Some(Diagnostic::new(Code::StateLookAhead, place, "a node cannot look ahead").help(BOUND_IT));
        }
        let warning = Diagnostic::new(Code::EndlessLookAhead, place, "this looks ahead without bound")
            .label("nothing can be printed before the input ends")
            .help("bound it with `[ahead n]`, or look only back with `[past]`");
        return (reach.latest().is_none() && !reach.is_empty()).then_some(warning);
    }
    let atom = formula.as_atom()?;
    let relation = &program[atom.relation];
    let name = relation.written_name();
    match relation.kind {
        Kind::Memory | Kind::Output | Kind::Recorded | Kind::Message | Kind::Table if atom.reach.ahead() > 0 => Some(
            Diagnostic::new(
                Code::StateLookAhead,
                place,
                format!("`{name}` is read at ticks that are still to be evaluated"),
            )
            .label(format!("it is {}, which is known only up to the evaluation tick", relation.kind.describe()))
            .help("put `[past]` before it, or use a window that ends at the evaluation tick"),
        ),
        Kind::Derived if atom.reach.leaves_now() && !relation.placed => Some(
            Diagnostic::new(
                Code::ForgottenInWindow,
                place,
                format!("`{name}` is read at other ticks, where it never holds"),
            )
            .related(relation.place, "derived facts last for one evaluation")
            .help(format!("write `record` before the rules of `{name}` to keep its facts")),
        ),
        _ => None,
    }
}

#[test]
fn a_part_of_a_body_can_be_asked_if_it_binds_its_own_variables() {
    use crate::check::{Unit, check};
    let text = "stream p(x, y). q :- p(X, T), X > 1, @T not p(1, 1), [past] @T not p(1, 1), not p(_, 2).";
    let checked = check(&mut Default::default(), "a.lars".as_ref(), text, &Default::default(), &|_| unreachable!());
    let Unit::Program(program) = &checked.unit else { panic!("it has no nodes") };
    let Rule { body, variables, origin, .. } = &program.rules[0];
    let alone = |part: &Formula| Question {
        body: part.clone(),
        variables: variables.clone(),
        columns: vec![],
        origin: *origin,
    };
    let verdicts: Vec<bool> = body.conjuncts().iter().map(|part| can_ask(program, &alone(part))).collect();
    assert_eq!(verdicts, [true, false, false, true, true]);
}
