//! The questions that explanations put to the engine.

use std::rc::Rc;

use super::Explainer;
use super::oracle::Step;
use super::replay::{Probe, Reply};
use super::scene::{Scene, only_at};
use crate::check::can_ask;
use crate::program::{Formula, Kind, Shape, Term, VariableId};
use crate::value::Tick;

/// The ticks of a wider window are listed only where they have a stream fact.
const WIDEST_LISTED: i128 = 20_000;

/// The ways in which a formula holds in a scene.
pub struct Instances {
    scene: Scene,
    columns: Vec<VariableId>,
    pub reply: Rc<Reply>,
}

impl Instances {
    pub fn len(&self) -> usize {
        self.reply.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.reply.rows.is_empty()
    }

    /// The scene with the values of one instance.
    pub fn get(&self, at: usize) -> Scene {
        self.scene.with(&self.columns, &self.reply.rows[at])
    }

    pub fn iter(&self) -> impl Iterator<Item = Scene> {
        (0..self.len()).map(|at| self.get(at))
    }

    pub fn first(&self) -> Option<Scene> {
        self.iter().next()
    }
}

impl Explainer<'_> {
    pub(super) fn can_ask(&self, formula: &Formula, scene: &Scene) -> bool {
        can_ask(self.replay.program, &scene.question(formula))
    }

    pub(super) fn ask(&self, formula: &Formula, scene: &Scene) -> Step<Instances> {
        self.put(formula, scene, Some(only_at(scene.evaluated, formula.span)))
    }

    /// Judges the formula at all earlier ticks too, so that the reply tells when its truth changed.
    pub(super) fn watch(&self, formula: &Formula, scene: &Scene) -> Step<Instances> {
        self.put(formula, scene, None)
    }

    fn put(&self, formula: &Formula, scene: &Scene, guard: Option<Formula>) -> Step<Instances> {
        let mut question = scene.question(formula);
        let columns = question.columns.clone();
        let reply = if can_ask(self.replay.program, &question) {
            question.body = Formula::and(guard.into_iter().chain([question.body]), formula.span);
            self.oracle.ask(Probe { question, tick: scene.evaluated }, &scene.values)?
        } else {
            Rc::default()
        };
        Ok(Instances { scene: scene.clone(), columns, reply })
    }

    /// The ticks of the window at which `formula` holds, ascending; `None` if there may be too many.
    pub(super) fn ticks_where(&self, formula: &Formula, scene: &Scene) -> Step<Option<Vec<Tick>>> {
        let is_event =
            |part: &Formula| part.as_atom().is_some_and(|atom| self.replay.program[atom.relation].kind == Kind::Stream);
        if scene.width > WIDEST_LISTED && !formula.conjuncts().iter().any(is_event) {
            return Ok(None);
        }
        self.list_ticks(formula, scene).map(Some)
    }

    fn list_ticks(&self, formula: &Formula, scene: &Scene) -> Step<Vec<Tick>> {
        let (mut scene, span) = (scene.clone(), formula.span);
        let tick = Term::Variable(scene.fresh(span), span);
        let instances = self.ask(&Formula::new(Shape::At(tick, Box::new(formula.clone())), span), &scene)?;
        // The newest variable is the last column.
        let mut ticks: Vec<Tick> = instances.reply.rows.iter().filter_map(|row| row.last()?.as_int()).collect();
        ticks.sort_unstable();
        ticks.dedup();
        Ok(ticks)
    }

    /// The tick of the window, nearest to the reference tick, at which `formula` holds.
    pub(super) fn witness(&self, formula: &Formula, scene: &Scene) -> Step<Option<Tick>> {
        let ticks = match self.ticks_where(formula, scene)? {
            Some(ticks) => ticks,
            None if !self.ask(formula, &scene.at(scene.reference))?.is_empty() => vec![scene.reference],
            None => self.list_ticks(formula, scene)?,
        };
        Ok(ticks.into_iter().min_by_key(|tick| tick.abs_diff(scene.reference)))
    }
}
