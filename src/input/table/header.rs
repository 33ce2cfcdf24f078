//! Finds out how a table is laid out: its format, its separator and its header.
//!
//! The program says which columns it needs, so nothing is guessed from the look of the data. The header is the first
//! line that has those columns when cut at some separator, and whatever stands above it is a title.

use super::changes::CHANGE;
use super::delimited::{self, Dialect};
use super::groups::Matcher;
use super::json;
use super::record::{Cut, Form, Record, Span, unpadded};
use crate::diagnostic::nearest;
use crate::input::text::{Text, line_length};
use crate::input::{Error, Options, Quotes, quoted};
use crate::program::RelationId;

/// The last one leaves a line in one piece.
const SEPARATORS: [u8; 5] = [b',', b'|', b';', b'\t', b'\n'];
const MOST_TITLE_LINES: usize = 200;
/// A pipe is not waited for once this many rows have followed a header that lacks a column.
const ROWS_THAT_CONFIRM: usize = 2;
pub const TIME_NAMES: [&str; 6] = ["time", "timestamp", "ts", "datetime", "date", "t"];

/// What the relations that read a table ask of it.
#[derive(Default)]
pub struct Needs {
    pub columns: Vec<String>,
    /// The names in a `where` that mean a declared column if the table lacks them, and the columns that only the changes
    /// to a `table` have.
    pub optional: Vec<String>,
    /// Whether one of [`TIME_NAMES`] is looked for, and whether the wall clock can stand in for it.
    pub wants_time: bool,
    pub can_lack_time: bool,
    /// For a `table`: the columns that come first in a file of changes that has no header.
    pub times_of_changes: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Layout {
    pub format: Format,
    pub names: Vec<String>,
    /// Of the header.
    pub line: u64,
    has_header: bool,
    /// That an earlier line may be the real header.
    pub warning: Option<String>,
    /// In a log, one for each relation with a `match`.
    matchers: Vec<Matcher>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Delimited(Dialect),
    Json,
    Log,
    Typed,
}

/// Whether two names differ only in case, and in spaces or hyphens for `_`.
#[inline]
pub fn is_same_name(one: &str, other: &str) -> bool {
    // JSON has its names on every line, and most differ in their ASCII letters.
    let fold = |byte: u8| if matches!(byte, b'-' | b' ' | b'\t'..=b'\r') { b'_' } else { byte.to_ascii_lowercase() };
    if one.is_ascii() && other.is_ascii() {
        let (one, other) = (one.trim_ascii(), other.trim_ascii());
        return one.len() == other.len() && one.bytes().zip(other.bytes()).all(|(a, b)| fold(a) == fold(b));
    }
    fn words(name: &str) -> impl Iterator<Item = char> {
        let gap = |character: char| if character == '-' || character.is_whitespace() { '_' } else { character };
        name.trim().chars().map(gap).flat_map(char::to_lowercase)
    }
    words(one).eq(words(other))
}

impl Layout {
    fn new(format: Format, names: Vec<String>, line: u64) -> Layout {
        Layout { format, names, line, has_header: false, warning: None, matchers: Vec::new() }
    }

    /// A table whose columns have types. Its cells are spelled as in JSON, but all rows have the same.
    pub fn of_typed(names: Vec<String>) -> Layout {
        Layout::new(Format::Typed, names, 1)
    }

    /// A raw log, which some relations read with a `match`.
    pub fn of_log<'a>(patterns: impl Iterator<Item = (RelationId, &'a str)>) -> Result<Layout, Error> {
        let mut layout = Layout::new(Format::Log, vec!["line".into()], 1);
        for (relation, pattern) in patterns {
            layout.matchers.push(Matcher::new(relation, pattern, &mut layout.names).map_err(Error)?);
        }
        Ok(layout)
    }

    pub fn has_groups(&self) -> bool {
        !self.matchers.is_empty()
    }

    /// The layout without the groups of other relations, and the cell that tells whether a line fits this one's `match`.
    pub fn as_seen_by(&self, relation: RelationId) -> (Layout, Option<usize>) {
        let mut seen = self.clone();
        seen.matchers =
            self.matchers.iter().find(|matcher| matcher.relation == relation).cloned().into_iter().collect();
        let own = seen.matchers.first().map_or(0..0, |matcher| matcher.cells.clone());
        for cell in self.matchers.iter().flat_map(|matcher| matcher.cells.clone()).filter(|cell| !own.contains(cell)) {
            seen.names[cell].clear();
        }
        // A group called `line` hides the whole line.
        if self.names[own.clone()].iter().any(|name| name == "line") {
            seen.names[0].clear();
        }
        (seen, own.min())
    }

    /// Finds the groups in a row of a log, whose first cell is a line of `text`.
    #[inline(always)]
    pub fn find_groups(&self, text: &str, row: &mut [Span]) {
        for matcher in &self.matchers {
            matcher.fill(text, row);
        }
    }

    /// Reads up to the first row. `None` if the input has nothing but blank lines.
    pub fn read(text: &mut Text, needs: &Needs, options: &Options) -> Result<Option<Layout>, Error> {
        let Options { by_position, quotes, .. } = *options;
        let first_line = loop {
            match text.next_line()? {
                Some(length) if unpadded(&text.rest()[..length]).is_empty() => text.skip(length),
                Some(length) => break unpadded(&text.rest()[..length]),
                None => return Ok(None),
            }
        };
        if first_line == "{"
            || first_line.strip_prefix('[').is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('{'))
        {
            let error =
                Error::at(&text.source.name, text.line, "this is JSON, but not JSON Lines: one object on each line");
            return Err(error.help("convert it with `jq -c '.[]'` if it is a list, else with `jq -c .`"));
        }
        // A first line that has lost its start is a bad row, not a title.
        if opens_json_object(first_line) || (first_line.ends_with('}') && first_line.contains("\":") && !by_position) {
            return Ok(Some(Layout::of_json(needs, text.line)));
        }
        if by_position { Layout::by_position(text, needs, quotes) } else { Layout::by_header(text, needs, quotes) }
            .map(Some)
    }

    fn of_json(needs: &Needs, line: u64) -> Layout {
        let mut names = needs.columns.clone();
        let times = if needs.wants_time { &TIME_NAMES[..] } else { &[] };
        for name in needs.optional.iter().map(String::as_str).chain(times.iter().copied()) {
            if !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        Layout::new(Format::Json, names, line)
    }

    fn by_position(text: &mut Text, needs: &Needs, quotes: Quotes) -> Result<Layout, Error> {
        let mut names = needs.columns.clone();
        let wanted = names.len() + usize::from(needs.wants_time);
        let mut widths = Vec::new();
        for separator in SEPARATORS {
            if let Some((cells, _)) = cells(text, Dialect { separator, quotes })? {
                widths.push((cells.len(), separator));
            }
        }
        let fitting = widths.iter().copied().filter(|&(width, _)| width >= wanted.max(2));
        let (commas, others): (Vec<_>, Vec<_>) = fitting.partition(|&(_, separator)| separator == b',');
        let line = text.rest().lines().next().unwrap_or_default();
        let (width, separator) = match (commas.first(), &others[..]) {
            (Some(&comma), _) if !line.contains('\t') && !has_commas_only_inside_cells(line) => comma,
            (_, &[only]) | (Some(&only), []) => only,
            (_, &[(_, one), (_, other), ..]) => {
                let [one, other] = [one, other].map(|separator| char::from(separator).escape_default());
                let cause = format!("both `{one}` and `{other}` could separate the cells of {}", quoted(line));
                return Err(
                    Error::at(&text.source.name, text.line, cause).help("add a header, which shows the separator")
                );
            }
            // The last of the widest, so that a line without any separator stays in one piece.
            (None, []) => widths.iter().copied().max_by_key(|&(width, _)| width).unwrap_or((wanted, b',')),
        };
        if needs.wants_time && (width >= wanted || !needs.can_lack_time) {
            names.insert(0, super::timing::TIME_BY_POSITION.into());
        }
        if let Some(times) = needs.times_of_changes.as_ref().filter(|times| width >= names.len() + times.len()) {
            // As `run` prints them: the time, the sign if there is room for it, and the fact.
            let sign = (width > names.len() + times.len()).then(|| CHANGE.to_string());
            names.splice(0..0, times.iter().cloned().chain(sign));
        }
        names.resize(names.len().max(width), "unused".into());
        Ok(Layout::new(Format::Delimited(Dialect { separator, quotes }), names, text.line))
    }

    fn by_header(text: &mut Text, needs: &Needs, quotes: Quotes) -> Result<Layout, Error> {
        let mut best: Option<((usize, usize), Layout)> = None;
        let mut rows_after_best = 0;
        // Of each line so far and each separator: how many filled cells that gives.
        let mut titles = Vec::new();
        for _ in 0..MOST_TITLE_LINES {
            let is_confirmed = rows_after_best >= ROWS_THAT_CONFIRM && text.source.is_pipe();
            if is_confirmed && line_length(text.rest(), false).is_none() {
                break;
            }
            let Some(line_length) = text.next_line()? else { break };
            if opens_json_object(unpadded(&text.rest()[..line_length])) {
                return Ok(Layout::of_json(needs, text.line));
            }
            let mut readings = Vec::new();
            for separator in SEPARATORS {
                if let Some((names, bytes)) = cells(text, Dialect { separator, quotes })? {
                    titles.push((text.line, separator, filled(&names)));
                    readings.push((separator, names, bytes));
                }
            }
            let reading = readings.into_iter().max_by_key(|(_, names, _)| (needs.found_in(names), names.len()));
            if let Some((separator, names, bytes)) = reading {
                let (line, width) = (text.line, filled(&names));
                let score = (needs.found_in(&names), width);
                let format = Format::Delimited(Dialect { separator, quotes });
                let mut layout = Layout { has_header: true, ..Layout::new(format, names, line) };
                if needs.are_met_by(&layout.names) {
                    text.skip(bytes);
                    if width <= 1 && is_wider_header(text, needs, quotes)? {
                        continue;
                    }
                    let is_rival =
                        |title: &&(u64, u8, usize)| title.0 < line && title.1 == separator && title.2 >= width;
                    layout.warning = titles.iter().find(is_rival).map(|(rival, ..)| {
                        format!(
                            "{}:{line}: this line is taken for the header, and all above it is skipped, although line \
                             {rival} has as many cells; if that is the header, declare the columns by its names",
                            text.source.name
                        )
                    });
                    return Ok(layout);
                }
                if best.as_ref().is_some_and(|(_, best)| best.names.len() == layout.names.len()) {
                    rows_after_best += 1;
                }
                if best.as_ref().is_none_or(|(best, _)| score > *best) {
                    (best, rows_after_best) = (Some((score, layout)), 0);
                }
            }
            text.skip(line_length);
        }
        // It lacks a column, which whoever looks that column up will say.
        best.map(|(_, layout)| layout).ok_or_else(|| Error::unreadable(&text.source.name, "it has no header"))
    }

    /// Cuts the row that `text` starts with, and returns whether it is whole.
    #[inline(always)]
    pub fn cut(&self, text: &str, is_last: bool, cut: &mut Cut) -> bool {
        if let Format::Delimited(dialect) = self.format {
            let is_whole = delimited::cut(text, is_last, dialect, cut);
            if is_whole && cut.lines > 1 && dialect.separator == b'\t' {
                self.refuse_swallowed_rows(text, cut);
            }
            return is_whole;
        }
        let Some(length) = line_length(text, is_last) else { return false };
        if self.format == Format::Json {
            json::cut(&text[..length], &self.names, cut);
        } else {
            cut.start(false);
            let end = text[..length].trim_end_matches(['\r', '\n']).len();
            cut.spans.push(Span { start: 0, end, form: Form::Text });
            cut.spans.resize(self.names.len(), Span::MISSING);
            self.find_groups(text, &mut cut.spans);
            cut.bytes = length;
        }
        true
    }

    /// Tab-separated files are often written with no quoting at all, so that two stray quotes enclose whole rows.
    fn refuse_swallowed_rows(&self, text: &str, cut: &mut Cut) {
        let mut lines = text[..cut.bytes].lines().filter(|line| !line.is_empty());
        if lines.all(|line| line.matches('\t').count() + 1 == self.names.len()) {
            cut.flaw = Some(format!("a quoted cell makes one row of {} lines, which each have all columns", cut.lines));
            (cut.bytes, cut.lines) = (line_length(text, true).unwrap_or(cut.bytes), 1);
        }
    }

    /// Whether a row repeats the header, as in files that were joined end to end.
    #[inline(always)]
    pub fn is_repeated_by(&self, record: Record<'_>, is_same: impl Fn(&str, &str) -> bool) -> bool {
        self.has_header
            && record.width() == self.names.len()
            && is_same(uncommented(record.cell(0).text), &self.names[0])
            && record.cells().zip(&self.names).skip(1).all(|(cell, name)| is_same(unpadded(cell.text), name))
    }

    /// The positions of the columns of that name. One that is spelled exactly so hides the others.
    pub fn positions(&self, name: &str) -> Vec<usize> {
        let matching = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.names.len()).filter(|&index| is_match(&self.names[index])).collect()
        };
        let exact = matching(&|known| known == name);
        if exact.is_empty() { matching(&|known| is_same_name(known, name)) } else { exact }
    }

    pub fn position(&self, name: &str, file: &str) -> Result<usize, Error> {
        let error = |message: String| Error::at(file, self.line, message);
        match self.positions(name)[..] {
            [index] => Ok(index),
            [first, second, ..] => {
                Err(error(format!("the column `{name}` appears twice, as column {} and {}", first + 1, second + 1))
                    .help("rename one of them"))
            }
            [] if self.has_groups() => {
                let groups = self.names.iter().map(String::as_str);
                Err(error(format!("the `match` has no group `{name}`")).help(match nearest(name, groups) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("name the group in the regex, as in `(?<{name}>…)`"),
                }))
            }
            [] if self.format == Format::Log => Err(error(format!("a log has only the column `line`, not `{name}`"))
                .help(format!(
                    "take it from the line, as in `match \"(?<{name}>…)\"` or `{name} = #extract(line, \"(…)\")`"
                ))),
            [] => {
                let error = error(format!("there is no column `{name}`; {}", self.describe()));
                Err(match nearest(name, self.names.iter().map(String::as_str)) {
                    Some(near) => error.help(format!("if it is `{near}`, declare `{name} = #column(\"{near}\")`")),
                    None if self.format == Format::Typed => error.help(format!("declare `{name} = #column(\"…\")`")),
                    None => error.help(format!(
                        "declare `{name} = #column(\"…\")`, or pass `--no-header` if there is no header"
                    )),
                })
            }
        }
    }

    pub fn describe(&self) -> String {
        const MOST: usize = 30;
        let names: Vec<_> =
            self.names.iter().filter(|name| !name.is_empty()).take(MOST).map(|name| quoted(name)).collect();
        let holder = if self.format == Format::Typed { "table" } else { "header" };
        format!("the {holder} has {}{}", names.join(", "), if self.names.len() > MOST { ", …" } else { "" })
    }
}

impl Needs {
    fn has_time(&self, names: &[String]) -> bool {
        self.wants_time && names.iter().any(|name| TIME_NAMES.iter().any(|time| is_same_name(name, time)))
    }

    fn found_in(&self, names: &[String]) -> usize {
        let is_there = |needed: &&String| names.iter().any(|name| is_same_name(name, needed));
        self.columns.iter().filter(is_there).count() + usize::from(self.has_time(names))
    }

    fn are_met_by(&self, names: &[String]) -> bool {
        let counts_time = self.wants_time && (!self.can_lack_time || self.has_time(names));
        self.found_in(names) == self.columns.len() + usize::from(counts_time)
    }
}

/// Whether the next line has the needed columns among others, which makes a single word above it a title.
fn is_wider_header(text: &mut Text, needs: &Needs, quotes: Quotes) -> Result<bool, Error> {
    while let Some(length) = text.next_line()?.filter(|&length| unpadded(&text.rest()[..length]).is_empty()) {
        text.skip(length);
    }
    for separator in SEPARATORS.into_iter().filter(|_| !needs.columns.is_empty()) {
        let names = cells(text, Dialect { separator, quotes })?.map_or(Vec::new(), |(names, _)| names);
        if filled(&names) > 1 && needs.are_met_by(&names) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[inline(always)]
fn uncommented(name: &str) -> &str {
    name.strip_prefix("# ").map_or(name, str::trim)
}

fn filled(names: &[String]) -> usize {
    names.iter().filter(|name| !name.is_empty()).count()
}

/// Whether each comma of a line could be a decimal mark, or punctuation.
fn has_commas_only_inside_cells(line: &str) -> bool {
    let is_inside = |at: usize| {
        matches!(line.as_bytes()[at.saturating_sub(1)..], [b'0'..=b'9', b',', b'0'..=b'9', ..] | [_, b',', b' ', ..])
    };
    line.match_indices(',').all(|(at, _)| is_inside(at))
}

fn opens_json_object(line: &str) -> bool {
    line.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
}

/// The cells of the next row, as names, and its length; `None` if it is malformed with this separator.
fn cells(text: &mut Text, dialect: Dialect) -> Result<Option<(Vec<String>, usize)>, Error> {
    /// A title with a stray quote must not make the whole file one row.
    const LONGEST_WAIT: usize = 64 << 10;
    let mut cut = Cut::default();
    while !delimited::cut(text.rest(), text.is_finished, dialect, &mut cut) {
        if text.is_finished || text.rest().len() > LONGEST_WAIT {
            return Ok(None);
        }
        text.fill()?;
    }
    let mut names: Vec<_> = cut.record(text.rest()).cells().map(|cell| unpadded(cell.text).to_string()).collect();
    if let Some(first) = names.first_mut() {
        *first = uncommented(first).to_string();
    }
    Ok(cut.flaw.is_none().then_some((names, cut.bytes)))
}
