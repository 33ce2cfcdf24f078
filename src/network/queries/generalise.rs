//! Turns one run that outputs a fact into a `query` rule: on any input that fits the rule, the same steps output it.
//!
//! An atom is *present* because its tree fires, which takes that tree's conditions. It is *absent* before some time
//! because, at each step that is kept, each instance that could add it has a false literal. A step delivers only what
//! the kept instances read, so those instances can be listed, and the rule needs no quantifier over the input.

use crate::budget::LimitExceeded;
use crate::network::flat::{Atom, Flat, Literal, RelationId, Role, Rule, Term};
use crate::network::logic::{Condition, Instance, Pattern, Symbol};
use crate::network::runs::{Firing, Runs, Solution, Step};
use crate::network::{NodeId, Set};
use crate::program::{Kind, Type};
use crate::value::Value;

struct Reasons<'r, 'a> {
    runs: &'r mut Runs<'a>,
    solution: &'r Solution<'a>,
    kept: Set<Firing>,
    conditions: Set<Condition>,
    /// For each cone atom, the rank before which no step may add it.
    absent_before: Vec<usize>,
}

/// The solver's last model must be that of `solution`.
pub fn rule<'a>(runs: &mut Runs<'a>, solution: &Solution<'a>) -> Result<Rule, LimitExceeded> {
    let absent_before = vec![0; runs.cone.len()];
    let mut reasons = Reasons { runs, solution, kept: Set::default(), conditions: Set::default(), absent_before };
    reasons.keep_present(0);
    loop {
        let before = (reasons.kept.len(), reasons.absent_before.clone());
        for step in reasons.runs.steps(&Vec::from_iter(reasons.kept.iter().copied()), &solution.model) {
            reasons.keep_copies_apart(&step);
            reasons.keep_absent(&step)?;
        }
        if before == (reasons.kept.len(), reasons.absent_before.clone()) {
            return Ok(reasons.into_rule());
        }
    }
}

impl Reasons<'_, '_> {
    fn keep_present(&mut self, atom: usize) {
        let Some((rank, root)) = self.solution.traces[0].added[atom].filter(|(_, root)| !self.kept.contains(root))
        else {
            return;
        };
        self.keep_tree(root);
        for (read, is_positive) in self.runs.choice(root).instance.state.clone() {
            match self.runs.cone.get_index_of(&read) {
                Some(read) if is_positive => self.keep_present(read),
                Some(read) => self.absent_before[read] = self.absent_before[read].max(rank),
                None => {}
            }
        }
    }

    fn keep_tree(&mut self, firing: Firing) {
        if !self.kept.insert(firing) {
            return;
        }
        let Instance { conditions, messages, .. } = self.runs.choice(firing).instance.clone();
        self.conditions.extend(conditions);
        for (sender, (_, symbols)) in self.runs.senders(firing).zip(messages).collect::<Vec<_>>() {
            let pairs = symbols.into_iter().zip(self.runs.sent_by(sender).1);
            self.conditions.extend(pairs.map(|(read, &sent)| Condition::Equal(read, sent, true)));
            self.keep_tree(sender);
        }
    }

    /// Messages that one step sends to different steps must differ, or they would be one copy.
    fn keep_copies_apart(&mut self, step: &Step) {
        let model = &self.solution.model;
        let sent = |&(firing, _): &(Firing, _)| Some((model.rank(firing.reader?), self.runs.sent_by(firing)));
        let sent: Vec<_> = step.firings.iter().filter_map(sent).collect();
        for (position, (reader, (relation, symbols))) in sent.iter().enumerate() {
            for (_, (_, others)) in sent[..position].iter().filter(|(other, (of, _))| other != reader && of == relation)
            {
                let differing = symbols.iter().zip(*others).find(|&(&a, &b)| model.value(a) != model.value(b));
                self.conditions.extend(differing.map(|(&a, &b)| Condition::Equal(a, b, false)));
            }
        }
    }

    fn keep_absent(&mut self, step: &Step) -> Result<(), LimitExceeded> {
        let delivered: Set<Pattern> = self.runs.delivered(step).map(|(_, message)| message.clone()).collect();
        for atom in 0..self.absent_before.len() {
            if step.node == self.runs.node() && step.rank < self.absent_before[atom] {
                for way in 0..self.runs.ways[atom].len() {
                    self.keep_from_firing((atom, way), step.rank, &delivered, &mut Vec::new())?;
                }
            }
        }
        Ok(())
    }

    /// Finds a reason against each instance whose first message atoms are `read` and whose others are in `delivered`.
    fn keep_from_firing<'d>(
        &mut self,
        (atom, way): (usize, usize),
        rank: usize,
        delivered: &'d Set<Pattern>,
        read: &mut Vec<&'d [Symbol]>,
    ) -> Result<(), LimitExceeded> {
        self.runs.logic.flat.budget.check()?;
        let (flat, rule) = (self.runs.logic.flat, self.runs.ways[atom][way].rule);
        if let Some(next) = rule.positive().filter(|each| flat[each.relation].role == Role::Message).nth(read.len()) {
            for (_, symbols) in delivered.iter().filter(|(relation, _)| *relation == next.relation) {
                read.push(symbols);
                self.keep_from_firing((atom, way), rank, delivered, read)?;
                read.pop();
            }
            return Ok(());
        }
        let Solution { model, input, traces } = self.solution;
        let instance = self.runs.logic.instance(rule, &self.runs.cone[atom].1, read, |logic, _| logic.unknown());
        let is_false = |condition: &&Condition| !self.runs.logic.is_true(condition, model, input);
        let against: Vec<Condition> = instance.conditions.iter().filter(is_false).map(Condition::negation).collect();
        if against.iter().any(|reason| self.conditions.contains(reason) || self.is_about_constants(reason)) {
            return Ok(());
        }
        let state = self.runs.ways[atom][way].state.iter().copied();
        let false_state = state.filter(|&(other, is_positive)| traces[0].has_before(other, rank) != is_positive);
        let is_kept = |other: usize| traces[0].added[other].is_some_and(|(_, root)| self.kept.contains(&root));
        // The cheapest reason: an atom that is present anyway, an absent one, a condition, and last a further tree.
        let cheapest = false_state.min_by_key(|&(other, is_positive)| {
            if is_positive {
                1
            } else if is_kept(other) {
                0
            } else {
                2
            }
        });
        match (cheapest, against.first()) {
            (Some((other, true)), _) => self.absent_before[other] = self.absent_before[other].max(rank),
            (Some((other, false)), _) if is_kept(other) || against.is_empty() => self.keep_present(other),
            (_, reason) => self.conditions.extend(reason.cloned()),
        }
        Ok(())
    }

    fn is_about_constants(&self, condition: &Condition) -> bool {
        let logic = &self.runs.logic;
        let is_input =
            matches!(condition, Condition::Holds((relation, _), _) if logic.flat[*relation].role == Role::Input);
        !is_input && condition.symbols().iter().all(|&symbol| logic.as_constant(symbol).is_some())
    }

    fn into_rule(self) -> Rule {
        let (logic, (output, goal)) = (&self.runs.logic, self.runs.goal());
        let symbols: Set<Symbol> =
            goal.iter().copied().chain(self.conditions.iter().flat_map(Condition::symbols)).collect();
        let term = |symbol: &Symbol| match logic.as_constant(*symbol) {
            Some(value) => Term::Value(value.clone()),
            None => Term::Variable(symbols.get_index_of(symbol).unwrap_or_default()),
        };
        let head = Atom { relation: *output, terms: goal.iter().map(term).collect() };
        let rule = Rule {
            node: self.runs.node(),
            head,
            body: Vec::new(),
            variables: symbols.len(),
            twins: Vec::new(),
            place: Default::default(),
        };
        let mut draft = Draft { flat: logic.flat, rule, equal: Vec::new() };
        for condition in &self.conditions {
            let terms: Vec<Term> = condition.symbols().iter().map(term).collect();
            match *condition {
                Condition::Equal(_, _, truth) => draft.compare([terms[0].clone(), terms[1].clone()], truth),
                Condition::Holds((relation, ref symbols), truth) => {
                    draft.read(Atom { relation, terms }, truth, &logic.row(symbols, &self.solution.model))
                }
            }
        }
        draft.finish()
    }
}

/// A rule that may still have equalities, which a `query` cannot hold.
struct Draft<'a> {
    flat: &'a Flat,
    rule: Rule,
    equal: Vec<[Term; 2]>,
}

impl Draft<'_> {
    fn compare(&mut self, sides: [Term; 2], is_equal: bool) {
        if is_equal { self.equal.push(sides) } else { self.rule.body.push(Literal::Unequal(sides)) }
    }

    /// A query cannot read a table other than `all`, so there the case in which the terms are `values` is spelt out.
    fn read(&mut self, mut atom: Atom, truth: bool, values: &[Value]) {
        let relation = &self.flat[atom.relation];
        let is_all = relation.kind == Kind::Background && &*relation.name == "all" && values.len() == 1;
        if relation.role == Role::Input || is_all {
            atom.relation = self.flat.find(NodeId(0), &relation.name, 1).filter(|_| is_all).unwrap_or(atom.relation);
            return self.rule.body.push(if truth {
                Literal::Positive(atom)
            } else {
                Literal::Negated(atom, self.rule.place)
            });
        }
        let sides = |column: usize, row: &[Value]| [atom.terms[column].clone(), Term::Value(row[column].clone())];
        if truth {
            return self.equal.extend((0..values.len()).map(|column| sides(column, values)));
        }
        for row in relation.rows.rows() {
            let differing = (0..values.len()).filter(|&column| values[column] != row[column]);
            let column = differing.min_by_key(|&column| matches!(atom.terms[column], Term::Variable(_)));
            self.rule.body.extend(column.map(|column| Literal::Unequal(sides(column, row))));
        }
    }

    fn finish(mut self) -> Rule {
        while let Some(sides) = self.equal.pop().or_else(|| self.of_two_types()) {
            if let [old @ Term::Variable(_), new] | [new, old @ Term::Variable(_)] = &sides {
                self.rule.replace(old, new);
                self.equal.iter_mut().flatten().filter(|term| *term == old).for_each(|term| *term = new.clone());
            }
        }
        let in_order = |literal: Literal| match literal {
            Literal::Unequal([left @ Term::Value(_), right]) => Literal::Unequal([right, left]),
            Literal::Unequal([Term::Variable(a), Term::Variable(b)]) => {
                Literal::Unequal([a.min(b), a.max(b)].map(Term::Variable))
            }
            other => other,
        };
        let open = self.rule.body.drain(..).filter(|literal| self.flat.truth(literal).is_none());
        self.rule.body = open.map(in_order).collect::<Set<_>>().into_iter().collect();
        self.rule.body.sort_by_key(|literal| (!literal.is_positive(), literal.atom().is_none()));
        self.rule
    }

    /// A variable in columns of two types can only be null.
    fn of_two_types(&self) -> Option<[Term; 2]> {
        let types = |relation: RelationId| self.flat[relation].types.iter().copied();
        let uses = self.rule.positive().flat_map(|atom| atom.terms.iter().zip(types(atom.relation)));
        let uses: Vec<(&Term, Type)> =
            uses.filter(|(term, type_)| matches!(term, Term::Variable(_)) && *type_ != Type::Any).collect();
        let (term, _) =
            uses.iter().find(|(term, type_)| uses.iter().any(|(other, its)| other == term && its != type_))?;
        Some([(*term).clone(), Term::Value(Value::Null)])
    }
}
