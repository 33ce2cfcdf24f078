//! Lowers `rows` windows.
//!
//! A window that counts the facts of the whole stream is cheap: an operator gives each fact the last tick at which it
//! is among the latest. One that counts only what another `rows` window kept is written out with aggregates.

use super::Lowering;
use super::frame::Frame;
use super::goal::{Branch, Goal, Role, before, same_tick};
use crate::ir::{Atom, Before, Definition, Expr, FOREVER, Literal, Moment, Rows, TableId, Var};
use crate::program::{Formula, Kind, Reach, RelationId, Window};
use crate::value::{Aggregator, Comparison};

#[derive(Clone)]
pub struct RowsFilter {
    count: i64,
    streams: Vec<RelationId>,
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

impl Lowering<'_> {
    pub fn rows_window(&mut self, window: &Window, formula: &Formula, outer: &Frame, goals: &mut Vec<Goal>) {
        let Window::Rows { count, of, by, reach, reference } = window else { return };
        let mut frame = self.cut(window, outer, goals);
        let is_counted = |id: &RelationId| of.map_or(self.source[*id].kind == Kind::Stream, |of| of == *id);
        let streams: Vec<RelationId> = self.source.relation_ids().filter(is_counted).collect();
        streams.iter().for_each(|stream| self.out.relations[stream.index()].is_counted = true);
        let is_direct = outer.filters.iter().all(|other| other.streams.iter().all(|stream| !streams.contains(stream)));
        let earliest = |until: &Moment| if *until == outer.at { reference.earliest() } else { until.earliest() };
        let earliest = frame.to.iter().map(earliest).min().flatten();
        let edge = (by.is_empty() && !streams.is_empty()).then(|| self.fresh());
        let filter = RowsFilter {
            count: *count,
            streams,
            by: by.clone(),
            until: frame.to.clone(),
            earliest,
            reach: *reach,
            edge,
            is_direct,
        };
        frame.filters.push(filter);
        frame.from.extend(edge.map(Moment::from));

        let inner = self.formula(formula, &frame);
        let inner = self.prune(inner).unwrap_or_else(|| vec![super::goal::never()]);
        // Facts that the window kept are after its edge anyway, so most formulas do not need it.
        if let Some(edge) = edge.filter(|edge| inner.iter().any(|goal| goal.variables().contains(edge))) {
            self.edge(edge, &frame.filters, goals);
        }
        goals.extend(inner);
    }

    fn counted(&self, filter: &RowsFilter) -> Rows {
        Rows {
            count: filter.count,
            streams: filter.streams.iter().map(|&stream| self.arrivals(stream)).collect(),
            by: filter.by.clone(),
        }
    }

    fn arrivals(&self, stream: RelationId) -> TableId {
        self.out.relations[stream.index()].entry.expect("a stream has arrivals")
    }

    /// Says that the tick up to which `filter` counts is at most `last`.
    fn counts_up_to(&mut self, filter: &RowsFilter, last: Var, goals: &mut Vec<Goal>) -> Vec<Goal> {
        let choices = filter.until.iter().map(|until| vec![before(until, &last.into())].into()).collect();
        goals.push(self.nest(Role::Exists, self.mark(), choices, Vec::new()));
        filter.earliest.map(|distance| before(&Moment::now().plus(distance), &last.into())).into_iter().collect()
    }

    /// Binds the edge of the last of `filters`.
    fn edge(&mut self, edge: Var, filters: &[RowsFilter], goals: &mut Vec<Goal>) {
        let Some((filter, outer)) = filters.split_last() else { return };
        if filter.is_direct {
            let (first, last) = (self.fresh(), self.fresh_end());
            let table = self.table(Definition::RowsEdge(self.counted(filter)), 3);
            goals.extend(filter.until.iter().map(|until| before(&first.into(), until)));
            let mut own = self.counts_up_to(filter, last, goals);
            own.push(Atom::new(table, [edge, first, last]).into());
            self.rule.anchors.push((own.clone(), vec![edge, first, last]));
            return goals.extend(own);
        }
        // The latest fact with at least n - 1 after it.
        let result = self.fresh();
        let mark = self.mark();
        let mut candidates = vec![Branch { goals: Vec::new(), columns: vec![Expr::int(-FOREVER)] }];
        for &stream in &filter.streams {
            let (mut goals, arrival) = self.counted_fact(stream, None, filter, outer);
            if filter.count > 1 {
                goals.extend(self.later_facts(arrival, &[], filter, outer, filter.count - 1));
            }
            candidates.push(Branch { goals, columns: vec![Expr::Var(arrival.tick)] });
        }
        goals.push(self.nest(Role::Aggregate(Aggregator::Max), mark, candidates, vec![result]));
        goals.push(Literal::equal(edge, Expr::Var(result)).into());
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
        let mut applying = (0..filters.len()).filter(|&at| filters[at].streams.contains(&stream)).peekable();
        let (mut table, position) = (self.arrivals(stream), self.fresh());
        let mut rest = vec![position];
        if let Some(filter) = applying.next_if(|&at| filters[at].is_direct).map(|at| &filters[at]) {
            let history = filter.until != [Moment::now()] || self.out.look_ahead != Some(0);
            table = self.table(
                Definition::RowsWindow { rows: self.counted(filter), stream: table, history },
                arguments.len() + 3,
            );
            rest.push(self.fresh_end());
            let hint = if history { self.counts_up_to(filter, rest[1], goals) } else { Vec::new() };
            goals.extend(hint.iter().cloned());
            let tick = self.fact_at(Atom { table, arguments: arguments.clone() }, at, reach, &rest, goals);
            if let Some((own, ticks)) = self.rule.anchors.last_mut() {
                own.extend(hint);
                ticks.push(rest[1]);
            }
            return self.kept_by(Arrival { tick, position }, stream, &arguments, filters, applying.collect(), goals);
        }
        let tick = self.fact_at(Atom { table, arguments: arguments.clone() }, at, reach, &rest, goals);
        self.kept_by(Arrival { tick, position }, stream, &arguments, filters, applying.collect(), goals)
    }

    /// Says that the filters at the positions `indirect` keep a fact: fewer than n facts come after it.
    fn kept_by(
        &mut self,
        fact: Arrival,
        stream: RelationId,
        arguments: &[Expr],
        filters: &[RowsFilter],
        indirect: Vec<usize>,
        goals: &mut Vec<Goal>,
    ) -> Arrival {
        for at in indirect {
            let mark = self.mark();
            let displaced = self.later_facts(fact, arguments, &filters[at], &filters[..at], filters[at].count);
            goals.push(self.nest(Role::Absent, mark, vec![displaced.into()], Vec::new()));
        }
        let edges = filters.iter().filter(|filter| filter.streams.contains(&stream)).filter_map(|filter| filter.edge);
        goals.extend(edges.map(|edge| Goal::Known(Before(edge.into(), fact.tick.into()))));
        fact
    }

    /// Any fact of `stream` that `filter` counts, from the same partition as `like`.
    fn counted_fact(
        &mut self,
        stream: RelationId,
        like: Option<&[Expr]>,
        filter: &RowsFilter,
        outer: &[RowsFilter],
    ) -> (Vec<Goal>, Arrival) {
        let arity = self.source[stream].arity();
        let mut argument = |column| {
            like.filter(|_| filter.by.contains(&column))
                .map_or_else(|| Expr::Var(self.fresh()), |like| like[column].clone())
        };
        let arguments = (0..arity).map(&mut argument).collect();
        let tick = Moment::from(self.fresh());
        let mut goals: Vec<Goal> = filter.until.iter().map(|until| before(&tick, until)).collect();
        let arrival = self.stream_fact(stream, arguments, &tick, filter.reach, outer, &mut goals);
        (goals, arrival)
    }

    /// Says that `filter` counts at least `least` facts after `fact`.
    fn later_facts(
        &mut self,
        fact: Arrival,
        arguments: &[Expr],
        filter: &RowsFilter,
        outer: &[RowsFilter],
        least: i64,
    ) -> Vec<Goal> {
        let count = self.fresh();
        let mark = self.mark();
        let mut branches = Vec::new();
        for &stream in &filter.streams {
            let (goals, later) = self.counted_fact(stream, Some(arguments), filter, outer);
            let (tick, other) = (Moment::from(fact.tick), Moment::from(later.tick));
            let mut same = same_tick(&tick, &other).to_vec();
            same.push(Literal::Compare(Expr::Var(fact.position), Comparison::Less, Expr::Var(later.position)).into());
            for after in [vec![before(&tick.plus(1), &other)], same] {
                branches.push(Branch {
                    goals: [goals.clone(), after].concat(),
                    columns: [later.tick, later.position].map(Expr::Var).into(),
                });
            }
        }
        let enough = Literal::Compare(Expr::Var(count), Comparison::GreaterOrEqual, Expr::int(least));
        vec![self.nest(Role::Aggregate(Aggregator::Count), mark, branches, vec![count]), enough.into()]
    }
}
