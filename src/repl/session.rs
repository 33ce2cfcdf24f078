//! Acts on what is entered. A change to the workspace counts only if the whole still checks.

use std::io::Write;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::commands::{self, Command};
use super::editor::edit_externally;
use super::habits;
use super::network::Run;
use super::playback::Playback;
use super::workspace::{Entry, Site, Workspace, statements};
use super::{Done, NOT_IN_NETWORKS, Settings, Trouble};
use crate::check::{Checked, Database, Options, Unit};
use crate::cli::networks::data::{read_facts, read_table};
use crate::diagnostic::{Code, Diagnostic, FileId, Sources, printable, render};
use crate::files::write_atomically;
use crate::input::{Input, Request, read_text};
use crate::network::Data;
use crate::network::queries::without_queries;
use crate::program::{Kind, Network, Program, Question};
use crate::reasoner::{Compiled, Timeline};
use crate::syntax;
use crate::syntax::ast::{self, Statement};
use crate::why::{self, Detail, Probe, Replay, testing};

enum Model {
    Playback(Box<Playback>),
    Network(Box<Run>),
}

pub struct Session {
    settings: Settings,
    db: Database,
    workspace: Workspace,
    /// The workspace before each change, for `:undo`.
    earlier: Vec<Workspace>,
    model: Model,
    /// The warnings of the last check, which are not repeated.
    warned: HashSet<(Code, String)>,
    /// The files of the last load, if it failed. `:reload` tries them again.
    refused: Vec<Entry>,
    /// The files that `:save` may replace.
    saved: HashSet<PathBuf>,
    /// What `:edit` has chosen for the next entry to replace, and its text.
    editing: Option<(Vec<Site>, String)>,
    /// What came back from the external editor, if it was refused. The next `:edit` goes on with it.
    refused_draft: Option<String>,
}

impl Session {
    pub fn new(settings: Settings) -> Session {
        let playback = Playback::new(Program::default(), Sources::default(), Vec::new(), &settings.budget);
        Session {
            settings,
            db: Database::default(),
            workspace: Workspace::default(),
            earlier: Vec::new(),
            model: Model::Playback(Box::new(playback)),
            warned: HashSet::new(),
            refused: Vec::new(),
            saved: HashSet::new(),
            editing: None,
            refused_draft: None,
        }
    }

    /// The text that the next entry is to replace.
    pub fn edited_text(&self) -> Option<&str> {
        self.editing.as_ref().map(|(_, text)| text.as_str())
    }

    pub fn cancel_edit(&mut self) {
        self.editing = None;
    }

    pub fn prompt(&self) -> String {
        if self.editing.is_some() {
            return "edit> ".into();
        }
        let position = match &self.model {
            Model::Playback(playback) => playback.position(),
            Model::Network(run) => Some(format!("step {}", run.steps_taken())),
        };
        format!("{}> ", position.as_deref().unwrap_or("tidelog"))
    }

    /// The names of the relations and nodes.
    pub fn names(&self) -> Vec<String> {
        let of = |program: &Program| -> Vec<String> {
            let public = program.relations.iter().filter(|relation| !relation.is_private());
            public.map(|relation| relation.name.to_string()).collect()
        };
        match &self.model {
            Model::Playback(playback) => of(&playback.program),
            Model::Network(run) => run
                .network
                .nodes
                .iter()
                .flat_map(|node| [of(&node.program), vec![node.name.to_string()]])
                .flatten()
                .collect(),
        }
    }

    /// Acts on a command, a query or statements.
    pub fn enter(&mut self, text: &str, out: &mut dyn Write) -> Done {
        let text = text.trim();
        if text.is_empty() {
            return Ok(());
        }
        let editing = self.editing.take();
        if commands::is_command(text) {
            let (command, argument) = commands::parse(text)?;
            return self.obey(command, argument, out);
        }
        if let Some(correction) = habits::correction(text) {
            return Err(correction.into());
        }
        if let Some(formula) = text.strip_prefix("?-") {
            return self.query(formula, out);
        }
        if let Some((sites, _)) = editing {
            let outcome = self.replace(&sites, text, out);
            if matches!(outcome, Err(Trouble::Rendered(_))) && self.settings.is_interactive {
                self.editing = Some((sites, text.into()));
            }
            return outcome;
        }
        match (self.enter_statements(text, out), habits::as_question(text)) {
            (Err(Trouble::Rendered(errors)), Some(question)) => {
                let question = printable(&question);
                Err(Trouble::Rendered(format!("{errors}help: to ask for the values, write `{question}`\n")))
            }
            (outcome, _) => outcome,
        }
    }

    fn enter_statements(&mut self, text: &str, out: &mut dyn Write) -> Done {
        let mut entries = Vec::new();
        for statement in statements(text).into_iter().map(|span| &text[span.range()]) {
            match (syntax::parse(statement), &self.model) {
                (Ok(Statement::Time(tick)), Model::Playback(_)) => {
                    self.add(std::mem::take(&mut entries), out)?;
                    let playback = self.playback()?;
                    playback.go_on_to(playback.tick(&statement[tick.span.range()])?, out)?;
                }
                (_, Model::Playback(playback)) if lacks_tick(statement, &playback.program) => {
                    entries.push(Entry::Statement(
                        format!("@{} {statement}", playback.replay().show(playback.now())).into(),
                    ));
                }
                _ => entries.push(Entry::Statement(statement.into())),
            }
        }
        self.add(entries, out)
    }

    /// Adds entries, and goes on to the last tick of the stream facts and changes among them.
    pub fn add(&mut self, entries: Vec<Entry>, out: &mut dyn Write) -> Done {
        if entries.is_empty() {
            return Ok(());
        }
        let (mut workspace, known) = (self.workspace.clone(), self.workspace.text().len());
        entries.iter().for_each(|entry| workspace.add(entry.clone()));
        if entries.iter().any(|entry| !matches!(entry, Entry::Statement(_))) {
            self.refused = entries;
        }
        self.change(workspace, out)?;
        let Model::Playback(playback) = &mut self.model else { return Ok(()) };
        let typed = playback.program.facts.iter().filter(|fact| fact.place.file == FileId(0));
        let latest = typed.filter(|fact| fact.place.span.start as usize >= known).filter_map(|fact| fact.tick).max();
        latest.map_or(Ok(()), |tick| playback.go_on_to(tick, out))
    }

    fn change(&mut self, workspace: Workspace, out: &mut dyn Write) -> Done {
        let model = self.build(&workspace)?;
        self.refused.clear();
        self.refused_draft = None;
        self.earlier.push(std::mem::replace(&mut self.workspace, workspace));
        self.install(model, out)
    }

    fn install(&mut self, model: Model, out: &mut dyn Write) -> Done {
        match (std::mem::replace(&mut self.model, model), &mut self.model) {
            (Model::Playback(old), Model::Playback(new)) if !self.workspace.entries.is_empty() => {
                new.succeed(&old, out)
            }
            (_, Model::Playback(new)) => new.succeed(&Playback::default(), out),
            (Model::Network(old), _) if old.steps_taken() > 0 => Ok(writeln!(out, "% the run starts again")?),
            _ => Ok(()),
        }
    }

    fn rendered<'d>(&self, diagnostics: impl IntoIterator<Item = &'d Diagnostic>, sources: &Sources) -> String {
        let sources = why::as_typed(sources);
        diagnostics.into_iter().map(|found| render(found, &sources, self.settings.has_colour)).collect()
    }

    fn refuse_errors(&self, checked: &Checked) -> Done {
        let errors = self.rendered(checked.diagnostics.iter().filter(|found| found.is_error()), &checked.sources);
        if errors.is_empty() { Ok(()) } else { Err(Trouble::Rendered(errors)) }
    }

    /// Checks a workspace and reads its input.
    fn build(&mut self, workspace: &Workspace) -> Result<Model, Trouble> {
        let checked = workspace.check(&mut self.db, &self.settings.check);
        self.refuse_errors(&checked)?;
        let Checked { sources, diagnostics, unit, .. } = checked;
        // What is not read yet is likely to be read by the next line.
        let is_news = |found: &&Diagnostic| {
            found.code != Code::UnusedRelation && !self.warned.contains(&(found.code, found.message.clone()))
        };
        (self.settings.tell)(&self.rendered(diagnostics.iter().filter(is_news), &sources));
        self.warned = diagnostics.into_iter().map(|found| (found.code, found.message)).collect();
        let requests = workspace.requests();
        let path = |request: &Request| {
            let (Request::Facts(path) | Request::Table { path, .. } | Request::Lines { path, .. }) = request;
            path.clone()
        };
        if requests
            .iter()
            .map(path)
            .any(|path| path == Path::new("-") || path.exists() && !path.is_file() && !path.is_dir())
        {
            return Err("the input is read again after each change, so it must be a file and not a pipe".into());
        }
        match unit {
            Unit::Network(network) => self.build_network(network, sources, &requests),
            Unit::Program(program) => {
                Timeline::check_facts(&program)?;
                let (arrivals, input) = Input::read_all(&program, &requests, &self.settings.input)?;
                input.warnings.iter().for_each(|warning| self.settings.remark("warning", warning));
                Ok(Model::Playback(Box::new(Playback::new(program, sources, arrivals, &self.settings.budget))))
            }
        }
    }

    fn build_network(&self, network: Network, sources: Sources, requests: &[Request]) -> Result<Model, Trouble> {
        let (network, sources) = without_queries(network, sources, &self.settings.check, &read_text)
            .map_err(|checked| Trouble::Rendered(self.rendered(&checked.diagnostics, &checked.sources)))?;
        let mut data = Data::written_in(&network);
        for request in requests {
            match request {
                Request::Facts(path) => {
                    for warning in read_facts(&mut data, &network, path)? {
                        self.settings.remark("warning", &warning);
                    }
                }
                Request::Table { relation, path } => {
                    read_table(&mut data, &network, relation, path, &self.settings.input, &mut Default::default())?
                }
                Request::Lines { .. } => return Err("a network cannot read a raw log".into()),
            }
        }
        Ok(Model::Network(Box::new(Run::new(network, sources, data, &self.settings.budget))))
    }

    fn playback(&mut self) -> Result<&mut Playback, Trouble> {
        if let Model::Playback(playback) = &mut self.model { Ok(playback) } else { Err(NOT_IN_NETWORKS.into()) }
    }

    /// Checks a formula along with the program, which may get relations for it.
    fn check_question(&mut self, formula: &str) -> Result<(Checked, Options), Trouble> {
        let options = Options { questions: vec![why::bare_formula(formula)], ..self.settings.check.clone() };
        let checked = self.workspace.check(&mut self.db, &options);
        self.refuse_errors(&checked)?;
        let about_it = checked.diagnostics.iter().filter(|found| why::is_about_question(found, &checked.sources));
        let matters = |found: &&Diagnostic| !matches!(found.code, Code::SingleUseVariable | Code::EndlessLookAhead);
        (self.settings.tell)(&self.rendered(about_it.filter(matters), &checked.sources));
        Ok((checked, options))
    }

    fn question(&mut self, formula: &str) -> Result<(Program, Sources, Question), Trouble> {
        self.playback()?;
        let (Checked { sources, unit, questions, .. }, _) = self.check_question(formula)?;
        match (unit, <[Question; 1]>::try_from(questions)) {
            (Unit::Program(program), Ok([question])) => Ok((program, sources, question)),
            _ => Err("ask for one formula at a time".into()),
        }
    }

    /// In a network, the checker makes the formula one more claim.
    fn query_network(&mut self, formula: &str, out: &mut dyn Write) -> Done {
        let (Checked { sources, unit, .. }, options) = self.check_question(formula)?;
        let (Unit::Network(asking), Model::Network(run)) = (unit, &self.model) else { return Ok(()) };
        let (asking, sources) = without_queries(asking, sources, &options, &read_text)
            .map_err(|checked| Trouble::Rendered(self.rendered(&checked.diagnostics, &checked.sources)))?;
        run.answer(&asking, &sources, out)
    }

    fn query(&mut self, formula: &str, out: &mut dyn Write) -> Done {
        if matches!(self.model, Model::Network(_)) {
            return self.query_network(formula, out);
        }
        let (program, sources, question) = self.question(formula)?;
        let playback = self.playback()?;
        let (replay, tick) = (Replay { program: &program, ..playback.replay() }, playback.now());
        let replies = replay.judge(&[Probe { question: question.clone(), tick }]);
        let reply = replies.map_err(|error| error.describe(&sources, program.clock.as_ref()))?.remove(0);
        if !reply.has_answer || reply.rows.is_empty() || question.columns.is_empty() {
            let verdict = if reply.rows.is_empty() { "no" } else { "yes" };
            return Ok(writeln!(out, "{}", if reply.has_answer { verdict } else { "% no answer" })?);
        }
        reply.rows.iter().try_for_each(|row| Ok(writeln!(out, "{}", why::show_bindings(replay, &question, row))?))
    }

    fn why(&mut self, formula: &str, out: &mut dyn Write) -> Done {
        let (program, sources, question) = self.question(formula)?;
        let playback = self.playback()?;
        let replay = Replay { program: &program, ..playback.replay() };
        let explanation = why::explain(replay, &sources, &question, playback.now(), Detail::default());
        Ok(write!(out, "{}", explanation.map_err(|error| error.describe(&sources, program.clock.as_ref()))?)?)
    }

    fn test(&mut self, out: &mut dyn Write) -> Done {
        let budget = self.settings.budget.clone();
        let playback = &*self.playback()?;
        let Playback { program, sources, .. } = playback;
        for test in &program.tests {
            let failures = testing::run(program, sources, test, &budget).map_err(|error| playback.trouble(&error))?;
            write!(out, "{}", testing::describe(test, &failures, program, sources))?;
        }
        if program.tests.is_empty() { Err("there is no `test` block".into()) } else { Ok(()) }
    }

    /// `argument` says what to edit, and may go on with its new text.
    fn edit(&mut self, argument: &str, out: &mut dyn Write) -> Done {
        if argument.is_empty() {
            return self.edit_all(out);
        }
        let (wanted, new) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
        let sites = self.workspace.select(wanted)?;
        let old = self.workspace.editable_text(&sites)?;
        if new.is_empty() {
            self.editing = Some((sites, old));
            return Ok(());
        }
        self.replace(&sites, new, out)
    }

    fn replace(&mut self, sites: &[Site], new: &str, out: &mut dyn Write) -> Done {
        let mut workspace = self.workspace.clone();
        workspace.replace(sites, new);
        self.change(workspace, out)
    }

    fn edit_all(&mut self, out: &mut dyn Write) -> Done {
        let old = self.workspace.program_text();
        let new = edit_externally(self.refused_draft.as_ref().unwrap_or(&old))?;
        let mut workspace = self.workspace.clone();
        workspace.set_program_text(&new);
        self.refused_draft = Some(new);
        self.change(workspace, out)
    }

    fn save(&mut self, path: PathBuf) -> Done {
        if path.exists() && !self.saved.contains(&path) {
            return Err(format!("`{}` exists already; choose another name", path.display()).into());
        }
        // An include counts from the file that has it.
        let is_here = path.parent().is_none_or(|folder| folder.as_os_str().is_empty());
        let locate = |file: &Path| file.canonicalize().ok().filter(|_| !is_here).unwrap_or_else(|| file.to_owned());
        let steps = match &self.model {
            Model::Network(run) if path.extension().is_some_and(|suffix| suffix == "json") => Some(run.schedule_text()),
            _ => None,
        };
        let is_program = steps.is_none();
        write_atomically(&path, steps.unwrap_or_else(|| self.workspace.text_with(&locate)).as_bytes())
            .map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
        for file in self.workspace.changed_files.iter().filter(|_| is_program) {
            let warning = format!("`{}` is included as it is on disk, without the changes made here", file.display());
            self.settings.remark("warning", &warning);
        }
        self.saved.insert(path);
        Ok(())
    }

    fn print_ir(&self, out: &mut dyn Write) -> std::io::Result<()> {
        let lower = |program| Compiled::new(program, &Default::default());
        match &self.model {
            Model::Playback(playback) => write!(out, "{}", lower(&playback.program)),
            Model::Network(run) => run
                .network
                .nodes
                .iter()
                .try_for_each(|node| write!(out, "% node {}\n{}", node.name, lower(&node.program))),
        }
    }

    fn obey(&mut self, command: Command, argument: &str, out: &mut dyn Write) -> Done {
        let path = |text: &str| PathBuf::from(text.trim().trim_matches('"'));
        let mut workspace = self.workspace.clone();
        match command {
            Command::Load => return self.add(vec![Entry::file(path(argument))], out),
            Command::Input | Command::Lines => {
                let (relation, file) = argument.split_once('=').ok_or("expected a relation, `=` and a file")?;
                let (relation, path) = (relation.trim().to_string(), path(file));
                workspace.add(Entry::Data(match command {
                    Command::Input => Request::Table { relation, path },
                    _ => Request::Lines { relation, path },
                }));
            }
            Command::Reload => {
                workspace.forget_files();
                self.refused.iter().for_each(|entry| workspace.add(entry.clone()));
            }
            Command::Remove => workspace.remove(argument)?,
            Command::Edit => return self.edit(argument, out),
            Command::Reset => workspace = Workspace::default(),
            _ => return self.obey_without_change(command, argument, out),
        }
        self.change(workspace, out)
    }

    fn obey_without_change(&mut self, command: Command, argument: &str, out: &mut dyn Write) -> Done {
        match (command, &mut self.model) {
            (Command::Undo, _) => {
                let workspace = self.earlier.last().ok_or("there is nothing to undo")?.clone();
                let model = self.build(&workspace)?;
                self.earlier.pop();
                self.workspace = workspace;
                self.install(model, out)
            }
            (Command::List, _) => self.workspace.numbered().try_for_each(|(number, text)| {
                Ok(writeln!(out, "{number:3}  {}", printable(&text).replace('\n', "\n     "))?)
            }),
            (Command::Save, _) => self.save(argument.trim_matches('"').into()),
            (Command::Why, _) => self.why(argument, out),
            (Command::Test, _) => self.test(out),
            (Command::Ir, _) => Ok(self.print_ir(out)?),
            (Command::Help, _) => Ok(write!(out, "{}", commands::help())?),
            (Command::Quit, _) => Err(Trouble::Quit),
            (_, Model::Playback(playback)) => playback.obey(command, argument, out),
            (_, Model::Network(run)) => run.obey(command, argument, out),
        }
    }
}

/// Whether the statement is a fact of a stream or a change to a table, without a time.
fn lacks_tick(statement: &str, program: &Program) -> bool {
    let (fact, kind) = statement.strip_prefix(['+', '-']).map_or((statement, Kind::Stream), |fact| (fact, Kind::Table));
    let Ok(Statement::Rule(ast::Rule { prefix: ast::Prefix::None, head: ast::Head::Formula(head), body: None })) =
        syntax::parse(fact)
    else {
        return false;
    };
    matches!(&head.kind, ast::Kind::Apply { name, .. } if program.named(&name.text).any(|id| program[id].kind == kind))
}
