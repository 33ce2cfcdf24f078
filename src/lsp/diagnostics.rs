//! Keeps the client's diagnostics up to date.

use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashSet;
use lsp_types::{
    DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, NumberOrString, PublishDiagnosticsParams, Uri,
};

use super::analysis::Analysis;
use super::workspace::Workspace;
use crate::diagnostic::{Code, Diagnostic, Place};

type ByUri = BTreeMap<String, PublishDiagnosticsParams>;

/// What the client was last told of each file.
#[derive(Default)]
pub struct Published(ByUri);

impl Published {
    /// What to tell of the files whose diagnostics or version changed.
    pub fn update(&mut self, workspace: &mut Workspace) -> Vec<PublishDiagnosticsParams> {
        if !workspace.has_changed {
            return Vec::new();
        }
        let before = std::mem::replace(&mut self.0, current(workspace));
        workspace.has_changed = false;
        let gone = before.iter().filter(|(uri, _)| !self.0.contains_key(*uri));
        let changed = self.0.iter().filter(|(uri, new)| before.get(*uri) != Some(new));
        gone.map(|(_, old)| without_diagnostics(&old.uri, None)).chain(changed.map(|(_, new)| new.clone())).collect()
    }
}

fn without_diagnostics(uri: &Uri, version: Option<i32>) -> PublishDiagnosticsParams {
    PublishDiagnosticsParams::new(uri.clone(), Vec::new(), version)
}

fn current(workspace: &mut Workspace) -> ByUri {
    let mut files = ByUri::new();
    for (uri, analyses) in workspace.analyse_second_names() {
        if let Some(own) = by_file(&analyses).remove(uri.as_str()) {
            files.insert(uri.to_string(), own);
        }
    }
    files.extend(by_file(&workspace.all_open()));
    for open in workspace.documents() {
        let file = files.entry(open.uri.to_string()).or_insert_with(|| without_diagnostics(&open.uri, None));
        file.version = Some(open.version);
    }
    files
}

fn by_file(analyses: &[Rc<Analysis>]) -> ByUri {
    let mut files = ByUri::new();
    // Several programs may include one file.
    let mut seen = HashSet::new();
    for analysis in analyses {
        for diagnostic in &analysis.diagnostics {
            let place = visible_place(analysis, diagnostic);
            let Some(uri) = &analysis[place.file].uri else { continue };
            if seen.insert((uri.as_str(), place.span, diagnostic.code)) {
                let file = files.entry(uri.to_string()).or_insert_with(|| without_diagnostics(uri, None));
                file.diagnostics.push(convert(analysis, diagnostic));
            }
        }
    }
    files
}

/// An error inside the standard library is shown at the `use` that led there, or else at the start of the program.
pub fn visible_place(analysis: &Analysis, diagnostic: &Diagnostic) -> Place {
    let mut places = [diagnostic.place].into_iter().chain(diagnostic.related.iter().rev().map(|(place, _)| *place));
    places.find(|place| analysis[place.file].uri.is_some()).unwrap_or_default()
}

pub fn convert(analysis: &Analysis, diagnostic: &Diagnostic) -> lsp_types::Diagnostic {
    let related = diagnostic.related.iter().filter_map(|(place, label)| {
        Some(DiagnosticRelatedInformation { location: analysis.location(*place)?, message: label.clone() })
    });
    let help = diagnostic.help.as_ref().map_or(String::new(), |help| format!("\nhelp: {help}"));
    lsp_types::Diagnostic {
        range: analysis.range(visible_place(analysis, diagnostic)),
        severity: Some(if diagnostic.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        code: Some(NumberOrString::String(diagnostic.code.name().into())),
        source: Some("tidelog".into()),
        message: format!("{}{help}", diagnostic.message),
        related_information: Some(related.collect()).filter(|related: &Vec<_>| !related.is_empty()),
        tags: (diagnostic.code == Code::UnusedRelation).then(|| vec![DiagnosticTag::UNNECESSARY]),
        ..Default::default()
    }
}
