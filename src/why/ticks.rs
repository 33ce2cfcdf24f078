//! Finds the ticks of a window at which a formula holds.
//!
//! Asking for them with `@T` makes the engine visit every tick, unless a stream fact gives T its values. So on a long
//! timeline one tick is found by narrowing down the stretches in which `some` holds.

use super::Explainer;
use super::history::Pattern;
use super::oracle::{Step, all};
use super::scene::{Scene, only_during, truth};
use crate::program::{Atom, Formula, Kind, Shape, Term};
use crate::value::{MAX_TICK, Tick};

/// How many ticks the engine may have to visit for a listing.
const MOST_VISITED: i128 = 2_000;
/// Into how many stretches one replay cuts the search.
const STRETCHES: i128 = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Earliest,
    Latest,
}

impl Explainer<'_> {
    pub(super) fn is_stream_atom(&self, formula: &Formula) -> bool {
        formula.as_atom().is_some_and(|atom| self.replay.program[atom.relation].kind == Kind::Stream)
    }

    /// Ticks that the window does not go beyond; `None` if it is endless.
    fn bounds(&self, scene: &Scene) -> Option<(i128, i128)> {
        let (reach, now) = (scene.reach(), i128::from(scene.evaluated));
        let end = self.replay.program.timeline.and_then(|timeline| timeline.last).map(i128::from);
        let last = reach.latest().map(|ahead| now + ahead).into_iter().chain(end).min()?;
        Some(((now + reach.from).max(self.replay.first().into()), last.min(MAX_TICK.into())))
    }

    /// The ticks of the window at which `formula` holds, ascending; `None` if listing them may take long.
    pub(super) fn ticks_where(&self, formula: &Formula, scene: &Scene) -> Step<Option<Vec<Tick>>> {
        let is_long =
            |(_, last): (_, i128)| last.max(scene.evaluated.into()) - i128::from(self.replay.first()) > MOST_VISITED;
        if self.bounds(scene).is_some_and(is_long) && !formula.conjuncts().iter().any(|part| self.is_stream_atom(part))
        {
            return Ok(None);
        }
        let (mut scene, span) = (scene.clone(), formula.span);
        let tick = Term::Variable(scene.fresh(span), span);
        let instances = self.ask(&Formula::new(Shape::At(tick, Box::new(formula.clone())), span), &scene)?;
        // The newest variable is the last column.
        let mut ticks: Vec<Tick> = instances.reply.rows.iter().filter_map(|row| row.last()?.as_int()).collect();
        ticks.sort_unstable();
        ticks.dedup();
        Ok(Some(ticks))
    }

    /// The first or last tick of the window at which `formula` holds.
    pub(super) fn outermost(&self, formula: &Formula, scene: &Scene, end: End) -> Step<Option<Tick>> {
        if let Some(ticks) = self.ticks_where(formula, scene)? {
            return Ok(if end == End::Latest { ticks.last() } else { ticks.first() }.copied());
        }
        let Some((mut first, mut last)) = self.bounds(scene).filter(|(first, last)| first <= last) else {
            return Ok(None);
        };
        let edge = if end == End::Latest { last } else { first } as Tick;
        if scene.is_exact() && self.replay.check_tick(scene.reference).is_ok() {
            if *formula == truth(formula.span) {
                return Ok(Some(edge));
            }
            if let Some(pattern) =
                self.state_pattern(formula, scene).filter(|_| end == End::Latest && edge <= scene.evaluated)
            {
                let course = self.oracle.watch(pattern, edge)?;
                if course.has_answer {
                    let latest = if course.holds { Some(edge) } else { course.differed_at };
                    return Ok(latest.filter(|&tick| i128::from(tick) >= first));
                }
            }
        }
        // These questions name a tick by its distance, so they have the same form at each link of a chain.
        if last - first < STRETCHES {
            let ticks = first as Tick..=last as Tick;
            let replies = all(ticks.clone().map(|tick| self.ask(formula, &scene.at(tick))))?;
            let mut holding = ticks.zip(replies).filter(|(_, instances)| !instances.is_empty()).map(|(tick, _)| tick);
            return Ok(if end == End::Latest { holding.last() } else { holding.next() });
        }
        // The tick sought is often the latest candidate.
        if end == End::Latest && !self.ask(formula, &scene.at(edge))?.is_empty() {
            return Ok(Some(edge));
        }
        loop {
            let size = (last - first) / STRETCHES + 1;
            let starts = (0..STRETCHES).map(|at| first + at * size).filter(|&start| start <= last);
            let mut stretches: Vec<_> = starts.map(|start| (start, last.min(start + size - 1))).collect();
            if end == End::Latest {
                stretches.reverse();
            }
            let replies = all(stretches.iter().map(|&(first, last)| {
                let span = formula.span;
                let during = Formula::and([formula.clone(), only_during(first as Tick, last as Tick, span)], span);
                self.ask(&Formula::new(Shape::Some(Box::new(during)), span), scene)
            }))?;
            let Some(found) = replies.iter().position(|instances| !instances.is_empty()) else { return Ok(None) };
            (first, last) = stretches[found];
            if first == last {
                return Ok(Some(first as Tick));
            }
        }
    }

    /// The facts that `formula` reads, if it is one atom of a relation that has a history.
    fn state_pattern(&self, formula: &Formula, scene: &Scene) -> Option<Pattern> {
        let Atom { relation, arguments, .. } = formula.as_atom()?;
        if !matches!(self.replay.program[*relation].kind, Kind::Recorded | Kind::Memory | Kind::Output | Kind::Table) {
            return None;
        }
        let value = |term: &Term| match term.evaluate(&mut &*scene) {
            Ok(Some(value)) => Some(Some(value)),
            _ => term.as_variable().filter(|variable| scene.variables[variable.index()].is_blank()).map(|_| None),
        };
        Some(Pattern { relation: *relation, values: arguments.iter().map(value).collect::<Option<_>>()? })
    }

    /// The last tick of the window at which `formula` holds.
    pub(super) fn witness(&self, formula: &Formula, scene: &Scene) -> Step<Option<Tick>> {
        self.outermost(formula, scene, End::Latest)
    }
}
