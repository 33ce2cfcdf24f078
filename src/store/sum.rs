//! Exact sums, to which terms can be added and from which they can be taken again without drift.

use smallvec::SmallVec;

use crate::value::{Computed, Fault, Value};

/// Floats of this size or more are summed apart, scaled down by `SCALE`, so that no partial sum is infinite.
const HUGE: f64 = 1e280;
const SCALE: f64 = 18_446_744_073_709_551_616.0;

/// Floats that do not overlap in their digits, ascending in size, whose exact sum is the number meant (Shewchuk).
#[derive(Clone, Default)]
struct Expansion(SmallVec<[f64; 3]>);

impl Expansion {
    fn add(&mut self, mut carry: f64) {
        self.0.retain(|part| {
            let (large, small) = if carry.abs() < part.abs() { (*part, carry) } else { (carry, *part) };
            carry = large + small;
            *part = small - (carry - large);
            *part != 0.0
        });
        if carry != 0.0 {
            self.0.push(carry);
        }
    }

    /// The nearest float, with ties to even.
    fn rounded(&self) -> f64 {
        let mut parts = self.0.iter().rev();
        let mut total = parts.next().copied().unwrap_or(0.0);
        while let Some(&part) = parts.next() {
            let sum = total + part;
            let lost = part - (sum - total);
            total = sum;
            if lost != 0.0 {
                // What looks like a tie is none if the parts below push the same way.
                let pushed = total + 2.0 * lost;
                let is_pushed =
                    parts.next().is_some_and(|next| (*next < 0.0) == (lost < 0.0)) && pushed - total == 2.0 * lost;
                return if is_pushed { pushed } else { total };
            }
        }
        total
    }
}

#[derive(Clone, Default)]
pub struct Total {
    ints: i128,
    small: Expansion,
    huge: Expansion,
    numbers: i64,
    floats: i64,
}

impl Total {
    /// Adds a term (`change` 1) or takes it out (-1). What is no number is skipped.
    #[inline]
    pub fn change(&mut self, term: &Value, change: i64) {
        match *term {
            Value::Int(int) => self.ints += i128::from(int) * i128::from(change),
            Value::Float(float) => {
                self.floats += change;
                if float.abs() < HUGE {
                    self.small.add(float * change as f64)
                } else {
                    self.huge.add(float * change as f64 / SCALE)
                }
            }
            _ => return,
        }
        self.numbers += change;
    }

    /// Adds `count` ints whose sum is `sum`, or takes them out if both are negated.
    #[inline]
    pub fn change_ints(&mut self, sum: i128, count: i64) {
        self.ints += sum;
        self.numbers += count;
    }

    pub fn sum(&self) -> Computed {
        if self.floats == 0 {
            return i64::try_from(self.ints).map(|int| Some(Value::Int(int))).map_err(|_| Fault::Overflow);
        }
        Ok(Value::float(self.divided_by(1.0)))
    }

    pub fn average(&self) -> Option<Value> {
        Value::float(self.divided_by(self.numbers as f64))
    }

    fn divided_by(&self, divisor: f64) -> f64 {
        let (mut all, mut ints) = (self.small.clone(), self.ints);
        while ints != 0 {
            all.add(ints as f64);
            ints -= ints as f64 as i128;
        }
        if self.huge.0.is_empty() {
            return all.rounded() / divisor;
        }
        let mut scaled = self.huge.clone();
        for part in &all.0 {
            scaled.add(part / SCALE);
        }
        scaled.rounded() / divisor * SCALE
    }

    /// Equal for totals that behave alike; with `counted`, also in their average.
    pub fn key(&self, counted: bool) -> impl std::hash::Hash + Ord + use<> {
        let bits = |expansion: &Expansion| expansion.0.iter().map(|part| part.to_bits()).collect::<Vec<_>>();
        (self.ints, bits(&self.small), bits(&self.huge), self.floats > 0, if counted { self.numbers } else { 0 })
    }
}
