//! Finds values in JSON text, for `#json`, `#items` and the paths of `#column`.
//!
//! No tree is built. Each step cuts one object or array into the raw text of its values.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::Value;
use crate::budget::MAX_DEPTH;

#[derive(serde::Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// The raw text of the value at a path such as `items[0].price` or `items.0.price`.
pub fn find<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    find_within(json.trim_ascii(), path, MAX_DEPTH)
}

/// What is left of a path after a step that ends where `rest` starts; `None` if no step ends there.
pub fn after_step(rest: &str) -> Option<&str> {
    if rest.starts_with('[') { Some(rest) } else { rest.strip_prefix('.') }
}

fn find_within<'a>(json: &'a str, path: &str, depth: usize) -> Option<&'a str> {
    let go_on = |value: &'a RawValue, rest: &str| match rest {
        "" => Some(value.get()),
        _ => find_within(value.get(), after_step(rest)?, depth.checked_sub(1)?),
    };
    if json.starts_with('[') {
        let (digits, rest) = index(path)?;
        return go_on(elements(json)?.get(digits.parse::<usize>().ok()?)?, rest);
    }
    let entries: BTreeMap<Key<'_>, &RawValue> = serde_json::from_str(json).ok()?;
    // A key may have dots and brackets of its own. Of those that start the path, the longest is the last in order.
    for (Key(key), value) in entries.iter().rev() {
        if let Some(found) = path.strip_prefix(&**key).and_then(|rest| go_on(value, rest)) {
            return Some(found);
        }
    }
    let (digits, rest) = index(path).filter(|_| path.starts_with('['))?;
    go_on(entries.iter().find(|(key, _)| key.0 == digits)?.1, rest)
}

/// The digits of the `7` or `[7]` that starts a path, and what follows.
pub fn index(path: &str) -> Option<(&str, &str)> {
    let (digits, rest) = match path.strip_prefix('[') {
        Some(inside) => inside.split_once(']')?,
        None => path.split_at(path.find(['.', '[']).unwrap_or(path.len())),
    };
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some((digits, rest))
}

fn elements(json: &str) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json).ok()
}

/// The elements of an array; none if the text is something else.
pub fn items(json: &str) -> Vec<Value> {
    elements(json).into_iter().flatten().filter_map(|element| value(element.get())).collect()
}

/// The value that raw JSON text stands for. Booleans, arrays, objects and numbers that no int or float can hold are
/// text, as they are written.
pub fn value(raw: &str) -> Option<Value> {
    let number = match raw.as_bytes().first()? {
        b'n' => return Some(Value::Null),
        b'"' => return serde_json::from_str::<Key<'_>>(raw).ok().map(|Key(text)| Value::from(&*text)),
        b'-' | b'0'..=b'9' if raw.contains(['.', 'e', 'E']) => raw.parse().ok().and_then(Value::float),
        b'-' | b'0'..=b'9' => raw.parse().ok().map(Value::Int),
        _ => None,
    };
    Some(number.unwrap_or_else(|| raw.into()))
}

#[test]
fn a_path_leads_through_keys_and_indexes() {
    let json = r#" {"a": [{"b": 1}, [2.0, "x\n"]], "a.0.b": 3, "by": {"7": null}, "c.d": {"e": [true]}} "#;
    let found = |path| find(json, path).and_then(value).map(|value| value.to_string());
    for (path, printed) in [
        ("a[0].b", "1"),
        ("a.0.b", "3"),
        ("a[1][0]", "2.0"),
        ("a.1.1", r#""x\n""#),
        ("by.7", "null"),
        ("by[7]", "null"),
        ("c.d.e", r#""[true]""#),
        ("c.d.e[0]", "true"),
    ] {
        assert_eq!(found(path).as_deref(), Some(printed), "{path}");
    }
    for path in ["", "a.2", "a.-1", "a.+0", "a[0]b", "a.", "by.7.x", "ab"] {
        assert_eq!(found(path), None, "{path}");
    }
    assert_eq!(find(r#"{"a": 1} x"#, "a"), None);
}
