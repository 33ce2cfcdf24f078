//! Explains an aggregate by its value and some of its tuples, whether or not its guards hold.

use indexmap::IndexMap;

use super::Explainer;
use super::ask::Instances;
use super::oracle::{Step, all};
use super::scene::Scene;
use super::tree::Line;
use crate::diagnostic::counted;
use crate::program::{Aggregate, Element, Formula, Shape, Term};
use crate::value::{Aggregator, Comparison, Value};

/// Each tuple with an element that gives it, and which of that element's instances does.
type Tuples<'a> = IndexMap<Vec<Value>, (&'a Element, &'a Instances, usize)>;

impl Explainer<'_> {
    pub(super) fn aggregate(&self, line: Line, aggregate: &Aggregate, formula: &Formula, scene: &Scene) -> Step<Line> {
        if aggregate.groups.iter().any(|group| scene.values[group.index()].is_none()) {
            return Ok(line.aside("for no group"));
        }
        let value = if aggregate.aggregator.picks_tuples() { Ok(None) } else { self.value(aggregate, formula, scene) };
        let elements = all(aggregate.elements.iter().map(|element| self.ask(&element.condition, scene)))?;
        let mut tuples = Tuples::new();
        for (element, instances) in aggregate.elements.iter().zip(&elements) {
            for (at, instance) in instances.iter().enumerate() {
                if let Some(tuple) = element.terms.iter().map(|term| instance.value(term)).collect() {
                    tuples.entry(tuple).or_insert((element, instances, at));
                }
            }
        }
        if tuples.is_empty() && !aggregate.groups.is_empty() {
            return Ok(line.aside("a group needs at least one tuple"));
        }
        if aggregate.aggregator.picks_tuples() {
            let standing = rank(&mut tuples, aggregate, scene);
            return Ok(line.over(self.first_tuples(&tuples)?).aside(standing));
        }
        // A quantile is one of the terms, and the tuple that has it says most.
        if matches!(aggregate.aggregator, Aggregator::Quantile(_))
            && let Some(value) = value.clone()?
            && let Some(position) = tuples.keys().position(|tuple| tuple[0] == value)
        {
            tuples.move_index(position, 0);
        }
        let lines = self.first_tuples(&tuples)?;
        let (name, count) = (aggregate.aggregator.name(), counted(tuples.len(), "tuple"));
        Ok(line.over(lines).aside(match value? {
            Some(value) => format!("the {name} is {value}, over {count}"),
            None => format!("the {name} has no value, over {count}"),
        }))
    }

    fn value(&self, aggregate: &Aggregate, formula: &Formula, scene: &Scene) -> Step<Option<Value>> {
        let mut wanting = scene.clone();
        let result = wanting.fresh(formula.span);
        let guards = vec![(Comparison::Equal, Term::Variable(result, formula.span))];
        let total = Shape::Aggregate(Aggregate { guards, groups: Vec::new(), ..aggregate.clone() });
        let total = self.ask(&Formula::new(total, formula.span), &wanting)?;
        Ok(total.first().and_then(|scene| scene.values[result.index()].clone()))
    }

    fn first_tuples(&self, tuples: &Tuples<'_>) -> Step<Vec<Line>> {
        let mut lines = all(tuples.iter().take(self.detail.examples).map(|(tuple, (element, instances, at))| {
            let cells: Vec<String> = tuple.iter().map(Value::to_string).collect();
            let proof = self.holds(&element.condition, &instances.get(*at))?;
            Ok(Line::remark(format!("tuple {}", cells.join(", "))).over(proof))
        }))?;
        if tuples.len() > lines.len() {
            lines.push(Line::remark(format!("… {}", counted(tuples.len() - lines.len(), "more tuple"))));
        }
        Ok(lines)
    }
}

/// Puts the tuples of `#top` or `#bottom` in their order, but the best that fits the guard first. Says where that stands.
fn rank(tuples: &mut Tuples<'_>, aggregate: &Aggregate, scene: &Scene) -> String {
    tuples.retain(|tuple, _| tuple[0] != Value::Null);
    tuples.sort_unstable_keys();
    if matches!(aggregate.aggregator, Aggregator::Top(_)) {
        tuples.reverse();
    }
    let (guard, count) = (&aggregate.guards[0].1, counted(tuples.len(), "tuple"));
    let fits = |term: &Term, value: &Value| scene.value(term).is_none_or(|wanted| wanted == *value);
    let position = tuples.keys().position(|tuple| match (guard, &tuple[..]) {
        (_, [only]) => fits(guard, only),
        (Term::Compound(_, terms), _) => terms.iter().zip(tuple).all(|(term, value)| fits(term, value)),
        _ => Value::compound("".into(), tuple.clone()).is_ok_and(|whole| fits(guard, &whole)),
    });
    let Some(position) = position else { return format!("no such tuple, among {count}") };
    tuples.move_index(position, 0);
    format!("number {} from the {}, of {count}", position + 1, aggregate.aggregator.name())
}
