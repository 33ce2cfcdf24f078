//! What a program's text says about its costs: how far it reads, whether it needs the solver, and its memory.
//!
//! These are safe bounds: a program may need less than they say, never more.

mod reads;
mod state;

use crate::diagnostic::Place;
use crate::program::{Kind, Program, Reach, RelationId, Rule};

/// What the memory of a run is bounded by. The later cases are worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    /// What the windows hold at one time.
    #[default]
    Window,
    /// The number of distinct values that have been seen.
    Values,
    /// Nothing: it grows with the stream.
    Stream,
}

/// A number of ticks. The later cases are further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Ticks(i128),
    Unbounded,
}

impl Default for Distance {
    fn default() -> Distance {
        Distance::Ticks(0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Blame {
    pub place: Place,
    /// Says what the formula at `place` does.
    pub cause: &'static str,
}

/// The worst of some values, with the first formula that has it. The least value needs no blame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Worst<T> {
    pub value: T,
    pub blame: Option<Blame>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    pub look_back: Worst<Distance>,
    pub look_ahead: Worst<Distance>,
    pub memory: Worst<Memory>,
}

#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// The distances are those of the streams. The memory also covers state.
    pub total: Costs,
    pub streams: Vec<(RelationId, Costs)>,
    /// The rules whose heads the solver decides.
    pub solver_rules: Vec<Place>,
}

impl Memory {
    pub fn name(self) -> &'static str {
        ["window", "values", "stream"][self as usize]
    }
}

impl<T: Ord> Worst<T> {
    fn raise(&mut self, value: T, place: Place, cause: &'static str) {
        if value > self.value {
            *self = Worst { value, blame: Some(Blame { place, cause }) };
        }
    }
}

impl Costs {
    fn read(&mut self, reach: Reach, place: Place) {
        let distance = |ticks: Option<i128>| ticks.map_or(Distance::Unbounded, Distance::Ticks);
        self.look_back.raise(distance(reach.earliest().map(|earliest| -earliest)), place, "reads furthest back");
        self.look_ahead.raise(distance(reach.latest()), place, "reads furthest ahead");
    }
}

pub fn bounds(program: &Program) -> Bounds {
    let streams = program.relation_ids().filter(|&id| program[id].kind == Kind::Stream);
    let mut bounds = Bounds { streams: streams.map(|id| (id, Costs::default())).collect(), ..Bounds::default() };
    let ticks = state::columns_with_ticks(program);
    for rule in &program.rules {
        reads::visit(program, rule, &mut |mut read| {
            if read.memory == Memory::Values && state::has_tick_column(program, read.relation, &ticks) {
                (read.memory, read.cause) = (Memory::Stream, "remembers facts that hold a tick, so each may be new");
            }
            let stream = bounds.streams.binary_search_by_key(&read.relation, |(id, _)| *id).ok();
            for costs in stream.map(|at| &mut bounds.streams[at].1).into_iter().chain([&mut bounds.total]) {
                costs.memory.raise(read.memory, read.place, read.cause);
                stream.inspect(|_| costs.read(read.reach, read.place));
            }
        });
    }
    state::raise_memory(program, &ticks, &mut bounds.total.memory);
    bounds.solver_rules = program.rules.iter().filter(|rule| is_guessed(program, rule)).map(Rule::place).collect();
    bounds.solver_rules.sort_unstable();
    bounds.solver_rules.dedup();
    bounds
}

/// The formula to blame, if the program's memory may grow with the stream.
pub fn grows_with_stream(program: &Program) -> Option<Blame> {
    let memory = bounds(program).total.memory;
    memory.blame.filter(|_| memory.value == Memory::Stream)
}

fn is_guessed(program: &Program, rule: &Rule) -> bool {
    let mut heads = rule.conclusions().into_iter().flat_map(|head| head.atoms());
    rule.effect.shapes_answer() && heads.any(|(atom, ..)| program[atom.relation].guessed)
}
