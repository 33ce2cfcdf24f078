//! Random formulas and streams. Most of what it makes passes the checker; the tests skip the rest.

use fastrand::Rng;

use crate::tree::{Case, Fact, Formula, Head, Rule, Statistic, Term, VALUES, Variable, Window};

pub const COMPARISONS: [&str; 6] = ["=", "!=", "<", "<=", ">", ">="];
const STREAMS: [(&str, usize); 5] = [("p", 1), ("p", 1), ("q", 1), ("r", 2), ("s", 0)];

/// A relation that a formula may read besides the streams.
#[derive(Clone, Copy)]
pub struct Readable {
    pub name: &'static str,
    pub arity: usize,
    pub under_not: bool,
    pub in_aggregate: bool,
}

/// Where in a rule a formula is being made.
#[derive(Clone, Default)]
struct Context {
    bound: Vec<Variable>,
    under_not: bool,
    in_aggregate: bool,
    /// Inside an `or`, which would not bind a new variable.
    in_or: bool,
}

pub struct Generator {
    pub rng: Rng,
    pub readable: Vec<Readable>,
    /// How many more windows may be wide, and how many more tick variables the rule may get.
    pub wide_windows: usize,
    pub tick_variables: usize,
    pub looks_ahead: bool,
    /// Whether there are report windows, statistics, rankings, named columns and, without look-ahead, a table.
    pub reports: bool,
    next_variable: usize,
    /// The variables of the innermost place.
    locals: Vec<Variable>,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        let looks_ahead = rng.u8(..3) == 0;
        Generator {
            rng,
            readable: Vec::new(),
            wide_windows: 0,
            tick_variables: 0,
            looks_ahead,
            reports: false,
            next_variable: 0,
            locals: Vec::new(),
        }
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn has_table(&self) -> bool {
        self.reports && !self.looks_ahead
    }

    fn variable(&mut self, is_tick: bool) -> Variable {
        self.next_variable += 1;
        self.locals.push(Variable { id: self.next_variable - 1, is_tick });
        self.locals[self.locals.len() - 1]
    }

    /// A rule with one data variable, which `head` gets along with the rule's tick variables.
    pub fn rule(
        &mut self,
        depth: usize,
        stratum: usize,
        head: impl FnOnce(&mut Self, Term, &[Variable]) -> Head,
    ) -> Rule {
        self.next_variable = 0;
        let own = self.variable(false);
        let mut parts = vec![self.formula(depth, Some(own), &Context::default())];
        while parts.len() < 3 && self.chance(40) {
            let context = Context { bound: self.locals.clone(), ..Context::default() };
            parts.push(self.formula(depth, None, &context));
        }
        let variables = std::mem::take(&mut self.locals);
        let ticks: Vec<Variable> = variables.iter().copied().filter(|variable| variable.is_tick).collect();
        Rule { head: head(self, Term::Variable(own, 0), &ticks), body: Formula::And(parts), variables, stratum }
    }

    fn term(&mut self, context: &Context) -> Term {
        let data: Vec<Variable> = context.bound.iter().copied().filter(|variable| !variable.is_tick).collect();
        match self.rng.u8(..10) {
            0..7 if !data.is_empty() => Term::Variable(self.pick(&data), i64::from(self.chance(10))),
            0..4 | 7 => Term::Int(self.rng.i64(0..VALUES)),
            _ => Term::Blank,
        }
    }

    fn atom(&mut self, binds: Option<Variable>, context: &Context) -> Formula {
        let allowed = |relation: &&Readable| {
            (relation.under_not || !context.under_not) && (relation.in_aggregate || !context.in_aggregate)
        };
        let others = self.readable.iter().filter(allowed).flat_map(|relation| [(relation.name, relation.arity); 2]);
        let choices: Vec<_> = STREAMS
            .into_iter()
            .chain([("k", 1)])
            .chain(others)
            .chain(if self.has_table() { vec![("t", 1); 3] } else { Vec::new() })
            .filter(|(_, arity)| binds.is_none() || *arity > 0)
            .collect();
        let (name, arity) = self.pick(&choices);
        let mut terms: Vec<Term> = (0..arity).map(|_| self.term(context)).collect();
        if let Some(variable) = binds {
            terms[self.rng.usize(..arity)] = Term::Variable(variable, 0);
        }
        let can_name = ["p", "r", "k", "t"].contains(&name) && terms.iter().any(|term| !matches!(term, Term::Blank));
        if self.reports && can_name && self.chance(20) {
            Formula::Named(name, terms)
        } else {
            Formula::Atom(name, terms)
        }
    }

    fn tick(&mut self, context: &Context) -> Term {
        let ticks: Vec<Variable> = context.bound.iter().copied().filter(|variable| variable.is_tick).collect();
        let shift = self.rng.i64(-2..=i64::from(self.looks_ahead));
        if !ticks.is_empty() && self.chance(70) { Term::Variable(self.pick(&ticks), shift) } else { Term::Now(shift) }
    }

    fn window(&mut self) -> Window {
        let ahead = if self.looks_ahead && self.chance(40) { self.rng.i64(1..4) } else { 0 };
        if self.wide_windows > 0 && self.chance(60) {
            self.wide_windows -= 1;
            return Window::Range { back: self.rng.i64(130..150), ahead, step: 1 };
        }
        if self.reports && self.chance(35) {
            let (size, step) = (self.rng.i64(1..6), self.rng.i64(1..5));
            return if self.chance(60) { Window::Each { size, step } } else { Window::Tumble { size, step } };
        }
        match self.rng.u8(..20) {
            0..9 => Window::Range { back: self.rng.i64(0..5), ahead, step: 1 },
            9..11 => Window::Range { back: self.rng.i64(0..4), ahead, step: self.rng.i64(2..4) },
            11..13 => {
                let size = self.rng.i64(1..4);
                Window::Tumble { size, step: size }
            }
            13 | 14 => Window::Past,
            15 if self.looks_ahead => Window::Future,
            _ => {
                let of = self.pick(&[None, Some("p"), Some("r")]);
                Window::Rows { count: self.rng.usize(1..4), of, by_first: of.is_some() && self.chance(40) }
            }
        }
    }

    /// Makes a formula in a place of its own; returns the place's variables too.
    fn place<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> (Vec<Variable>, T) {
        let outer = std::mem::take(&mut self.locals);
        let made = make(self);
        (std::mem::replace(&mut self.locals, outer), made)
    }

    /// A new variable, and a formula that binds it and goes on to use it.
    fn with_variable(&mut self, depth: usize, context: &Context) -> (Variable, Formula) {
        let (variable, mut inner) = (self.variable(false), context.clone());
        let binder = self.formula(depth, Some(variable), context);
        inner.bound.push(variable);
        let user = if self.chance(50) {
            self.formula(depth, Some(variable), &inner)
        } else {
            self.comparison(variable, context)
        };
        (variable, Formula::And(vec![binder, user]))
    }

    fn comparison(&mut self, variable: Variable, context: &Context) -> Formula {
        let other = match if variable.is_tick { self.tick(context) } else { self.term(context) } {
            Term::Blank => Term::Int(1),
            term => term,
        };
        Formula::Compare(Term::Variable(variable, 0), self.pick(&COMPARISONS), other)
    }

    fn quantified(&mut self, depth: usize, binds: Option<Variable>, context: &Context) -> Formula {
        match self.rng.u8(..10) {
            0..4 => Formula::Some(Box::new(self.formula(depth, binds, context))),
            4..7 => Formula::Always(Box::new(self.formula(depth, binds, context))),
            7 | 8 if !context.in_or && self.tick_variables > 0 => {
                self.tick_variables -= 1;
                let (tick, mut inner) = (self.variable(true), context.clone());
                inner.bound.push(tick);
                let at = Formula::At(Term::Variable(tick, 0), Box::new(self.formula(depth, binds, &inner)));
                if context.under_not || self.chance(20) {
                    Formula::And(vec![at, self.comparison(tick, context)])
                } else {
                    at
                }
            }
            _ => self.formula(depth, binds, context),
        }
    }

    fn aggregate(&mut self, depth: usize, context: &Context) -> Formula {
        let inner = Context { in_aggregate: true, in_or: false, ..context.clone() };
        let (locals, (_, condition)) = self.place(|generator| generator.with_variable(depth, &inner));
        let mut terms: Vec<Term> = locals.iter().map(|&variable| Term::Variable(variable, 0)).collect();
        self.rng.shuffle(&mut terms);
        let bound = match self.term(context) {
            Term::Blank => Term::Int(3),
            term => term,
        };
        let (function, comparison) = (self.pick(&["count", "count", "sum", "min", "max"]), self.pick(&COMPARISONS));
        Formula::Aggregate { function, terms, locals, condition: Box::new(condition), comparison, bound }
    }

    /// A statistic or ranking, which gives `binds` its value or else is tested.
    fn statistic(&mut self, depth: usize, binds: Option<Variable>, context: &Context) -> Formula {
        let inner = Context { in_aggregate: true, in_or: false, ..context.clone() };
        let (locals, (_, condition)) = self.place(|generator| generator.with_variable(depth, &inner));
        let mut terms: Vec<Term> = locals.iter().map(|&variable| Term::Variable(variable, 0)).collect();
        let count = self.rng.usize(1..4);
        let quantile = Statistic::Quantile { percent: self.pick(&[0, 25, 34, 50, 70, 95, 100]) };
        let kinds = [Statistic::Top(count), Statistic::Bottom(count), quantile, Statistic::Median, Statistic::Stddev];
        // The last two are floats, which a variable cannot hold here and which equal no int.
        let statistic = self.pick(&kinds[..if binds.is_some() { 3 } else { 5 }]);
        let comparison = match statistic {
            Statistic::Median | Statistic::Stddev => self.pick(&COMPARISONS[2..]),
            Statistic::Quantile { .. } if binds.is_none() => self.pick(&COMPARISONS),
            _ => "=",
        };
        let mut result = vec![match (binds, self.term(context)) {
            (Some(variable), _) => Term::Variable(variable, 0),
            (None, Term::Blank) => Term::Int(1),
            (None, term) => term,
        }];
        if matches!(statistic, Statistic::Top(_) | Statistic::Bottom(_)) {
            terms.truncate(if context.in_or { 1 } else { 2 });
            result.extend(locals[1..terms.len()].iter().map(|local| Term::Variable(self.variable(local.is_tick), 0)));
        }
        Formula::Statistic { statistic, terms, locals, condition: Box::new(condition), comparison, result }
    }

    /// A rule that carries the last column of a `#least` or `#greatest` relation along `r`, and may worsen it by `step`.
    pub fn relaxation(&mut self, name: &'static str, step: i64, depth: usize, stratum: usize) -> Rule {
        let mut rule = self.rule(depth, stratum, |_, to, _| Head::Formula("", Formula::Atom(name, vec![to])));
        let [from, cost] = [(); 2].map(|()| self.variable(false));
        rule.variables.append(&mut self.locals);
        let (from, worse) = (Term::Variable(from, 0), Term::Variable(cost, self.pick(&[0, step, step])));
        let (Head::Formula(_, Formula::Atom(_, head)), Formula::And(body)) = (&mut rule.head, &mut rule.body) else {
            unreachable!("the rule was just made");
        };
        let edge = Formula::Some(Box::new(Formula::Atom("r", vec![from, head[0]])));
        body.extend([
            Formula::Atom(name, vec![from, Term::Variable(cost, 0)]),
            Formula::Window(Window::Range { back: self.rng.i64(2..9), ahead: 0, step: 1 }, Box::new(edge)),
            if step > 0 {
                Formula::Compare(worse, "<", Term::Int(VALUES))
            } else {
                Formula::Compare(worse, ">=", Term::Int(0))
            },
        ]);
        head.push(worse);
        rule
    }

    /// A formula over the context's variables that also binds `binds`.
    fn formula(&mut self, depth: usize, binds: Option<Variable>, context: &Context) -> Formula {
        let Some(depth) = depth.checked_sub(1) else { return self.atom(binds, context) };
        if self.reports && self.chance(15) {
            return self.statistic(depth, binds, context);
        }
        match self.rng.u8(..24) {
            0..10 => {
                let window = self.window();
                let windowed = Formula::Window(window, Box::new(self.quantified(depth, binds, context)));
                if self.chance(20) { Formula::Window(Window::All, Box::new(windowed)) } else { windowed }
            }
            10 | 11 => Formula::At(self.tick(context), Box::new(self.formula(depth, binds, context))),
            12..15 => {
                let (first, mut inner) = (self.formula(depth, binds, context), context.clone());
                inner.bound.extend(binds);
                Formula::And(vec![first, self.formula(depth, None, &inner)])
            }
            15 | 16 => {
                let inner = Context { in_or: true, ..context.clone() };
                Formula::Or(vec![self.formula(depth, binds, &inner), self.formula(depth, binds, &inner)])
            }
            17..21 if binds.is_none() => {
                let inner = Context { under_not: true, in_or: false, ..context.clone() };
                let (locals, negated) = self.place(|generator| {
                    if generator.chance(20) {
                        generator.with_variable(depth, &inner).1
                    } else {
                        generator.formula(depth, None, &inner)
                    }
                });
                Formula::Not(locals, Box::new(negated))
            }
            21 if binds.is_none() => self.aggregate(depth, context),
            17..20 if !context.in_or && self.next_variable < 2 => {
                let (_, joined) = self.with_variable(depth, context);
                let inner = Context {
                    bound: self.locals.iter().copied().filter(|variable| Some(*variable) != binds).take(2).collect(),
                    ..context.clone()
                };
                Formula::And(vec![joined, self.atom(binds, &inner)])
            }
            _ => self.atom(binds, context),
        }
    }

    /// A case with a few bursts of facts, `gap` ticks apart at most.
    pub fn case(&mut self, rules: Vec<Rule>, shown: Vec<&'static str>, gap: i64) -> Case {
        let first = self.rng.i64(-3..4);
        let (mut tick, mut stream) = (first, Vec::new());
        for burst in 0..2 {
            tick += if burst == 0 && self.chance(40) { 0 } else { self.rng.i64(0..=gap) };
            let density = self.pick(&[1, 3, 7]);
            for _ in 0..self.rng.i64(2..8) {
                for _ in 0..self.rng.usize(0..=density) {
                    let (name, arity) = self.pick(&STREAMS);
                    let fact: Fact = (name, (0..arity).map(|_| self.rng.i64(0..VALUES)).collect());
                    stream.push((tick, fact));
                }
                tick += 1;
            }
        }
        let known = (0..VALUES).filter(|_| self.chance(70)).collect();
        let (last, ends) = (tick + self.rng.i64(0..=gap), self.chance(50));
        let (mut listed, mut changes) = (Vec::new(), Vec::new());
        if self.has_table() {
            listed = (0..VALUES).filter(|_| self.chance(40)).collect();
            for _ in 0..self.rng.usize(1..16) {
                changes.push((self.rng.i64(first..=last), self.chance(50), self.rng.i64(0..VALUES)));
            }
            changes.sort_by_key(|&(tick, ..)| tick);
        }
        Case { rules, first, last, ends, known, stream, listed, changes, extremes: Vec::new(), shown }
    }
}

/// A rule that never fires, but keeps its relation from being background.
pub fn anchor(prefix: &'static str, name: &'static str, arity: usize) -> Rule {
    let head = Head::Formula(prefix, Formula::Atom(name, vec![Term::Int(0); arity]));
    Rule { head, body: Formula::Atom("p", vec![Term::Int(VALUES)]), variables: Vec::new(), stratum: 0 }
}
