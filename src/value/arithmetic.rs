//! The binary operators and the comparisons.

use std::cmp::Ordering;

use super::{Computed, Fault, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Operator::Add => "+",
            Operator::Subtract => "-",
            Operator::Multiply => "*",
            Operator::Divide => "/",
            Operator::Remainder => "\\",
            Operator::Power => "**",
        }
    }

    pub fn apply(self, left: &Value, right: &Value) -> Computed {
        if let (Value::Int(a), Value::Int(b)) = (left, right) {
            return Ok(self.on_ints(*a, *b)?.map(Value::Int));
        }
        Ok(left.as_number().zip(right.as_number()).and_then(|(a, b)| Value::float(self.on_floats(a, b))))
    }

    #[inline]
    pub fn on_ints(self, a: i64, b: i64) -> Result<Option<i64>, Fault> {
        let result = match self {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Multiply => a.checked_mul(b),
            Operator::Divide | Operator::Remainder if b == 0 => return Ok(None),
            Operator::Divide => a.checked_div(b),
            Operator::Remainder => Some(a.wrapping_rem(b)),
            Operator::Power if b < 0 => return Ok(None),
            // Past 64 only the bases -1, 0 and 1 fit, and for those only the parity counts.
            Operator::Power => a.checked_pow(b.min(64 + b % 2) as u32),
        };
        result.map(Some).ok_or(Fault::Overflow)
    }

    /// Infinite or NaN where there is no result.
    #[inline]
    pub fn on_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide => a / b,
            Operator::Remainder => a % b,
            Operator::Power => a.powf(b),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn symbol(self) -> &'static str {
        match self {
            Comparison::Equal => "=",
            Comparison::NotEqual => "!=",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
        }
    }

    /// The comparison that says the same with its sides swapped.
    pub fn flipped(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
            symmetric => symmetric,
        }
    }

    pub fn tests_identity(self) -> bool {
        matches!(self, Comparison::Equal | Comparison::NotEqual)
    }

    #[inline(always)]
    pub fn accepts(self, ordering: Ordering) -> bool {
        // A bit each for less, equal and greater, so that there is no branch to mispredict.
        const ACCEPTED: [u8; 6] = [0b010, 0b101, 0b001, 0b011, 0b100, 0b110];
        ACCEPTED[self as usize] >> (ordering as i8 + 1) & 1 == 1
    }

    pub fn holds(self, left: &Value, right: &Value) -> bool {
        if self.tests_identity() {
            return (left == right) == (self == Comparison::Equal);
        }
        left.compare(right).is_some_and(|ordering| self.accepts(ordering))
    }
}
