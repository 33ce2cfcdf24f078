//! A reasoner whose program is spread over workers. Its own engine is then the last stage, so that all that can be asked
//! of a tick's results is answered as ever.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::{Compiled, Error, Reasoner};
use crate::block::{Block, Label, Run};
use crate::budget::Budget;
use crate::diagnostic::Place;
use crate::engine::Engine;
use crate::ir::{self, RelationId, Work};
use crate::machine;
use crate::store::Word;
use crate::value::Tick;
use crate::workers::{Crew, Team};

/// One thread hands out the rows of a stream, and could not keep more workers busy.
const MOST_FOR_STREAMS: usize = 8;

/// A compiled program, cut into stages.
#[derive(Clone)]
pub struct Spread {
    compiled: Compiled,
    stages: Arc<ir::Spread>,
}

/// The workers of a reasoner, if it has any.
#[derive(Default)]
pub struct Workers {
    pub team: Option<Box<Team>>,
    may_lag: bool,
}

impl Clone for Workers {
    fn clone(&self) -> Workers {
        assert!(self.team.is_none(), "a reasoner with workers cannot be copied");
        Workers::default()
    }
}

impl Spread {
    /// `None` if all of the program needs one worker. It must not have been compiled to explore other answers.
    pub fn new(compiled: &Compiled) -> Option<Spread> {
        Some(Spread { compiled: compiled.clone(), stages: Arc::new(ir::Spread::of(&compiled.tables)?) })
    }

    /// The stages and the number of workers, if several pay on a machine with so many cores.
    pub fn if_worthwhile(compiled: &Compiled, cores: usize) -> Option<(Spread, usize)> {
        let is_all_background = compiled.tables.constant_tables().into_iter().all(|is_constant| is_constant);
        // Half of the cores are left for reading and printing. A run that saves waits for its workers each time that it
        // could take a checkpoint.
        let for_streams = if compiled.tables.saved.is_some() { 1 } else { (cores / 2).min(MOST_FOR_STREAMS) };
        // Cutting a program of thousands of rules delays its start.
        let most = if is_all_background { cores } else { for_streams };
        if most < 2 {
            return None;
        }
        let spread = Spread::new(compiled)?;
        let workers = match spread.stages.work {
            Work { obstacles: 1.., .. } => 1,
            Work { fixpoints: 1.., moved: 0, .. } if is_all_background => cores,
            Work { heavy: 1.., .. } => for_streams,
            _ => 1,
        };
        (workers > 1).then_some((spread, workers))
    }

    pub fn reasoner(&self, crew: Crew, budget: &Budget) -> io::Result<Reasoner> {
        let (engine, team) =
            (Engine::new(self.stages.front.clone(), budget), Team::start(self.stages.clone(), crew, budget)?);
        Ok(Reasoner::with_engine(&self.compiled, engine, Workers { team: Some(Box::new(team)), may_lag: false }))
    }

    /// Works for a reasoner in another process. Returns when that has ended.
    pub fn serve(&self, crew: Crew, budget: &Budget) -> io::Result<()> {
        Team::serve(self.stages.clone(), crew, budget)
    }
}

impl Reasoner {
    /// While this is on, a step may return no tick although complete ticks are left, which the workers are still busy
    /// with. That is for when more rows are at hand.
    pub fn let_workers_lag(&mut self, may_lag: bool) {
        self.workers.may_lag = may_lag;
    }

    /// At the end of a run: the processor time of each worker, and the time spent on each rule, costliest first. Without
    /// workers, the calling thread is the only one.
    pub fn work_done(&mut self) -> (Vec<Duration>, Vec<(Place, Duration)>) {
        let (mut times, mut costs) = (Vec::new(), BTreeMap::from_iter(self.engine.costs()));
        for report in self.workers.team.iter_mut().flat_map(|team| team.reports()) {
            times.push(report.cpu_time);
            for (rule, cost) in report.costs {
                *costs.entry(rule).or_default() += cost;
            }
        }
        if times.is_empty() {
            times.push(machine::thread_time());
        }
        let mut costs = Vec::from_iter(costs);
        costs.sort_by_key(|&(_, cost)| Reverse(cost));
        (times, costs)
    }

    /// Hands the workers their rows. Returns whether the reasoner's own engine wants them.
    #[inline(always)]
    pub(super) fn share_run(&mut self, relation: RelationId, block: &Block, run: &Run) -> bool {
        let Some(team) = &mut self.workers.team else { return true };
        let entry = self.compiled.tables.relations[relation.index()].entry_at(run.label.tick);
        entry.is_some_and(|entry| team.push(entry, block, run))
    }

    /// Likewise for one row of the engine's words.
    pub(super) fn share_row(&mut self, relation: RelationId, tick: Tick, row: &[Word]) -> bool {
        if self.workers.team.is_none() {
            return true;
        }
        let mut block = Block::default();
        block.push_row(Label { tick, lane: 0, relation: Some(relation) }, &self.engine.interner().values(row));
        self.share_run(relation, &block, &block.runs[0])
    }

    /// Takes a step as far as the workers have got, and if there is none, waits for them. Also returns the last tick that
    /// has been evaluated or jumped over.
    pub(super) fn advance_with_team(
        &mut self,
        through: Tick,
        advance: impl Fn(&mut Engine, Tick) -> Result<Option<Tick>, Error>,
    ) -> Result<(Option<Tick>, Tick), Error> {
        let team = self.workers.team.as_mut().expect("the reasoner has workers");
        loop {
            let limit = through.min(team.reached());
            if let Some(tick) = advance(&mut self.engine, limit)? {
                return Ok((Some(tick), tick));
            }
            if !team.advance(through, self.workers.may_lag, &mut self.engine)? {
                return Ok((None, limit));
            }
        }
    }
}
