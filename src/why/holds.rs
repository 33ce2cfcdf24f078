//! Why a formula holds: the facts that make it so.

use super::Explainer;
use super::facts::Goal;
use super::fails::is_interval;
use super::oracle::{Step, all};
use super::scene::Scene;
use super::tree::Line;
use crate::diagnostic::counted;
use crate::program::{Aggregate, Formula, Shape, Term};
use crate::value::{Comparison, Tick, Value};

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
            Shape::Compare(..) | Shape::Test(_) | Shape::Within(..) => vec![line()],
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

    /// Adds the aggregate's value and its first tuples to `line`, whether or not its guards hold.
    pub(super) fn aggregate(&self, line: Line, aggregate: &Aggregate, formula: &Formula, scene: &Scene) -> Step<Line> {
        if aggregate.groups.iter().any(|group| scene.values[group.index()].is_none()) {
            return Ok(line.aside("for no group"));
        }
        let mut wanting = scene.clone();
        let result = wanting.fresh(formula.span);
        let guards = vec![(Comparison::Equal, Term::Variable(result, formula.span))];
        let total = Shape::Aggregate(Aggregate { guards, groups: Vec::new(), ..aggregate.clone() });
        let total = self.ask(&Formula::new(total, formula.span), &wanting);
        let elements = all(aggregate.elements.iter().map(|element| self.ask(&element.condition, scene)))?;

        let mut tuples = indexmap::IndexMap::<Vec<Value>, _>::new();
        for (element, instances) in aggregate.elements.iter().zip(&elements) {
            for (at, instance) in instances.iter().enumerate() {
                if let Some(tuple) = element.terms.iter().map(|term| instance.value(term)).collect() {
                    tuples.entry(tuple).or_insert((element, instances, at));
                }
            }
        }
        let mut lines = all(tuples.iter().take(self.detail.examples).map(|(tuple, (element, instances, at))| {
            let cells: Vec<String> = tuple.iter().map(Value::to_string).collect();
            let proof = self.holds(&element.condition, &instances.get(*at))?;
            Ok(Line::remark(format!("tuple {}", cells.join(", "))).over(proof))
        }))?;
        if tuples.len() > lines.len() {
            lines.push(Line::remark(format!("… {}", counted(tuples.len() - lines.len(), "more tuple"))));
        }
        let value = total?.first().and_then(|scene| scene.values[result.index()].clone());
        let (name, count) = (aggregate.aggregator.name(), counted(tuples.len(), "tuple"));
        Ok(line.over(lines).aside(match value {
            _ if tuples.is_empty() && !aggregate.groups.is_empty() => "a group needs at least one tuple".into(),
            Some(value) => format!("the {name} is {value}, over {count}"),
            None => format!("the {name} has no value, over {count}"),
        }))
    }
}
