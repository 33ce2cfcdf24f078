//! Compiles regexes, and keeps them for their next use.
//!
//! Patterns may come from the data, so the cache is bounded by its bytes. It drops entries at random: a join runs through
//! its patterns in a cycle, where dropping the oldest would miss every time.

use std::cell::RefCell;
use std::error::Error;

use indexmap::IndexMap;
use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};

/// For one automaton. `\w` takes about 50 KiB, and a counted class that much for each repeat.
const MAX_AUTOMATON_BYTES: usize = 64 << 20;
const MAX_CACHE_BYTES: usize = 256 << 20;

thread_local!(static PATTERNS: RefCell<Patterns> = RefCell::new(Patterns::new(MAX_CACHE_BYTES)));

pub fn check(pattern: &str) -> Result<(), String> {
    PATTERNS.with_borrow_mut(|patterns| patterns.search(pattern, |_, _| ()))
}

pub fn compile(pattern: &str) -> Result<Regex, String> {
    let config = Regex::config().nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
    Regex::builder().configure(config).build(pattern).map_err(|error| {
        if error.size_limit().is_some() {
            let most = MAX_AUTOMATON_BYTES >> 20;
            return format!(
                "this regex would take more than {most} MiB; lower its counts, or write `[a-zA-Z0-9_]` for `\\w`"
            );
        }
        let explanation = error.source().unwrap_or(&error).to_string();
        let cause = explanation.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("this is not a regex: {cause}")
    })
}

pub fn matches(text: &str, pattern: &str) -> bool {
    let input = Input::new(text).earliest(true);
    let search = |regex: &Regex, scratch: &mut Cache| regex.search_half_with(scratch, &input).is_some();
    PATTERNS.with_borrow_mut(|patterns| patterns.search(pattern, search)).unwrap_or(false)
}

/// The first group of the first match, or all of it if the pattern has no group.
pub fn extract<'a>(text: &'a str, pattern: &str) -> Option<&'a str> {
    let search = |regex: &Regex, scratch: &mut Cache| {
        let group = usize::from(regex.captures_len() > 1);
        // The start and the end of the match, and then those of its first group.
        let mut slots = [None; 4];
        regex.search_slots_with(scratch, &Input::new(text), &mut slots[..2 * group + 2])?;
        text.get(slots[2 * group]?.get()..slots[2 * group + 1]?.get())
    };
    PATTERNS.with_borrow_mut(|patterns| patterns.search(pattern, search)).ok()?
}

struct Patterns {
    entries: IndexMap<Box<str>, Entry, foldhash::fast::RandomState>,
    bytes: usize,
    max_bytes: usize,
    random: fastrand::Rng,
}

struct Entry {
    compiled: Result<(Regex, Box<Cache>), String>,
    /// Without the scratch space, which grows as the regex is used.
    fixed_bytes: usize,
    scratch_bytes: usize,
}

impl Patterns {
    fn new(max_bytes: usize) -> Patterns {
        Patterns { entries: IndexMap::default(), bytes: 0, max_bytes, random: fastrand::Rng::with_seed(0) }
    }

    fn search<T>(&mut self, pattern: &str, search: impl FnOnce(&Regex, &mut Cache) -> T) -> Result<T, String> {
        // The last entry stays whatever its size, or one large pattern would be compiled for each row.
        while self.bytes > self.max_bytes && self.entries.len() > 1 {
            if let Some((_, dropped)) = self.entries.swap_remove_index(self.random.usize(..self.entries.len())) {
                self.bytes -= dropped.fixed_bytes + dropped.scratch_bytes;
            }
        }
        let position = self.entries.get_index_of(pattern).unwrap_or_else(|| {
            let entry = Entry::new(pattern);
            self.bytes += entry.fixed_bytes;
            self.entries.insert_full(pattern.into(), entry).0
        });
        let entry = &mut self.entries[position];
        let (regex, scratch) = entry.compiled.as_mut().map_err(|flaw| flaw.clone())?;
        let found = search(regex, scratch);
        self.bytes -= entry.scratch_bytes;
        entry.scratch_bytes = scratch.memory_usage();
        self.bytes += entry.scratch_bytes;
        Ok(found)
    }
}

impl Entry {
    fn new(pattern: &str) -> Entry {
        /// The structures of a regex that its `memory_usage` leaves out.
        const OVERHEAD_BYTES: usize = 8 << 10;
        let mut fixed_bytes = OVERHEAD_BYTES + pattern.len();
        let compiled = compile(pattern).map(|regex| {
            fixed_bytes += regex.memory_usage();
            let scratch = Box::new(regex.create_cache());
            (regex, scratch)
        });
        Entry { compiled, fixed_bytes, scratch_bytes: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_keeps_most_patterns_and_stays_within_its_bytes() {
        let mut patterns = Patterns::new(1 << 20);
        for number in (0..200).cycle().take(400) {
            let is_match = |regex: &Regex, _: &mut Cache| regex.is_match("n7");
            assert_eq!(patterns.search(&format!("^n{number}$"), is_match), Ok(number == 7));
            assert!(patterns.bytes < (1 << 20) + (64 << 10));
        }
        assert!((40..200).contains(&patterns.entries.len()), "{}", patterns.entries.len());
    }

    #[test]
    fn a_counted_class_is_within_the_limit() {
        assert_eq!(extract("host=né.example!", r"=([\w.-]{1,253})"), Some("né.example"));
        assert_eq!(extract("ab", "a(x)?"), None);
        assert_eq!(extract("ab", "b+"), Some("b"));
        assert_eq!(check("("), Err("this is not a regex: unclosed group".into()));
    }
}
