//! An evaluator written straight from the definitions. It tries every value for every variable and visits every tick.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::tree::{Braces, Case, Element, Fact, Formula, Head, Rule, Statistic, Term, VALUES, Variable, Window, show};

/// Where the timeline has no end, no generated program can tell the ticks past its last one plus this from each other.
const MARGIN: i64 = 30;

/// Derived facts, each at a tick.
pub type Interpretation = BTreeSet<(i64, Fact)>;
type Bindings = Vec<i64>;

/// An interval of ticks, and the stream facts on it that `rows` windows have kept, as positions in the stream.
#[derive(Clone)]
struct View {
    first: i64,
    last: i64,
    kept: Option<Vec<usize>>,
}

pub struct Naive<'a> {
    case: &'a Case,
    /// Without repeats in a tick.
    stream: Vec<(i64, Fact)>,
    position: std::collections::HashMap<(i64, Fact), usize>,
    /// Recorded, memory and output facts, at each tick at which they are data.
    state: HashSet<(i64, Fact)>,
    pub now: i64,
}

fn compare(left: i64, comparison: &str, right: i64) -> bool {
    match comparison {
        "=" => left == right,
        "!=" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    }
}

fn value(term: &Term, tick: i64, bindings: &Bindings) -> i64 {
    match term {
        Term::Int(int) => *int,
        Term::Variable(variable, shift) => bindings[variable.id] + shift,
        Term::Now(shift) => tick + shift,
        Term::Blank => unreachable!("a blank has no one value"),
    }
}

fn aggregate(function: &str, tuples: &BTreeSet<Vec<i64>>) -> i64 {
    let firsts = tuples.iter().map(|tuple| tuple[0]);
    match function {
        "count" => tuples.len() as i64,
        "sum" => firsts.sum(),
        "sum+" => firsts.filter(|&weight| weight > 0).sum(),
        "min" => firsts.min().unwrap_or(i64::MAX),
        _ => firsts.max().unwrap_or(i64::MIN),
    }
}

/// Whether `result COMPARISON #STATISTIC { tuples }` holds.
fn has_statistic(result: &[i64], comparison: &str, statistic: Statistic, tuples: &BTreeSet<Vec<i64>>) -> bool {
    let terms: Vec<i64> = tuples.iter().map(|tuple| tuple[0]).collect();
    let n = terms.len();
    match statistic {
        Statistic::Top(count) => tuples.iter().rev().take(count).any(|tuple| tuple == result),
        Statistic::Bottom(count) => tuples.iter().take(count).any(|tuple| tuple == result),
        _ if n == 0 => false,
        Statistic::Quantile { percent } => {
            compare(result[0], comparison, terms[(percent * n).div_ceil(100).max(1) - 1])
        }
        Statistic::Median => compare(2 * result[0], comparison, terms[(n - 1) / 2] + terms[n / 2]),
        Statistic::Stddev => {
            // Both sides are squared, and multiplied by n·(n-1).
            let (n, sum, squares) = (n as i64, terms.iter().sum::<i64>(), terms.iter().map(|x| x * x).sum::<i64>());
            n > 1 && compare(result[0] * result[0].abs() * n * (n - 1), comparison, n * squares - sum * sum)
        }
    }
}

fn is_between(result: i64, braces: &Braces, tick: i64, bindings: &Bindings) -> bool {
    braces.lower.is_none_or(|lower| value(&lower, tick, bindings) <= result)
        && braces.upper.is_none_or(|upper| result <= value(&upper, tick, bindings))
}

fn ground_literal(literal: &Formula, tick: i64, bindings: &Bindings) -> String {
    match literal {
        Formula::Atom(name, terms) => show(&(name, terms.iter().map(|term| value(term, tick, bindings)).collect())),
        Formula::Not(_, inner) => format!("not {}", ground_literal(inner, tick, bindings)),
        _ => unreachable!("a literal is an atom or its negation"),
    }
}

impl<'a> Naive<'a> {
    pub fn new(case: &'a Case) -> Naive<'a> {
        let mut seen = HashSet::new();
        let stream: Vec<(i64, Fact)> = case.stream.iter().filter(|fact| seen.insert(*fact)).cloned().collect();
        let position = stream.iter().cloned().zip(0..).collect();
        Naive { case, stream, position, state: HashSet::new(), now: case.first }
    }

    fn whole(&self) -> View {
        View { first: self.case.first, last: if self.case.ends { self.case.last } else { i64::MAX }, kept: None }
    }

    fn ticks(&self, view: &View) -> std::ops::RangeInclusive<i64> {
        view.first..=if view.last == i64::MAX { self.case.last + MARGIN } else { view.last }
    }

    fn cut(&self, window: &Window, view: &View, tick: i64) -> View {
        let mut kept = view.kept.clone();
        let (first, last) = match *window {
            Window::All => return self.whole(),
            Window::Range { back, ahead, step } => {
                (tick.div_euclid(step) * step - back, tick.div_euclid(step) * step + ahead)
            }
            Window::Tumble { size, step } => {
                let last = (tick - step + 1..=tick).find(|last| (last + 1) % step == 0).unwrap();
                (last - size + 1, last)
            }
            Window::Each { size, step } if (tick + 1) % step == 0 => (tick - size + 1, tick),
            Window::Each { .. } => (tick + 1, tick),
            Window::Past => (view.first, tick),
            Window::Future => (tick, view.last),
            Window::Rows { count, of, by_first } => {
                let mut facts = kept.unwrap_or_else(|| (0..self.stream.len()).collect());
                facts.retain(|&at| (view.first..=view.last.min(tick)).contains(&self.stream[at].0));
                let counted: Vec<usize> =
                    facts.iter().copied().filter(|&at| of.is_none_or(|of| self.stream[at].1.0 == of)).collect();
                let is_rival =
                    |a: usize, b: usize| b > a && (!by_first || self.stream[a].1.1[0] == self.stream[b].1.1[0]);
                facts.retain(|&at| {
                    !counted.contains(&at) || counted.iter().filter(|&&other| is_rival(at, other)).count() < count
                });
                kept = Some(facts);
                let nth_latest = counted.iter().rev().nth(count - 1).filter(|_| !by_first);
                (nth_latest.map_or(view.first, |&at| self.stream[at].0), tick)
            }
        };
        View { first: first.max(view.first), last: last.min(view.last), kept }
    }

    /// Every way to give `variables` values.
    fn extend(&self, variables: &[Variable], bindings: &Bindings) -> Vec<Bindings> {
        variables.iter().fold(vec![bindings.clone()], |all, variable| {
            let values = if variable.is_tick { self.ticks(&self.whole()) } else { 0..=VALUES - 1 };
            let bind = |(mut bindings, value): (Bindings, i64)| {
                bindings.resize(bindings.len().max(variable.id + 1), 0);
                bindings[variable.id] = value;
                bindings
            };
            all.into_iter()
                .flat_map(|bindings| values.clone().map(move |value| (bindings.clone(), value)))
                .map(bind)
                .collect()
        })
    }

    fn has_fact(&self, fact: Fact, view: &View, tick: i64, derived: &Interpretation) -> bool {
        if fact.0 == "k" {
            return self.case.known.contains(&fact.1[0]);
        }
        if fact.0 == "t" {
            let latest = self.case.changes.iter().rfind(|&&(at, _, value)| at <= tick && value == fact.1[0]);
            let is_listed = latest.map_or(self.case.listed.contains(&fact.1[0]), |&(_, adds, _)| adds);
            return is_listed && (view.first..=view.last).contains(&tick);
        }
        let fact = (tick, fact);
        let is_kept = |at: &usize| view.kept.as_ref().is_none_or(|kept| kept.contains(at));
        (view.first..=view.last).contains(&tick)
            && (self.position.get(&fact).is_some_and(is_kept) || self.state.contains(&fact) || derived.contains(&fact))
    }

    fn holds(&self, formula: &Formula, view: &View, tick: i64, bindings: &Bindings, derived: &Interpretation) -> bool {
        let here = |inner: &Formula, bindings: &Bindings| self.holds(inner, view, tick, bindings, derived);
        let at = |inner: &Formula, tick: i64| self.holds(inner, view, tick, bindings, derived);
        let values = |terms: &[Term], bindings: &Bindings| -> Vec<i64> {
            terms.iter().map(|term| value(term, tick, bindings)).collect()
        };
        let tuples = |terms: &[Term], locals: &[Variable], condition: &Formula| -> BTreeSet<Vec<i64>> {
            let instances = self.extend(locals, bindings);
            instances
                .iter()
                .filter(|bindings| here(condition, bindings))
                .map(|bindings| values(terms, bindings))
                .collect()
        };
        match formula {
            Formula::Atom(name, terms) => match terms.iter().position(|term| matches!(term, Term::Blank)) {
                Some(blank) => (0..VALUES).any(|int| {
                    here(
                        &Formula::Atom(name, [&terms[..blank], &[Term::Int(int)], &terms[blank + 1..]].concat()),
                        bindings,
                    )
                }),
                None => self.has_fact(
                    (name, terms.iter().map(|term| value(term, tick, bindings)).collect()),
                    view,
                    tick,
                    derived,
                ),
            },
            Formula::Named(name, terms) => here(&Formula::Atom(name, terms.clone()), bindings),
            Formula::Compare(left, comparison, right) => {
                compare(value(left, tick, bindings), comparison, value(right, tick, bindings))
            }
            Formula::Not(locals, inner) => !self.extend(locals, bindings).iter().any(|bindings| here(inner, bindings)),
            Formula::And(parts) => parts.iter().all(|part| here(part, bindings)),
            Formula::Or(parts) => parts.iter().any(|part| here(part, bindings)),
            Formula::Some(inner) => self.ticks(view).any(|tick| at(inner, tick)),
            Formula::Always(inner) => self.ticks(view).all(|tick| at(inner, tick)),
            Formula::At(term, inner) => {
                let tick = value(term, tick, bindings);
                (view.first..=view.last).contains(&tick) && at(inner, tick)
            }
            Formula::Window(window, inner) => {
                let view = self.cut(window, view, tick);
                view.first <= view.last && self.holds(inner, &view, tick, bindings, derived)
            }
            Formula::Aggregate { function, terms, locals, condition, comparison, bound } => compare(
                aggregate(function, &tuples(terms, locals, condition)),
                comparison,
                value(bound, tick, bindings),
            ),
            Formula::Statistic { statistic, terms, locals, condition, comparison, result } => {
                has_statistic(&values(result, bindings), comparison, *statistic, &tuples(terms, locals, condition))
            }
            Formula::Conditional(element) => {
                let instances = self.extend(&element.locals, bindings);
                instances.iter().all(|bindings| !here(&element.condition, bindings) || here(&element.literal, bindings))
            }
            Formula::Literals(braces) => {
                let mut literals = BTreeSet::new();
                for Element { locals, literal, condition, .. } in &braces.elements {
                    for bindings in self.extend(locals, bindings) {
                        if here(condition, &bindings) && here(literal, &bindings) {
                            literals.insert(ground_literal(literal, tick, &bindings));
                        }
                    }
                }
                is_between(literals.len() as i64, braces, tick, bindings)
            }
            Formula::Chain(terms, [first, second]) => {
                let [a, b, c] = terms.map(|term| value(&term, tick, bindings));
                compare(a, first, b) && compare(b, second, c)
            }
        }
    }

    /// Each element of a head, with each way to make its condition and its atom true in `model`.
    fn chosen<'e>(
        &self,
        elements: &'e [Element],
        bindings: &Bindings,
        model: &Interpretation,
    ) -> Vec<(&'e Element, Bindings)> {
        let mut chosen = Vec::new();
        for element in elements {
            for bindings in self.extend(&element.locals, bindings) {
                if self.is_true(&element.condition, &bindings, model)
                    && self.is_true(&element.literal, &bindings, model)
                {
                    chosen.push((element, bindings));
                }
            }
        }
        chosen
    }

    fn is_true(&self, formula: &Formula, bindings: &Bindings, derived: &Interpretation) -> bool {
        self.holds(formula, &self.whole(), self.now, bindings, derived)
    }

    /// The instances of a rule whose body holds, without those whose whole head is off the timeline.
    fn firing(&self, rule: &Rule, derived: &Interpretation) -> Vec<Bindings> {
        let whole = self.whole();
        let is_dropped = |bindings: &Bindings| matches!(&rule.head, Head::Formula(_, Formula::At(tick, _)) if !(whole.first..=whole.last).contains(&value(tick, self.now, bindings)));
        let mut instances = self.extend(&rule.variables, &Vec::new());
        instances.retain(|bindings| !is_dropped(bindings) && self.is_true(&rule.body, bindings, derived));
        instances
    }

    /// The facts that a head without choices asks for.
    fn demanded(&self, head: &Formula, view: &View, tick: i64, bindings: &Bindings) -> Vec<(i64, Fact)> {
        match head {
            Formula::Atom(name, terms) => {
                vec![(tick, (name, terms.iter().map(|term| value(term, tick, bindings)).collect()))]
            }
            Formula::And(parts) => parts.iter().flat_map(|part| self.demanded(part, view, tick, bindings)).collect(),
            Formula::Always(inner) => {
                self.ticks(view).flat_map(|tick| self.demanded(inner, view, tick, bindings)).collect()
            }
            Formula::At(term, inner) => self.demanded(inner, view, value(term, tick, bindings), bindings),
            Formula::Window(window, inner) => self.demanded(inner, &self.cut(window, view, tick), tick, bindings),
            _ => unreachable!("the head leaves a choice"),
        }
    }

    fn shaping_rules(&self) -> impl Iterator<Item = &'a Rule> + use<'a> {
        self.case
            .rules
            .iter()
            .filter(|rule| !matches!(rule.head, Head::Formula("insert" | "delete" | "output", _) | Head::Cost { .. }))
    }

    /// Whether `smaller` satisfies the head of an instance in the reduct of `model`. A choice `a` is `a or a'`, and a
    /// minimal model has the hidden `a'` exactly where it lacks `a`.
    fn satisfies(&self, head: &Head, bindings: &Bindings, smaller: &Interpretation, model: &Interpretation) -> bool {
        match head {
            Head::None => false,
            Head::Cost { .. } => true,
            Head::Formula(_, head) => self.is_true(head, bindings, smaller),
            Head::Conditional(elements) => {
                let chosen = self.chosen(elements, bindings, model);
                chosen.iter().any(|(element, bindings)| self.is_true(&element.literal, bindings, smaller))
            }
            Head::Aggregate(braces) => {
                let chosen = self.chosen(&braces.elements, bindings, model);
                let is_kept = |(element, bindings): &(&Element, Bindings)| {
                    !self.is_true(&element.condition, bindings, smaller)
                        || self.is_true(&element.literal, bindings, smaller)
                };
                let tuple = |(element, bindings): &(&Element, Bindings)| {
                    element.terms.iter().map(|term| value(term, self.now, bindings)).collect()
                };
                let result = aggregate(braces.function.unwrap(), &chosen.iter().map(tuple).collect());
                chosen.iter().all(is_kept) && is_between(result, braces, self.now, bindings)
            }
            Head::Choice(lower, atoms, upper) => {
                let facts: Interpretation =
                    atoms.iter().flat_map(|atom| self.demanded(atom, &self.whole(), self.now, bindings)).collect();
                let chosen = &facts & model;
                chosen.is_subset(smaller)
                    && lower.is_none_or(|lower| lower <= chosen.len() as i64)
                    && upper.is_none_or(|upper| chosen.len() as i64 <= upper)
            }
        }
    }

    /// The reduct of `derived`, if that is a model.
    fn reduct(&self, derived: &Interpretation) -> Option<Vec<(&'a Rule, Bindings)>> {
        let instances = self
            .shaping_rules()
            .flat_map(|rule| self.firing(rule, derived).into_iter().map(move |bindings| (rule, bindings)));
        instances
            .map(|(rule, bindings)| self.satisfies(&rule.head, &bindings, derived, derived).then_some((rule, bindings)))
            .collect()
    }

    /// The one answer of a stratified program, if it has one.
    pub fn least_answer(&self) -> Option<Interpretation> {
        let mut derived = Interpretation::new();
        for stratum in 0..=self.case.rules.iter().map(|rule| rule.stratum).max()? {
            let mut size = usize::MAX;
            while std::mem::replace(&mut size, derived.len()) != size {
                for rule in self.shaping_rules().filter(|rule| rule.stratum == stratum) {
                    let Head::Formula(_, head) = &rule.head else { continue };
                    for bindings in self.firing(rule, &derived) {
                        derived.extend(self.demanded(head, &self.whole(), self.now, &bindings));
                    }
                }
            }
            derived = derived.iter().filter(|fact| !self.is_beaten(fact, &derived)).cloned().collect();
        }
        let is_violated = |rule: &Rule| matches!(rule.head, Head::None) && !self.firing(rule, &derived).is_empty();
        (!self.case.rules.iter().any(is_violated)).then_some(derived)
    }

    /// Whether a fact of a `#least` or `#greatest` relation has a better rival.
    fn is_beaten(&self, (tick, (name, values)): &(i64, Fact), derived: &Interpretation) -> bool {
        let Some((_, extreme)) = self.case.extremes.iter().find(|(relation, _)| relation == name) else { return false };
        let mut better = if *extreme == "least" { 0..values[1] } else { values[1] + 1..VALUES };
        better.any(|other| derived.contains(&(*tick, (*name, vec![values[0], other]))))
    }

    /// The answers whose facts are among `candidates`.
    pub fn answers(&self, candidates: &[(i64, Fact)]) -> Vec<Interpretation> {
        let pick = |bits: u32| -> Interpretation {
            (0..).zip(candidates).filter(|(at, _)| bits >> at & 1 == 1).map(|(_, fact)| fact.clone()).collect()
        };
        let is_answer = |&bits: &u32| {
            let model = pick(bits);
            self.reduct(&model).is_some_and(|reduct| {
                !(0..bits).filter(|smaller| smaller & bits == *smaller).map(pick).any(|smaller| {
                    reduct.iter().all(|(rule, bindings)| {
                        !self.is_true(&rule.body, bindings, &smaller)
                            || self.satisfies(&rule.head, bindings, &smaller, &model)
                    })
                })
            })
        };
        (0..1 << candidates.len()).filter(is_answer).map(pick).collect()
    }

    /// By priority, the sum of the weights in the set of tuples.
    fn cost(&self, answer: &Interpretation) -> BTreeMap<i64, i64> {
        let mut tuples: BTreeSet<Vec<i64>> = BTreeSet::new();
        for rule in &self.case.rules {
            let Head::Cost { weight, priority, terms } = &rule.head else { continue };
            for bindings in self.firing(rule, answer) {
                let tuple = [weight, priority].into_iter().chain(terms);
                tuples.insert(tuple.map(|term| value(term, self.now, &bindings)).collect());
            }
        }
        let mut cost = BTreeMap::new();
        for tuple in tuples {
            *cost.entry(tuple[1]).or_default() += tuple[0];
        }
        cost
    }

    /// The answers of least cost, and that cost: from the highest priority down, for each priority that is written as a
    /// constant or has a tuple in one of them.
    pub fn optimal(&self, mut answers: Vec<Interpretation>) -> (Vec<Interpretation>, Vec<i64>) {
        let priorities = |answers: &[Interpretation]| {
            let mut priorities: BTreeSet<i64> =
                answers.iter().flat_map(|answer| self.cost(answer).into_keys()).collect();
            for rule in &self.case.rules {
                if let Head::Cost { priority: Term::Int(written), .. } = rule.head {
                    priorities.insert(written);
                }
            }
            priorities
        };
        let sums = |answer: &Interpretation, priorities: &BTreeSet<i64>| -> Vec<i64> {
            let cost = self.cost(answer);
            priorities.iter().rev().map(|priority| cost.get(priority).copied().unwrap_or(0)).collect()
        };
        let all = priorities(&answers);
        let least = answers.iter().map(|answer| sums(answer, &all)).min();
        answers.retain(|answer| Some(sums(answer, &all)) == least);
        let optimum = answers.first().map_or(Vec::new(), |answer| sums(answer, &priorities(&answers)));
        (answers, optimum)
    }

    fn has_prefix(&self, name: &str, prefixes: &[&str]) -> bool {
        self.case.rules.iter().any(|rule| matches!(&rule.head, Head::Formula(prefix, Formula::Atom(head, _)) if *head == name && prefixes.contains(prefix)))
    }

    fn effects(&self, wanted: &str, answer: Option<&Interpretation>) -> BTreeSet<Fact> {
        let mut facts = BTreeSet::new();
        for rule in &self.case.rules {
            if let (Head::Formula(prefix, head), Some(answer)) = (&rule.head, answer)
                && *prefix == wanted
            {
                let instances = self.firing(rule, answer);
                facts.extend(
                    instances
                        .iter()
                        .flat_map(|bindings| self.demanded(head, &self.whole(), self.now, bindings))
                        .map(|(_, fact)| fact),
                );
            }
        }
        facts
    }

    /// Goes on to the next tick, and returns what this one shows.
    pub fn step(&mut self, answer: Option<&Interpretation>) -> BTreeSet<String> {
        let [inserted, deleted, output] = ["insert", "delete", "output"].map(|prefix| self.effects(prefix, answer));
        let held: BTreeSet<Fact> =
            self.state.iter().filter(|(tick, _)| *tick == self.now).map(|(_, fact)| fact.clone()).collect();
        let derived: Vec<Fact> =
            answer.into_iter().flatten().filter(|(tick, _)| *tick == self.now).map(|(_, fact)| fact.clone()).collect();
        let visible = held
            .iter()
            .filter(|fact| answer.is_some() || self.has_prefix(fact.0, &["output"]))
            .chain(&output)
            .chain(&derived);
        let shown = visible.filter(|fact| self.case.shown.contains(&fact.0)).map(show).collect();

        let recorded: Vec<Fact> = derived.into_iter().filter(|fact| self.has_prefix(fact.0, &["record"])).collect();
        self.state.extend(recorded.into_iter().map(|fact| (self.now, fact)));
        self.now += 1;
        let next = &(&(&held - &(&deleted - &inserted)) | &(&inserted - &deleted)) | &output;
        self.state.extend(next.into_iter().map(|fact| (self.now, fact)));
        shown
    }
}
