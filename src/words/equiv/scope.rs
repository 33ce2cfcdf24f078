//! What two programs are compared on: the facts that their streams and inputs may have.

use std::collections::BTreeSet;

use super::{Pair, constants};
use crate::budget::Budget;
use crate::program::{Formula, Kind, Program, Relation, RelationId};
use crate::value::{Clock, Value};
use crate::words::explorer::Input;
use crate::words::{NoResult, Result};

/// A stream or an input, as each program knows it. An input may be missing from one.
type Source = [Option<RelationId>; 2];

/// A fact over the domain.
pub(super) struct Fact {
    source: Source,
    /// As the columns of each program hold them.
    values: [Vec<Value>; 2],
}

impl Fact {
    fn side(&self) -> usize {
        usize::from(self.source[0].is_none())
    }

    pub fn values(&self) -> &[Value] {
        &self.values[self.side()]
    }
}

pub struct Scope<'a> {
    pub(super) programs: Pair<'a>,
    domain: &'a [Value],
    /// The streams, and then the inputs that range over the domain.
    sources: Vec<Source>,
    /// In the order of their sources, without those that neither program reads or shows.
    pub(super) facts: Vec<Fact>,
}

impl<'a> Scope<'a> {
    pub fn new(programs: Pair<'a>, domain: &'a [Value], budget: &Budget) -> Result<Scope<'a>> {
        let mut scope = Scope { programs, domain, sources: Vec::new(), facts: Vec::new() };
        scope.compare_timelines()?;
        scope.sources = [scope.streams()?, scope.open_inputs()?].concat();
        for source in scope.sources.clone() {
            let facts = scope.facts_of(source, budget)?;
            if scope.is_read(source) {
                scope.facts.extend(facts);
            }
        }
        Ok(scope)
    }

    fn file(&self, side: usize) -> &str {
        self.programs[side].1.name(Default::default())
    }

    fn declarations(&self, source: Source) -> impl Iterator<Item = &'a Relation> + use<'a> {
        self.programs.into_iter().zip(source).filter_map(|((program, _), id)| Some(&program[id?]))
    }

    pub(super) fn relation(&self, fact: &Fact) -> &'a Relation {
        self.declarations(fact.source).next().expect("some program has the relation")
    }

    /// The facts at these positions, for one of the programs.
    pub(super) fn input(&self, positions: &[usize], side: usize) -> Input {
        let facts = positions.iter().map(|&position| &self.facts[position]);
        facts.filter_map(|fact| Some((fact.source[side]?, fact.values[side].clone()))).collect()
    }

    fn compare_timelines(&self) -> Result<()> {
        if let Some(side) = (0..2).find(|&side| self.programs[side].0.timeline.is_some()) {
            return Err(NoResult::Error(format!(
                "`{}` has a `#timeline`, but programs are compared on streams of every length",
                self.file(side)
            )));
        }
        let (first, second) = (self.file(0), self.file(1));
        let same_zone = |one: &Clock, other: &Clock| one.zone().iana_name() == other.zone().iana_name();
        let cause = match self.programs.map(|(program, _)| program.clock.as_ref()) {
            [Some(_), None] => format!("`{first}` has a `#clock` and `{second}` has none"),
            [None, Some(_)] => format!("`{second}` has a `#clock` and `{first}` has none"),
            [Some(one), Some(other)] if one.tick_nanoseconds() != other.tick_nanoseconds() => {
                format!("the ticks of `{first}` and `{second}` are not equally long")
            }
            [Some(one), Some(other)] if !same_zone(one, other) => {
                format!("`{first}` and `{second}` are in different zones")
            }
            _ => return Ok(()),
        };
        Err(NoResult::Error(format!("the clocks differ: {cause}")))
    }

    /// The relation of one program, with that of the same name and arity in the other.
    fn source(&self, side: usize, id: RelationId) -> Source {
        let relation = &self.programs[side].0[id];
        self.programs.map(|(program, _)| program.find(&relation.name, relation.arity()))
    }

    fn streams(&self) -> Result<Vec<Source>> {
        let mut streams = Vec::new();
        for side in [1, 0] {
            let program = self.programs[side].0;
            for id in program.relation_ids().filter(|&id| program[id].kind == Kind::Stream) {
                let source = self.source(side, id);
                if self.declarations(source).filter(|relation| relation.kind == Kind::Stream).count() < 2 {
                    let (name, arity) = (&program[id].name, program[id].arity());
                    let (own, other) = (self.file(side), self.file(1 - side));
                    return Err(NoResult::Error(format!(
                        "the streams differ: `{own}` has `{name}/{arity}` and `{other}` has not"
                    )));
                }
                streams.extend((side == 0).then_some(source));
            }
        }
        Ok(streams)
    }

    /// The inputs that are read, and to which some program gives no facts.
    fn open_inputs(&self) -> Result<Vec<Source>> {
        let mut inputs = Vec::new();
        for (side, (program, _)) in self.programs.into_iter().enumerate() {
            for id in program.relation_ids().filter(|&id| program[id].kind == Kind::Input) {
                let source = self.source(side, id);
                let has_facts = program.facts.iter().any(|fact| fact.relation == id);
                if has_facts || inputs.contains(&source) || !self.is_read(source) {
                    continue;
                }
                if let Some(other) = self.declarations(source).find(|relation| relation.kind != Kind::Input) {
                    let (name, arity, kind) = (&other.name, other.arity(), other.kind.describe());
                    let (own, other) = (self.file(side), self.file(1 - side));
                    return Err(NoResult::Error(format!(
                        "the inputs differ: `{name}/{arity}` is an input in `{own}` and {kind} in `{other}`"
                    )));
                }
                inputs.push(source);
            }
        }
        Ok(inputs)
    }

    fn is_read(&self, source: Source) -> bool {
        self.programs.into_iter().zip(source).any(|((program, _), id)| id.is_some_and(|id| is_read(program, id)))
    }

    fn facts_of(&self, source: Source, budget: &Budget) -> Result<Vec<Fact>> {
        let declarations: Vec<&Relation> = self.declarations(source).collect();
        let sides = [declarations[0], declarations[declarations.len() - 1]];
        let mut rows = vec![[Vec::new(), Vec::new()]];
        for (column, declared) in sides[0].columns.iter().enumerate() {
            let fit = |side: usize, value: &Value| sides[side].columns[column].type_.fit(value.clone());
            let values: Vec<[Value; 2]> =
                self.domain.iter().filter_map(|value| Some([fit(0, value)?, fit(1, value)?])).collect();
            if values.is_empty() {
                let (name, column) = (&sides[0].name, &declared.name);
                let kind = if sides[0].kind == Kind::Stream { "stream" } else { "input" };
                return Err(NoResult::Error(match self.domain {
                    [] => format!("the {kind} `{name}` has columns, so give the values to try, as in `--domain a,b`"),
                    _ => format!("no value of the domain fits the column `{column}` of `{name}` in both programs"),
                }));
            }
            budget.check_room_for(rows.len().saturating_mul(values.len()).saturating_mul(2 * size_of::<Fact>()))?;
            let longer = |row: &[Vec<Value>; 2], value: &[Value; 2]| {
                [0, 1].map(|side| [&row[side], &value[side..=side]].concat())
            };
            rows = rows.iter().flat_map(|row| values.iter().map(move |value| longer(row, value))).collect();
        }
        Ok(rows.into_iter().map(|values| Fact { source, values }).collect())
    }

    fn shown(&self) -> BTreeSet<String> {
        let of = |program: &'a Program| program.shown.iter().map(|shown| signature(&program[shown.relation]));
        self.programs.into_iter().flat_map(|(program, _)| of(program)).collect()
    }

    /// What a verdict of `equivalent` covers, one sentence a line.
    pub fn describe(&self) -> Vec<String> {
        let listed = |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
        let mut lines = vec![
            format!("Relations compared: {}.", listed(self.shown().into_iter().collect())),
            format!("Domain: {}.", listed(self.domain.iter().map(Value::to_string).collect())),
        ];
        let relations = self.sources.iter().filter_map(|&source| self.declarations(source).next());
        let inputs: Vec<String> = relations.filter(|relation| relation.kind == Kind::Input).map(signature).collect();
        if !inputs.is_empty() {
            lines.push(format!("Inputs with any facts over the domain: {}.", listed(inputs)));
        }
        lines.push("Streams start at tick 0, and have any length.".into());
        lines
    }

    /// Why a verdict of `equivalent` may mean less than it seems to.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.shown().is_empty() {
            warnings.push("neither program shows a relation, so nothing is compared".to_string());
        }
        let mut named = Vec::new();
        for (side, (program, sources)) in self.programs.into_iter().enumerate() {
            let fed = self.sources.iter().filter_map(|source| source[side]);
            for (value, place) in constants::compared_with(program, fed) {
                let is_same =
                    |own: &Value| own == value || own.as_number().is_some_and(|own| Some(own) == value.as_number());
                if !self.domain.iter().any(is_same) && !named.contains(&value) {
                    named.push(value);
                    let location = sources.location(place);
                    warnings.push(format!("{location}: the rule compares with `{value}`, which is not in the domain"));
                }
            }
        }
        warnings
    }
}

fn signature(relation: &Relation) -> String {
    format!("{}/{}", relation.written_name(), relation.arity())
}

fn is_read(program: &Program, relation: RelationId) -> bool {
    let reads = |part: &Formula| part.as_atom().is_some_and(|atom| atom.relation == relation);
    program.shown.iter().any(|shown| shown.relation == relation)
        || program.rules.iter().flat_map(|rule| rule.premises()).any(|premise| premise.any(&reads))
}
