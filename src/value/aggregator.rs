//! The functions of a set of tuples.

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aggregator {
    Count,
    Sum,
    Min,
    Max,
    Avg,
    Quantile(Fraction),
    Median,
    Stddev,
    /// Gives each of so many tuples, and not one value. The number is at least 1.
    Top(u64),
    Bottom(u64),
}

impl Aggregator {
    pub const NAMES: [&'static str; 10] =
        ["count", "sum", "min", "max", "avg", "quantile", "median", "stddev", "top", "bottom"];

    pub fn name(self) -> &'static str {
        match self {
            Aggregator::Count => "count",
            Aggregator::Sum => "sum",
            Aggregator::Min => "min",
            Aggregator::Max => "max",
            Aggregator::Avg => "avg",
            Aggregator::Quantile(_) => "quantile",
            Aggregator::Median => "median",
            Aggregator::Stddev => "stddev",
            Aggregator::Top(_) => "top",
            Aggregator::Bottom(_) => "bottom",
        }
    }

    pub fn picks_tuples(self) -> bool {
        matches!(self, Aggregator::Top(_) | Aggregator::Bottom(_))
    }

    /// Whether it skips the tuples whose first term is no number.
    pub fn reads_numbers(self) -> bool {
        use Aggregator::*;
        matches!(self, Sum | Avg | Quantile(_) | Median | Stddev)
    }

    /// Whether the solver can judge it over tuples that are still open.
    pub fn suits_solver(self) -> bool {
        use Aggregator::*;
        matches!(self, Count | Sum | Min | Max | Avg)
    }
}

/// An exact decimal from 0 to 1: `digits / 10^decimals`. In floats, 0.07 of 100 is just above 7.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fraction {
    digits: u64,
    decimals: u32,
}

impl Fraction {
    /// The decimal that a number prints as; `None` if it is no number from 0 to 1.
    pub fn new(value: &Value) -> Option<Fraction> {
        let printed = value.as_number().filter(|number| (0.0..=1.0).contains(number))?.to_string();
        let decimals = printed.split_once('.').map_or(0, |(_, decimals)| decimals.len() as u32);
        Some(Fraction { digits: printed.replace('.', "").parse().ok()?, decimals })
    }

    /// The position of the quantile among `count` sorted terms, from 1: this fraction of `count`, rounded up.
    pub fn rank(self, count: u64) -> u64 {
        let Some(one) = 10u128.checked_pow(self.decimals) else { return 1 };
        ((u128::from(self.digits) * u128::from(count)).div_ceil(one) as u64).max(1)
    }
}

impl std::fmt::Display for Fraction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.decimals as usize {
            0 => write!(f, "{}", self.digits),
            width => write!(f, "0.{:0width$}", self.digits),
        }
    }
}

#[test]
fn a_quantile_goes_by_the_written_decimal() {
    let rank = |share: f64, count: u64| Fraction::new(&Value::Float(share)).unwrap().rank(count);
    assert_eq!([rank(0.07, 100), rank(0.071, 100), rank(0.5, 3), rank(0.5, 4)], [7, 8, 2, 2]);
    assert_eq!([rank(0.0, 9), rank(1e-300, 9), rank(1.0, 9), rank(1.0, u64::MAX)], [1, 1, 9, u64::MAX]);
    assert_eq!(Fraction::new(&Value::Float(0.005)).unwrap().to_string(), "0.005");
    assert_eq!(Fraction::new(&Value::Int(95)), None);
}
