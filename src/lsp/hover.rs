//! Says what the name under the cursor is: for a relation its kind, its types and its reach in time.

use lsp_types::{Hover, HoverContents, HoverParams, MarkupContent, MarkupKind};

use super::analysis::Analysis;
use super::index::{Occurrence, Sort, Usage};
use super::{Answer, Server, vocabulary};
use crate::diagnostic::{Place, counted};
use crate::program::{Atom, Formula, Kind, Program, Reach, Relation, RelationId, Rule, Type};
use crate::syntax::lexer::{Token, tokens};

/// A line of code, and paragraphs about it.
struct Card {
    code: String,
    notes: Vec<String>,
}

impl Server {
    pub(super) fn hover(&mut self, params: HoverParams) -> Answer<Option<Hover>> {
        let (analysis, cursor) = self.workspace.cursor(&params.text_document_position_params)?;
        let Some((place, cards)) = cards(&analysis, cursor).filter(|(_, cards)| !cards.is_empty()) else {
            return Ok(None);
        };
        let formats = self.client.text_document.as_ref().and_then(|text| text.hover.as_ref()?.content_format.as_ref());
        let kind = formats.and_then(|formats| formats.first()).cloned().unwrap_or(MarkupKind::PlainText);
        let mut paragraphs = Vec::new();
        for Card { code, notes } in cards {
            paragraphs.push(if kind == MarkupKind::Markdown { format!("```tidelog\n{code}\n```") } else { code });
            paragraphs.extend(notes);
        }
        let contents = HoverContents::Markup(MarkupContent { kind, value: paragraphs.join("\n\n") });
        Ok(Some(Hover { contents, range: Some(analysis.range(place)) }))
    }
}

fn cards(analysis: &Analysis, cursor: Place) -> Option<(Place, Vec<Card>)> {
    let Some(found) = analysis.index().at(cursor) else { return word_card(analysis, cursor) };
    let mut cards = match found.symbol.sort {
        Sort::Relation => relation_cards(analysis, found.place, &found.symbol.name, found.arity),
        Sort::Variable => variable_card(analysis, found).into_iter().collect(),
        Sort::Part => vec![part_card(analysis, found)],
        _ => Vec::new(),
    };
    let definition = analysis.index().definitions(found).first().and_then(|first| analysis.statement(first.place));
    if let Some((place, parsed)) = definition.filter(|_| found.symbol.sort != Sort::Variable) {
        if cards.is_empty() {
            cards.push(Card { code: parsed.text.trim_end_matches([' ', '{']).into(), notes: Vec::new() });
        }
        cards[0].notes.extend(comment_above(analysis, place));
    }
    Some((found.place, cards))
}

/// For a word of the language, or the name of a relation in a statement that does not parse.
fn word_card(analysis: &Analysis, cursor: Place) -> Option<(Place, Vec<Card>)> {
    let (statement, parsed) = analysis.statement(cursor)?;
    let origin = crate::diagnostic::Origin { file: statement.file, offset: statement.span.start };
    let mut places = tokens(&parsed.text).map(|(token, span)| (token, origin.place(span)));
    let (token, place) = places.find(|(_, place)| place.covers(cursor) && place.span.end > cursor.span.start)?;
    let mut cards =
        if let Token::Name(name) = token { relation_cards(analysis, place, name, None) } else { Vec::new() };
    if parsed.tree.is_ok() || cards.is_empty() {
        let (form, meaning) = vocabulary::look_up(analysis.snippet(place))?;
        cards = vec![Card { code: form.to_string(), notes: vec![meaning.to_string()] }];
    }
    Some((place, cards))
}

/// The `%` lines directly above a statement.
pub fn comment_above(analysis: &Analysis, statement: Place) -> Option<String> {
    let (above, indentation) = analysis.text(statement.file)[..statement.span.start as usize].rsplit_once('\n')?;
    let comments =
        above.rsplit('\n').map_while(|line| line.trim().strip_prefix('%').filter(|rest| !rest.starts_with('*')));
    let mut lines: Vec<&str> = comments.map(str::trim).collect();
    lines.reverse();
    (indentation.trim().is_empty() && !lines.is_empty()).then(|| lines.join("\n"))
}

/// `temp(sensor, value: float)`.
pub fn signature(relation: &Relation) -> String {
    let is_named = relation.kind.is_declared();
    let columns = relation.columns.iter().map(|column| match column.type_ {
        type_ if !is_named => type_.name().to_string(),
        Type::Any => column.name.to_string(),
        type_ => format!("{}: {}", column.name, type_.name()),
    });
    let (name, columns) = (relation.written_name(), columns.collect::<Vec<_>>().join(", "));
    if columns.is_empty() { name.to_string() } else { format!("{name}({columns})") }
}

/// One card for each different thing that the name stands for: in several nodes, or in several uses of a template.
fn relation_cards(analysis: &Analysis, place: Place, written: &str, arity: Option<usize>) -> Vec<Card> {
    let mentions = analysis.checked.iter().flat_map(|checked| &checked.mentions);
    let mut names: Vec<&str> = mentions.filter(|(at, ..)| at.covers(place)).map(|(_, name, _)| &**name).collect();
    if names.is_empty() {
        names.push(written);
    }
    let mut cards: Vec<(Card, Vec<&str>)> = Vec::new();
    for (node, program) in analysis.programs() {
        let named = program.relation_ids().filter(|&id| names.contains(&&*program[id].name));
        for id in named.filter(|&id| arity.is_none_or(|arity| arity == program[id].arity())) {
            let card = relation_card(program, id, place);
            match cards.iter_mut().find(|(known, _)| known.code == card.code && known.notes == card.notes) {
                Some((_, nodes)) => nodes.extend(node),
                None => cards.push((card, node.into_iter().collect())),
            }
        }
    }
    let with_nodes = |(mut card, nodes): (Card, Vec<&str>)| {
        card.notes.extend((!nodes.is_empty()).then(|| format!("At {}.", nodes.join(", "))));
        card
    };
    cards.into_iter().map(with_nodes).collect()
}

fn relation_card(program: &Program, id: RelationId, place: Place) -> Card {
    let relation = &program[id];
    let mut kind = match relation.kind {
        Kind::Stream => "A stream: each fact holds at the tick that it carries.",
        Kind::Input => "An input: its facts are given once and always hold.",
        Kind::Table => "A table: the input adds and removes its facts, which hold in between.",
        Kind::Background => "Background: its facts always hold.",
        Kind::Undefined => "Undefined: it has no declaration and no rule without errors, so it is empty.",
        Kind::Derived | Kind::Question => "Derived: its facts last for one evaluation.",
        Kind::Recorded => "Recorded: its facts stay at the tick where they were derived.",
        Kind::Memory => "Memory: `insert` and `delete` change it from the next tick on.",
        Kind::Output => "An output: its facts are added for good.",
        Kind::Message => "A message: it holds at the step that delivers it.",
    }
    .to_string();
    if relation.guessed {
        kind += " The solver decides them.";
    }
    if let Some(extreme) = relation.keeps {
        kind += &format!(" Of those that differ only in the last column, the {} holds.", extreme.name());
    }
    let mut notes = vec![kind];
    if !relation.kind.is_background() && !program.timeless {
        let (read, derived) = (atoms(program, id, Rule::premises), atoms(program, id, Rule::conclusions));
        let here = |atoms: &[(Place, Reach)]| hull(atoms.iter().filter(|(at, _)| at.covers(place)));
        let mut say = |what: &str, reach: Option<Reach>| {
            notes.extend(reach.map(|reach| format!("{what} {}.", ticks(reach, program))))
        };
        say("Derived here", here(&derived));
        say("Read here", here(&read));
        say("The program reads it", hull(read.iter()).filter(|all| Some(*all) != here(&read)));
    }
    Card { code: signature(relation), notes }
}

fn atoms(program: &Program, id: RelationId, side: fn(&Rule) -> Vec<&Formula>) -> Vec<(Place, Reach)> {
    let mut found = Vec::new();
    for rule in &program.rules {
        let own = side(rule).into_iter().flat_map(Formula::atoms).filter(|(atom, ..)| atom.relation == id);
        found.extend(own.map(|(atom, span, _)| (rule.origin.place(span), atom.reach)));
    }
    found
}

fn hull<'a>(atoms: impl Iterator<Item = &'a (Place, Reach)>) -> Option<Reach> {
    let wider = |a: Reach, b: Reach| Reach { from: a.from.min(b.from), to: a.to.max(b.to) };
    atoms.map(|(_, reach)| *reach).filter(|reach| !reach.is_empty()).reduce(wider)
}

fn ticks(reach: Reach, program: &Program) -> String {
    let end = |distance: i128| match distance {
        0 => "the evaluation tick".to_string(),
        _ => format!("{} {}", length(distance.unsigned_abs(), program), if distance < 0 { "back" } else { "ahead" }),
    };
    match (reach.earliest(), reach.latest()) {
        (None, None) => "at any tick".into(),
        (None, Some(last)) => format!("at any tick up to {}", end(last)),
        (Some(first), None) => format!("at any tick from {} on", end(first)),
        (Some(first), Some(last)) if first == last => format!("at {}", end(first)),
        (Some(first), Some(last)) => format!("from {} to {}", end(first), end(last)),
    }
}

/// With a clock, as a duration in the largest unit that divides it.
fn length(ticks: u128, program: &Program) -> String {
    let nanoseconds = program.clock.as_ref().and_then(|clock| clock.tick_nanoseconds().checked_mul(ticks as i128));
    let in_unit = |unit: &str| {
        let (total, size) = (nanoseconds?, crate::syntax::lexer::duration_nanoseconds(&format!("1{unit}"))?);
        (total % size == 0).then(|| format!("{}{unit}", total / size))
    };
    ["d", "h", "min", "s", "ms"].into_iter().find_map(in_unit).unwrap_or_else(|| counted(ticks as usize, "tick"))
}

/// The column that gives the variable its values, a typed one if possible.
fn variable_card(analysis: &Analysis, found: &Occurrence) -> Option<Card> {
    let (statement, _) = analysis.statement(found.place)?;
    let mut sources = Vec::new();
    for (_, program) in analysis.programs() {
        for rule in program.rules.iter().filter(|rule| statement.covers(rule.place())) {
            for (Atom { relation, arguments, .. }, ..) in rule.premises().into_iter().flat_map(Formula::atoms) {
                let is_it = |id: crate::program::VariableId| rule.variables[id.index()].name == found.symbol.name;
                let own = arguments.iter().enumerate().filter(|(_, term)| term.as_variable().is_some_and(is_it));
                sources.extend(own.map(|(at, _)| (&program[*relation], at)));
            }
        }
    }
    let (relation, at) = sources.into_iter().min_by_key(|(relation, at)| relation.columns[*at].type_ == Type::Any)?;
    let code = format!("{}: {}", found.symbol.name, relation.columns[at].type_.name());
    Some(Card { code, notes: vec![format!("Column {} of `{}`.", at + 1, signature(relation))] })
}

fn part_card(analysis: &Analysis, found: &Occurrence) -> Card {
    let same = analysis.index().same_as(found);
    let uses = counted(same.iter().filter(|other| other.usage == Usage::Read).count(), "use");
    let note = match same.iter().find(|other| other.usage == Usage::Declared) {
        Some(equation) => {
            format!("A part with {uses}; its equation is on line {}.", analysis.range(equation.place).start.line + 1)
        }
        None => format!("An open part with {uses}: it stands for any word, the same each time."),
    };
    Card { code: found.symbol.name.to_string(), notes: vec![note] }
}
