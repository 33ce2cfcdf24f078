//! Why a formula holds: the facts that make it so.

use super::Explainer;
use super::facts::Goal;
use super::fails::is_interval;
use super::oracle::{Step, all};
use super::scene::Scene;
use super::tree::Line;
use crate::diagnostic::counted;
use crate::program::{Formula, Shape};
use crate::value::Tick;

impl Explainer<'_> {
    /// `formula` holds in `scene`, which binds all its variables but the blanks.
    pub(super) fn holds(&self, formula: &Formula, scene: &Scene) -> Step<Vec<Line>> {
        let line = || Line::verdict(true, self.show_formula(formula, scene));
        Ok(match &formula.shape {
            Shape::And(parts) => all(parts.iter().map(|part| self.holds(part, scene)))?.concat(),
            Shape::Or(sides) => {
                let replies = all(sides.iter().map(|side| self.ask(side, scene)))?;
                let side = sides.iter().zip(replies).find(|(_, instances)| !instances.is_empty());
                side.map_or(Ok(Vec::new()), |(side, _)| self.holds(side, scene))?
            }
            Shape::Exists { inner, .. } => match self.ask(inner, scene)?.first() {
                Some(example) => self.holds(inner, &example)?,
                None => vec![line()],
            },
            Shape::Atom(atom) if atom.arguments.iter().all(|term| scene.value(term).is_some()) => {
                vec![Line::link(Goal::read(true, atom, scene, self.replay.program))]
            }
            Shape::Atom(atom) => {
                let example = self.ask(formula, &scene.naming_blanks(formula))?.first();
                vec![example.map_or_else(line, |scene| Line::link(Goal::read(true, atom, &scene, self.replay.program)))]
            }
            _ if is_interval(formula, scene) || formula.is_implicit() => Vec::new(),
            Shape::Compare(..) | Shape::Test(_) | Shape::Within(..) | Shape::Member(..) => vec![line()],
            Shape::Not { inner, .. } if formula.is_conclusion() => self.fails(inner, scene)?,
            Shape::Not { inner, .. } => vec![line().over(self.fails(inner, scene)?)],
            Shape::Aggregate(aggregate) => vec![self.aggregate(line(), aggregate, formula, scene)?],
            Shape::At(_, inner) if inner.as_atom().is_some() => self.holds_under_prefixes(formula, scene)?,
            _ => vec![line().over(self.holds_under_prefixes(formula, scene)?)],
        })
    }

    fn holds_under_prefixes(&self, formula: &Formula, scene: &Scene) -> Step<Vec<Line>> {
        let at = |inner: &Formula, tick: Option<Tick>| {
            tick.map_or(Ok(Vec::new()), |tick| self.holds_under_prefixes(inner, &scene.at(tick)))
        };
        match &formula.shape {
            Shape::Window(window, inner) => self.holds_under_prefixes(inner, &scene.within(window)),
            Shape::At(tick, inner) => at(inner, scene.value(tick).and_then(|tick| tick.as_int())),
            Shape::Some(inner) => at(inner, self.witness(inner, scene)?),
            Shape::Always(inner) => {
                let Some(ticks) = self.ticks_where(inner, scene)? else {
                    let example = at(inner, self.witness(inner, scene)?)?;
                    return Ok([vec![Line::remark("… the earlier ticks")], example].concat());
                };
                let wanted = if matches!(inner.shape, Shape::Not { .. }) { 1 } else { self.detail.examples };
                let (hidden, shown) = ticks.split_at(ticks.len().saturating_sub(wanted));
                let more = hidden.first().map(|&first| {
                    Line::remark(format!(
                        "… {}, from {}",
                        counted(hidden.len(), "earlier tick"),
                        self.replay.show(first)
                    ))
                });
                let lines = all(shown.iter().map(|&tick| at(inner, Some(tick))))?;
                Ok(more.into_iter().chain(lines.concat()).collect())
            }
            _ => self.holds(formula, scene),
        }
    }
}
