//! Words for rules, formulas and facts. Formulas are quoted from their source, with the known values put in.

use hashbrown::{HashMap, HashSet};

use super::facts::Goal;
use super::scene::Scene;
use super::{Explainer, Replay};
use crate::diagnostic::{Place, Sources, Span};
use crate::program::{Formula, Question, RelationId, Shape, Type, VariableId};
use crate::syntax::lexer::{Token, tokens};
use crate::value::{Tick, Value};

const LONGEST_QUOTE: usize = 400;

/// By where it starts in the quoted text: where a piece ends, and what replaces it.
type Replacements = HashMap<u32, (u32, String)>;

/// `text` on one line and without comments.
fn quote(text: &str, replacements: &Replacements) -> String {
    let (mut quoted, mut done) = (String::new(), 0);
    for (_, span) in tokens(text) {
        if span.start < done {
            continue;
        }
        if quoted.len() > LONGEST_QUOTE {
            return quoted + " …";
        }
        if span.start > done {
            quoted.push(' ');
        }
        let (end, piece) =
            replacements.get(&span.start).map_or((span.end, &text[span.range()]), |(end, new)| (*end, new));
        quoted += piece;
        done = end;
    }
    quoted
}

/// `file:line: rule.`
pub fn cite(place: Place, sources: &Sources) -> String {
    format!("{}: {}.", sources.location(place), quote(sources.snippet(place), &Replacements::new()))
}

fn show_value(replay: Replay<'_>, value: &Value, is_time: bool) -> String {
    value.as_int().filter(|_| is_time).map_or_else(|| value.to_string(), |tick| replay.show(tick))
}

/// The variables that stand after an `@`.
fn tick_variables(formula: &Formula) -> HashSet<VariableId> {
    let mut ticks = HashSet::new();
    formula.visit(&mut |part| {
        if let Shape::At(tick, _) = &part.shape {
            ticks.extend(tick.as_variable());
        }
    });
    ticks
}

/// One row of the reply to a question, as `X = 1, Y = a`.
pub fn show_bindings(replay: Replay<'_>, question: &Question, row: &[Value]) -> String {
    let ticks = tick_variables(&question.body);
    let binding = |(column, value): (&VariableId, &Value)| {
        format!("{} = {}", question.variables[column.index()].name, show_value(replay, value, ticks.contains(column)))
    };
    question.columns.iter().zip(row).map(binding).collect::<Vec<_>>().join(", ")
}

impl Explainer<'_> {
    pub(super) fn show_formula(&self, formula: &Formula, scene: &Scene) -> String {
        let text = self.sources.snippet(scene.origin.place(formula.span));
        let (mut replacements, ticks) = (Replacements::new(), tick_variables(formula));
        let mut replace = |span: Span, new: String| {
            if formula.span.to(span) == formula.span && !span.is_empty() {
                replacements.insert(span.start - formula.span.start, (span.end - formula.span.start, new));
            }
        };
        // In a template, the text has the names of parameters.
        for (atom, span, _) in formula.atoms() {
            let mut words = tokens(self.sources.snippet(scene.origin.place(span)));
            if let Some((_, name)) = words.find(|(token, _)| matches!(token, Token::Name(_))) {
                let span = Span { start: span.start + name.start, end: span.start + name.end };
                replace(span, self.replay.program[atom.relation].written_name().trim_start_matches('-').into());
            }
        }
        formula.visit_variables(&mut |variable, span| {
            if let Some(value) = &scene.values[variable.index()] {
                replace(span, show_value(self.replay, value, ticks.contains(&variable)));
            }
        });
        let quoted = quote(text, &replacements);
        // The checker puts a question in parentheses, the second on a line of its own.
        let question =
            quoted.strip_prefix('(').and_then(|rest| rest.strip_suffix(" )")).filter(|_| text.ends_with("\n)"));
        question.map_or_else(|| quoted.clone(), String::from)
    }

    /// `_` stands for a value that is left open.
    pub(super) fn show_fact(&self, relation: RelationId, tick: Option<Tick>, values: &[Option<Value>]) -> String {
        let (program, relation) = (self.replay.program, &self.replay.program[relation]);
        let cells: Vec<String> = (values.iter().zip(&relation.columns))
            .map(|(value, column)| {
                value.as_ref().map_or("_".into(), |value| show_value(self.replay, value, column.type_ == Type::Time))
            })
            .collect();
        let name = relation.written_name();
        let atom = if cells.is_empty() { name.to_string() } else { format!("{name}({})", cells.join(",")) };
        match tick.filter(|_| !program.timeless && !relation.kind.is_background()) {
            Some(tick) => format!("@{} {atom}", self.replay.show(tick)),
            None => atom,
        }
    }

    pub(super) fn show_goal(&self, goal: &Goal) -> String {
        self.show_fact(goal.relation, Some(goal.tick), &goal.values)
    }
}
