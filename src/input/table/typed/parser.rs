//! Makes facts of the rows of a typed table, a batch at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};

use super::flat::{Flat, LocalHour};
use super::path::Path;
use super::spell::{self, Scalar};
use super::{BATCH_ROWS, Batches, Columns};
use crate::block::{Block, COLUMN_ROWS, Column, Label, RowMask, Word};
use crate::budget::MAX_ROW_BYTES;
use crate::input::job::{Job, Target};
use crate::input::rows::Pass;
use crate::input::table::binding::{Binding, add_needs};
use crate::input::table::cells::{Doubt, Gravity, Problem, Read};
use crate::input::table::columnar::{Converted, fill, first_rows};
use crate::input::table::header::{Layout, Needs, TIME_NAMES};
use crate::input::table::record::{Cut, Span};
use crate::input::table::shortcut::Shortcut;
use crate::input::table::terms::Row;
use crate::input::{Error, Notes, quoted};

pub struct TypedParser {
    table: Arc<dyn Columns>,
    job: Job,
    pass: Pass,
    /// The table's columns, and after them the paths that the declaration names.
    layout: Layout,
    binding: Binding,
    cursor: Cursor,
    cut: Cut,
    columns: Vec<Column>,
    /// Of the cells that have been spelled out for the block at hand.
    bytes: usize,
    hour: LocalHour,
    searched: Vec<Doubt>,
}

/// The needed cells of the batch at hand.
struct Cursor {
    /// By the position in the layout.
    cells: Vec<Option<Cell>>,
    rows_before: u64,
    /// The rows of the batch that are still to be taken.
    rows: Range<usize>,
}

struct Cell {
    path: Path,
    batches: Batches,
    array: ArrayRef,
    flat: Flat,
    /// For each group of rows, a bit for each null.
    nulls: Vec<u64>,
}

fn damage(job: &Job, column: &str, cause: &str) -> Error {
    Error::unreadable(&job.source.name, format!("in column `{column}`, {cause}"))
}

impl Cursor {
    fn new(table: &dyn Columns, paths: Vec<Option<Path>>, layout: &Layout, job: &Job) -> Result<Cursor, Error> {
        let mut cells = Vec::new();
        for (path, name) in paths.into_iter().zip(&layout.names) {
            let open = |path: Path| {
                let batches = table.read(&path).map_err(|cause| damage(job, name, &cause))?;
                let array = Arc::new(arrow_array::NullArray::new(0));
                Ok::<_, Error>(Cell { path, batches, array, flat: Flat::Other, nulls: Vec::new() })
            };
            cells.push(path.map(open).transpose()?);
        }
        Ok(Cursor { cells, rows_before: 0, rows: 0..0 })
    }

    fn rows_left(&self, table: &dyn Columns) -> u64 {
        table.rows() - self.rows_before - self.rows.start as u64
    }

    /// Goes on to the next batch. There must be rows left, and none of them in this batch.
    fn advance(&mut self, table: &dyn Columns, layout: &Layout, job: &Job) -> Result<(), Error> {
        let (left, mut length) = (self.rows_left(table), None);
        for (cell, name) in self.cells.iter_mut().zip(&layout.names) {
            let Some(cell) = cell else { continue };
            let next = cell.batches.next().transpose().map_err(|cause| damage(job, name, &cause))?;
            let fits =
                |array: &ArrayRef| array.len() as u64 <= left && *length.get_or_insert(array.len()) == array.len();
            cell.array =
                next.filter(fits).ok_or_else(|| damage(job, name, "the number of values is not that of the rows"))?;
            cell.flat = if cell.path.steps.is_empty() { Flat::of(&cell.array) } else { Flat::Other };
            cell.nulls.clear();
            if let Some(valid) = cell.array.logical_nulls() {
                cell.nulls.extend(valid.inner().bit_chunks().iter_padded().map(|valid| !valid));
            }
        }
        self.rows_before += self.rows.end as u64;
        self.rows = 0..length.unwrap_or(left.min(BATCH_ROWS as u64) as usize);
        Ok(())
    }

    fn number(&self, row: usize) -> u64 {
        self.rows_before + row as u64 + 1
    }

    fn cell(&self, position: Option<usize>) -> Option<&Cell> {
        self.cells[position?].as_ref()
    }

    /// Converts some of the rows from `first` on, and returns those that it could.
    fn convert(
        &self,
        shortcut: Shortcut,
        first: usize,
        rows: RowMask,
        column: &mut Column,
        block: &mut Block,
    ) -> RowMask {
        if let Shortcut::RowNumber { offset } = shortcut {
            return fill(column, rows, |at| Word::from_int(offset + self.number(first + at) as i64));
        }
        let Some(cell) = self.cell(shortcut.cell()) else { return fill(column, rows, |_| Some(Word::NULL)) };
        let nulls = fill(column, rows & cell.nulls(first), |_| Some(Word::NULL));
        nulls | cell.flat.convert(shortcut, first, rows & !nulls, column, block)
    }

    /// Spells out the cells of a row.
    fn cut(&self, row: usize, names: &[String], cut: &mut Cut) -> Read<()> {
        cut.start(true);
        for (cell, name) in self.cells.iter().zip(names) {
            let span = match cell {
                Some(cell) => {
                    let value = cell
                        .path
                        .follow(&cell.array, row)
                        .map_or(Scalar::Null, |(array, row)| spell::scalar(array, row));
                    value.add_to(cut).map_err(|cause| Problem::new(cause).in_column(name))?
                }
                None => Span::MISSING,
            };
            if cut.copy.len() > MAX_ROW_BYTES {
                return Err(
                    Problem::new(format!("this row grows longer than {} MiB", MAX_ROW_BYTES >> 20)).in_column(name)
                );
            }
            cut.spans.push(span);
        }
        Ok(())
    }
}

impl Cell {
    /// Of the group that starts with this row.
    fn nulls(&self, first: usize) -> u64 {
        self.nulls.get(first / COLUMN_ROWS).copied().unwrap_or(0)
    }
}

impl TypedParser {
    pub fn new(table: Arc<dyn Columns>, job: &Job, target: Target, pass: Pass) -> Result<TypedParser, Error> {
        let mut needs = Needs::default();
        add_needs(&job.setup.relations[target.relation.index()], &mut needs);
        let mut layout = Layout::of_typed(table.fields().iter().map(|field| field.name().clone()).collect());
        let mut paths = vec![None; layout.names.len()];
        let times = if needs.wants_time { &TIME_NAMES[..] } else { &[] };
        for name in needs.columns.iter().chain(&needs.optional).map(String::as_str).chain(times.iter().copied()) {
            let positions = layout.positions(name);
            if positions.is_empty()
                && let Some(path) = Path::parse(name, table.fields())
            {
                layout.names.push(name.into());
                paths.push(Some(path));
            }
            for column in positions {
                paths[column].get_or_insert(Path { column, steps: Vec::new() });
            }
        }
        let binding = Binding::new(target, &layout, job, pass)?;
        if pass == Pass::Times && binding.changes.is_none() && !binding.computes() {
            for (_, path) in paths.iter_mut().enumerate().filter(|&(cell, _)| Some(cell) != binding.time_cell()) {
                *path = None;
            }
        }
        Ok(TypedParser {
            cursor: Cursor::new(&*table, paths, &layout, job)?,
            table,
            job: job.clone(),
            pass,
            layout,
            binding,
            cut: Cut::default(),
            columns: Vec::new(),
            bytes: 0,
            hour: LocalHour::default(),
            searched: Vec::new(),
        })
    }

    pub fn is_quick(&self) -> bool {
        !self.binding.computes()
    }

    pub fn has_changes(&self) -> bool {
        self.binding.changes.is_some()
    }

    pub fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Result<bool, Error> {
        block.clear();
        (block.keeps_lines, self.bytes) = (self.job.setup.keeps_lines, 0);
        let outcome = self.take_batch(block, notes);
        self.binding.report(&self.job.source.name, notes);
        outcome.map(|()| self.cursor.rows_left(&*self.table) > 0)
    }

    fn take_batch(&mut self, block: &mut Block, notes: &mut Notes) -> Result<(), Error> {
        if self.cursor.rows.is_empty() && self.cursor.rows_left(&*self.table) > 0 {
            self.cursor.advance(&*self.table, &self.layout, &self.job)?;
        }
        while !self.cursor.rows.is_empty() && self.bytes < MAX_ROW_BYTES {
            let Range { start, end } = self.cursor.rows;
            let group = start..end.min(start + COLUMN_ROWS);
            self.cursor.rows.start = group.end;
            if self.binding.is_columnar() {
                self.take_group(group, block, notes)?;
            } else {
                for row in group {
                    self.take_row(row, block, notes)?;
                }
            }
        }
        Ok(())
    }

    /// Converts the rows a column at a time, and leaves those that are unusual to [`Self::take_row`].
    fn take_group(&mut self, rows: Range<usize>, block: &mut Block, notes: &mut Notes) -> Result<(), Error> {
        let (cursor, time, mut all) = (&self.cursor, self.binding.time_cell(), first_rows(rows.len()));
        all &= !cursor.cell(time).map_or(0, |cell| cell.nulls(rows.start));
        let converted = Converted::new(&self.binding, all, &mut self.columns, block, |shortcut, own, column, block| {
            cursor.convert(shortcut, rows.start, own, column, block)
        });
        let (mut at, mut taken) = (0, 0);
        while at < rows.len() {
            let (row, mut count, mut tick) = (rows.start + at, converted.usual_from(at), Some(self.binding.label.tick));
            if let Some(cell) = self.cursor.cell(time).filter(|_| count > 0) {
                tick = cell.flat.tick(row, self.binding.time_site, &mut self.hour, &mut self.binding.cells);
                count = cell.flat.alike(row..row + count);
            }
            let Some(tick) = tick.filter(|_| count > 0) else {
                self.take_row(row, block, notes)?;
                at += 1;
                continue;
            };
            let label = Label { tick, ..self.binding.label };
            converted.end_rows(at, count, label, self.cursor.number(row), &mut self.binding, block);
            taken |= first_rows(count) << at;
            at += count;
        }
        for column in 0..self.binding.columns.len() {
            let nulls =
                self.cursor.cell(self.binding.columns[column].shortcut.cell()).map_or(0, |cell| cell.nulls(rows.start));
            self.binding.count_nulls(column, (nulls & taken).count_ones().into());
        }
        Ok(())
    }

    fn take_row(&mut self, row: usize, block: &mut Block, notes: &mut Notes) -> Result<(), Error> {
        let Err(problem) = self.add_row(row, block) else { return Ok(()) };
        let Problem { message, help, gravity } = *problem;
        let error = Error::at(&self.job.source.name, self.cursor.number(row), message).help_if_any(help);
        match gravity {
            Gravity::Doubt(doubt) if !self.searched.contains(&doubt) => {
                self.search(doubt)?;
                self.take_row(row, block, notes)
            }
            Gravity::BadRow if self.pass == Pass::Times => Ok(()),
            Gravity::BadRow => notes.bad_row(error, self.job.setup.options.bad_rows),
            _ => Err(error),
        }
    }

    fn add_row(&mut self, row: usize, block: &mut Block) -> Read<()> {
        self.cursor.cut(row, &self.layout.names, &mut self.cut)?;
        self.bytes += self.cut.copy.len();
        let row = Row { record: self.cut.record(""), number: self.cursor.number(row), names: &self.layout.names };
        let was_none_ignored = self.binding.intake.first_ignored.is_none();
        if self.binding.wants(row, || "")? {
            return self.binding.add(row, row.number, block);
        }
        // The row has no text of its own to be shown in a note.
        if was_none_ignored {
            let cells = (0..row.record.width()).filter(|&cell| row.record.has(cell));
            let written = cells.map(|cell| row.record.cell(cell).text).collect::<Vec<_>>().join(",");
            self.binding.intake.first_ignored = Some(quoted(&written));
        }
        Ok(())
    }

    /// Looks through the table until a text settles the doubt.
    fn search(&mut self, doubt: Doubt) -> Result<(), Error> {
        self.searched.push(doubt);
        let paths = self.cursor.cells.iter().map(|cell| cell.as_ref().map(|cell| cell.path.clone())).collect();
        let mut cursor = Cursor::new(&*self.table, paths, &self.layout, &self.job)?;
        let (mut scout, mut scratch, names) = (self.binding.clone(), Block::default(), &self.layout.names);
        while !scout.cells.has_settled(doubt) && cursor.rows_left(&*self.table) > 0 {
            self.job.setup.options.budget.check()?;
            cursor.advance(&*self.table, &self.layout, &self.job)?;
            while let Some(row) = cursor.rows.next() {
                if cursor.cut(row, names, &mut self.cut).is_ok() {
                    scout.study(Row { record: self.cut.record(""), number: 0, names }, &mut scratch);
                }
            }
        }
        self.binding.cells.times.dates.learn_order(&scout.cells.times.dates);
        self.binding.cells.marks.learn(&scout.cells.marks);
        Ok(())
    }
}
