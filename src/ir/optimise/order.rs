//! Inequalities that would make a rule try all pairs of rows.
//!
//! - "Some Y is greater than X" compares X with the maximum, and finds the rows that a new maximum passes in a tree.
//! - An aggregate of the Y that are greater than X is a [`Ranking`].
//! - "A is less than B with nothing in between" looks up the neighbour.
//!
//! In each, the side with Y gives the *items*, and that with X the *probes*.

use super::implication::instantiate;
use super::{Fresh, Optimiser, can_move};
use crate::ir::variables::{Vars, as_exprs, bound_by, count_occurrences, occurrences, without_repeats};
use crate::ir::{Atom, Before, Definition, Expr, Literal, Measure, Moment, Ranking, Rule, TableId, Var};
use crate::value::{Aggregator, Comparison, Value};

/// `item comparison probe`.
#[derive(Clone, PartialEq)]
struct Inequality {
    item: Expr,
    comparison: Comparison,
    probe: Expr,
}

impl Inequality {
    /// The literal with each of its sides as the item.
    fn readings(literal: &Literal) -> Vec<Inequality> {
        match literal {
            Literal::Compare(left, comparison, right) if !comparison.tests_identity() => vec![
                Inequality { item: left.clone(), comparison: *comparison, probe: right.clone() },
                Inequality { item: right.clone(), comparison: comparison.flipped(), probe: left.clone() },
            ],
            Literal::Before(Before(early, late)) => {
                // The item loses its shift, and a distance of one tick is a strict comparison.
                let reading = |item: &Moment, comparison, probe: &Moment, strictness: i128| Inequality {
                    item: Expr::Moment(item.plus(-item.shift)),
                    comparison,
                    probe: Expr::Moment(probe.plus(strictness - item.shift)),
                };
                if early.shift > late.shift {
                    vec![reading(early, Comparison::Less, late, 1), reading(late, Comparison::Greater, early, -1)]
                } else {
                    vec![
                        reading(early, Comparison::LessOrEqual, late, 0),
                        reading(late, Comparison::GreaterOrEqual, early, 0),
                    ]
                }
            }
            _ => Vec::new(),
        }
    }

    /// The aggregate that gives the item which counts for most probes.
    fn best(&self) -> Aggregator {
        if matches!(self.comparison, Comparison::Greater | Comparison::GreaterOrEqual) {
            Aggregator::Max
        } else {
            Aggregator::Min
        }
    }
}

/// The variable, if the expression is nothing else, or only demands that it is an int.
fn as_plain(expr: &Expr) -> Option<Var> {
    if let Expr::Moment(moment) = expr { moment.as_plain() } else { expr.as_var() }
}

fn variables_of(literals: &[Literal]) -> Vars {
    occurrences(&[], literals).collect()
}

fn is_within(expr: &Expr, variables: &Vars) -> bool {
    expr.variables().iter().all(|own| variables.contains(own))
}

/// The body of an aggregate's tuples, split at an inequality.
struct Split {
    inequality: Inequality,
    /// The literals that bind the group's variables, and those that bind the tuple's.
    probes: Vec<Literal>,
    items: Vec<Literal>,
    /// The group's variables that the items have too.
    keys: Vec<Var>,
    measure: Measure,
}

impl Optimiser<'_> {
    /// `expr` as a column of a table that `part` defines. Where it can overflow, the column is null and so compares with
    /// nothing. For just those rows, `sentinels` gets the rule as it was, which decides whether that is an error.
    fn column(&mut self, rule: &Rule, part: &[Literal], expr: &Expr, sentinels: &mut Vec<Rule>) -> Expr {
        if !expr.can_overflow() {
            return expr.clone();
        }
        let column = Expr::OrNull(Box::new(expr.clone()));
        let overflows = Literal::Compare(column.clone(), Comparison::Equal, Expr::Value(Value::Null));
        let rows = self.projection(rule, &without_repeats(expr.variables()), [part, &[overflows]].concat());
        sentinels.push(Rule { body: [&rule.body[..], &[Literal::Atom(rows)]].concat(), ..rule.clone() });
        column
    }

    /// A table of `keys`, a kind of value, and the best `item` of that kind that `part` gives with those keys.
    fn best_items(
        &mut self,
        rule: &Rule,
        part: Vec<Literal>,
        keys: &[Expr],
        item: Expr,
        aggregator: Aggregator,
    ) -> TableId {
        let head = [keys, &[Expr::Kind(Box::new(item.clone())), item]].concat();
        let source = self.helper(rule, head, part);
        let definition =
            Definition::Aggregate { source, keys: keys.len() + 1, aggregator, possible: false, having: Vec::new() };
        self.table(definition, keys.len() + 2)
    }

    /// An atom for a ranking of the probes that `part` gives. It binds `keys`, `wanted` and `result`.
    fn ranked(
        &mut self,
        rule: &Rule,
        (part, probe): (Vec<Literal>, Expr),
        [keys, wanted]: [&[Var]; 2],
        ranking: impl FnOnce(TableId) -> Ranking,
        result: Var,
        fresh: &mut Fresh,
    ) -> Atom {
        let compared = probe.as_var().filter(|own| !keys.contains(own)).unwrap_or_else(|| fresh.next());
        let others: Vec<Var> = wanted.iter().copied().filter(|own| *own != compared && !keys.contains(own)).collect();
        let head = [as_exprs(keys), vec![probe], as_exprs(&others)].concat();
        let arity = head.len() + 1;
        let probes = self.helper(rule, head, part);
        Atom::new(
            self.table(Definition::Ranking(ranking(probes)), arity),
            [keys, &[compared], &others, &[result]].concat(),
        )
    }

    /// Where an atom is there only to have some row pass an inequality, its best row stands for all.
    pub fn compare_with_extreme(&mut self, rule: &Rule) -> Option<Vec<Rule>> {
        if rule.body.iter().filter_map(Literal::as_atom).count() < 2 {
            return None;
        }
        for (compared, literal) in rule.body.iter().enumerate() {
            for inequality in Inequality::readings(literal) {
                for source in (0..rule.body.len()).filter(|&at| rule.body[at].as_atom().is_some()) {
                    if let Some(rules) = self.compare_atom_with_extreme(rule, compared, &inequality, source) {
                        return Some(rules);
                    }
                }
            }
        }
        None
    }

    /// The same for the inequality at `compared`, with the items of the atom at `source`.
    fn compare_atom_with_extreme(
        &mut self,
        rule: &Rule,
        compared: usize,
        inequality: &Inequality,
        source: usize,
    ) -> Option<Vec<Rule>> {
        let own = variables_of(&rule.body[source..=source]);
        if !is_within(&inequality.item, &own) || is_within(&inequality.probe, &own) {
            return None;
        }
        // The atom takes its own tests along.
        let (mut part, mut rest) = (vec![rule.body[source].clone()], Vec::new());
        for (at, literal) in rule.body.iter().enumerate().filter(|&(at, _)| at != source && at != compared) {
            let is_test =
                literal.atom().is_none() && can_move(literal) && variables_of(&rule.body[at..=at]).is_subset(&own);
            if is_test { &mut part } else { &mut rest }.push(literal.clone());
        }
        let outside: Vars = occurrences(&rule.head, &rest).chain(inequality.probe.variables()).collect();
        if is_within(&inequality.item, &outside) {
            return None;
        }
        let keys: Vec<Var> = own.intersection(&outside).copied().collect();
        // Grouping by a variable that is only compared again would leave about as many rows.
        let joined = rest.iter().filter_map(Literal::atom).flat_map(Atom::variables);
        let named: Vars = joined.chain(occurrences(&rule.head, &[])).collect();
        if !keys.iter().all(|key| named.contains(key)) {
            return None;
        }
        let table = rule.body[source].as_atom()?.table;
        let has_probes = |literal: &Literal| {
            let given = variables_of(std::slice::from_ref(literal));
            literal.as_atom().is_some()
                && is_within(&inequality.probe, &given)
                && keys.iter().all(|key| given.contains(key))
        };
        // A tree of the probes pays only if the best item can change while they stay.
        let stay = |&at: &usize| rest[at].as_atom().is_some_and(|atom| !self.is_momentary(atom.table));
        let probes = rest.iter().position(has_probes).filter(stay).filter(|_| !self.is_constant[table.index()]);
        let is_single = self.has_one_row_for(rule.body[source].as_atom()?, &keys);
        if is_single && probes.is_none() {
            return None;
        }
        // A join on a key mostly has few rows for each, and trying those is quicker than keeping the best. It is under
        // `not` that people ask for the best of many.
        if !keys.is_empty() && !is_single && !self.is_constant[table.index()] && !self.negated.contains(&self.current) {
            return None;
        }

        let (mut fresh, mut sentinels) = (Fresh::after(rule), Vec::new());
        let mut item = self.column(rule, &part, &inequality.item, &mut sentinels);
        if !is_single {
            // A null is never the best item, but a probe that overflows is an error also beside that.
            if inequality.probe.can_overflow() {
                let null = Expr::Value(Value::Null);
                let is_null = Literal::Compare(item.clone(), Comparison::Equal, null.clone());
                let nulls = Literal::Atom(self.projection(rule, &keys, [&part[..], &[is_null]].concat()));
                let test = Literal::Compare(null, inequality.comparison, inequality.probe.clone());
                sentinels.push(Rule { body: [&rest[..], &[nulls, test]].concat(), ..rule.clone() });
            }
            let table = self.best_items(rule, part, &as_exprs(&keys), item, inequality.best());
            let (kind, best) = (fresh.next(), fresh.next());
            (part, item) =
                (vec![Literal::Atom(Atom::new(table, [&keys[..], &[kind, best]].concat()))], Expr::Var(best));
        }
        if let Some(at) = probes {
            let items = self.helper(rule, [as_exprs(&keys), vec![item]].concat(), part);
            let probes = vec![rest.remove(at)];
            let probe = self.column(rule, &probes, &inequality.probe, &mut sentinels);
            let wanted: Vec<Var> =
                variables_of(&probes).intersection(&occurrences(&rule.head, &rest).collect()).copied().collect();
            let (comparison, having) = (inequality.comparison, at_least_one());
            let ranking =
                |probes| Ranking { probes, items, keys: keys.len(), comparison, measure: Measure::Count, having };
            rest.push(Literal::Atom(self.ranked(
                rule,
                (probes, probe),
                [&keys, &wanted],
                ranking,
                fresh.next(),
                &mut fresh,
            )));
        } else {
            rest.extend(part);
            rest.push(Literal::Compare(item, inequality.comparison, inequality.probe.clone()));
        }
        Some([vec![Rule { body: rest, ..rule.clone() }], sentinels].concat())
    }

    /// Whether an atom has one row for each value of `keys`, or one of each kind of value.
    fn has_one_row_for(&self, atom: &Atom, keys: &[Var]) -> bool {
        let is_given = |argument: &Expr| argument.as_var().is_none_or(|variable| keys.contains(&variable));
        match self.program[atom.table].definition {
            Definition::Clock | Definition::GuardedClock { .. } | Definition::Last => true,
            Definition::Aggregate { source, keys: count, possible: false, .. } => {
                let is_kind = |column: usize| {
                    self.only_rule(source).is_some_and(|rule| matches!(rule.head[column], Expr::Kind(_)))
                };
                (0..count).all(|column| is_given(&atom.arguments[column]) || is_kind(column))
            }
            _ => {
                let unfolded = self.only_rule(atom.table).filter(|rule| rule.body.len() == 1);
                let unfolded = unfolded.and_then(|rule| instantiate(rule, &atom.arguments, &mut Fresh(u32::MAX / 2)));
                let atom = unfolded.as_ref().and_then(|body| body[0].as_atom()).unwrap_or(atom);
                self.latest_row_keys(atom.table)
                    .is_some_and(|by| by.iter().all(|&column| is_given(&atom.arguments[column])))
            }
        }
    }

    /// The rule of an aggregate's tuples, if an inequality is all that ties them to their group besides keys.
    fn split_aggregate(&self, table: TableId) -> Option<(Rule, Split)> {
        let Definition::Aggregate { source, keys, aggregator, possible: false, .. } = self.program[table].definition
        else {
            return None;
        };
        let rule = self.only_rule(source).filter(|rule| rule.body.len() <= super::LONGEST_BODY)?;
        let group: Vars = rule.head[..keys].iter().map(Expr::as_var).collect::<Option<_>>()?;
        let tuple = &rule.head[keys..];
        for (compared, literal) in rule.body.iter().enumerate() {
            for inequality in Inequality::readings(literal) {
                let others = (0..rule.body.len()).filter(|&at| at != compared).map(|at| rule.body[at].clone());
                let (probes, items): (Vec<Literal>, Vec<Literal>) =
                    others.partition(|literal| literal.variables().iter().all(|own| group.contains(own)));
                let bound = bound_by(&items);
                let is_split = is_within(&inequality.probe, &group)
                    && !is_within(&inequality.probe, &bound)
                    && group.is_subset(&bound_by(&probes))
                    && variables_of(&items).is_subset(&bound)
                    && tuple.iter().all(|term| is_within(term, &bound) && !term.can_overflow())
                    && is_within(&inequality.item, &bound)
                    && probes.iter().chain(&items).all(can_move);
                let measure = match aggregator {
                    _ if !is_split => continue,
                    Aggregator::Count => Measure::Count,
                    Aggregator::Sum => Measure::Sum,
                    Aggregator::Avg => Measure::Average,
                    Aggregator::Min | Aggregator::Max
                        if aggregator != inequality.best()
                            && as_plain(&inequality.item).is_some_and(|item| tuple[0].as_var() == Some(item)) =>
                    {
                        Measure::Nearest
                    }
                    _ => continue,
                };
                let keys = group.intersection(&bound).copied().collect();
                return Some((rule.clone(), Split { inequality, probes, items, keys, measure }));
            }
        }
        None
    }

    /// A count under an inequality that is only asked to have a result need not follow each change of it.
    pub fn count_only_to_one(&mut self, rule: &Rule) -> Option<Vec<Rule>> {
        let uses = count_occurrences(occurrences(&rule.head, &rule.body));
        for (at, literal) in rule.body.iter().enumerate() {
            if let Some(atom) = literal.as_atom()
                && let Definition::Aggregate { source, keys, aggregator: Aggregator::Count, ref having, .. } =
                    self.program[atom.table].definition
                && having.is_empty()
                && atom.arguments[keys].as_var().is_some_and(|result| uses[&result] == 1)
                && self.split_aggregate(atom.table).is_some()
            {
                let having = at_least_one();
                let definition =
                    Definition::Aggregate { source, keys, aggregator: Aggregator::Count, possible: false, having };
                let mut rule = rule.clone();
                rule.body[at] = Literal::Atom(Atom { table: self.table(definition, keys + 1), ..atom.clone() });
                return Some(vec![rule]);
            }
        }
        None
    }

    pub fn rank_aggregate(&mut self, table: TableId) -> Option<Definition> {
        let (rule, Split { inequality, probes, items, keys, measure }) = self.split_aggregate(table)?;
        let Definition::Aggregate { keys: width, aggregator, having, .. } = self.program[table].definition.clone()
        else {
            unreachable!("only an aggregate can be split");
        };
        let (group, tuple) = rule.head.split_at(width);
        let (mut fresh, mut sentinels) = (Fresh::after(&rule), Vec::new());
        let item = self.column(&rule, &items, &inequality.item, &mut sentinels);
        let probe = self.column(&rule, &probes, &inequality.probe, &mut sentinels);

        let in_tuple: Vars = tuple.iter().filter_map(Expr::as_var).chain(keys.iter().copied()).collect();
        let items = if measure == Measure::Nearest {
            self.helper(&rule, [as_exprs(&keys), vec![item]].concat(), items)
        } else if is_within(&item, &in_tuple) {
            self.helper(&rule, [&as_exprs(&keys), &[item][..], tuple].concat(), items)
        } else {
            // A tuple may have many items, and counts once if the best of them does.
            let best = self.best_items(&rule, items, &[&as_exprs(&keys), tuple].concat(), item, inequality.best());
            let row: Vec<Var> = (0..keys.len() + tuple.len() + 2).map(|column| Var(column as u32)).collect();
            let head = [&row[..keys.len()], &row[row.len() - 1..], &row[keys.len()..row.len() - 2]].concat();
            self.helper(&rule, as_exprs(&head), vec![Literal::Atom(Atom::new(best, row))])
        };
        let (comparison, tests) =
            (inequality.comparison, if measure == Measure::Nearest { Vec::new() } else { having.clone() });
        let ranking = |probes| Ranking { probes, items, keys: keys.len(), comparison, measure, having: tests };
        let (wanted, result) = (without_repeats(occurrences(group, &[])), fresh.next());
        let ranked = self.ranked(&rule, (probes, probe), [&keys, &wanted], ranking, result, &mut fresh);

        let mut rules =
            vec![Rule { head: [group, &[Expr::Var(result)]].concat(), body: vec![Literal::Atom(ranked)], ..rule }];
        for sentinel in sentinels {
            rules.push(Rule { head: [group, &[Expr::Value(Value::Null)]].concat(), ..sentinel });
        }
        if measure != Measure::Nearest {
            return Some(Definition::Rules(rules));
        }
        // An int and a float can be equally near.
        let source = self.table(Definition::Rules(rules), width + 1);
        Some(Definition::Aggregate { source, keys: width, aggregator, possible: false, having })
    }

    /// Replaces `not (item(C), A < C, C < B)` by a look-up of the item next to A, if B is an item after A. Or the same
    /// with A and B the other way round.
    pub fn join_neighbours(&mut self, rule: &Rule) -> Option<Vec<Rule>> {
        for (at, literal) in rule.body.iter().enumerate() {
            let Literal::Absent(absent) = literal else { continue };
            let Some(between) =
                self.only_rule(absent.table).filter(|between| between.body.len() <= super::LONGEST_BODY)
            else {
                continue;
            };
            if between.body.iter().filter(|literal| !Inequality::readings(literal).is_empty()).count() < 2 {
                continue;
            }
            let mut fresh = Fresh::after(rule);
            let facts = self.unfolded(&rule.body, &mut fresh);
            let first_local = fresh.next();
            let Some(body) = instantiate(between, &absent.arguments, &mut fresh) else { continue };
            if let Some(neighbours) = self.neighbours(rule, &facts, body, first_local, &mut fresh) {
                let mut rule = rule.clone();
                rule.body[at] = Literal::Atom(neighbours);
                return Some(vec![rule]);
            }
        }
        None
    }

    /// An atom that holds where `between` does not, given the `facts` that `rule` is sure of. The variables from
    /// `first_local` on are those of `between` alone.
    fn neighbours(
        &mut self,
        rule: &Rule,
        facts: &[Literal],
        between: Vec<Literal>,
        first_local: Var,
        fresh: &mut Fresh,
    ) -> Option<Atom> {
        let is_local = |variable: &Var| *variable >= first_local;
        let (local, demand): (Vec<Literal>, Vec<Literal>) =
            between.into_iter().partition(|literal| literal.variables().iter().any(is_local));
        let (atoms, tests): (Vec<Literal>, Vec<Literal>) =
            local.into_iter().partition(|literal| literal.as_atom().is_some());
        let ([Literal::Atom(atom)], [one, other]) = (&atoms[..], &tests[..]) else { return None };
        let of_local = |literal| {
            let is_right = |reading: &Inequality| {
                as_plain(&reading.item).as_ref().is_some_and(is_local)
                    && !reading.probe.variables().iter().any(is_local)
            };
            Inequality::readings(literal).into_iter().find(is_right)
        };
        let (one, other) = (of_local(one)?, of_local(other)?);
        if one.item != other.item || one.best() == other.best() || !self.implies(facts, &demand, first_local, fresh) {
            return None;
        }
        let middle = as_plain(&one.item)?;
        let keys = without_repeats(atom.variables().filter(|own| !is_local(own)));

        let mut ways = Vec::new();
        for (near, far) in [(&one, &other), (&other, &one)] {
            // The far end is an item, and is beyond the near end just as the one in between would be.
            let Some(end) =
                as_plain(&far.probe).filter(|_| matches!(far.comparison, Comparison::Less | Comparison::Greater))
            else {
                continue;
            };
            let is_beyond = Inequality { item: far.probe.clone(), ..near.clone() };
            let as_item = atom.variables().map(|own| if own == middle { end } else { own });
            let is_item = atom.variables().count() == atom.arguments.len()
                && self.implies(facts, &[Literal::Atom(Atom::new(atom.table, as_item))], first_local, fresh);
            let has_probes = |probes: &&Atom| {
                let given: Vars = probes.variables().collect();
                is_within(&near.probe, &given) && keys.iter().all(|key| given.contains(key))
            };
            if is_item
                && !near.probe.can_overflow()
                && facts.iter().any(|fact| Inequality::readings(fact).contains(&is_beyond))
                && let Some(probes) = rule.body.iter().filter_map(Literal::as_atom).find(has_probes)
            {
                ways.push((near, end, probes));
            }
        }
        // The fewer probes there are, the better.
        let (near, end, probes) = ways.into_iter().min_by_key(|(_, _, probes)| !self.is_momentary(probes.table))?;
        let items = self.helper(rule, [as_exprs(&keys), vec![near.item.clone()]].concat(), atoms.clone());
        let (comparison, measure) = (near.comparison, Measure::Nearest);
        let ranking = |probes| Ranking { probes, items, keys: keys.len(), comparison, measure, having: Vec::new() };
        let (part, wanted) = (vec![Literal::Atom(probes.clone())], without_repeats(near.probe.variables()));
        Some(self.ranked(rule, (part, near.probe.clone()), [&keys, &wanted], ranking, end, fresh))
    }
}

fn at_least_one() -> Vec<(Comparison, Value)> {
    vec![(Comparison::GreaterOrEqual, Value::Int(1))]
}
