//! Draws runs: a line down the page for each node, a row for each step that matters, and an arrow for each message.
//!
//! What a step receives and does is written to the right of its row, where no arrow crosses it. An arrow takes the
//! colour of its message's name, and shows the message itself when the pointer rests on it.

mod outline;

use std::fmt::Write;

use hashbrown::HashMap;
use outline::{Outline, outline};

use super::simulate::{Event, StepKind};
use super::{Fact, Input, NodeId, Set, listed};
use crate::diagnostic::counted;
use crate::program::Network;
use crate::svg::{self, escape, text_width};

/// Later steps are left out of a picture, and so are later rows.
pub const MOST_STEPS: usize = 5000;
const MOST_ROWS: usize = 500;
const MOST_INPUT_FACTS: usize = 24;
const ROW: f64 = 26.0;
const LINE: f64 = 17.0;
const MARGIN: f64 = 16.0;
const LONGEST_TEXT: usize = 64;
/// Notes are wrapped at this many pixels.
const WIDEST_NOTE: f64 = 860.0;
const COLOURS: [&str; 8] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#7b3294", "#555555"];
const RED: &str = "#c00000";
const GREY: &str = "fill=\"#666\"";
const BOLD: &str = "font-weight=\"bold\"";

pub struct Panel<'a> {
    pub title: String,
    pub events: &'a [Event],
    /// The position of the step that the title is about.
    pub culprit: Option<usize>,
    /// Lines to write below the run.
    pub notes: Vec<String>,
}

/// The input, and the panels one below the other.
pub fn draw(network: &Network, input: &Input, panels: &[Panel<'_>]) -> String {
    let widest = network.nodes.iter().map(|node| text_width(&shortened(&node.name))).fold(0.0, f64::max);
    let lane = (widest + 20.0).max((480.0 / network.nodes.len().max(1) as f64).clamp(56.0, 150.0));
    let mut canvas = Canvas { network, names: Set::default(), lane, body: String::new(), width: 0.0, top: MARGIN };
    canvas.input(input);
    for panel in panels {
        canvas.panel(panel);
    }
    canvas.legend();
    canvas.arrowheads();
    svg::document(canvas.width + MARGIN, canvas.top + MARGIN, &canvas.body)
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(LONGEST_TEXT).map_or_else(|| text.to_string(), |(end, _)| format!("{}…", &text[..end]))
}

struct Canvas<'a> {
    network: &'a Network,
    /// Of the messages that have an arrow.
    names: Set<&'a str>,
    /// The distance between two nodes.
    lane: f64,
    body: String,
    width: f64,
    /// Where the next part starts.
    top: f64,
}

impl<'a> Canvas<'a> {
    fn x(&self, node: NodeId) -> f64 {
        MARGIN + 28.0 + self.lane * (node.0 as f64 + 0.5)
    }

    fn colour(&mut self, name: &'a str) -> usize {
        self.names.insert_full(name).0 % COLOURS.len()
    }

    /// Returns where the text ends.
    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) -> f64 {
        let short = shortened(text);
        let whole = if short == text { String::new() } else { format!("<title>{}</title>", escape(text)) };
        let _ = writeln!(self.body, "<text x=\"{x:.1}\" y=\"{:.1}\" {style}>{}{whole}</text>", y + 4.0, escape(&short));
        self.width = self.width.max(x + text_width(&short));
        x + text_width(&short)
    }

    /// Writes a paragraph at `top`, and moves on below it.
    fn note(&mut self, style: &str, text: &str) {
        let mut lines = vec![String::new()];
        for word in text.split_inclusive(' ').map(shortened) {
            match lines.last_mut().filter(|line| text_width(line) + text_width(&word) <= WIDEST_NOTE) {
                Some(line) => *line += &word,
                None => lines.push(format!("    {word}")),
            }
        }
        for line in lines {
            let (x, y) = (MARGIN + text_width(&line) - text_width(line.trim_start()), self.top + 4.0);
            let _ = writeln!(self.body, "<text x=\"{x:.1}\" y=\"{y:.1}\" {style}>{}</text>", escape(line.trim()));
            self.width = self.width.max(MARGIN + text_width(&line));
            self.top += LINE;
        }
    }

    fn input(&mut self, input: &Input) {
        let nodes = self.network.nodes.iter().zip(input);
        let facts = nodes.flat_map(|(node, facts)| facts.iter().map(move |fact| format!("{}::{fact}.", node.name)));
        let mut shown: Vec<String> = facts.take(MOST_INPUT_FACTS).collect();
        match input.iter().map(Vec::len).sum::<usize>() {
            0 if self.network.has_inputs() => shown.push("empty".into()),
            0 => return,
            all if all > shown.len() => shown.push(format!("and {} more", all - shown.len())),
            _ => {}
        }
        self.note("", &format!("Input: {}", shown.join(" ")));
        self.top += LINE / 2.0;
    }

    fn arrowheads(&mut self) {
        for (number, colour) in COLOURS.iter().enumerate().take(self.names.len()) {
            let _ = writeln!(
                self.body,
                "<marker id=\"head{number}\" viewBox=\"0 0 8 8\" refX=\"12\" refY=\"4\" markerWidth=\"6\" markerHeight=\"6\" \
                 orient=\"auto\"><path d=\"M0 0L8 4L0 8z\" fill=\"{colour}\"/></marker>"
            );
        }
    }

    fn arrow(&mut self, path: &str, colour: usize, is_lost: bool, hint: &str) {
        let style =
            if is_lost { "stroke-dasharray=\"4 3\"".into() } else { format!("marker-end=\"url(#head{colour})\"") };
        let _ = writeln!(
            self.body,
            "<path d=\"{path}\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.3\" {style}><title>{}</title></path>",
            COLOURS[colour],
            escape(hint)
        );
    }

    fn panel(&mut self, Panel { title, events: all, culprit, notes }: &Panel<'a>) {
        let events = &all[..all.len().min(MOST_STEPS)];
        let Outline { mut steps, arrows, first_sent } = outline(events, *culprit);
        let drawn = steps.get(MOST_ROWS).copied().unwrap_or(events.len());
        steps.truncate(MOST_ROWS);
        self.note(BOLD, title);
        let first = self.top + 1.5 * ROW;
        let y = |step: usize| first + ROW * steps.partition_point(|&earlier| earlier < step) as f64;
        for (row, &step) in steps.iter().enumerate() {
            let fill = if *culprit == Some(step) { "#ffe3e0" } else { ["#f5f5f5", "white"][row % 2] };
            let top = y(step) - ROW / 2.0;
            let _ = writeln!(self.body, "<rect y=\"{top:.1}\" width=\"100%\" height=\"{ROW}\" fill=\"{fill}\"/>");
        }
        for (position, node) in self.network.nodes.iter().enumerate() {
            let stops = |event: &Event| event.step.kind == StepKind::Crash && event.step.node.0 == position;
            let end = events[..drawn].iter().position(stops).map_or(y(drawn) - ROW / 2.0, y);
            let x = self.x(NodeId(position));
            self.text(x - text_width(&shortened(&node.name)) / 2.0, first - ROW, BOLD, &node.name);
            let _ = writeln!(self.body, "<path d=\"M{x:.1} {:.1}V{end:.1}\" stroke=\"#999\"/>", first - ROW / 2.0);
        }
        let mut parallel = HashMap::<_, f64>::new();
        for ((from, to, name), messages) in arrows.into_iter().filter(|((_, to, _), _)| *to < drawn) {
            let (start, end) = (self.x(events[from].step.node), self.x(events[to].step.node));
            // Arrows bend away from others between the same two steps, and around the nodes that they pass.
            let earlier = parallel.entry((from, to)).and_modify(|count| *count += 1.0).or_default();
            let bend = 14.0 * *earlier + if (start - end).abs() > 1.5 * self.lane { 22.0 } else { 0.0 };
            let (aside, down) = if start == end { (self.lane / 2.0 + bend, 0.0) } else { (0.0, bend) };
            let middle = ((start + end) / 2.0 + aside, (y(from) + y(to)) / 2.0 + down);
            let path = format!("M{start:.1} {:.1}Q{:.1} {:.1} {end:.1} {:.1}", y(from), middle.0, middle.1, y(to));
            let colour = self.colour(name);
            self.arrow(&path, colour, events[to].step.kind == StepKind::Loss, &listed(messages));
        }
        for &step in &steps {
            self.row(step + 1, &events[step], &first_sent[step], y(step));
        }
        self.top = y(drawn) + 4.0;
        if steps.len() < drawn {
            let hidden = counted(drawn - steps.len(), "step");
            self.note(GREY, &format!("Left out: {hidden} of heartbeats and resends that change nothing."));
        }
        if drawn < all.len() {
            self.note(GREY, &format!("The steps after the first {drawn} are not drawn."));
        }
        for note in notes {
            self.note(&format!("fill=\"{RED}\""), note);
        }
        self.top += LINE;
    }

    fn row(&mut self, number: usize, event: &Event, first_sent: &Set<&Fact>, y: f64) {
        let (x, effects) = (self.x(event.step.node), event.effects());
        let mut style = "fill=\"#444\"".to_string();
        if event.step.kind == StepKind::Tick {
            let fill = if effects.is_empty() { "white" } else { "black" };
            let _ =
                writeln!(self.body, "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4\" fill=\"{fill}\" stroke=\"black\"/>");
        } else {
            let (size, width) = if event.step.kind == StepKind::Crash { (14.0, 3.5) } else { (9.0, 1.8) };
            let cross = format!("M{:.1} {:.1}l{size} {size}m0 -{size}l-{size} {size}", x - size / 2.0, y - size / 2.0);
            let _ = writeln!(self.body, "<path d=\"{cross}\" stroke=\"{RED}\" stroke-width=\"{width}\"/>");
            style = format!("fill=\"{RED}\" {BOLD}");
        }
        self.text(MARGIN, y, GREY, &number.to_string());
        let cause = format!("{}: {}", self.network.name(event.step.node), event.cause());
        let mut end = self.text(self.x(NodeId(self.network.nodes.len())) - self.lane / 2.0 + 8.0, y, &style, &cause);
        for effect in effects {
            end = self.text(end + 14.0, y, BOLD, &effect);
        }
        if !first_sent.is_empty() {
            self.text(end + 14.0, y, GREY, &format!("sends {}", listed(first_sent)));
        }
    }

    fn legend(&mut self) {
        let (mut x, limit) = (MARGIN, self.width.max(400.0));
        for (number, name) in self.names.clone().into_iter().enumerate() {
            if x > MARGIN && x + 36.0 + text_width(name) > limit {
                (x, self.top) = (MARGIN, self.top + ROW);
            }
            self.arrow(&format!("M{x:.1} {:.1}h26", self.top), number % COLOURS.len(), false, name);
            x = self.text(x + 30.0, self.top, "", name) + 20.0;
        }
    }
}
