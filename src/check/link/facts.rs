//! Takes ground facts out of the rules, so that they can be loaded as data.

use super::Linker;
use crate::check::expand::Instance;
use crate::check::resolve::{Failure, ResolvedRule, as_tick, resolve_rule};
use crate::diagnostic::{Code, Diagnostic, Origin};
use crate::program::{
    ADDED, Atom, Effect, Fact, Formula, Head, Kind, REMOVED, Reference, Rule, Scope, Shape, Term, VariableId,
};
use crate::syntax;
use crate::syntax::ast::{Prefix, Statement};
use crate::value::{Clock, Computed, Function, Value};

/// The atom and the tick of a plain rule that has no body, other than for the intervals in its head.
pub fn as_fact(rule: &Rule) -> Option<(&Atom, Option<&Term>)> {
    let (Effect::Plain, Head::Formula(head)) = (&rule.effect, &rule.head) else { return None };
    let is_interval = |part: &Formula| head.span.to(part.span) == head.span;
    if !rule.body.conjuncts().iter().all(is_interval) || head.uses_now() || rule.body.uses_now() {
        return None;
    }
    match &head.shape {
        Shape::At(tick, inner) => Some((inner.as_atom()?, Some(tick))),
        _ => Some((head.as_atom()?, None)),
    }
}

/// The values of the variables that stand for intervals.
struct Picks<'a> {
    values: Vec<i64>,
    clock: Option<&'a Clock>,
}

impl Scope for Picks<'_> {
    fn variable(&mut self, variable: VariableId) -> Option<Value> {
        Some(Value::Int(self.values[variable.index()]))
    }

    fn call(&mut self, function: Function, arguments: &[Value]) -> Computed {
        function.apply(arguments, self.clock)
    }
}

impl Linker<'_> {
    /// Adds a rule to the program, or the facts that it stands for.
    pub fn add(&mut self, rule: Rule) {
        // The engine is quicker at the intervals of a relation that may have rules. In a node they are a fixed table.
        let is_data = as_fact(&rule).is_some_and(|(atom, tick)| {
            self.program[atom.relation].kind != Kind::Derived
                || (tick.is_none()
                    && (self.node.is_some() || atom.arguments.iter().all(|term| term.as_value().is_some())))
        });
        if is_data {
            let facts = self.facts_of(&rule);
            self.program.facts.extend(facts);
        } else {
            self.program.rules.push(rule);
        }
    }

    /// Takes the facts of a run through all steps one at a time, so that only their values are kept. Earlier facts of
    /// the same form have introduced their relations, and were reported if they conflict with a kind or an arity.
    pub fn add_run_of_facts(&mut self, run: &Instance) {
        let text = &run.item.parsed.text;
        let spans = syntax::split(text);
        self.program.facts.reserve(spans.len());
        for span in spans {
            let place = run.item.origin.place(span);
            let origin = Origin { file: place.file, offset: place.span.start };
            if let Err(exceeded) = self.budget.check() {
                return self.error(Diagnostic::new(
                    Code::Limit,
                    place,
                    format!("{exceeded} while reading these facts"),
                ));
            }
            let resolved = match syntax::parse(&text[span.range()]) {
                Ok(tree) => resolve_rule(&tree, &run.names.constants, None),
                Err(error) => ResolvedRule { diagnostics: vec![error], ..ResolvedRule::default() },
            };
            for found in resolved.diagnostics {
                self.error(found.moved_to(origin));
            }
            for (mut rule, reference) in resolved.rules.into_iter().zip(&resolved.references) {
                let key = (run.names.relation(&reference.name), reference.arity.unwrap_or(0));
                let (Some(&relation), Head::Formula(head)) = (self.ids.get(&key), &mut rule.head) else { continue };
                head.visit_mut(&mut |part| {
                    if let Shape::Atom(atom) = &mut part.shape {
                        atom.relation = relation;
                    }
                });
                rule.origin = origin;
                self.add(rule);
            }
        }
    }

    /// The rules of a statement that is `@T +FACT.`, or `@T -FACT.` of a table. Their atom has the sign as one more
    /// argument. `None` for any other statement.
    pub fn changes(&mut self, instance: &Instance) -> Option<Vec<Rule>> {
        let (Statement::Rule(written), [reference @ Reference { node: None, .. }]) =
            (instance.item.statement(), &instance.rule.references[..])
        else {
            return None;
        };
        let (name, sign) = match written.prefix {
            Prefix::Add => (reference.name.clone(), ADDED),
            _ => (reference.name.strip_prefix('-')?.into(), REMOVED),
        };
        let declared = self.declared.get(&instance.names.relation(&name));
        let is_table = declared.is_some_and(|&id| self.program[id].kind == Kind::Table);
        let has_ticks = instance.rule.rules.iter().all(|rule| matches!(as_fact(rule), Some((_, Some(_)))));
        let place = instance.item.origin.place(reference.span);
        if !is_table || !has_ticks {
            if sign == REMOVED {
                return None;
            }
            let error = if is_table {
                Diagnostic::new(
                    Code::KindConflict,
                    place,
                    "a change to a table needs a constant time and constant values",
                )
            } else {
                Diagnostic::new(
                    Code::KindConflict,
                    place,
                    format!("`{name}` is not a table, so nothing can be added to it"),
                )
                .help(format!("leave out the `+`, or declare `table {name}(…).`"))
            };
            self.error(error);
            return Some(Vec::new());
        }
        let Some(relation) = self.relation(&name, reference.arity, place, instance) else { return Some(Vec::new()) };
        let mut rules = instance.rule.rules.clone();
        for rule in &mut rules {
            rule.origin = instance.item.origin;
            let Head::Formula(head) = &mut rule.head else { continue };
            head.visit_mut(&mut |part| {
                if let Shape::Atom(atom) = &mut part.shape {
                    atom.relation = relation;
                    atom.arguments.push(Term::Value(Value::Int(sign)));
                }
            });
        }
        Some(rules)
    }

    /// The facts that a rule accepted by [`as_fact`] stands for.
    pub fn facts_of(&mut self, rule: &Rule) -> Vec<Fact> {
        let mut facts = Vec::new();
        let mut picks = Picks { values: vec![0; rule.variables.len()], clock: self.program.clock.as_ref() };
        if let Err(Failure(Some(error))) = self.enumerate(rule, rule.body.conjuncts(), &mut picks, &mut facts) {
            self.error(error.moved_to(rule.origin));
            facts.clear();
        }
        facts
    }

    fn enumerate(
        &self,
        rule: &Rule,
        intervals: &[Formula],
        picks: &mut Picks<'_>,
        facts: &mut Vec<Fact>,
    ) -> Result<(), Failure> {
        let error = |code, message: String| Failure::from(Diagnostic::new(code, rule.span, message));
        let value = |term: &Term, picks: &mut Picks<'_>| {
            term.evaluate(picks).map_err(|fault| error(Code::Limit, fault.to_string()))
        };
        let Some((atom, tick)) = as_fact(rule) else { return Ok(()) };
        let relation = &self.program[atom.relation];
        if let [Formula { shape: Shape::Within(Term::Variable(each, _), low, high), .. }, rest @ ..] = intervals {
            let (Some(Value::Int(low)), Some(Value::Int(high))) = (value(low, picks)?, value(high, picks)?) else {
                return Ok(());
            };
            for pick in low..=high {
                let room = self.budget.check_room_for(size_of_val(&facts[..]));
                room.map_err(|exceeded| {
                    error(Code::Limit, format!("{exceeded} while listing these facts of `{}`", relation.name))
                })?;
                picks.values[each.index()] = pick;
                self.enumerate(rule, rest, picks, facts)?;
            }
            return Ok(());
        }
        let mut values = Vec::with_capacity(atom.arguments.len());
        for (argument, column) in atom.arguments.iter().zip(&relation.columns) {
            let Some(found) = value(argument, picks)? else { return Ok(()) };
            values.push(column.type_.fit(found.clone()).ok_or_else(|| {
                let (name, type_) = (relation.written_name(), column.type_.name());
                error(
                    Code::TypeMismatch,
                    format!("`{found}` does not fit the column `{}: {type_}` of `{name}`", column.name),
                )
            })?);
        }
        let tick = match tick.map(|tick| value(tick, picks)).transpose()? {
            Some(None) => return Ok(()),
            found => found.flatten().map(|tick| as_tick(&tick, rule.span)).transpose()?,
        };
        if relation.kind == Kind::Table && tick.is_some() {
            let sign = atom.arguments.get(relation.arity()).and_then(Term::as_value);
            values.push(sign.cloned().unwrap_or(Value::Int(ADDED)));
        }
        facts.push(Fact { relation: atom.relation, tick, values, place: rule.place() });
        Ok(())
    }
}
