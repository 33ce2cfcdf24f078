//! Tells after each equation which answers have just become certain.
//!
//! While the pattern is linear it is kept in a rope, and one reading judges each valuation before and after the
//! equation at once, so old answers and waiting candidates cost nothing. While an open part is repeated, each equation
//! lists the answers of the pattern before and after it, and the difference is the news.

use std::rc::Rc;

use super::expand::{Expander, add_lengths};
use super::listing::Listing;
use super::reading::{Interest, Reading};
use super::rope::{Origin, Piece, Rope};
use super::tree::{Leaf, Node};
use super::{Address, Pattern, Position, Verdict};
use crate::budget::Budget;
use crate::words::Result;
use crate::words::hyper::{Hyperstream, Item, PartId, WHOLE};
use crate::words::query::Query;

pub enum News {
    /// With the address of each variable.
    Answer(Vec<Address>),
    /// Of a query without variables. It is never open, and comes once.
    Verdict(Verdict),
}

/// Takes one piece of news, and says whether more is wanted.
type Tell<'a> = &'a mut dyn FnMut(News) -> bool;

pub struct Follower<'q> {
    query: &'q Query,
    budget: &'q Budget,
    /// Sees only closed parts, which never change.
    expander: Expander<'q>,
    listing: Listing<'q>,
    /// `None` while an open part is repeated.
    linear: Option<Linear>,
    has_verdict: bool,
}

struct Linear {
    rope: Rope,
    /// By part: its one place, if it was not closed when it came into the pattern.
    used_at: Vec<Option<Origin>>,
}

impl Linear {
    fn new() -> Linear {
        Linear { rope: Rope::new(), used_at: Vec::new() }
    }

    /// What `part` stands for now, or `None` if that repeats an open part.
    fn pieces(
        &mut self,
        expander: &mut Expander<'_>,
        stream: &Hyperstream,
        part: PartId,
    ) -> Result<Option<Vec<Piece>>> {
        self.used_at.resize(stream.parts(), None);
        let (mut pieces, mut pending) = (Vec::new(), vec![(part, 0)]);
        while let Some((part, first)) = pending.pop() {
            let Some(items) = stream.items(part, usize::MAX) else {
                pieces.push(Piece::Open(part));
                continue;
            };
            let unclosed = items.iter().enumerate().skip(first).find_map(|(at, item)| match *item {
                Item::Part(inner) if !stream.is_closed(inner) => Some((at, inner)),
                _ => None,
            });
            let end = unclosed.map_or(items.len(), |(at, _)| at);
            if first < end {
                pieces.push(Piece::Closed((part, first), expander.tree(stream, &items[first..end])?));
            }
            if let Some((at, inner)) = unclosed {
                if self.used_at[inner.index()].replace((part, at)).is_some() {
                    return Ok(None);
                }
                pending.extend([(part, at + 1), (inner, 0)]);
            }
        }
        Ok(Some(pieces))
    }

    fn address(&mut self, expander: &mut Expander<'_>, stream: &Hyperstream, position: Position) -> Address {
        let ((part, first), position) = self.rope.find(&mut expander.builder, position);
        let above = std::iter::successors(self.used_at[part.index()], |(outer, _)| self.used_at[outer.index()]);
        let mut address = Address(above.map(|(_, item)| item).collect());
        address.0.reverse();
        expander.descend(stream, part, first, position, &mut address);
        address
    }
}

impl<'q> Follower<'q> {
    pub fn new(query: &'q Query, budget: &'q Budget) -> Follower<'q> {
        let interest = if query.variables.is_empty() { Interest::All } else { Interest::Answers };
        let listing =
            Listing::new(Reading::linear(query, interest, 0, budget), Node::leaf(Leaf::Empty), Verdict::Answer);
        let expander = Expander::new(query, usize::MAX, budget);
        Follower { query, budget, expander, listing, linear: Some(Linear::new()), has_verdict: false }
    }

    /// To be called after each equation that is added to `stream`.
    pub fn step(&mut self, stream: &Hyperstream, tell: Tell<'_>) -> Result<()> {
        let part = stream.latest();
        if self.has_verdict || self.linear.as_ref().is_some_and(|linear| !linear.rope.has_open(part)) {
            return Ok(());
        }
        if let Some(mut linear) = self.linear.take()
            && let Some(pieces) = linear.pieces(&mut self.expander, stream, part)?
        {
            self.fill(&mut linear, stream, pieces, tell)?;
            self.linear = Some(linear);
            return Ok(());
        }
        self.compare_patterns(stream, tell)?;
        stream.settle(WHOLE).expect("each equation was checked for cycles");
        let mut linear = Linear::new();
        if let Some(pieces) = linear.pieces(&mut self.expander, stream, WHOLE)? {
            linear.rope.fill(&mut self.expander.builder, WHOLE, pieces);
            self.linear = Some(linear);
        }
        Ok(())
    }

    fn fill(&mut self, linear: &mut Linear, stream: &Hyperstream, pieces: Vec<Piece>, tell: Tell<'_>) -> Result<()> {
        let (builder, has_variables) = (&mut self.expander.builder, !self.query.variables.is_empty());
        let [mut trees, after] = linear.rope.around(builder, stream.latest());
        trees.reverse();
        trees.extend(has_variables.then(|| builder.leaf(Leaf::FreshStart)));
        trees.extend(pieces.iter().map(|piece| match piece {
            Piece::Closed(_, tree) => tree.clone(),
            Piece::Open(_) => builder.leaf(Leaf::Open),
        }));
        trees.extend(has_variables.then(|| builder.leaf(Leaf::FreshEnd)));
        trees.extend(after);
        trees.iter().try_fold(0, |length, tree| add_lengths(length, tree.length))?;
        linear.rope.fill(builder, stream.latest(), pieces);

        let reading = self.listing.reading();
        let start = reading.start(self.query.all_variables());
        let ends = trees.iter().try_fold(start, |entries, tree| reading.through(tree, entries))?;
        let Some(verdict) = reading.verdicts(ends).find(|&found| !has_variables || found == Verdict::Answer) else {
            return Ok(());
        };
        if !has_variables {
            self.announce(verdict, tell);
            return Ok(());
        }
        self.listing.restart(pair_up(&trees));
        while let Some(positions) = self.listing.next()? {
            let addresses = positions.into_iter().map(|position| linear.address(&mut self.expander, stream, position));
            if !tell(News::Answer(addresses.collect())) {
                break;
            }
        }
        Ok(())
    }

    fn compare_patterns(&mut self, stream: &Hyperstream, tell: Tell<'_>) -> Result<()> {
        let mut after = Pattern::new(stream, self.query, self.budget)?;
        if self.query.variables.is_empty() {
            self.announce(after.decide(&[])?, tell);
            return Ok(());
        }
        let mut before = Pattern::as_of(stream, stream.equations() - 1, self.query, self.budget)?;
        let (mut old, mut all) = (before.list(Verdict::Answer), after.list(Verdict::Answer));
        let addresses = |pattern: &mut Pattern<'_>, positions: Vec<Position>| -> Vec<Address> {
            positions.into_iter().map(|position| pattern.address(position)).collect()
        };
        let mut next_old = old.next()?.map(|positions| addresses(&mut before, positions));
        while let Some(answer) = all.next()?.map(|positions| addresses(&mut after, positions)) {
            if next_old.as_ref() == Some(&answer) {
                next_old = old.next()?.map(|positions| addresses(&mut before, positions));
            } else if !tell(News::Answer(answer)) {
                break;
            }
        }
        Ok(())
    }

    fn announce(&mut self, verdict: Verdict, tell: Tell<'_>) {
        self.has_verdict = verdict != Verdict::Open;
        if self.has_verdict {
            tell(News::Verdict(verdict));
        }
    }
}

fn pair_up(trees: &[Rc<Node>]) -> Rc<Node> {
    match trees.split_at(trees.len() / 2) {
        ([], only) => only[0].clone(),
        (left, right) => Node::pair(&pair_up(left), &pair_up(right)),
    }
}
