//! A declaration bound to the columns of one table: makes a fact of each row.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::cells::{Cells, Datum, Problem, Read, Reading, remark_on};
use super::changes::{self, CHANGE, Changes};
use super::header::{Format, Layout, Needs, TIME_NAMES};
use super::numbers::Marks;
use super::shortcut::{self, Shortcut};
use super::terms::{Compiler, Condition, Evaluation, Expression, Row, declared_column, fit};
use super::times::{SiteId, in_range};
use super::timing::{TIME_BY_POSITION, TimeColumns};
use crate::block::{BACKGROUND, Block, Label};
use crate::input::job::{Job, Target};
use crate::input::notes::{Intake, Note, Notes, Remark};
use crate::input::rows::Pass;
use crate::input::{Demand, Error, quoted};
use crate::program::{Kind, Relation, Source, Term, Type};
use crate::value::{Tick, Value};

#[derive(Clone)]
pub struct Binding {
    pub label: Label,
    name: Arc<str>,
    pub columns: Vec<Column>,
    time: Timing,
    /// For a `table`, unless all rows are its first contents.
    pub changes: Option<Changes>,
    /// The cell that is missing where a line does not fit the `match`.
    verdict: Option<usize>,
    /// Whether rows can be ignored, by `match` or by `where`.
    is_selective: bool,
    pub time_site: SiteId,
    has_shortcuts: bool,
    filter: Option<Condition>,
    pub demand: Demand,
    /// From this tick on, it keeps all rows.
    pub sifts_before: Tick,
    pub cells: Cells,
    pub uses_row_numbers: bool,
    /// The positions of the columns that the declaration cannot do without.
    pub needed: Vec<usize>,
    /// The last tick that the wall clock gave a row. It must not go back if the clock is set.
    last_arrival: Tick,
    /// What stands in for the wall clock, if these rows may have to be read again.
    fixed_clock: Option<Tick>,
    /// What was seen in which column of the row at hand.
    remarks: Vec<(usize, Remark)>,
    /// These three hold what has not been reported yet.
    unmatched: Option<(u64, String)>,
    remark_counts: IndexMap<(usize, Remark), (u64, String), foldhash::fast::FixedState>,
    pub intake: Intake,
}

#[derive(Clone)]
pub struct Column {
    name: Arc<str>,
    type_: Type,
    reading: Reading,
    term: Expression,
    /// Otherwise its cells are only checked.
    is_needed: bool,
    pub shortcut: Shortcut,
}

#[derive(Clone)]
enum Timing {
    Background,
    Columns(TimeColumns),
    Term(Expression),
    /// `at now`.
    Arrival,
}

/// Adds what a relation asks of a table. The columns of `at` come first, which counts if there is no header.
pub fn add_needs(relation: &Relation, needs: &mut Needs) {
    let Some(mapping) = &relation.mapping else { return };
    let mut order = Vec::new();
    if let Some(at) = &mapping.at {
        at.visit_variables(&mut |variable, _| order.push(variable.index()));
    }
    // A file with the first contents of a `table` lacks the columns of the time.
    let times = if relation.kind == Kind::Table { changes::time_names(mapping) } else { Vec::new() };
    for source in order.into_iter().chain(0..mapping.sources.len()) {
        let Source::Column(name) = &mapping.sources[source] else { continue };
        let is_optional = declared_column(relation, mapping, source).is_some() || times.contains(&&**name);
        let names = if is_optional { &mut needs.optional } else { &mut needs.columns };
        if !names.iter().any(|known| known == &**name) {
            names.push(name.to_string());
        }
    }
    needs.wants_time |= relation.kind == Kind::Stream && mapping.at.is_none();
    if relation.kind == Kind::Table {
        needs.optional.extend(times.iter().chain(&[CHANGE]).map(|name| name.to_string()));
        needs.times_of_changes = match mapping.at {
            Some(_) => Some(times.into_iter().map(String::from).collect()),
            None => Some(vec![TIME_BY_POSITION.into()]),
        };
    }
}

impl Binding {
    /// A pass over the times gives each row no columns.
    pub fn new(target: Target, layout: &Layout, job: &Job, pass: Pass) -> Result<Binding, Error> {
        let (relation, options) = (&job.setup.relations[target.relation.index()], &job.setup.options);
        let undeclared =
            || Error(format!("`{}` is not declared as a `stream`, an `input` or a `table`", relation.name));
        let mapping = relation.mapping.as_deref().ok_or_else(undeclared)?;
        let (layout, verdict) = &layout.as_seen_by(target.relation);
        let is_timed_by_arrival = (options.live && job.source.is_pipe()) || mapping.at == Some(Term::Now);
        let changes = match relation.kind {
            Kind::Table => Changes::find(mapping, layout, &job.source.name, is_timed_by_arrival)?,
            _ => None,
        };
        let has_times = relation.kind == Kind::Stream || changes.is_some();
        let mut demand = options.demand(target.relation);
        let mut cells = Cells::new(job.setup.clone());
        cells.has_decimal_commas = matches!(layout.format, Format::Delimited(dialect) if dialect.separator != b',');
        cells.marks =
            if matches!(layout.format, Format::Json | Format::Typed) { Marks::of_json() } else { Marks::default() };
        cells.marks.trusts_points = layout.format == Format::Log;

        // They know nothing of `--null`. A reader that keeps every line is in no hurry, and tests compare the two.
        let has_shortcuts = !cells.has_null_spellings && !job.setup.keeps_lines;
        let mut compiler =
            Compiler { relation, mapping, layout, job, target, cells: &mut cells, uses_row_numbers: false };
        let mut columns = Vec::new();
        for (index, (column, term)) in relation.columns.iter().zip(&mapping.columns).enumerate() {
            let (name, type_, reading) = (column.name.clone(), column.type_, compiler.cells.reading(column.type_));
            let term = compiler.term(term, reading)?;
            let is_needed = demand.needs(index);
            let shortcut = if has_shortcuts { Shortcut::new(&term, type_, is_needed) } else { Shortcut::None };
            columns.push(Column { name, type_, reading, term, is_needed, shortcut });
        }
        let at = mapping.at.as_ref().filter(|_| has_times).map(|at| compiler.term(at, Reading::Any)).transpose()?;
        let filter = mapping.filter.as_ref().map(|filter| compiler.condition(filter)).transpose()?;
        let uses_row_numbers = compiler.uses_row_numbers;
        let time = match at {
            _ if !has_times => Timing::Background,
            _ if mapping.at == Some(Term::Now) && options.live => Timing::Arrival,
            _ if mapping.at == Some(Term::Now) => {
                return Err(Error(format!("`{}` is declared `at now`, which needs `run --live`", relation.name)));
            }
            Some(Expression::Cell(index, _)) => Timing::Columns(TimeColumns::One(index)),
            Some(term) => Timing::Term(term),
            None if changes.is_some() => {
                let names = changes::time_names(mapping);
                Timing::Columns(TimeColumns::find(layout, &names, &job.source.name, is_timed_by_arrival)?)
            }
            None => Timing::Columns(TimeColumns::find(layout, &TIME_NAMES, &job.source.name, options.live)?),
        };
        if pass == Pass::Times {
            (columns, demand) = (Vec::new(), Demand::default());
        }
        let mut needs = Needs::default();
        add_needs(relation, &mut needs);
        Ok(Binding {
            label: Label { tick: BACKGROUND, lane: target.lane, relation: Some(target.relation) },
            name: relation.name.clone(),
            columns,
            time,
            changes,
            verdict: *verdict,
            is_selective: filter.is_some() || verdict.is_some(),
            unmatched: None,
            has_shortcuts,
            time_site: cells.times.site(),
            filter,
            demand,
            sifts_before: Tick::MAX,
            cells,
            uses_row_numbers,
            needed: needs.columns.iter().flat_map(|name| layout.positions(name)).collect(),
            last_arrival: BACKGROUND,
            fixed_clock: job.source.extent.as_ref().and_then(|extent| extent.now),
            remarks: Vec::new(),
            remark_counts: IndexMap::default(),
            intake: Intake::default(),
        })
    }

    /// The one cell that has the time of every row.
    #[inline]
    pub fn time_cell(&self) -> Option<usize> {
        if let Timing::Columns(TimeColumns::One(index)) = self.time { Some(index) } else { None }
    }

    /// Whether its columns can be converted one by one. Some cell must be read, since only that shows a blank row.
    pub fn is_columnar(&self) -> bool {
        self.has_shortcuts
            && self.changes.is_none()
            && !self.computes()
            && (self.time_cell().is_some() || !self.needed.is_empty())
            && !self.columns.iter().any(|column| matches!(column.shortcut, Shortcut::None))
    }

    /// Whether it has a `where` or a term, which are not worth evaluating twice.
    pub fn computes(&self) -> bool {
        self.is_selective || !matches!(self.time, Timing::Background | Timing::Columns(TimeColumns::One(_)))
    }

    /// Whether the row passes the `match` and the `where`. `written` is the row as it stands in the input.
    #[inline(always)]
    pub fn wants<'a>(&mut self, row: Row<'_>, written: impl FnOnce() -> &'a str) -> Read<bool> {
        if self.is_selective { self.filter_row(row, written()) } else { Ok(true) }
    }

    #[inline(never)]
    fn filter_row(&mut self, row: Row<'_>, written: &str) -> Read<bool> {
        if self.verdict.is_some_and(|cell| !row.record.has(cell)) {
            self.unmatched.get_or_insert_with(|| (0, quoted(written.trim_end()))).0 += 1;
            return Ok(false);
        }
        let Some(filter) = &self.filter else { return Ok(true) };
        if Evaluation::new(row, &mut self.cells).verdict(filter)? {
            return Ok(true);
        }
        // The time of an ignored row counts for the year, for a repeated hour and for a note.
        let dates = self.cells.times.dates;
        if let Ok(Some(tick)) = self.written_tick(row, false)
            && tick != BACKGROUND
        {
            self.intake.latest_ignored = self.intake.latest_ignored.max(Some(tick));
        }
        self.cells.times.unlearn_order(&dates);
        self.intake.ignored += 1;
        if self.intake.first_ignored.is_none() {
            self.intake.first_ignored = Some(quoted(written.trim_end()));
        }
        Ok(false)
    }

    /// Adds a row that is wanted to `block`.
    #[inline(always)]
    pub fn add(&mut self, row: Row<'_>, line: u64, block: &mut Block) -> Read<()> {
        let (tick, sign) = if self.changes.is_none() { (self.tick(row)?, None) } else { self.change(row)? };
        let start = block.next_row();
        for column in 0..self.columns.len() {
            let (shortcut, span) = (self.columns[column].shortcut, |cell| row.record.span(cell));
            if let Some(word) = shortcut.word(row.record.text, span, row.number, &self.cells.marks, block) {
                block.push_word(word);
            } else if let Err(problem) = self.push_column(column, row, block) {
                block.drop_row(start);
                self.remarks.clear();
                return Err(problem);
            }
        }
        if let Some(sign) = sign {
            block.push_int(sign);
        }
        if !self.remarks.is_empty() {
            self.count_remarks(row);
        }
        self.intake.rows += 1;
        if tick >= self.sifts_before {
            self.demand.readers = None;
        }
        let is_kept = self.demand.apply(block, start);
        self.intake.dropped += u64::from(!is_kept);
        block.end_row(
            start,
            Label { tick, lane: self.label.lane, relation: self.label.relation.filter(|_| is_kept) },
            line,
        );
        Ok(())
    }

    #[inline(always)]
    fn tick(&mut self, row: Row<'_>) -> Read<Tick> {
        match self.written_tick(row, true)? {
            Some(tick) => Ok(tick),
            None => self.arrival(row),
        }
    }

    /// The tick and the sign of a row for a `table`.
    #[inline(never)]
    fn change(&mut self, row: Row<'_>) -> Read<(Tick, Option<i64>)> {
        if let Some(changes) = &mut self.changes
            && changes.includes(row.record)
        {
            let sign = changes.sign(row.record)?;
            return Ok((self.tick(row)?, Some(sign)));
        }
        Ok((BACKGROUND, None))
    }

    /// `None` if the row has no time, or if `at` has no result and the cause is not `explained`.
    #[inline(always)]
    fn written_tick(&mut self, row: Row<'_>, explained: bool) -> Read<Option<Tick>> {
        if let Timing::Columns(columns) = &self.time
            && self.has_shortcuts
            && let Some(time) = columns.sole_cell(row.record)
            && let Some(tick) = shortcut::tick(row.record.text.as_bytes(), time, self.time_site, &mut self.cells)
        {
            return Ok(Some(tick));
        }
        self.any_written_tick(row, explained)
    }

    #[inline(never)]
    fn any_written_tick(&mut self, row: Row<'_>, explained: bool) -> Read<Option<Tick>> {
        let term = match &self.time {
            Timing::Background => return Ok(Some(BACKGROUND)),
            Timing::Columns(columns) => return columns.read(row, self.time_site, &mut self.cells),
            Timing::Term(term) => term,
            Timing::Arrival => return Ok(None),
        };
        let mut evaluation = Evaluation::new(row, &mut self.cells);
        match (evaluation.result(term)?, evaluation.cause) {
            (Some(Datum::Int(tick)), _) => in_range(tick).map(Some),
            (Some(Datum::Null), _) => Ok(None),
            (Some(Datum::Text(text)), _) => self.cells.time(self.time_site, text).map(Some),
            (Some(Datum::Owned(Value::Text(text))), _) => self.cells.time(self.time_site, &text).map(Some),
            (Some(other), _) => {
                let (value, cells) = (quoted(&Value::from(other).to_string()), row.describe_cells(term));
                Err(Problem::new(format!("`at` gives {value}, which is not a tick, where {cells}")))
            }
            (None, Some(mut cause)) if explained && !self.cells.setup.options.live => {
                cause.message = format!("{}, where {}", cause.message, row.describe_cells(term));
                Err(cause)
            }
            (None, _) => Ok(None),
        }
    }

    /// The time of a row that has none of its own.
    #[inline(never)]
    fn arrival(&mut self, row: Row<'_>) -> Read<Tick> {
        let setup = &self.cells.setup;
        if setup.options.live
            && let Some(now) = self.fixed_clock.or_else(|| setup.wall_clock(Duration::ZERO))
        {
            self.last_arrival = self.last_arrival.max(now);
            return Ok(self.last_arrival);
        }
        Err(match &self.time {
            Timing::Term(term) => {
                Problem::new(format!("this row has no time: `at` has no result where {}", row.describe_cells(term)))
                    .help("a `where` in the declaration can leave such rows out")
            }
            Timing::Columns(columns) => columns.explain_lack(row),
            Timing::Background | Timing::Arrival => Problem::new("this row has no time".into()),
        })
    }

    #[inline(never)]
    fn push_column(&mut self, at: usize, row: Row<'_>, block: &mut Block) -> Read<()> {
        let column = &self.columns[at];
        let datum = if let Expression::Cell(index, reading) = column.term {
            let datum = self.cells.read(row.record.cell(index), reading);
            let datum = datum.map_err(|problem| problem.in_column(&row.names[index]))?;
            if let Datum::Text(text) = datum
                && let Some(remark) = remark_on(text, reading)
            {
                self.remarks.push((at, remark));
            }
            datum
        } else {
            let result = Evaluation::new(row, &mut self.cells).result(&column.term);
            let datum = result
                .and_then(|result| fit(result.unwrap_or(Datum::Null), column.type_, column.reading, &mut self.cells));
            datum.map_err(|problem| problem.in_column(&column.name))?
        };
        match datum {
            Datum::Null => {
                self.remarks.push((at, Remark::Null));
                block.push_null();
            }
            _ if !column.is_needed => block.push_null(),
            Datum::Int(int) => block.push_int(int),
            Datum::Float(float) => block.push_float(float),
            Datum::Text(text) => block.push_text(text),
            other => block.push_value(&other.into()),
        }
        Ok(())
    }

    fn count_remarks(&mut self, row: Row<'_>) {
        for (at, remark) in self.remarks.drain(..) {
            let example = || match self.columns[at].term {
                Expression::Cell(index, _) => row.record.cell(index).text.into(),
                _ => String::new(),
            };
            self.remark_counts.entry((at, remark)).or_insert_with(|| (0, example())).0 += 1;
        }
    }

    /// For rows that a fast path has added.
    pub fn count_nulls(&mut self, column: usize, count: u64) {
        if count > 0 {
            self.remark_counts.entry((column, Remark::Null)).or_default().0 += count;
        }
    }

    /// Reads every cell that it can, only to learn the habits of the file.
    pub fn study(&mut self, row: Row<'_>, scratch: &mut Block) {
        if !matches!(self.wants(row, || ""), Ok(false)) {
            for column in 0..self.columns.len() {
                self.push_column(column, row, scratch).ok();
            }
        }
        self.cells.times.forget_last();
        self.written_tick(row, false).ok();
        self.remarks.clear();
        scratch.clear();
    }

    /// Moves what has been seen since the last call into `notes`.
    pub fn report(&mut self, file: &Arc<str>, notes: &mut Notes) {
        for ((at, remark), (count, example)) in self.remark_counts.drain(..) {
            let (relation, column) = (self.name.clone(), self.columns[at].name.clone());
            notes.add(Note::Cells { remark, relation, column }, count, || example);
        }
        if let Some((count, example)) = self.unmatched.take() {
            notes.add(Note::Unmatched { relation: self.name.clone() }, count, || example);
        }
        if let Some(warning) = self.cells.times.warning.take() {
            notes.add(Note::DateAsUnixTime { file: file.clone() }, 1, || warning);
        }
        notes.add_intake(self.name.clone(), std::mem::take(&mut self.intake));
    }
}
