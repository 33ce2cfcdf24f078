//! Why a formula does not hold: the first part of it that fails.

use super::Explainer;
use super::facts::Goal;
use super::oracle::{Step, all};
use super::scene::{Scene, truth};
use super::ticks::End;
use super::tree::Line;
use crate::diagnostic::Span;
use crate::program::{Formula, Shape, Term, Window};
use crate::value::{Tick, Value};

impl Explainer<'_> {
    /// `formula` holds in `scene` for no values of its unbound variables.
    pub(super) fn fails(&self, formula: &Formula, scene: &Scene) -> Step<Vec<Line>> {
        let line = || Line::verdict(false, self.show_formula(formula, scene));
        Ok(match &formula.shape {
            Shape::And(parts) => self.first_failure(parts, None, scene)?.unwrap_or_default(),
            Shape::Or(sides) => vec![line().over(all(sides.iter().map(|side| self.fails(side, scene)))?.concat())],
            Shape::Exists { inner, .. } => self.fails(inner, scene)?,
            Shape::Atom(atom) => {
                let is_undefined = |term: &Term| scene.value(term).is_none() && scene.binds(term);
                let goal = Goal::read(false, atom, scene, self.replay.program);
                let is_anywhere = scene.is_top() || self.replay.program[atom.relation].kind.is_background();
                vec![if atom.arguments.iter().any(is_undefined) {
                    line().aside("an argument has no result")
                } else if is_anywhere || self.is_in_window(scene, formula.span)? {
                    Line::link(goal)
                } else {
                    Line::verdict(false, self.show_goal(&goal)).aside("that tick is outside the window")
                }]
            }
            Shape::Test(_) if formula.is_implicit() => vec![Line::remark("a bound in the head has no result")],
            _ if formula.is_implicit() => vec![Line::remark("no int gives the term in it that value")],
            Shape::Compare(..) | Shape::Test(_) | Shape::Within(..) | Shape::Member(..) => vec![line()],
            Shape::Not { inner, .. } => {
                let example = self.ask(inner, scene)?.first();
                let proof = example.map_or(Ok(Vec::new()), |scene| self.holds(inner, &scene))?;
                if formula.is_conclusion() { proof } else { vec![line().over(proof)] }
            }
            Shape::Aggregate(aggregate) => vec![self.aggregate(line(), aggregate, formula, scene)?],
            _ => vec![self.fails_under_prefixes(line(), formula, scene)?],
        })
    }

    fn is_in_window(&self, scene: &Scene, span: Span) -> Step<bool> {
        Ok(!self.ask(&truth(span), &scene.at(scene.reference))?.is_empty())
    }

    /// Completes `line`, which quotes the formula from its first prefix operator on.
    fn fails_under_prefixes(&self, line: Line, formula: &Formula, scene: &Scene) -> Step<Line> {
        match &formula.shape {
            Shape::Window(window, inner) => {
                let scene = scene.within(window);
                let (has_tick, inside) =
                    (self.ask(&truth(formula.span), &scene), self.fails_under_prefixes(line.clone(), inner, &scene));
                if has_tick?.is_empty() { Ok(line.aside(self.why_no_tick(window, scene.reference))) } else { inside }
            }
            Shape::At(tick, inner) if scene.binds(tick) => {
                let Some(tick) = scene.value(tick).and_then(|tick| tick.as_int()) else {
                    return Ok(line.aside("no tick follows the `@`"));
                };
                if self.is_in_window(&scene.at(tick), formula.span)? {
                    return self.fails_under_prefixes(line, inner, &scene.at(tick));
                }
                let whole = if scene.is_top() { "timeline" } else { "window" };
                Ok(line.aside(format!("{} is outside the {whole}", self.replay.show(tick))))
            }
            Shape::Some(inner) | Shape::At(_, inner) => self.fails_at_every_tick(line, formula, inner, scene),
            Shape::Always(inner) => {
                let opposite = Shape::Not { inner: inner.clone(), locals: scene.unbound(inner) };
                match self.witness(&Formula::new(opposite, inner.span), scene)? {
                    Some(tick) => {
                        let line = line.aside(format!("it fails at {}", self.replay.show(tick)));
                        self.fails_under_prefixes(line, inner, &scene.at(tick))
                    }
                    None => Ok(line.aside("no one value fits at every tick")),
                }
            }
            _ => Ok(line.over(self.fails(formula, scene)?)),
        }
    }

    fn why_no_tick(&self, window: &Window, tick: Tick) -> String {
        let clock = self.replay.program.clock.as_ref();
        let end = match *window {
            Window::Each { step, .. } => tick.checked_add(step - 1 - tick.rem_euclid(step)),
            Window::EachUnit(unit) => clock.and_then(|clock| clock.unit_start(unit, tick, 1)).map(|next| next - 1),
            _ => None,
        };
        match end.filter(|&end| end > tick) {
            Some(end) => format!("no block ends at this tick; the next ends at {}", self.replay.show(end)),
            None => "the window has no tick".into(),
        }
    }

    /// For `some`, or an `@` with an unbound variable: explains the tick at which `inner` came closest.
    fn fails_at_every_tick(&self, line: Line, formula: &Formula, inner: &Formula, scene: &Scene) -> Step<Line> {
        let event =
            inner.conjuncts().iter().find(|part| self.is_stream_atom(part)).filter(|_| inner.conjuncts().len() > 1);
        let event = event.map_or(Ok(None), |event| self.witness(event, scene));
        let edges = all([End::Earliest, End::Latest].map(|end| self.outermost(&truth(formula.span), scene, end)))?;
        let (line, nearest) = match edges[..] {
            [Some(first), Some(last)] if first < last => {
                let aside = format!("at no tick from {} to {}", self.replay.show(first), self.replay.show(last));
                (line.aside(aside), scene.reference.clamp(first, last))
            }
            _ => (line, edges[0].unwrap_or(scene.reference)),
        };
        let tick = event?.unwrap_or(nearest);
        let scene = match &formula.shape {
            Shape::At(Term::Variable(variable, _), _) => scene.with(&[*variable], &[Value::Int(tick)]),
            _ => scene.clone(),
        };
        self.fails_under_prefixes(line, inner, &scene.at(tick))
    }

    /// The parts of a conjunction that hold together, and then the first that does not; `None` if all hold. With a
    /// `head` come further parts, which say that it is the wanted fact.
    pub(super) fn first_failure(
        &self,
        body: &[Formula],
        head: Option<(&Formula, &[Formula])>,
        scene: &Scene,
    ) -> Step<Option<Vec<Line>>> {
        let fit = head.map_or(&[][..], |(_, fit)| fit);
        let parts = self.in_binding_order(body.iter().chain(fit).collect(), scene);
        let prefixes = all((1..=parts.len()).map(|count| {
            let prefix = conjunction(&parts[..count]);
            self.can_ask(&prefix, scene).then(|| self.ask(&prefix, scene)).transpose()
        }))?;
        let mut example = scene.clone();
        let mut ways = 1;
        for (count, &part) in parts.iter().enumerate() {
            let Some(instances) = &prefixes[count] else { continue };
            if let Some(first) = instances.first() {
                (example, ways) = (first, instances.len());
                continue;
            }
            let failure = match head.filter(|_| fit.contains(part)) {
                Some((head, _)) => {
                    Ok(vec![Line::remark(format!("but then the head is {}", self.show_formula(head, &example)))])
                }
                None => self.fails(part, &example),
            };
            let held = parts[..count]
                .iter()
                .filter(|part| !fit.contains(part) && !is_interval(part, scene) && !part.is_implicit());
            let mut lines = all(held.map(|part| self.holds_briefly(part, &example)))?.concat();
            lines.extend(
                (ways > 1).then(|| {
                    Line::remark(format!("… the first of {ways} ways to get this far, none of which goes on"))
                }),
            );
            lines.extend(failure?);
            return Ok(Some(lines));
        }
        Ok(None)
    }

    /// Explains an atom of the input, and only quotes anything else.
    fn holds_briefly(&self, formula: &Formula, scene: &Scene) -> Step<Vec<Line>> {
        // An atom with a linear term stands between the formulas that solve it.
        if let Shape::Exists { inner, .. } = &formula.shape
            && let [equation, written, _] = inner.conjuncts()
            && equation.is_implicit()
            && let Some(example) = self.ask(inner, scene)?.first()
        {
            return self.holds_briefly(written, &example);
        }
        let bare = if let Shape::At(_, inner) = &formula.shape { inner } else { formula };
        match bare.as_atom().map(|atom| self.replay.program[atom.relation].kind) {
            Some(kind) if kind.is_external() => self.holds(formula, scene),
            _ => Ok(vec![Line::verdict(true, self.show_formula(formula, scene))]),
        }
    }

    /// The parts in the order of the text, except that each waits for those that bind its variables.
    fn in_binding_order<'f>(&self, mut waiting: Vec<&'f Formula>, scene: &Scene) -> Vec<&'f Formula> {
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let is_ready = |part: &&Formula| self.can_ask(&conjunction(&[&ordered[..], &[*part]].concat()), scene);
            let next = waiting.iter().position(is_ready).unwrap_or(0);
            ordered.push(waiting.remove(next));
        }
        ordered
    }
}

fn conjunction(parts: &[&Formula]) -> Formula {
    let span = parts.iter().map(|part| part.span).reduce(Span::to).unwrap_or_default();
    Formula::and(parts.iter().copied().cloned(), span)
}

/// Whether the checker added the formula for an interval such as `1..5`.
pub fn is_interval(formula: &Formula, scene: &Scene) -> bool {
    matches!(&formula.shape, Shape::Within(Term::Variable(each, _), ..) if scene.variables[each.index()].name.is_empty())
}
