//! Paths such as `items[0].price`, into the structs, lists and maps of a column.

use arrow_array::Array;
use arrow_schema::{DataType, Fields};

use super::spell::{self, Scalar};
use crate::input::table::header::is_same_name;
use crate::value::json::{after_step, index};

#[derive(Clone, Debug)]
pub struct Path {
    pub column: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Field(String),
    Index(usize),
    Key(String),
}

impl Path {
    /// `None` if no value of a table with these columns can lie at the written path.
    pub fn parse(written: &str, columns: &Fields) -> Option<Path> {
        let (column, steps) = into_fields(written, columns)?;
        Some(Path { column, steps })
    }

    /// The array that has the value for a row of the path's column, and where. `None` if the way there is missing.
    pub fn follow<'a>(&self, mut array: &'a dyn Array, mut row: usize) -> Option<(&'a dyn Array, usize)> {
        for step in &self.steps {
            (array, row) = match (step, spell::scalar(array, row)) {
                (Step::Field(name), Scalar::Struct(fields, row)) => (&**fields.column_by_name(name)?, row),
                (Step::Index(index), Scalar::List(items, mut rows)) => (items, rows.nth(*index)?),
                (Step::Key(key), Scalar::Map(entries, mut rows)) => {
                    let is_key = |&row: &usize| spell::scalar(entries.keys(), row).plain_text() == *key;
                    (&**entries.values(), rows.find(is_key)?)
                }
                _ => return None,
            };
        }
        Some((array, row))
    }
}

/// The places at which the first step of a path may end, since a name may have dots of its own; the last comes first.
fn ends(path: &str) -> impl Iterator<Item = usize> {
    [path.len()].into_iter().chain(path.rmatch_indices(['.', '[']).map(|(end, _)| end))
}

/// As in a header, a field that is spelled exactly so wins.
fn into_fields(path: &str, fields: &Fields) -> Option<(usize, Vec<Step>)> {
    for is_match in [|one: &str, other: &str| one == other, is_same_name] {
        for end in ends(path) {
            if let Some(at) = fields.iter().position(|field| is_match(field.name(), &path[..end]))
                && let Some(steps) = further(&path[end..], fields[at].data_type())
            {
                return Some((at, steps));
            }
        }
    }
    None
}

/// The steps for the `rest` of a path, from a value of this type.
fn further(rest: &str, type_: &DataType) -> Option<Vec<Step>> {
    if rest.is_empty() {
        return Some(Vec::new());
    }
    let path = after_step(rest)?;
    let (step, mut steps) = match type_ {
        DataType::Struct(fields) => {
            into_fields(path, fields).map(|(at, steps)| (Step::Field(fields[at].name().clone()), steps))?
        }
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            let (digits, rest) = index(path)?;
            (Step::Index(digits.parse().ok()?), further(rest, item.data_type())?)
        }
        DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => {
            let (key, rest) = index(path).unwrap_or(path.split_at(path.find(['.', '[']).unwrap_or(path.len())));
            match further(rest, parts.last()?.data_type()) {
                Some(steps) => (Step::Key(key.into()), steps),
                None => (Step::Key(path.into()), Vec::new()),
            }
        }
        _ => return None,
    };
    steps.insert(0, step);
    Some(steps)
}
