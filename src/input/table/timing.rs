//! Finds the column that has the time, for a stream whose declaration has no `at`.

use super::cells::{Cells, Problem, Read, is_null_word};
use super::header::{Format, Layout, TIME_NAMES};
use super::record::{Record, Span};
use super::terms::Row;
use super::times::SiteId;
use crate::input::{Error, quoted};
use crate::value::Tick;

/// The name of the first column of a table without a header.
pub const TIME_BY_POSITION: &str = "1 (the time)";
const REMEDY: &str = "say in the declaration where the time is, as in `at #time(COLUMN)`, or `at COLUMN` for ticks";

#[derive(Clone)]
pub enum TimeColumns {
    None,
    One(usize),
    DateAndTime(usize, usize),
    /// JSON has no header, so each row tells which of these it has.
    AnyOf(Vec<(&'static str, usize)>),
}

impl TimeColumns {
    /// Looks for the columns with these `names`.
    pub fn find(layout: &Layout, names: &[&str], file: &str, can_lack_time: bool) -> Result<TimeColumns, Error> {
        if layout.names.first().is_some_and(|name| name == TIME_BY_POSITION) {
            return Ok(TimeColumns::One(0));
        }
        let named = |name: &'static str| layout.positions(name).into_iter().map(move |index| (name, index));
        let candidates: Vec<_> = TIME_NAMES.into_iter().filter(|name| names.contains(name)).flat_map(named).collect();
        let error = |message: String| Error::at(file, layout.line, message);
        match TimeColumns::among(&candidates, &layout.names) {
            _ if layout.format == Format::Json => Ok(TimeColumns::AnyOf(candidates)),
            Ok(TimeColumns::None) if can_lack_time => Ok(TimeColumns::None),
            Ok(TimeColumns::None) if layout.has_groups() => Err(error("the lines of a log need a time".into())
                .help("call a group of the `match` `time`, or say where it is with `at`, or pass `--live`")),
            Ok(TimeColumns::None) if layout.format == Format::Log => {
                Err(error("the lines of a log need a time".into())
                    .help("take it from the line, as in `at #time(#substr(line, 1, 19))`, or pass `--live`"))
            }
            Ok(TimeColumns::None) => {
                Err(error(format!("{}; {}", no_time_column("column"), layout.describe())).help(REMEDY))
            }
            found => found.map_err(|message| error(message).help(REMEDY)),
        }
    }

    fn among(candidates: &[(&str, usize)], names: &[String]) -> Result<TimeColumns, String> {
        match *candidates {
            [] => Ok(TimeColumns::None),
            [(_, index)] => Ok(TimeColumns::One(index)),
            [("time", time), ("date", date)] => Ok(TimeColumns::DateAndTime(date, time)),
            _ => {
                let names: Vec<_> = candidates.iter().map(|&(_, index)| quoted(&names[index])).collect();
                Err(format!("each of {} could be the time", names.join(" and ")))
            }
        }
    }

    /// The cell that has all of the time, if there is one.
    #[inline(always)]
    pub fn sole_cell(&self, record: Record<'_>) -> Option<Span> {
        match self {
            TimeColumns::One(index) => record.span(*index),
            TimeColumns::AnyOf(candidates) => {
                let mut present = candidates.iter().filter(|(_, index)| record.has(*index));
                record.span(present.next()?.1).filter(|_| present.next().is_none())
            }
            TimeColumns::None | TimeColumns::DateAndTime(..) => None,
        }
    }

    /// `None` if the row has no time.
    #[inline(always)]
    pub fn read(&self, row: Row<'_>, site: SiteId, cells: &mut Cells) -> Read<Option<Tick>> {
        let Row { record, names, .. } = row;
        match *self {
            TimeColumns::One(index) => match time_text(record, index, cells) {
                Some(text) => cells.time(site, text).map(Some).map_err(|problem| problem.in_column(&names[index])),
                None => Ok(None),
            },
            _ => self.read_several(row, site, cells),
        }
    }

    fn read_several(&self, row: Row<'_>, site: SiteId, cells: &mut Cells) -> Read<Option<Tick>> {
        let Row { record, names, .. } = row;
        match self {
            &TimeColumns::DateAndTime(date, time) => {
                let Some((date_text, time_text)) = time_text(record, date, cells).zip(time_text(record, time, cells))
                else {
                    return Ok(None);
                };
                let tick = cells.time(site, &format!("{date_text} {time_text}"));
                tick.map(Some).map_err(|problem| problem.in_column(&format!("{}` with `{}", names[date], names[time])))
            }
            TimeColumns::AnyOf(candidates) => {
                let is_there = |&(_, index): &(&str, usize)| !record.cell(index).text.is_empty();
                let present: smallvec::SmallVec<[_; 6]> = candidates.iter().copied().filter(is_there).collect();
                let columns =
                    TimeColumns::among(&present, names).map_err(|message| Problem::new(message).help(REMEDY))?;
                columns.read(row, site, cells)
            }
            _ => Ok(None),
        }
    }

    /// Says why a row has no time.
    pub fn explain_lack(&self, row: Row<'_>) -> Box<Problem> {
        let Row { record, names, .. } = row;
        let describe = |index: usize| match record.cell(index).text {
            "" => format!("column `{}` is empty", names[index]),
            text => format!("column `{}` is {}", names[index], quoted(text)),
        };
        let problem = |cause: String| Problem::new(format!("this row has no time: {cause}"));
        match *self {
            TimeColumns::One(index) => problem(describe(index)),
            TimeColumns::DateAndTime(date, time) => problem(format!("{} and {}", describe(date), describe(time))),
            _ => problem(no_time_column("key")).help(REMEDY),
        }
    }
}

#[inline(always)]
fn time_text<'a>(record: Record<'a>, index: usize, cells: &Cells) -> Option<&'a str> {
    let cell = record.cell(index);
    (!cell.text.is_empty() && !cells.is_null(cell) && !is_null_word(cell.text)).then_some(cell.text)
}

fn no_time_column(what: &str) -> String {
    format!("no {what} is called `{}` or `{}`", TIME_NAMES[..5].join("`, `"), TIME_NAMES[5])
}
