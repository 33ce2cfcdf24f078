//! Collects questions, so that one replay answers many, and most need none.
//!
//! An explanation is built by plain recursion. When it needs a reply that is not known yet, the question is noted and
//! that branch gives up with [`Pending`], while its siblings go on. Then some are answered, and the explanation is built
//! again. A chain through state or recursion takes a round for each link, but asks the same with other values each
//! time. So once a form of question comes back, `checkpoints` takes it over.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;

use super::checkpoints::{Checkpoints, Demand};
use super::form::Form;
use super::history::{Course, History, Pattern, Subject};
use super::replay::{Probe, Replay, Reply};
use super::scene::only_during;
use crate::program::{Formula, Question};
use crate::reasoner;
use crate::value::{Tick, Value};

/// How many forms are remembered. Each is a rule that the checkpoints have to run.
const MOST_FORMS: usize = 256;

/// A reply is missing; try again after [`Oracle::answer_some`].
#[derive(Clone, Copy)]
pub struct Pending;

pub type Step<T> = Result<T, Pending>;

/// Takes all steps, also after one is pending, so that their questions share a replay.
pub fn all<T>(steps: impl IntoIterator<Item = Step<T>>) -> Step<Vec<T>> {
    let steps: Vec<Step<T>> = steps.into_iter().collect();
    steps.into_iter().collect()
}

pub fn is_same(one: &Question, other: &Question) -> bool {
    one.body == other.body && one.variables == other.variables && one.columns == other.columns
}

/// The tick of a question, and the values that were put into it.
type Likeness = (Tick, Vec<Option<Value>>);

/// The questions so far.
#[derive(Default)]
struct Asked {
    probes: Vec<(Probe, Option<Rc<Reply>>)>,
    /// Positions in `probes`.
    similar: HashMap<Likeness, Vec<usize>>,
    /// The positions of those that this round has asked and that have no reply.
    waiting: Vec<usize>,
    /// The histories that this round has missed, each with the tick that it must cover.
    missed: Vec<(Subject, Tick)>,
}

#[derive(Default)]
pub struct Oracle {
    asked: RefCell<Asked>,
    histories: Vec<History>,
    /// Those of the questions that took a replay, the latest last.
    forms: Vec<Form>,
    checkpoints: Option<Checkpoints>,
    /// How often the program has been run from the start.
    #[cfg(test)]
    replays: usize,
}

/// A waiting question that has a form.
struct Formed {
    position: usize,
    form: Form,
    values: Vec<Value>,
}

impl Oracle {
    pub fn ask(&self, probe: Probe, values: &[Option<Value>]) -> Step<Rc<Reply>> {
        let Asked { probes, similar, waiting, .. } = &mut *self.asked.borrow_mut();
        let similar = similar.entry((probe.tick, values.to_vec())).or_default();
        let known = similar.iter().copied().find(|&at| is_same(&probes[at].0.question, &probe.question));
        let position = known.unwrap_or(probes.len());
        if known.is_none() {
            similar.push(position);
            probes.push((probe, None));
        }
        if let Some(reply) = &probes[position].1 {
            return Ok(reply.clone());
        }
        waiting.push(position);
        Err(Pending)
    }

    /// Whether a recorded, memory or output fact holds in the evaluation at `tick`, and when that last changed.
    pub fn watch(&self, pattern: Pattern, tick: Tick) -> Step<Course> {
        if let Some(course) = self.histories.iter().find_map(|history| history.course(&pattern, tick)) {
            return Ok(course);
        }
        let whole = Subject::Relation(pattern.relation);
        let has_forgotten = self.histories.iter().any(|history| history.subject == whole && history.through >= tick);
        self.asked.borrow_mut().missed.push((if has_forgotten { Subject::Pattern(pattern) } else { whole }, tick));
        Err(Pending)
    }

    /// Answers the waiting questions that need no replay. Only if there are none, it replays: so the questions that do
    /// need one gather from all links of a chain.
    pub fn answer_some(&mut self, replay: &Replay<'_>) -> Result<(), reasoner::Error> {
        let asked = self.asked.get_mut();
        let (mut waiting, missed) = (std::mem::take(&mut asked.waiting), std::mem::take(&mut asked.missed));
        waiting.sort_unstable_by_key(|&position| (asked.probes[position].0.tick, position));
        waiting.dedup();
        let formed = self.with_forms(&waiting, replay);
        if self.answer_from_checkpoints(&formed, replay)? > 0 {
            return Ok(());
        }
        #[cfg(test)]
        {
            self.replays += 1;
        }
        if !missed.is_empty() {
            return self.record_histories(missed, replay);
        }
        let is_installed = |form| self.checkpoints.as_ref().is_some_and(|checkpoints| checkpoints.knows(form));
        let has_come_back = formed.iter().any(|it| self.forms.contains(&it.form) && !is_installed(&it.form));
        for Formed { form, .. } in &formed {
            self.forms.retain(|other| other != form);
            self.forms.push(form.clone());
            if self.forms.len() > MOST_FORMS {
                self.forms.remove(0);
            }
        }
        if has_come_back {
            self.checkpoints = Some(Checkpoints::new(replay, &self.forms));
            if self.answer_from_checkpoints(&formed, replay)? > 0 {
                return Ok(());
            }
        }
        self.answer_by_replay(&waiting, replay)
    }

    fn with_forms(&self, positions: &[usize], replay: &Replay<'_>) -> Vec<Formed> {
        let mut formed = Vec::new();
        if Checkpoints::can_serve(replay) {
            for &position in positions {
                let Probe { question, tick } = &self.asked.borrow().probes[position].0;
                if replay.check_tick(*tick).is_ok()
                    && let Some((form, values)) = Form::of(question, replay.program)
                {
                    formed.push(Formed { position, form, values });
                }
            }
        }
        formed
    }

    /// Returns how many it has answered.
    fn answer_from_checkpoints(&mut self, formed: &[Formed], replay: &Replay<'_>) -> Result<usize, reasoner::Error> {
        let Some(checkpoints) = &mut self.checkpoints else { return Ok(0) };
        let probes = &mut self.asked.get_mut().probes;
        let (mut positions, mut demands) = (Vec::new(), Vec::new());
        for Formed { position, form, values } in formed {
            if let Some(port) = checkpoints.port(form) {
                positions.push(*position);
                demands.push(Demand { port, tick: probes[*position].0.tick, values: values.clone() });
            }
        }
        for (&position, reply) in positions.iter().zip(checkpoints.judge(replay, demands)?) {
            probes[position].1 = Some(Rc::new(reply));
        }
        Ok(positions.len())
    }

    fn answer_by_replay(&mut self, positions: &[usize], replay: &Replay<'_>) -> Result<(), reasoner::Error> {
        let probes = &mut self.asked.get_mut().probes;
        // Without the guard, the engine would judge the question at every tick on the way.
        let guarded = |&position: &usize| {
            let Probe { question, tick } = probes[position].0.clone();
            let span = question.body.span;
            let body = Formula::and([only_during(tick, tick, span), question.body], span);
            Probe { question: Question { body, ..question }, tick }
        };
        let replies = replay.judge(&positions.iter().map(guarded).collect::<Vec<_>>())?;
        for (&position, reply) in positions.iter().zip(replies) {
            probes[position].1 = Some(Rc::new(reply));
        }
        Ok(())
    }

    fn record_histories(&mut self, missed: Vec<(Subject, Tick)>, replay: &Replay<'_>) -> Result<(), reasoner::Error> {
        let (mut subjects, mut through) = (Vec::new(), Tick::MIN);
        for (subject, tick) in missed {
            through = through.max(tick);
            if !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
        self.histories.extend(History::record(replay, subjects, through)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::budget::Budget;
    use crate::check::{self, Database, Options, Unit};
    use crate::why::{Detail, Explainer, Replay};

    /// The line at which the explanation stops, and how many replays it took.
    fn end_of_chain(text: &str, fact: &str) -> (String, usize) {
        let options = Options { questions: vec![fact.into()], ..Options::default() };
        let checked = check::check(&mut Database::default(), Path::new("a.lars"), text, &options, &|_| unreachable!());
        assert!(!checked.has_errors(), "{:?}", checked.diagnostics);
        let Unit::Program(program) = &checked.unit else { unreachable!() };
        let budget = Budget::default();
        let replay = Replay::new(program, &[], &budget);
        let mut explainer = Explainer::new(replay, &checked.sources, Detail::default());
        let tree = explainer.explain(&checked.questions[0], replay.last()).unwrap().to_string();
        let end = tree.lines().find_map(|line| line.strip_suffix("  (ask about this fact to go deeper)")).expect(&tree);
        (end.split_once("✓ ").unwrap().1.into(), explainer.oracle.replays)
    }

    #[test]
    fn a_long_chain_takes_a_few_replays() {
        let dense = "stream click. stream reset. @(1..3000) click.";
        let sparse = "stream click. stream start. @0 start. @(100 * (1..100)) click.";
        for (facts, rules, fact, end) in [
            (
                dense,
                "record n(1) :- click, not @(now-1) click. record n(N+1) :- click, @(now-1) n(N).",
                "n(3000)",
                "@2968 n(2968)",
            ),
            (
                dense,
                "record n(1) :- click, not @(now-1) click.
                 record n(N+1) :- @(now-1) n(N), [rows 1] some click, not [range 5] some reset.",
                "n(3000)",
                "@2968 n(2968)",
            ),
            (sparse, "n(0). insert n(N+1) :- click, n(N). delete n(N) :- click, n(N).", "n(99)", "@6800 n(67)"),
            (
                sparse,
                "record n(0) :- start. record n(N) :- click, @(now-1) [range 150] some n(M), N = M + 1.",
                "n(100)",
                "@6800 n(68)",
            ),
            ("edge(X, X+1) :- X = 0..99.", "reach(0). reach(Y) :- reach(X), edge(X, Y).", "reach(100)", "reach(68)"),
        ] {
            let (found, replays) = end_of_chain(&format!("{facts} {rules}"), fact);
            assert_eq!(found, end, "{rules}");
            assert!(replays <= 8, "{replays} replays for {rules}");
        }
    }
}
