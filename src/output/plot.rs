//! A picture of when each fact held: one row for each fact, grouped by relation, with time running to the right.
//!
//! The axis is drawn again every few rows, so that it is in sight anywhere in a tall picture. Stretches closer than a
//! pixel are drawn as one, which keeps the file small however long the run.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::RangeInclusive;

use unicode_width::UnicodeWidthChar;

use super::{compare_atoms, show_atom, show_tick};
use crate::diagnostic::counted;
use crate::program::{Program, RelationId};
use crate::svg::{document, escape, text_width};
use crate::value::{CalendarUnit, Clock, Tick, Value};

/// Each relation has rows for its first so many facts.
const MOST_ROWS: usize = 1000;
/// Beyond this, a fact's nearest stretches are joined.
const MOST_STRETCHES: usize = 4096;
const ROWS_BETWEEN_AXES: usize = 40;
const LONGEST_LABEL: usize = 56;
const WIDTH: f64 = 900.0;
const ROW: f64 = 16.0;
const MARGIN: f64 = 16.0;
/// Told apart with any kind of colour vision.
const COLOURS: [&str; 6] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];

#[derive(Default)]
pub struct Plot {
    relations: BTreeMap<RelationId, Group>,
    without_answer: Stretches,
}

#[derive(Default)]
struct Group {
    facts: BTreeMap<Vec<Value>, Stretches>,
    starts_left_out: usize,
}

/// Each is its first tick and the one after its last, which is `Tick::MAX` while it lasts.
#[derive(Default)]
struct Stretches(Vec<(Tick, Tick)>);

impl Stretches {
    fn set(&mut self, tick: Tick, holds: bool) {
        match self.0.last_mut() {
            Some((_, end @ Tick::MAX)) => *end = if holds { Tick::MAX } else { tick },
            _ if holds => self.0.push((tick, Tick::MAX)),
            _ => {}
        }
        if self.0.len() > MOST_STRETCHES {
            self.join(tick.abs_diff(self.0[0].0) / (MOST_STRETCHES as u64 / 2));
        }
    }

    fn join(&mut self, widest_gap: u64) {
        self.0.dedup_by(|later, earlier| {
            let is_near = later.0.abs_diff(earlier.1) <= widest_gap;
            earlier.1 = if is_near { later.1 } else { earlier.1 };
            is_near
        });
    }
}

impl Plot {
    pub fn change(&mut self, tick: Tick, relation: RelationId, values: Vec<Value>, is_added: bool) {
        let group = self.relations.entry(relation).or_default();
        if group.facts.len() < MOST_ROWS || group.facts.contains_key(&values) {
            group.facts.entry(values).or_default().set(tick, is_added);
        } else {
            group.starts_left_out += usize::from(is_added);
        }
    }

    pub fn answer(&mut self, tick: Tick, has_answer: bool) {
        self.without_answer.set(tick, !has_answer);
    }

    /// Forgets the facts that have ended, for a picture that starts later.
    pub fn forget_the_past(&mut self) {
        for group in self.relations.values_mut() {
            group.facts.retain(|_, stretches| stretches.0.last().is_some_and(|&(_, end)| end == Tick::MAX));
        }
    }

    pub fn draw(self, program: &Program, ticks: RangeInclusive<Tick>) -> String {
        let clock = program.clock.as_ref();
        let mut groups: Vec<_> = self.relations.into_iter().collect();
        groups.sort_by(|(one, _), (other, _)| compare_atoms((&program[*one].name, &[]), (&program[*other].name, &[])));
        let mut rows = Vec::new();
        if !self.without_answer.0.is_empty() {
            rows.push(Row::Fact("no answer".into(), "#555555", self.without_answer));
        }
        for ((id, group), colour) in groups.into_iter().zip(COLOURS.into_iter().cycle()) {
            let (name, shown) = (program[id].written_name(), program.shown.iter().find(|shown| shown.relation == id));
            let count = counted(group.facts.len(), "fact");
            let heading = match group.starts_left_out {
                0 => format!("{name}: {count}"),
                more => format!("{name}: the first {count}; {} of others left out", counted(more, "start")),
            };
            rows.extend((!group.facts.is_empty()).then_some(Row::Heading(heading)));
            let label = |values: &[Value]| show_atom(name, values, shown.map_or(&[], |shown| &shown.columns), clock);
            rows.extend(group.facts.into_iter().map(|(values, held)| Row::Fact(label(&values), colour, held)));
        }
        if rows.is_empty() {
            rows.push(Row::Heading("no shown fact held".into()));
        }
        Canvas::new(&rows, ticks, clock).draw(rows)
    }
}

enum Row {
    Heading(String),
    Fact(String, &'static str, Stretches),
}

struct Canvas<'a> {
    body: String,
    clock: Option<&'a Clock>,
    first: Tick,
    /// The tick after the last.
    end: Tick,
    left: f64,
    y: f64,
}

impl<'a> Canvas<'a> {
    fn new(rows: &[Row], ticks: RangeInclusive<Tick>, clock: Option<&'a Clock>) -> Canvas<'a> {
        let widths =
            rows.iter().map(|row| if let Row::Fact(label, ..) = row { text_width(&shorten(label)) } else { 0.0 });
        let (first, left) = (*ticks.start(), widths.fold(60.0, f64::max) + 2.0 * MARGIN);
        Canvas { body: String::new(), clock, first, end: first.max(*ticks.end()) + 1, left, y: MARGIN }
    }

    fn x(&self, tick: Tick) -> f64 {
        let tick = tick.clamp(self.first, self.end);
        self.left + WIDTH * tick.abs_diff(self.first) as f64 / self.end.abs_diff(self.first) as f64
    }

    fn text(&mut self, x: f64, attributes: &str, text: &str) {
        let _ =
            writeln!(self.body, "<text x=\"{x:.1}\" y=\"{:.1}\" {attributes}>{}</text>", self.y + 12.0, escape(text));
    }

    fn draw(mut self, rows: Vec<Row>) -> String {
        let (first, last) = (show_tick(self.first, self.clock), show_tick(self.end - 1, self.clock));
        self.text(MARGIN, "font-size=\"14\"", &format!("When each fact held, from {first} to {last}"));
        self.y += ROW;
        let marks = self.marks();
        for (index, row) in rows.into_iter().enumerate() {
            if index % ROWS_BETWEEN_AXES == 0 {
                self.y += ROW / 2.0;
                marks.iter().for_each(|(tick, label)| {
                    self.text(self.x(*tick), "text-anchor=\"middle\" fill=\"#555555\"", label)
                });
                self.y += ROW;
            }
            match row {
                Row::Heading(heading) => self.text(MARGIN, "font-weight=\"bold\"", &heading),
                Row::Fact(label, colour, stretches) => self.fact(index, &label, colour, stretches, &marks),
            }
            self.y += ROW;
        }
        document(self.left + WIDTH + 4.0 * MARGIN, self.y + MARGIN, &self.body)
    }

    fn fact(&mut self, index: usize, label: &str, colour: &str, mut stretches: Stretches, marks: &[(Tick, String)]) {
        let (y, width) = (self.y, self.left + WIDTH - MARGIN);
        if index % 2 == 1 {
            let _ = writeln!(
                self.body,
                "<rect x=\"{MARGIN}\" y=\"{y}\" width=\"{width:.1}\" height=\"{ROW}\" fill=\"#f3f3f3\"/>"
            );
        }
        let grid: String = marks.iter().map(|(tick, _)| format!("M{:.1} {y}v{ROW}", self.x(*tick))).collect();
        let _ = writeln!(self.body, "<path d=\"{grid}\" stroke=\"#d8d8d8\"/>");
        self.text(MARGIN + 4.0, "xml:space=\"preserve\"", &shorten(label));
        stretches.0.retain(|&(start, end)| end > self.first && start < self.end);
        stretches.join(self.end.abs_diff(self.first) / WIDTH as u64);
        for (start, end) in stretches.0 {
            let (x, width) = (self.x(start), (self.x(end) - self.x(start)).max(2.0));
            let (first, last) =
                (show_tick(start.max(self.first), self.clock), show_tick(end.min(self.end) - 1, self.clock));
            let _ = writeln!(
                self.body,
                "<rect x=\"{x:.1}\" y=\"{}\" width=\"{width:.1}\" height=\"{}\" fill=\"{colour}\"><title>{}: {first} to {last}</title></rect>",
                y + 3.0,
                ROW - 6.0,
                escape(&label[..label.floor_char_boundary(4 * LONGEST_LABEL)])
            );
        }
    }

    /// Round ticks for the axis, with their labels.
    fn marks(&self) -> Vec<(Tick, String)> {
        let marks = self.clock.and_then(|clock| self.calendar_marks(clock)).unwrap_or_else(|| {
            let digits = self.first.to_string().len().max(self.end.to_string().len());
            let least = i128::from(self.end.abs_diff(self.first)) / if digits > 8 { 5 } else { 12 };
            let mut steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10i128.pow(power)));
            let step = steps.find(|&step| step > least).unwrap_or(1 << 62);
            let multiples = (i128::from(self.first).div_euclid(step)..).map(|index| index * step);
            multiples
                .take_while(|&tick| tick < i128::from(self.end))
                .filter_map(|tick| Some((tick.try_into().ok()?, tick.to_string())))
                .collect()
        });
        marks.into_iter().filter(|(tick, _)| (self.first..self.end).contains(tick)).collect()
    }

    fn calendar_marks(&self, clock: &Clock) -> Option<Vec<(Tick, String)>> {
        const MOST: i128 = 8;
        const SECOND: i128 = 1_000_000_000;
        const DAY: i128 = 86_400 * SECOND;
        let length = clock.start_of(self.end)?.as_nanosecond() - clock.start_of(self.first)?.as_nanosecond();
        let least = (length / MOST).max(clock.tick_nanoseconds());
        let label = |tick: Tick, format: &str| Some((tick, clock.local_time(tick)?.strftime(format).to_string()));
        let fractions = (0..9).flat_map(|power| [1, 2, 5].map(|digit| digit * 10i128.pow(power)));
        let seconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
        if let Some(step) = fractions.chain(seconds.map(|seconds| seconds * SECOND)).find(|&step| step >= least) {
            let format = if step < SECOND {
                "%M:%S%.f"
            } else if step < 60 * SECOND {
                "%T"
            } else if length < DAY {
                "%R"
            } else {
                "%b %-d %R"
            };
            let midnight = clock.start_of(clock.unit_start(CalendarUnit::Day, self.first, 0)?)?.as_nanosecond();
            let start = midnight + (clock.start_of(self.first)?.as_nanosecond() - midnight) / step * step;
            return (0..=MOST + 1).map(|index| label(clock.tick_at(start + index * step)?, format)).collect();
        }
        let (unit, days, format) = match least / DAY {
            ..20 => (CalendarUnit::Day, 1, "%b %-d"),
            20..250 => (CalendarUnit::Month, 30, "%b %Y"),
            _ => (CalendarUnit::Year, 365, "%Y"),
        };
        let starts =
            std::iter::successors(clock.unit_start(unit, self.first, 0), |&tick| clock.unit_start(unit, tick, 1));
        let every = ((least + days * DAY - 1) / (days * DAY)) as usize;
        starts.step_by(every).take_while(|&tick| tick < self.end).map(|tick| label(tick, format)).collect()
    }
}

fn shorten(label: &str) -> String {
    let mut width = 0;
    let fits = |character: &char| {
        width += character.width().unwrap_or(1);
        width <= LONGEST_LABEL
    };
    let short: String = label.chars().take_while(fits).collect();
    if short.len() < label.len() { short + "…" } else { short }
}
