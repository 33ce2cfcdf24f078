//! Hyperstreams: streams that are put together from shared parts, some of them not known yet.
//!
//! Parts nest to any depth, so nothing here recurses over them.

mod alphabet;
mod parse;

use std::cell::Cell;
use std::ops::Range;
use std::path::Path;

pub use alphabet::{Alphabet, Letter, letter_at};
use hashbrown::HashMap;
pub use parse::{Progress, Reader, check};

use super::automata::Numbering;
use crate::budget::Budget;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::format::format_hyperstream;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PartId(u32);

impl PartId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub fn is_hyperstream(file: &Path) -> bool {
    file.extension().is_some_and(|suffix| suffix == "hyper")
}

/// The text in the standard layout; or its syntax errors.
pub fn format(text: &str) -> Result<String, Vec<Diagnostic>> {
    let (_, mut errors, _) = check(Path::new(""), text, &|_| Ok(String::new()), &Budget::default());
    errors.retain(|error| error.code == Code::Syntax);
    if errors.is_empty() { Ok(format_hyperstream(text)) } else { Err(errors) }
}

/// The part of the first equation, which is the whole stream.
pub const WHOLE: PartId = PartId(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Letter(Letter),
    Part(PartId),
}

#[derive(Debug, Default)]
pub struct Hyperstream {
    pub alphabet: Alphabet,
    names: Numbering<Box<str>>,
    parts: Vec<Part>,
    equations: Vec<Equation>,
    items: Vec<Item>,
}

#[derive(Debug, Default)]
struct Part {
    equation: Option<u32>,
    is_used: bool,
    /// It is known to have no open part inside. Only [`Hyperstream::settle`] finds that out.
    is_closed: Cell<bool>,
}

#[derive(Clone, Debug)]
struct Equation {
    part: PartId,
    items: Range<usize>,
    /// Of the name before the `=`.
    span: Span,
}

/// Parts of which each contains the next, and the last the first.
pub type Cycle = Vec<PartId>;

impl Hyperstream {
    pub fn name(&self, part: PartId) -> &str {
        &self.names[part.0]
    }

    pub fn parts(&self) -> usize {
        self.parts.len()
    }

    pub fn equations(&self) -> usize {
        self.equations.len()
    }

    /// The part that the latest equation defines.
    pub fn latest(&self) -> PartId {
        self.equations.last().map_or(WHOLE, |equation| equation.part)
    }

    /// The right side of the part's equation, if that is among the first `known`.
    pub fn items(&self, part: PartId, known: usize) -> Option<&[Item]> {
        let number = self.parts[part.index()].equation.filter(|&number| (number as usize) < known)?;
        Some(&self.items[self.equations[number as usize].items.clone()])
    }

    pub fn is_closed(&self, part: PartId) -> bool {
        self.parts[part.index()].is_closed.get()
    }

    /// The parts that `roots` are made of under the first `known` equations, each after those inside it. The walk
    /// leaves out, and does not enter, the parts that `skip` names.
    pub fn inside_out(
        &self,
        roots: impl IntoIterator<Item = PartId>,
        known: usize,
        skip: impl Fn(PartId) -> bool,
    ) -> Result<Vec<PartId>, Cycle> {
        let mut is_finished: HashMap<PartId, bool> = HashMap::new();
        let (mut order, mut path) = (Vec::new(), Vec::new());
        for root in roots {
            let mut next = Some(Item::Part(root));
            loop {
                match next {
                    Some(Item::Part(part)) if !skip(part) => match is_finished.get(&part) {
                        Some(true) => {}
                        Some(false) => {
                            return Err(path.iter().map(|(part, _)| *part).skip_while(|&on| on != part).collect());
                        }
                        None => {
                            is_finished.insert(part, false);
                            path.push((part, self.items(part, known).unwrap_or_default().iter()));
                        }
                    },
                    Some(_) => {}
                    None => {
                        let (part, _) = path.pop().expect("an item list ends only inside a part");
                        is_finished.insert(part, true);
                        order.push(part);
                    }
                }
                let Some((_, items)) = path.last_mut() else { break };
                next = items.next().copied();
            }
        }
        Ok(order)
    }

    /// Notes which of the parts in `root` are closed, unless they have a cycle. Those known to be are not walked.
    pub fn settle(&self, root: PartId) -> Result<(), Cycle> {
        let known = self.equations();
        for part in self.inside_out([root], known, |part| self.is_closed(part))? {
            let is_closed = |item: &Item| !matches!(*item, Item::Part(inner) if !self.is_closed(inner));
            let closed = self.items(part, known).is_some_and(|items| items.iter().all(is_closed));
            self.parts[part.index()].is_closed.set(closed);
        }
        Ok(())
    }

    fn part_named(&mut self, name: &str) -> PartId {
        PartId(self.names.find(name).unwrap_or_else(|| {
            self.parts.push(Part::default());
            self.names.number(name.into())
        }))
    }

    fn equation(&self, part: PartId) -> Option<&Equation> {
        self.parts[part.index()].equation.map(|number| &self.equations[number as usize])
    }
}
