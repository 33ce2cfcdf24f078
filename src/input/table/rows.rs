//! Reads the rows of a table for the relations that are bound to it.

use super::binding::{Binding, add_needs};
use super::cells::{Doubt, Gravity, Problem, Read};
use super::header::{Format, Layout, Needs, is_same_name};
use super::numbers::Mark;
use super::plain::{Plain, Start};
use super::record::{Cut, Record};
use crate::budget::MAX_ROW_BYTES;
use crate::diagnostic::counted;
use crate::input::batch::Batch;
use crate::input::notes::Note;
use crate::input::reader::{Job, Pass, Rows};
use crate::input::text::Text;
use crate::input::{Error, Policy, quoted};
use crate::program::RelationId;

/// How far to look for a sign that `1.234` is not what it seems.
const BYTES_TO_DOUBT_A_POINT: u64 = 1 << 20;

pub struct TableRows {
    text: Text,
    /// `None` if the input is empty.
    table: Option<Table>,
}

struct Table {
    layout: Layout,
    /// A row needs a cell for each column up to the last that has a name.
    least_width: usize,
    /// The first row has more cells than the header, as when every row ends with a separator.
    has_spare_cells: bool,
    bindings: Vec<Binding>,
    plain: Option<Plain>,
    is_wide: bool,
    pass: Pass,
    bad_rows: Policy,
    cut: Cut,
    /// How many data rows came before the one at hand, and how many bindings are done with it.
    rows: u64,
    bindings_done: usize,
    /// What a pipe is about to be searched for, once the rows before have been handed on.
    announced: Option<Doubt>,
    searched: Vec<(usize, Doubt)>,
}

impl TableRows {
    pub fn open(job: &Job, is_log: bool, relations: &[(RelationId, u32)], pass: Pass) -> Result<TableRows, Error> {
        let (mut text, options) = (Text::open(&job.source)?, &job.setup.options);
        let mut needs = Needs { can_lack_time: options.live, ..Needs::default() };
        relations.iter().for_each(|(id, _)| add_needs(&job.setup.relations[id.index()], &mut needs));
        let Some(layout) = Layout::read(&mut text, &needs, is_log, options.by_position)? else {
            return Ok(TableRows { text, table: None });
        };
        let bindings = relations.iter().map(|&(id, lane)| Binding::new(id, lane, &layout, job));
        let bindings = bindings.collect::<Result<Vec<_>, _>>()?;
        let has_short_cut = bindings.len() == 1 && !job.setup.keeps_lines;
        let table = Table {
            plain: has_short_cut.then(|| bindings[0].plain(&layout, pass == Pass::Times)).flatten(),
            is_wide: layout.names.len() > 2 * (needs.columns.len() + 1),
            bindings,
            has_spare_cells: false,
            least_width: layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            layout,
            pass,
            bad_rows: options.bad_rows,
            cut: Cut::default(),
            rows: 0,
            bindings_done: 0,
            announced: None,
            searched: Vec::new(),
        };
        Ok(TableRows { text, table: Some(table) })
    }
}

impl Rows for TableRows {
    fn read(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let (text, Some(table)) = (&mut self.text, &mut self.table) else {
            batch.notes.add(Note::Empty { file: self.text.source.name.clone() }, 1, String::new);
            return Ok(false);
        };
        if let Some(doubt) = table.announced.take() {
            table.search(doubt, text)?;
        }
        if !table.layout.cut(text.rest(), text.is_finished, &mut table.cut) {
            text.fill()?;
        }
        let outcome = table.read(text, batch);
        if table.pass != Pass::Times {
            table.bindings.iter_mut().for_each(|binding| binding.report(&text.source.name, &mut batch.notes));
            text.note_encoding(&mut batch.notes);
        }
        outcome.map(|()| !text.is_finished || !text.rest().is_empty())
    }

    fn is_quick(&self) -> bool {
        // Unpacking a wide table twice costs more than keeping the few columns that are needed.
        self.table.as_ref().is_some_and(|table| table.plain.is_some() && !(table.is_wide && self.text.is_packed()))
    }
}

impl Table {
    /// Reads the whole rows at hand.
    fn read(&mut self, text: &mut Text, batch: &mut Batch) -> Result<(), Error> {
        let (at_hand, reads_text) = (text.rest().len(), self.plain.as_ref().is_some_and(Plain::reads_text));
        // So that no row on the short cut can be too long.
        let takes_short_cut = at_hand <= MAX_ROW_BYTES;
        let end_of_copy = at_hand + if takes_short_cut && reads_text { batch.copy_text(text.rest()) } else { 0 };
        loop {
            if let (Some(plain), [binding]) = (&mut self.plain, &mut self.bindings[..])
                && takes_short_cut
                && self.bindings_done == 0
            {
                let (copy, label) = (end_of_copy - text.rest().len(), binding.label);
                let start = Start { text: text.rest(), copy, label, line: text.line, rows_before: self.rows };
                let (bytes, rows) = plain.read(start, &mut binding.cells, batch);
                self.rows += rows;
                text.consume(bytes, rows);
            }
            if !self.layout.cut(text.rest(), text.is_finished, &mut self.cut) {
                return Ok(());
            }
            if self.cut.bytes > MAX_ROW_BYTES + 2 {
                return Err(text.too_long(text.line));
            }
            let record = self.cut.record(text.rest());
            let is_blank = record.is_blank()
                && self.cut.flaw.is_none()
                && (self.layout.format != Format::Json || record.width() == 0);
            if is_blank {
                // So that `#row` is the line in a log.
                self.rows += u64::from(self.layout.format == Format::Log);
            } else if let Err(problem) = self.add_row(text, batch) {
                // A search ahead changes the text at hand.
                let is_doubt = matches!(problem.gravity, Gravity::Doubt(_));
                self.recover(*problem, text, batch)?;
                if is_doubt {
                    return Ok(());
                }
                continue;
            }
            self.bindings_done = 0;
            text.consume(self.cut.bytes, self.cut.lines);
        }
    }

    #[inline(always)]
    fn add_row(&mut self, text: &Text, batch: &mut Batch) -> Read<()> {
        let (record, number) = (self.cut.record(text.rest()), self.rows + 1);
        while let Some(binding) = self.bindings.get_mut(self.bindings_done) {
            if let Some(flaw) = &self.cut.flaw {
                return Err(Problem::new(flaw.clone()));
            }
            self.has_spare_cells |= number == 1 && record.width() > self.layout.names.len();
            if binding.wants(record, number)? {
                if record.width() != self.least_width {
                    let written = &text.rest()[..self.cut.bytes];
                    check_width(record, self.least_width, self.has_spare_cells, &self.layout, written)?;
                }
                let (label, start) = (binding.label(record, number)?, batch.next_row());
                if self.pass != Pass::Times {
                    binding.push(record, number, batch).inspect_err(|_| batch.drop_row(start))?;
                }
                batch.end_row(start, label, text.line);
            }
            self.bindings_done += 1;
        }
        self.rows = number;
        Ok(())
    }

    /// Deals with a problem so that the row can be taken up again: by this binding if it may now know better, else by
    /// the next.
    #[cold]
    fn recover(&mut self, problem: Problem, text: &mut Text, batch: &mut Batch) -> Result<(), Error> {
        let error = Error::at(&text.source.name, text.line, problem.message);
        match problem.gravity {
            Gravity::Doubt(doubt) if !self.searched.contains(&(self.bindings_done, doubt)) => {
                if !text.source.is_pipe() {
                    return self.search(doubt, text);
                }
                batch.notes.add(Note::HeldUp { file: text.source.name.clone() }, 1, || error.0);
                self.announced = Some(doubt);
                return Ok(());
            }
            // Files that were joined end to end repeat their header.
            Gravity::BadRow if self.is_header(self.cut.record(text.rest())) => {
                self.bindings_done = 0;
                text.consume(self.cut.bytes, self.cut.lines);
                return Ok(());
            }
            Gravity::BadRow if self.pass == Pass::Times => {}
            Gravity::BadRow => batch.notes.bad_row(problem.help.into_iter().fold(error, Error::help), self.bad_rows)?,
            _ => return Err(problem.help.into_iter().fold(error, Error::help)),
        }
        self.bindings_done = if self.cut.flaw.is_some() { self.bindings.len() } else { self.bindings_done + 1 };
        Ok(())
    }

    fn is_header(&self, record: Record<'_>) -> bool {
        matches!(self.layout.format, Format::Delimited { .. })
            && record.width() == self.layout.names.len()
            && record.cells().zip(&self.layout.names).all(|(cell, name)| is_same_name(cell.text, name))
    }

    /// Reads ahead until a cell settles the doubt, and comes back.
    fn search(&mut self, doubt: Doubt, text: &mut Text) -> Result<(), Error> {
        self.searched.push((self.bindings_done, doubt));
        let binding = &mut self.bindings[self.bindings_done];
        let (mut scout, mut scratch, mark) = (binding.clone(), Batch::default(), text.mark());
        let is_about_points = doubt == Doubt::Number(Mark::Point);
        let reach = if is_about_points { BYTES_TO_DOUBT_A_POINT } else { u64::MAX };
        while !scout.cells.has_settled(doubt) && text.bytes_since(&mark) < reach {
            if self.layout.cut(text.rest(), text.is_finished, &mut self.cut) {
                if self.cut.flaw.is_none() && self.cut.spans.len() >= self.least_width {
                    scout.study(self.cut.record(text.rest()), &mut scratch);
                }
                text.consume(self.cut.bytes, self.cut.lines);
            } else if text.is_finished {
                break;
            } else {
                text.fill()?;
            }
        }
        binding.cells.dates.learn_order(&scout.cells.dates);
        binding.cells.marks.learn(&scout.cells.marks);
        binding.cells.marks.trusts_points |= is_about_points;
        text.rewind(mark)
    }
}

/// A row may have more cells than the header only if they are empty, and that is the file's habit. Else a stray
/// separator in a row whose last cell is empty would shift its values.
fn check_width(record: Record<'_>, least: usize, has_spare_cells: bool, layout: &Layout, written: &str) -> Read<()> {
    let most = layout.names.len();
    if record.width() >= least && record.cells().skip(most).all(|cell| has_spare_cells && cell.text.is_empty()) {
        return Ok(());
    }
    let (found, row) = (counted(record.width(), "cell"), quoted(written.trim_end_matches(['\r', '\n'])));
    let problem = Problem::new(format!("this row has {found}, but the table has {}: {row}", counted(most, "column")));
    Err(match layout.names.get(record.width()) {
        Some(name) if !written.ends_with('\n') => {
            problem.help(format!("the input seems cut off before column `{name}`"))
        }
        Some(_) => problem,
        None => problem.help("a cell that contains the separator needs quotes around it"),
    })
}
