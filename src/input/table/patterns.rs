//! The regexes of declarations, compiled once for all inputs.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashMap;
use regex::{CaptureLocations, Regex};

#[derive(Default)]
pub struct Patterns(Mutex<HashMap<Arc<str>, Option<Regex>>>);

#[derive(Clone)]
pub struct Pattern {
    regex: Regex,
    groups: RefCell<CaptureLocations>,
}

impl Patterns {
    /// `None` if it is no regex, or a very large one.
    pub fn get(&self, pattern: &Arc<str>) -> Option<Pattern> {
        let mut compiled = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let regex = compiled.entry(pattern.clone()).or_insert_with(|| Regex::new(pattern).ok()).clone()?;
        Some(Pattern { groups: RefCell::new(regex.capture_locations()), regex })
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The first group of the first match, or all of it if there is no group.
    pub fn extract<'a>(&self, text: &'a str) -> Option<&'a str> {
        let groups = &mut *self.groups.borrow_mut();
        self.regex.captures_read(groups, text)?;
        let (start, end) = groups.get(usize::from(groups.len() > 1))?;
        Some(&text[start..end])
    }
}
