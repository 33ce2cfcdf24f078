//! The questions that explanations put to the engine.

use std::rc::Rc;

use super::Explainer;
use super::oracle::Step;
use super::replay::{Probe, Reply};
use super::scene::Scene;
use crate::check::can_ask;
use crate::program::{Formula, VariableId};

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
        let question = scene.question(formula);
        let columns = question.columns.clone();
        let reply = if can_ask(self.replay.program, &question) {
            self.oracle.ask(Probe { question, tick: scene.evaluated }, &scene.values)?
        } else {
            Rc::default()
        };
        Ok(Instances { scene: scene.clone(), columns, reply })
    }
}
