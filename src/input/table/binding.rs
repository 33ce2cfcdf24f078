//! A declaration bound to the columns of one table: makes a fact of each row.

use std::sync::Arc;

use indexmap::IndexMap;

use super::cells::{Cells, Datum, Gravity, Problem, Read, in_range, remark_on};
use super::header::{Format, Layout, Needs};
use super::numbers::Marks;
use super::plain::{Field, Plain};
use super::record::{Cell, Form, Record};
use super::terms::{Origin, RowScope, read_as_written};
use super::timing::TimeColumns;
use crate::input::batch::{BACKGROUND, Batch, Label};
use crate::input::notes::{Note, Notes, Remark};
use crate::input::reader::Job;
use crate::input::{Error, quoted};
use crate::program::{Column, Formula, Kind, Mapping, Relation, RelationId, Source, Term, Type};
use crate::value::{Tick, Unquoted, Value};

#[derive(Clone)]
pub struct Binding {
    pub label: Label,
    name: Arc<str>,
    /// Of the table's columns.
    names: Vec<String>,
    origins: Vec<Origin>,
    columns: Vec<(Column, Filling)>,
    time: Timing,
    filter: Option<Formula>,
    pub cells: Cells,
    /// The last tick that the wall clock gave a row. It must not go back if the clock is set.
    last_arrival: Tick,
    /// What was seen in which column of the row at hand, and how often in the rows before.
    remarks: Vec<(usize, Remark)>,
    tally: IndexMap<(usize, Remark), (u64, String), foldhash::fast::FixedState>,
}

#[derive(Clone)]
enum Filling {
    Cell(usize),
    Term(Term),
}

#[derive(Clone)]
enum Timing {
    Background,
    Columns(TimeColumns),
    Term(Term),
}

/// Adds what a relation asks of a table. The columns of `at` come first, which counts if there is no header.
pub fn add_needs(relation: &Relation, needs: &mut Needs) {
    let Some(mapping) = &relation.mapping else { return };
    let mut order = Vec::new();
    mapping.at.iter().for_each(|at| at.visit_variables(&mut |variable, _| order.push(variable.index())));
    for index in order.into_iter().chain(0..mapping.sources.len()) {
        if let Source::Column(name) = &mapping.sources[index]
            && !needs.columns.iter().any(|known| known == &**name)
        {
            needs.columns.push(name.to_string());
        }
    }
    needs.wants_time |= relation.kind == Kind::Stream && mapping.at.is_none();
}

impl Binding {
    pub fn new(id: RelationId, lane: u32, layout: &Layout, job: &Job) -> Result<Binding, Error> {
        let (relation, file) = (&job.setup.relations[id.index()], &*job.source.name);
        let undeclared = || Error(format!("`{}` is not declared as a `stream` or an `input`", relation.name));
        let Mapping { sources, columns, at, filter } = relation.mapping.as_deref().ok_or_else(undeclared)?.clone();
        let origin = |source: &Source| match source {
            Source::Column(name) => layout.position(name, file).map(|index| Origin::Cell { index, type_: Type::Any }),
            Source::Row | Source::Id => Ok(Origin::Row),
            Source::File => Ok(Origin::File(job.source.stem().into())),
        };
        let mut origins = sources.iter().map(origin).collect::<Result<Vec<_>, _>>()?;
        let mut filling = |mut term: Term| match term.as_variable().map(|variable| &origins[variable.index()]) {
            Some(&Origin::Cell { index, .. }) => Filling::Cell(index),
            _ => {
                read_as_written(&mut term, &mut origins);
                Filling::Term(term)
            }
        };
        let columns = relation.columns.iter().cloned().zip(columns.into_iter().map(&mut filling)).collect();
        let time = match at.map(filling) {
            _ if relation.kind == Kind::Input => Timing::Background,
            Some(Filling::Cell(index)) => Timing::Columns(TimeColumns::One(index)),
            Some(Filling::Term(term)) => Timing::Term(term),
            None => Timing::Columns(TimeColumns::find(layout, file, job.setup.options.live)?),
        };
        let mut cells = Cells::new(job.setup.clone());
        cells.has_decimal_commas = matches!(layout.format, Format::Delimited { separator } if separator != b',');
        cells.marks = if layout.format == Format::Json { Marks::of_json() } else { Marks::default() };
        cells.marks.trusts_points = job.source.is_pipe() || layout.format == Format::Log;
        Ok(Binding {
            label: Label { tick: BACKGROUND, lane, relation: Some(id) },
            name: relation.name.clone(),
            names: layout.names.clone(),
            origins,
            columns,
            time,
            filter,
            cells,
            last_arrival: BACKGROUND,
            remarks: Vec::new(),
            tally: IndexMap::default(),
        })
    }

    /// The short cut for this binding, if it has one. With `only_time` it reads only the time.
    pub fn plain(&self, layout: &Layout, only_time: bool) -> Option<Plain> {
        let (Format::Delimited { separator }, None) = (layout.format, &self.filter) else { return None };
        let time = match self.time {
            Timing::Background => None,
            Timing::Columns(TimeColumns::One(index)) => Some(index),
            _ => return None,
        };
        let field = |(column, filling): &(Column, Filling)| match filling {
            Filling::Cell(index) => Some(Field::Cell(*index, column.type_)),
            Filling::Term(term) => {
                let is_row = matches!(self.origins[term.as_variable()?.index()], Origin::Row);
                (is_row && matches!(column.type_, Type::Int | Type::Any)).then_some(Field::RowNumber)
            }
        };
        let fields: Vec<_> = self.columns.iter().filter(|_| !only_time).map(field).collect::<Option<_>>()?;
        // Only a cell that is read tells a blank row from another.
        let reads_a_cell = time.is_some() || fields.iter().any(|field| matches!(field, Field::Cell(..)));
        reads_a_cell.then(|| Plain::new(separator, layout.names.len(), time, fields, only_time))
    }

    /// Whether the row passes the `where`.
    #[inline(always)]
    pub fn wants(&mut self, record: Record<'_>, number: u64) -> Read<bool> {
        let Some(filter) = &self.filter else { return Ok(true) };
        let (origins, names) = (&self.origins[..], &self.names[..]);
        let is_wanted =
            RowScope { record, number, origins, names, cells: &mut self.cells, problem: None }.holds(filter)?;
        if !is_wanted && self.cells.dates.supplies_years() {
            // The year follows every row that has a time.
            self.written_tick(record, number).ok();
        }
        Ok(is_wanted)
    }

    #[inline(always)]
    pub fn label(&mut self, record: Record<'_>, number: u64) -> Read<Label> {
        let tick = match self.written_tick(record, number)? {
            Some(tick) => tick,
            None => self.arrival(record, number)?,
        };
        Ok(Label { tick, ..self.label })
    }

    #[inline(always)]
    fn written_tick(&mut self, record: Record<'_>, number: u64) -> Read<Option<Tick>> {
        match &self.time {
            Timing::Background => Ok(Some(BACKGROUND)),
            Timing::Columns(columns) => columns.read(record, &self.names, &mut self.cells),
            Timing::Term(term) => {
                let (origins, names) = (&self.origins[..], &self.names[..]);
                tick_of(term, RowScope { record, number, origins, names, cells: &mut self.cells, problem: None })
            }
        }
    }

    /// The time of a row that has none of its own.
    fn arrival(&mut self, record: Record<'_>, number: u64) -> Read<Tick> {
        let setup = &self.cells.setup;
        if let Some(now) = setup.options.live.then(|| setup.wall_clock(Default::default())).flatten() {
            self.last_arrival = self.last_arrival.max(now);
            return Ok(self.last_arrival);
        }
        let (origins, names) = (&self.origins[..], &self.names[..]);
        Err(match &self.time {
            Timing::Term(term) => {
                let scope = RowScope { record, number, origins, names, cells: &mut self.cells, problem: None };
                Problem::new(format!("this row has no time: `at` has no result where {}", scope.describe_cells(term)))
                    .help("a `where` in the declaration can leave such rows out")
            }
            Timing::Columns(columns) => columns.explain_lack(record, names),
            Timing::Background => Problem::new("this row has no time".into()),
        })
    }

    /// Pushes the values of a row.
    #[inline(always)]
    pub fn push(&mut self, record: Record<'_>, number: u64, batch: &mut Batch) -> Read<()> {
        self.remarks.clear();
        for column in 0..self.columns.len() {
            self.push_column(column, record, number, batch)?;
        }
        if !self.remarks.is_empty() {
            self.count_remarks(record);
        }
        Ok(())
    }

    #[inline(always)]
    fn push_column(&mut self, at: usize, record: Record<'_>, number: u64, batch: &mut Batch) -> Read<()> {
        let (column, index) = match &self.columns[at] {
            (column, Filling::Cell(index)) => (column, *index),
            (column, Filling::Term(term)) => {
                let (origins, names) = (&self.origins[..], &self.names[..]);
                let value = value_of(
                    term,
                    column,
                    RowScope { record, number, origins, names, cells: &mut self.cells, problem: None },
                )?;
                self.remarks.extend((value == Value::Null).then_some((at, Remark::Null)));
                batch.push_value(&value);
                return Ok(());
            }
        };
        match self
            .cells
            .read(record.cell(index), column.type_)
            .map_err(|problem| problem.in_column(&self.names[index]))?
        {
            Datum::Int(int) => batch.push_int(int),
            Datum::Text(text) => {
                self.remarks.extend(remark_on(text, column.type_).map(|remark| (at, remark)));
                batch.push_text(text);
            }
            other => {
                self.remarks.extend(matches!(other, Datum::Null).then_some((at, Remark::Null)));
                batch.push_value(&other.into());
            }
        }
        Ok(())
    }

    fn count_remarks(&mut self, record: Record<'_>) {
        for &(at, remark) in &self.remarks {
            let example = || {
                if let Filling::Cell(index) = self.columns[at].1 {
                    record.cell(index).text.into()
                } else {
                    String::new()
                }
            };
            self.tally.entry((at, remark)).or_insert_with(|| (0, example())).0 += 1;
        }
    }

    /// Reads every cell that it can, only to learn the habits of the file.
    pub fn study(&mut self, record: Record<'_>, batch: &mut Batch) {
        if !matches!(self.wants(record, 0), Ok(false)) {
            (0..self.columns.len()).for_each(|column| drop(self.push_column(column, record, 0, batch)));
        }
        self.written_tick(record, 0).ok();
        self.remarks.clear();
        batch.clear();
    }

    /// Moves what has been seen since the last call into `notes`.
    pub fn report(&mut self, file: &Arc<str>, notes: &mut Notes) {
        for ((at, remark), (count, example)) in self.tally.drain(..) {
            let (relation, column) = (self.name.clone(), self.columns[at].0.name.clone());
            notes.add(Note::Cells { remark, relation, column }, count, || example);
        }
        if let Some(number) = self.cells.odd_seconds.take() {
            notes.add(Note::OddSeconds { file: file.clone() }, 1, || number);
        }
    }
}

fn tick_of(term: &Term, mut scope: RowScope<'_>) -> Read<Option<Tick>> {
    match scope.evaluate(term)? {
        Some(Value::Int(tick)) => in_range(tick).map(Some),
        Some(Value::Text(text)) => scope.cells.time(&text, None).map(Some),
        Some(Value::Null) => Ok(None),
        Some(other) => Err(Problem::new(format!(
            "`at` gives {}, which is not a tick, where {}",
            quoted(&other.to_string()),
            scope.describe_cells(term)
        ))),
        None => match scope.problem.take() {
            Some(mut problem) if problem.gravity == Gravity::BadRow && !scope.cells.setup.options.live => {
                problem.message = format!("{}, where {}", problem.message, scope.describe_cells(term));
                Err(problem)
            }
            _ => Ok(None),
        },
    }
}

/// The result of a column's term. One of another type is read as a cell would be.
fn value_of(term: &Term, column: &Column, mut scope: RowScope<'_>) -> Read<Value> {
    let value = scope.evaluate(term).map(|value| value.unwrap_or(Value::Null));
    let fitted = value.and_then(|value| match column.type_.fit(value.clone()) {
        Some(value) => Ok(value),
        None => scope
            .cells
            .read(Cell { text: &Unquoted(&value).to_string(), form: Form::Text }, column.type_)
            .map(Value::from),
    });
    fitted.map_err(|problem| problem.in_column(&column.name))
}
