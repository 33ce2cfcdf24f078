//! Offers the words that can stand at the cursor.
//!
//! The statement that is being typed rarely parses, so the context comes from its tokens.

use hashbrown::{HashMap, HashSet};
use lsp_types::{CompletionItem, CompletionItemKind, CompletionParams, CompletionTextEdit, TextEdit};

use super::analysis::Analysis;
use super::hover::signature;
use super::index::{Occurrence, Scope, Sort, Usage};
use super::vocabulary::{self, CLAIMS, DECLARATIONS, Entry, FORMULAS, STATEMENTS, WINDOWS};
use super::{Answer, Server};
use crate::diagnostic::{Code, Place, Severity, Span};
use crate::program::{Kind, Type};
use crate::syntax::ast::{Block, Statement};
use crate::syntax::lexer::{Token, tokens, tokens_and_comments};
use crate::value::CalendarUnit;
use crate::{stdlib, syntax};

impl Server {
    pub(super) fn completion(&mut self, params: CompletionParams) -> Answer<Vec<CompletionItem>> {
        let (analysis, cursor) = self.workspace.cursor(&params.text_document_position)?;
        let Some(context) = Context::new(&analysis, cursor) else { return Ok(Vec::new()) };
        let (range, mut items, mut seen) = (analysis.range(context.word), context.items(), HashSet::new());
        let wants_hash = analysis.snippet(context.word).starts_with('#');
        items.retain(|item| {
            (!wants_hash || item.label.starts_with('#')) && seen.insert((item.label.clone(), item.detail.clone()))
        });
        for item in &mut items {
            item.text_edit = Some(CompletionTextEdit::Edit(TextEdit::new(range, item.label.clone())));
        }
        Ok(items)
    }
}

struct Context<'a> {
    analysis: &'a Analysis,
    /// What has been typed of the word.
    word: Place,
    /// The tokens of the statement before that word.
    before: Vec<Token<'a>>,
}

fn item(label: &str, kind: CompletionItemKind, detail: Option<String>) -> CompletionItem {
    CompletionItem { label: label.into(), kind: Some(kind), detail, ..Default::default() }
}

fn plain<'a>(labels: impl IntoIterator<Item = &'a str>, kind: CompletionItemKind) -> Vec<CompletionItem> {
    labels.into_iter().map(|label| item(label, kind, None)).collect()
}

fn described(entries: &[Entry]) -> Vec<CompletionItem> {
    let describe = |entry: &Entry| CompletionItem {
        documentation: Some(lsp_types::Documentation::String(entry.1.into())),
        ..item(vocabulary::word(entry), CompletionItemKind::KEYWORD, Some(entry.0.into()))
    };
    entries.iter().map(describe).collect()
}

impl<'a> Context<'a> {
    /// `None` in a comment or in quotes.
    fn new(analysis: &'a Analysis, cursor: Place) -> Option<Context<'a>> {
        let from = analysis.statement(cursor).map_or(0, |(statement, _)| statement.span.start as usize);
        let text = &analysis.text(cursor.file)[from..cursor.span.start as usize];
        match tokens_and_comments(text).last().map(|(token, span)| (token, &text[span.start as usize..])) {
            Some((Token::Comment, rest)) if !rest.starts_with("%*") && !rest.contains(['\n', '\r']) => return None,
            Some((Token::Invalid, rest)) if rest.starts_with("%*") => return None,
            Some((Token::OpenText, _)) => return None,
            _ => {}
        }
        // A code has hyphens, and a template may have its module before it.
        let joiner = match tokens(text).next() {
            Some((Token::Hash("allow"), _)) => '-',
            Some((Token::Name("use"), _)) => ':',
            _ => '#',
        };
        let head =
            text.trim_end_matches(|next: char| next.is_alphanumeric() || ['_', '\'', '#', joiner].contains(&next));
        let mut before: Vec<Token<'a>> = tokens(head).map(|(token, _)| token).collect();
        let opens_block = matches!(before[..], [Token::Name("node" | "template" | "test"), .., Token::OpenBrace]);
        if opens_block || matches!(before[..], [.., Token::Dot] | [Token::CloseBrace]) {
            before.clear();
        }
        Some(Context {
            analysis,
            word: Place { span: Span::new(from + head.len(), from + text.len()), ..cursor },
            before,
        })
    }

    fn items(&self) -> Vec<CompletionItem> {
        use Token::{Colon, Hash, Name};
        if self.analysis.checked.is_none() {
            return [self.named(&[Sort::Part, Sort::Text]), plain(["alphabet", "#file"], CompletionItemKind::KEYWORD)]
                .concat();
        }
        let bracket = self.before.iter().rposition(|token| matches!(token, Token::OpenBracket | Token::CloseBracket));
        if let Some([Token::OpenBracket, window @ ..]) = bracket.map(|at| &self.before[at..]) {
            return self.in_window(window);
        }
        match self.before[..] {
            [] => [described(STATEMENTS), self.relations(|_| true)].concat(),
            [Hash("allow")] => {
                let warnings = Code::ALL.iter().filter(|code| code.severity() == Severity::Warning);
                plain(warnings.map(|code| code.name()), CompletionItemKind::ENUM_MEMBER)
            }
            [Name("use")] => {
                let library = library_templates()
                    .into_iter()
                    .map(|(name, head)| item(&name, CompletionItemKind::CLASS, Some(head.into())));
                self.named(&[Sort::Template]).into_iter().chain(library).collect()
            }
            [Name("send"), .., Name("to")] => [self.named(&[Sort::Node]), self.variables()].concat(),
            [Name("stream" | "input" | "table" | "message") | Hash("show"), Name(_), .., Colon] => {
                plain(Type::ALL.map(Type::name), CompletionItemKind::TYPE_PARAMETER)
            }
            [Name("stream" | "input" | "table"), Name(_), ..] => {
                [described(DECLARATIONS), described(FORMULAS)].concat()
            }
            [Name("never" | "eventually"), Token::Text(_), .., Token::DoubleColon] => self.relations(|kind| {
                matches!(kind, None | Some(Kind::Memory | Kind::Output | Kind::Input | Kind::Background))
            }),
            [Name("never" | "eventually"), Token::Text(_), ..] => {
                let tables = self.relations(|kind| matches!(kind, None | Some(Kind::Background)));
                let values = self.named(&[Sort::Constant, Sort::Node]);
                [self.variables(), tables, values, described(CLAIMS), described(FORMULAS)].concat()
            }
            [Hash("show")] => self.relations(|_| true),
            [Hash("least" | "greatest")] => self.relations(|kind| !kind.is_some_and(Kind::is_declared)),
            _ => {
                let values = self.named(&[Sort::Constant, Sort::Node]);
                [self.columns_to_name(), self.variables(), self.relations(|_| true), values, described(FORMULAS)]
                    .concat()
            }
        }
    }

    fn in_window(&self, window: &[Token<'_>]) -> Vec<CompletionItem> {
        match window {
            [.., Token::Name("of")] => self.relations(|kind| kind == Some(Kind::Stream)),
            [.., Token::Name("this" | "previous")] => {
                plain(CalendarUnit::ALL.map(CalendarUnit::name), CompletionItemKind::UNIT)
            }
            [Token::Name("each")] => {
                let units = plain(CalendarUnit::ALL.map(CalendarUnit::name), CompletionItemKind::UNIT);
                [units, self.named(&[Sort::Constant])].concat()
            }
            [_, _, Token::Name("of"), Token::Name(stream), Token::Name("by"), ..] => {
                plain(self.columns(stream), CompletionItemKind::FIELD)
            }
            [Token::Name(_)] => self.named(&[Sort::Constant]),
            _ => described(WINDOWS),
        }
    }

    /// The columns that the declaration of a relation names.
    fn columns(&self, relation: &str) -> Vec<&'a str> {
        let (analysis, scope) = (self.analysis, Scope::Of(relation.into()));
        let is_own = |found: &&Occurrence| found.symbol.sort == Sort::Column && found.symbol.scope == scope;
        let is_declaration = |found: &&Occurrence| {
            analysis
                .statement(found.place)
                .is_some_and(|(_, parsed)| matches!(parsed.tree, Ok(Statement::Declaration(_))))
        };
        analysis
            .index()
            .occurrences
            .iter()
            .filter(is_own)
            .filter(is_declaration)
            .map(|found| &*found.symbol.name)
            .collect()
    }

    /// At the start of an argument in a body: the columns that are still to be named, unless the atom names none.
    fn columns_to_name(&self) -> Vec<CompletionItem> {
        let mut depth = 0;
        let opener = self.before.iter().rposition(|token| {
            depth += i32::from(token.closes_bracket()) - i32::from(token.opens_bracket());
            depth < 0
        });
        let (outside, inside) = self.before.split_at(opener.unwrap_or(0));
        let ([.., Token::Name(relation)], [Token::OpenParen] | [Token::OpenParen, _, Token::Colon, .., Token::Comma]) =
            (outside, inside)
        else {
            return Vec::new();
        };
        let mut columns = if outside.contains(&Token::If) { self.columns(relation) } else { Vec::new() };
        columns.retain(|column| !inside.windows(2).any(|pair| pair == [Token::Name(column), Token::Colon]));
        columns.into_iter().map(|column| item(&format!("{column}:"), CompletionItemKind::FIELD, None)).collect()
    }

    fn variables(&self) -> Vec<CompletionItem> {
        let names =
            self.before.iter().filter_map(|token| if let Token::Variable(name) = token { Some(*name) } else { None });
        plain(names, CompletionItemKind::VARIABLE)
    }

    /// The names of these sorts that are declared or, for parts, used.
    fn named(&self, sorts: &[Sort]) -> Vec<CompletionItem> {
        let index = self.analysis.index();
        let scopes = [Scope::Global, index.scope_at(self.word)];
        let visible = index.occurrences.iter().filter(|found| {
            (found.usage == Usage::Declared || found.symbol.sort == Sort::Part)
                && sorts.contains(&found.symbol.sort)
                && scopes.contains(&found.symbol.scope)
                && found.place != self.word
        });
        plain(visible.map(|found| &*found.symbol.name), CompletionItemKind::CONSTANT)
    }

    fn relations(&self, is_wanted: impl Fn(Option<Kind>) -> bool) -> Vec<CompletionItem> {
        let (index, programs) = (self.analysis.index(), self.analysis.programs());
        let scope = index.scope_at(self.word);
        let checked = programs.iter().flat_map(|(_, program)| &program.relations).filter(|_| scope == Scope::Global);
        let checked: HashMap<_, _> =
            checked.map(|relation| ((&*relation.name, Some(relation.arity())), relation)).collect();
        let defined = index.occurrences.iter().filter(|found| {
            found.symbol.sort == Sort::Relation && found.symbol.scope == scope && found.usage != Usage::Read
        });
        let mut items = Vec::new();
        for found in defined.filter(|found| found.place != self.word) {
            let relation = checked.get(&(&*found.symbol.name, found.arity));
            if is_wanted(relation.map(|relation| relation.kind)) {
                let detail = relation.map(|relation| format!("{}: {}", signature(relation), relation.kind.describe()));
                items.push(item(&found.symbol.name, CompletionItemKind::FUNCTION, detail));
            }
        }
        items
    }
}

/// Each as `module::name`, with its head.
pub fn library_templates() -> Vec<(String, &'static str)> {
    let mut templates = Vec::new();
    for (file, text) in stdlib::MODULES {
        for written in syntax::split(text).into_iter().map(|span| &text[span.range()]) {
            if let Ok(Statement::Open(Block::Template(name, _))) = syntax::parse(written) {
                let label = format!("{}::{}", stdlib::module_name(file), name.text);
                templates.push((label, written.trim_end_matches([' ', '{'])));
            }
        }
    }
    templates
}
