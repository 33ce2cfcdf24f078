//! The rows of a window that start to hold later, in *runs* that share a lifetime.

use std::collections::{BTreeMap, VecDeque};

use crate::engine::agenda::earlier;
use crate::engine::operators::lifetime::Span;
use crate::store::{Doubling, Word};
use crate::value::Tick;

#[derive(Clone, Default)]
pub struct Waiting {
    arity: usize,
    /// The rows of `runs`, from `start` on.
    words: Vec<Word>,
    start: usize,
    /// In the order in which they start, each with its number of rows.
    runs: VecDeque<(Span, usize)>,
    /// For the last of the runs.
    doubling: Doubling,
    /// The runs that would have been out of order, which only a lifetime from the data can be.
    stragglers: BTreeMap<Span, (Vec<Word>, usize)>,
}

impl Waiting {
    pub fn new(arity: usize) -> Waiting {
        Waiting { arity, ..Waiting::default() }
    }

    /// With `is_apart`, the rows do not join the run before them.
    #[inline]
    pub fn push(&mut self, rows: &[Word], count: usize, span: Span, is_apart: bool) {
        match self.runs.back_mut() {
            Some((last, rows)) if *last == span && !is_apart => *rows += count,
            Some((last, _)) if last.from > span.from => {
                let (words, known) = self.stragglers.entry(span).or_default();
                words.extend_from_slice(rows);
                *known += count;
                return;
            }
            _ => {
                self.runs.push_back((span, count));
                self.doubling = Doubling::default();
            }
        }
        self.words.extend_from_slice(rows);
    }

    /// Each time that the last run has doubled, lets `thin` move the rows to keep to its front, and say how many those are.
    #[inline]
    pub fn thin_last_run(&mut self, thin: impl FnOnce(&mut [Word], usize) -> usize) {
        let Some((_, count)) = self.runs.back_mut() else { return };
        if self.doubling.is_due(*count, self.arity) {
            let start = self.words.len() - *count * self.arity;
            *count = thin(&mut self.words[start..], self.arity);
            self.words.truncate(start + *count * self.arity);
            self.doubling = Doubling::leaving(*count);
        }
    }

    /// The first tick at which a row starts.
    #[inline]
    pub fn next(&self) -> Option<Tick> {
        let queued = self.runs.front().map(|(span, _)| span.from);
        if self.stragglers.is_empty() {
            queued
        } else {
            earlier(queued, self.stragglers.keys().next().map(|span| span.from))
        }
    }

    /// As many rows as the first run has, `distance` rows later, if that run is shorter than this.
    #[inline]
    pub fn upcoming(&self, distance: usize) -> impl Iterator<Item = &[Word]> {
        let count = self.runs.front().map_or(0, |&(_, count)| if count < distance { count } else { 0 });
        let later = self.words.get(self.start + distance * self.arity..).unwrap_or_default();
        later.chunks_exact(self.arity.max(1)).take(count)
    }

    /// Hands `take` the rows of the run that starts first, their number, and their last tick.
    #[inline(always)]
    pub fn take_first(&mut self, take: impl FnOnce(&[Word], usize, Tick)) {
        let next = self.next();
        if let Some((span, count)) = self.runs.pop_front_if(|(span, _)| Some(span.from) == next) {
            take(&self.words[self.start..][..count * self.arity], count, span.through);
            self.start += count * self.arity;
            if 2 * self.start >= self.words.len() {
                self.words.drain(..self.start);
                self.start = 0;
            }
        } else if let Some((span, (words, count))) = self.stragglers.pop_first() {
            take(&words, count, span.through);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[Word], Span)> {
        let queued = self.runs.iter().flat_map(|&(span, count)| std::iter::repeat_n(span, count));
        let queued =
            queued.enumerate().map(|(at, span)| (&self.words[self.start + at * self.arity..][..self.arity], span));
        let stragglers = self.stragglers.iter().flat_map(move |(&span, (words, count))| {
            (0..*count).map(move |at| (&words[at * self.arity..][..self.arity], span))
        });
        queued.chain(stragglers)
    }
}
