//! Words for rules, formulas and facts. Formulas are quoted from their source, with the known values put in.

use hashbrown::{HashMap, HashSet};

use super::Explainer;
use super::facts::Goal;
use super::scene::Scene;
use crate::diagnostic::{Place, Sources, Span};
use crate::program::{Formula, RelationId, Shape, Term, Type};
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

impl Explainer<'_> {
    pub(super) fn show_value(&self, value: &Value, is_time: bool) -> String {
        value.as_int().filter(|_| is_time).map_or_else(|| value.to_string(), |tick| self.replay.show(tick))
    }

    pub(super) fn show_formula(&self, formula: &Formula, scene: &Scene) -> String {
        let text = self.sources.snippet(scene.origin.place(formula.span));
        let (mut replacements, mut ticks) = (Replacements::new(), HashSet::new());
        let mut replace = |span: Span, new: String| {
            if formula.span.to(span) == formula.span {
                replacements.insert(span.start - formula.span.start, (span.end - formula.span.start, new));
            }
        };
        formula.visit(&mut |part| match &part.shape {
            Shape::At(Term::Variable(tick, _), _) => drop(ticks.insert(*tick)),
            // In a template, the text has the name of a parameter.
            Shape::Atom(atom) => {
                let mut words = tokens(self.sources.snippet(scene.origin.place(part.span)));
                if let Some((_, name)) = words.find(|(token, _)| matches!(token, Token::Name(_))) {
                    let span = Span { start: part.span.start + name.start, end: part.span.start + name.end };
                    replace(span, self.replay.program[atom.relation].written_name().trim_start_matches('-').into());
                }
            }
            _ => {}
        });
        formula.visit_variables(&mut |variable, span| {
            if let Some(value) = &scene.values[variable.index()] {
                replace(span, self.show_value(value, ticks.contains(&variable)));
            }
        });
        quote(text, &replacements)
    }

    /// `_` stands for a value that is left open.
    pub(super) fn show_fact(&self, relation: RelationId, tick: Option<Tick>, values: &[Option<Value>]) -> String {
        let (program, relation) = (self.replay.program, &self.replay.program[relation]);
        let cells: Vec<String> = (values.iter().zip(&relation.columns))
            .map(|(value, column)| {
                value.as_ref().map_or("_".into(), |value| self.show_value(value, column.type_ == Type::Time))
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
