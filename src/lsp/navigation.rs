//! Definitions, references, symbols and renaming.

use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashSet;
use lsp_server::ErrorCode;
use lsp_types::{
    DocumentHighlight, DocumentHighlightParams, DocumentSymbolParams, GotoDefinitionParams, Location, Range,
    ReferenceParams, RenameParams, SymbolInformation, SymbolKind, TextDocumentPositionParams, TextEdit,
    WorkspaceSymbolParams,
};
use serde_json::{Value, json};

use super::analysis::Analysis;
use super::index::{Occurrence, Scope, Sort, Symbol, Usage};
use super::uri::identity;
use super::{Answer, Refusal, Server};
use crate::diagnostic::{FileId, Place};
use crate::syntax::ast::Statement;
use crate::syntax::lexer::{Token, tokens, tokens_and_comments};

impl Server {
    pub(super) fn definition(&mut self, params: GotoDefinitionParams) -> Answer<Vec<Location>> {
        let (analysis, cursor) = self.workspace.cursor(&params.text_document_position_params)?;
        let Some(found) = analysis.index().at(cursor) else { return Ok(Vec::new()) };
        let places: Vec<Place> = if found.symbol.sort == Sort::File {
            let path = identity(&analysis[cursor.file].path.with_file_name(&*found.symbol.name));
            analysis.file(&path).map(|file| Place { file, ..Place::default() }).into_iter().collect()
        } else {
            analysis.index().definitions(found).iter().map(|definition| definition.place).collect()
        };
        Ok(places.into_iter().filter_map(|place| analysis.location(place)).collect())
    }

    /// The name at the cursor, as each program has it that shares it through included files.
    fn everywhere(&mut self, at: &TextDocumentPositionParams) -> Answer<Vec<(Rc<Analysis>, Occurrence)>> {
        let (analysis, cursor) = self.workspace.cursor(at)?;
        let mut found: Vec<(Rc<Analysis>, Occurrence)> = Vec::new();
        let mut pending = vec![(analysis[cursor.file].path.clone(), cursor.span)];
        while let Some((path, span)) = pending.pop() {
            for (analysis, file) in self.workspace.containing(&path) {
                let is_new = !found.iter().any(|(known, _)| Rc::ptr_eq(known, &analysis));
                let Some(one) = analysis.index().at(Place { file, span }).filter(|_| is_new).cloned() else { continue };
                let mut same = analysis.index().same_as(&one);
                same.dedup_by_key(|other| other.place.file);
                pending.extend(same.iter().map(|other| (analysis[other.place.file].path.clone(), other.place.span)));
                found.push((analysis, one));
            }
        }
        Ok(found)
    }

    pub(super) fn references(&mut self, params: ReferenceParams) -> Answer<Vec<Location>> {
        let is_wanted = |found: &Occurrence| params.context.include_declaration || found.usage != Usage::Declared;
        Ok(locations(&self.everywhere(&params.text_document_position)?, is_wanted))
    }

    pub(super) fn same_in_document(&mut self, params: DocumentHighlightParams) -> Answer<Vec<DocumentHighlight>> {
        let (analysis, cursor) = self.workspace.cursor(&params.text_document_position_params)?;
        let same = analysis.index().at(cursor).into_iter().flat_map(|one| analysis.index().same_as(one));
        let here = same.filter(|other| other.place.file == cursor.file);
        Ok(here.map(|other| DocumentHighlight { range: analysis.range(other.place), kind: None }).collect())
    }

    pub(super) fn prepare_rename(&mut self, at: TextDocumentPositionParams) -> Answer<Option<Range>> {
        let (analysis, cursor) = self.workspace.cursor(&at)?;
        let Some(one) = analysis.index().at(cursor) else { return Ok(None) };
        check_renamable(&analysis, one)?;
        Ok(Some(analysis.range(one.place)))
    }

    pub(super) fn rename(&mut self, params: RenameParams) -> Answer<Value> {
        let found = self.everywhere(&params.text_document_position)?;
        if found.is_empty() {
            return refuse("there is no name here, or its statement has a syntax error".into());
        }
        for (analysis, one) in &found {
            check_renamable(analysis, one)?;
            check_new_name(analysis, &one.symbol, &params.new_name)?;
        }
        let mut changes: BTreeMap<String, Vec<TextEdit>> = BTreeMap::new();
        for Location { uri, range } in locations(&found, |_| true) {
            changes.entry(uri.to_string()).or_default().push(TextEdit::new(range, params.new_name.clone()));
        }
        Ok(json!({ "changes": changes }))
    }

    pub(super) fn document_symbols(&mut self, params: DocumentSymbolParams) -> Answer<Vec<SymbolInformation>> {
        let (analysis, file) = self.workspace.document(&params.text_document.uri)?;
        Ok(symbols(&analysis, file))
    }

    pub(super) fn workspace_symbols(&mut self, params: WorkspaceSymbolParams) -> Answer<Vec<SymbolInformation>> {
        let (mut found, mut seen, query) = (Vec::new(), HashSet::new(), params.query.to_lowercase());
        for analysis in self.workspace.all_open() {
            for (id, _) in analysis.files.iter().enumerate().filter(|(_, file)| seen.insert(file.path.clone())) {
                found.extend(symbols(&analysis, FileId(id as u32)));
            }
        }
        found.retain(|symbol| symbol.name.to_lowercase().contains(&query));
        Ok(found)
    }
}

fn locations(found: &[(Rc<Analysis>, Occurrence)], is_wanted: impl Fn(&Occurrence) -> bool) -> Vec<Location> {
    let mut all = Vec::new();
    for (analysis, one) in found {
        let wanted = analysis.index().same_as(one).into_iter().filter(|other| is_wanted(other));
        all.extend(wanted.filter_map(|other| analysis.location(other.place)));
    }
    all.sort_by(|a, b| (&a.uri, a.range.start).cmp(&(&b.uri, b.range.start)));
    all.dedup();
    all
}

fn refuse<T>(why: String) -> Answer<T> {
    Err(Refusal(ErrorCode::RequestFailed, why))
}

fn check_renamable(analysis: &Analysis, one: &Occurrence) -> Answer<()> {
    let Symbol { sort, name, scope } = &one.symbol;
    let is_network = analysis.programs().first().is_some_and(|(node, _)| node.is_some());
    let why = match (sort, scope) {
        (Sort::Variable | Sort::Part, _) => return Ok(()),
        (Sort::Text | Sort::Column, _) => "input files may spell it too",
        (Sort::Type | Sort::Module, _) | (Sort::Template, Scope::Of(_)) => "it is built in",
        (Sort::Relation, _) if is_network && matches!(&**name, "id" | "all") => "it is built in",
        (Sort::Relation, _) if &**name == "crashed" && is_in_claim(analysis, name) => "in a claim it is built in",
        (Sort::Test | Sort::Claim | Sort::File, _) => "it is quoted text",
        _ if is_in_broken_statement(analysis, name) => "a statement that mentions it has a syntax error",
        _ => return Ok(()),
    };
    refuse(format!("`{name}` cannot be renamed: {why}"))
}

fn is_in_claim(analysis: &Analysis, name: &str) -> bool {
    let statements = analysis.files.iter().flat_map(|file| &file.statements);
    let mut claims = statements.filter(|(_, parsed)| matches!(parsed.tree, Ok(Statement::Claim(_))));
    claims.any(|(_, parsed)| tokens(&parsed.text).any(|(token, _)| token == Token::Name(name)))
}

fn is_in_broken_statement(analysis: &Analysis, name: &str) -> bool {
    let mut statements = analysis.files.iter().flat_map(|file| &file.statements).map(|(_, parsed)| parsed);
    statements.any(|parsed| parsed.tree.is_err() && tokens(&parsed.text).any(|(token, _)| token == Token::Name(name)))
}

/// The new name must be a token of the same kind, and must not capture another name or be captured.
fn check_new_name(analysis: &Analysis, old: &Symbol, new: &str) -> Answer<()> {
    let (wanted, rule) = match old.sort {
        Sort::Variable | Sort::Part => (Token::Variable(new), "start with a capital"),
        _ => (Token::Name(new), "start with a lower-case letter and not be reserved"),
    };
    if tokens_and_comments(new).next().map(|(token, _)| token) != Some(wanted) {
        return refuse(format!("`{new}` will not do: it must be one word, and {rule}"));
    }
    let is_term = |sort| matches!(sort, Sort::Constant | Sort::Text | Sort::Node);
    let clashes = |other: &Symbol| {
        (is_term(old.sort) && is_term(other.sort)) || (other.sort == old.sort && other.scope == old.scope)
    };
    let mut others = analysis.index().occurrences.iter().filter(|other| analysis[other.place.file].uri.is_some());
    if *old.name != *new && others.any(|other| &*other.symbol.name == new && clashes(&other.symbol)) {
        return refuse(format!("the name `{new}` is taken"));
    }
    Ok(())
}

/// The first definition in the file of each name that the whole program can use.
fn symbols(analysis: &Analysis, file: FileId) -> Vec<SymbolInformation> {
    let mut seen = HashSet::new();
    let defined = analysis.index().in_file(file).filter(|found| found.usage >= Usage::Defined);
    let first =
        defined.filter(|found| found.symbol.scope == Scope::Global && seen.insert((&found.symbol, found.arity)));
    let describe = |Occurrence { place, symbol, arity, .. }: &Occurrence| {
        let kind = match symbol.sort {
            Sort::Relation => SymbolKind::FUNCTION,
            Sort::Constant => SymbolKind::CONSTANT,
            Sort::Template => SymbolKind::CLASS,
            Sort::Node => SymbolKind::NAMESPACE,
            Sort::Test | Sort::Claim => SymbolKind::METHOD,
            Sort::Part => SymbolKind::VARIABLE,
            _ => return None,
        };
        let written = analysis.snippet(*place);
        let name = arity.map_or(written.to_string(), |arity| format!("{written}/{arity}"));
        #[expect(deprecated, reason = "the struct has no default for the field")]
        Some(SymbolInformation {
            name,
            kind,
            location: analysis.location(*place)?,
            tags: None,
            deprecated: None,
            container_name: None,
        })
    };
    first.filter_map(describe).collect()
}
