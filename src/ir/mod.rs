//! Flat rules in which time is data.
//!
//! Every table is a set of rows that changes with the evaluation tick. Most are defined by rules of joins, anti-joins
//! and comparisons, which know nothing of windows. The rest are a few operators: those that let rows in and out as the
//! evaluation tick moves, aggregates, and those that carry state from tick to tick.
//!
//! `lower` makes the tables from a checked program, `tidy` drops the needless ones, and `optimise` rewrites for speed.

mod demand;
mod generator;
mod lower;
mod moment;
mod optimise;
mod print;
mod rule;
mod saved;
mod selection;
mod spread;
mod step;
mod tidy;
mod variables;

use std::sync::Arc;

pub use demand::{Demand, Kept, Latest, View, Wants};
pub use generator::Generator;
pub use moment::{Base, Before, FOREVER, Grid, Moment, Side, Timebase};
pub use rule::{Atom, Expr, Literal, Rule, Var};
pub use saved::{Past, PastForm, Saved, Stream, Verdict};
pub use selection::Selection;
pub use spread::{Export, Route, Share, Spread, Work, explain};
pub use step::Step;

use crate::diagnostic::Place;
use crate::graph;
pub use crate::program::{ADDED, Extreme, REMOVED, RelationId};
use crate::value::{Aggregator, BACKGROUND, Clock, Comparison, Tick, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableId(pub u32);

impl TableId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a compiled program can do besides showing its changes.
#[derive(Clone, Default)]
pub struct Options {
    /// Relations to read besides the shown ones. Questions and what a tick sends can always be read.
    pub observe: Vec<RelationId>,
    /// The solver gets rules for all that is shown, so that it can list other answers.
    pub explore: bool,
    /// The timeline gets its last tick while it runs.
    pub ends_later: bool,
    /// So many columns of what is shown only put the rest in order, so a fingerprint need not mind ticks in them.
    pub ordering_columns: usize,
    /// Its states will be compared by their fingerprints. That leaves out the operators which only add speed.
    pub fingerprints: bool,
    /// Its state can be saved, and another run can go on from that.
    pub saves: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub tables: Vec<Table>,
    /// By [`RelationId`].
    pub relations: Vec<Relation>,
    pub shown: Vec<RelationId>,
    /// See [`Options::ordering_columns`].
    pub ordering_columns: usize,
    /// Has its one row at the ticks without an answer; `None` if there can be none.
    pub failure: Option<TableId>,
    /// The instances of the constraints that are judged without the solver.
    pub violations: Vec<(TableId, Witness)>,
    /// What the solver works on.
    pub ground: Vec<GroundRule>,
    /// What its answers minimise.
    pub costs: Option<Costs>,
    pub wakers: Vec<Waker>,
    pub clock: Option<Clock>,
    /// How many ticks ahead of the evaluation tick stream facts arrive; `None` if all arrive at once.
    pub look_ahead: Option<Tick>,
    /// A rule tells by their positions which of two stream facts came first.
    pub compares_positions: bool,
    /// With [`Options::saves`].
    pub saved: Option<Saved>,
}

/// The tuples of weak constraints.
#[derive(Clone, Debug)]
pub struct Costs {
    /// Its first columns are a weight and a priority. A row in which one of them is no int costs nothing.
    pub relation: RelationId,
    /// The priorities that are written as constants.
    pub written_priorities: Vec<i64>,
}

/// The tables that stand for a relation of the checked program.
#[derive(Clone, Debug, Default)]
pub struct Relation {
    /// Where its facts from outside go.
    pub entry: Option<TableId>,
    /// For a `table`, where those without a tick go.
    pub first_contents: Option<TableId>,
    /// Its facts in the chosen answer, with the tick as one more column if the relation is placed. A relation that is
    /// not shown may have none.
    pub content: Option<TableId>,
    /// Likewise the facts that may be in any answer, if the solver has a say.
    pub possible: Option<TableId>,
    /// What is shown of it at the evaluation tick, if anybody asked.
    pub visible: Option<TableId>,
    pub placed: bool,
    pub guessed: bool,
    /// A `rows` window counts its facts.
    pub is_counted: bool,
    pub is_background: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// The relation that it is for, or helps with.
    pub name: Arc<str>,
    pub arity: usize,
    pub definition: Definition,
    /// The rule that first needed it.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// Facts given once, before the first tick.
    Given,
    /// The stream facts that this evaluation is the first to see, each with its tick and its position in that tick.
    Arrivals,
    /// One row: the evaluation tick.
    Clock,
    /// One row while each of the `guards` has one: the evaluation tick, as it was at the latest of the `steps`.
    GuardedClock {
        guards: Vec<TableId>,
        steps: Vec<Step>,
    },
    /// One row: the timeline's last tick, or [`FOREVER`] until that is known.
    Last,
    Rules(Vec<Rule>),
    /// The rule starts with an atom, and its others are over tables that never change. Each row that is added to the
    /// table of that atom gives a head, which holds for the lifetime, whatever becomes of the row.
    Expiring(Rule, Lifetime),
    /// Of the rows that `Expiring` would have, those with the least or greatest value in column `keys` among all that
    /// agree in the columns before it. The atom is that of a stream, and only its tick decides the lifetime.
    Extreme {
        rule: Rule,
        lifetime: Lifetime,
        keys: usize,
        aggregator: Aggregator,
    },
    /// What `Full` would give through the evaluation tick, if its source were `Expiring`. The atom is that of a stream, the
    /// head ends with its tick, and the lifetime is that of a sliding window.
    Streaks {
        rule: Rule,
        lifetime: Lifetime,
        from: Vec<Moment>,
    },
    /// The rows of the source during their lifetime, in which variable `i` is column `i`.
    TemporalFilter(TableId, Lifetime),
    /// Groups the source by its first `keys` columns, and adds the aggregate of the next. With `possible`, it gives
    /// the aggregate of every subset instead. With tests in `having`, it gives the groups that pass, and null for the
    /// aggregate.
    Aggregate {
        source: TableId,
        keys: usize,
        aggregator: Aggregator,
        possible: bool,
        having: Vec<(Comparison, Value)>,
    },
    Ranking(Ranking),
    /// Of the source's rows that agree in the first `keys` columns, the `count` least or greatest in sorting order.
    Top {
        source: TableId,
        keys: usize,
        count: u64,
        extreme: Extreme,
    },
    Least(Least),
    /// The first contents of a `table`, as the arrivals of its changes have left them.
    Edited {
        initial: TableId,
        changes: TableId,
        /// The changes are those of a table on several workers, and a row holds while any of them has it.
        counts_senders: bool,
    },
    /// The source's last column is a tick between the bounds. Gives the other columns where no tick is missing.
    Full {
        source: TableId,
        from: Vec<Moment>,
        to: Vec<Moment>,
    },
    /// The source's last two columns are an interval. Gives the maximal intervals that they cover, by the others.
    Coalesce(TableId),
    /// What the source held at the previous tick.
    Previous(TableId),
    Memory {
        initial: TableId,
        insert: TableId,
        delete: TableId,
    },
    /// The rows of the source with each maximal interval of ticks, moved by `shift`, in which it held them. The
    /// last tick is [`FOREVER`] while it still does.
    History {
        source: TableId,
        shift: Tick,
    },
    /// The arrivals of `stream`, with one more column: the last tick at which they are among the latest rows.
    /// Without `history`, that is always [`FOREVER`] and a displaced row is removed.
    RowsWindow {
        rows: Rows,
        stream: TableId,
        history: bool,
    },
    /// The tick of the n-th latest row, and the interval of ticks in which it is that.
    RowsEdge(Rows),
    /// The rows of a table of possible facts that are in the answer which the solver chose.
    Chosen(TableId),
    /// Has its one row when the solver finds no answer. It does not try while the given table has a row.
    Unsolved(TableId),
}

/// The rows that a recursion through a `#least` or `#greatest` relation goes on from: of the candidates that agree in
/// all columns but the last, the best one, and any others that it rests on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Least {
    pub candidates: TableId,
    pub extreme: Extreme,
    /// The recursion computes with the last values, or compares them. So they must be all numbers, or all text.
    pub computes: bool,
    pub cycles: Cycles,
}

/// What the cycles of such a recursion do with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cycles {
    /// They only pass it on, or they may come to an end at a `#min` or `#max`.
    NotChecked,
    /// They add to it and subtract from it. So one that improves it does so for ever.
    Add,
    /// Some steps may also put another value in its place.
    AddOrRestart,
}

/// An aggregate under an inequality. Both tables start with `keys` columns and one to compare. An item *counts* for a
/// probe if their keys agree and `item comparison probe` holds. It gives each probe for which any item counts, with the
/// measure of those items as one more column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ranking {
    pub probes: TableId,
    pub items: TableId,
    pub keys: usize,
    pub comparison: Comparison,
    pub measure: Measure,
    /// As for an aggregate.
    pub having: Vec<(Comparison, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Count,
    /// These two are of the column after the compared one.
    Sum,
    Average,
    /// The compared column of the item that is nearest to the probe, or of each if several are equally near.
    Nearest,
}

/// What a column stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Whatever its rules or its source put there.
    Value,
    Tick,
    /// The place of a fact among those of its tick.
    Position,
}

/// What a `rows` window counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    pub count: i64,
    pub streams: Vec<TableId>,
    pub by: Vec<usize>,
}

/// The evaluation ticks from the latest of `from` through the earliest of `through`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lifetime {
    pub from: Vec<Moment>,
    pub through: Vec<Moment>,
}

/// A rule for the solver. The engine keeps its instances as the rows of a table; variable `i` is column `i`, and the
/// atoms name tables of possible facts.
#[derive(Clone, Debug)]
pub struct GroundRule {
    pub instances: TableId,
    pub head: GroundHead,
    pub present: Vec<Atom>,
    pub absent: Vec<Atom>,
    pub aggregates: Vec<AggregateAtom>,
    pub witness: Witness,
    /// It cannot change which answers there are, and is needed only to list what they show.
    pub only_shows: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GroundHead {
    /// One of these must hold; a constraint has none.
    OneOf(Vec<Atom>),
    /// It may hold, and is then as good as derived.
    Choice(Atom),
    /// It may hold if a `Formula` head needs it.
    Supports(Atom),
    /// This defined atom must hold.
    Formula(Atom),
    /// The atom stands for a part of a formula: it holds exactly if the body of one of its instances does.
    Defines(Atom),
}

/// A test on an aggregate over defined atoms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateAtom {
    pub aggregator: Aggregator,
    /// The table of the tuples, and the values of its first columns.
    pub group: Atom,
    pub guards: Vec<(Comparison, Var)>,
    pub needs_a_tuple: bool,
}

/// How to show a rule's instance to the user: some atoms of its body, over the columns of its instances.
#[derive(Clone, Debug, Default)]
pub struct Witness {
    pub place: Place,
    pub atoms: Vec<(RelationId, Vec<Expr>)>,
}

/// A reason to evaluate the next tick although nothing is due: a rule reads the clock.
#[derive(Clone, Debug)]
pub struct Waker {
    /// The rule's other tables. While one is empty, the clock does not matter.
    pub tables: Vec<TableId>,
    pub rest: Option<Rest>,
}

/// The rule reads the clock only to place windows. So it repeats itself with `period` while `restless` is empty.
#[derive(Clone, Copy, Debug)]
pub struct Rest {
    pub restless: TableId,
    pub period: Tick,
}

/// The tables of `source`.
pub fn lower(source: &crate::program::Program, options: &Options) -> Program {
    let mut program = lower::lower(source, options);
    program.costs = source.costs.map(|relation| Costs { relation, written_priorities: source.written_priorities() });
    tidy::tidy(&mut program);
    if !options.fingerprints && optimise::optimise(&mut program) {
        tidy::tidy(&mut program);
    }
    program.add_demands_of_views();
    program
}

impl Relation {
    /// Where its facts with this tick go.
    #[inline]
    pub fn entry_at(&self, tick: Tick) -> Option<TableId> {
        self.first_contents.filter(|_| tick == BACKGROUND).or(self.entry)
    }
}

impl Table {
    /// The roles of the columns that its definition adds after the values.
    fn last_roles(&self) -> &'static [Role] {
        match self.definition {
            Definition::Arrivals => &[Role::Tick, Role::Position],
            Definition::RowsWindow { .. } => &[Role::Tick, Role::Position, Role::Tick],
            Definition::Clock | Definition::GuardedClock { .. } | Definition::Last => &[Role::Tick],
            Definition::Coalesce(_) | Definition::History { .. } => &[Role::Tick; 2],
            Definition::RowsEdge(_) => &[Role::Tick; 3],
            _ => &[],
        }
    }

    /// How many columns have the role [`Role::Value`]. They come first, and a tick follows if anything does.
    pub fn values(&self) -> usize {
        self.arity - self.last_roles().len()
    }

    pub fn role(&self, column: usize) -> Role {
        column.checked_sub(self.values()).map_or(Role::Value, |at| self.last_roles()[at])
    }
}

impl std::ops::Index<TableId> for Program {
    type Output = Table;

    fn index(&self, table: TableId) -> &Table {
        &self.tables[table.index()]
    }
}

impl Program {
    pub fn table_ids(&self) -> impl Iterator<Item = TableId> + use<> {
        (0..self.tables.len() as u32).map(TableId)
    }

    pub fn saved(&self) -> &Saved {
        self.saved.as_ref().expect("the program has been compiled to be saved")
    }

    /// The table that takes the facts of a stream, or the changes to a table.
    pub fn arrivals(&self, relation: RelationId) -> TableId {
        self.relations[relation.index()].entry.expect("a stream has arrivals")
    }

    /// The table of a relation that holds state.
    pub fn content(&self, relation: RelationId) -> TableId {
        self.relations[relation.index()].content.expect("state has a table")
    }

    /// By table: those that it reads within a tick.
    pub fn dependencies(&self) -> Vec<Vec<usize>> {
        let within_tick =
            |table: TableId| if self[table].definition.is_delayed() { Vec::new() } else { self.sources(table) };
        self.table_ids().map(|table| within_tick(table).into_iter().map(TableId::index).collect()).collect()
    }

    /// By table: whether it depends on itself within a tick.
    fn recursive_tables(&self) -> Vec<bool> {
        let dependencies = self.dependencies();
        let mut is_recursive = vec![false; self.tables.len()];
        for members in graph::components(&dependencies) {
            for &member in &members {
                is_recursive[member] = members.len() > 1 || dependencies[member].contains(&member);
            }
        }
        is_recursive
    }

    /// By table: those that read it, whether at this tick or the next.
    fn readers(&self) -> Vec<Vec<usize>> {
        let mut readers = vec![Vec::new(); self.tables.len()];
        for table in self.table_ids() {
            for source in self.sources(table) {
                readers[source.index()].push(table.index());
            }
        }
        readers
    }

    /// By table: whether it is the same at all ticks, because nothing that it depends on knows of time.
    pub fn constant_tables(&self) -> Vec<bool> {
        let knows_time = |table: &TableId| {
            !matches!(
                self[*table].definition,
                Definition::Given
                    | Definition::Rules(_)
                    | Definition::Aggregate { .. }
                    | Definition::Ranking(_)
                    | Definition::Top { .. }
                    | Definition::Least(_)
            )
        };
        let changing = graph::reachable(&self.readers(), self.table_ids().filter(knows_time).map(TableId::index));
        changing.into_iter().map(|changes| !changes).collect()
    }

    /// The variable for the tick of the stream fact that the rule of a view reads, if it reads one.
    pub fn arrival_tick(&self, rule: &Rule) -> Option<Var> {
        let atom = rule.body[0].as_atom().filter(|atom| self[atom.table].definition == Definition::Arrivals)?;
        atom.arguments[self[atom.table].values()].as_var()
    }

    /// The tables that `table` reads, whether at this tick or the previous one.
    pub fn sources(&self, table: TableId) -> Vec<TableId> {
        let mut sources: Vec<TableId> = self[table].definition.clone().tables_mut().into_iter().map(|id| *id).collect();
        match self[table].definition {
            Definition::Unsolved(_) => sources.extend(self.ground.iter().map(|rule| rule.instances)),
            Definition::Chosen(_) => sources.extend(self.failure),
            _ => {}
        }
        sources
    }
}

impl Definition {
    fn tables_mut(&mut self) -> Vec<&mut TableId> {
        fn of_rules(rules: &mut [Rule]) -> Vec<&mut TableId> {
            let literals = rules.iter_mut().flat_map(|rule| &mut rule.body);
            literals.filter_map(Literal::atom_mut).map(|atom| &mut atom.table).collect()
        }
        match self {
            Definition::Given | Definition::Arrivals | Definition::Clock | Definition::Last => Vec::new(),
            Definition::Rules(rules) => of_rules(rules),
            Definition::Expiring(rule, _) | Definition::Extreme { rule, .. } | Definition::Streaks { rule, .. } => {
                of_rules(std::slice::from_mut(rule))
            }
            Definition::GuardedClock { guards, .. } => guards.iter_mut().collect(),
            Definition::Ranking(ranking) => vec![&mut ranking.probes, &mut ranking.items],
            Definition::Least(least) => vec![&mut least.candidates],
            Definition::Edited { initial, changes, .. } => vec![initial, changes],
            Definition::Top { source, .. }
            | Definition::TemporalFilter(source, _)
            | Definition::Aggregate { source, .. }
            | Definition::Full { source, .. }
            | Definition::Coalesce(source)
            | Definition::Previous(source)
            | Definition::History { source, .. }
            | Definition::Chosen(source)
            | Definition::Unsolved(source) => vec![source],
            Definition::Memory { initial, insert, delete } => vec![initial, insert, delete],
            Definition::RowsWindow { rows, stream, .. } => rows.streams.iter_mut().chain([stream]).collect(),
            Definition::RowsEdge(rows) => rows.streams.iter_mut().collect(),
        }
    }

    pub fn rules(&self) -> &[Rule] {
        match self {
            Definition::Rules(rules) => rules,
            Definition::Expiring(rule, _) | Definition::Extreme { rule, .. } | Definition::Streaks { rule, .. } => {
                std::slice::from_ref(rule)
            }
            _ => &[],
        }
    }

    /// Whether it takes its sources as they were at the end of the previous tick.
    pub fn is_delayed(&self) -> bool {
        matches!(self, Definition::Previous(_) | Definition::Memory { .. })
    }
}

impl Lifetime {
    pub fn is_unlimited(&self) -> bool {
        self.from.is_empty() && self.through.is_empty()
    }

    pub fn moments(&self) -> impl Iterator<Item = &Moment> {
        self.from.iter().chain(&self.through)
    }

    /// Without repeats.
    pub fn variables(&self) -> Vec<Var> {
        let mut variables: Vec<Var> = self.moments().filter_map(Moment::variable).collect();
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    pub fn moments_mut(&mut self) -> impl Iterator<Item = &mut Moment> {
        self.from.iter_mut().chain(&mut self.through)
    }
}
