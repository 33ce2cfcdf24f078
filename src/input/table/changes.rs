//! Tells the changes to a `table` from its first contents, and reads their signs.
//!
//! A file with a time holds changes, and one without holds the first contents. The table's own columns are never taken
//! for the time or for the sign. JSON has no header, so there the rows without a time come first.

use super::cells::{Problem, Read};
use super::header::{Format, Layout, TIME_NAMES, is_same_name};
use super::record::Record;
use super::timing::TIME_BY_POSITION;
use crate::input::{Error, quoted};
use crate::program::{ADDED, Mapping, REMOVED, Source, Term};

pub const CHANGE: &str = "change";

#[derive(Clone)]
pub struct Changes {
    /// Without this cell, every row adds its fact.
    sign: Option<usize>,
    /// In JSON: the keys that make a row a change, until the first has come.
    marks: Option<Vec<usize>>,
    pub has_begun: bool,
}

/// The names of the file's columns that some terms read.
fn names_in<'a>(mapping: &'a Mapping, terms: &[Term]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for term in terms {
        term.visit_variables(&mut |variable, _| {
            if let Source::Column(name) = &mapping.sources[variable.index()] {
                names.push(&**name);
            }
        });
    }
    names
}

pub fn is_own_column(mapping: &Mapping, name: &str) -> bool {
    names_in(mapping, &mapping.columns).iter().any(|own| is_same_name(own, name))
}

/// The columns that only a file of changes has for its time.
pub fn time_names(mapping: &Mapping) -> Vec<&str> {
    let mut names = if mapping.at.is_some() { names_in(mapping, mapping.at.as_slice()) } else { TIME_NAMES.into() };
    names.retain(|name| !is_own_column(mapping, name));
    names
}

impl Changes {
    /// `None` if the file has the first contents. With `is_timed_by_arrival`, its rows need no time of their own.
    pub fn find(
        mapping: &Mapping,
        layout: &Layout,
        file: &str,
        is_timed_by_arrival: bool,
    ) -> Result<Option<Changes>, Error> {
        let has_sign = !is_own_column(mapping, CHANGE) && !layout.positions(CHANGE).is_empty();
        let sign = if has_sign { Some(layout.position(CHANGE, file)?) } else { None };
        let names = time_names(mapping);
        let times: Vec<usize> =
            names.iter().chain(&[TIME_BY_POSITION]).flat_map(|name| layout.positions(name)).collect();
        let is_always_timed = is_timed_by_arrival || (mapping.at.is_some() && names.is_empty());
        if times.is_empty() && sign.is_none() && !is_always_timed {
            return Ok(None);
        }
        let may_start_untimed = layout.format == Format::Json && !is_always_timed;
        let marks = may_start_untimed.then(|| times.into_iter().chain(sign).collect());
        Ok(Some(Changes { sign, marks, has_begun: false }))
    }

    /// Whether the rows from here on are changes.
    pub fn are_certain(&self) -> bool {
        self.marks.is_none() || self.has_begun
    }

    /// Whether a row is a change, and not of the first contents.
    pub fn includes(&mut self, record: Record<'_>) -> bool {
        let Some(marks) = &self.marks else { return true };
        self.has_begun = self.has_begun || marks.iter().any(|&key| record.has(key));
        self.has_begun
    }

    /// The last cell of the change that a row makes.
    pub fn sign(&self, record: Record<'_>) -> Read<i64> {
        match self.sign.filter(|&cell| record.has(cell)).map(|cell| record.cell(cell).text) {
            None | Some("+") => Ok(ADDED),
            Some("-") => Ok(REMOVED),
            Some(other) => Err(Problem::new(format!("{} is neither `+` nor `-`", quoted(other))).in_column(CHANGE)),
        }
    }
}
