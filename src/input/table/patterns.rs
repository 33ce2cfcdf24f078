//! The regexes of declarations, compiled once for all inputs.

use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashMap;
use regex::Regex;

use super::backtrack::Backtracker;

#[derive(Default)]
pub struct Patterns(Mutex<HashMap<Arc<str>, Option<Pattern>>>);

#[derive(Clone)]
pub struct Pattern {
    /// Each clone has scratch space of its own.
    regex: Regex,
    backtracker: Option<Arc<Backtracker>>,
}

impl Patterns {
    /// `None` if it is no regex, or a very large one.
    pub fn get(&self, pattern: &Arc<str>) -> Option<Pattern> {
        let compile =
            || Some(Pattern { regex: Regex::new(pattern).ok()?, backtracker: Backtracker::new(pattern).map(Arc::new) });
        let mut compiled = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        compiled.entry(pattern.clone()).or_insert_with(compile).clone()
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The first group of the first match, or all of it if there is no group.
    pub fn extract<'a>(&self, text: &'a str) -> Option<&'a str> {
        if let Some(Ok(found)) = self.backtracker.as_ref().map(|backtracker| backtracker.find(text)) {
            let [part] = found?;
            return Some(&text[part.range()?]);
        }
        let groups = self.regex.captures(text)?;
        Some(groups.get(usize::from(groups.len() > 1))?.as_str())
    }
}
