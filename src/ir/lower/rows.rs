//! Lowers `rows` windows (tuple-based windows).
//!
//! A window that counts the facts of the whole stream is *direct*, and cheap: an operator gives each fact the last tick
//! at which it is among the latest. One that counts only what another `rows` window kept is written out with
//! aggregates: a fact is kept if fewer than n facts come after it.

use super::Lowering;
use super::frame::Frame;
use super::goal::{Branch, Goal, Role, before, known_before, never, same_tick};
use super::idle::AnchorSource;
use super::variables::as_exprs;
use crate::ir::{Atom, Definition, Expr, FOREVER, Latest, Literal, Moment, Rows, Var};
use crate::program::{Formula, Kind, Reach, RelationId, Window};
use crate::value::{Aggregator, Comparison};

/// A `rows` window, as the atoms inside it see it.
#[derive(Clone)]
pub struct RowsFilter {
    count: i64,
    streams: Vec<RelationId>,
    /// The columns that partition the facts.
    by: Vec<usize>,
    /// Facts count up to the earliest of these.
    until: Vec<Moment>,
    /// The least distance of that tick from the evaluation tick.
    earliest: Option<i128>,
    /// The reach of the facts that count.
    reach: Reach,
    /// The tick of the n-th latest fact, where the window starts. A window with `by` has none.
    edge: Option<Var>,
    /// No window around it removes facts that it would count.
    is_direct: bool,
}

/// Where a fact stands in the order of arrival.
#[derive(Clone, Copy)]
pub struct Arrival {
    tick: Var,
    position: Var,
}

impl RowsFilter {
    fn counts(&self, stream: RelationId) -> bool {
        self.streams.contains(&stream)
    }

    /// Says that a row whose last tick is `last` can still be in the window. That follows from `counts_up_to`, but
    /// is a comparison with the evaluation tick, and so lets older rows expire.
    fn expiry(&self, last: Var) -> Vec<Goal> {
        match self.earliest {
            Some(distance) => vec![before(&Moment::now().plus(distance), &last.into())],
            None => Vec::new(),
        }
    }
}

impl Lowering<'_> {
    pub fn rows_window(&mut self, window: &Window, formula: &Formula, outer: &Frame, goals: &mut Vec<Goal>) {
        let Window::Rows { count, of, by, reach, reference } = window else { unreachable!("it is a `rows` window") };
        let mut frame = self.frame_in(window, outer, goals);
        let streams: Vec<RelationId> = match of {
            Some(stream) => vec![*stream],
            None => self.source.relation_ids().filter(|&id| self.source[id].kind == Kind::Stream).collect(),
        };
        for stream in &streams {
            self.out.relations[stream.index()].is_counted = true;
        }
        let is_direct = !outer.filters.iter().any(|other| streams.iter().any(|&stream| other.counts(stream)));
        self.out.compares_positions |= !is_direct;
        // An end without a least distance is `None`, which is less than all others and so wins.
        let least_distance = |until: &Moment| if *until == outer.at { reference.earliest() } else { until.earliest() };
        let earliest = frame.to.iter().map(least_distance).min().flatten();
        let mut edge = None;
        if by.is_empty() && !streams.is_empty() {
            let tick = self.fresh();
            frame.from.push(tick.into());
            edge = Some(tick);
        }
        let until = frame.to.clone();
        frame.filters.push(RowsFilter {
            count: *count,
            streams,
            by: by.clone(),
            until,
            earliest,
            reach: *reach,
            edge,
            is_direct,
        });

        let inner = self.formula(formula, &frame);
        let inner = self.prune(inner).unwrap_or_else(|| vec![never()]);
        // Facts that the window kept are after its edge anyway, so most formulas do not need it.
        if let Some(edge) = edge
            && inner.iter().any(|goal| goal.mentions(edge))
        {
            self.rule.edges.push(edge);
            let filter = &frame.filters[outer.filters.len()];
            if is_direct {
                self.bind_direct_edge(edge, filter, goals);
            } else {
                self.bind_edge_by_counting(edge, filter, &outer.filters, goals);
            }
        }
        goals.extend(inner);
    }

    /// For an operator that gives the rows within `reach`.
    fn counted_rows(&mut self, filter: &RowsFilter, reach: Reach) -> Rows {
        let latest =
            Latest { count: filter.count, by: filter.by.clone(), until: filter.earliest, reach: reach.earliest() };
        self.save_latest(&filter.streams, latest);
        Rows {
            count: filter.count,
            streams: filter.streams.iter().map(|&stream| self.out.arrivals(stream)).collect(),
            by: filter.by.clone(),
        }
    }

    /// Says that the tick up to which `filter` counts is at most `last`.
    fn counts_up_to(&self, filter: &RowsFilter, last: Var) -> Goal {
        self.any_of(self.next_variable(), filter.until.iter().map(|until| vec![before(until, &last.into())]).collect())
    }

    /// Takes the edge from the operator's row whose interval holds the tick up to which `filter` counts.
    fn bind_direct_edge(&mut self, edge: Var, filter: &RowsFilter, goals: &mut Vec<Goal>) {
        let (first, last) = (self.fresh(), self.fresh_end());
        self.rule.edges.push(first);
        let rows = self.counted_rows(filter, Reach::ALL);
        let table = self.table(Definition::RowsEdge(rows), 3);
        goals.extend(filter.until.iter().map(|until| before(&first.into(), until)));
        goals.push(self.counts_up_to(filter, last));
        let mut row = filter.expiry(last);
        row.push(Atom::new(table, [edge, first, last]).into());
        self.rule.anchor_sources.push(AnchorSource { goals: row.clone(), ticks: vec![edge, first, last] });
        goals.extend(row);
    }

    /// The edge is the tick of the latest fact with at least n - 1 after it, or before all ticks if there is none.
    fn bind_edge_by_counting(&mut self, edge: Var, filter: &RowsFilter, outer: &[RowsFilter], goals: &mut Vec<Goal>) {
        let latest = self.fresh();
        let first_local = self.next_variable();
        let mut candidates = vec![Branch { goals: Vec::new(), columns: vec![Expr::int(-FOREVER)] }];
        for &stream in &filter.streams {
            let mut goals = Vec::new();
            let arrival = self.counted_fact(stream, None, filter, outer, &mut goals);
            if filter.count > 1 {
                goals.extend(self.has_later_facts(arrival, &[], filter, outer, filter.count - 1));
            }
            candidates.push(Branch { goals, columns: vec![Expr::Var(arrival.tick)] });
        }
        goals.push(self.nest(Role::Aggregate(Aggregator::Max), first_local, candidates, vec![latest]));
        goals.push(Literal::equal(edge, Expr::Var(latest)).into());
    }

    /// Adds the goals for a fact of a stream or a message that all `filters` keep.
    pub fn stream_fact(
        &mut self,
        stream: RelationId,
        arguments: Vec<Expr>,
        at: &Moment,
        reach: Reach,
        filters: &[RowsFilter],
        goals: &mut Vec<Goal>,
    ) -> Arrival {
        let position = self.fresh();
        let atom = Atom { table: self.out.arrivals(stream), arguments: arguments.clone() };
        // Only the outermost window that counts the stream can be direct.
        let tick = match filters.iter().find(|filter| filter.counts(stream)) {
            Some(filter) if filter.is_direct => self.fact_among_latest(atom, position, at, reach, filter, goals),
            _ => self.fact_at(atom, at, reach, &[position], goals),
        };
        let fact = Arrival { tick, position };
        for (depth, filter) in filters.iter().enumerate() {
            if filter.counts(stream) && !filter.is_direct {
                let first_local = self.next_variable();
                let displaced = self.has_later_facts(fact, &arguments, filter, &filters[..depth], filter.count);
                goals.push(self.not_exists(first_local, displaced));
            }
        }
        for filter in filters {
            if let Some(edge) = filter.edge
                && filter.counts(stream)
            {
                goals.push(known_before(&edge.into(), &tick.into()));
            }
        }
        fact
    }

    /// Like `fact_at`, for an atom over arrivals that a direct window keeps.
    fn fact_among_latest(
        &mut self,
        mut atom: Atom,
        position: Var,
        at: &Moment,
        reach: Reach,
        filter: &RowsFilter,
        goals: &mut Vec<Goal>,
    ) -> Var {
        // A window that counts up to the newest fact never needs one that has been displaced.
        let history = filter.until != [Moment::now()] || self.out.look_ahead != Some(0);
        let window = Definition::RowsWindow { rows: self.counted_rows(filter, reach), stream: atom.table, history };
        atom.table = self.table(window, atom.arguments.len() + 3);
        let last = self.fresh_end();
        let mut expiry = Vec::new();
        if history {
            goals.push(self.counts_up_to(filter, last));
            expiry = filter.expiry(last);
            goals.extend_from_slice(&expiry);
        }
        let tick = self.fact_at(atom, at, reach, &[position, last], goals);
        // The tick at which the fact is displaced is an anchor too.
        let source = self.rule.anchor_sources.last_mut().expect("`fact_at` has added the fact");
        source.goals.extend(expiry);
        source.ticks.push(last);
        tick
    }

    /// Adds the goals for any fact of `stream` that `filter` counts, from the same partition as `like`.
    fn counted_fact(
        &mut self,
        stream: RelationId,
        like: Option<&[Expr]>,
        filter: &RowsFilter,
        outer: &[RowsFilter],
        goals: &mut Vec<Goal>,
    ) -> Arrival {
        let mut arguments = Vec::new();
        for column in 0..self.source[stream].arity() {
            match like {
                Some(like) if filter.by.contains(&column) => arguments.push(like[column].clone()),
                _ => arguments.push(Expr::Var(self.fresh())),
            }
        }
        let tick = Moment::from(self.fresh());
        goals.extend(filter.until.iter().map(|until| before(&tick, until)));
        self.stream_fact(stream, arguments, &tick, filter.reach, outer, goals)
    }

    /// Says that `filter` counts at least `least` facts after `fact`.
    fn has_later_facts(
        &mut self,
        fact: Arrival,
        arguments: &[Expr],
        filter: &RowsFilter,
        outer: &[RowsFilter],
        least: i64,
    ) -> Vec<Goal> {
        let count = self.fresh();
        let first_local = self.next_variable();
        let mut branches = Vec::new();
        for &stream in &filter.streams {
            let mut goals = Vec::new();
            let later = self.counted_fact(stream, Some(arguments), filter, outer, &mut goals);
            let at_later_tick = vec![before(&Moment::from(fact.tick).plus(1), &later.tick.into())];
            let mut later_in_tick = same_tick(&fact.tick.into(), &later.tick.into()).to_vec();
            later_in_tick
                .push(Literal::Compare(Expr::Var(fact.position), Comparison::Less, Expr::Var(later.position)).into());
            for is_later in [at_later_tick, later_in_tick] {
                let columns = as_exprs(&[later.tick, later.position]);
                branches.push(Branch { goals: [goals.clone(), is_later].concat(), columns });
            }
        }
        let enough = Literal::Compare(Expr::Var(count), Comparison::GreaterOrEqual, Expr::int(least));
        vec![self.nest(Role::Aggregate(Aggregator::Count), first_local, branches, vec![count]), enough.into()]
    }
}
