//! Random programs with conditional literals, recursive aggregates, aggregates in heads, chains and linear terms.

use crate::generate::{COMPARISONS, Generator, anchor};
use crate::tree::{Braces, Case, Element, Formula, Head, Rule, Term, VALUES, Variable, Window};

/// The variable of a rule, and that of each of its elements.
const OWN: Variable = Variable { id: 0, is_tick: false };
const LOCAL: Variable = Variable { id: 1, is_tick: false };

fn plain(variable: Variable) -> Term {
    Term::Variable(variable, 0)
}

pub fn case(seed: u64) -> Case {
    let mut generator = Generator::new(seed);
    let mut rules = vec![anchor("", "a", 0), anchor("", "b", 0), anchor("", "c", 1)];
    for _ in 0..generator.rng.usize(2..5) {
        let mut parts = vec![generator.data(OWN)];
        for _ in 0..generator.rng.usize(0..3) {
            parts.push(generator.body_part());
        }
        rules.push(Rule { head: generator.clingo_head(), body: Formula::And(parts), variables: vec![OWN], stratum: 0 });
    }
    generator.case(rules, vec!["a", "b", "c"], 2)
}

impl Generator {
    /// Binds the variable from the input, at times through a linear term.
    fn data(&mut self, variable: Variable) -> Formula {
        let shift = if self.chance(25) { self.pick(&[-1, 1]) } else { 0 };
        let name = self.pick(&["k", "p", "q"]);
        let atom = Formula::Atom(name, vec![Term::Variable(variable, shift)]);
        let window = Window::Range { back: self.rng.i64(1..4), ahead: 0, step: 1 };
        let seen = if name == "k" { atom } else { Formula::Window(window, Box::new(Formula::Some(Box::new(atom)))) };
        if shift == 0 {
            return seen;
        }
        Formula::And(vec![seen, Formula::Chain([Term::Int(0), plain(variable), Term::Int(VALUES)], ["<=", "<"])])
    }

    fn derived(&mut self, variable: Variable) -> Formula {
        match self.pick(&["a", "b", "c", "c", "c"]) {
            "c" => Formula::Atom("c", vec![plain(variable)]),
            name => Formula::Atom(name, Vec::new()),
        }
    }

    fn literal(&mut self, variable: Variable) -> Formula {
        let atom = self.derived(variable);
        if self.chance(25) { Formula::Not(Vec::new(), Box::new(atom)) } else { atom }
    }

    /// Binds [`LOCAL`].
    fn condition(&mut self, derived_percent: u8) -> Formula {
        let mut parts = vec![self.data(LOCAL)];
        if self.chance(derived_percent) {
            parts.push(self.literal(LOCAL));
        }
        if self.chance(30) {
            parts.push(Formula::Compare(plain(LOCAL), self.pick(&COMPARISONS), plain(OWN)));
        }
        Formula::And(parts)
    }

    /// Its weight may be negative, and need not tell the tuples apart.
    fn tuple(&mut self) -> Vec<Term> {
        let weight = if self.chance(30) { Term::Int(1) } else { Term::Variable(LOCAL, self.rng.i64(-1..2)) };
        if self.chance(70) { vec![weight, plain(LOCAL)] } else { vec![weight] }
    }

    fn bound(&mut self) -> Term {
        if self.chance(30) { plain(OWN) } else { Term::Int(self.rng.i64(0..3)) }
    }

    fn elements(&mut self, element: impl Fn(&mut Self) -> Element) -> Vec<Element> {
        (0..self.rng.usize(1..3)).map(|_| element(self)).collect()
    }

    fn braces(&mut self, function: Option<&'static str>, elements: Vec<Element>) -> Braces {
        let lower = self.chance(75).then(|| self.bound());
        let upper = (lower.is_none() || self.chance(30)).then(|| self.bound());
        Braces { function, lower, elements, upper }
    }

    fn conditional_literal(&mut self) -> Element {
        Element { locals: vec![LOCAL], terms: Vec::new(), literal: self.literal(LOCAL), condition: self.condition(30) }
    }

    fn body_part(&mut self) -> Formula {
        let part = match self.rng.u8(..10) {
            0 => return self.literal(OWN),
            1 | 2 => Formula::Conditional(Box::new(self.conditional_literal())),
            3..6 => {
                let elements = self.elements(Self::conditional_literal);
                Formula::Literals(self.braces(None, elements))
            }
            _ => Formula::Aggregate {
                function: self.pick(&["count", "sum", "sum", "sum+", "min", "max"]),
                terms: self.tuple(),
                locals: vec![LOCAL],
                condition: Box::new(self.condition(100)),
                comparison: self.pick(&COMPARISONS),
                bound: self.bound(),
            },
        };
        if self.chance(15) { Formula::Not(Vec::new(), Box::new(part)) } else { part }
    }

    fn option(&mut self, terms: Vec<Term>) -> Element {
        Element { locals: vec![LOCAL], terms, literal: self.derived(LOCAL), condition: self.condition(15) }
    }

    fn clingo_head(&mut self) -> Head {
        match self.rng.u8(..12) {
            0 => Head::None,
            1 | 2 => Head::Choice(None, vec![self.derived(OWN)], None),
            3 | 4 => Head::Conditional(self.elements(|generator| generator.option(Vec::new()))),
            5 | 6 => {
                let function = self.pick(&["count", "sum", "sum+", "min", "max"]);
                let elements = self.elements(|generator| {
                    let terms = generator.tuple();
                    generator.option(terms)
                });
                Head::Aggregate(self.braces(Some(function), elements))
            }
            _ => Head::Formula("", self.derived(OWN)),
        }
    }
}
