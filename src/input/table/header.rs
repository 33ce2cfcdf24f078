//! Finds out how a table is laid out: its format, its separator and its header.
//!
//! The program says which columns it needs, so nothing is guessed from the look of the data. The header is the first
//! line that has those columns when cut at some separator, and whatever stands above it is a title.

use super::record::{Cut, unpadded};
use super::{delimited, json};
use crate::diagnostic::nearest;
use crate::input::text::{Text, line_length};
use crate::input::{Error, quoted};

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
    /// Whether one of [`TIME_NAMES`] is looked for, and whether the wall clock can stand in for it.
    pub wants_time: bool,
    pub can_lack_time: bool,
}

pub struct Layout {
    pub format: Format,
    pub names: Vec<String>,
    /// Of the header.
    pub line: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Delimited { separator: u8 },
    Json,
    Log,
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
    /// Reads up to the first row. `None` if the input has nothing but blank lines.
    pub fn read(text: &mut Text, needs: &Needs, is_log: bool, by_position: bool) -> Result<Option<Layout>, Error> {
        if is_log {
            return Ok(Some(Layout { format: Format::Log, names: vec!["line".into()], line: 1 }));
        }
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
        if by_position { Layout::by_position(text, needs) } else { Layout::by_header(text, needs) }.map(Some)
    }

    fn of_json(needs: &Needs, line: u64) -> Layout {
        let mut names = needs.columns.clone();
        let times =
            TIME_NAMES.iter().filter(|time| needs.wants_time && !needs.columns.iter().any(|name| name == *time));
        names.extend(times.map(|time| time.to_string()));
        Layout { format: Format::Json, names, line }
    }

    fn by_position(text: &mut Text, needs: &Needs) -> Result<Layout, Error> {
        let mut names = needs.columns.clone();
        let wanted = names.len() + usize::from(needs.wants_time);
        let mut widths = Vec::new();
        for separator in SEPARATORS {
            widths.extend(cells(text, separator)?.map(|(cells, _)| (cells.len(), separator)));
        }
        // Commas come last, since they also stand in numbers and in text.
        let fits = |&&(width, separator): &&(usize, u8)| {
            (width >= wanted, width > 1, separator != b',', width, separator == b'\n')
        };
        let &(width, separator) = widths.iter().max_by_key(fits).unwrap_or(&(wanted, b','));
        if needs.wants_time && (width >= wanted || !needs.can_lack_time) {
            names.insert(0, super::timing::TIME_BY_POSITION.into());
        }
        names.resize(names.len().max(width), "unused".into());
        Ok(Layout { format: Format::Delimited { separator }, names, line: text.line })
    }

    fn by_header(text: &mut Text, needs: &Needs) -> Result<Layout, Error> {
        let mut best: Option<((usize, usize), Layout)> = None;
        let mut rows_after_best = 0;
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
                readings.extend(cells(text, separator)?.map(|(names, bytes)| (separator, names, bytes)));
            }
            let reading = readings.into_iter().max_by_key(|(_, names, _)| (needs.found_in(names), names.len()));
            if let Some((separator, names, bytes)) = reading {
                let score = (needs.found_in(&names), names.iter().filter(|name| !name.is_empty()).count());
                let layout = Layout { format: Format::Delimited { separator }, names, line: text.line };
                if needs.are_met_by(&layout.names) {
                    text.skip(bytes);
                    if score.1 > 1 || !is_wider_header(text, needs)? {
                        return Ok(layout);
                    }
                    continue;
                }
                rows_after_best +=
                    usize::from(best.as_ref().is_some_and(|(_, best)| best.names.len() == layout.names.len()));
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
        if let Format::Delimited { separator } = self.format {
            return delimited::cut(text, is_last, separator, cut);
        }
        let Some(length) = line_length(text, is_last) else { return false };
        if self.format == Format::Json {
            json::cut(&text[..length], &self.names, cut);
        } else {
            cut.start(false);
            let end = text[..length].trim_end_matches(['\r', '\n']).len();
            cut.spans.push(super::record::Span { start: 0, end, form: super::record::Form::Text });
            cut.bytes = length;
        }
        true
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
            [] if self.format == Format::Log => Err(error(format!("a log has only the column `line`, not `{name}`"))
                .help(format!("take it from the line, as in `{name} = #extract(line, \"(…)\")`"))),
            [] => {
                let error = error(format!("there is no column `{name}`; {}", self.describe()));
                Err(match nearest(name, self.names.iter().map(String::as_str)) {
                    Some(near) => error.help(format!("if it is `{near}`, declare `{name} = #column(\"{near}\")`")),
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
        format!("the header has {}{}", names.join(", "), if self.names.len() > MOST { ", …" } else { "" })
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
fn is_wider_header(text: &mut Text, needs: &Needs) -> Result<bool, Error> {
    while let Some(length) = text.next_line()?.filter(|&length| unpadded(&text.rest()[..length]).is_empty()) {
        text.skip(length);
    }
    for separator in SEPARATORS.into_iter().filter(|_| !needs.columns.is_empty()) {
        let names = cells(text, separator)?.map_or(Vec::new(), |(names, _)| names);
        if names.iter().filter(|name| !name.is_empty()).count() > 1 && needs.are_met_by(&names) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn opens_json_object(line: &str) -> bool {
    line.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
}

/// The cells of the next row, as names, and its length; `None` if it is malformed with this separator.
fn cells(text: &mut Text, separator: u8) -> Result<Option<(Vec<String>, usize)>, Error> {
    /// A title with a stray quote must not make the whole file one row.
    const LONGEST_WAIT: usize = 64 << 10;
    let mut cut = Cut::default();
    while !delimited::cut(text.rest(), text.is_finished, separator, &mut cut) {
        if text.is_finished || text.rest().len() > LONGEST_WAIT {
            return Ok(None);
        }
        text.fill()?;
    }
    let mut names: Vec<_> = cut.record(text.rest()).cells().map(|cell| unpadded(cell.text).to_string()).collect();
    if let Some(commented) = names.first().and_then(|first| first.strip_prefix("# ")) {
        names[0] = commented.trim().to_string();
    }
    Ok(cut.flaw.is_none().then_some((names, cut.bytes)))
}
