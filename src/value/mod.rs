//! Values, their two orders and their printed form.
//!
//! This is the owned form that the front end, the readers and the API use. The engine packs a value into one word.

mod address;
mod aggregator;
mod arithmetic;
mod clock;
pub mod dates;
mod function;
pub mod json;
mod print;
pub mod wire;

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

pub use address::{Address, AddressBlock};
pub use aggregator::{Aggregator, Fraction};
pub use arithmetic::{Comparison, Operator};
pub use clock::{CalendarUnit, Clock};
pub use function::{Function, substring};
pub use print::{Unquoted, is_bare_text, write_text};

use crate::budget::{MAX_DEPTH, MAX_ROW_BYTES};

/// A tick as it stands after `@`: a time if there is a clock and the calendar reaches that far.
pub fn show_tick(tick: Tick, clock: Option<&Clock>) -> String {
    clock.and_then(|clock| clock.format(tick)).unwrap_or_else(|| tick.to_string())
}

/// A point on the timeline.
pub type Tick = i64;

/// Ticks lie between `-MAX_TICK` and `MAX_TICK`.
pub const MAX_TICK: Tick = 1 << 62;
/// The tick of facts that hold at all times. It puts them before all others.
pub const BACKGROUND: Tick = Tick::MIN;

/// A value in a column of a fact.
///
/// `==` is identity, so `1` and `1.0` differ. The order is the one that sorted output uses: null, numbers, text,
/// compounds. `Display` prints the value as a program would write it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A missing cell.
    Null,
    /// A 64-bit integer.
    Int(i64),
    /// A finite number that is not `-0.0`; [`Value::float`] sees to that.
    Float(f64),
    /// A name or quoted text.
    Text(Arc<str>),
    /// `f(a, 1)` or `(a, 1)`.
    Compound(Arc<Compound>),
}

/// A name, empty for a tuple, with arguments.
#[derive(Debug)]
pub struct Compound {
    name: Arc<str>,
    arguments: Box<[Value]>,
    // Arguments are shared, so a walk over them could take exponential time. These three spare it.
    hash: u64,
    depth: usize,
    size: usize,
}

/// Why a computation stops the run. A term that merely has no result is not a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Fault {
    Overflow,
    TooDeep,
    TooLarge,
}

/// The outcome of a computation: a value, no result, or a fault.
pub type Computed = Result<Option<Value>, Fault>;

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Fault::Overflow => f.write_str("integer overflow: the result does not fit in 64 bits"),
            Fault::TooDeep => write!(f, "a term is nested more than {MAX_DEPTH} levels deep"),
            Fault::TooLarge => write!(f, "a value is larger than {} MiB", MAX_ROW_BYTES >> 20),
        }
    }
}

impl Compound {
    /// The name, which is empty for a tuple.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments.
    pub fn arguments(&self) -> &[Value] {
        &self.arguments
    }
}

impl Value {
    /// The float `number`, or `None` if it is infinite or not a number.
    pub fn float(number: f64) -> Option<Value> {
        number.is_finite().then_some(Value::Float(number + 0.0))
    }

    pub(crate) fn compound(name: Arc<str>, arguments: Vec<Value>) -> Result<Value, Fault> {
        let depth = 1 + arguments.iter().map(Value::depth).max().unwrap_or(0);
        let size = name.len() + 2 + arguments.iter().map(Value::size).sum::<usize>();
        if depth > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        if size > MAX_ROW_BYTES {
            return Err(Fault::TooLarge);
        }
        let hash = foldhash::fast::FixedState::default().hash_one((&name, &arguments));
        Ok(Value::Compound(Arc::new(Compound { name, arguments: arguments.into(), hash, depth, size })))
    }

    fn depth(&self) -> usize {
        if let Value::Compound(compound) = self { compound.depth } else { 0 }
    }

    /// Roughly how many bytes the value takes when printed.
    pub(crate) fn size(&self) -> usize {
        match self {
            Value::Text(text) => text.len() + 1,
            Value::Compound(compound) => compound.size,
            _ => 2,
        }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Value::Int(int) = self { Some(*int) } else { None }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_number(&self) -> Option<f64> {
        match *self {
            Value::Int(int) => Some(int as f64),
            Value::Float(float) => Some(float),
            _ => None,
        }
    }

    /// The order of `<`: `None` across kinds and with null, and `1` ties with `1.0`.
    pub(crate) fn compare(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
            (Value::Int(a), Value::Float(b)) => Some(compare_exactly(*a, *b)),
            (Value::Float(a), Value::Int(b)) => Some(compare_exactly(*b, *a).reverse()),
            (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            (Value::Compound(a), Value::Compound(b)) => {
                Some((a.arguments.len(), &a.name, &a.arguments).cmp(&(b.arguments.len(), &b.name, &b.arguments)))
            }
            _ => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Value::Null => 0,
            Value::Int(_) => 1,
            Value::Float(_) => 2,
            Value::Text(_) => 3,
            Value::Compound(_) => 4,
        }
    }
}

/// Converting the int to a float could round it, so a tie is settled among integers.
fn compare_exactly(int: i64, float: f64) -> Ordering {
    (int as f64).total_cmp(&float).then_with(|| i128::from(int).cmp(&(float as i128)))
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
            (Value::Text(a), Value::Text(b)) => a == b,
            (Value::Compound(a), Value::Compound(b)) => {
                Arc::ptr_eq(a, b) || (a.hash == b.hash && a.name == b.name && a.arguments == b.arguments)
            }
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => state.write_u8(0),
            Value::Int(int) => int.hash(state),
            Value::Float(float) => float.to_bits().hash(state),
            Value::Text(text) => text.hash(state),
            Value::Compound(compound) => compound.hash.hash(state),
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Value) -> Ordering {
        self.compare(other).unwrap_or(Ordering::Equal).then_with(|| self.rank().cmp(&other.rank()))
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Value {
        Value::Int(int)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.into())
    }
}
