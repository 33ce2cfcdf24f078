//! When the facts of a table, or of a recorded, memory or output relation held. One replay serves any number of questions.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::replay::Replay;
use crate::diagnostic::{Origin, Span};
use crate::program::{Formula, Question, RelationId, Term, Variable, VariableId};
use crate::reasoner::{self, Options};
use crate::value::{Tick, Value};

/// How many ended spells the history of a whole relation keeps. The earliest go first.
const MOST_SPELLS: usize = 1 << 16;

/// The facts of a relation that have these values; `None` stands for any.
#[derive(Clone, PartialEq)]
pub struct Pattern {
    pub relation: RelationId,
    pub values: Vec<Option<Value>>,
}

/// What a history says of a pattern at a tick.
#[derive(Clone, Copy)]
pub struct Course {
    /// If the tick has no answer, the rest is about the last tick before it that has one.
    pub has_answer: bool,
    pub holds: bool,
    /// The last tick with an answer at which the fact did not hold if it holds now, and held if it does not.
    pub differed_at: Option<Tick>,
}

/// What to record.
#[derive(Clone, PartialEq)]
pub enum Subject {
    Relation(RelationId),
    /// For when the history of the whole relation does not go back far enough.
    Pattern(Pattern),
}

/// A stretch in which one fact held. Ticks without an answer do not count.
struct Spell {
    values: Vec<Value>,
    /// The tick before the stretch, if there is one.
    after: Option<Tick>,
    last: Tick,
}

pub struct History {
    pub subject: Subject,
    /// The last tick that it covers.
    pub through: Tick,
    /// In the order of their ends.
    spells: VecDeque<Spell>,
    /// The end of the last spell that was dropped.
    forgotten: Option<Tick>,
    /// The ticks at which the program lost its answer, or got one.
    turns: Vec<(Tick, Turn)>,
}

#[derive(Clone, Copy)]
enum Turn {
    Regained,
    Lost { last_answered: Option<Tick> },
}

impl Subject {
    fn question(&self, replay: &Replay<'_>) -> Question {
        let span = Span::default();
        let (relation, values, name) = match self {
            Subject::Relation(relation) => (*relation, vec![None; replay.program[*relation].arity()], "Column"),
            Subject::Pattern(pattern) => (pattern.relation, pattern.values.clone(), "_"),
        };
        let variables = vec![Variable { name: name.into(), span }; values.len()];
        let ids = (0..values.len() as u32).map(VariableId);
        let argument = |(id, value): (_, Option<Value>)| value.map_or(Term::Variable(id, span), Term::Value);
        let body = Formula::atom(relation, ids.clone().zip(values).map(argument).collect(), span);
        let columns = if matches!(self, Subject::Relation(_)) { ids.collect() } else { Vec::new() };
        Question { body, variables, columns, origin: Origin::default() }
    }
}

/// A history while it is being recorded.
struct Recorder {
    history: History,
    /// The facts that hold, each with the tick before its spell.
    open: HashMap<Vec<Value>, Option<Tick>>,
    /// The net changes since the last tick with an answer, with whether each fact was added.
    changes: HashMap<Vec<Value>, bool>,
}

impl Recorder {
    fn note(&mut self, values: Vec<Value>, is_added: bool) {
        if self.changes.remove(&values).is_none() {
            self.changes.insert(values, is_added);
        }
    }

    /// Applies the changes at a tick with an answer. `before` is the last such tick before it.
    fn settle(&mut self, before: Option<Tick>) {
        let History { subject, spells, forgotten, .. } = &mut self.history;
        for (values, is_added) in self.changes.drain() {
            if is_added {
                self.open.insert(values, before);
            } else if let (Some(after), Some(last)) = (self.open.remove(&values), before) {
                spells.push_back(Spell { values, after, last });
                if spells.len() > MOST_SPELLS && matches!(subject, Subject::Relation(_)) {
                    *forgotten = spells.pop_front().map(|spell| spell.last);
                }
            }
        }
    }

    fn finish(self, turns: &[(Tick, Turn)]) -> History {
        let Recorder { mut history, open, .. } = self;
        let last = history.through;
        history.spells.extend(open.into_iter().map(|(values, after)| Spell { values, after, last }));
        History { turns: turns.to_vec(), ..history }
    }
}

impl History {
    /// The histories of all subjects, from one replay.
    pub fn record(replay: &Replay<'_>, subjects: Vec<Subject>, through: Tick) -> Result<Vec<History>, reasoner::Error> {
        let mut program = replay.program.clone();
        let mut recorders = HashMap::new();
        for subject in subjects {
            let relation = program.ask(subject.question(replay));
            let history = History { subject, through, spells: VecDeque::new(), forgotten: None, turns: Vec::new() };
            recorders.insert(relation, Recorder { history, open: HashMap::new(), changes: HashMap::new() });
        }
        program.shown.clear();
        let mut reasoner = Replay { program: &program, ..*replay }.reasoner(&Options::default());
        let (mut last_answered, mut had_answer, mut turns) = (None, false, Vec::new());
        while let Some(tick) = reasoner.step(through)? {
            if had_answer {
                last_answered = Some(tick - 1);
            }
            reasoner.changes(|relation, is_added, row| {
                if let Some(recorder) = recorders.get_mut(&relation) {
                    recorder.note(reasoner.interner().values(row), is_added);
                }
            });
            if had_answer != reasoner.has_answer() {
                had_answer = reasoner.has_answer();
                turns.push((tick, if had_answer { Turn::Regained } else { Turn::Lost { last_answered } }));
            }
            if had_answer {
                for recorder in recorders.values_mut() {
                    recorder.settle(last_answered);
                }
            }
        }
        Ok(recorders.into_values().map(|recorder| recorder.finish(&turns)).collect())
    }

    /// `None` if this history cannot tell.
    pub fn course(&self, pattern: &Pattern, tick: Tick) -> Option<Course> {
        let is_about_it = match &self.subject {
            Subject::Relation(relation) => *relation == pattern.relation,
            Subject::Pattern(own) => own == pattern,
        };
        if !is_about_it || tick > self.through {
            return None;
        }
        let turn = self.turns[..self.turns.partition_point(|(at, _)| *at <= tick)].last();
        let (has_answer, tick) = match turn {
            Some((_, Turn::Regained)) => (true, tick),
            Some(&(_, Turn::Lost { last_answered: Some(last) })) => (false, last),
            _ => return Some(Course { has_answer: false, holds: false, differed_at: None }),
        };
        if self.forgotten >= Some(tick) {
            return None;
        }
        // The spells of a pattern's own history have no values, and all fit.
        let fits = |spell: &&Spell| {
            let mut pairs = pattern.values.iter().zip(&spell.values);
            pairs.all(|(wanted, value)| wanted.as_ref().is_none_or(|wanted| wanted == value))
        };
        match self.spells.iter().rev().filter(|spell| spell.after < Some(tick)).find(fits) {
            Some(spell) if spell.last >= tick => Some(Course { has_answer, holds: true, differed_at: spell.after }),
            Some(spell) => Some(Course { has_answer, holds: false, differed_at: Some(spell.last) }),
            None if self.forgotten.is_some() => None,
            None => Some(Course { has_answer, holds: false, differed_at: None }),
        }
    }
}
