//! The exact sum of some numbers and of their squares, from which a standard deviation follows without cancellation.

use num_bigint::{BigInt, Sign};

use crate::value::Value;

/// The squares of 2^32 ints below this add up to what an `i128` holds.
const SMALL: u64 = 1 << 46;

#[derive(Clone, Default)]
pub struct Moments {
    count: i64,
    /// Of the small ints.
    sum: i128,
    squares: i128,
    others: Scaled,
}

/// The sum is `sum · 2^exponent`, and that of the squares `squares · 4^exponent`.
#[derive(Clone, Default)]
struct Scaled {
    count: i64,
    sum: BigInt,
    squares: BigInt,
    /// At most 0.
    exponent: i32,
}

/// A float as `mantissa · 2^exponent`, with an odd mantissa unless it is zero.
fn decompose(float: f64) -> (i64, i32) {
    if float == 0.0 {
        return (0, 0);
    }
    let (biased, fraction) = ((float.to_bits() >> 52 & 0x7ff) as i32, (float.to_bits() & ((1 << 52) - 1)) as i64);
    let (mantissa, exponent) = if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
    let zeros = mantissa.trailing_zeros();
    ((mantissa >> zeros) * float.signum() as i64, exponent + zeros as i32)
}

impl Scaled {
    fn change(&mut self, mantissa: i64, exponent: i32, change: i64) {
        if exponent < self.exponent {
            self.sum <<= self.exponent - exponent;
            self.squares <<= 2 * (self.exponent - exponent);
            self.exponent = exponent;
        }
        let (shift, signed) = (exponent - self.exponent, i128::from(mantissa) * i128::from(change));
        self.sum += BigInt::from(signed) << shift;
        self.squares += BigInt::from(signed * i128::from(mantissa)) << (2 * shift);
        self.count += change;
        if self.count == 0 {
            self.exponent = 0;
        }
    }
}

impl Moments {
    /// Adds a term (`change` 1) or takes it out (-1). What is no number is skipped.
    pub fn change(&mut self, term: &Value, change: i64) {
        match *term {
            Value::Int(int) if int.unsigned_abs() < SMALL => {
                self.sum += i128::from(int * change);
                self.squares += i128::from(int * change) * i128::from(int);
            }
            Value::Int(int) => self.others.change(int, 0, change),
            Value::Float(float) => {
                let (mantissa, exponent) = decompose(float);
                self.others.change(mantissa, exponent, change);
            }
            _ => return,
        }
        self.count += change;
    }

    /// The standard deviation of a sample. Fewer than two terms have none.
    pub fn deviation(&self) -> Option<Value> {
        if self.count < 2 {
            return None;
        }
        let pairs = self.count as f64 * (self.count - 1) as f64;
        // The variance is (n·Σx² - (Σx)²) / (n·(n-1)).
        if self.others.count == 0
            && let Some(scaled) = self.squares.checked_mul(self.count.into())
        {
            return Value::float(((scaled - self.sum * self.sum) as f64 / pairs).sqrt());
        }
        let scale = -self.others.exponent;
        let sum = &self.others.sum + (BigInt::from(self.sum) << scale);
        let squares = &self.others.squares + (BigInt::from(self.squares) << (2 * scale));
        let spread: BigInt = squares * self.count - &sum * &sum;
        debug_assert!(spread.sign() != Sign::Minus);

        // An even number of low bits is dropped, so that the root of the rest needs only a power of two.
        let halved = (spread.bits().saturating_sub(100) / 2) as i32;
        let leading = u128::try_from(spread >> (2 * halved)).expect("it has at most 101 bits");
        let exponent = halved - scale;
        let root = (leading as f64 / pairs).sqrt();
        Value::float(root * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deviation(added: &[Value], removed: &[Value]) -> Option<f64> {
        let mut moments = Moments::default();
        for term in added.iter().chain(removed) {
            moments.change(term, 1);
        }
        for term in removed {
            moments.change(term, -1);
        }
        moments.deviation().and_then(|value| value.as_number())
    }

    #[test]
    fn a_deviation_is_right_at_any_size_whatever_has_left() {
        let floats = |list: [f64; 3]| list.map(Value::Float);
        assert_eq!(deviation(&[1, 3, 5].map(Value::Int), &[]), Some(2.0));
        assert_eq!(deviation(&[i64::MAX, i64::MAX - 1, i64::MAX - 2].map(Value::Int), &[]), Some(1.0));
        assert_eq!(deviation(&floats([1e9 + 0.5, 1e9 + 1.0, 1e9 + 1.5]), &floats([1e300, 1e-300, -7.1])), Some(0.5));
        assert_eq!(deviation(&[Value::Int(1), Value::Float(1.5), Value::Int(2), "x".into()], &[]), Some(0.5));
        assert_eq!(deviation(&floats([0.1; 3]), &floats([0.7; 3])), Some(0.0));
        assert_eq!(deviation(&[Value::Int(1)], &[]), None);
        for size in [1e300, 1e-300] {
            let found = deviation(&floats([-size, 0.0, size]), &[]).unwrap();
            assert!((found / size - 1.0).abs() < 1e-14, "{found}");
        }
    }
}
