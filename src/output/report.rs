//! What `run` prints at each tick.

use std::cmp::Ordering;
use std::io;

use indexmap::IndexSet;

use super::plot::Plot;
use super::{Pipe, Printer};
use crate::budget::{Budget, LimitExceeded};
use crate::program::{Program, RelationId};
use crate::reasoner::{self, Consequences, Reasoner, Ticks};
use crate::store::{Interner, Word};
use crate::value::{Tick, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    #[default]
    Changes,
    New,
    All,
}

/// The order of the lines of one tick.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    AsDerived,
    /// One that does not depend on where a pipe's pauses have cut the stream into blocks: sorted, with the facts of each
    /// relation that end before those that start.
    Repeatable,
    /// By name, arity and values.
    Sorted,
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub emit: Emit,
    /// Where there are several answers: what counts as holding, if not the chosen one.
    pub consequences: Option<Consequences>,
    pub order: Order,
    /// Earlier lines are hidden.
    pub from: Option<Tick>,
}

pub enum Failure {
    Write(io::Error),
    Reasoner(reasoner::Error),
    Limit(LimitExceeded),
}

/// Where the lines of some relations go.
pub struct Destination {
    pub pipe: Pipe,
    pub relations: Vec<RelationId>,
    /// Otherwise an earlier run has begun it.
    pub is_empty: bool,
}

pub struct Report<'a> {
    program: &'a Program,
    style: Style,
    budget: Budget,
    lines: Lines,
    pub plot: Option<Plot>,
    /// The last tick that has been dealt with.
    pub last: Option<Tick>,
    has_answer: bool,
    /// The plot has yet to learn what held before this run.
    plot_lacks_start: bool,
    /// With `--emit all`, the lines of the last evaluated tick without their stamps, and the end and pipe of each.
    bodies: (String, Vec<(usize, usize)>),
    /// What held at the last evaluated tick, unless the reasoner tracks that.
    consequences: IndexSet<(RelationId, Vec<Value>)>,
    changes: Rows,
    holding: Rows,
}

struct Lines {
    printer: Printer,
    pipes: Vec<Pipe>,
    /// By relation.
    pipe_of: Vec<usize>,
    /// Takes the lines that the format has no room for.
    aside: fn(&str),
    stamp: String,
}

/// Facts, each marked as starting or ending.
#[derive(Default)]
struct Rows {
    heads: Vec<(RelationId, bool, std::ops::Range<usize>)>,
    words: Vec<Word>,
}

impl Rows {
    fn clear(&mut self) {
        self.heads.clear();
        self.words.clear();
    }

    #[inline]
    fn push(&mut self, relation: RelationId, is_added: bool, row: &[Word]) {
        self.heads.push((relation, is_added, self.words.len()..self.words.len() + row.len()));
        self.words.extend_from_slice(row);
    }

    fn push_values(&mut self, (relation, values): &(RelationId, Vec<Value>), is_added: bool, interner: &mut Interner) {
        self.push(*relation, is_added, &values.iter().map(|value| interner.word(value)).collect::<Vec<_>>());
    }

    fn iter(&self) -> impl Iterator<Item = (RelationId, bool, &[Word])> {
        self.heads.iter().map(|(relation, is_added, row)| (*relation, *is_added, &self.words[row.clone()]))
    }

    fn sort(&mut self, program: &Program, order: Order, interner: &Interner) {
        let compare = |(&one, &other): (&Word, &Word)| interner.order(one, other);
        self.heads.sort_unstable_by(|(relation, is_added, row), (other, is_other_added, other_row)| {
            if relation != other {
                return (&program[*relation].name, row.len()).cmp(&(&program[*other].name, other_row.len()));
            }
            if order == Order::Repeatable && is_added != is_other_added {
                return is_added.cmp(is_other_added);
            }
            let mut orders = self.words[row.clone()].iter().zip(&self.words[other_row.clone()]).map(compare);
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
    }
}

impl<'a> Report<'a> {
    pub fn new(
        program: &'a Program,
        mut style: Style,
        printer: Printer,
        destinations: Vec<Destination>,
        aside: fn(&str),
        budget: &Budget,
    ) -> Report<'a> {
        if program.timeless {
            (style.emit, style.from) = (Emit::All, None);
        }
        let (mut pipes, mut pipe_of) = (Vec::new(), vec![0; program.relations.len()]);
        for Destination { mut pipe, relations, is_empty } in destinations {
            for relation in relations {
                pipe_of[relation.index()] = pipes.len();
                pipe.block.extend(printer.header(program, relation, style.emit == Emit::Changes).filter(|_| is_empty));
            }
            pipes.push(pipe);
        }
        let lines = Lines { printer, pipes, pipe_of, aside, stamp: String::new() };
        let (bodies, consequences, changes, holding) = Default::default();
        Report {
            program,
            style,
            budget: budget.clone(),
            lines,
            plot: None,
            last: None,
            has_answer: true,
            plot_lacks_start: false,
            bodies,
            consequences,
            changes,
            holding,
        }
    }

    /// Goes on from an earlier run, which ended with these [`Report::consequences`].
    pub fn resume(&mut self, consequences: impl Iterator<Item = (RelationId, Vec<Value>)>) {
        self.consequences = consequences.filter(|(relation, _)| self.lines.printer.shows(*relation)).collect();
        self.plot_lacks_start = self.plot.is_some();
    }

    /// What is shown, if that is what holds in all answers or in some. The reasoner does not keep it.
    pub fn consequences(&self) -> impl Iterator<Item = &(RelationId, Vec<Value>)> {
        self.consequences.iter().filter(|_| self.style.consequences.is_some())
    }

    /// Whether it needs more of a tick than its changes.
    pub fn reads_state(&self) -> bool {
        self.style.emit == Emit::All || self.style.consequences.is_some() || self.plot_lacks_start
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.lines.pipes.iter_mut().try_for_each(Pipe::flush)
    }

    /// Prints the tick that the reasoner has just evaluated, after those that it skipped.
    pub fn evaluated(&mut self, reasoner: &mut Reasoner, tick: Tick) -> Result<(), Failure> {
        self.unchanged_through(tick - 1)?;
        self.gather(reasoner).map_err(Failure::Reasoner)?;
        (self.last, self.has_answer) = (Some(tick), reasoner.has_answer());
        if let Some(plot) = &mut self.plot {
            plot.answer(tick, self.has_answer);
            self.changes.iter().for_each(|(relation, is_added, row)| {
                plot.change(tick, relation, reasoner.interner().values(row), is_added)
            });
            if std::mem::take(&mut self.plot_lacks_start) {
                let facts = reasoner.answer(Ticks::Current).into_iter().map(|fact| (fact.relation, fact.values));
                let holding =
                    if self.style.consequences.is_some() { self.consequences.clone() } else { facts.collect() };
                for (relation, values) in holding {
                    plot.change(tick, relation, values, true);
                }
            }
            if self.style.from.is_some_and(|from| tick <= from) {
                plot.forget_the_past();
            }
        }
        let rows = if self.style.emit == Emit::All { &mut self.holding } else { &mut self.changes };
        reasoner.interner().prefetch_values(&rows.words);
        if self.style.order != Order::AsDerived {
            rows.sort(self.program, self.style.order, reasoner.interner());
        }
        if self.style.emit == Emit::All && !self.program.timeless {
            let (text, ends) = &mut self.bodies;
            text.clear();
            ends.clear();
            for (relation, _, row) in rows.iter() {
                self.lines.printer.body(text, None, relation, row, reasoner.interner());
                ends.push((text.len(), self.lines.pipe_of[relation.index()]));
            }
            return self.repeat(tick, tick);
        }
        if self.style.from.is_some_and(|from| tick < from) || (self.has_answer && rows.heads.is_empty()) {
            return Ok(());
        }
        let lines = &mut self.lines;
        lines.start((!self.program.timeless).then_some(tick), self.has_answer).map_err(Failure::Write)?;
        for (relation, is_added, row) in rows.iter() {
            let change = (self.style.emit == Emit::Changes).then_some(is_added);
            if is_added || change.is_some() {
                let pipe = &mut lines.pipes[lines.pipe_of[relation.index()]];
                pipe.block.push_str(&lines.stamp);
                lines.printer.body(&mut pipe.block, change, relation, row, reasoner.interner());
                pipe.pass_on().map_err(Failure::Write)?;
            }
        }
        Ok(())
    }

    /// Prints the ticks through `tick`, which are like the one evaluated last.
    pub fn unchanged_through(&mut self, tick: Tick) -> Result<(), Failure> {
        let Some(last) = self.last.filter(|&last| last < tick) else { return Ok(()) };
        self.last = Some(tick);
        self.repeat(last + 1, tick)
    }

    fn repeat(&mut self, first: Tick, last: Tick) -> Result<(), Failure> {
        let ((text, ends), lines) = (&self.bodies, &mut self.lines);
        if ends.is_empty() && self.has_answer {
            return Ok(());
        }
        for tick in self.style.from.map_or(first, |from| from.max(first))..=last {
            self.budget.check().map_err(Failure::Limit)?;
            lines.start(Some(tick), self.has_answer).map_err(Failure::Write)?;
            let mut start = 0;
            for &(end, pipe) in ends {
                let pipe = &mut lines.pipes[pipe];
                pipe.block.extend([&lines.stamp[..], &text[start..end]]);
                pipe.pass_on().map_err(Failure::Write)?;
                start = end;
            }
        }
        Ok(())
    }

    /// Fills `changes` and `holding`, as far as they are needed.
    fn gather(&mut self, reasoner: &mut Reasoner) -> Result<(), reasoner::Error> {
        self.changes.clear();
        self.holding.clear();
        if let Some(kind) = self.style.consequences {
            return self.gather_consequences(reasoner, kind);
        }
        if self.style.emit != Emit::All || self.plot.is_some() {
            let wants_removals = self.style.emit == Emit::Changes || self.plot.is_some();
            reasoner.changes(|relation, is_added, row| {
                if (is_added || wants_removals) && self.lines.printer.shows(relation) {
                    self.changes.push(relation, is_added, row);
                }
            });
        }
        if self.style.emit == Emit::All {
            for shown in &self.program.shown {
                reasoner.facts(shown.relation).for_each(|row| self.holding.push(shown.relation, true, row));
            }
        }
        Ok(())
    }

    fn gather_consequences(&mut self, reasoner: &mut Reasoner, kind: Consequences) -> Result<(), reasoner::Error> {
        let mut holding = IndexSet::new();
        if reasoner.has_answer() {
            let found = reasoner.consequences(Ticks::Current, kind)?;
            holding.extend(found.into_iter().map(|fact| (fact.relation, fact.values)));
        } else {
            for shown in &self.program.shown {
                holding.extend(
                    reasoner.facts(shown.relation).map(|row| (shown.relation, reasoner.interner().values(row))),
                );
            }
        }
        let interner = reasoner.interner_mut();
        self.consequences.difference(&holding).for_each(|fact| self.changes.push_values(fact, false, interner));
        holding.difference(&self.consequences).for_each(|fact| self.changes.push_values(fact, true, interner));
        if self.style.emit == Emit::All {
            holding.iter().for_each(|fact| self.holding.push_values(fact, true, interner));
        }
        self.consequences = holding;
        Ok(())
    }
}

impl Lines {
    fn start(&mut self, tick: Option<Tick>, has_answer: bool) -> io::Result<()> {
        self.printer.stamp(&mut self.stamp, tick);
        if !has_answer {
            let (line, has_room) = self.printer.no_answer(tick);
            if !has_room {
                (self.aside)(&line);
            }
            for pipe in self.pipes.iter_mut().filter(|_| has_room) {
                pipe.block.push_str(&line);
                pipe.pass_on()?;
            }
        }
        Ok(())
    }
}
