//! Explains one fact by one step: the input line or the rule instances that give it, or the rules that do not.

use super::Explainer;
use super::heads::{Derivation, derivations};
use super::history::Pattern;
use super::oracle::{Step, all};
use super::scene::{Scene, truth};
use super::text::cite;
use super::tree::Line;
use crate::block::Arrival;
use crate::diagnostic::{Origin, Span};
use crate::program::{Atom, Effect, Extreme, Formula, Head, Kind, Program, RelationId, Shape, Term};
use crate::value::{Tick, Value};

/// How many instances of a recursive rule are considered in the search for a proof without a circle.
const MOST_INSTANCES: usize = 500;

/// A fact to explain.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Goal {
    pub holds: bool,
    pub relation: RelationId,
    /// Only a fact that does not hold may leave values open.
    pub values: Vec<Option<Value>>,
    pub tick: Tick,
    /// The tick whose rules decide it. For memory and outputs, the last such tick.
    pub evaluated: Tick,
}

impl Goal {
    /// The fact that `atom` reads.
    pub fn read(holds: bool, atom: &Atom, scene: &Scene, program: &Program) -> Goal {
        let (tick, evaluated) = match program[atom.relation].kind {
            kind if kind.is_background() => (scene.evaluated, scene.evaluated),
            Kind::Derived => (scene.reference, scene.evaluated),
            Kind::Memory | Kind::Output => (scene.reference, scene.reference - 1),
            _ => (scene.reference, scene.reference),
        };
        let values = atom.arguments.iter().map(|term| scene.value(term)).collect();
        Goal { holds, relation: atom.relation, values, tick, evaluated }
    }

    pub fn fits(&self, relation: Option<RelationId>, values: &[Value]) -> bool {
        relation == Some(self.relation)
            && self
                .values
                .iter()
                .zip(values)
                .all(|(wanted, value)| wanted.as_ref().is_none_or(|wanted| wanted == value))
    }

    /// The same fact as the head of a rule that is evaluated at `tick`.
    fn concluded_at(&self, tick: Tick) -> Goal {
        Goal { tick, evaluated: tick, ..self.clone() }
    }
}

fn is_adding(effect: &Effect) -> bool {
    *effect != Effect::Delete
}

impl<'a> Explainer<'a> {
    /// The ways to explain `goal`, of which there is at least one. Only a recursive relation has more.
    pub(super) fn accounts(&self, goal: &Goal) -> Step<Vec<Line>> {
        let line = Line::verdict(goal.holds, self.show_goal(goal));
        let kind = self.replay.program[goal.relation].kind;
        if matches!(kind, Kind::Memory | Kind::Output) {
            return self.state(line, goal).map(|line| vec![line]);
        }
        if kind == Kind::Table {
            return Ok(vec![self.in_table(line, goal)]);
        }
        if !goal.holds {
            return self.absent(line, goal).map(|line| vec![line]);
        }
        if let Some(source) = self.source_of(goal) {
            return Ok(vec![line.aside(source)]);
        }
        let supports = self.supports(&line, goal, is_adding, "by")?;
        Ok(if supports.is_empty() { vec![line] } else { supports })
    }

    /// Where the fact is written, if it is.
    fn source_of(&self, goal: &Goal) -> Option<String> {
        let (program, arrivals) = (self.replay.program, self.replay.arrivals);
        let tick = (program[goal.relation].kind == Kind::Stream).then_some(goal.tick);
        // Within a tick, the program's own facts come first. For background it is the input that is cited.
        let written =
            program.facts.iter().find(|fact| fact.tick == tick && goal.fits(Some(fact.relation), &fact.values));
        let same_tick = arrivals[arrivals.partition_point(|arrival| arrival.tick < tick)..].iter();
        let mut same_tick = same_tick.take_while(|arrival| arrival.tick == tick);
        if (written.is_none() || tick.is_none())
            && let Some(Arrival { file, line, .. }) =
                same_tick.find(|arrival| goal.fits(arrival.relation, &arrival.values))
        {
            return Some(format!("{file}:{line}"));
        }
        let fact = written?;
        (program[goal.relation].kind != Kind::Derived || goal.tick == goal.evaluated)
            .then(|| self.sources.location(fact.place))
    }

    fn derivations(&self, goal: &Goal, wanted: fn(&Effect) -> bool) -> Vec<Derivation<'a>> {
        let rules = self.replay.program.rules.iter().filter(|rule| wanted(&rule.effect));
        rules.flat_map(|rule| derivations(rule, goal, self.replay.program)).collect()
    }

    /// Whether `premise` may in turn rest on `goal`.
    pub(super) fn may_circle(&self, goal: &Goal, premise: &Goal) -> bool {
        let (concluded, read) = (&self.replay.program[goal.relation], &self.replay.program[premise.relation]);
        premise.holds
            && premise.evaluated == goal.evaluated
            && read.stratum == concluded.stratum
            && matches!(read.kind, Kind::Background | Kind::Derived | Kind::Recorded)
    }

    /// `line` with each rule instance that gives the fact, up to the first one that cannot lead in a circle.
    fn supports(&self, line: &Line, goal: &Goal, wanted: fn(&Effect) -> bool, verb: &str) -> Step<Vec<Line>> {
        let program = self.replay.program;
        let is_recursive = |derivation: &Derivation<'_>| {
            let reads_own =
                |(atom, ..): &(&Atom, _, _)| program[atom.relation].stratum == program[goal.relation].stratum;
            derivation.rule.effect.shapes_answer()
                && derivation.body.iter().any(|part| part.atoms().iter().any(reads_own))
        };
        let mut candidates = self.derivations(goal, wanted);
        candidates.sort_by_key(|derivation| (is_recursive(derivation), !derivation.rule.is_definite()));
        let premises = candidates.iter().map(|derivation| {
            let premise =
                Formula::and([derivation.premise()].into_iter().chain(rivals(derivation, goal)), derivation.rule.span);
            self.ask(&premise, &derivation.scene)
        });
        let instances = all(premises)?;
        let mut lines = Vec::new();
        for (derivation, instances) in candidates.iter().zip(instances).filter(|(_, instances)| !instances.is_empty()) {
            let verb = if derivation.rule.is_definite() { verb } else { "chosen, as allowed by" };
            let reason = Some(format!("{verb} {}", cite(derivation.rule.place(), self.sources)));
            let body = Formula::and(derivation.body.iter().cloned(), derivation.rule.span);
            let count = if is_recursive(derivation) { MOST_INSTANCES } else { 1 };
            let proofs = instances.iter().take(count).map(|scene| self.holds(&body, &scene));
            lines.extend(proofs.map(|proof| Ok(Line { reason: reason.clone(), ..line.clone().over(proof?) })));
            if count == 1 {
                break;
            }
        }
        all(lines)
    }

    fn absent(&self, line: Line, goal: &Goal) -> Step<Line> {
        let relation = &self.replay.program[goal.relation];
        Ok(match relation.kind {
            Kind::Stream => line.aside(self.nearest_arrival(goal)),
            Kind::Input => line.aside("not in the input"),
            Kind::Undefined => line.aside(format!("nothing defines `{}`", relation.written_name())),
            Kind::Derived if !relation.placed && goal.tick != goal.evaluated => {
                line.aside("a derived fact holds only at the tick that is evaluated; `record` would keep it")
            }
            _ => match self.better_fact(goal)? {
                Some((extreme, better)) => {
                    line.aside(format!("only the {} value holds", extreme.name())).over(vec![Line::link(better)])
                }
                None => self.obstacles(line, goal)?,
            },
        })
    }

    /// The fact of a `#least` or `#greatest` relation that holds in place of the goal's, with a better last value.
    fn better_fact(&self, goal: &Goal) -> Step<Option<(Extreme, Goal)>> {
        let values: Option<Vec<Value>> = goal.values.iter().cloned().collect();
        let (Some(extreme), Some([key @ .., wanted])) = (self.replay.program[goal.relation].keeps, values.as_deref())
        else {
            return Ok(None);
        };
        let (mut scene, span) = (self.scene_of(goal.evaluated), Span::default());
        let last = Term::Variable(scene.fresh(span), span);
        let arguments = key.iter().cloned().map(Term::Value).chain([last]).collect();
        let instances = self.ask(&Formula::atom(goal.relation, arguments, span), &scene)?;
        let is_better = |held: &&Value| if extreme == Extreme::Least { *held < wanted } else { *held > wanted };
        Ok(instances.reply.rows.iter().flatten().find(is_better).map(|held| {
            let values = key.iter().chain([held]).cloned().map(Some).collect();
            (extreme, Goal { holds: true, values, ..goal.clone() })
        }))
    }

    fn nearest_arrival(&self, goal: &Goal) -> String {
        let written = self.replay.program.facts.iter().filter(|fact| goal.fits(Some(fact.relation), &fact.values));
        let written = written.map(|fact| Arrival {
            relation: Some(fact.relation),
            tick: fact.tick,
            values: fact.values.clone(),
            file: self.sources.name(fact.place.file).into(),
            line: self.sources.position(fact.place.file, fact.place.span.start).0 as u64,
        });
        let read = self.replay.arrivals.iter().filter(|arrival| goal.fits(arrival.relation, &arrival.values));
        let ticked = written.chain(read.cloned()).filter_map(|arrival| Some((arrival.tick?, arrival)));
        match ticked.min_by_key(|(tick, _)| (tick.abs_diff(goal.tick), *tick)) {
            None => "nowhere in the input".into(),
            Some((tick, Arrival { values, file, line, .. })) => {
                let values: Vec<_> = values.into_iter().map(Some).collect();
                let fact = self.show_fact(goal.relation, Some(tick), &values);
                let what = if tick == goal.tick { "the formula does not take" } else { "the nearest is" };
                format!("{what} {fact}, {file}:{line}")
            }
        }
    }

    /// `line` with each rule that could give the fact, and where its body fails.
    fn obstacles(&self, line: Line, goal: &Goal) -> Step<Line> {
        let candidates = self.derivations(goal, is_adding);
        if candidates.is_empty() {
            return Ok(line.aside("no fact or head matches it"));
        }
        if !self.ask(&truth(Span::default()), &self.scene_of(goal.evaluated))?.reply.has_answer {
            return Ok(line.aside(format!("there is no answer at {}", self.replay.show(goal.evaluated))));
        }
        let rules = candidates.iter().map(|derivation| {
            let Derivation { rule, head, scene, body, fit } = derivation;
            let despite = match rule.effect {
                _ if !rule.is_definite() => "the body holds, but this answer chose otherwise",
                Effect::Insert => "the body holds, but the fact is deleted at the same tick",
                _ => "the body holds, but not with values that fit here",
            };
            let lines =
                self.first_failure(body, Some((head, fit)), scene)?.unwrap_or_else(|| vec![Line::remark(despite)]);
            Ok(Line::remark(cite(rule.place(), self.sources)).over(lines))
        });
        Ok(line.over(all(rules)?))
    }

    fn scene_of(&self, tick: Tick) -> Scene {
        Scene::new(&[], Origin::default(), tick, self.replay.program)
    }

    /// Goes back to the tick at which a memory or output fact last changed.
    fn state(&self, line: Line, goal: &Goal) -> Step<Line> {
        let program = self.replay.program;
        let course = self.oracle.watch(Pattern { relation: goal.relation, values: goal.values.clone() }, goal.tick)?;
        let is_new_output = goal.holds && !(course.has_answer && course.holds) && goal.evaluated == goal.tick;
        let changed = if is_new_output { Some(goal.tick) } else { course.differed_at };
        let added = if program[goal.relation].kind == Kind::Output { "output" } else { "inserted" };
        let Some(tick) = changed else {
            return match self.source_of(goal) {
                Some(source) if goal.holds => Ok(line.aside(format!("from the start, {source}"))),
                _ if goal.holds => Ok(line),
                _ if goal.evaluated < self.replay.first() => Ok(line.aside("not held at the start")),
                _ => {
                    let line = line.aside(format!("never {added}; the rules at {}:", self.replay.show(goal.evaluated)));
                    self.obstacles(line, &goal.concluded_at(goal.evaluated))
                }
            };
        };
        let (wanted, verb): (fn(&Effect) -> bool, _) =
            if goal.holds { (is_adding, added) } else { (|effect| !is_adding(effect), "deleted") };
        let verb = format!("{verb} at {} by", self.replay.show(tick));
        Ok(self.supports(&line, &goal.concluded_at(tick), wanted, &verb)?.into_iter().next().unwrap_or(line))
    }

    /// Whether a rule for an output relation gives the fact at the goal's own tick, at which bodies cannot see it yet.
    pub(super) fn is_output_now(&self, goal: &Goal) -> Step<bool> {
        let candidates = self.derivations(goal, is_adding);
        let instances = all(candidates.iter().map(|derivation| self.ask(&derivation.premise(), &derivation.scene)))?;
        Ok(instances.iter().any(|instances| !instances.is_empty()))
    }
}

/// A disjunction supports one of its atoms only where the others are false. These say so for atoms of other relations.
fn rivals(derivation: &Derivation<'_>, goal: &Goal) -> Vec<Formula> {
    let Head::Formula(Formula { shape: Shape::Or(sides), .. }) = &derivation.rule.head else { return Vec::new() };
    let others = sides.iter().filter(|side| side.as_atom().is_some_and(|atom| atom.relation != goal.relation));
    others.map(|side| Formula::negation(side.clone(), side.span)).collect()
}
