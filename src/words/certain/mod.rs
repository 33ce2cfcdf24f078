//! Certain answers of a query on a hyperstream, after Sakho, Boneva and Niehren.
//!
//! The pattern is never expanded: it is a balanced `tree` with shared nodes, each summed up by what it does to the
//! states of a `reading`. The *linear* reading fills each use of an open part by itself. That is exact unless an
//! open part is repeated, and even then what is certain in it is certain. A reading of a sample of the true `fillings`
//! errs on the other side: what is open in it is open. So the truth lies between the two, and the sample grows only
//! until they agree on what was asked, or until it has every filling.

mod expand;
mod fillings;
mod follow;
mod listing;
mod reading;
mod rope;
mod subsets;
mod summary;
mod tree;

use std::fmt;
use std::rc::Rc;

pub use expand::Address;
use expand::Expander;
pub use follow::{Follower, News};
use listing::Listing;
use num_bigint::BigUint;
use reading::{Interest, Reading};
use tree::Node;

use super::automata::State;
use super::hyper::{Hyperstream, Item, WHOLE};
use super::query::{Marks, Query};
use super::{NoResult, Result};
use crate::budget::Budget;

/// An index into the pattern, from 0.
pub type Position = u128;

const FIRST_SAMPLE: usize = 8;
const SAMPLE_GROWTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Answer,
    Nonanswer,
    Open,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["answer", "nonanswer", "open"][*self as usize])
    }
}

/// The pattern of a hyperstream, for one query.
pub struct Pattern<'a> {
    stream: &'a Hyperstream,
    query: &'a Query,
    budget: &'a Budget,
    expander: Expander<'a>,
    tree: Rc<Node>,
    /// How many open parts occur more than once.
    repeated: usize,
    letters: u128,
}

impl<'a> Pattern<'a> {
    pub fn new(stream: &'a Hyperstream, query: &'a Query, budget: &'a Budget) -> Result<Pattern<'a>> {
        Pattern::as_of(stream, stream.equations(), query, budget)
    }

    /// The pattern when only the first `known` equations had been read.
    fn as_of(stream: &'a Hyperstream, known: usize, query: &'a Query, budget: &'a Budget) -> Result<Pattern<'a>> {
        let mut expander = Expander::new(query, known, budget);
        let (repeated, letters) = expander.find_repeated(stream)?;
        let tree = expander.tree(stream, &[Item::Part(WHOLE)])?;
        Ok(Pattern { stream, query, budget, expander, tree, repeated, letters })
    }

    pub fn address(&mut self, position: Position) -> Address {
        let mut address = Address::default();
        self.expander.descend(self.stream, WHOLE, 0, position, &mut address);
        address
    }

    /// The position of the letter at an address.
    pub fn locate(&mut self, address: &Address) -> Result<Position> {
        self.expander
            .locate(self.stream, address)
            .ok_or_else(|| NoResult::Error(format!("the pattern has no letter or open part at the address {address}")))
    }

    /// Judges a valuation, which gives some variables, by their number, a position each.
    pub fn decide(&mut self, valuation: &[(usize, Position)]) -> Result<Verdict> {
        let (mut tree, mut loose) = (self.tree.clone(), self.query.all_variables());
        for &(variable, position) in valuation {
            self.check_letter_at(position)?;
            tree = tree.marked(position, 1 << variable);
            loose &= !(1 << variable);
        }
        // Without all its variables a valuation is never an answer.
        let judge = |reading: &mut Reading<'_>| {
            reading
                .verdict_on(&tree)
                .map(|found| if found == Verdict::Answer && loose != 0 { Verdict::Open } else { found })
        };
        let mut linear = Reading::linear(self.query, Interest::All, loose, self.budget);
        match judge(&mut linear)? {
            Verdict::Open => self.refine(&linear, loose, Interest::All, &Verdict::Open, judge),
            certain => Ok(certain),
        }
    }

    /// How many full valuations have this verdict.
    pub fn count(&self, verdict: Verdict) -> Result<BigUint> {
        let count = |reading: &mut Reading<'_>| {
            let (answers, open) = reading.count(&self.tree, self.query.all_variables())?;
            Ok(match verdict {
                Verdict::Answer => answers,
                Verdict::Open => open,
                Verdict::Nonanswer => {
                    BigUint::from(self.letters).pow(self.query.variables.len() as u32) - answers - open
                }
            })
        };
        let mut linear = Reading::linear(self.query, Interest::Possible, 0, self.budget);
        let bound = count(&mut linear)?;
        self.refine(&linear, 0, Interest::Possible, &bound, count)
    }

    /// The full valuations that have this verdict. The query must have a variable.
    pub fn list(&self, verdict: Verdict) -> Valuations<'a> {
        let linear = Reading::linear(self.query, Interest::in_verdict(verdict), 0, self.budget);
        Valuations {
            query: self.query,
            budget: self.budget,
            tree: self.tree.clone(),
            repeated: self.repeated,
            verdict,
            listing: Listing::new(linear, self.tree.clone(), verdict),
            sample: None,
            sample_size: if self.repeated == 0 { None } else { Some(FIRST_SAMPLE) },
            listed: 0,
        }
    }

    /// What `measure` gives under the true fillings, where it gave `bound` in the `linear` reading.
    fn refine<T: PartialEq + Clone>(
        &self,
        linear: &Reading<'_>,
        loose: Marks,
        interest: Interest,
        bound: &T,
        measure: impl Fn(&mut Reading<'_>) -> Result<T>,
    ) -> Result<T> {
        if self.repeated == 0 {
            return Ok(bound.clone());
        }
        let (entries, mut size) = (linear.entries(self.repeated), FIRST_SAMPLE);
        loop {
            let mut sample = Reading::sample(self.query, interest, loose, &entries, size, self.budget)?;
            let found = measure(&mut sample)?;
            if found == *bound || sample.has_every_filling() {
                return Ok(found);
            }
            size = size.saturating_mul(SAMPLE_GROWTH);
        }
    }

    fn check_letter_at(&mut self, position: Position) -> Result<()> {
        let (number, length) = (position + 1, self.tree.length);
        if position >= length {
            return Err(NoResult::Error(format!("there is no position {number}: the pattern has the length {length}")));
        }
        match self.expander.descend(self.stream, WHOLE, 0, position, &mut Address::default()) {
            Item::Letter(_) => Ok(()),
            Item::Part(part) => Err(NoResult::Error(format!(
                "position {number} is the open part `{}`, and a variable must stand on a letter",
                self.stream.name(part)
            ))),
        }
    }
}

/// Lists valuations lazily, ascending by the first variable's position, then the next's.
pub struct Valuations<'a> {
    query: &'a Query,
    budget: &'a Budget,
    tree: Rc<Node>,
    repeated: usize,
    verdict: Verdict,
    /// Of the linear reading, until a sample has every filling.
    listing: Listing<'a>,
    /// The other bound. What both list next is next in truth.
    sample: Option<Listing<'a>>,
    /// The size of the next sample, or `None` if `listing` is exact.
    sample_size: Option<usize>,
    listed: u64,
}

impl Valuations<'_> {
    pub fn next(&mut self) -> Result<Option<Vec<Position>>> {
        let mut next = self.listing.next()?;
        while let Some(size) = self.sample_size {
            if let Some(sample) = &mut self.sample
                && sample.next()? == next
            {
                break;
            }
            let interest = Interest::in_verdict(self.verdict);
            let reading = Reading::sample(self.query, interest, 0, &self.entries()?, size, self.budget)?;
            let is_exact = reading.has_every_filling();
            let mut sample = Listing::new(reading, self.tree.clone(), self.verdict);
            for _ in 0..self.listed {
                sample.next()?;
            }
            if is_exact {
                next = sample.next()?;
                (self.listing, self.sample, self.sample_size) = (sample, None, None);
            } else {
                (self.sample, self.sample_size) = (Some(sample), Some(size.saturating_mul(SAMPLE_GROWTH)));
            }
        }
        self.listed += 1;
        Ok(next)
    }

    /// The states in which any valuation can enter each repeated part.
    fn entries(&self) -> Result<Vec<Vec<State>>> {
        let mut linear = Reading::linear(self.query, Interest::Possible, 0, self.budget);
        let start = linear.start(self.query.all_variables());
        linear.through(&self.tree, start)?;
        Ok(linear.entries(self.repeated))
    }
}
