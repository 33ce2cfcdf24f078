//! Reads the rows of a table for the relations that are bound to it.

use serde::{Deserialize, Serialize};

use super::binding::{Binding, add_needs};
use super::cells::{Doubt, Gravity, Problem, Read};
use super::delimited::{self, Dialect};
use super::grid::Grid;
use super::header::{Format, Layout, Needs, is_same_name};
use super::json_scan::JsonScanner;
use super::numbers::{Mark, Marks};
use super::record::{Cut, Record, Span};
use super::terms::Row;
use super::times::Memory;
use super::usual::{UsualLines, split_log};
use crate::block::{Block, Column};
use crate::budget::MAX_ROW_BYTES;
use crate::diagnostic::counted;
use crate::input::job::{Job, TableKind, Target};
use crate::input::notes::{Note, Notes};
use crate::input::rows::{Pass, Stopped};
use crate::input::text::Text;
use crate::input::{Error, Quotes, quoted};
use crate::program::Kind;
use crate::value::Tick;

/// Where commas separate the cells they are rarely decimal, so a sign that `1.234` is not what it seems is looked for
/// only so far.
const BYTES_TO_DOUBT_A_POINT: usize = 1 << 20;

/// All that the rows so far mean for how the next are parsed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Carry {
    pub rows: u64,
    #[serde(skip)]
    pub uses_row_numbers: bool,
    pub has_spare_cells: bool,
    /// For each binding.
    pub habits: Vec<(Marks, Memory)>,
    /// In a facts file, and in JSON for a `table`: whether a time has come.
    pub has_ticks: bool,
}

impl Carry {
    /// The last date that was given a year.
    pub fn last_date(&self) -> Option<jiff::civil::DateTime> {
        self.habits.first()?.1.dates.previous()
    }

    /// For the start of a file that has come after the `earlier` one, whose years it goes on with, and perhaps its order
    /// of day and month.
    pub fn following(mut self, earlier: &Carry, keeps_order: bool) -> Carry {
        for ((_, memory), (_, earlier)) in self.habits.iter_mut().zip(&earlier.habits) {
            memory.dates.go_on_from(&earlier.dates);
            if keeps_order {
                memory.dates.learn_order(&earlier.dates);
            }
        }
        self
    }

    /// What is carried out of some lines, if they gave `result` on a `guess` that is as good as this.
    pub fn after(&self, guess: &Carry, result: Carry) -> Option<Carry> {
        let rows = if self.uses_row_numbers || self.rows == 0 { guess.rows } else { self.rows };
        let is_right = *self == Carry { rows, ..guess.clone() };
        is_right.then(|| Carry { rows: self.rows + (result.rows - guess.rows), ..result })
    }
}

#[derive(Clone)]
pub struct TableParser {
    job: Job,
    layout: Layout,
    /// A row needs a cell for each column up to the last that has a name.
    least_width: usize,
    /// The first row has more cells than the header, as when every row ends with a separator.
    has_spare_cells: bool,
    bindings: Vec<Binding>,
    splitter: Splitter,
    /// The cells of the line at hand, on the fast path.
    spans: Vec<Span>,
    columns: Vec<Column>,
    is_quick: bool,
    pass: Pass,
    is_speculative: bool,
    cut: Cut,
    /// How many data rows came before the one at hand, and how many bindings are done with it.
    rows: u64,
    bindings_done: usize,
    /// What a pipe is about to be searched for, once the rows before have been handed on.
    announced: Option<Doubt>,
    searched: Vec<(usize, Doubt)>,
    /// The positions of the keys that no row of JSON has had since the last report.
    unseen_keys: Vec<usize>,
}

/// What finds the cells on the fast path.
#[derive(Clone)]
enum Splitter {
    Delimited(Grid),
    Json(JsonScanner),
    Log,
}

impl TableParser {
    /// Reads up to the first row. `None` if the input has nothing but blank lines.
    pub fn new(
        text: &mut Text,
        job: &Job,
        kind: TableKind,
        targets: &[Target],
        pass: Pass,
    ) -> Result<Option<TableParser>, Error> {
        let options = &job.setup.options;
        let mut needs = Needs { can_lack_time: options.live, ..Needs::default() };
        for target in targets {
            add_needs(&job.setup.relations[target.relation.index()], &mut needs);
        }
        let patterns = || {
            targets.iter().filter_map(|&Target { relation, .. }| {
                Some((relation, job.setup.relations[relation.index()].mapping.as_ref()?.pattern.as_deref()?))
            })
        };
        let layout = match kind {
            TableKind::Log => Some(Layout::of_log(patterns())?),
            TableKind::Columns => Layout::read(text, &needs, options)?,
        };
        let Some(mut layout) = layout else { return Ok(None) };
        let bindings = targets.iter().map(|&target| Binding::new(target, &layout, job, pass));
        let bindings = bindings.collect::<Result<Vec<_>, _>>().map_err(|error| {
            let is_meant_for_a_log = kind == TableKind::Columns && patterns().next().is_some();
            error.help_if_any(
                is_meant_for_a_log.then_some("`match` takes apart a raw log, which is given with `--lines`"),
            )
        })?;
        for (target, binding) in targets.iter().zip(&bindings) {
            let relation = &job.setup.relations[target.relation.index()];
            let has_at = relation.mapping.as_ref().is_some_and(|mapping| mapping.at.is_some());
            if relation.kind == Kind::Table && has_at && binding.changes.is_none() {
                let (file, name) = (&job.source.name, &relation.name);
                let warning =
                    format!("`{file}` lacks the columns of `at`, so it is read as the first contents of `{name}`");
                layout.warning.get_or_insert(warning);
            }
        }
        let is_plain =
            matches!((layout.format, &bindings[..]), (Format::Delimited(_), [binding]) if !binding.computes());
        // Unpacking a wide table twice costs more than keeping the few columns that are needed.
        let is_wide = layout.names.len() > 2 * (needs.columns.len() + 1);
        Ok(Some(TableParser {
            job: job.clone(),
            is_quick: is_plain && !(is_wide && text.is_packed),
            splitter: match layout.format {
                Format::Delimited(dialect) => Splitter::Delimited(Grid::new(dialect, layout.names.len())),
                Format::Json => Splitter::Json(JsonScanner::new(&layout.names)),
                Format::Log | Format::Typed => Splitter::Log,
            },
            spans: vec![Span::MISSING; layout.names.len()],
            columns: Vec::new(),
            bindings,
            has_spare_cells: false,
            least_width: layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            layout,
            pass,
            is_speculative: false,
            cut: Cut::default(),
            rows: 0,
            bindings_done: 0,
            announced: None,
            searched: Vec::new(),
            unseen_keys: Vec::new(),
        }))
    }

    pub fn is_quick(&self) -> bool {
        self.is_quick
    }

    pub fn has_changes(&self) -> bool {
        self.bindings.iter().flat_map(|binding| &binding.changes).any(|changes| changes.are_certain())
    }

    pub fn has_whole_row(&self, text: &str) -> bool {
        self.layout.cut(text, false, &mut Cut::default())
    }

    pub fn make_speculative(&mut self) {
        self.is_speculative = true;
    }

    pub fn sift_before(&mut self, tick: Option<Tick>) {
        let binding = &mut self.bindings[0];
        let pushed_down =
            tick.and(binding.label.relation).map(|relation| self.job.setup.options.pushdown.demand(relation));
        (binding.demand, binding.sifts_before) = (pushed_down.unwrap_or_default(), tick.unwrap_or(Tick::MAX));
    }

    pub fn carry(&self) -> Carry {
        Carry {
            rows: self.rows,
            uses_row_numbers: self.bindings.iter().any(|binding| binding.uses_row_numbers),
            has_spare_cells: self.has_spare_cells,
            habits: self.bindings.iter().map(|binding| (binding.cells.marks, binding.cells.times.memory())).collect(),
            has_ticks: self.bindings.iter().flat_map(|binding| &binding.changes).any(|changes| changes.has_begun),
        }
    }

    pub fn set_carry(&mut self, carry: &Carry) {
        (self.rows, self.has_spare_cells, self.bindings_done) = (carry.rows, carry.has_spare_cells, 0);
        for (binding, (marks, memory)) in self.bindings.iter_mut().zip(&carry.habits) {
            if let Some(changes) = &mut binding.changes {
                changes.has_begun = carry.has_ticks;
            }
            binding.cells.marks = *marks;
            binding.cells.times.set_memory(memory);
        }
    }

    /// Parses the whole rows at hand.
    pub fn parse(&mut self, text: &mut Text, block: &mut Block, notes: &mut Notes) -> Result<Stopped, Error> {
        let file = text.source.name.clone();
        if let Some(warning) = self.layout.warning.take() {
            notes.add(Note::DoubtfulHeader { file: file.clone() }, 1, || warning);
        }
        if let Some(doubt) = self.announced.take() {
            self.search(doubt, text)?;
        }
        if self.layout.format == Format::Json {
            self.unseen_keys = self.bindings.iter().flat_map(|binding| binding.needed.iter().copied()).collect();
        }
        let outcome = self.parse_rows(text, block, notes);
        for binding in &mut self.bindings {
            if self.layout.format == Format::Json {
                let key = |index: &usize| (self.layout.names[*index].clone(), !self.unseen_keys.contains(index));
                binding.intake.keys = binding.needed.iter().map(key).collect();
            }
            binding.report(&file, notes);
        }
        outcome
    }

    fn parse_rows(&mut self, text: &mut Text, block: &mut Block, notes: &mut Notes) -> Result<Stopped, Error> {
        // No row on the fast path can then be too long.
        let takes_fast_path =
            text.rest().len() <= MAX_ROW_BYTES && self.bindings.len() == 1 && !self.job.setup.keeps_lines;
        loop {
            if takes_fast_path && self.bindings_done == 0 {
                self.take_usual_lines(text, block);
            }
            if !self.layout.cut(text.rest(), text.is_finished, &mut self.cut) {
                return Ok(Stopped::NeedsText);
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
            } else if !self.layout.is_repeated_by(record, |cell, name| cell == name)
                && let Err(problem) = self.add_row(text, block)
            {
                self.recover(*problem, text, notes)?;
                if self.announced.is_some() {
                    return Ok(Stopped::WillWait);
                }
                continue;
            }
            self.bindings_done = 0;
            text.consume(self.cut.bytes, self.cut.lines);
        }
    }

    fn take_usual_lines(&mut self, text: &mut Text, block: &mut Block) {
        let lines = UsualLines {
            text: text.rest(),
            line: text.line,
            rows_before: self.rows,
            layout: &self.layout,
            spans: &mut self.spans,
            columns: &mut self.columns,
            unseen_keys: &mut self.unseen_keys,
            binding: &mut self.bindings[0],
            block,
        };
        let (bytes, rows) = match &mut self.splitter {
            Splitter::Delimited(grid) => lines.take_by_column(grid),
            Splitter::Json(scanner) => lines.take_by_row(|bytes, at, spans| scanner.split(bytes, at, spans)),
            Splitter::Log => lines.take_by_row(|bytes, at, spans| {
                let next = split_log(bytes, at, spans)?;
                self.layout.find_groups(text.rest(), spans);
                Some(next)
            }),
        };
        self.rows += rows;
        text.consume(bytes, rows);
    }

    fn add_row(&mut self, text: &Text, block: &mut Block) -> Read<()> {
        let (record, written) = (self.cut.record(text.rest()), &text.rest()[..self.cut.bytes]);
        let row = Row { record, number: self.rows + 1, names: &self.layout.names };
        while let Some(binding) = self.bindings.get_mut(self.bindings_done) {
            if let Some(flaw) = &self.cut.flaw {
                return Err(with_remedy_for_quotes(Problem::new(flaw.clone()), &self.layout, written));
            }
            if !self.unseen_keys.is_empty() {
                self.unseen_keys.retain(|&key| !record.has(key));
            }
            self.has_spare_cells |= row.number == 1 && record.width() > row.names.len();
            if binding.wants(row, || written)? {
                if record.width() != self.least_width {
                    check_width(record, self.least_width, self.has_spare_cells, &self.layout, written)?;
                }
                binding.add(row, text.line, block)?;
            }
            self.bindings_done += 1;
        }
        self.rows = row.number;
        Ok(())
    }

    /// Deals with a problem so that the row can be taken up again: by this binding if it may now know better, else by
    /// the next.
    #[cold]
    fn recover(&mut self, problem: Problem, text: &mut Text, notes: &mut Notes) -> Result<(), Error> {
        let error = Error::at(&text.source.name, text.line, problem.message);
        let options = &self.job.setup.options;
        let is_live = options.live && options.outlives_odd_rows();
        let gravity = match problem.gravity {
            // A live run neither waits for the row that might settle a doubt, nor ends for the lack of one.
            Gravity::Doubt(doubt) if is_live && self.searched.contains(&(self.bindings_done, doubt)) => Gravity::BadRow,
            Gravity::Doubt(doubt) if is_live && text.source.is_pipe() && doubt != Doubt::Number(Mark::Point) => {
                Gravity::BadRow
            }
            Gravity::Hopeless if is_live => Gravity::BadRow,
            gravity => gravity,
        };
        match gravity {
            Gravity::Doubt(doubt) if !self.is_speculative && !self.searched.contains(&(self.bindings_done, doubt)) => {
                if !text.source.is_pipe() || doubt == Doubt::Number(Mark::Point) {
                    return self.search(doubt, text);
                }
                notes.add(Note::HeldUp { file: text.source.name.clone() }, 1, || error.0);
                self.announced = Some(doubt);
                return Ok(());
            }
            // Files that were joined end to end may each spell the header in their own way.
            Gravity::BadRow if self.layout.is_repeated_by(self.cut.record(text.rest()), is_same_name) => {
                self.bindings_done = 0;
                text.consume(self.cut.bytes, self.cut.lines);
                return Ok(());
            }
            Gravity::BadRow if self.pass == Pass::Times => {}
            Gravity::BadRow => notes.bad_row(error.help_if_any(problem.help), self.job.setup.options.bad_rows)?,
            _ => return Err(error.help_if_any(problem.help)),
        }
        self.bindings_done = if self.cut.flaw.is_some() { self.bindings.len() } else { self.bindings_done + 1 };
        Ok(())
    }

    /// Looks at other rows until a cell settles the doubt: at all of a file, or at what comes next in a pipe.
    fn search(&mut self, doubt: Doubt, text: &mut Text) -> Result<(), Error> {
        self.searched.push((self.bindings_done, doubt));
        let is_pipe = text.source.is_pipe();
        let is_about_points = doubt == Doubt::Number(Mark::Point);
        let has_commas = matches!(self.layout.format, Format::Delimited(Dialect { separator: b',', .. }));
        let mut reach = match (is_about_points, is_pipe) {
            // A point is usually decimal, so a pipe is not waited for.
            (true, true) => text.rest().len(),
            (true, false) if has_commas => BYTES_TO_DOUBT_A_POINT,
            _ => usize::MAX,
        };
        let mut second_reading;
        let text = if is_pipe {
            text
        } else {
            second_reading = self.open_again(if reach < usize::MAX { text.line } else { self.layout.line })?;
            &mut second_reading
        };
        let binding = &mut self.bindings[self.bindings_done];
        let (mut scout, mut scratch, mut cut, mut ahead) = (binding.clone(), Block::default(), Cut::default(), 0);
        while !scout.cells.has_settled(doubt) && reach > 0 {
            let rest = &text.rest()[ahead..];
            if !self.layout.cut(rest, text.is_finished, &mut cut) {
                if text.is_finished || (is_pipe && is_about_points) {
                    break;
                }
                self.job.setup.options.budget.check()?;
                text.fill_after(ahead)?;
                continue;
            }
            let record = cut.record(rest);
            if cut.flaw.is_none() && record.width() >= self.least_width {
                scout.study(Row { record, number: 0, names: &self.layout.names }, &mut scratch);
                if doubt != Doubt::DateOrder && self.layout.format != Format::Json {
                    for cell in record.cells() {
                        scout.cells.marks.learn_decimal_mark(cell.text);
                    }
                }
            }
            reach = reach.saturating_sub(cut.bytes);
            if is_pipe {
                ahead += cut.bytes;
            } else {
                text.consume(cut.bytes, cut.lines);
            }
        }
        binding.cells.times.dates.learn_order(&scout.cells.times.dates);
        binding.cells.marks.learn(&scout.cells.marks);
        binding.cells.marks.trusts_points |= is_about_points;
        Ok(())
    }

    fn open_again(&self, line: u64) -> Result<Text, Error> {
        let mut source = self.job.source.clone();
        source.progress = Default::default();
        let mut text = Text::open(&source, &self.job.setup.options)?;
        while text.line < line
            && let Some(length) = text.next_line()?
        {
            text.skip(length);
        }
        Ok(text)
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
    let problem = match layout.names.get(record.width()) {
        Some(name) if !written.ends_with('\n') => {
            problem.help(format!("the input seems cut off before column `{name}`"))
        }
        Some(_) => problem,
        None => problem.help("a cell that contains the separator needs quotes around it"),
    };
    Err(with_remedy_for_quotes(problem, layout, written))
}

/// Names the `--quotes` with which the first line of a malformed row would be whole.
#[cold]
fn with_remedy_for_quotes(problem: Box<Problem>, layout: &Layout, written: &str) -> Box<Problem> {
    let (Format::Delimited(dialect), Some(line)) = (layout.format, written.lines().next()) else { return problem };
    for (name, quotes) in Quotes::NAMED {
        let mut cut = Cut::default();
        if quotes != dialect.quotes
            && delimited::cut(line, true, Dialect { quotes, ..dialect }, &mut cut)
            && cut.flaw.is_none()
            && cut.spans.len() == layout.names.len()
        {
            let meaning = match quotes {
                Quotes::Double => "reads `\"\"` as a quote inside a quoted cell",
                Quotes::Backslash => "reads `\\\"` as a quote inside a quoted cell",
                Quotes::None => "takes quotes as plain characters",
            };
            return problem.help(format!("`--quotes {name}` {meaning}"));
        }
    }
    problem
}
