//! Turns a diagnostic into text for people or JSON for tools.

use std::ops::Range;

use codespan_reporting::diagnostic::{self as report, Label};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term;

use super::{Diagnostic, FileId, Place, Sources};

/// A longer line is not quoted; the diagnostic names its line and column instead.
const LONGEST_QUOTED_LINE: usize = 400;

pub fn render(diagnostic: &Diagnostic, sources: &Sources, colour: bool) -> String {
    let severity = if diagnostic.is_error() { report::Severity::Error } else { report::Severity::Warning };
    let mut report = report::Diagnostic::new(severity)
        .with_code(diagnostic.code.name())
        .with_message(printable(&diagnostic.message));
    let place = diagnostic.place;
    if is_quotable(place, sources) {
        report.labels.push(Label::primary(place.file, place.span.range()).with_message(printable(&diagnostic.label)));
    } else {
        let (_, column) = sources.position(place.file, place.span.start);
        report.notes.push(printable(&format!("at {}:{column}", sources.location(place))));
    }
    for (place, label) in diagnostic.related.iter().filter(|(place, _)| is_quotable(*place, sources)) {
        report.labels.push(Label::secondary(place.file, place.span.range()).with_message(printable(label)));
    }
    report.notes.extend(diagnostic.help.iter().map(|help| format!("help: {}", printable(help))));

    let (config, files) = (term::Config::default(), Quoted { sources });
    let rendered = match colour {
        #[cfg(feature = "cli")]
        true => {
            let mut buffer = term::termcolor::Buffer::ansi();
            term::emit_to_write_style(&mut buffer, &config, &files, &report)
                .map(|()| String::from_utf8_lossy(buffer.as_slice()).into_owned())
        }
        _ => term::emit_into_string(&config, &files, &report),
    };
    rendered.unwrap_or_else(|_| format!("{}: {}\n", diagnostic.code.name(), report.message))
}

pub fn to_json(diagnostic: &Diagnostic, sources: &Sources) -> serde_json::Value {
    let Place { file, span } = diagnostic.place;
    let ((line, column), (end_line, end_column)) =
        (sources.position(file, span.start), sources.position(file, span.end));
    serde_json::json!({
        "code": diagnostic.code.name(),
        "severity": diagnostic.code.severity().name(),
        "message": diagnostic.message,
        "file": sources.name(file),
        "line": line,
        "column": column,
        "end_line": end_line,
        "end_column": end_column,
        "help": diagnostic.help,
    })
}

/// `text` with its control characters, other than line feeds, escaped so that they cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

fn is_quotable(place: Place, sources: &Sources) -> bool {
    let (text, starts) = (sources.text(place.file), sources.line_starts(place.file));
    [place.span.start, place.span.end].into_iter().all(|offset| {
        let line = starts.partition_point(|&start| start <= offset as usize);
        starts.get(line).unwrap_or(&text.len()) - starts[line - 1] <= LONGEST_QUOTED_LINE
    })
}

/// The sources as they may be shown on a terminal.
struct Quoted<'a> {
    sources: &'a Sources,
}

impl<'a> Files<'a> for Quoted<'a> {
    type FileId = FileId;
    type Name = String;
    type Source = &'a str;

    fn name(&'a self, file: FileId) -> Result<String, Error> {
        Ok(printable(self.sources.name(file)))
    }

    fn source(&'a self, file: FileId) -> Result<&'a str, Error> {
        Ok(self.sources.defused_text(file))
    }

    fn line_index(&'a self, file: FileId, offset: usize) -> Result<usize, Error> {
        Ok(self.sources.line_starts(file).partition_point(|&start| start <= offset) - 1)
    }

    fn line_range(&'a self, file: FileId, line: usize) -> Result<Range<usize>, Error> {
        let (starts, end) = (self.sources.line_starts(file), self.sources.text(file).len());
        let start = |line: usize| starts.get(line).copied().unwrap_or(end);
        Ok(start(line)..start(line + 1))
    }
}
