//! The open documents, which files include which, and the analyses that are up to date.
//!
//! A file that others include is checked as a part of them, since alone it may lack its clock or its declarations. So
//! the unit of analysis is a *root*: a file that no known file includes. All paths here are [`identity`] paths.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use lsp_server::ErrorCode;
use lsp_types::{
    DidChangeTextDocumentParams, DidChangeWatchedFilesParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    TextDocumentPositionParams, Uri,
};

use super::analysis::Analysis;
use super::lines::Lines;
use super::uri::{self, identity};
use super::{Answer, Refusal};
use crate::check::Database;
use crate::diagnostic::{FileId, Place, Span};
use crate::files::programs_below;
use crate::input::read_text;
use crate::syntax::lexer::{Token, tokens, unescape};

/// How many entries of a workspace folder are searched for programs.
const MAX_SEARCHED: usize = 20_000;

/// The database keeps its work on statements that have since been edited, so it is replaced after this many checks.
const CHECKS_PER_DATABASE: usize = 2_000;

pub struct Document {
    /// As the client spells it.
    pub uri: Uri,
    pub version: i32,
    pub is_hyper: bool,
    text: Arc<str>,
}

#[derive(Default)]
pub struct Workspace {
    pub documents: BTreeMap<PathBuf, Document>,
    /// Whether diagnostics may have changed since they were published.
    pub has_changed: bool,
    /// Analyses that are out of date. Freeing them takes time, so it waits until diagnostics have been sent.
    pub discarded: Vec<Rc<Analysis>>,
    /// What each known file includes.
    includes: BTreeMap<PathBuf, Vec<PathBuf>>,
    analyses: BTreeMap<PathBuf, Rc<Analysis>>,
    db: Database,
    checks: usize,
}

impl Workspace {
    pub fn new(folders: impl Iterator<Item = Uri>) -> Workspace {
        let mut workspace = Workspace::default();
        for folder in folders.map(|folder| uri::to_path(&folder)).collect::<BTreeSet<_>>() {
            for path in programs_below(&folder, MAX_SEARCHED).into_iter().flatten() {
                workspace.touch(&identity(&path));
            }
        }
        workspace
    }

    pub fn open(&mut self, DidOpenTextDocumentParams { text_document: item }: DidOpenTextDocumentParams) {
        let path = path_of(&item.uri);
        let is_hyper = path.extension().map_or(item.language_id.ends_with("hyper"), |suffix| suffix == "hyper");
        let document = Document { uri: item.uri, version: item.version, is_hyper, text: item.text.into() };
        self.documents.insert(path.clone(), document);
        self.touch(&path);
    }

    pub fn change(&mut self, params: DidChangeTextDocumentParams) -> Answer<()> {
        let path = path_of(&params.text_document.uri);
        let document = self.documents.get_mut(&path).ok_or_else(|| not_open(&params.text_document.uri))?;
        for change in params.content_changes {
            let old = &document.text;
            let span = change.range.map_or(0..old.len(), |range| Lines::new(old.clone()).span(range).range());
            document.text = [&old[..span.start], &change.text, &old[span.end..]].concat().into();
        }
        document.version = params.text_document.version;
        self.touch(&path);
        Ok(())
    }

    pub fn close(&mut self, params: DidCloseTextDocumentParams) {
        let path = path_of(&params.text_document.uri);
        self.documents.remove(&path);
        self.touch(&path);
    }

    pub fn files_changed(&mut self, params: DidChangeWatchedFilesParams) {
        params.changes.iter().for_each(|change| self.touch(&path_of(&change.uri)));
    }

    /// Not every client watches files, so those that analyses have read from disk are read again.
    pub fn look_for_changes_on_disk(&mut self) {
        let read = self.analyses.values().flat_map(|analysis| &analysis.inputs);
        let closed: BTreeSet<PathBuf> = read.filter(|path| !self.documents.contains_key(*path)).cloned().collect();
        closed.iter().for_each(|path| self.touch(path));
    }

    /// Forgets what followed from the file's earlier text.
    fn touch(&mut self, path: &Path) {
        self.has_changed = true;
        let stale = self.analyses.extract_if(.., |_, analysis| analysis.inputs.contains(path));
        let stale: Vec<_> = stale.map(|(_, analysis)| analysis).collect();
        if !stale.is_empty() {
            self.discarded = stale;
        }
        let mut unread = vec![path.to_owned()];
        while let Some(path) = unread.pop() {
            let included = text_of(&self.documents, &path).map(|text| includes(&path, &text)).unwrap_or_default();
            self.includes.insert(path, included.clone());
            unread.extend(included.into_iter().filter(|next| !self.includes.contains_key(next)));
        }
    }

    /// The roots that include `path`, directly or not; itself if there is none.
    fn roots(&self, path: &Path) -> Vec<PathBuf> {
        let (mut seen, mut pending, mut roots) = (BTreeSet::from([path]), vec![path], Vec::new());
        while let Some(file) = pending.pop() {
            let includers = self.includes.iter().filter(|(_, included)| included.iter().any(|other| other == file));
            let includers: Vec<&Path> = includers.map(|(includer, _)| includer.as_path()).collect();
            roots.extend(includers.is_empty().then(|| file.to_owned()));
            pending.extend(includers.into_iter().filter(|includer| seen.insert(includer)));
        }
        roots
    }

    /// The analyses that hold the file, with its id in each. Those of open roots come first.
    pub fn containing(&mut self, path: &Path) -> Vec<(Rc<Analysis>, FileId)> {
        let mut roots = self.roots(path);
        roots.sort_by_key(|root| !self.documents.contains_key(root));
        let mut find = |root: &Path| {
            let analysis = self.analysis(root)?;
            analysis.file(path).map(|file| (analysis, file))
        };
        let found: Vec<_> = roots.iter().filter_map(|root| find(root)).collect();
        // The includes may form a cycle, or stand in statements that do not parse.
        if found.is_empty() { find(path).into_iter().collect() } else { found }
    }

    fn analysis(&mut self, root: &Path) -> Option<Rc<Analysis>> {
        if let Some(known) = self.analyses.get(root) {
            return Some(known.clone());
        }
        self.checks += 1;
        if self.checks.is_multiple_of(CHECKS_PER_DATABASE) {
            self.db = Database::default();
        }
        let (documents, inputs) = (&self.documents, RefCell::new(BTreeSet::from([root.to_owned()])));
        let read = |path: &Path| {
            let path = identity(path);
            inputs.borrow_mut().insert(path.clone());
            text_of(documents, &path).map(|text| text.to_string())
        };
        let is_hyper = documents.get(root).is_some_and(|document| document.is_hyper);
        let mut analysis = Analysis::new(&mut self.db, root, &text_of(documents, root).ok()?, is_hyper, &read);
        analysis.inputs = inputs.into_inner();
        for file in &mut analysis.files {
            file.uri = documents.get(&file.path).map(|open| open.uri.clone()).or_else(|| uri::from_path(&file.path));
        }
        Some(self.analyses.entry(root.to_owned()).or_insert(Rc::new(analysis)).clone())
    }

    pub fn document(&mut self, uri: &Uri) -> Answer<(Rc<Analysis>, FileId)> {
        self.containing(&path_of(uri)).into_iter().next().ok_or_else(|| not_open(uri))
    }

    /// The cursor as an empty place.
    pub fn cursor(&mut self, at: &TextDocumentPositionParams) -> Answer<(Rc<Analysis>, Place)> {
        let (analysis, file) = self.document(&at.text_document.uri)?;
        let offset = analysis.lines(file).offset(at.position);
        Ok((analysis, Place { file, span: Span { start: offset, end: offset } }))
    }

    /// The analyses of all open documents, each once.
    pub fn all_open(&mut self) -> Vec<Rc<Analysis>> {
        let mut all: Vec<Rc<Analysis>> = Vec::new();
        for path in self.documents.keys().cloned().collect::<Vec<_>>() {
            for (analysis, _) in self.containing(&path) {
                if !all.iter().any(|known| Rc::ptr_eq(known, &analysis)) {
                    all.push(analysis);
                }
            }
        }
        all
    }
}

fn path_of(uri: &Uri) -> PathBuf {
    identity(&uri::to_path(uri))
}

fn not_open(uri: &Uri) -> Refusal {
    Refusal(ErrorCode::InvalidParams, format!("`{}` is not open", uri.as_str()))
}

/// What the editor holds, else what is on disk. Reading a device or a pipe might never end.
fn text_of(documents: &BTreeMap<PathBuf, Document>, path: &Path) -> std::io::Result<Arc<str>> {
    match documents.get(path) {
        Some(document) => Ok(document.text.clone()),
        None if path.metadata()?.is_file() => read_text(path).map(Arc::from),
        None => Err(std::io::Error::other("it is not a plain file")),
    }
}

fn includes(path: &Path, text: &str) -> Vec<PathBuf> {
    let named = |(at, _)| match tokens(&text[at..]).nth(1)? {
        (Token::Text(quoted), _) => Some(identity(&path.parent()?.join(unescape(quoted).ok()?))),
        _ => None,
    };
    text.match_indices("#include").filter_map(named).collect()
}
