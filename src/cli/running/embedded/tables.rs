//! Gathers the lines of `run` as Arrow tables, with the columns of `--format csv`.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, Int64Array, LargeStringArray, RecordBatch, RecordBatchOptions, TimestampMicrosecondArray,
    TimestampNanosecondArray,
};
use arrow_schema::{Field, Schema};

use crate::budget::Budget;
use crate::cli::Stop;
use crate::cli::running::drive::Observer;
use crate::cli::running::inputs::warn;
use crate::cli::running::session::Session;
use crate::output::report::Emit;
use crate::program::{Program, Shown, Type};
use crate::reasoner::Reasoner;
use crate::value::{Clock, Tick, Unquoted, Value};

pub struct Collector<'a> {
    session: &'a Session,
    emit: Emit,
    from: Tick,
    budget: &'a Budget,
    /// By relation.
    tables: Vec<Lines>,
    /// The last tick that has been dealt with.
    last: Option<Tick>,
    has_lacked_an_answer: bool,
}

#[derive(Default)]
struct Lines {
    /// Of each line: its tick, whether it adds its fact, and where that starts in `values`.
    lines: Vec<(Tick, bool, usize)>,
    values: Vec<Value>,
    /// With `--emit all`: where the facts of the last evaluated tick start.
    holding: Vec<usize>,
}

impl<'a> Collector<'a> {
    pub fn new(session: &'a Session, emit: Emit, from: Option<Tick>, budget: &'a Budget) -> Collector<'a> {
        let (emit, from) = if session.program.timeless { (Emit::All, None) } else { (emit, from) };
        let tables = session.program.relations.iter().map(|_| Lines::default()).collect();
        Collector {
            session,
            emit,
            from: from.unwrap_or(Tick::MIN),
            budget,
            tables,
            last: None,
            has_lacked_an_answer: false,
        }
    }

    /// By name, or by name and arity where several have the name.
    pub fn into_tables(mut self, is_sorted: bool) -> Result<Vec<(String, RecordBatch)>, Stop> {
        let program = &self.session.program;
        let mut tables = Vec::new();
        for shown in &program.shown {
            let (name, arity) = (program[shown.relation].written_name(), shown.columns.len());
            let namesakes = program.shown.iter().filter(|other| program[other.relation].written_name() == name);
            let name = if namesakes.count() == 1 { name.to_string() } else { format!("{name}/{arity}") };
            let mut table = std::mem::take(&mut self.tables[shown.relation.index()]);
            if is_sorted {
                table.lines.sort_by_key(|&(tick, _, start)| (tick, &table.values[start..][..arity]));
            }
            let batch = table.batch(program, shown, self.emit);
            tables.push((name.clone(), batch.map_err(|cause| Stop::Error(format!("`{name}` is no table: {cause}")))?));
        }
        Ok(tables)
    }
}

impl Observer for Collector<'_> {
    fn reads_state(&self) -> bool {
        self.emit == Emit::All
    }

    fn evaluated(&mut self, reasoner: &mut Reasoner, tick: Tick) -> Result<(), Stop> {
        self.unchanged_through(tick - 1)?;
        if !reasoner.has_answer() && !std::mem::replace(&mut self.has_lacked_an_answer, true) {
            warn(&format!("there are ticks without an answer, first {}; the notes say why", self.session.show(tick)));
            self.session.tell_conflicts(reasoner, tick);
        }
        let reasoner = &*reasoner;
        if self.emit == Emit::All {
            for shown in &self.session.program.shown {
                let Lines { lines, values, holding } = &mut self.tables[shown.relation.index()];
                holding.clear();
                if lines.is_empty() {
                    values.clear();
                }
                for row in reasoner.facts(shown.relation) {
                    holding.push(values.len());
                    values.extend(row.iter().map(|&word| reasoner.interner().value(word).into_owned()));
                }
            }
        } else if tick >= self.from {
            reasoner.changes(|relation, is_added, row| {
                if let Some(Lines { lines, values, .. }) = self.tables.get_mut(relation.index())
                    && (is_added || self.emit == Emit::Changes)
                {
                    lines.push((tick, is_added, values.len()));
                    values.extend(row.iter().map(|&word| reasoner.interner().value(word).into_owned()));
                }
            });
        }
        self.last = Some(tick - 1);
        self.unchanged_through(tick)
    }

    fn unchanged_through(&mut self, through: Tick) -> Result<(), Stop> {
        let Some(last) = self.last.filter(|&last| last < through && self.emit == Emit::All) else { return Ok(()) };
        self.last = Some(through);
        for Lines { lines, holding, .. } in self.tables.iter_mut().filter(|table| !table.holding.is_empty()) {
            for tick in self.from.max(last + 1)..=through {
                // Without the limit, a long stretch of ticks could take all memory at once.
                let room = self.budget.check_room_for(size_of_val(&lines[..]));
                room.map_err(|exceeded| Stop::Error(format!("{exceeded} while listing the facts of each tick")))?;
                lines.extend(holding.iter().map(|&start| (tick, true, start)));
            }
        }
        Ok(())
    }
}

impl Lines {
    fn batch(&self, program: &Program, shown: &Shown, emit: Emit) -> Result<RecordBatch, String> {
        let mut columns: Vec<(String, ArrayRef)> = Vec::new();
        if !program.timeless {
            columns.push(("time".into(), times(self.lines.iter().map(|line| Some(line.0)), program.clock.as_ref())?));
        }
        if emit == Emit::Changes {
            let signs = self.lines.iter().map(|line| if line.1 { "+" } else { "-" });
            columns.push(("change".into(), Arc::new(LargeStringArray::from_iter_values(signs))));
        }
        for (at, column) in shown.columns.iter().enumerate() {
            let values: Vec<&Value> = self.lines.iter().map(|line| &self.values[line.2 + at]).collect();
            let clock = program.clock.as_ref().filter(|_| column.type_ == Type::Time);
            let type_ = if clock.is_some() { Type::Int } else { program[shown.relation].columns[at].type_ };
            // Frames want their names to differ.
            let mut name = column.name.to_string();
            while columns.iter().any(|(known, _)| *known == name) {
                name.push('_');
            }
            columns.push((name, array(&values, type_, clock)?));
        }
        let fields: Vec<Field> =
            columns.iter().map(|(name, array)| Field::new(name, array.data_type().clone(), true)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.lines.len()));
        let arrays = columns.into_iter().map(|(_, array)| array).collect();
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
            .map_err(|error| error.to_string())
    }
}

/// Values of one type keep it, and others become text. `declared` decides where there are none. Ints are the ticks of a `clock`.
fn array(values: &[&Value], declared: Type, clock: Option<&Clock>) -> Result<ArrayRef, String> {
    let mut types = values.iter().filter_map(|value| match value {
        Value::Null => None,
        Value::Int(_) => Some(Type::Int),
        Value::Float(_) => Some(Type::Float),
        Value::Text(_) | Value::Compound(_) => Some(Type::Text),
    });
    let first = types.next().unwrap_or(declared);
    let values = values.iter();
    Ok(match if types.all(|other| other == first) { first } else { Type::Text } {
        Type::Int | Type::Time => {
            times(values.map(|value| if let Value::Int(int) = value { Some(*int) } else { None }), clock)?
        }
        Type::Float => {
            let floats = values.map(|value| if let Value::Float(float) = value { Some(*float) } else { None });
            Arc::new(floats.collect::<Float64Array>())
        }
        Type::Text | Type::Any => {
            let texts = values.map(|value| match value {
                Value::Null => None,
                Value::Text(text) => Some(std::borrow::Cow::Borrowed(&**text)),
                other => Some(Unquoted(other).to_string().into()),
            });
            Arc::new(texts.collect::<LargeStringArray>())
        }
    })
}

/// Timestamps in the clock's zone, or without a clock the ticks.
fn times(ticks: impl Iterator<Item = Option<Tick>>, clock: Option<&Clock>) -> Result<ArrayRef, String> {
    let Some(clock) = clock else { return Ok(Arc::new(ticks.collect::<Int64Array>())) };
    let (length, zone) = (clock.tick_nanoseconds(), clock.zone().iana_name().unwrap_or("UTC"));
    let unit = if length % 1000 == 0 { 1000 } else { 1 };
    let count = |tick: Tick| {
        let count = i128::from(tick).checked_mul(length / unit).and_then(|count| i64::try_from(count).ok());
        count.ok_or_else(|| format!("the tick {tick} lies too far from 1970 for a timestamp"))
    };
    let counts = ticks.map(|tick| tick.map(count).transpose()).collect::<Result<Vec<_>, _>>()?;
    Ok(match unit {
        1 => Arc::new(TimestampNanosecondArray::from(counts).with_timezone(zone)),
        _ => Arc::new(TimestampMicrosecondArray::from(counts).with_timezone(zone)),
    })
}
