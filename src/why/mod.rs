//! Explains why a fact or formula holds at a tick, or why it does not, and runs `test` blocks.
//!
//! The engine keeps no provenance, so `run` pays nothing for this, and nothing here evaluates a formula. Instead a part
//! of a rule's body, with the known values put in and the windows around it, becomes a question (`scene`, `ask`), and
//! the input is replayed to answer it (`oracle`, `replay`). Where that would take a replay for each link of a chain,
//! `checkpoints` and `history` answer instead. `holds`, `fails` and `aggregates` take formulas apart down to facts, `facts` and `heads`
//! go from a fact to its rules, `tables` to its changes, and `proof` joins those steps into a tree.

mod aggregates;
mod ask;
mod checkpoints;
mod facts;
mod fails;
mod form;
mod heads;
mod history;
mod holds;
mod oracle;
mod proof;
mod replay;
mod scene;
mod tables;
pub mod testing;
mod text;
mod ticks;
mod tree;

use facts::Goal;
use oracle::{Oracle, Step};
pub use replay::{Probe, Replay};
use scene::Scene;
pub use text::show_bindings;
pub use tree::Line;

use crate::diagnostic::{Diagnostic, Sources};
use crate::output::{show_fact, sort_facts};
use crate::program::{Formula, Kind, Question};
use crate::reasoner::{self, Reasoner};
use crate::value::Tick;

/// How much of an explanation is shown.
#[derive(Clone, Copy)]
pub struct Detail {
    /// How many facts deep it goes.
    pub depth: usize,
    /// How many tuples of an aggregate, and how many ticks of an `always`.
    pub examples: usize,
}

impl Default for Detail {
    fn default() -> Detail {
        Detail { depth: 32, examples: 3 }
    }
}

struct Explainer<'a> {
    replay: Replay<'a>,
    sources: &'a Sources,
    detail: Detail,
    oracle: Oracle,
    known: proof::Known,
}

/// Explains `question` in the evaluation at `tick`. The root line says whether it holds, unless there is no answer.
pub fn explain(
    replay: Replay<'_>,
    sources: &Sources,
    question: &Question,
    tick: Tick,
    detail: Detail,
) -> Result<Line, reasoner::Error> {
    Explainer::new(replay, sources, detail).explain(question, tick)
}

/// Names the rule instances that leave `reasoner`, which is at `tick`, without an answer.
pub fn explain_no_answer(replay: Replay<'_>, sources: &Sources, reasoner: &mut Reasoner, tick: Tick) -> Line {
    let program = replay.program;
    let lines = reasoner.unsatisfiable_core().into_iter().map(|mut conflict| {
        sort_facts(program, &mut conflict.facts);
        let facts: Vec<String> = conflict.facts.iter().map(|fact| show_fact(program, fact)).collect();
        let reason = (!facts.is_empty()).then(|| format!("with {}", facts.join(" ")));
        Line { reason, ..Line::remark(text::cite(conflict.rule, sources)) }
    });
    let when = if program.timeless { String::new() } else { format!(" at {}", replay.show(tick)) };
    Line::remark(format!("there is no answer{when}")).over(lines.collect())
}

/// A formula without what `run` prints around a fact: the full stop, and the `+` after the tick.
pub fn bare_formula(text: &str) -> String {
    let text = text.trim();
    let text = text.strip_suffix('.').unwrap_or(text);
    match text.split_once(" +") {
        Some((tick, fact)) if tick.starts_with('@') && !tick.contains([' ', '(']) => format!("{tick} {fact}"),
        _ => text.into(),
    }
}

/// Whether a diagnostic lies in a formula of [`crate::check::Options::questions`].
pub fn is_about_question(diagnostic: &Diagnostic, sources: &Sources) -> bool {
    sources.name(diagnostic.place.file) == "<question>"
}

/// `sources`, with the statement that the checker wraps around a question blanked out, for rendering diagnostics.
pub fn as_typed(sources: &Sources) -> Sources {
    let mut typed = Sources::default();
    for file in sources.ids() {
        let (name, text) = (sources.name(file), sources.text(file));
        let question = text.split_once('(').filter(|_| name == "<question>");
        let blanked = question.map(|(wrapper, question)| format!("{:1$}{question}", "", wrapper.len() + 1));
        typed.add(name, blanked.as_deref().unwrap_or(text).into());
    }
    typed
}

impl<'a> Explainer<'a> {
    fn new(replay: Replay<'a>, sources: &'a Sources, detail: Detail) -> Explainer<'a> {
        Explainer { replay, sources, detail, oracle: Oracle::default(), known: proof::Known::default() }
    }

    fn explain(&mut self, question: &Question, tick: Tick) -> Result<Line, reasoner::Error> {
        let scene = Scene::new(&question.variables, question.origin, tick, self.replay.program);
        loop {
            match self.claim(&question.body, &scene) {
                Ok(Some(line)) => return Ok(line),
                Ok(None) => {
                    let mut reasoner = self.replay.reasoner_at(tick, &reasoner::Options::default())?;
                    return Ok(explain_no_answer(self.replay, self.sources, &mut reasoner, tick));
                }
                Err(oracle::Pending) => self.oracle.answer_some(&self.replay)?,
            }
        }
    }

    /// `None` if there is no answer.
    fn claim(&self, formula: &Formula, scene: &Scene) -> Step<Option<Line>> {
        let instances = self.ask(formula, scene)?;
        if !instances.reply.has_answer {
            return Ok(None);
        }
        let output = formula.as_atom().filter(|atom| self.replay.program[atom.relation].kind == Kind::Output);
        if let Some(atom) = output.filter(|_| instances.is_empty()) {
            let goal = Goal { evaluated: scene.evaluated, ..Goal::read(false, atom, scene, self.replay.program) };
            let goal = Goal { holds: self.is_output_now(&goal)?, ..goal };
            return self.expand(Line::link(goal), self.detail.depth, &mut Default::default()).map(Some);
        }
        let mut lines = match instances.first() {
            Some(instance) => self.holds(formula, &instance)?,
            None => self.fails(formula, scene)?,
        };
        let root = if lines.len() == 1 && formula.conjuncts().len() == 1 {
            lines.remove(0)
        } else {
            Line::verdict(!instances.is_empty(), self.show_formula(formula, scene)).over(lines)
        };
        self.expand(root, self.detail.depth, &mut Default::default()).map(Some)
    }
}
