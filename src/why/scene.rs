//! The circumstances in which a part of a formula is judged, and how they become a question of its own.

use std::sync::Arc;

use crate::diagnostic::{Origin, Span};
use crate::program::{Effect, Formula, Head, Program, Question, Reach, RelationId, Rule, Scope, Shape, Term};
use crate::program::{Variable, VariableId, Window};
use crate::value::{Clock, Computed, Function, Operator, Tick, Value};

#[derive(Clone)]
pub struct Scene {
    pub variables: Vec<Variable>,
    pub origin: Origin,
    /// By variable.
    pub values: Vec<Option<Value>>,
    pub evaluated: Tick,
    pub reference: Tick,
    /// The operators around the part, outermost first.
    path: Vec<Around>,
    clock: Option<Clock>,
}

#[derive(Clone)]
enum Around {
    Window(Window),
    /// `@(now + n)`. A tick that is named outright would make the engine keep the whole stream.
    Shift(i64),
}

/// The formula that always holds.
pub fn truth(span: Span) -> Formula {
    Formula::new(Shape::And(Vec::new()), span)
}

/// Holds where the reference tick is from `first` to `last`. Unlike a comparison with `now`, it lets the engine jump
/// over idle ticks.
pub fn only_during(first: Tick, last: Tick, span: Span) -> Formula {
    let named = Formula::new(Shape::At(Term::Value(Value::Int(first)), Box::new(truth(span))), span);
    let recent = Shape::Window(Window::Range { back: last - first, ahead: 0, step: 1 }, Box::new(named));
    Formula::new(Shape::Window(Window::All, Box::new(Formula::new(recent, span))), span)
}

impl Scene {
    /// At the top of a rule or question, with no variable bound.
    pub fn new(variables: &[Variable], origin: Origin, tick: Tick, program: &Program) -> Scene {
        Scene {
            variables: variables.to_vec(),
            origin,
            values: vec![None; variables.len()],
            evaluated: tick,
            reference: tick,
            path: Vec::new(),
            clock: program.clock.clone(),
        }
    }

    pub fn is_top(&self) -> bool {
        self.path.is_empty()
    }

    pub fn at(&self, tick: Tick) -> Scene {
        let mut scene = Scene { reference: tick, ..self.clone() };
        scene.path.push(Around::Shift(tick.saturating_sub(self.reference)));
        scene
    }

    pub fn within(&self, window: &Window) -> Scene {
        let mut scene = self.clone();
        scene.path.push(Around::Window(window.clone()));
        scene
    }

    /// Whether the window has every tick and fact that [`Scene::reach`] allows.
    pub fn is_exact(&self) -> bool {
        self.path.iter().all(|around| match around {
            Around::Window(window) => {
                matches!(window, Window::Range { step: 1, .. } | Window::Past | Window::Future | Window::All)
            }
            Around::Shift(_) => true,
        })
    }

    /// Bounds on how far the window's ticks are from the evaluation tick.
    pub fn reach(&self) -> Reach {
        let span = Span::default();
        let anywhere = Formula::new(Shape::Some(Box::new(Formula::atom(RelationId(0), Vec::new(), span))), span);
        let Question { body, variables, origin, .. } = self.question(&anywhere);
        let mut rule = Rule { effect: Effect::Ask, head: Head::None, body, variables, origin, span };
        rule.work_out_reach(self.clock.as_ref());
        rule.body.atoms().first().map_or(Reach::ALL, |(atom, ..)| atom.reach)
    }

    pub fn with(&self, columns: &[VariableId], row: &[Value]) -> Scene {
        let mut scene = self.clone();
        columns.iter().zip(row).for_each(|(column, value)| scene.values[column.index()] = Some(value.clone()));
        scene
    }

    /// Adds a variable that the text does not have.
    pub fn fresh(&mut self, span: Span) -> VariableId {
        self.variables.push(Variable { name: Arc::from("Wanted"), span });
        self.values.push(None);
        VariableId(self.variables.len() as u32 - 1)
    }

    /// Makes the blanks of an atom ordinary variables, so that a question tells their values.
    pub fn naming_blanks(&self, atom: &Formula) -> Scene {
        let mut scene = self.clone();
        atom.visit_variables(&mut |variable, _| scene.variables[variable.index()].name = "Blank".into());
        scene
    }

    /// The variables of `formula` that have no value yet, without blanks and those of its inner places.
    pub fn unbound(&self, formula: &Formula) -> Vec<VariableId> {
        let mut free = formula.free_variables();
        free.retain(|variable| self.values[variable.index()].is_none() && !self.variables[variable.index()].is_blank());
        free.sort_unstable();
        free.dedup();
        free
    }

    pub fn binds(&self, term: &Term) -> bool {
        let mut binds_all = true;
        term.visit_variables(&mut |variable, _| binds_all &= self.values[variable.index()].is_some());
        binds_all
    }

    /// `None` if the term has an unbound variable or no result.
    pub fn value(&self, term: &Term) -> Option<Value> {
        fn fix_now(term: &mut Term, tick: Tick) {
            match term {
                Term::Now => *term = Term::Value(Value::Int(tick)),
                _ => term.children_mut().into_iter().for_each(|child| fix_now(child, tick)),
            }
        }
        let mut term = term.clone();
        fix_now(&mut term, self.reference);
        term.evaluate(&mut &*self).ok().flatten()
    }

    fn substitute(&self, term: &mut Term) {
        match term.evaluate(&mut &*self) {
            Ok(Some(value)) => *term = Term::Value(value),
            _ => term.children_mut().into_iter().for_each(|child| self.substitute(child)),
        }
    }

    /// Asks for the values of the unbound variables for which `formula` holds here, at any evaluation tick.
    pub fn question(&self, formula: &Formula) -> Question {
        let (mut body, span) = (formula.clone(), formula.span);
        body.visit_mut(&mut |part| part.terms_mut().into_iter().for_each(|term| self.substitute(term)));
        for around in self.path.iter().rev() {
            let shape = match around {
                Around::Window(window) => Shape::Window(window.clone(), Box::new(body)),
                Around::Shift(shift) => {
                    let tick = Term::Chain(Box::new(Term::Now), vec![(Operator::Add, Term::Value(Value::Int(*shift)))]);
                    Shape::At(tick, Box::new(body))
                }
            };
            body = Formula::new(shape, span);
        }
        Question { body, variables: self.variables.clone(), columns: self.unbound(formula), origin: self.origin }
    }
}

impl Scope for &Scene {
    fn variable(&mut self, variable: VariableId) -> Option<Value> {
        self.values[variable.index()].clone()
    }

    fn call(&mut self, function: Function, arguments: &[Value]) -> Computed {
        function.apply(arguments, self.clock.as_ref())
    }
}
