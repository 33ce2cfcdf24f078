//! Prints facts and draws pictures.

mod file;
mod pipe;
pub mod plot;
mod printer;
pub mod report;

use std::cmp::Ordering;
use std::fmt::Write;

pub use file::{Mark, OutputFile};
pub use pipe::Pipe;
pub use printer::{Format, Printer};

use crate::program::{Column, Program, Type};
use crate::reasoner::{Cost, Found};
pub use crate::value::show_tick;
use crate::value::{Clock, Value};

/// `name(values)`, without a full stop. `columns` are those of a [`crate::program::Shown`], or none.
pub fn show_atom(name: &str, values: &[Value], columns: &[Column], clock: Option<&Clock>) -> String {
    if let ("", [term]) = (name, values) {
        return term.to_string();
    }
    let mut text = name.to_string();
    for (index, value) in values.iter().enumerate() {
        text.push(if index == 0 { '(' } else { ',' });
        match value {
            Value::Int(tick) if columns.get(index).is_some_and(|column| column.type_ == Type::Time) => {
                text.push_str(&show_tick(*tick, clock));
            }
            value => _ = write!(text, "{value}"),
        }
    }
    if values.is_empty() { text } else { text + ")" }
}

/// A fact as `eval` prints it, such as `@43 exp(a2,p3).`
pub fn show_fact(program: &Program, fact: &Found) -> String {
    let (clock, shown) = (program.clock.as_ref(), program.shown.iter().find(|shown| shown.relation == fact.relation));
    let columns = shown.map_or(&[][..], |shown| &shown.columns);
    let atom = show_atom(program[fact.relation].written_name(), &fact.values, columns, clock);
    match fact.tick.filter(|_| !program.timeless) {
        Some(tick) => format!("@{} {atom}.", show_tick(tick, clock)),
        None => atom + ".",
    }
}

/// The order of sorted output: by name, arity, then values.
pub fn compare_atoms((name, values): (&str, &[Value]), (other_name, others): (&str, &[Value])) -> Ordering {
    (name, values.len(), values).cmp(&(other_name, others.len(), others))
}

/// Sorts by tick, with background facts first, and then as [`compare_atoms`] does.
pub fn sort_facts(program: &Program, facts: &mut [Found]) {
    let tick = |fact: &Found| fact.tick.filter(|_| !program.timeless);
    facts.sort_unstable_by(|one, other| {
        let atoms = || {
            compare_atoms((&program[one.relation].name, &one.values), (&program[other.relation].name, &other.values))
        };
        tick(one).cmp(&tick(other)).then_with(atoms)
    });
}

/// The line that ends a list of answers, such as `% optimum 3 5`.
pub fn show_cost(word: &str, cost: &[Cost]) -> String {
    let mut line = format!("% {word}");
    for Cost { sum, .. } in cost {
        line += &format!(" {sum}");
    }
    line
}
