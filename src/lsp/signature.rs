//! Signature help: the columns of the relation, or the parameters of the function or template, around the cursor.
//!
//! The statement that is being typed rarely parses, so the call is found from its tokens.

use lsp_types::{
    Documentation, ParameterInformation, ParameterLabel, SignatureHelp, SignatureHelpParams, SignatureInformation,
};

use super::analysis::Analysis;
use super::completion::library_templates;
use super::hover::{comment_above, signature};
use super::index::{Occurrence, Scope, Sort, Usage};
use super::{Answer, Server, vocabulary};
use crate::diagnostic::{Place, Span};
use crate::syntax::lexer::{Token, tokens};

/// What stands before an opening parenthesis.
#[derive(Clone, Copy)]
enum Callee<'a> {
    Relation(&'a str),
    /// With its `#`.
    Function(&'a str),
    Template {
        module: Option<&'a str>,
        name: &'a str,
    },
}

/// A bracket that is open at the cursor.
struct Bracket<'a> {
    /// `None` for a tuple, a compound, a window and the like.
    callee: Option<Callee<'a>>,
    /// Which argument the cursor is in, from 0.
    argument: usize,
    /// The column that this argument names.
    column: Option<&'a str>,
}

struct Signature {
    /// `name(first, second)`.
    label: String,
    note: Option<String>,
}

impl Server {
    pub(super) fn signature_help(&mut self, params: SignatureHelpParams) -> Answer<Option<SignatureHelp>> {
        let (analysis, cursor) = self.workspace.cursor(&params.text_document_position_params)?;
        let Some((statement, _)) = analysis.statement(cursor) else { return Ok(None) };
        let typed = &analysis.text(cursor.file)[statement.span.start as usize..cursor.span.start as usize];
        let innermost = open_brackets(typed).into_iter().rev().find_map(|open| Some((open.callee?, open)));
        let Some((callee, Bracket { mut argument, column, .. })) = innermost else { return Ok(None) };

        let mut signatures = signatures(&analysis, callee, statement);
        signatures.sort_by_key(|signature| parameters(&signature.label).len());
        if let (Some(column), [declared]) = (column, &signatures[..]) {
            let (label, spans) = (&declared.label, parameters(&declared.label));
            let is_named = |span: &Span| label[span.range()].split(':').next() == Some(column);
            argument = spans.iter().position(is_named).unwrap_or(spans.len());
        }
        let labels = self.labels();
        let signatures: Vec<_> = signatures.into_iter().map(|found| found.describe(argument, labels)).collect();
        if signatures.is_empty() {
            return Ok(None);
        }
        // Of several arities, the least that has room for the argument.
        let active = signatures.iter().position(|found| found.active_parameter.is_some());
        let active = active.unwrap_or(signatures.len() - 1);
        let active_parameter = signatures[active].active_parameter.or(Some(argument as u32));
        Ok(Some(SignatureHelp { signatures, active_signature: Some(active as u32), active_parameter }))
    }

    fn labels(&self) -> Labels {
        let help = self.client.text_document.as_ref().and_then(|text| text.signature_help.as_ref());
        let parameters = help.and_then(|help| help.signature_information.as_ref()?.parameter_information.as_ref());
        match parameters.and_then(|parameters| parameters.label_offset_support) {
            Some(true) => Labels::Offsets,
            _ => Labels::Text,
        }
    }
}

/// How the client wants a parameter pointed out in a signature.
#[derive(Clone, Copy)]
enum Labels {
    Offsets,
    Text,
}

impl Signature {
    fn describe(self, argument: usize, labels: Labels) -> SignatureInformation {
        let Signature { label, note } = self;
        let spans = parameters(&label);
        let active = match spans.last() {
            Some(last) if &label[last.range()] == "…" => Some(argument.min(spans.len() - 1)),
            _ => Some(argument).filter(|&argument| argument < spans.len()),
        };
        let units = |offset: u32| label[..offset as usize].encode_utf16().count() as u32;
        let parameter = |span: &Span| ParameterInformation {
            label: match labels {
                Labels::Offsets => ParameterLabel::LabelOffsets([units(span.start), units(span.end)]),
                Labels::Text => ParameterLabel::Simple(label[span.range()].into()),
            },
            documentation: None,
        };
        SignatureInformation {
            parameters: Some(spans.iter().map(parameter).collect()),
            active_parameter: active.map(|active| active as u32),
            documentation: note.map(Documentation::String),
            label,
        }
    }
}

/// The brackets that are open at the end of `typed`, the start of a statement. The outermost comes first.
fn open_brackets(typed: &str) -> Vec<Bracket<'_>> {
    use Token::{Aggregator, Hash, Name, Ranking};
    let (mut open, mut before) = (Vec::<Bracket<'_>>::new(), Vec::new());
    let mut previous = "";
    for (token, span) in tokens(typed) {
        match (token, open.last_mut()) {
            (Token::OpenParen, _) => {
                let is_in_term = open.iter().any(|bracket| bracket.callee.is_some());
                let callee = match before[..] {
                    [Name("stream" | "input" | "table" | "message" | "template"), Name(_)] => None,
                    [Name("use"), Name(name)] => Some(Callee::Template { module: None, name }),
                    [Name("use"), Name(module), _, Name(name)] => Some(Callee::Template { module: Some(module), name }),
                    [.., Hash(_) | Aggregator(_) | Ranking(_)] => Some(Callee::Function(previous)),
                    [.., Name(name)] if !is_in_term => Some(Callee::Relation(name)),
                    _ => None,
                };
                open.push(Bracket { callee, argument: 0, column: None });
            }
            (Token::Comma, Some(bracket)) => (bracket.argument, bracket.column) = (bracket.argument + 1, None),
            (Token::Colon, Some(bracket)) => bracket.column = Some(previous),
            (Token::Semicolon, Some(bracket)) => bracket.argument = 0,
            (Token::Dot, _) => open.clear(),
            _ if token.opens_bracket() => open.push(Bracket { callee: None, argument: 0, column: None }),
            _ if token.closes_bracket() => _ = open.pop(),
            _ => {}
        }
        before.push(token);
        previous = &typed[span.range()];
    }
    open
}

/// The arguments between the first pair of parentheses in `text`, or those of the first alternative of a pool.
fn parameters(text: &str) -> Vec<Span> {
    let (mut found, mut current, mut depth) = (Vec::new(), None::<Span>, 0);
    for (token, span) in tokens(text).skip_while(|(token, _)| *token != Token::OpenParen).skip(1) {
        if depth == 0 && matches!(token, Token::Comma | Token::Semicolon | Token::CloseParen) {
            found.extend(current.take());
            if token != Token::Comma {
                break;
            }
            continue;
        }
        depth += i32::from(token.opens_bracket()) - i32::from(token.closes_bracket());
        current = Some(current.map_or(span, |start| start.to(span)));
    }
    found
}

fn signatures(analysis: &Analysis, callee: Callee<'_>, statement: Place) -> Vec<Signature> {
    match callee {
        Callee::Function(name) => {
            let forms =
                vocabulary::all().filter(|(form, _)| form.split_once('(').is_some_and(|(word, _)| word == name));
            forms
                .map(|(form, meaning)| Signature { label: form.to_string(), note: Some(meaning.to_string()) })
                .collect()
        }
        Callee::Template { module: Some(module), name } => {
            let wanted = format!("{module}::{name}");
            let templates = library_templates().into_iter().filter(|(name, _)| *name == wanted);
            templates.map(|(_, head)| Signature { label: with_arguments(&wanted, head), note: None }).collect()
        }
        Callee::Template { module: None, name } => defined(analysis, Sort::Template, name, Scope::Global, statement),
        Callee::Relation(name) => {
            defined(analysis, Sort::Relation, name, analysis.index().scope_at(statement), statement)
        }
    }
}

/// For each arity of the name, its declaration or else its first head. The statement that is being typed does not count.
fn defined(analysis: &Analysis, sort: Sort, name: &str, scope: Scope, typed: Place) -> Vec<Signature> {
    let is_it = |found: &&Occurrence| {
        let symbol = &found.symbol;
        symbol.sort == sort && &*symbol.name == name && symbol.scope == scope && !typed.covers(found.place)
    };
    let mut definitions: Vec<_> = analysis.index().occurrences.iter().filter(is_it).collect();
    definitions.retain(|found| found.usage != Usage::Read && found.arity != Some(0));
    definitions.sort_by_key(|found| (found.arity, std::cmp::Reverse(found.usage)));
    definitions.dedup_by_key(|found| found.arity);
    let describe = |found: &Occurrence| Signature {
        label: label(analysis, found),
        note: analysis.statement(found.place).and_then(|(statement, _)| comment_above(analysis, statement)),
    };
    definitions.into_iter().map(describe).collect()
}

fn label(analysis: &Analysis, definition: &Occurrence) -> String {
    let name = &*definition.symbol.name;
    if definition.usage == Usage::Declared && definition.symbol.scope == Scope::Global {
        let mut relations = analysis.programs().into_iter().flat_map(|(_, program)| &program.relations);
        if let Some(declared) = relations.find(|it| &*it.name == name && Some(it.arity()) == definition.arity) {
            return signature(declared);
        }
    }
    let rest = &analysis.text(definition.place.file)[definition.place.span.end as usize..];
    if rest.trim_start().starts_with('(') {
        return with_arguments(name, rest);
    }
    // A parameter or an argument of a template has only an arity.
    let columns: Vec<String> = (1..=definition.arity.unwrap_or(0)).map(|column| format!("c{column}")).collect();
    format!("{name}({})", columns.join(", "))
}

/// `name`, with the first list of arguments in `text`.
fn with_arguments(name: &str, text: &str) -> String {
    let arguments: Vec<&str> = parameters(text).into_iter().map(|span| &text[span.range()]).collect();
    format!("{name}({})", arguments.join(", "))
}
