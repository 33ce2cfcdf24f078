//! Lowers a whole rule, by the form of its head.
//!
//! A definite head derives each of its atoms. A disjunction of atoms and a choice go to the solver as they are. Any
//! other formula is split in two: the solver may use its positive atoms, and a constraint demands the formula.

use super::frame::Frame;
use super::goal::{Goal, Role, same_tick, tick_expr};
use super::ground::Evidence;
use super::{Lowering, Mode};
use crate::ir::{Atom, Expr, GroundHead, Moment};
use crate::program::{self, Aggregate, Choice, Effect, Element, Formula, Head, RelationId, Rule, Shape, Term};
use crate::value::{Aggregator, Comparison};

/// What to do with each atom that a head reaches.
#[derive(Clone, Copy, PartialEq)]
enum Conclusion {
    Derive,
    /// Let the solver use it: it stands under an even number of `not`s.
    Support,
    /// Nothing: it stands under an odd number of `not`s.
    Negated,
}

impl Lowering<'_> {
    pub fn lower_rule(&mut self, rule: &Rule) {
        let body = self.formula(&rule.body, &self.top_frame());
        let mut evidence = Vec::new();
        self.gather_evidence(&rule.body, &mut evidence);
        match &rule.head {
            Head::None => self.add_constraint(body, &evidence),
            Head::Choice { options, bounds } => self.lower_choice(options, bounds, body, &evidence),
            Head::Conditional(options) => self.lower_conditional_head(options, body, &evidence),
            Head::Formula(head) => match head.as_atom() {
                Some(atom) if !rule.effect.shapes_answer() => self.lower_effect(&rule.effect, atom, body),
                _ => self.lower_formula_head(rule, head, body, &evidence),
            },
        }
    }

    fn lower_formula_head(&mut self, rule: &Rule, mut head: &Formula, mut body: Vec<Goal>, evidence: &Evidence) {
        let mut frame = self.top_frame();
        // An instance is dropped if a term of its head has no result, or its head as a whole is off the timeline.
        if head.as_atom().is_none() {
            let mut terms = Vec::new();
            head.visit(&mut |part| terms.extend(part.terms()));
            for term in terms {
                if !term.children().is_empty() && !term.uses_now() {
                    self.require_result(term, &frame, &mut body);
                }
            }
        }
        if let Shape::At(tick, inner) = &head.shape {
            frame = self.frame_at(tick, &frame, &mut body);
            head = inner;
        }

        if rule.is_definite() {
            self.conclude(head, &frame, body.clone(), Conclusion::Derive);
            // Even with all its atoms derived, the head is false if it names a tick outside its window.
            if self.mode != Mode::OnlyShown && head.as_atom().is_none() {
                self.rule.assumes_atoms = true;
                body.push(self.negated(Role::Absent, head, &frame));
                self.rule.assumes_atoms = false;
                self.add_constraint(body, evidence);
            }
        } else if let Shape::Or(sides) = &head.shape
            && let Some(atoms) = sides.iter().map(Formula::as_atom).collect::<Option<Vec<_>>>()
        {
            let atoms = atoms.into_iter().map(|atom| self.head_atom(atom, &frame, &mut body)).collect();
            self.add_ground_rules(GroundHead::OneOf(atoms), body, evidence);
        } else {
            self.conclude(head, &frame, body.clone(), Conclusion::Support);
            body.push(self.negated(Role::Violated, head, &frame));
            self.add_constraint(body, evidence);
        }
    }

    /// The goal that `formula` is false.
    fn negated(&mut self, role: Role, formula: &Formula, frame: &Frame) -> Goal {
        debug_assert!(matches!(role, Role::Absent | Role::Violated));
        let first_local = self.next_variable();
        let goals = self.formula(formula, frame);
        self.nest(role, first_local, vec![goals.into()], Vec::new())
    }

    /// The atoms that every instance of the body needs, if all their arguments are values or named variables.
    fn gather_evidence(&mut self, formula: &Formula, evidence: &mut Vec<(RelationId, Vec<Expr>)>) {
        match &formula.shape {
            Shape::Atom(atom) => {
                let named = |term: &Term| match term {
                    Term::Variable(variable, _) if !self.rule.is_blank(*variable) => {
                        Some(Expr::Var(self.variable(*variable)))
                    }
                    _ => term.as_value().cloned().map(Expr::Value),
                };
                if let Some(arguments) = atom.arguments.iter().map(named).collect() {
                    evidence.push((atom.relation, arguments));
                }
            }
            Shape::Not { .. } | Shape::Or(_) | Shape::Aggregate(_) => {}
            _ => {
                for child in formula.children() {
                    self.gather_evidence(child, evidence);
                }
            }
        }
    }

    /// Adds the rules by which `goals` give `atom`.
    pub fn derive(&mut self, atom: Atom, goals: Vec<Goal>) {
        if self.is_open(atom.table) {
            self.add_ground_rules(GroundHead::OneOf(vec![atom]), goals, &[]);
            return;
        }
        for body in self.bodies(goals, atom.variables()) {
            self.add_rule(atom.table, atom.arguments.clone(), body.literals);
        }
    }

    /// The row that `atom` concludes at the frame's reference tick. Adds the goals that say that it can be put there.
    fn head_atom(&mut self, atom: &program::Atom, frame: &Frame, goals: &mut Vec<Goal>) -> Atom {
        let mut arguments: Vec<Expr> = atom.arguments.iter().map(|term| self.argument(term, frame, goals)).collect();
        if !frame.holds_reference {
            goals.extend(frame.contains(&frame.at));
        }
        if self.source[atom.relation].placed {
            arguments.push(Expr::Var(self.variable_equal_to(tick_expr(&frame.at), goals)));
        } else {
            goals.extend(same_tick(&frame.at, &Moment::now()));
        }
        Atom { table: self.concluded(atom.relation), arguments }
    }

    /// Adds a rule for each atom of `head`. The operators above the atom add to `goals` and move the frame.
    fn conclude(&mut self, head: &Formula, frame: &Frame, mut goals: Vec<Goal>, mut conclusion: Conclusion) {
        let mut frame = frame.clone();
        match &head.shape {
            Shape::Atom(atom) => {
                self.conclude_atom(atom, &frame, goals, conclusion);
                return;
            }
            Shape::Not { .. } => {
                conclusion = match conclusion {
                    Conclusion::Derive => Conclusion::Derive,
                    Conclusion::Support => Conclusion::Negated,
                    Conclusion::Negated => Conclusion::Support,
                };
            }
            // Either may need its formula at any tick of the window.
            Shape::Some(_) | Shape::Always(_) => {
                let tick = self.fresh();
                self.rule.reads_time_as_value = true;
                goals.extend(frame.contains(&tick.into()));
                frame = frame.moved_to(tick);
            }
            Shape::At(tick, _) => frame = self.frame_at(tick, &frame, &mut goals),
            Shape::Window(window, _) => frame = self.frame_in(window, &frame, &mut goals),
            _ => {}
        }
        for part in head.children() {
            self.conclude(part, &frame, goals.clone(), conclusion);
        }
    }

    fn conclude_atom(&mut self, atom: &program::Atom, frame: &Frame, mut goals: Vec<Goal>, conclusion: Conclusion) {
        // A head with several atoms is lowered once for the solver and once without; each time takes its own.
        if conclusion == Conclusion::Negated || !self.rule.heads.contains(&atom.relation) {
            return;
        }
        let atom = self.head_atom(atom, frame, &mut goals);
        if conclusion == Conclusion::Derive {
            self.derive(atom, goals);
        } else {
            self.add_ground_rules(GroundHead::Supports(atom), goals, &[]);
        }
    }

    /// A choice rule for each option, and a constraint on the count of the chosen atoms if there are bounds.
    fn lower_choice(
        &mut self,
        options: &[Choice],
        bounds: &[(Comparison, Term)],
        mut body: Vec<Goal>,
        evidence: &Evidence,
    ) {
        let frame = self.top_frame();
        for (_, bound) in bounds {
            self.require_result(bound, &frame, &mut body);
        }
        let mut elements = Vec::new();
        for Choice { atom: formula, condition, locals } in options {
            let Some(atom) = formula.as_atom() else { continue };
            let mut goals = [body.clone(), self.scoped(condition, locals, &frame)].concat();
            let chosen = self.head_atom(atom, &frame, &mut goals);
            self.add_ground_rules(GroundHead::Choice(chosen), goals, &[]);

            // The tuple that is counted is the atom itself: its relation, then its arguments.
            let mut terms = vec![Term::Value(i64::from(atom.relation.0).into())];
            terms.extend_from_slice(&atom.arguments);
            let condition = Formula::and([condition.clone(), formula.clone()], formula.span);
            elements.push(Element { terms, condition, locals: locals.clone() });
        }
        if !bounds.is_empty() {
            let count = Aggregate {
                aggregator: Aggregator::Count,
                elements,
                guards: bounds.to_vec(),
                groups: Vec::new(),
                is_recursive: false,
            };
            body.push(self.negated(Role::Absent, &Formula::new(Shape::Aggregate(count), Default::default()), &frame));
            self.add_constraint(body, evidence);
        }
    }

    /// Each option may hold where its condition does, and a constraint asks that one of them does. No condition depends
    /// on the head, so a smaller model cannot satisfy the constraint by way of other conditions.
    fn lower_conditional_head(&mut self, options: &[Choice], mut body: Vec<Goal>, evidence: &Evidence) {
        let frame = self.top_frame();
        let mut sides = Vec::new();
        for Choice { atom, condition, locals } in options {
            let goals = [body.clone(), self.scoped(condition, locals, &frame)].concat();
            self.conclude(atom, &frame, goals, Conclusion::Support);
            let inner = Box::new(Formula::and([condition.clone(), atom.clone()], atom.span));
            sides.push(Formula::new(Shape::Exists { inner, locals: locals.clone() }, atom.span));
        }
        body.push(self.negated(Role::Violated, &Formula::new(Shape::Or(sides), Default::default()), &frame));
        self.add_constraint(body, evidence);
    }

    /// A rule that is judged in the chosen answer.
    fn lower_effect(&mut self, effect: &Effect, atom: &program::Atom, mut goals: Vec<Goal>) {
        debug_assert_eq!(self.mode, Mode::Actual);
        let frame = self.top_frame();
        let mut arguments: Vec<Expr> =
            atom.arguments.iter().map(|term| self.argument(term, &frame, &mut goals)).collect();
        if let Effect::Send(addressee) = effect {
            arguments.push(self.argument(addressee, &frame, &mut goals));
        }
        if let Some(has_answer) = self.has_answer() {
            goals.push(has_answer.into());
        }
        let effects = self.effects[atom.relation.index()];
        let table = if *effect == Effect::Delete { effects.delete } else { effects.insert };
        self.derive(
            Atom { table: table.expect("the checker allows only the effects that a relation has"), arguments },
            goals,
        );
    }
}
