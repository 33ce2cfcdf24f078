//! `--output`: which lines go where, and where each file goes on.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::inputs::warn;
use super::progress::Bar;
use super::session::Session;
use crate::cli::Stop;
use crate::diagnostic::counted;
use crate::files::{self, id_of};
use crate::input::named_files;
use crate::output::report::Destination;
use crate::output::{Format, Mark, OutputFile, Pipe};
use crate::program::{Program, RelationId};

/// A file, or `None` for standard output.
type Route<T> = (Option<T>, Vec<RelationId>);

pub struct Outputs(Vec<Route<OutputFile>>);

impl Outputs {
    /// Opens the files that the flags name, but leaves their content. `inputs` are paths or globs.
    pub fn open(
        flags: &[PathBuf],
        format: Format,
        session: &Session,
        inputs: &[&Path],
        plot: Option<&Path>,
    ) -> Result<Outputs, Stop> {
        let (mut outputs, mut created) = (Outputs(Vec::new()), Vec::new());
        let outcome = routes(flags, &session.program)?.into_iter().try_for_each(|(path, relations)| {
            created.extend(path.filter(|path| path.symlink_metadata().is_err()));
            outputs.add(path.map(OutputFile::open).transpose()?, relations);
            Ok(())
        });
        let outcome = outcome.and_then(|()| outputs.check_tables(format, &session.program));
        if let Err(stop) = outcome.and_then(|()| outputs.check_overwriting(session, inputs, plot)) {
            for path in created {
                std::fs::remove_file(path).ok();
            }
            return Err(stop);
        }
        Ok(outputs)
    }

    fn add(&mut self, file: Option<OutputFile>, relations: Vec<RelationId>) {
        let id = |file: &Option<OutputFile>| file.as_ref().map(|file| id_of(&file.metadata));
        match self.0.iter_mut().find(|(other, _)| id(other) == id(&file)) {
            Some((_, others)) => others.extend(relations),
            None => self.0.push((file, relations)),
        }
    }

    /// Those that can be cut back.
    pub fn files(&self) -> impl Iterator<Item = &OutputFile> {
        self.0.iter().flat_map(|(file, _)| file).filter(|file| file.is_ordinary)
    }

    pub fn has_standard_output(&self) -> bool {
        self.0.iter().any(|(file, _)| file.is_none())
    }

    fn check_tables(&self, format: Format, program: &Program) -> Result<(), Stop> {
        let Some((file, relations)) =
            self.0.iter().find(|(_, relations)| format == Format::Csv && relations.len() != 1)
        else {
            return Ok(());
        };
        let names: Vec<_> = relations.iter().map(|&id| format!(" `{}`", program[id].written_name())).collect();
        let shown = counted(names.len(), "relation") + if names.is_empty() { "" } else { ":" } + &names.join(",");
        let subject = match file {
            _ if self.0.len() == 1 => "the program shows".into(),
            Some(file) => format!("`{}` would get", file.name()),
            None => "standard output would get".into(),
        };
        Err(Stop::Usage(format!(
            "`--format csv` prints one relation, but {subject} {shown}; choose one with `--show`, or give each its own \
             `--output REL=FILE`"
        )))
    }

    fn check_overwriting(&self, session: &Session, inputs: &[&Path], plot: Option<&Path>) -> Result<(), Stop> {
        if self.files().next().is_none() {
            return Ok(());
        }
        let mut taken: Vec<(Metadata, String)> = Vec::new();
        for &input in inputs {
            if input == Path::new("-") {
                taken.extend(
                    files::standard_input().and_then(|file| file.metadata()).map(|it| (it, "standard input".into())),
                );
            }
            taken
                .extend(named_files(input).into_iter().map(|(_, it)| (it, format!("the input `{}`", input.display()))));
        }
        for name in session.sources.ids().map(|id| session.sources.name(id)) {
            taken.extend(Path::new(name).metadata().map(|it| (it, format!("the program `{name}`"))));
        }
        taken.extend(plot.and_then(|path| path.metadata().ok()).map(|it| (it, "the `--plot`".into())));
        for file in self.files() {
            if let Some((_, what)) = taken.iter().find(|(other, _)| id_of(other) == id_of(&file.metadata)) {
                return Err(Stop::Usage(format!("the output `{}` would overwrite {what}", file.name())));
            }
        }
        Ok(())
    }

    /// Empties the files or, with the `marks` of a saved state, cuts them back to those.
    pub fn start(&self, marks: Option<&[Mark]>, bar: &Bar) -> Result<Vec<Destination>, Stop> {
        let mut destinations = Vec::new();
        for (file, relations) in &self.0 {
            let is_empty = match (file.as_ref().filter(|file| file.is_ordinary), marks) {
                (Some(file), Some(marks)) => go_on(file, marks)? == 0,
                (Some(file), None) => file.cut_back(0).map(|()| true)?,
                (None, _) => marks.is_none(),
            };
            let pipe = Pipe::new(file.clone().map_or_else(|| bar.standard_output(), |file| Box::new(file)));
            destinations.push(Destination { pipe, relations: relations.clone(), is_empty });
        }
        Ok(destinations)
    }
}

/// Returns the length at which a file goes on. One that the state does not know loses nothing.
fn go_on(file: &OutputFile, marks: &[Mark]) -> Result<u64, Stop> {
    let (name, length) = (file.name(), file.metadata.len());
    if let Some(mark) = marks.iter().filter(|mark| file.has(mark)).max_by_key(|mark| (mark.name == name, mark.length)) {
        if mark.length < length {
            file.cut_back(mark.length)?;
        }
        return Ok(mark.length);
    }
    if marks.iter().any(|mark| mark.name == name) {
        warn(&format!(
            "`{name}` no longer has the lines that earlier runs wrote to it; the later ones are added to it"
        ));
    }
    Ok(length)
}

/// Reads the flags. What none of them names goes to the one without a relation, or to standard output.
fn routes<'a>(flags: &'a [PathBuf], program: &Program) -> Result<Vec<Route<&'a Path>>, Stop> {
    let file = |path: &'a Path| Some(path).filter(|path| *path != Path::new("-"));
    let mut rest: Vec<_> = program.shown.iter().map(|shown| shown.relation).collect();
    let (mut routes, mut default) = (Vec::new(), None);
    for flag in flags {
        let split = flag.to_str().and_then(|text| text.split_once('='));
        let Some((name, path)) = split.filter(|(name, _)| is_relation(name)) else {
            if default.replace(file(flag)).is_some() {
                return Err(Stop::Usage("only one `--output` can be without a relation".into()));
            }
            continue;
        };
        let is_named = |id: &RelationId| {
            let relation = &program[*id];
            name == relation.written_name() || name == format!("{}/{}", relation.written_name(), relation.arity())
        };
        let relations: Vec<_> = rest.extract_if(.., |id| is_named(id)).collect();
        if relations.is_empty() && program.shown.iter().any(|shown| is_named(&shown.relation)) {
            return Err(Stop::Usage(format!("`{name}` has more than one `--output`")));
        }
        if relations.is_empty() {
            return Err(Stop::Usage(format!(
                "`--output {name}={path}` names no relation that is shown; for a file of that name, write `./{name}={path}`"
            )));
        }
        routes.push((file(Path::new(path)), relations));
    }
    if !rest.is_empty() || routes.is_empty() || default.is_some() {
        routes.push((default.flatten(), rest));
    }
    Ok(routes)
}

/// Whether it has the form `NAME` or `NAME/ARITY`.
fn is_relation(text: &str) -> bool {
    let (name, arity) = text.split_once('/').unwrap_or((text, "0"));
    let is_letter = |letter: char| letter.is_alphanumeric() || "_-'".contains(letter);
    !name.is_empty() && name.chars().all(is_letter) && arity.parse::<usize>().is_ok()
}
