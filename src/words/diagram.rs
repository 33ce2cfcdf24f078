//! Pictures of transducers. An arrow `a / b c` reads `a` and prints `b c`.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::fmt::Write;

use super::automata::{START, State};
use super::transducer::Transducer;
use crate::diagnostic::{counted, printable};
use crate::svg::{document, escape, text_width};

/// An SVG shows this many states, those nearest to the start.
pub const MOST_DRAWN: usize = 32;
const RADIUS: f64 = 17.0;
const LINE: f64 = 14.0;
const MOST_LINES: usize = 6;
const LONGEST_LINE: usize = 40;
const INK: &str = "#222";
/// An arrow and its label share one, which tells them from those that they cross.
const COLOURS: [&str; 5] = ["#1a56a8", "#b3400b", "#17703a", "#8033a0", "#665500"];

/// The labels of the transitions from one state to another.
fn arrows(machine: &Transducer, states: usize) -> BTreeMap<(State, State), Vec<String>> {
    let mut arrows: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for state in machine.table.states().take(states) {
        for (symbol, &next) in
            machine.table.row(state).iter().enumerate().filter(|(_, next)| (**next as usize) < states)
        {
            let printed = machine.spell(machine.output(state, symbol).iter().copied());
            arrows.entry((state, next)).or_default().push(format!("{} / {printed}", machine.spell([symbol as u32])));
        }
    }
    arrows
}

fn ending(machine: &Transducer, state: State) -> Option<String> {
    let ending = machine.ending(state);
    (!ending.is_empty()).then(|| format!("end / {}", machine.spell(ending.iter().copied())))
}

/// The whole machine, for Graphviz.
pub fn dot(machine: &Transducer) -> String {
    let quoted = |lines: &[String]| {
        let escaped = |line: &String| printable(line).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        lines.iter().map(escaped).collect::<Vec<_>>().join("\\n")
    };
    let mut text = format!("digraph {{\n  rankdir=LR;\n  start [shape=point];\n  start -> {START};\n");
    for state in machine.table.states() {
        if let Some(ending) = ending(machine, state) {
            _ = writeln!(text, "  {state} [label=\"{}\"];", quoted(&[state.to_string(), ending]));
        }
    }
    for ((from, to), labels) in arrows(machine, usize::MAX) {
        _ = writeln!(text, "  {from} -> {to} [label=\"{}\"];", quoted(&labels));
    }
    text + "}\n"
}

#[derive(Clone, Copy)]
struct Point(f64, f64);

impl Point {
    fn moved(self, angle: f64, distance: f64) -> Point {
        Point(self.0 + angle.cos() * distance, self.1 + angle.sin() * distance)
    }

    fn angle_to(self, other: Point) -> f64 {
        (other.1 - self.1).atan2(other.0 - self.0)
    }

    fn towards(self, other: Point, share: f64) -> Point {
        Point(self.0 + (other.0 - self.0) * share, self.1 + (other.1 - self.1) * share)
    }
}

impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.1},{:.1}", self.0, self.1)
    }
}

/// An arrow from one state to another.
struct Curve {
    tail: Point,
    bend: Point,
    head: Point,
}

impl Curve {
    /// It bends to its left, so that the arrows there and back stay apart.
    fn new(from: Point, to: Point, lines: &[String]) -> Curve {
        let bend = from.towards(to, 0.5).moved(from.angle_to(to) - PI / 2.0, 30.0 + half_size(lines).1);
        Curve { tail: from.moved(from.angle_to(bend), RADIUS), bend, head: to.moved(to.angle_to(bend), RADIUS) }
    }

    fn at(&self, share: f64) -> Point {
        self.tail.towards(self.bend, share).towards(self.bend.towards(self.head, share), share)
    }
}

/// Lines are drawn first and labels on top of them. The picture grows to hold both.
#[derive(Default)]
struct Canvas {
    lines: String,
    labels: String,
    /// The corners of the boxes that states and labels take.
    taken: Vec<(Point, Point)>,
}

impl Canvas {
    fn arrow(&mut self, path: &str, colour: &str) {
        _ = writeln!(self.lines, "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" marker-end=\"url(#head)\"/>");
    }

    /// Writes `lines` around the first of `places` where they cover least, of other labels and of `obstacles`.
    fn label(&mut self, places: &[Point], lines: &[String], obstacles: &[Point], colour: &str) {
        let (half_width, half_height) = half_size(lines);
        let corners =
            |at: &Point| (Point(at.0 - half_width, at.1 - half_height), Point(at.0 + half_width, at.1 + half_height));
        let covered = |at: &&Point| {
            let (low, high) = corners(at);
            let meets = |from: &Point, to: &Point| low.0 < to.0 && from.0 < high.0 && low.1 < to.1 && from.1 < high.1;
            let boxes = self.taken.iter().filter(|(from, to)| meets(from, to)).count();
            (boxes, obstacles.iter().filter(|point| meets(point, point)).count())
        };
        let Some(centre) = places.iter().min_by_key(covered) else { return };
        let (Point(left, top), width, height) = (corners(centre).0, 2.0 * half_width, 2.0 * half_height);
        _ = writeln!(
            self.labels,
            "<rect x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" fill=\"white\" opacity=\"0.85\"/>"
        );
        for (row, line) in lines.iter().enumerate() {
            self.text(Point(centre.0, top + LINE * (row as f64 + 0.5)), line, colour);
        }
        self.taken.push(corners(centre));
    }

    fn text(&mut self, Point(x, y): Point, text: &str, colour: &str) {
        _ = writeln!(
            self.labels,
            "<text x=\"{x:.1}\" y=\"{:.1}\" text-anchor=\"middle\" fill=\"{colour}\">{}</text>",
            y + 4.0,
            escape(text)
        );
    }

    fn state(&mut self, at: Point, state: State) {
        let Point(x, y) = at;
        _ = writeln!(
            self.labels,
            "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{RADIUS}\" fill=\"#e4edfb\" stroke=\"#246\"/>"
        );
        self.text(at, &state.to_string(), INK);
        self.taken.push((Point(x - RADIUS, y - RADIUS), Point(x + RADIUS, y + RADIUS)));
    }

    /// Draws the arrows between states, and then puts each label where it covers the fewest others.
    fn transitions(&mut self, transitions: &[(Curve, Vec<String>)]) {
        const SAMPLES: u8 = 60;
        let samples = |curve: &Curve| (0..SAMPLES).map(|at| curve.at(f64::from(at) / f64::from(SAMPLES))).collect();
        let points: Vec<Vec<Point>> = transitions.iter().map(|(curve, _)| samples(curve)).collect();
        for (own, (curve, lines)) in transitions.iter().enumerate() {
            let colour = COLOURS[own % COLOURS.len()];
            self.arrow(&format!("M{} Q{} {}", curve.tail, curve.bend, curve.head), colour);
            let others: Vec<Point> = [&points[..own], &points[own + 1..]].concat().concat();
            let places = [0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74, 0.18, 0.82].map(|share| curve.at(share));
            self.label(&places, lines, &others, colour);
        }
    }

    /// What stands outside the ring at a state: its loop, and its ending.
    fn beside(&mut self, at: Point, outward: f64, has_loop: bool, lines: &[String]) {
        let around = |turn: f64, distance: f64| at.moved(outward + turn, distance);
        if has_loop {
            self.arrow(
                &format!(
                    "M{} C{} {} {}",
                    around(-0.5, RADIUS),
                    around(-0.5, 62.0),
                    around(0.5, 62.0),
                    around(0.5, RADIUS)
                ),
                INK,
            );
        }
        let (half_width, half_height) = half_size(lines);
        let clearance = outward.cos().abs() * half_width + outward.sin().abs() * half_height;
        self.label(&[around(0.0, clearance + if has_loop { 50.0 } else { RADIUS + 5.0 })], lines, &[], INK);
    }

    fn finish(self, caption: &str) -> String {
        const MARGIN: f64 = 50.0;
        let corners = || self.taken.iter().flat_map(|&(low, high)| [low, high]);
        let low = corners().fold(Point(0.0, 0.0), |low, at| Point(low.0.min(at.0), low.1.min(at.1)));
        let high = corners().fold(low, |high, at| Point(high.0.max(at.0), high.1.max(at.1)));
        let body = format!(
            "<defs><marker id=\"head\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"8\" markerHeight=\"8\" \
             orient=\"auto\"><path d=\"M0,0 L8,4 L0,8 z\" fill=\"#667\"/></marker></defs>\n\
             <text x=\"10\" y=\"18\">{}</text>\n<g transform=\"translate({})\">\n{}{}</g>\n",
            escape(caption),
            Point(MARGIN - low.0, MARGIN + LINE - low.1),
            self.lines,
            self.labels,
        );
        document((high.0 - low.0 + 2.0 * MARGIN).max(text_width(caption) + 20.0), high.1 - low.1 + 2.0 * MARGIN, &body)
    }
}

fn half_size(lines: &[String]) -> (f64, f64) {
    (lines.iter().map(|line| text_width(line)).fold(0.0, f64::max) / 2.0 + 2.0, lines.len() as f64 * LINE / 2.0)
}

fn shortened(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LINES {
        let more = lines.len() - MOST_LINES + 1;
        lines.splice(MOST_LINES - 1.., [format!("and {more} more")]);
    }
    for line in &mut lines {
        if let Some((end, _)) = line.char_indices().nth(LONGEST_LINE) {
            line.replace_range(end.., "…");
        }
    }
    lines
}

/// The states on a ring, in breadth-first order, with the start on the left.
pub fn svg(machine: &Transducer) -> String {
    let states = machine.table.len().min(MOST_DRAWN);
    let mut arrows = arrows(machine, states);
    let widest = arrows.values().map(|lines| half_size(&shortened(lines.clone())).0).fold(0.0, f64::max);
    let ring = if states == 1 { 0.0 } else { (60.0 + widest + 3.0 * states as f64) / (PI / states as f64).sin() };
    let outward = |state: State| PI + TAU * f64::from(state) / states as f64;
    let place = |state: State| Point(0.0, 0.0).moved(outward(state), ring);
    let mut canvas = Canvas::default();
    canvas.arrow(&format!("M{} L{}", place(START).moved(-PI * 0.6, 48.0), place(START).moved(-PI * 0.6, RADIUS)), INK);
    for state in 0..states as State {
        canvas.state(place(state), state);
        let looping = arrows.remove(&(state, state));
        let lines: Vec<String> = ending(machine, state).into_iter().chain(looping.iter().flatten().cloned()).collect();
        if !lines.is_empty() {
            canvas.beside(place(state), outward(state), looping.is_some(), &shortened(lines));
        }
    }
    let curved = |((from, to), lines): ((State, State), Vec<String>)| {
        let lines = shortened(lines);
        (Curve::new(place(from), place(to), &lines), lines)
    };
    canvas.transitions(&arrows.into_iter().map(curved).collect::<Vec<_>>());
    let all = counted(machine.table.len(), "state");
    let part = if states < machine.table.len() { format!("the first {states} of ") } else { String::new() };
    canvas.finish(&format!("{part}{all}; an arrow says: letter read / letters printed"))
}
