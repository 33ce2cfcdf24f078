//! Draws runs: a line down the page for each node, a row for each step, and an arrow for each delivered message.
//!
//! What a step receives and does is written to the right of its row, where no arrow crosses it. An arrow takes the
//! colour of its message's name, and shows the message itself when the pointer rests on it.

use std::fmt::Write;

use hashbrown::HashMap;

use super::simulate::Event;
use super::{Fact, Map, NodeId, Set, listed};
use crate::program::Network;
use crate::svg::{self, escape, text_width};

/// Later steps are left out of a picture.
pub const MOST_STEPS: usize = 500;
const ROW: f64 = 26.0;
const MARGIN: f64 = 16.0;
const LONGEST_TEXT: usize = 64;
const COLOURS: [&str; 8] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#7b3294", "#555555"];

pub struct Panel<'a> {
    pub title: String,
    pub events: &'a [Event],
}

/// The panels one below the other.
pub fn draw(network: &Network, panels: &[Panel<'_>]) -> String {
    let delivered = panels.iter().flat_map(|panel| panel.events).flat_map(|event| &event.step.deliver);
    let names: Set<&str> = delivered.map(|(message, _)| &*message.name).collect();
    let widest = network.nodes.iter().map(|node| text_width(&shortened(&node.name))).fold(0.0, f64::max);
    let lane = (widest + 20.0).max((480.0 / network.nodes.len().max(1) as f64).clamp(56.0, 150.0));
    let mut canvas = Canvas { network, names, lane, body: String::new(), width: 0.0, top: MARGIN };
    canvas.arrowheads();
    panels.iter().for_each(|panel| canvas.panel(panel));
    canvas.legend();
    svg::document(canvas.width + MARGIN, canvas.top + MARGIN, &canvas.body)
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(LONGEST_TEXT).map_or_else(|| text.to_string(), |(end, _)| format!("{}…", &text[..end]))
}

/// For a sending step, a receiving step and a message's name, the messages that travel so.
///
/// Copies are alike, so each delivery is taken to be of the newest, which keeps arrows short. Of several copies from
/// one node, only the last is drawn.
fn arrows(events: &[Event]) -> Map<(usize, usize, &str), Vec<&Fact>> {
    let (mut waiting, mut arrows) = (HashMap::<(NodeId, &Fact), Vec<usize>>::new(), Map::<_, Vec<_>>::default());
    for (position, event) in events.iter().enumerate() {
        for (message, copies) in &event.step.deliver {
            let (sent_at, mut senders) = (waiting.entry((event.step.node, message)).or_default(), Set::default());
            let taken = sent_at.drain(sent_at.len().saturating_sub(*copies as usize)..);
            for from in taken.rev().filter(|&from| senders.insert(events[from].step.node)) {
                arrows.entry((from, position, &*message.name)).or_default().push(message);
            }
        }
        event.sent.iter().for_each(|(to, message)| waiting.entry((*to, message)).or_default().push(position));
    }
    arrows
}

struct Canvas<'a> {
    network: &'a Network,
    /// Of the messages that are delivered.
    names: Set<&'a str>,
    /// The distance between two nodes.
    lane: f64,
    body: String,
    width: f64,
    /// Where the next part starts.
    top: f64,
}

impl Canvas<'_> {
    fn x(&self, node: NodeId) -> f64 {
        MARGIN + 28.0 + self.lane * (node.0 as f64 + 0.5)
    }

    fn colour(&self, name: &str) -> usize {
        self.names.get_index_of(name).unwrap_or(0) % COLOURS.len()
    }

    /// Returns where the text ends.
    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) -> f64 {
        let short = shortened(text);
        let whole = if short == text { String::new() } else { format!("<title>{}</title>", escape(text)) };
        let _ = writeln!(self.body, "<text x=\"{x:.1}\" y=\"{:.1}\" {style}>{}{whole}</text>", y + 4.0, escape(&short));
        self.width = self.width.max(x + text_width(&short));
        x + text_width(&short)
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

    fn arrow(&mut self, path: &str, colour: usize, hint: &str) {
        let _ = writeln!(
            self.body,
            "<path d=\"{path}\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.3\" marker-end=\"url(#head{colour})\">\
             <title>{}</title></path>",
            COLOURS[colour],
            escape(hint)
        );
    }

    fn panel(&mut self, Panel { title, events }: &Panel<'_>) {
        let (left_out, events) = (events.len() > MOST_STEPS, &events[..events.len().min(MOST_STEPS)]);
        self.text(MARGIN, self.top, "font-weight=\"bold\"", title);
        let first = self.top + 2.0 * ROW;
        let y = |step: usize| first + ROW * step as f64;
        for step in (0..events.len()).step_by(2) {
            let _ = writeln!(
                self.body,
                "<rect y=\"{:.1}\" width=\"100%\" height=\"{ROW}\" fill=\"#f5f5f5\"/>",
                y(step) - ROW / 2.0
            );
        }
        for (position, node) in self.network.nodes.iter().enumerate() {
            let (x, from, to) = (self.x(NodeId(position)), first - ROW / 2.0, y(events.len()) - ROW / 2.0);
            self.text(x - text_width(&shortened(&node.name)) / 2.0, first - ROW, "font-weight=\"bold\"", &node.name);
            let _ = writeln!(self.body, "<path d=\"M{x:.1} {from:.1}V{to:.1}\" stroke=\"#999\"/>");
        }
        let mut parallel = HashMap::<_, f64>::new();
        for ((from, to, name), messages) in arrows(events) {
            let (start, end) = (self.x(events[from].step.node), self.x(events[to].step.node));
            // Arrows bend away from others between the same two steps, and around the nodes that they pass.
            let earlier = parallel.entry((from, to)).and_modify(|count| *count += 1.0).or_default();
            let bend = 14.0 * *earlier + if (start - end).abs() > 1.5 * self.lane { 22.0 } else { 0.0 };
            let (aside, down) = if start == end { (self.lane / 2.0 + bend, 0.0) } else { (0.0, bend) };
            let middle = ((start + end) / 2.0 + aside, (y(from) + y(to)) / 2.0 + down);
            let path = format!("M{start:.1} {:.1}Q{:.1} {:.1} {end:.1} {:.1}", y(from), middle.0, middle.1, y(to));
            self.arrow(&path, self.colour(name), &listed(messages));
        }
        events.iter().enumerate().for_each(|(step, event)| self.row(step + 1, event, y(step)));
        self.top = y(events.len());
        if left_out {
            self.text(MARGIN, self.top, "fill=\"#666\"", &format!("steps after the first {MOST_STEPS} are not drawn"));
        }
        self.top += ROW;
    }

    fn row(&mut self, number: usize, event: &Event, y: f64) {
        let effects = event.effects();
        let fill = if effects.is_empty() { "white" } else { "black" };
        let x = self.x(event.step.node);
        let _ = writeln!(self.body, "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4\" fill=\"{fill}\" stroke=\"black\"/>");
        self.text(MARGIN, y, "fill=\"#666\"", &number.to_string());
        let cause = format!("{}: {}", self.network.name(event.step.node), event.cause());
        let mut end =
            self.text(self.x(NodeId(self.network.nodes.len())) - self.lane / 2.0 + 8.0, y, "fill=\"#444\"", &cause);
        for effect in effects {
            end = self.text(end + 14.0, y, "font-weight=\"bold\"", &effect);
        }
    }

    fn legend(&mut self) {
        let (mut x, limit) = (MARGIN, self.width.max(400.0));
        for name in self.names.clone() {
            if x > MARGIN && x + 36.0 + text_width(name) > limit {
                (x, self.top) = (MARGIN, self.top + ROW);
            }
            self.arrow(&format!("M{x:.1} {:.1}h26", self.top), self.colour(name), name);
            x = self.text(x + 30.0, self.top, "", name) + 20.0;
        }
    }
}
