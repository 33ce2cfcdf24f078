//! Which of a stream's old rows a reader still needs, and whether the rows that were kept for another reader will do.
//!
//! A view needs one *witness* for each of its rows: the fact that keeps it longest, and of those the latest. So it can
//! do with another view's witnesses if that tests no more, reaches no less far back, and tells apart all facts that it
//! tells apart itself. All of this errs towards "no".

use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::variables::visit_bases;
use super::{Base, Definition, Expr, FOREVER, Lifetime, Literal, Moment, Program, Rule, TableId, Timebase, Var};
use crate::diagnostic::Place;
use crate::value::{Aggregator, MAX_TICK, Tick};

#[derive(Clone, Debug)]
pub struct Demand {
    /// The relation and the rule that read the stream.
    pub reader: Arc<str>,
    pub place: Option<Place>,
    pub wants: Wants,
}

#[derive(Clone, Debug)]
pub enum Wants {
    Witnesses(View),
    Latest(Latest),
}

/// A view of a stream, in which variable `i` is column `i` of the arrivals.
#[derive(Clone, Debug)]
pub struct View {
    pub table: TableId,
    /// As that table has them. An engine that leaves the table to workers still needs them for its journal.
    pub defined_by: (Rule, Lifetime),
    head: Vec<Expr>,
    /// Each with its text.
    tests: Vec<(Literal, String)>,
    lifetime: Lifetime,
    tick: Var,
    variables: u32,
    /// For a view of extremes: its number of keys, and whether it wants the greatest.
    pub best: Option<(usize, bool)>,
}

/// What a `rows` window needs of one of the streams that it counts. Distances are from the evaluation tick.
#[derive(Clone, Debug, PartialEq)]
pub struct Latest {
    pub count: i64,
    pub by: Vec<usize>,
    /// The least distance of the tick up to which it counts.
    pub until: Option<i128>,
    /// The least distance of a row that matters.
    pub reach: Option<i128>,
}

/// What was kept for one demand, as saved state records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    /// Nothing before this tick.
    earliest: Tick,
    rows: KeptRows,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum KeptRows {
    Witnesses(KeptWitnesses),
    /// All rows after `cut`, and so many of each partition before.
    Latest {
        count: i64,
        by: Vec<usize>,
        cut: Tick,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct KeptWitnesses {
    head: Vec<String>,
    tests: Vec<String>,
    from: Vec<String>,
    through: Vec<String>,
    variables: u32,
    /// Only the tick of a fact decides its lifetime, so a witness is the latest of its kind.
    is_by_tick: bool,
    /// A later fact always lives longer.
    slides: bool,
    best: Option<(usize, bool)>,
}

fn texts<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}

/// The tick at a distance from another; before all ticks if there is no bound.
fn at_distance(tick: Tick, distance: Option<i128>) -> Tick {
    distance.map_or(-FOREVER, |distance| (i128::from(tick) + distance).clamp((-FOREVER).into(), FOREVER.into()) as Tick)
}

// In what follows, `time.now` is the first tick that is yet to be evaluated.
impl Demand {
    /// The earliest tick whose rows can still matter.
    pub fn earliest(&self, time: &Timebase) -> Tick {
        let earliest = match &self.wants {
            Wants::Witnesses(view) => view.earliest(time),
            Wants::Latest(latest) => at_distance(time.now, latest.reach),
        };
        earliest.max(time.start)
    }

    pub fn kept(&self, time: &Timebase) -> Kept {
        let rows = match &self.wants {
            Wants::Witnesses(view) => KeptRows::Witnesses(view.kept()),
            Wants::Latest(latest) => {
                KeptRows::Latest { count: latest.count, by: latest.by.clone(), cut: latest.cut(time) }
            }
        };
        Kept { earliest: self.earliest(time), rows }
    }

    pub fn is_met_by(&self, kept: &Kept, time: &Timebase) -> bool {
        let has_its_rows = match (&self.wants, &kept.rows) {
            (Wants::Witnesses(view), KeptRows::Witnesses(old)) => view.is_met_by(old, time),
            (Wants::Latest(latest), KeptRows::Latest { count, by, cut }) => {
                latest.by == *by && latest.count <= *count && latest.cut(time) >= *cut
            }
            _ => false,
        };
        has_its_rows && self.earliest(time) >= kept.earliest
    }
}

impl Latest {
    /// The window needs all rows after this tick, and the latest ones up to it.
    pub fn cut(&self, time: &Timebase) -> Tick {
        at_distance(time.now, self.until).min(time.now - 1)
    }
}

impl View {
    fn is_on_tick(&self, limit: &Moment) -> bool {
        limit.variable().is_none_or(|variable| variable == self.tick)
    }

    /// Lifetimes are monotone in the tick, so this is a binary search.
    fn earliest(&self, time: &Timebase) -> Tick {
        let limits = || self.lifetime.through.iter().filter(|limit| self.is_on_tick(limit));
        let (mut low, mut high) = (-MAX_TICK, FOREVER);
        while low < high {
            let middle = low + (high.abs_diff(low) / 2) as Tick;
            if limits().all(|limit| limit.evaluate(middle, time) >= time.now) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        low
    }

    fn kept(&self) -> KeptWitnesses {
        KeptWitnesses {
            head: texts(&self.head),
            tests: self.tests.iter().map(|(_, text)| text.clone()).collect(),
            from: texts(&self.lifetime.from),
            through: texts(&self.lifetime.through),
            variables: self.variables,
            is_by_tick: self.lifetime.moments().all(|limit| self.is_on_tick(limit)),
            slides: matches!(&self.lifetime.through[..], [end] if end.is_shifted() && end.variable() == Some(self.tick)),
            best: self.best,
        }
    }

    fn is_met_by(&self, old: &KeptWitnesses, time: &Timebase) -> bool {
        let own = self.kept();
        // A variable that the old view lacks is computed from others, which are looked at in their turn.
        let is_told_apart = |variable: Var| variable.0 >= old.variables || old.head.contains(&variable.to_string());
        let has_its_tests = old.tests.iter().all(|test| own.tests.contains(test));
        let can_test = |(test, text): &(Literal, String)| {
            old.tests.contains(text) || test.variables().into_iter().all(is_told_apart)
        };
        let can_compute =
            |expr: &Expr| old.head.contains(&expr.to_string()) || expr.variables().into_iter().all(is_told_apart);
        if !has_its_tests || !self.tests.iter().all(can_test) || !self.head.iter().all(can_compute) {
            return false;
        }
        let lives_alike = own.from == old.from && own.through == old.through;
        if let Some((keys, _)) = old.best {
            // Rows that another had beaten are gone, so they must be beaten here too.
            let ranks_alike = own.best == old.best && own.head.get(..=keys) == old.head.get(..=keys);
            let is_shorter = old.slides && own.from == old.from;
            return ranks_alike && own.tests.len() == old.tests.len() && (lives_alike || is_shorter);
        }
        if lives_alike {
            return true;
        }
        // The latest fact of its kind stands for the earlier ones, unless it starts to hold after them.
        let has_started = |from: &Moment| !self.is_on_tick(from) || from.evaluate(time.now - 1, time) <= time.now;
        let starts_in_time = own.from == old.from || self.lifetime.from.iter().all(has_started);
        old.is_by_tick
            && self.lifetime.variables().into_iter().all(|variable| variable == self.tick || is_told_apart(variable))
            && (starts_in_time || is_told_apart(self.tick))
    }
}

impl Program {
    /// Adds the demands of the views, once the tables are final.
    pub(super) fn add_demands_of_views(&mut self) {
        let Some(mut saved) = self.saved.take() else { return };
        let entries = saved.streams.iter().map(|stream| self.relations[stream.relation.index()].entry);
        let streams: HashMap<TableId, usize> = entries.flatten().zip(0..).collect();
        for table in self.table_ids() {
            let (rule, lifetime, best) = match &self[table].definition {
                Definition::Expiring(rule, lifetime) | Definition::Streaks { rule, lifetime, .. } => {
                    (rule, lifetime, None)
                }
                Definition::Extreme { rule, lifetime, keys, aggregator } => {
                    (rule, lifetime, Some((*keys, *aggregator == Aggregator::Max)))
                }
                _ => continue,
            };
            if let Some(&stream) = rule.body[0].as_atom().and_then(|atom| streams.get(&atom.table)) {
                let wants = Wants::Witnesses(self.view(table, rule, lifetime.clone(), best));
                saved.streams[stream].demands.push(Demand {
                    reader: self[table].name.clone(),
                    place: rule.place,
                    wants,
                });
            }
        }
        self.saved = Some(saved);
    }

    fn view(&self, table: TableId, rule: &Rule, mut lifetime: Lifetime, best: Option<(usize, bool)>) -> View {
        let atom = rule.body[0].as_atom().expect("a view starts with its atom");
        let defined_by = (rule.clone(), lifetime.clone());
        let (mut names, mut equations): (HashMap<Var, Var>, Vec<Literal>) = Default::default();
        for (column, argument) in (0..).map(Var).zip(&atom.arguments) {
            match argument.as_var().map(|variable| *names.entry(variable).or_insert(column)) {
                None => equations.push(Literal::equal(column, argument.clone())),
                Some(earlier) if earlier != column => equations.push(Literal::equal(column, Expr::Var(earlier))),
                Some(_) => {}
            }
        }
        let mut variables = atom.arguments.len() as u32;
        let mut rename = |base: &mut Base| {
            if let Base::Var(variable) = base {
                *variable = *names.entry(*variable).or_insert_with(|| {
                    variables += 1;
                    Var(variables - 1)
                });
            }
        };
        let (mut head, mut tests) = (rule.head.clone(), rule.body[1..].to_vec());
        visit_bases(&mut head, &mut tests, &mut rename);
        for limit in lifetime.moments_mut() {
            rename(&mut limit.base);
        }
        let tests = equations.into_iter().chain(tests).map(|test| (test.clone(), self.literal(&test))).collect();
        View { table, defined_by, head, tests, lifetime, tick: Var(self[atom.table].values() as u32), variables, best }
    }
}
