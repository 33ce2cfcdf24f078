//! The tables that rules do not define. Each operator takes in how its source has changed, and what is due at this
//! tick, and proposes changes to its own table.

mod aggregate;
mod carry;
mod cover;
mod expiring;
mod extremes;
mod full;
mod groups;
mod history;
mod latest;
mod queues;
mod sum;
mod timed;

pub use aggregate::Aggregate;
pub use carry::Carry;
pub use cover::Cover;
pub use expiring::Expiring;
pub use full::Full;
pub use history::History;
pub use latest::{Edge, Kept};
pub use sum::Total;
pub use timed::Timed;

use super::rules::Plans;
use super::store::{Delta, RowId, Table};
use super::{Cause, Heap, State, Word};
use crate::ir::{Definition, FOREVER, Lifetime, Moment, TableId, Timebase};
use crate::value::Tick;

const NO_ROW: RowId = RowId::MAX;

#[derive(Clone)]
pub enum Operator {
    /// The engine or the solver fills the table.
    None,
    Rules(Vec<Plans>),
    Expiring(Expiring),
    Timed(Timed),
    Aggregate(Aggregate),
    Full(Full),
    Cover(Cover),
    Carry(Carry),
    History(History),
    Kept(Kept),
    Edge(Edge),
}

/// What an operator with one source works on.
pub struct Flow<'a> {
    pub source: &'a Table,
    pub delta: &'a Delta,
    pub out: &'a mut Table,
    pub heap: &'a mut Heap,
    pub time: &'a Timebase,
}

impl State {
    fn flow<'a>(&'a mut self, source: TableId, delta: &'a Delta, out: TableId) -> Flow<'a> {
        let [source, out] =
            self.tables.get_disjoint_mut([source.index(), out.index()]).expect("an operator is not its own source");
        Flow { source, delta, out, heap: &mut self.heap, time: &self.time }
    }
}

impl Operator {
    pub fn new(definition: &Definition, arity: usize) -> Operator {
        match definition {
            Definition::Rules(rules) => Operator::Rules(vec![Plans::default(); rules.len()]),
            Definition::Expiring(..) => Operator::Expiring(Expiring::default()),
            Definition::Timed(..) => Operator::Timed(Timed::default()),
            Definition::Aggregate { keys, aggregator, possible, .. } => {
                Operator::Aggregate(Aggregate::new(*keys, *aggregator, *possible))
            }
            Definition::Full { .. } => Operator::Full(Full::new(arity)),
            Definition::Cover(_) => Operator::Cover(Cover::new(arity - 2)),
            Definition::Previous(_) | Definition::Memory { .. } => Operator::Carry(Carry::default()),
            Definition::History { .. } => Operator::History(History::default()),
            Definition::Kept { rows, .. } => Operator::Kept(Kept::new(&rows.by)),
            Definition::Edge(_) => Operator::Edge(Edge::default()),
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
            (Operator::Timed(timed), Definition::Timed(source, lifetime)) => {
                timed.update(lifetime, state.flow(*source, delta, table))
            }
            (Operator::Aggregate(aggregate), Definition::Aggregate { source, having, .. }) => {
                aggregate.update(having, state.flow(*source, delta, table))?
            }
            (Operator::Full(full), Definition::Full { source, from, to }) => {
                full.update(from, to, state.flow(*source, delta, table))
            }
            (Operator::Cover(cover), Definition::Cover(source)) => cover.update(state.flow(*source, delta, table)),
            (Operator::History(history), Definition::History { source, shift }) => {
                history.update(*shift, layout.retention[table.index()].as_deref(), state.flow(*source, delta, table))
            }
            (Operator::Expiring(expiring), Definition::Expiring(rule, lifetime)) => {
                expiring.update(table, rule, lifetime, &delta.added, state)?
            }
            (Operator::Carry(carry), _) => carry.update(table, definition, &mut state.tables),
            (Operator::Kept(kept), Definition::Kept { rows, stream, history }) => {
                kept.update(table, rows, *stream, *history, state)
            }
            (Operator::Edge(edge), Definition::Edge(rows)) => edge.update(table, rows, state),
            _ => {}
        }
        Ok(())
    }

    /// The next tick at which it has something to do although its source has not changed.
    pub fn next_due(&self) -> Option<Tick> {
        match self {
            Operator::Expiring(expiring) => expiring.next_due(),
            Operator::Timed(timed) => timed.agenda.next(),
            Operator::Full(full) => full.due,
            Operator::History(History { expiry, .. })
            | Operator::Kept(Kept { expiry, .. })
            | Operator::Edge(Edge { expiry, .. }) => expiry.next(),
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
            Operator::Carry(carry) => visit(&carry.words),
            Operator::Kept(kept) => visit(kept.partitions.words()),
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
