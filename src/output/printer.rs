//! The lines of `run` in each format, written straight from the engine's words.
//!
//! A line is a *stamp*, which has the time, and a *body*, so that a body can be printed again at ticks where nothing
//! changes.

use std::fmt::Write;

use super::show_tick;
use crate::program::{Column, Program, RelationId, Type};
use crate::store::{Interner, Word};
use crate::value::{Clock, Tick, Value, is_bare_text, write_text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Jsonl,
    Records,
    Csv,
}

pub struct Printer {
    format: Format,
    clock: Option<Clock>,
    /// By relation; `None` if it is not shown.
    shapes: Vec<Option<Shape>>,
    /// CSV has no escapes of its own, so its control characters are spelled out only for a terminal.
    is_for_terminal: bool,
}

/// What all lines of a relation share.
struct Shape {
    opening: String,
    closing: &'static str,
    /// By column: what stands before its value, and whether that is a time.
    columns: Vec<(String, bool)>,
}

impl Printer {
    pub fn new(program: &Program, format: Format, is_for_terminal: bool) -> Printer {
        let mut shapes: Vec<_> = program.relations.iter().map(|_| None).collect();
        for shown in &program.shown {
            let name = program[shown.relation].written_name();
            let (opening, closing) = match format {
                Format::Text if shown.columns.is_empty() => (name.to_string(), ".\n"),
                Format::Text if name.is_empty() => (String::new(), ".\n"),
                Format::Text => (format!("{name}("), ").\n"),
                Format::Jsonl => (format!("\"relation\":\"{name}\",\"values\":["), "]}\n"),
                Format::Records => (format!("\"relation\":\"{name}\""), "}\n"),
                Format::Csv if shown.columns.is_empty() || program.timeless => (String::new(), "\n"),
                Format::Csv => (",".into(), "\n"),
            };
            let is_time = shown.columns.iter().map(|column| column.type_ == Type::Time && program.clock.is_some());
            let columns = leads(&shown.columns, format).into_iter().zip(is_time).collect();
            shapes[shown.relation.index()] = Some(Shape { opening, closing, columns });
        }
        Printer { format, clock: program.clock.clone(), shapes, is_for_terminal }
    }

    pub fn shows(&self, relation: RelationId) -> bool {
        self.shapes.get(relation.index()).is_some_and(Option::is_some)
    }

    /// The line above the rows of a relation, if they are a table.
    pub fn header(&self, program: &Program, relation: RelationId, has_changes: bool) -> Option<String> {
        let shown = program.shown.iter().find(|shown| shown.relation == relation && self.format == Format::Csv)?;
        let leading = if program.timeless { &[][..] } else { &["time", "change"][..1 + usize::from(has_changes)] };
        let names: Vec<&str> =
            leading.iter().copied().chain(shown.columns.iter().map(|column| &*column.name)).collect();
        Some(names.join(",") + "\n")
    }

    /// Replaces `out` by what starts each line of a tick, or of a program without time.
    pub fn stamp(&self, out: &mut String, tick: Option<Tick>) {
        out.clear();
        let (before, after) = match (self.format, tick) {
            (Format::Text, Some(_)) => ("@", " "),
            (Format::Jsonl | Format::Records, Some(_)) => ("{\"time\":", ","),
            (Format::Jsonl | Format::Records, None) => ("{", ""),
            _ => ("", ""),
        };
        out.push_str(before);
        if let Some(tick) = tick {
            self.time(out, tick);
        }
        out.push_str(after);
    }

    fn time(&self, out: &mut String, tick: Tick) {
        match self.clock.as_ref().and_then(|clock| clock.format(tick)) {
            Some(time) if matches!(self.format, Format::Jsonl | Format::Records) => json_text(out, &time),
            Some(time) => out.push_str(&time),
            None => out.push_str(itoa::Buffer::new().format(tick)),
        }
    }

    /// The line for a tick without an answer, and whether it can stand among the others.
    pub fn no_answer(&self, tick: Option<Tick>) -> (String, bool) {
        let time = tick.map_or(String::new(), |tick| format!("@{} ", show_tick(tick, self.clock.as_ref())));
        (format!("% {time}no answer\n"), self.format == Format::Text)
    }

    /// Appends the rest of a line. `change` says whether the fact starts or ends, if changes are printed.
    #[inline]
    pub fn body(
        &self,
        out: &mut String,
        change: Option<bool>,
        relation: RelationId,
        row: &[Word],
        interner: &Interner,
    ) {
        let Some(Some(shape)) = self.shapes.get(relation.index()) else { return };
        if let Some(is_added) = change {
            let signs = match self.format {
                Format::Text => ["-", "+"],
                Format::Jsonl | Format::Records => ["\"change\":\"-\",", "\"change\":\"+\","],
                Format::Csv => [",-", ",+"],
            };
            out.push_str(signs[usize::from(is_added)]);
        }
        out.push_str(&shape.opening);
        for (&word, (lead, is_time)) in row.iter().zip(&shape.columns) {
            match lead.len() {
                0 => {}
                1 => out.push(','),
                _ => out.push_str(lead),
            }
            match word.as_int() {
                Some(tick) if *is_time => self.time(out, tick),
                Some(int) => out.push_str(itoa::Buffer::new().format(int)),
                // An empty line would be no row at all.
                None if word == Word::NULL && row.len() == 1 && shape.opening.is_empty() => out.push_str("\"\""),
                None => self.value(out, &interner.value(word)),
            }
        }
        out.push_str(shape.closing);
    }

    #[inline]
    fn value(&self, out: &mut String, value: &Value) {
        match (self.format, value) {
            (Format::Text, Value::Text(text)) if is_bare_text(text) => out.push_str(text),
            (Format::Text, Value::Text(text)) => _ = write_text(out, text),
            (Format::Jsonl | Format::Records, Value::Text(text)) => json_text(out, text),
            (Format::Jsonl | Format::Records, Value::Compound(_)) => json_text(out, &value.to_string()),
            (Format::Csv, Value::Null) => {}
            (Format::Csv, Value::Text(text)) => self.csv_text(out, text),
            (Format::Csv, Value::Compound(_)) => self.csv_text(out, &value.to_string()),
            _ => _ = write!(out, "{value}"),
        }
    }

    fn csv_text(&self, out: &mut String, text: &str) {
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b',' | b';' | b'"');
        if text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && !text.ends_with(' ')
            && text.as_bytes().iter().all(is_plain)
        {
            return out.push_str(text);
        }
        let is_formula = (text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            || text.starts_with(['\t', '\r']))
            && !text.parse::<f64>().is_ok_and(f64::is_finite);
        // Semicolons and tabs too, since a spreadsheet may take them for the separator.
        let is_quoted = text.is_empty() || text.trim() != text || text.contains([',', ';', '\t', '"', '\n', '\r']);
        out.extend(is_quoted.then_some('"').into_iter().chain(is_formula.then_some('\'')));
        for character in text.chars() {
            match character {
                '"' => out.push_str("\"\""),
                control if self.is_for_terminal && control.is_control() => out.extend(control.escape_default()),
                plain => out.push(plain),
            }
        }
        out.extend(is_quoted.then_some('"'));
    }
}

/// What stands before the value of each column: a comma between them and, in a record, a key that no other has.
fn leads(columns: &[Column], format: Format) -> Vec<String> {
    if format != Format::Records {
        return (0..columns.len()).map(|at| if at == 0 { String::new() } else { ",".into() }).collect();
    }
    let mut keys: Vec<String> = ["time", "change", "relation"].map(String::from).into();
    let mut leads = Vec::new();
    for column in columns {
        let mut key = column.name.to_string();
        let is_another_column = |key: &str| key != &*column.name && columns.iter().any(|other| *other.name == *key);
        while keys.contains(&key) || is_another_column(&key) {
            key.push('_');
        }
        let mut lead = ",".to_string();
        json_text(&mut lead, &key);
        leads.push(lead + ":");
        keys.push(key);
    }
    leads
}

/// JSON allows DEL and the C1 controls as they are, but a terminal would obey them.
fn json_text(out: &mut String, text: &str) {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
        return out.extend(["\"", text, "\""]);
    }
    for character in serde_json::Value::from(text).to_string().chars() {
        if character.is_control() {
            out.push_str(&format!("\\u{:04x}", u32::from(character)))
        } else {
            out.push(character)
        }
    }
}
