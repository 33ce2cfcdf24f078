//! Finds the tick from which a monotone test of the evaluation tick holds, by bisection.

use std::cmp::Ordering;

use crate::ir::FOREVER;
use crate::value::{Comparison, Operator, Tick, Value};

/// Like a number of the language, but wide enough for ticks at which no rule would ever be evaluated.
#[derive(Clone, Copy)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn of(value: &Value) -> Option<Number> {
        match *value {
            Value::Int(int) => Some(Number::Int(int.into())),
            Value::Float(float) => Some(Number::Float(float)),
            _ => None,
        }
    }

    fn as_float(self) -> f64 {
        match self {
            Number::Int(int) => int as f64,
            Number::Float(float) => float,
        }
    }

    fn apply(self, operator: Operator, other: Number) -> Number {
        let (Number::Int(left), Number::Int(right)) = (self, other) else {
            return Number::Float(operator.on_floats(self.as_float(), other.as_float()));
        };
        Number::Int(match operator {
            Operator::Add => left.saturating_add(right),
            Operator::Subtract => left.saturating_sub(right),
            Operator::Multiply => left.saturating_mul(right),
            Operator::Divide => left / right,
            _ => unreachable!("the other operators are not monotone"),
        })
    }

    fn compare(self, other: Number) -> Ordering {
        match (self, other) {
            (Number::Int(one), Number::Int(other)) => one.cmp(&other),
            (Number::Float(one), Number::Float(other)) => (one + 0.0).total_cmp(&(other + 0.0)),
            // Converting the int could round it, so a tie is settled among integers.
            (Number::Int(int), Number::Float(float)) => {
                (int as f64).total_cmp(&(float + 0.0)).then_with(|| int.cmp(&(float as i128)))
            }
            (Number::Float(_), Number::Int(_)) => other.compare(self).reverse(),
        }
    }
}

/// See [`crate::ir::Expr::Onset`]. A test that holds at all ticks gives `-FOREVER`.
pub fn onset(operations: &[(Operator, Number)], comparison: Comparison, bound: Number) -> Tick {
    let outcome = |tick: Tick| {
        operations.iter().fold(Number::Int(tick.into()), |number, &(operator, operand)| number.apply(operator, operand))
    };
    // The test fails at `before` and holds at `from`, unless these are the ends of time.
    let (mut before, mut from) = (-FOREVER - 1, FOREVER);
    let mut try_tick = |tick: Option<Tick>| {
        let tick = tick.unwrap_or(before + (from.abs_diff(before) / 2) as Tick);
        if before < tick && tick < from {
            if comparison.accepts(outcome(tick).compare(bound)) {
                from = tick;
            } else {
                before = tick;
            }
        }
        (before + 1 == from).then_some(from)
    };
    // Most tests only add and subtract, so that the onset is next to this distance, or to its negative.
    let distance = match bound.apply(Operator::Subtract, outcome(0)) {
        Number::Int(int) => int.clamp((-FOREVER).into(), FOREVER.into()) as Tick,
        Number::Float(float) => (float as Tick).clamp(-FOREVER, FOREVER),
    };
    let guess =
        if matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual) { distance } else { -distance };
    let guesses = [guess, guess + 1, guess - 1].into_iter().map(Some);
    guesses.chain(std::iter::repeat(None)).find_map(&mut try_tick).expect("bisection ends")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_first_tick_that_passes() {
        let (int, float) = (Number::Int, Number::Float);
        // now - 10 > 5, now - 10 >= 5.5, 7 - now <= 0, and (now - 10) / 4 >= 3.
        assert_eq!(onset(&[(Operator::Subtract, int(10))], Comparison::Greater, int(5)), 16);
        assert_eq!(onset(&[(Operator::Subtract, int(10))], Comparison::GreaterOrEqual, float(5.5)), 16);
        let negated = [(Operator::Multiply, int(-1)), (Operator::Add, int(7))];
        assert_eq!(onset(&negated, Comparison::LessOrEqual, int(0)), 7);
        let divided = [(Operator::Subtract, int(10)), (Operator::Divide, int(4))];
        assert_eq!(onset(&divided, Comparison::GreaterOrEqual, int(3)), 22);
        assert_eq!(onset(&[], Comparison::Greater, float(1e300)), FOREVER);
        assert_eq!(onset(&[], Comparison::Greater, int(i64::MIN.into())), -FOREVER);
    }
}
