//! Cuts a line of JSON Lines into the cells of the wanted keys.
//!
//! No tree is built. Values are taken as raw text, so numbers keep their digits and the rest costs only a scan.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use serde::de::{Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::header::is_same_name;
use super::record::{Cut, Form, Span, unpadded};
use crate::value::json;

/// Fills `cut` with one cell for each of `paths`, or with none for a blank line.
pub fn cut(line: &str, paths: &[String], cut: &mut Cut) {
    cut.start(true);
    cut.bytes = line.len();
    let line = unpadded(line);
    if line.is_empty() {
        return;
    }
    let read = |line: &str, cut: &mut Cut| {
        cut.spans.clear();
        cut.spans.resize(paths.len(), Span::MISSING);
        let mut matches = smallvec::smallvec![Match::None; paths.len()];
        Object { paths, within: "", matches: &mut matches, cut }.read(line)?;
        Ok(matches.iter().position(|found| matches!(found, Match::Twice(_))))
    };
    match read(line, cut).or_else(|error: serde_json::Error| read(&with_null_for_nan(line), cut).map_err(|_| error)) {
        Ok(twice) => cut.flaw = twice.map(|twice| format!("the key `{}` appears twice", paths[twice])),
        Err(error) => {
            let cause = error.to_string().replace(" at line 1 column ", " at byte ");
            let cause = if error.is_eof() { format!("it is cut off ({cause})") } else { cause };
            cut.flaw = Some(format!("this line is not a JSON object: {cause}, in {}", crate::input::quoted(line)));
        }
    }
}

/// The start of `path`, if it leads into the object at `key` of the object at `within`.
pub fn path_into<'a>(path: &'a str, within: &str, key: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(within)?;
    let (dot, _) = rest.match_indices('.').find(|&(dot, _)| is_same_name(&rest[..dot], key))?;
    Some(&path[..within.len() + dot + 1])
}

/// The rest of `path`, if it goes on with an index into the value at `key` of the object at `within`. In an object, digits
/// after a dot are a key like any other.
pub fn path_from_index<'a>(path: &'a str, within: &str, key: &str, is_array: bool) -> Option<&'a str> {
    let rest = path.strip_prefix(within)?;
    let mut steps = rest.match_indices(['.', '[']).filter(|&(_, mark)| is_array || mark == "[");
    let (end, _) = steps.find(|&(end, _)| is_same_name(&rest[..end], key))?;
    json::after_step(&rest[end..])
}

/// `NaN` is not JSON, but Python writes it for a missing number.
fn with_null_for_nan(line: &str) -> String {
    let (mut mended, mut is_in_string, mut is_escaped) = (String::new(), false, false);
    for character in line.chars() {
        mended.push(character);
        is_in_string ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        if !is_in_string && mended.ends_with("NaN") {
            mended.replace_range(mended.len() - 3.., "null");
        }
    }
    mended
}

#[derive(Clone, Copy)]
enum Match {
    None,
    Once(Fit),
    Twice(Fit),
}

/// How well a key matches a path. As in a header, one that is spelled exactly so wins, and then the outermost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_exact: bool,
    /// How much of the path leads to the object or array that has it.
    depth: Reverse<usize>,
}

struct Object<'a> {
    paths: &'a [String],
    /// The start of the paths that lead to this object.
    within: &'a str,
    matches: &'a mut smallvec::SmallVec<[Match; 16]>,
    cut: &'a mut Cut,
}

#[derive(serde::Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl Object<'_> {
    fn read(self, text: &str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.deserialize_map(self)?;
        parser.end()
    }

    fn entry(&mut self, key: &str, value: &str) -> serde_json::Result<()> {
        let (mut deeper, is_object, is_array) = (None, value.starts_with('{'), value.starts_with('['));
        for (index, path) in self.paths.iter().enumerate() {
            let Some(rest) = path.strip_prefix(self.within) else { continue };
            if is_same_name(rest, key) {
                self.take(index, Fit { is_exact: rest == key, depth: Reverse(self.within.len()) }, value)?;
            } else if (is_array || is_object)
                && let Some(further) = path_from_index(path, self.within, key, is_array)
            {
                if let Some(found) = json::find(value, further) {
                    let fit = Fit { is_exact: rest.starts_with(key), depth: Reverse(path.len() - further.len()) };
                    self.take(index, fit, found)?;
                }
            } else if is_object {
                deeper = path_into(path, self.within, key).or(deeper);
            }
        }
        match deeper {
            Some(within) => Object { paths: self.paths, within, matches: self.matches, cut: self.cut }.read(value),
            None => Ok(()),
        }
    }

    fn take(&mut self, index: usize, fit: Fit, value: &str) -> serde_json::Result<()> {
        self.matches[index] = match self.matches[index] {
            Match::Once(best) | Match::Twice(best) if best > fit => return Ok(()),
            Match::Once(best) | Match::Twice(best) if best == fit => Match::Twice(fit),
            _ => Match::Once(fit),
        };
        self.cut.spans[index] = match value.as_bytes() {
            b"null" => Span::EMPTY,
            [b'"', inside @ .., _] if !inside.contains(&b'\\') => self.cut.copy(&value[1..value.len() - 1], Form::Text),
            [b'"', ..] => self.cut.copy(&serde_json::from_str::<String>(value)?, Form::Text),
            [b'{' | b'[', ..] => self.cut.copy(value, Form::Text),
            _ => self.cut.copy(value, Form::Bare),
        };
        Ok(())
    }
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<(), Map::Error> {
        while let Some((Borrowed(key), value)) = map.next_entry::<Borrowed<'_>, &RawValue>()? {
            self.entry(&key, value.get()).map_err(Map::Error::custom)?;
        }
        Ok(())
    }
}
