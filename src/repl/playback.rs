//! A program at a tick: moving in time, and reading its answers.

use std::io::Write;

use hashbrown::HashSet;

use super::commands::{Command, count};
use super::{Done, Trouble};
use crate::block::Arrival;
use crate::budget::Budget;
use crate::diagnostic::{Sources, counted};
use crate::output::{compare_atoms, show_atom, show_cost, show_fact, sort_facts};
use crate::program::{Kind, Program, RelationId};
use crate::reasoner::{self, Consequences, Found, Reasoner, Ticks, Timeline};
use crate::value::{MAX_TICK, Tick, Value, dates};
use crate::why::{Replay, explain_no_answer};

/// How many changes are printed after an edit.
const MOST_CHANGES: usize = 40;

#[derive(Default)]
pub struct Playback {
    pub program: Program,
    pub sources: Sources,
    pub arrivals: Vec<Arrival>,
    timeline: Timeline,
    budget: Budget,
    /// `None` until there is a tick to be at.
    cursor: Option<Tick>,
    /// At the current tick; `None` after an error, and before it is needed.
    reasoner: Option<Reasoner>,
    /// What was shown before an edit whose evaluation failed.
    last_shown: HashSet<Shown>,
    /// How many of the current tick's answers `:more` has got to.
    answers_seen: usize,
}

/// A shown fact. It names its relation, since an edit renumbers the relations.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Shown {
    name: String,
    values: Vec<Value>,
    text: String,
}

impl Playback {
    pub fn new(program: Program, sources: Sources, arrivals: Vec<Arrival>, budget: &Budget) -> Playback {
        let timeline = Replay::new(&program, &arrivals, budget).timeline;
        Playback { program, sources, arrivals, timeline, budget: budget.clone(), ..Playback::default() }
    }

    pub fn replay(&self) -> Replay<'_> {
        Replay { program: &self.program, arrivals: &self.arrivals, timeline: self.timeline, budget: &self.budget }
    }

    pub fn now(&self) -> Tick {
        let first = self.timeline.first();
        self.cursor.filter(|_| !self.program.timeless).map_or(first, |tick| tick.min(self.end()).max(first))
    }

    fn end(&self) -> Tick {
        self.timeline.end().unwrap_or(MAX_TICK)
    }

    /// `@` and the current tick, once there is one.
    pub fn position(&self) -> Option<String> {
        self.cursor.filter(|_| !self.program.timeless).map(|_| format!("@{}", self.replay().show(self.now())))
    }

    pub fn trouble(&self, error: &reasoner::Error) -> Trouble {
        error.describe(&self.sources, self.program.clock.as_ref()).into()
    }

    fn take_reasoner(&mut self) -> Result<Reasoner, Trouble> {
        let kept = self.reasoner.take();
        let rebuild = || self.replay().reasoner_at(self.now(), &reasoner::Options::default());
        kept.map_or_else(rebuild, Ok).map_err(|error| self.trouble(&error))
    }

    fn shown(&self, relation: RelationId, values: Vec<Value>) -> Option<Shown> {
        let columns = &self.program.shown.iter().find(|shown| shown.relation == relation)?.columns;
        let name = self.program[relation].written_name().to_string();
        Some(Shown { text: show_atom(&name, &values, columns, self.program.clock.as_ref()), name, values })
    }

    fn all_shown(&self, reasoner: &Reasoner) -> HashSet<Shown> {
        reasoner.answer(Ticks::Current).into_iter().filter_map(|fact| self.shown(fact.relation, fact.values)).collect()
    }

    fn print_changes(&self, mut changes: Vec<(bool, &Shown)>, most: usize, out: &mut dyn Write) -> Done {
        changes.sort_by(|(_, one), (_, other)| compare_atoms((&one.name, &one.values), (&other.name, &other.values)));
        let when = self.when();
        for (is_added, fact) in changes.iter().take(most) {
            writeln!(out, "{when}{}{}.", if *is_added { '+' } else { '-' }, fact.text)?;
        }
        if changes.len() > most {
            writeln!(out, "% and {}; `:show` prints the answer", counted(changes.len() - most, "more change"))?;
        }
        Ok(())
    }

    /// What stands before a fact of the current tick.
    fn when(&self) -> String {
        if self.program.timeless { String::new() } else { format!("@{} ", self.replay().show(self.now())) }
    }

    /// Takes the place of `old` after an edit, and prints what that changes at the current tick.
    pub fn succeed(&mut self, old: &Playback, out: &mut dyn Write) -> Done {
        let has_ticks = self.timeline.known_first().is_some();
        self.cursor = old.cursor;
        self.cursor = (has_ticks || self.cursor.is_some()).then(|| self.now());
        self.last_shown =
            old.reasoner.as_ref().map_or_else(|| old.last_shown.clone(), |reasoner| old.all_shown(reasoner));
        let reasoner = self.take_reasoner()?;
        let (before, after) = (std::mem::take(&mut self.last_shown), self.all_shown(&reasoner));
        let is_only_hidden = |fact: &Shown| {
            let relation =
                self.program.find(&fact.name, fact.values.len()).filter(|&id| self.program[id].kind != Kind::Undefined);
            relation.is_some_and(|id| self.program.shown.iter().all(|shown| shown.relation != id))
        };
        let removed = before.difference(&after).filter(|fact| !is_only_hidden(fact)).map(|fact| (false, fact));
        self.print_changes(
            removed.chain(after.difference(&before).map(|fact| (true, fact))).collect(),
            MOST_CHANGES,
            out,
        )?;
        if !reasoner.has_answer() {
            writeln!(out, "% {}no answer", self.when())?;
        }
        self.reasoner = Some(reasoner);
        Ok(())
    }

    /// Goes on to `target` and prints the changes on the way; with `stops`, only up to the first. Returns whether it
    /// printed any.
    fn advance(&mut self, target: Tick, stops: bool, out: &mut dyn Write) -> Result<bool, Trouble> {
        let mut reasoner = self.take_reasoner()?;
        let (mut had_answer, mut has_changed) = (reasoner.has_answer(), false);
        self.answers_seen = 0;
        while !(stops && (has_changed || reasoner.next_due().is_none_or(|due| due > target))) {
            let tick = reasoner.step(target).map_err(|error| self.trouble(&error))?;
            self.cursor = Some(tick.unwrap_or(target));
            if tick.is_none() {
                break;
            }
            let mut changes = Vec::new();
            reasoner.changes(|relation, is_added, row| {
                changes.extend(self.shown(relation, reasoner.interner().values(row)).map(|fact| (is_added, fact)));
            });
            self.print_changes(changes.iter().map(|(is_added, fact)| (*is_added, fact)).collect(), usize::MAX, out)?;
            let has_lost_answer = std::mem::replace(&mut had_answer, reasoner.has_answer()) && !reasoner.has_answer();
            if has_lost_answer {
                writeln!(out, "% {}no answer", self.when())?;
            }
            has_changed |= has_lost_answer || !changes.is_empty();
        }
        self.reasoner = Some(reasoner);
        Ok(has_changed)
    }

    /// Does nothing if `target` is not later than the current tick.
    pub fn go_on_to(&mut self, target: Tick, out: &mut dyn Write) -> Done {
        self.check_tick(target.max(self.now()))?;
        if target > self.now() { self.advance(target, false, out).map(drop) } else { Ok(()) }
    }

    fn check_tick(&self, tick: Tick) -> Done {
        if self.program.timeless {
            return Err("the program has no time in it; declare a `stream` first".into());
        }
        Ok(self.replay().check_tick(tick)?)
    }

    fn jump(&mut self, target: Tick, out: &mut dyn Write) -> Done {
        self.check_tick(target)?;
        let reasoner =
            self.replay().reasoner_at(target, &reasoner::Options::default()).map_err(|error| self.trouble(&error))?;
        (self.cursor, self.reasoner, self.answers_seen) = (Some(target), Some(reasoner), 0);
        self.show(out)
    }

    pub fn tick(&self, text: &str) -> Result<Tick, String> {
        let tick = match text.trim_start_matches('@').trim() {
            "start" => Some(self.timeline.first()),
            "end" => Some(self.replay().last()),
            text => text.parse().ok().or_else(|| dates::parse(text, self.program.clock.as_ref()?)),
        };
        let wanted = if self.program.clock.is_some() { "a time or a tick" } else { "a tick" };
        tick.filter(|tick| tick.unsigned_abs() <= MAX_TICK as u64)
            .ok_or(format!("`{text}` is not {wanted} within ±2^62"))
    }

    fn print_facts(&self, heading: &str, mut facts: Vec<Found>, out: &mut dyn Write) -> std::io::Result<()> {
        sort_facts(&self.program, &mut facts);
        writeln!(out, "% {heading}")?;
        facts.iter().try_for_each(|fact| writeln!(out, "{}", show_fact(&self.program, fact)))
    }

    fn show(&mut self, out: &mut dyn Write) -> Done {
        let mut reasoner = self.take_reasoner()?;
        if reasoner.has_answer() {
            self.print_facts(&format!("{}answer 1", self.when()), reasoner.answer(Ticks::All), out)?;
            print_optimum(&reasoner, out)?;
        } else {
            write!(out, "{}", explain_no_answer(self.replay(), &self.sources, &mut reasoner, self.now()))?;
        }
        self.reasoner = Some(reasoner);
        Ok(())
    }

    fn explorer(&self) -> Result<Reasoner, Trouble> {
        let options = reasoner::Options { explore: true, ..Default::default() };
        self.replay().reasoner_at(self.now(), &options).map_err(|error| self.trouble(&error))
    }

    /// Prints up to `most` answers after the first `skipped`.
    fn answers(&mut self, skipped: usize, most: usize, out: &mut dyn Write) -> Done {
        let mut reasoner = self.explorer()?;
        let (mut seen, mut written) = (0, Ok(()));
        let visit = |facts| {
            seen += 1;
            if seen > skipped {
                written =
                    self.print_facts(&format!("{}answer {seen}", self.when()), facts, out).and_then(|()| out.flush());
            }
            written.is_ok() && seen < skipped.saturating_add(most)
        };
        reasoner.answers(Ticks::All, visit).map_err(|error| self.trouble(&error))?;
        written?;
        if seen <= skipped {
            writeln!(out, "% {}no {}answer", self.when(), if seen == 0 { "" } else { "further " })?;
        } else {
            print_optimum(&reasoner, out)?;
        }
        self.answers_seen = seen;
        Ok(())
    }

    fn consequences(&self, kind: Consequences, out: &mut dyn Write) -> Done {
        let mut reasoner = self.explorer()?;
        if !reasoner.has_answer() {
            return Ok(writeln!(out, "% {}no answer", self.when())?);
        }
        let facts = reasoner.consequences(Ticks::All, kind).map_err(|error| self.trouble(&error))?;
        let heading = if kind == Consequences::Cautious { "cautious" } else { "brave" };
        self.print_facts(&format!("{}{heading}", self.when()), facts, out)?;
        print_optimum(&reasoner, out)
    }

    /// Carries out a command that moves in time or reads answers.
    pub fn obey(&mut self, command: Command, argument: &str, out: &mut dyn Write) -> Done {
        let now = self.now();
        match command {
            Command::Step => self.go_on_to(now.saturating_add_unsigned(count(argument, 1)?).min(MAX_TICK), out),
            Command::Run => self.go_on_to(self.replay().last(), out),
            Command::Next => {
                self.check_tick(now)?;
                if !self.advance(self.end(), true, out)? {
                    writeln!(out, "% nothing more changes")?;
                }
                Ok(())
            }
            Command::Back => self.jump(now.saturating_sub_unsigned(count(argument, 1)?), out),
            Command::At => self.jump(self.tick(argument)?, out),
            Command::Show => self.show(out),
            Command::More => self.answers(self.answers_seen.max(1), 1, out),
            Command::Answers => match count(argument, 0)? {
                0 => self.answers(0, usize::MAX, out),
                most => self.answers(0, most.try_into().unwrap_or(usize::MAX), out),
            },
            Command::Cautious => self.consequences(Consequences::Cautious, out),
            Command::Brave => self.consequences(Consequences::Brave, out),
            _ => Err("this needs a network; load a .tdn file or enter a `node` block".into()),
        }
    }
}

fn print_optimum(reasoner: &Reasoner, out: &mut dyn Write) -> Done {
    if let Some(cost) = reasoner.answer_cost() {
        writeln!(out, "{}", show_cost("optimum", &cost))?;
    }
    Ok(())
}
