//! Lowers a whole rule, by the form of its head.

use super::frame::Frame;
use super::goal::{Goal, Role, same_tick};
use super::ground::Evidence;
use super::{Lowering, Mode};
use crate::ir::{Atom, Expr, GroundHead, Literal, Moment};
use crate::program::{self, Aggregate, Choice, Effect, Element, Formula, Head, RelationId, Rule, Shape, Term};
use crate::value::{Aggregator, Comparison};

/// What to do with each atom that a head reaches.
#[derive(Clone, Copy, PartialEq)]
enum Conclusion {
    Derive,
    /// Let the solver use it, if it stands under an even number of `not`s, as the flag says.
    Support(bool),
}

impl Lowering<'_> {
    pub fn lower_rule(&mut self, rule: &Rule) {
        let mut frame = self.top();
        let mut body = self.formula(&rule.body, &frame);
        let mut evidence = Vec::new();
        self.gather_evidence(&rule.body, &mut evidence);
        let mut head = match &rule.head {
            Head::None => return self.constraint(body, &evidence),
            Head::Choice { options, bounds } => return self.choice(options, bounds, body, &evidence),
            Head::Formula(head) => head,
        };
        if let (false, Some(atom)) = (rule.effect.shapes_answer(), head.as_atom()) {
            return self.effect(&rule.effect, atom, body);
        }
        // An instance is dropped if a term of its head has no result, or its head as a whole is off the timeline.
        if head.as_atom().is_none() {
            let mut terms = Vec::new();
            head.visit(&mut |part| terms.extend(part.terms()));
            for term in terms.into_iter().filter(|term| !term.children().is_empty() && !term.uses_now()) {
                let term = self.term(term, &frame, &mut body);
                body.push(Literal::Test(term).into());
            }
        }
        if let Shape::At(tick, inner) = &head.shape {
            (frame, head) = (self.at(tick, &frame, &mut body), inner);
        }

        if rule.is_definite() {
            self.conclude(head, &frame, body.clone(), Conclusion::Derive);
            if !self.rule.only_shows && head.as_atom().is_none() {
                self.rule.assumes_atoms = true;
                body.push(self.negated(Role::Absent, head, &frame));
                self.rule.assumes_atoms = false;
                self.constraint(body, &evidence);
            }
        } else if let Shape::Or(sides) = &head.shape
            && let Some(atoms) = sides.iter().map(Formula::as_atom).collect::<Option<Vec<_>>>()
        {
            let atoms = atoms.into_iter().map(|atom| self.head_atom(atom, &frame, &mut body)).collect();
            self.ground_all(GroundHead::OneOf(atoms), body, &evidence);
        } else {
            self.conclude(head, &frame, body.clone(), Conclusion::Support(true));
            body.push(self.negated(Role::Violated, head, &frame));
            self.constraint(body, &evidence);
        }
    }

    fn negated(&mut self, role: Role, formula: &Formula, frame: &Frame) -> Goal {
        let mark = self.mark();
        let goals = self.formula(formula, frame);
        self.nest(role, mark, vec![goals.into()], Vec::new())
    }

    /// The atoms that every instance of the body needs, as far as their arguments are named.
    fn gather_evidence(&mut self, formula: &Formula, evidence: &mut Vec<(RelationId, Vec<Expr>)>) {
        match &formula.shape {
            Shape::Atom(atom) => {
                let named = |term: &Term| match term {
                    Term::Variable(variable, _) if !self.rule.is_blank(*variable) => {
                        Some(Expr::Var(self.variable(*variable)))
                    }
                    _ => term.as_value().cloned().map(Expr::Value),
                };
                let arguments: Option<Vec<Expr>> = atom.arguments.iter().map(named).collect();
                evidence.extend(arguments.map(|arguments| (atom.relation, arguments)));
            }
            Shape::Not { .. } | Shape::Or(_) | Shape::Aggregate(_) => {}
            _ => formula.children().into_iter().for_each(|child| self.gather_evidence(child, evidence)),
        }
    }

    pub fn constraint(&mut self, goals: Vec<Goal>, evidence: &Evidence) {
        for body in self.bodies(goals, evidence.iter().flat_map(|(_, arguments)| arguments).flat_map(Expr::variables)) {
            if self.is_for_solver(&body) || body.required.is_some() {
                self.ground(GroundHead::OneOf(Vec::new()), body, evidence);
            } else {
                self.violation(body, evidence);
            }
        }
    }

    fn ground_all(&mut self, mut head: GroundHead, goals: Vec<Goal>, evidence: &Evidence) {
        let shown = evidence.iter().flat_map(|(_, arguments)| arguments).flat_map(Expr::variables);
        let keep: Vec<_> = head.atoms_mut().iter().flat_map(Atom::variables).chain(shown).collect();
        for body in self.bodies(goals, keep) {
            self.ground(head.clone(), body, evidence);
        }
    }

    /// Adds the rules by which `goals` give `atom`.
    pub fn derive(&mut self, atom: Atom, goals: Vec<Goal>) {
        if self.is_open(atom.table) {
            return self.ground_all(GroundHead::OneOf(vec![atom]), goals, &[]);
        }
        for body in self.bodies(goals, atom.variables()) {
            self.add_rule(atom.table, atom.arguments.clone(), body.literals);
        }
    }

    fn head_atom(&mut self, atom: &program::Atom, frame: &Frame, goals: &mut Vec<Goal>) -> Atom {
        let mut arguments: Vec<Expr> = atom.arguments.iter().map(|term| self.argument(term, frame, goals)).collect();
        if !frame.inside {
            goals.extend(frame.contains(&frame.at));
        }
        if self.source[atom.relation].placed {
            let tick = frame.at.as_plain().map_or_else(|| Expr::Moment(frame.at.clone()), Expr::Var);
            arguments.push(Expr::Var(self.name(tick, goals)));
        } else {
            goals.extend(same_tick(&frame.at, &Moment::now()));
        }
        Atom { table: self.content(atom.relation), arguments }
    }

    fn conclude(&mut self, head: &Formula, frame: &Frame, mut goals: Vec<Goal>, conclusion: Conclusion) {
        let (frame, conclusion) = match (&head.shape, conclusion) {
            (Shape::Atom(atom), _) => {
                // A head with several atoms is lowered once for the solver and once without; each time takes its own.
                if conclusion == Conclusion::Support(false) || !self.rule.heads.contains(&atom.relation) {
                    return;
                }
                let atom = self.head_atom(atom, frame, &mut goals);
                return match conclusion {
                    Conclusion::Derive => self.derive(atom, goals),
                    Conclusion::Support(_) => self.ground_all(GroundHead::Supports(atom), goals, &[]),
                };
            }
            (Shape::Not { .. }, Conclusion::Support(is_even)) => (frame.clone(), Conclusion::Support(!is_even)),
            (Shape::Some(_) | Shape::Always(_), _) => {
                let tick = self.fresh();
                self.rule.reads_time_as_value = true;
                goals.extend(frame.contains(&tick.into()));
                (frame.moved_to(tick), conclusion)
            }
            (Shape::At(tick, _), _) => (self.at(tick, frame, &mut goals), conclusion),
            (Shape::Window(window, _), _) => (self.cut(window, frame, &mut goals), conclusion),
            _ => (frame.clone(), conclusion),
        };
        head.children().into_iter().for_each(|part| self.conclude(part, &frame, goals.clone(), conclusion));
    }

    fn choice(&mut self, options: &[Choice], bounds: &[(Comparison, Term)], mut body: Vec<Goal>, evidence: &Evidence) {
        let frame = self.top();
        for (_, bound) in bounds {
            let bound = self.term(bound, &frame, &mut body);
            body.push(Literal::Test(bound).into());
        }
        let mut elements = Vec::new();
        for Choice { atom: formula, condition, locals } in options {
            let Some(atom) = formula.as_atom() else { continue };
            let mut goals = [body.clone(), self.place(condition, locals, &frame)].concat();
            let chosen = self.head_atom(atom, &frame, &mut goals);
            self.ground_all(GroundHead::Choice(chosen), goals, &[]);
            let relation = Term::Value(i64::from(atom.relation.0).into());
            let condition = Formula::and([condition.clone(), formula.clone()], formula.span);
            elements.push(Element {
                terms: [relation].into_iter().chain(atom.arguments.clone()).collect(),
                condition,
                locals: locals.clone(),
            });
        }
        if !bounds.is_empty() {
            let count =
                Aggregate { aggregator: Aggregator::Count, elements, guards: bounds.to_vec(), groups: Vec::new() };
            body.push(self.negated(Role::Absent, &Formula::new(Shape::Aggregate(count), Default::default()), &frame));
            self.constraint(body, evidence);
        }
    }

    /// A rule that is judged in the chosen answer.
    fn effect(&mut self, effect: &Effect, atom: &program::Atom, mut goals: Vec<Goal>) {
        debug_assert!(self.mode == Mode::Actual);
        let frame = self.top();
        let addressee = if let Effect::Send(to) = effect { Some(to) } else { None };
        let arguments =
            atom.arguments.iter().chain(addressee).map(|term| self.argument(term, &frame, &mut goals)).collect();
        goals.extend(self.has_answer());
        self.derive(
            Atom { table: self.effects[atom.relation.index()][usize::from(*effect == Effect::Delete)], arguments },
            goals,
        );
    }
}
