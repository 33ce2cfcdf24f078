//! The printed form of the tables, for `check --emit ir`. It is for reading, and may change.

use std::fmt::{self, Display, Formatter};

use super::{
    AggregateAtom, Atom, Base, Before, Definition, Expr, Grid, GroundHead, GroundRule, Lifetime, Literal, Moment,
    Program, Ranking, Rows, Rule, TableId, Var,
};
use crate::value::{Comparison, Value};

/// The items, with commas between them.
fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn tests(having: &[(Comparison, Value)]) -> String {
    having.iter().map(|(comparison, bound)| format!(", {} {bound}", comparison.symbol())).collect()
}

/// `text` plus a constant, without a needless 0.
fn shifted(text: String, shift: i128) -> String {
    if text == "0" {
        shift.to_string()
    } else if shift == 0 {
        text
    } else {
        format!("{text}{shift:+}")
    }
}

impl Display for Var {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "V{}", self.0)
    }
}

impl Display for Moment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = match self.base {
            Base::Now => "now".to_string(),
            Base::Start => "start".to_string(),
            Base::End => "end".to_string(),
            Base::Zero => "0".to_string(),
            Base::Var(variable) => variable.to_string(),
        };
        for rounding in &self.roundings {
            let operand = shifted(text, rounding.add);
            text = match rounding.grid {
                Grid::Every(size) => format!("floor({operand}, {size})"),
                Grid::Calendar(unit, _) => format!("{}({operand}, {:+})", unit.name(), rounding.blocks),
            };
        }
        f.write_str(&shifted(text, self.shift))
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Expr::Var(variable) => variable.fmt(f),
            Expr::Value(value) => value.fmt(f),
            Expr::Moment(moment) => moment.fmt(f),
            Expr::Compound(name, parts) => write!(f, "{name}({})", list(parts)),
            Expr::Call(function, parts) => write!(f, "#{}({})", function.name(), list(parts)),
            Expr::Chain(first, rest) => {
                write!(f, "({first}")?;
                for (operator, next) in rest {
                    write!(f, " {} {next}", operator.symbol())?;
                }
                f.write_str(")")
            }
            Expr::Onset(operations, comparison, bound) => {
                let tick = Expr::Chain(Box::new(Expr::Moment(Moment::now())), operations.clone());
                write!(f, "onset({tick} {} {bound})", comparison.symbol())
            }
            Expr::OrNull(inner) => write!(f, "or_null({inner})"),
            Expr::Kind(inner) => write!(f, "kind({inner})"),
        }
    }
}

impl Display for Lifetime {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for from in &self.from {
            write!(f, " from {from}")?;
        }
        for through in &self.through {
            write!(f, " through {through}")?;
        }
        Ok(())
    }
}

impl Program {
    /// Several tables have the name of one relation, so the number tells them apart.
    fn label(&self, table: TableId) -> String {
        format!("{}.{}", self[table].name, table.0)
    }

    fn atom(&self, atom: &Atom) -> String {
        format!("{}({})", self.label(atom.table), list(&atom.arguments))
    }

    pub(super) fn literal(&self, literal: &Literal) -> String {
        match literal {
            Literal::Atom(atom) => self.atom(atom),
            Literal::Absent(atom) => format!("not {}", self.atom(atom)),
            Literal::Compare(left, comparison, right) => format!("{left} {} {right}", comparison.symbol()),
            Literal::Sieve(left, comparison, right) => format!("wanted if {left} {} {right}", comparison.symbol()),
            Literal::Test(expr) => format!("defined {expr}"),
            Literal::Within(variable, low, high) => format!("{variable} = {low}..{high}"),
            Literal::Member(variable, generator, arguments) => {
                format!("{variable} = #{}({})", generator.name(), list(arguments))
            }
            Literal::Before(Before(early, late)) => format!("{early} <= {late}"),
        }
    }

    fn rule(&self, table: TableId, rule: &Rule) -> String {
        let head = format!("{}({})", self.label(table), list(&rule.head));
        if rule.body.is_empty() {
            return head;
        }
        format!("{head} :- {}", list(rule.body.iter().map(|literal| self.literal(literal))))
    }

    fn aggregate_atom(&self, aggregate: &AggregateAtom) -> String {
        let guards = aggregate.guards.iter().map(|(comparison, bound)| format!("{} {bound}", comparison.symbol()));
        format!("#{} {} {}", aggregate.aggregator.name(), self.atom(&aggregate.group), list(guards))
    }

    fn ground_rule(&self, rule: &GroundRule) -> String {
        let head = match &rule.head {
            GroundHead::OneOf(atoms) => atoms.iter().map(|atom| self.atom(atom)).collect::<Vec<_>>().join(" | "),
            GroundHead::Choice(atom) => format!("{{ {} }}", self.atom(atom)),
            GroundHead::Supports(atom) => format!("may need {}", self.atom(atom)),
            GroundHead::Formula(atom) => format!("require {}", self.atom(atom)),
            GroundHead::Defines(atom) => format!("define {}", self.atom(atom)),
        };
        let present = rule.present.iter().map(|atom| self.atom(atom));
        let absent = rule.absent.iter().map(|atom| format!("not {}", self.atom(atom)));
        let aggregates = rule.aggregates.iter().map(|aggregate| self.aggregate_atom(aggregate));
        format!("{head} :- {}", list(present.chain(absent).chain(aggregates)))
    }

    fn rows(&self, rows: &Rows) -> String {
        format!(
            "the latest {} of {} by columns [{}]",
            rows.count,
            list(rows.streams.iter().map(|&id| self.label(id))),
            list(&rows.by)
        )
    }

    /// Describes a table that has no rules to print.
    fn operator(&self, definition: &Definition) -> String {
        let label = |table: &TableId| self.label(*table);
        match definition {
            Definition::Rules(_)
            | Definition::Expiring(..)
            | Definition::Extreme { .. }
            | Definition::Streaks { .. } => "empty".into(),
            Definition::GuardedClock { guards, steps } => {
                format!(
                    "the evaluation tick, {}, while there are rows in [{}]",
                    list(steps),
                    list(guards.iter().map(label))
                )
            }
            Definition::Ranking(Ranking { probes, items, keys, comparison, measure, having }) => {
                let (probes, items, symbol) = (label(probes), label(items), comparison.symbol());
                format!(
                    "{probes} with the {measure:?} of {items} that are {symbol} it, by its first {keys}{}",
                    tests(having)
                )
            }
            Definition::Top { source, keys, count, extreme } => {
                format!("the {count} {} rows of {} by its first {keys}", extreme.name(), label(source))
            }
            Definition::Least(least) => {
                format!("the rows of {} that are admitted as the {}", label(&least.candidates), least.extreme.name())
            }
            Definition::Edited { initial, changes, .. } => format!("{}, changed by {}", label(initial), label(changes)),
            Definition::Given => "given facts".into(),
            Definition::Arrivals => "arrivals, with tick and position".into(),
            Definition::Last => "the last tick".into(),
            Definition::Clock => "the evaluation tick".into(),
            Definition::TemporalFilter(source, lifetime) => format!("{}{lifetime}", label(source)),
            Definition::Aggregate { source, keys, aggregator, possible, having } => {
                let tests = tests(having);
                format!(
                    "{}#{} of {} by its first {keys}{tests}",
                    if *possible { "possible " } else { "" },
                    aggregator.name(),
                    label(source)
                )
            }
            Definition::Full { source, from, to } => {
                format!("{} at every tick from max({}) to min({})", label(source), list(from), list(to))
            }
            Definition::Coalesce(source) => format!("the maximal intervals of {}", label(source)),
            Definition::Previous(source) => format!("{} at the previous tick", label(source)),
            Definition::Memory { initial, insert, delete } => {
                format!("memory from {}, inserting {}, deleting {}", label(initial), label(insert), label(delete))
            }
            Definition::History { source, shift } => format!("the intervals of {}, shifted by {shift}", label(source)),
            Definition::RowsWindow { rows, stream, history } => {
                format!(
                    "{} {} among {}",
                    label(stream),
                    if *history { "with its last tick" } else { "while" },
                    self.rows(rows)
                )
            }
            Definition::RowsEdge(rows) => format!("the first tick of {}", self.rows(rows)),
            Definition::Chosen(possible) => format!("the solver's choice from {}", label(possible)),
            Definition::Unsolved(_) => "the solver finds no answer".into(),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for table in self.table_ids() {
            match &self[table].definition {
                Definition::Rules(rules) if !rules.is_empty() => {
                    for rule in rules {
                        writeln!(f, "{}.", self.rule(table, rule))?;
                    }
                }
                Definition::Expiring(rule, lifetime) => writeln!(f, "{}, kept{lifetime}.", self.rule(table, rule))?,
                Definition::Extreme { rule, lifetime, keys, aggregator } => {
                    let (rule, extreme) = (self.rule(table, rule), aggregator.name());
                    writeln!(f, "{rule}, kept{lifetime} while it has the #{extreme} by its first {keys}.")?;
                }
                Definition::Streaks { rule, from, .. } => {
                    writeln!(
                        f,
                        "{}, without its tick while it has each from max({}) to now.",
                        self.rule(table, rule),
                        list(from)
                    )?;
                }
                other => writeln!(f, "{}/{} = {}.", self.label(table), self[table].arity, self.operator(other))?,
            }
        }
        for rule in &self.ground {
            writeln!(f, "solve for each {}: {}.", self.label(rule.instances), self.ground_rule(rule))?;
        }
        let visible = self.relations.iter().filter_map(|relation| relation.visible);
        writeln!(f, "show {}.", list(visible.map(|table| self.label(table))))
    }
}
