//! Turns an atom into goals, by where the facts of its kind of relation are kept.

use super::frame::Frame;
use super::goal::{Goal, Role, before, never, same_tick};
use super::{Lowering, Mode};
use crate::ir::{Atom, Base, Before, Definition, Expr, Literal, Moment, TableId, Var};
use crate::program::{self, Kind, Reach, RelationId};

impl Lowering<'_> {
    pub fn atom(&mut self, atom: &program::Atom, frame: &Frame, goals: &mut Vec<Goal>) {
        self.read(atom, frame, false, goals);
    }

    /// Like `atom`, where the rule needs each tick of a fact as a value. State is then kept tick by tick, like a
    /// stream, and not as intervals.
    pub fn atom_by_ticks(&mut self, atom: &program::Atom, frame: &Frame, goals: &mut Vec<Goal>) {
        self.read(atom, frame, true, goals);
    }

    fn read(&mut self, atom: &program::Atom, frame: &Frame, by_ticks: bool, goals: &mut Vec<Goal>) {
        let (relation, reach) = (&self.source[atom.relation], atom.reach);
        if !frame.inside && !relation.kind.is_background() {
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
            Kind::Recorded if !is_now => self.recorded(atom, arguments, frame, by_ticks, goals),
            Kind::Memory | Kind::Output if !is_now => {
                let held = Atom { table: self.content(atom.relation), arguments };
                self.state(held, 0, &frame.at, reach, by_ticks, goals);
            }
            _ => {
                goals.extend(same_tick(&frame.at, &Moment::now()));
                goals.push(Atom { table: self.content(atom.relation), arguments }.into());
            }
        }
    }

    /// The table with the facts of a relation, or with those that it may have while the solver's rules are lowered.
    pub fn content(&self, relation: RelationId) -> TableId {
        let tables = &self.out.relations[relation.index()];
        tables
            .possible
            .filter(|_| self.mode == Mode::Possible)
            .or(tables.content)
            .expect("each relation that is read has a table")
    }

    /// Adds an atom whose next columns are a tick and `rest`; returns the variable for the tick.
    pub fn fact_at(&mut self, mut atom: Atom, at: &Moment, reach: Reach, rest: &[Var], goals: &mut Vec<Goal>) -> Var {
        let tick = at.as_plain().unwrap_or_else(|| self.fresh());
        let moment = Moment::from(tick);
        goals.extend(same_tick(&moment, at));
        atom.arguments.extend([tick].iter().chain(rest).map(|&variable| Expr::Var(variable)));
        let mut own = vec![Goal::Known(Before(self.start.clone(), moment.clone()))];
        own.extend(self.end.iter().map(|end| Goal::Known(Before(moment.clone(), end.clone()))));
        if let Some(ahead) = self.out.look_ahead.filter(|_| self.is_stream(atom.table)) {
            own.push(Goal::Known(Before(moment.clone(), Moment::now().plus(ahead))));
        }
        own.extend(self.within_reach(&moment, &moment, reach));
        own.push(atom.into());
        self.rule.anchors.push((own.clone(), vec![tick]));
        goals.extend(own);
        tick
    }

    /// Says that the interval from `first` to `last` meets the reach. That follows from the windows around the atom,
    /// but a table of its own cannot see those, and this lets it forget old rows.
    pub fn within_reach(&self, first: &Moment, last: &Moment, reach: Reach) -> Vec<Goal> {
        let earliest = reach.earliest().map(|distance| before(&Moment::now().plus(distance), last));
        earliest
            .into_iter()
            .chain(reach.latest().map(|distance| before(first, &Moment::now().plus(distance))))
            .collect()
    }

    /// Whether a recorded relation's facts at the evaluation tick are known in time, and sure to stay.
    pub fn is_settled(&self, relation: RelationId) -> bool {
        !self.can_fail && !self.is_recursive(self.content(relation))
    }

    fn recorded(
        &mut self,
        atom: &program::Atom,
        arguments: Vec<Expr>,
        frame: &Frame,
        by_ticks: bool,
        goals: &mut Vec<Goal>,
    ) {
        let current = Atom { table: self.content(atom.relation), arguments: arguments.clone() };
        if atom.reach.includes_now() && self.is_settled(atom.relation) {
            return self.state(current, 0, &frame.at, atom.reach, by_ticks, goals);
        }
        let mark = self.mark();
        let stored = self.stored(atom.relation);
        let earlier = Atom { table: self.table(Definition::Previous(stored), arguments.len()), arguments };
        let mut branches = vec![Vec::new()];
        self.state(earlier, -1, &frame.at, atom.reach, by_ticks, &mut branches[0]);
        if atom.reach.includes_now() {
            branches.push([current.into()].into_iter().chain(same_tick(&frame.at, &Moment::now())).collect());
        }
        goals.push(self.nest(Role::Exists, mark, branches.into_iter().map(Into::into).collect(), Vec::new()));
    }

    /// Reads, at `at`, a relation whose facts at the evaluation tick plus `shift` are those of `held`.
    fn state(&mut self, mut held: Atom, shift: i64, at: &Moment, reach: Reach, by_ticks: bool, goals: &mut Vec<Goal>) {
        let (arity, latest) = (held.arguments.len(), Moment::now().plus(shift));
        if by_ticks {
            held.table = self.ticks_of(held.table, arity, &latest);
            self.fact_at(held, at, reach, &[], goals);
            return;
        }
        let (first, last) = (self.fresh(), self.fresh_end());
        held.table = self.table(Definition::History { source: held.table, shift }, arity + 2);
        held.arguments.extend([first, last].map(Expr::Var));
        let (begins, ends) = (Moment::from(first), Moment::from(last));
        let known = [(&begins, &ends), (&self.start, &begins), (&self.start, &ends), (&begins, &latest)];
        let mut own: Vec<Goal> =
            known.into_iter().map(|(early, late)| Goal::Known(Before(early.clone(), late.clone()))).collect();
        own.extend(self.within_reach(&begins, &ends, reach));
        own.push(held.into());
        self.rule.anchors.push((own.clone(), vec![first, last]));
        goals.extend(own);
        goals.extend([before(&begins, at), before(at, &ends), before(at, &latest)]);
    }

    /// A table that gets each row of `source` anew at every tick, with `tick` as one more column.
    fn ticks_of(&mut self, source: TableId, arity: usize, tick: &Moment) -> TableId {
        debug_assert_eq!(tick.base, Base::Now);
        let row = Atom::new(source, (0..arity as u32).map(Var));
        let head = row.arguments.iter().cloned().chain([Expr::Moment(tick.clone())]).collect();
        self.rule.reads_time_as_value = true;
        let rule = self.emit(head, vec![Literal::Atom(row)]);
        let table = self.table(Definition::Rules(vec![rule]), arity + 1);
        let notes = &mut self.notes[table.index()];
        (notes.is_event, notes.follows_clock) = (true, false);
        table
    }
}
