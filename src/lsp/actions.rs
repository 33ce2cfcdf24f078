//! Formatting and quick fixes.

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, DocumentFormattingParams, Location, TextEdit, WorkspaceEdit,
};

use super::analysis::Analysis;
use super::index::{Scope, Sort};
use super::{Answer, Server, diagnostics};
use crate::diagnostic::{Code, Diagnostic, Place, Span};
use crate::syntax::format::format;
use crate::words::hyper;

impl Server {
    /// Text with a syntax error is left as it is; its diagnostics say why.
    pub(super) fn formatting(&mut self, params: DocumentFormattingParams) -> Answer<Option<Vec<TextEdit>>> {
        let (analysis, file) = self.workspace.document(&params.text_document.uri)?;
        let old = analysis.text(file);
        let formatted = if analysis.checked.is_some() { format(old) } else { hyper::format(old) };
        Ok(formatted.ok().map(|new| {
            let (span, replacement) = difference(old, &new);
            let edit = TextEdit::new(analysis.lines(file).range(span), replacement.into());
            (old != new).then_some(edit).into_iter().collect()
        }))
    }

    pub(super) fn quick_fixes(&mut self, params: CodeActionParams) -> Answer<Vec<CodeAction>> {
        let (analysis, file) = self.workspace.document(&params.text_document.uri)?;
        let is_quick_fix = |kind: &CodeActionKind| [CodeActionKind::QUICKFIX, CodeActionKind::EMPTY].contains(kind);
        if params.context.only.is_some_and(|kinds| !kinds.iter().any(is_quick_fix)) {
            return Ok(Vec::new());
        }
        let asked = analysis.lines(file).span(params.range);
        let touches =
            |place: Place| place.file == file && place.span.start <= asked.end && asked.start <= place.span.end;
        let mut actions = Vec::new();
        for diagnostic in
            analysis.diagnostics.iter().filter(|found| touches(diagnostics::visible_place(&analysis, found)))
        {
            for (title, place, text) in fixes(&analysis, diagnostic) {
                let Some(Location { uri, range }) = analysis.location(place) else { continue };
                actions.push(CodeAction {
                    title,
                    kind: Some(CodeActionKind::QUICKFIX),
                    diagnostics: Some(vec![diagnostics::convert(&analysis, diagnostic)]),
                    edit: Some(WorkspaceEdit::new([(uri, vec![TextEdit::new(range, text)])].into())),
                    ..Default::default()
                });
            }
        }
        Ok(actions)
    }
}

/// The lines of `old` that must go, and what replaces them. Leaving the rest alone keeps the editor's marks in place.
fn difference<'a>(old: &str, new: &'a str) -> (Span, &'a str) {
    fn common<'t>(a: impl Iterator<Item = &'t str>, b: impl Iterator<Item = &'t str>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(line, _)| line.len()).sum()
    }
    let start = common(old.split_inclusive('\n'), new.split_inclusive('\n'));
    let kept = common(old[start..].split_inclusive('\n').rev(), new[start..].split_inclusive('\n').rev());
    (Span::new(start, old.len() - kept), &new[start..new.len() - kept])
}

/// Each with its title, the place to replace and the new text.
fn fixes(analysis: &Analysis, diagnostic: &Diagnostic) -> Vec<(String, Place, String)> {
    let mut fixes = Vec::new();
    if let Some((place, text)) = diagnostic.fix.as_deref() {
        let title = match analysis.snippet(*place) {
            "" => format!("Insert `{}`", text.trim()),
            old => format!("Replace `{old}` with `{text}`"),
        };
        fixes.push((title, *place, text.clone()));
    }
    let mut statements: Vec<String> = Vec::new();
    match (diagnostic.code, analysis.index().at(diagnostic.place)) {
        (Code::UndefinedRelation, Some(found))
            if found.symbol.sort == Sort::Relation && found.symbol.scope == Scope::Global =>
        {
            let columns: Vec<String> = (1..=found.arity.unwrap_or(0)).map(|at| format!("c{at}")).collect();
            let columns = if columns.is_empty() { String::new() } else { format!("({})", columns.join(", ")) };
            statements.extend(["stream", "input"].map(|kind| format!("{kind} {}{columns}.", found.symbol.name)));
        }
        (Code::NeedsClock, _) => statements.push("#clock 1s.".into()),
        _ => {}
    }
    statements.extend((!diagnostic.is_error()).then(|| format!("#allow {}.", diagnostic.code.name())));
    let (file, text) = (diagnostic.place.file, analysis.text(diagnostic.place.file));
    let first = analysis[file].statements.first().map_or(0, |(span, _)| span.start as usize);
    // After the comment that heads the file, but before one that belongs to the first statement.
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let top = if text[..first].ends_with(&line_end.repeat(2)) { first } else { 0 };
    let top = Place { file, span: Span::new(top, top) };
    fixes.extend(statements.into_iter().map(|statement| (format!("Add `{statement}`"), top, statement + line_end)));
    fixes
}
