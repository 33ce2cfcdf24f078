//! The changes of the shown tables, tick by tick.

use std::ops::Range;

use crate::ir::TableId;
use crate::store::Cursor;
use crate::value::Tick;

/// The part of one table's delta that belongs to one tick.
#[derive(Clone, Copy)]
pub struct Part {
    pub tick: Tick,
    pub table: TableId,
    pub start: Cursor,
    pub end: Cursor,
}

#[derive(Clone, Default)]
pub struct Shown {
    pub parts: Vec<Part>,
    /// The parts of the tick that is being told.
    current: Range<usize>,
}

impl Shown {
    pub fn clear(&mut self) {
        self.parts.clear();
        self.current = 0..0;
    }

    /// Goes on to the next tick that has a part. The parts must be in the order of their ticks.
    #[inline]
    pub fn next_tick(&mut self) -> Option<Tick> {
        let rest = &self.parts[self.current.end..];
        let tick = rest.first()?.tick;
        self.current = self.current.end..self.current.end + rest.iter().take_while(|part| part.tick == tick).count();
        Some(tick)
    }

    #[inline]
    pub fn current(&self) -> &[Part] {
        &self.parts[self.current.clone()]
    }
}
