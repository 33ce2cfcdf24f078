//! Pools: `p(a; b)` stands for one copy of the rule or element around it for each alternative.
//!
//! A tree is not copied but resolved again and again, and each time the pools in it give another combination, as the
//! digits of an odometer do.

use hashbrown::HashMap;

use super::{Resolved, Resolver, fail};
use crate::budget::Meter;
use crate::diagnostic::{Code, Span};
use crate::syntax::ast::{Expr, Items, Separator};

const MAX_COPIES: usize = 1_000_000;
/// About what one copy of a small rule takes.
const BYTES_PER_COPY: usize = 1024;

#[derive(Default)]
pub struct Pools<'a> {
    odometer: Odometer,
    /// The alternatives of each pool, by its span.
    alternatives: HashMap<Span, Vec<Items<'a>>>,
    copies: usize,
    /// Counts the copies against the budget. A statement without pools needs none.
    meter: Option<Meter>,
}

#[derive(Default)]
struct Odometer {
    /// The current pick and the number of alternatives, for each pool in the order that they are met.
    digits: Vec<(usize, usize)>,
    next: usize,
}

impl Odometer {
    fn advance(&mut self) -> bool {
        self.next = 0;
        while let Some((pick, count)) = self.digits.pop() {
            if pick + 1 < count {
                self.digits.push((pick + 1, count));
                return true;
            }
        }
        false
    }
}

impl<'a> Pools<'a> {
    pub fn new(meter: Option<Meter>) -> Self {
        Pools { meter, ..Pools::default() }
    }

    pub fn were_met(&self) -> bool {
        !self.alternatives.is_empty()
    }

    /// How many pools the current copy has met so far.
    pub fn picks(&self) -> usize {
        self.odometer.next
    }

    /// The alternative of `list` for the current copy; all of it if it is no pool.
    pub fn pick(&mut self, list: &'a Expr) -> Items<'a> {
        let items = list.items();
        if !self.alternatives.contains_key(&list.span) && items.separators.iter().all(|s| s.0 != Separator::Semicolon) {
            return items;
        }
        let alternatives = self.alternatives.entry(list.span).or_insert_with(|| items.split(Separator::Semicolon));
        let Odometer { digits, next } = &mut self.odometer;
        if *next == digits.len() {
            digits.push((0, alternatives.len()));
        }
        *next += 1;
        alternatives[digits[*next - 1].0]
    }
}

impl Resolver<'_> {
    /// Calls `resolve` on something that is not to be copied; `None` if it has a pool.
    pub fn only_copy<T>(&mut self, resolve: impl FnOnce(&mut Self) -> Resolved<T>) -> Resolved<Option<T>> {
        let outer = (std::mem::take(&mut self.pools.odometer), std::mem::take(&mut self.intervals));
        let first = resolve(self)?;
        let has_pool = !self.pools.odometer.digits.is_empty();
        (self.pools.odometer, self.intervals) = outer;
        Ok(if has_pool { None } else { Some(first) })
    }

    /// Calls `resolve` once for each copy of a rule or an element.
    pub fn each_copy<T>(&mut self, span: Span, mut resolve: impl FnMut(&mut Self) -> Resolved<T>) -> Resolved<Vec<T>> {
        let outer = (std::mem::take(&mut self.pools.odometer), std::mem::take(&mut self.intervals));
        let mut copies = vec![resolve(self)?];
        let expected =
            self.pools.odometer.digits.iter().fold(1, |product: usize, digit| product.saturating_mul(digit.1));
        while self.pools.odometer.advance() {
            self.pools.copies += 1;
            if expected.max(self.pools.copies) > MAX_COPIES {
                let message = format!("the pools here make more than {MAX_COPIES} copies, which is the limit");
                return fail(Code::Limit, span, message, "put the alternatives in a relation, and use variables");
            }
            if let Some(meter) = &mut self.pools.meter {
                meter.set(self.pools.copies * BYTES_PER_COPY);
                if let Err(exceeded) = meter.budget().check() {
                    return fail(Code::Limit, span, format!("{exceeded} while copying this for its pools"), "");
                }
            }
            copies.push(resolve(self)?);
        }
        (self.pools.odometer, self.intervals) = outer;
        Ok(copies)
    }
}
