//! The open documents, which files include which, and the analyses that are up to date.
//!
//! A file that others include is checked as a part of them, since alone it may lack its clock or its declarations. So
//! the unit of analysis is a *root*: a file that no known file includes. All paths here are [`identity`] paths.
//!
//! Through a link, one file can be open under several names, each with a text of its own. The document that was last
//! edited or asked about stands for the file.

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
use super::disk::{Disk, programs_near};
use super::lines::Lines;
use super::uri::{self, identity};
use super::{Answer, Refusal};
use crate::check::Database;
use crate::diagnostic::{FileId, Place, Span};
use crate::files::programs_below;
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
    /// The one that stands for each open file.
    documents: BTreeMap<PathBuf, Document>,
    /// The other documents of files that are open under several names.
    second_names: Vec<(PathBuf, Document)>,
    folders: BTreeSet<PathBuf>,
    disk: Disk,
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
        let folders: BTreeSet<PathBuf> = folders.map(|folder| path_of(&folder)).collect();
        let programs = folders.iter().flat_map(|folder| programs_below(folder, MAX_SEARCHED)).flatten().collect();
        let mut workspace = Workspace { folders, ..Workspace::default() };
        workspace.discover(programs);
        workspace
    }

    /// Learns what these programs include.
    fn discover(&mut self, programs: Vec<PathBuf>) {
        for path in programs {
            let path = identity(&path);
            if !self.includes.contains_key(&path) {
                self.touch(&path);
            }
        }
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.documents.values().chain(self.second_names.iter().map(|(_, document)| document))
    }

    /// Lets the document with this URI stand for its file, and returns the file's path.
    fn select(&mut self, uri: &Uri) -> PathBuf {
        if let Some(at) = self.second_names.iter().position(|(_, document)| document.uri == *uri) {
            let (path, document) = self.second_names.remove(at);
            self.install(&path, document);
            return path;
        }
        // A link may have been changed or removed since the document was opened.
        let open = self.documents.iter().find(|(_, document)| document.uri == *uri);
        open.map_or_else(|| path_of(uri), |(path, _)| path.clone())
    }

    fn install(&mut self, path: &Path, document: Document) {
        let uri = document.uri.clone();
        if let Some(other) = self.documents.insert(path.to_owned(), document)
            && other.uri != uri
        {
            self.second_names.push((path.to_owned(), other));
        }
        self.touch(path);
    }

    pub fn open(&mut self, DidOpenTextDocumentParams { text_document: item }: DidOpenTextDocumentParams) {
        let path = self.select(&item.uri);
        let is_hyper = path.extension().map_or(item.language_id.ends_with("hyper"), |suffix| suffix == "hyper");
        self.install(&path, Document { uri: item.uri, version: item.version, is_hyper, text: item.text.into() });
        if path.is_absolute() && !self.folders.iter().any(|folder| path.starts_with(folder)) {
            self.discover(programs_near(&path));
        }
    }

    pub fn change(&mut self, params: DidChangeTextDocumentParams) -> Answer<()> {
        let path = self.select(&params.text_document.uri);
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
        let path = self.select(&params.text_document.uri);
        self.documents.remove(&path);
        if let Some(at) = self.second_names.iter().rposition(|(other, _)| *other == path) {
            self.documents.insert(path.clone(), self.second_names.remove(at).1);
        }
        self.touch(&path);
    }

    pub fn files_changed(&mut self, params: DidChangeWatchedFilesParams) {
        self.read_again(params.changes.iter().map(|change| path_of(&change.uri)).collect());
    }

    pub fn look_for_changes_on_disk(&mut self) {
        let changed = self.disk.take_changed();
        self.read_again(changed);
    }

    /// What the editor holds of an open file counts, whatever is on disk.
    fn read_again(&mut self, paths: Vec<PathBuf>) {
        for path in paths {
            if !self.documents.contains_key(&path) {
                self.touch(&path);
            }
        }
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
            let text = text_of(&self.documents, &mut self.disk, &path);
            let included = text.map(|text| includes(&path, &text)).unwrap_or_default();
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
            if includers.is_empty() {
                roots.push(file.to_owned());
            }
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
        let text = text_of(&self.documents, &mut self.disk, root).ok()?;
        let disk = RefCell::new(&mut self.disk);
        let (documents, inputs) = (&self.documents, RefCell::new(BTreeSet::from([root.to_owned()])));
        let read = |path: &Path| {
            let path = identity(path);
            inputs.borrow_mut().insert(path.clone());
            text_of(documents, &mut disk.borrow_mut(), &path).map(|text| text.to_string())
        };
        let is_hyper = documents.get(root).is_some_and(|document| document.is_hyper);
        let mut analysis = Analysis::new(&mut self.db, root, &text, is_hyper, &read);
        analysis.inputs = inputs.into_inner();
        for file in &mut analysis.files {
            file.uri = documents.get(&file.path).map(|open| open.uri.clone()).or_else(|| uri::from_path(&file.path));
        }
        Some(self.analyses.entry(root.to_owned()).or_insert(Rc::new(analysis)).clone())
    }

    pub fn document(&mut self, uri: &Uri) -> Answer<(Rc<Analysis>, FileId)> {
        let path = self.select(uri);
        self.containing(&path).into_iter().next().ok_or_else(|| not_open(uri))
    }

    /// The cursor as an empty place.
    pub fn cursor(&mut self, at: &TextDocumentPositionParams) -> Answer<(Rc<Analysis>, Place)> {
        let (analysis, file) = self.document(&at.text_document.uri)?;
        let offset = analysis.lines(file).offset(at.position);
        Ok((analysis, Place { file, span: Span { start: offset, end: offset } }))
    }

    /// The analyses that each document gives which does not stand for its file now.
    pub fn analyse_second_names(&mut self) -> Vec<(Uri, Vec<Rc<Analysis>>)> {
        let uris: Vec<_> =
            self.second_names.iter().map(|(path, it)| (it.uri.clone(), self.documents[path].uri.clone())).collect();
        let mut all = Vec::new();
        for (second, first) in uris {
            let path = self.select(&second);
            all.push((second, self.containing(&path).into_iter().map(|(analysis, _)| analysis).collect()));
            self.select(&first);
        }
        all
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

/// What the editor holds, else what is on disk.
fn text_of(documents: &BTreeMap<PathBuf, Document>, disk: &mut Disk, path: &Path) -> std::io::Result<Arc<str>> {
    match documents.get(path) {
        Some(document) => Ok(document.text.clone()),
        None => disk.read(path).map(Arc::from),
    }
}

fn includes(path: &Path, text: &str) -> Vec<PathBuf> {
    let named = |(at, _)| match tokens(&text[at..]).nth(1)? {
        (Token::Text(quoted), _) => Some(identity(&path.parent()?.join(unescape(quoted).ok()?))),
        _ => None,
    };
    text.match_indices("#include").filter_map(named).collect()
}
