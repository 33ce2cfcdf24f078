//! Turns an atom into goals, by where the facts of its kind of relation are kept.
//!
//! Background facts have no tick. The facts of streams and of placed relations have a tick column. State (memory,
//! outputs, tables and recorded relations) is a table of the current facts, whose past is kept as intervals of ticks.

use super::frame::Frame;
use super::goal::{Goal, before, known_before, never, same_tick};
use super::idle::AnchorSource;
use super::variables::{as_exprs, whole_row};
use super::{Lowering, Mode};
use crate::ir::{Atom, Definition, Expr, Literal, Moment, PastForm, TableId, Var};
use crate::program::{self, Head, Kind, Reach, RelationId, Term, VariableId};
use crate::value::Tick;

/// How the past of state is stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Past {
    /// One row for each maximal interval in which a fact held.
    Intervals,
    /// One row for each fact and tick, like a stream: for a rule that needs each tick as a value.
    EachTick,
}

impl Lowering<'_> {
    /// Adds the goals that say that `atom` holds at the frame's reference tick.
    pub fn atom(&mut self, atom: &program::Atom, frame: &Frame, past: Past, goals: &mut Vec<Goal>) {
        let relation = &self.source[atom.relation];
        let reach = atom.reach;
        if !frame.holds_reference && !relation.kind.is_background() {
            goals.extend(frame.contains(&frame.at));
        }
        if self.rule.assumes_atoms {
            return;
        }
        let arguments: Vec<Expr> = atom.arguments.iter().map(|term| self.argument(term, frame, goals)).collect();
        let is_now = frame.at == Moment::now() || reach == Reach::NOW;
        match relation.kind {
            Kind::Input | Kind::Background => goals.push(Atom { table: self.content(atom.relation), arguments }.into()),
            Kind::Undefined => goals.push(never()),
            _ if reach.is_empty() => goals.push(never()),
            Kind::Stream | Kind::Message => {
                self.stream_fact(atom.relation, arguments, &frame.at, reach, &frame.filters, goals);
            }
            Kind::Derived if relation.placed => {
                let table = self.content(atom.relation);
                self.fact_at(Atom { table, arguments }, &frame.at, reach, &[], goals);
            }
            Kind::Recorded if !is_now => self.recorded_fact(atom, arguments, frame, past, goals),
            Kind::Memory | Kind::Output | Kind::Table if !is_now => {
                let held = Atom { table: self.content(atom.relation), arguments };
                self.past_state(atom, held, 0, &frame.at, past, goals);
            }
            _ => {
                goals.extend(same_tick(&frame.at, &Moment::now()));
                goals.push(Atom { table: self.content(atom.relation), arguments }.into());
            }
        }
    }

    /// The table with the facts of a relation, or with those that it may have while the solver's rules are lowered.
    pub fn content(&self, relation: RelationId) -> TableId {
        if let Some(competition) = self.competitions.get(&relation)
            && self.is_recursive(competition.candidates)
        {
            return competition.admitted;
        }
        let tables = &self.out.relations[relation.index()];
        match tables.possible {
            Some(possible) if self.mode != Mode::Actual => possible,
            _ => tables.content.expect("each relation that is read has a table"),
        }
    }

    /// Adds an atom whose next columns are a tick and `rest`; returns the variable for the tick.
    pub fn fact_at(&mut self, mut atom: Atom, at: &Moment, reach: Reach, rest: &[Var], goals: &mut Vec<Goal>) -> Var {
        let tick = at.as_plain().unwrap_or_else(|| self.fresh());
        let moment = Moment::from(tick);
        goals.extend(same_tick(&moment, at));
        atom.arguments.push(Expr::Var(tick));
        atom.arguments.extend(as_exprs(rest));

        // Every fact is on the timeline, and a stream's fact is not seen before the look-ahead reaches it.
        let mut fact = vec![known_before(&self.start, &moment)];
        if let Some(end) = &self.end {
            fact.push(known_before(&moment, end));
        }
        if let Some(ahead) = self.out.look_ahead
            && self.is_stream(atom.table)
        {
            fact.push(known_before(&moment, &Moment::now().plus(ahead)));
        }
        fact.extend(within_reach(&moment, &moment, reach));
        fact.push(atom.into());
        self.rule.anchor_sources.push(AnchorSource { goals: fact.clone(), ticks: vec![tick] });
        goals.extend(fact);
        tick
    }

    /// Whether a recorded relation's facts at the evaluation tick are known in time, and sure to stay.
    pub fn is_settled(&self, relation: RelationId) -> bool {
        !self.can_fail && !self.is_recursive(self.content(relation))
    }

    /// The past of a relation that only records some columns of a stream is the past of that stream, and needs no history
    /// of its own. Returns whether it is such a one. `always` does better with the intervals of a history.
    fn read_recorded_stream(
        &mut self,
        atom: &program::Atom,
        arguments: &[Expr],
        frame: &Frame,
        goals: &mut Vec<Goal>,
    ) -> bool {
        let Some(&Some(rule)) = self.only_rules.get(&atom.relation) else { return false };
        let (Head::Formula(head), Some(fact)) = (&rule.head, rule.body.as_atom()) else { return false };
        let variables = |atom: &program::Atom| atom.arguments.iter().map(Term::as_variable).collect::<Option<Vec<_>>>();
        let (Some(recorded), Some(columns)) = (head.as_atom().and_then(variables), variables(fact)) else {
            return false;
        };
        let is_distinct = |list: &[VariableId]| {
            (0..list.len()).all(|at| !list[..at].contains(&list[at]) || rule.variables[list[at].index()].is_blank())
        };
        let is_plain =
            self.source[fact.relation].kind == Kind::Stream && is_distinct(&recorded) && is_distinct(&columns);
        if !is_plain || self.fingerprints || self.saves() || self.can_fail || self.rule.has_always {
            return false;
        }
        let mut row = Vec::new();
        for column in &columns {
            let known = recorded.iter().position(|own| own == column);
            row.push(known.map_or_else(|| Expr::Var(self.fresh()), |at| arguments[at].clone()));
        }
        goals.push(before(&frame.at, &Moment::now()));
        self.stream_fact(fact.relation, row, &frame.at, atom.reach, &[], goals);
        true
    }

    fn recorded_fact(
        &mut self,
        atom: &program::Atom,
        arguments: Vec<Expr>,
        frame: &Frame,
        past: Past,
        goals: &mut Vec<Goal>,
    ) {
        if self.read_recorded_stream(atom, &arguments, frame, goals) {
            return;
        }
        let current = Atom { table: self.content(atom.relation), arguments: arguments.clone() };
        if atom.reach.includes_now() && self.is_settled(atom.relation) {
            self.past_state(atom, current, 0, &frame.at, past, goals);
            return;
        }
        // This tick's facts may still change, or be void for want of an answer. So the history ends at the previous
        // tick, and this one is a case of its own.
        let first_local = self.next_variable();
        let stored = self.stored(atom.relation);
        let previous = Atom { table: self.table(Definition::Previous(stored), arguments.len()), arguments };
        let mut earlier = Vec::new();
        self.save_past(atom.relation, atom.reach, previous.table, PastForm::Previous);
        self.past_state(atom, previous, -1, &frame.at, past, &mut earlier);
        let mut cases = vec![earlier];
        if atom.reach.includes_now() {
            let mut now = vec![current.into()];
            now.extend(same_tick(&frame.at, &Moment::now()));
            cases.push(now);
        }
        goals.push(self.any_of(first_local, cases));
    }

    /// Reads `atom` at `at`. Its relation is one whose facts at the evaluation tick plus `shift` are those of `held`.
    fn past_state(
        &mut self,
        atom: &program::Atom,
        mut held: Atom,
        shift: Tick,
        at: &Moment,
        past: Past,
        goals: &mut Vec<Goal>,
    ) {
        let (arity, reach) = (held.arguments.len(), atom.reach);
        let latest = Moment::now().plus(shift);
        if past == Past::EachTick {
            held.table = self.stamped_each_tick(atom, held.table, shift);
            self.fact_at(held, at, reach, &[], goals);
            return;
        }
        let interval = [self.fresh(), self.fresh_end()];
        held.table = self.table(Definition::History { source: held.table, shift }, arity + 2);
        self.save_past(atom.relation, reach, held.table, PastForm::Intervals);
        held.arguments.extend(as_exprs(&interval));
        let [first, last] = interval.map(Moment::from);
        let mut fact = vec![
            known_before(&first, &last),
            known_before(&self.start, &first),
            known_before(&self.start, &last),
            known_before(&first, &latest),
        ];
        fact.extend(within_reach(&first, &last, reach));
        fact.push(held.into());
        self.rule.anchor_sources.push(AnchorSource { goals: fact.clone(), ticks: interval.into() });
        goals.extend(fact);
        // An interval that has not ended reaches to `FOREVER`, but says nothing of the ticks to come.
        goals.extend([before(&first, at), before(at, &last), before(at, &latest)]);
    }

    /// A table that gets each row of `source` anew at every tick, with that tick plus `shift` as one more column.
    fn stamped_each_tick(&mut self, atom: &program::Atom, source: TableId, shift: Tick) -> TableId {
        let arity = atom.arguments.len();
        let row = whole_row(source, arity);
        let mut head = row.arguments.clone();
        head.push(Expr::Moment(Moment::now().plus(shift)));
        self.rule.reads_time_as_value = true;
        let mut rules = vec![self.emit(head, vec![Literal::Atom(row)])];
        if self.saves() {
            let known = self.saved_ticks.get(&(source, shift)).copied();
            let saved = known.unwrap_or_else(|| self.new_table(Definition::Given, arity + 1));
            self.saved_ticks.insert((source, shift), saved);
            self.save_past(atom.relation, atom.reach, saved, PastForm::EachTick { shift });
            let row = whole_row(saved, arity + 1);
            rules.push(self.finish(row.arguments.clone(), vec![Literal::Atom(row)]));
        }
        let table = self.table(Definition::Rules(rules), arity + 1);
        let properties = &mut self.properties[table.index()];
        properties.is_event = true;
        properties.follows_clock = false;
        table
    }
}

/// Says that the interval from `first` to `last` meets the reach. That follows from the windows around the atom, but
/// the table of a nested goal cannot see those, and this lets it forget old rows.
fn within_reach(first: &Moment, last: &Moment, reach: Reach) -> Vec<Goal> {
    let mut goals = Vec::new();
    if let Some(distance) = reach.earliest() {
        goals.push(before(&Moment::now().plus(distance), last));
    }
    if let Some(distance) = reach.latest() {
        goals.push(before(first, &Moment::now().plus(distance)));
    }
    goals
}
