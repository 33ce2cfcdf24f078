//! The tables that rules do not define. Each operator takes in how its source has changed, and what is due at this
//! tick, and proposes changes to its own table.

mod aggregate;
mod coalesce;
mod delay;
mod expiring;
mod extremes;
mod full;
mod groups;
mod history;
mod queues;
mod rows_window;
mod temporal_filter;

pub use aggregate::Aggregate;
pub use coalesce::Coalesce;
pub use delay::Delay;
pub use expiring::Expiring;
pub use full::Full;
pub use history::History;
pub use rows_window::{RowsEdge, RowsWindow};
pub use temporal_filter::TemporalFilter;

use super::rules::Plans;
use super::{Cause, State};
use crate::budget::Budget;
use crate::ir::{Definition, FOREVER, Lifetime, Moment, TableId, Timebase};
use crate::store::{Delta, Interner, RowId, Table, Word};
use crate::value::Tick;

const NO_ROW: RowId = RowId::MAX;

#[derive(Clone)]
pub enum Operator {
    /// The engine or the solver fills the table.
    None,
    Rules(Vec<Plans>),
    Expiring(Expiring),
    TemporalFilter(TemporalFilter),
    Aggregate(Aggregate),
    Full(Full),
    Coalesce(Coalesce),
    Delay(Delay),
    History(History),
    RowsWindow(RowsWindow),
    RowsEdge(RowsEdge),
}

/// What an operator with one source works on.
pub struct Flow<'a> {
    pub source: &'a Table,
    pub delta: &'a Delta,
    pub out: &'a mut Table,
    pub interner: &'a mut Interner,
    pub time: &'a Timebase,
    pub budget: &'a Budget,
}

impl State {
    fn flow<'a>(&'a mut self, source: TableId, delta: &'a Delta, out: TableId) -> Flow<'a> {
        let [source, out] =
            self.tables.get_disjoint_mut([source.index(), out.index()]).expect("an operator is not its own source");
        Flow { source, delta, out, interner: &mut self.interner, time: &self.time, budget: self.meter.budget() }
    }
}

impl Operator {
    pub fn new(definition: &Definition, arity: usize) -> Operator {
        match definition {
            Definition::Rules(rules) => Operator::Rules(vec![Plans::default(); rules.len()]),
            Definition::Expiring(..) => Operator::Expiring(Expiring::default()),
            Definition::TemporalFilter(..) => Operator::TemporalFilter(TemporalFilter::default()),
            Definition::Aggregate { keys, aggregator, possible, .. } => {
                Operator::Aggregate(Aggregate::new(*keys, *aggregator, *possible))
            }
            Definition::Full { .. } => Operator::Full(Full::new(arity)),
            Definition::Coalesce(_) => Operator::Coalesce(Coalesce::new(arity - 2)),
            Definition::Previous(_) | Definition::Memory { .. } => Operator::Delay(Delay::default()),
            Definition::History { .. } => Operator::History(History::default()),
            Definition::RowsWindow { rows, .. } => Operator::RowsWindow(RowsWindow::new(&rows.by)),
            Definition::RowsEdge(_) => Operator::RowsEdge(RowsEdge::default()),
            Definition::Given
            | Definition::Arrivals
            | Definition::Clock
            | Definition::Last
            | Definition::Chosen(_)
            | Definition::Unsolved(_) => Operator::None,
        }
    }

    /// `delta` is how the source has changed. The operators of `rows` windows have several, and look for themselves.
    pub fn update(
        &mut self,
        table: TableId,
        definition: &Definition,
        delta: &Delta,
        state: &mut State,
    ) -> Result<(), Cause> {
        let layout = state.layout.clone();
        match (self, definition) {
            (Operator::TemporalFilter(timed), Definition::TemporalFilter(source, lifetime)) => {
                timed.update(lifetime, state.flow(*source, delta, table))
            }
            (Operator::Aggregate(aggregate), Definition::Aggregate { source, having, .. }) => {
                aggregate.update(having, state.flow(*source, delta, table))?
            }
            (Operator::Full(full), Definition::Full { source, from, to }) => {
                full.update(from, to, state.flow(*source, delta, table))
            }
            (Operator::Coalesce(cover), Definition::Coalesce(source)) => {
                cover.update(state.flow(*source, delta, table))
            }
            (Operator::History(history), Definition::History { source, shift }) => {
                history.update(*shift, layout.retention[table.index()].as_deref(), state.flow(*source, delta, table))
            }
            (Operator::Expiring(expiring), Definition::Expiring(rule, lifetime)) => {
                expiring.update(table, rule, lifetime, &delta.added, state)?
            }
            (Operator::Delay(delay), _) => delay.update(table, definition, &mut state.tables),
            (Operator::RowsWindow(kept), Definition::RowsWindow { rows, stream, history }) => {
                kept.update(table, rows, *stream, *history, state)
            }
            (Operator::RowsEdge(edge), Definition::RowsEdge(rows)) => edge.update(table, rows, state),
            _ => {}
        }
        Ok(())
    }

    /// The next tick at which it has something to do although its source has not changed.
    pub fn next_due(&self) -> Option<Tick> {
        match self {
            Operator::Expiring(expiring) => expiring.next_due(),
            Operator::TemporalFilter(timed) => timed.agenda.next(),
            Operator::Full(full) => full.due,
            Operator::History(History { expiry, .. })
            | Operator::RowsWindow(RowsWindow { expiry, .. })
            | Operator::RowsEdge(RowsEdge { expiry, .. }) => expiry.next(),
            _ => None,
        }
    }

    /// The words that it holds outside any table.
    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        match self {
            Operator::Rules(rules) => rules.iter().for_each(|plans| plans.visit_words(visit)),
            Operator::Expiring(expiring) => {
                expiring.plans.visit_words(visit);
                expiring.waiting.iter().for_each(|(_, rows)| visit(rows));
            }
            Operator::Delay(delay) => visit(&delay.words),
            Operator::RowsWindow(kept) => visit(kept.partitions.words()),
            // The keys of groups also stand in the rows of the source.
            _ => {}
        }
    }
}

/// The value of a moment whose variable is a column of `row`; `None` if that holds no int.
#[inline]
fn tick_of(moment: &Moment, row: &[Word], time: &Timebase) -> Option<Tick> {
    let variable = moment.variable().map_or(Some(0), |variable| row[variable.index()].as_int())?;
    Some(moment.evaluate(variable, time))
}

/// The first and the last evaluation tick of a row; the first is the later one if it has none.
#[inline]
fn span(lifetime: &Lifetime, row: &[Word], time: &Timebase) -> (Tick, Tick) {
    let from = lifetime.from.iter().map(|moment| tick_of(moment, row, time).unwrap_or(FOREVER)).max();
    (from.unwrap_or(-FOREVER), earliest(&lifetime.through, row, time))
}

#[inline]
fn earliest(moments: &[Moment], row: &[Word], time: &Timebase) -> Tick {
    moments.iter().map(|moment| tick_of(moment, row, time).unwrap_or(-FOREVER)).min().unwrap_or(FOREVER)
}

/// The item for a row id or a group, made if need be.
#[inline]
fn entry<T: Clone>(items: &mut Vec<T>, id: RowId, default: T) -> &mut T {
    if items.len() <= id as usize {
        items.resize(id as usize + 1, default);
    }
    &mut items[id as usize]
}

type Row = smallvec::SmallVec<[Word; 8]>;

/// `row` with some more words after it.
#[inline(always)]
fn extended<const N: usize>(row: &[Word], more: [Word; N]) -> Row {
    let mut extended = Row::from_slice(row);
    more.into_iter().for_each(|word| extended.push(word));
    extended
}

#[inline(always)]
fn with_ticks<const N: usize>(row: &[Word], ticks: [Tick; N]) -> Row {
    extended(row, ticks.map(Word::small))
}
