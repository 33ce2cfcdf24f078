//! The functions that make one value of a set of tuples.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aggregator {
    Count,
    Sum,
    Min,
    Max,
    Avg,
}

impl Aggregator {
    pub fn name(self) -> &'static str {
        ["count", "sum", "min", "max", "avg"][self as usize]
    }
}
