//! What is known about one root file and those that it includes.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{Location, Range, Uri};

use super::index::Index;
use super::lines::Lines;
use super::uri::identity;
use crate::check::{self, Checked, Database, Options, Parsed, Reader, Unit};
use crate::diagnostic::{Diagnostic, FileId, Place, Span};
use crate::program::Program;
use crate::words::hyper;

pub struct Analysis {
    /// By [`FileId`].
    pub files: Vec<File>,
    pub diagnostics: Vec<Diagnostic>,
    /// `None` for a hyperstream.
    pub checked: Option<Checked>,
    /// Every file that was read, or could not be.
    pub inputs: BTreeSet<PathBuf>,
    index: OnceCell<Index>,
}

pub struct File {
    pub path: PathBuf,
    /// `None` in the standard library.
    pub uri: Option<Uri>,
    pub lines: Lines,
    pub statements: Vec<(Span, Arc<Parsed>)>,
}

impl Analysis {
    /// The caller fills in `inputs` and the URIs.
    pub fn new(db: &mut Database, path: &Path, text: &str, is_hyper: bool, read: Reader<'_>) -> Analysis {
        let (checked, diagnostics, sources) = if is_hyper {
            let (_, diagnostics, mut sources) = hyper::check(path, text, read, crate::cli::budget());
            // Its sources hold only what diagnostics point into.
            if diagnostics.is_empty() {
                sources.add(path.display().to_string(), text.into());
            }
            (None, diagnostics, sources)
        } else {
            let options = Options { is_for_editor: true, ..Options::default() };
            let mut checked = check::check(db, path, text, &options, read);
            let (diagnostics, sources) = (std::mem::take(&mut checked.diagnostics), checked.sources.clone());
            (Some(checked), diagnostics, sources)
        };
        let file = |id: FileId| {
            let (path, text) = (Path::new(sources.name(id)), Arc::from(sources.text(id)));
            let statements = if is_hyper { Vec::new() } else { db.statements(path, &text) };
            File { path: identity(path), uri: None, lines: Lines::new(text), statements }
        };
        let files = sources.ids().map(file).collect();
        Analysis { files, diagnostics, checked, inputs: BTreeSet::new(), index: OnceCell::new() }
    }

    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| match self.checked {
            Some(_) => Index::of_program(&self.files),
            None => Index::of_hyperstream(self.text(FileId::default())),
        })
    }

    pub fn file(&self, path: &Path) -> Option<FileId> {
        self.files.iter().position(|file| file.path == path).map(|at| FileId(at as u32))
    }

    pub fn lines(&self, file: FileId) -> &Lines {
        &self[file].lines
    }

    pub fn text(&self, file: FileId) -> &str {
        self.lines(file).text()
    }

    pub fn snippet(&self, place: Place) -> &str {
        &self.text(place.file)[place.span.range()]
    }

    pub fn range(&self, place: Place) -> Range {
        self.lines(place.file).range(place.span)
    }

    pub fn location(&self, place: Place) -> Option<Location> {
        Some(Location::new(self[place.file].uri.clone()?, self.range(place)))
    }

    /// The last statement that starts at or before the place.
    pub fn statement(&self, place: Place) -> Option<(Place, &Parsed)> {
        let statements = &self[place.file].statements;
        let (span, parsed) =
            statements[..statements.partition_point(|(span, _)| span.start <= place.span.start)].last()?;
        Some((Place { file: place.file, span: *span }, parsed))
    }

    /// The one program, or that of each node with its name.
    pub fn programs(&self) -> Vec<(Option<&str>, &Program)> {
        match self.checked.as_ref().map(|checked| &checked.unit) {
            None => Vec::new(),
            Some(Unit::Program(program)) => vec![(None, program)],
            Some(Unit::Network(network)) => {
                let linked = |at: usize| &network.nodes[network.nodes[at].twin.unwrap_or(at)].program;
                network.nodes.iter().enumerate().map(|(at, node)| (Some(&*node.name), linked(at))).collect()
            }
        }
    }
}

impl std::ops::Index<FileId> for Analysis {
    type Output = File;

    fn index(&self, file: FileId) -> &File {
        &self.files[file.0 as usize]
    }
}
