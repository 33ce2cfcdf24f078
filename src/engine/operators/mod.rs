//! The tables that rules do not define. Each operator takes in how its inputs have changed, and what is due at this
//! tick, and proposes changes to its own table.

mod aggregate;
mod clock;
mod coalesce;
mod delay;
mod edited;
mod full;
mod groups;
mod heaps;
mod history;
mod least;
mod lifetime;
mod queues;
mod ranking;
mod rows_window;
mod temporal_filter;
mod top;
mod view;

use std::cmp::Ordering;

use aggregate::Aggregate;
use clock::GuardedClock;
use coalesce::Coalesce;
pub use delay::Delay;
use edited::Edited;
use full::Full;
use history::History;
pub use least::Least;
pub use lifetime::Bounds;
use ranking::Ranking;
pub use rows_window::{RowsEdge, RowsWindow};
use temporal_filter::TemporalFilter;
use top::Top;
pub use view::View;

use super::Cause;
use super::rules::Plans;
use crate::budget::Budget;
use crate::ir::{Definition, Extreme, Moment, Program, TableId, Timebase};
use crate::store::{Changes, Interner, RowId, Table, Word};
use crate::value::Tick;

const NO_ROW: RowId = RowId::MAX;

pub trait Operator {
    /// Evaluates the tick `flow.time.now`. In a recursion, this is called again for each round that changes an input.
    fn update(&mut self, flow: &mut Flow<'_>) -> Result<(), Cause>;

    /// The next tick at which it has something to do although its inputs have not changed.
    fn next_due(&self) -> Option<Tick>;

    /// Passes on the words that it holds and that may stand in no table, so that the interner keeps their values.
    fn visit_words(&self, visit: &mut dyn FnMut(&[Word]));
}

/// What an operator works on.
pub struct Flow<'a> {
    /// In the order of [`Program::sources`]; none for a view or a delayed table.
    pub inputs: &'a [Input<'a>],
    pub out: &'a mut Table,
    /// See [`super::layout::Site::retention`].
    pub retention: Option<&'a [Vec<Moment>]>,
    pub interner: &'a mut Interner,
    pub time: &'a Timebase,
    pub budget: &'a Budget,
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// It may be many ticks ahead, so only the rows that `changes` names are to be looked at.
    pub table: &'a Table,
    pub changes: Changes<'a>,
}

/// What keeps one table up to date.
#[derive(Clone)]
pub enum Node {
    /// The engine or the solver fills the table.
    Filled,
    Rules(Vec<Plans>),
    View(Box<View>),
    Delay(Delay),
    GuardedClock(GuardedClock),
    TemporalFilter(Box<TemporalFilter>),
    Aggregate(Box<Aggregate>),
    Ranking(Box<Ranking>),
    Top(Box<Top>),
    Least(Box<Least>),
    Edited(Edited),
    Full(Box<Full>),
    Coalesce(Box<Coalesce>),
    History(Box<History>),
    RowsWindow(Box<RowsWindow>),
    RowsEdge(Box<RowsEdge>),
}

/// The node's operator, borrowed in the way that the last tokens say.
macro_rules! operator_of {
    ($node:expr, $($borrow:tt)+) => {
        match $node {
            Node::Filled | Node::Rules(_) => None,
            Node::Delay(operator) => Some(operator),
            Node::Edited(operator) => Some(operator),
            Node::GuardedClock(operator) => Some(operator),
            Node::View(operator) => Some($($borrow)+ **operator),
            Node::TemporalFilter(operator) => Some($($borrow)+ **operator),
            Node::Aggregate(operator) => Some($($borrow)+ **operator),
            Node::Ranking(operator) => Some($($borrow)+ **operator),
            Node::Top(operator) => Some($($borrow)+ **operator),
            Node::Least(operator) => Some($($borrow)+ **operator),
            Node::Full(operator) => Some($($borrow)+ **operator),
            Node::Coalesce(operator) => Some($($borrow)+ **operator),
            Node::History(operator) => Some($($borrow)+ **operator),
            Node::RowsWindow(operator) => Some($($borrow)+ **operator),
            Node::RowsEdge(operator) => Some($($borrow)+ **operator),
        }
    };
}

impl Node {
    pub fn new(program: &Program, id: TableId) -> Node {
        let table = &program[id];
        match &table.definition {
            Definition::Rules(rules) => Node::Rules(vec![Plans::default(); rules.len()]),
            Definition::Expiring(_, lifetime) => Node::View(View::of_all(table.arity, lifetime).into()),
            Definition::Extreme { lifetime, keys, aggregator, .. } => {
                Node::View(View::of_extremes(table.arity, lifetime, *keys, *aggregator).into())
            }
            Definition::Streaks { lifetime, from, .. } => {
                Node::View(View::of_streaks(table.arity, lifetime, from).into())
            }
            Definition::Previous(_) => Node::Delay(Delay::of_previous()),
            &Definition::Memory { initial, insert, delete } => {
                Node::Delay(Delay::of_memory(id, initial, insert, delete))
            }
            Definition::GuardedClock { guards, steps } => Node::GuardedClock(GuardedClock::new(guards.len(), steps)),
            Definition::TemporalFilter(_, lifetime) => Node::TemporalFilter(TemporalFilter::new(lifetime).into()),
            Definition::Aggregate { keys, aggregator, possible, having, .. } => {
                Node::Aggregate(Aggregate::new(*keys, *aggregator, *possible, having).into())
            }
            Definition::Ranking(ranking) => Node::Ranking(Ranking::new(ranking).into()),
            &Definition::Top { keys, count, extreme, .. } => Node::Top(Top::new(keys, count, extreme).into()),
            Definition::Least(least) => Node::Least(Least::new(least, table.arity).into()),
            Definition::Edited { counts_senders, .. } => Node::Edited(Edited::new(*counts_senders)),
            Definition::Full { from, to, .. } => Node::Full(Full::new(table.arity, from, to).into()),
            Definition::Coalesce(_) => Node::Coalesce(Coalesce::new(table.values()).into()),
            Definition::History { shift, .. } => Node::History(History::new(*shift).into()),
            Definition::RowsWindow { rows, stream, history } => {
                Node::RowsWindow(RowsWindow::new(program, rows, *stream, *history).into())
            }
            Definition::RowsEdge(rows) => Node::RowsEdge(RowsEdge::new(program, rows).into()),
            Definition::Given
            | Definition::Arrivals
            | Definition::Clock
            | Definition::Last
            | Definition::Chosen(_)
            | Definition::Unsolved(_) => Node::Filled,
        }
    }

    #[inline]
    pub fn operator(&self) -> Option<&dyn Operator> {
        operator_of!(self, &)
    }

    #[inline]
    pub fn operator_mut(&mut self) -> Option<&mut dyn Operator> {
        operator_of!(self, &mut)
    }

    pub fn visit_words(&self, visit: &mut dyn FnMut(&[Word])) {
        if let Node::Rules(rules) = self {
            for plans in rules {
                plans.visit_words(visit);
            }
        }
        if let Some(operator) = self.operator() {
            operator.visit_words(visit);
        }
    }
}

/// How a value compares with those that it beats.
fn wins(extreme: Extreme) -> Ordering {
    if extreme == Extreme::Least { Ordering::Less } else { Ordering::Greater }
}

/// The item for a row id or a group, made if need be.
#[inline(always)]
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
    // Filling an array spares the checks that each push would make.
    let mut words = [Word::NULL; 8];
    if row.len() + N > words.len() {
        return row.iter().chain(&more).copied().collect();
    }
    for (at, &word) in row.iter().enumerate() {
        words[at] = word;
    }
    words[row.len()..][..N].copy_from_slice(&more);
    Row::from_buf_and_len(words, row.len() + N)
}

#[inline(always)]
fn with_ticks<const N: usize>(row: &[Word], ticks: [Tick; N]) -> Row {
    extended(row, ticks.map(Word::small))
}
