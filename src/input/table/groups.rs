//! Makes cells of the named groups of a `match`.
//!
//! Several relations may read one log, each with a regex of its own. So a row has the line, and then for each of them
//! a cell that is missing if the line does not match, and one cell for each group.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::meta::Regex;

use super::backtrack::Backtracker;
use super::record::{Form, Span};
use crate::program::RelationId;
use crate::value::Function;

/// A regex with more named groups is left to the general engine.
const MOST_QUICK_GROUPS: usize = 16;

#[derive(Clone)]
pub struct Matcher {
    pub relation: RelationId,
    /// Its cells in a row, of which the first tells whether the line matches.
    pub cells: Range<usize>,
    /// Each clone has scratch space of its own.
    regex: Regex,
    /// The number of each named group.
    groups: Vec<usize>,
    backtracker: Option<Arc<Backtracker>>,
}

impl Matcher {
    /// Adds the names of its cells to those of the row.
    pub fn new(relation: RelationId, pattern: &str, names: &mut Vec<String>) -> Result<Matcher, String> {
        let (regex, first, mut groups) = (Function::compile_pattern(pattern)?, names.len(), Vec::new());
        names.push(String::new());
        for (_, group, name) in regex.group_info().all_names() {
            if let Some(name) = name {
                groups.push(group);
                names.push(name.into());
            }
        }
        let backtracker = Backtracker::of_groups(pattern, &groups).filter(|_| groups.len() <= MOST_QUICK_GROUPS);
        Ok(Matcher { relation, cells: first..names.len(), regex, groups, backtracker: backtracker.map(Arc::new) })
    }

    /// Sets its cells of a row, whose first cell is a line of `text`.
    #[inline]
    pub fn fill(&self, text: &str, row: &mut [Span]) {
        let whole = row[0];
        let line = &text[whole.start..whole.end];
        let cell = |part: Option<Range<usize>>| {
            part.map_or(Span::EMPTY, |part| Span {
                start: whole.start + part.start,
                end: whole.start + part.end,
                form: Form::Bare,
            })
        };
        let [verdict, cells @ ..] = &mut row[self.cells.clone()] else { return };
        let quick = self.backtracker.as_ref().and_then(|quick| quick.find::<MOST_QUICK_GROUPS>(line).ok());
        let is_match = match quick {
            Some(None) => false,
            Some(Some(parts)) => {
                for (span, part) in cells.iter_mut().zip(parts) {
                    *span = cell(part.range());
                }
                true
            }
            None => {
                let mut found = self.regex.create_captures();
                self.regex.captures(line, &mut found);
                for (span, &group) in cells.iter_mut().zip(&self.groups) {
                    *span = cell(found.get_group(group).map(|part| part.range()));
                }
                found.is_match()
            }
        };
        *verdict = if is_match { Span::EMPTY } else { Span::MISSING };
        if !is_match {
            cells.fill(Span::MISSING);
        }
    }
}
