//! Evaluates the tables that depend on each other within a tick: semi-naively, in rounds that each commit one table.

use std::collections::BTreeSet;

use super::layout::{Layout, Reader};
use super::operators::{Least, Node};
use super::rules::Scope;
use super::update::Others;
use super::{Cause, Engine, Error};
use crate::ir::{Cycles, TableId};
use crate::store::{Cursor, Delta, Interner, Table};

/// Rounding lets a cycle of floats that add up to zero improve a value a few times.
const IMPROVEMENTS_BY_ROUNDING: usize = 8;

/// The lists that rounds work with.
#[derive(Default)]
struct Rounds {
    /// These two hold positions, so that the earliest table comes first.
    overdeleting: BTreeSet<usize>,
    proposing: BTreeSet<usize>,
    /// The tables that may have got something to do.
    touched: Vec<TableId>,
    round: Delta,
    readers: Vec<usize>,
}

impl Engine {
    /// Brings a recursion to rest, once its members have taken in what has changed outside it.
    pub(super) fn run_recursion(&mut self, layout: &Layout, members: &[TableId]) -> Result<(), Error> {
        let mut rounds = Rounds { touched: members.to_vec(), ..Rounds::default() };
        let mut keeping = members.to_vec();
        keeping.retain(|table| matches!(self.nodes[table.index()], Node::Least(_)));
        if keeping.is_empty() {
            return self.run_rounds(layout, &mut rounds);
        }

        self.ranker.start_tracing();
        let mut passes = 0usize;
        while self.run_pass(layout, &keeping, &mut rounds)? {
            passes += 1;
            if passes.is_power_of_two() {
                self.check_cycles(layout, members, &keeping)?;
            }
        }
        self.ranker.stop_tracing();
        for &table in &keeping {
            self.with_least(table, Least::withdraw_beaten);
        }
        rounds.touched.extend(&keeping);
        while self.run_pass(layout, &keeping, &mut rounds)? {}
        for &table in &keeping {
            self.with_least(table, |least, _, _, _| least.end_recursion());
        }
        Ok(())
    }

    /// Runs rounds until no table has anything to do. Overdeleted rows go first, so that nothing is derived from a row
    /// that is on its way out.
    fn run_rounds(&mut self, layout: &Layout, rounds: &mut Rounds) -> Result<(), Error> {
        let Rounds { overdeleting, proposing, touched, round, readers } = rounds;
        loop {
            for id in touched.drain(..) {
                if self.state.tables[id.index()].has_overdeleted() {
                    overdeleting.insert(layout[id].position);
                }
                if self.state.tables[id.index()].has_proposals() {
                    proposing.insert(layout[id].position);
                }
            }
            let id;
            if let Some(position) = overdeleting.pop_first() {
                id = layout.order[position];
                self.state.tables[id.index()].commit_overdeleted(round);
            } else if let Some(position) = proposing.pop_first() {
                id = layout.order[position];
                self.state.tables[id.index()].commit_round(round, &mut self.ranker, &self.state.interner);
            } else {
                return Ok(());
            }
            touched.push(id);
            if !round.is_empty() {
                self.schedule.route(&layout[id].inner, &self.state.tables[id.index()], round, Cursor::default());
                readers.extend(&layout[id].inner.direct);
                readers.append(&mut self.schedule.readers);
            }
            for reader in readers.drain(..) {
                self.read_round(layout, reader, round)?;
                touched.push(layout.readers[reader].table);
            }
            self.state.tables[id.index()].end_round(round);
        }
    }

    fn read_round(&mut self, layout: &Layout, position: usize, round: &Delta) -> Result<(), Error> {
        let reader @ Reader { table, literal, .. } = &layout.readers[position];
        if reader.is_routed {
            self.with_delta(layout, position, |engine, inbox| {
                engine.join_changes(reader, inbox.changes(), Scope::Inner)
            })?;
            self.schedule.inboxes[position].clear();
        } else {
            self.join_changes(reader, round.changes(), Scope::Inner)?;
        }
        if matches!(self.nodes[table.index()], Node::Rules(_)) {
            return Ok(());
        }
        self.operate(layout, *table, Some((*literal, round.changes())))
    }

    /// Lets the tables that keep a least value admit all that they can in one pass. Returns whether another is needed.
    fn run_pass(&mut self, layout: &Layout, keeping: &[TableId], rounds: &mut Rounds) -> Result<bool, Error> {
        loop {
            self.run_rounds(layout, rounds)?;
            for &table in keeping {
                match self.with_least(table, Least::admit) {
                    Ok(true) => rounds.touched.push(table),
                    Ok(false) => {}
                    Err(cause) => return Err(self.blame(cause, table, self.program[table].place)),
                }
            }
            if rounds.touched.is_empty() {
                break;
            }
        }
        let mut goes_on = false;
        for &table in keeping {
            goes_on |= self.with_least(table, |least, _, _, interner| least.next_pass(interner));
        }
        Ok(goes_on)
    }

    /// Looks for a cycle that improves a value for ever. If a row is derived from a worse one of its own group by adding
    /// and subtracting, the same steps lead on to a better one still.
    fn check_cycles(&mut self, layout: &Layout, members: &[TableId], keeping: &[TableId]) -> Result<(), Error> {
        let chain = self.ranker.chain_to_last();
        // A step that sets a value anew, and does not pass one on, is taken only once for each row that it reads.
        let sources = members.iter().flat_map(|&member| self.program.sources(member));
        let outer = sources.filter(|&source| !layout.shares_recursion(members[0], source));
        let rules: usize = members.iter().map(|&member| self.program[member].definition.rules().len()).sum();
        let restarts = rules + outer.map(|source| self.state.tables[source.index()].len()).sum::<usize>();
        for &table in keeping {
            let is_endless = self.with_least(table, |least, _, out, _| {
                let allowed = match least.definition().cycles {
                    Cycles::NotChecked => return false,
                    Cycles::Add => IMPROVEMENTS_BY_ROUNDING,
                    Cycles::AddOrRestart => IMPROVEMENTS_BY_ROUNDING + restarts,
                };
                least.most_improvements_along(&chain, out) > allowed
            });
            if is_endless {
                return Err(self.blame(Cause::ImprovesForEver, table, self.program[table].place));
            }
        }
        Ok(())
    }

    /// Lends `work` the operator of a table, its candidates, the table itself and the interner.
    fn with_least<T>(
        &mut self,
        table: TableId,
        work: impl FnOnce(&mut Least, &Table, &mut Table, &Interner) -> T,
    ) -> T {
        let Node::Least(least) = &mut self.nodes[table.index()] else { unreachable!("it keeps a least value") };
        let (out, others) = Others::split(&mut self.state.tables, table);
        let candidates = others.get(least.definition().candidates);
        work(least, candidates, out, &self.state.interner)
    }
}
