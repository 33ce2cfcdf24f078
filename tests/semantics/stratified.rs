//! On random stratified programs, the engine agrees with the naive evaluator at every tick.

use crate::generate::{Generator, Readable, anchor};
use crate::naive::Naive;
use crate::seeds;
use crate::tree::{Case, Formula, Head, Rule, Term, VALUES, Variable, Window};

const NAMES: [&str; 3] = ["a", "b", "c"];

struct Shape {
    relations: usize,
    depth: usize,
    gap: i64,
    wide_windows: usize,
    tick_variables: usize,
    /// See [`Generator::reports`]. Some relations are also `#least` or `#greatest`.
    reports: bool,
}

const SMALL: Shape = Shape { relations: 3, depth: 2, gap: 6, wide_windows: 0, tick_variables: 1, reports: false };

/// A head that may put its atom at other ticks.
fn placed(generator: &mut Generator, atom: Formula, ticks: &[Variable]) -> Formula {
    match generator.rng.u8(..12) {
        0..8 if !ticks.is_empty() => {
            Formula::At(Term::Variable(generator.pick(ticks), generator.rng.i64(-1..=1)), Box::new(atom))
        }
        8 => Formula::At(Term::Now(generator.rng.i64(-2..3)), Box::new(atom)),
        9 => Formula::Window(Window::Range { back: 2, ahead: 1, step: 1 }, Box::new(Formula::Always(Box::new(atom)))),
        _ => atom,
    }
}

fn extreme_rules(
    generator: &mut Generator,
    name: &'static str,
    extreme: &str,
    depth: usize,
    stratum: usize,
) -> Vec<Rule> {
    let mut rules = vec![anchor("", name, 2)];
    for _ in 0..generator.rng.usize(1..=2) {
        rules.push(generator.rule(depth, stratum, |generator, value, _| {
            let constant = Term::Int(generator.rng.i64(0..VALUES));
            let terms = generator.pick(&[[value, constant], [constant, value], [value, value]]);
            Head::Formula("", Formula::Atom(name, terms.to_vec()))
        }));
    }
    for _ in 0..generator.rng.usize(0..=2) {
        rules.push(generator.relaxation(name, if extreme == "least" { 1 } else { -1 }, depth - 1, stratum));
    }
    rules
}

fn case(seed: u64, shape: &Shape) -> Case {
    let mut generator = Generator::new(seed);
    generator.reports = shape.reports;
    let names = &NAMES[..generator.rng.usize(1..=shape.relations)];
    let prefixes: Vec<&str> =
        names.iter().map(|_| generator.pick(&["", "", "", "record", "record", "insert", "output"])).collect();
    let mut extremes = Vec::new();
    for (&name, prefix) in names.iter().zip(&prefixes) {
        if shape.reports && prefix.is_empty() && generator.chance(35) {
            extremes.push((name, generator.pick(&["least", "greatest"])));
        }
    }
    let extreme_of = |name| extremes.iter().find(|(relation, _)| *relation == name).map(|(_, extreme)| *extreme);
    let mut rules = Vec::new();
    for (stratum, (&name, &prefix)) in names.iter().zip(&prefixes).enumerate() {
        let is_state = |at: usize| matches!(prefixes[at], "insert" | "output");
        let readable = |at: usize| {
            let is_complete = at < stratum || is_state(at) || is_state(stratum);
            let is_extreme = extreme_of(names[at]).is_some();
            (is_complete || (at == stratum && !is_extreme)).then_some(Readable {
                name: names[at],
                arity: 1 + usize::from(is_extreme),
                under_not: is_complete,
                in_aggregate: is_complete,
            })
        };
        generator.readable = (0..names.len()).filter_map(readable).collect();
        if let Some(extreme) = extreme_of(name) {
            (generator.wide_windows, generator.tick_variables) = (shape.wide_windows, shape.tick_variables);
            rules.extend(extreme_rules(&mut generator, name, extreme, shape.depth, stratum));
            continue;
        }
        rules.push(anchor(prefix, name, 1));
        for _ in 0..generator.rng.usize(1..=2) + usize::from(prefix == "insert") {
            let prefix = if prefix == "insert" && generator.chance(40) { "delete" } else { prefix };
            (generator.wide_windows, generator.tick_variables) = (shape.wide_windows, shape.tick_variables);
            rules.push(generator.rule(shape.depth, stratum, |generator, value, ticks| {
                let atom = Formula::Atom(name, vec![value]);
                Head::Formula(prefix, if prefix.is_empty() { placed(generator, atom, ticks) } else { atom })
            }));
        }
    }
    // Else a recursion could place facts later and later, for ever.
    for rule in &mut rules {
        if let (Head::Formula(_, Formula::At(tick @ Term::Variable(..), _)), Formula::And(parts)) =
            (&rule.head, &mut rule.body)
        {
            parts.push(Formula::Compare(*tick, "<=", Term::Now(4)));
        }
    }
    if generator.chance(12) {
        rules.push(generator.rule(1, names.len(), |_, _, _| Head::None));
    }
    Case { extremes, ..generator.case(rules, names.to_vec(), shape.gap) }
}

fn agrees(quick: u64, shape: &Shape) {
    let mut tried = 0;
    for seed in seeds(quick) {
        let case = case(seed, shape);
        let context = || format!("seed {seed}\n{case}{}", case.input());
        if seeds(quick).count() == 1 {
            println!("{}", context());
        }
        let Some(found) = std::panic::catch_unwind(|| case.run()).unwrap_or_else(|_| panic!("{}", context())) else {
            continue;
        };
        let mut naive = Naive::new(&case);
        for (tick, found) in (case.first..).zip(found) {
            let answer = naive.least_answer();
            assert_eq!(found, (answer.is_some(), naive.step(answer.as_ref())), "at tick {tick} with {}", context());
        }
        tried += 1;
    }
    assert!(tried * 2 >= seeds(quick).count(), "the checker accepted only {tried} programs");
}

#[test]
fn programs_with_recursion_and_state_agree_with_the_definitions() {
    agrees(250, &SMALL);
}

#[test]
fn deeply_nested_formulas_agree_with_the_definitions() {
    agrees(150, &Shape { relations: 1, depth: 4, gap: 4, ..SMALL });
}

#[test]
fn jumping_over_idle_ticks_misses_no_change() {
    agrees(80, &Shape { relations: 2, depth: 3, gap: 60, tick_variables: 0, ..SMALL });
}

#[test]
fn wide_windows_agree_with_the_definitions() {
    agrees(12, &Shape { relations: 2, depth: 3, gap: 170, wide_windows: 1, tick_variables: 0, ..SMALL });
}

#[test]
fn reports_rankings_extremes_and_tables_agree_with_the_definitions() {
    agrees(250, &Shape { reports: true, ..SMALL });
}

#[test]
fn nested_reports_agree_with_the_definitions() {
    agrees(100, &Shape { relations: 1, depth: 3, gap: 4, reports: true, ..SMALL });
}

#[test]
fn jumping_over_idle_ticks_misses_no_report_or_change_to_a_table() {
    agrees(60, &Shape { relations: 2, depth: 3, gap: 60, tick_variables: 0, reports: true, ..SMALL });
}

fn shuffle(formula: &mut Formula, rng: &mut fastrand::Rng) {
    match formula {
        Formula::And(parts) => {
            let atom = parts.iter().find(|part| matches!(part, Formula::Atom(..))).cloned();
            parts.extend(atom);
            rng.shuffle(parts);
            parts.iter_mut().for_each(|part| shuffle(part, rng));
        }
        Formula::Or(parts) => parts.iter_mut().for_each(|part| shuffle(part, rng)),
        Formula::Not(_, inner) | Formula::Some(inner) | Formula::Always(inner) | Formula::At(_, inner) => {
            shuffle(inner, rng)
        }
        Formula::Window(_, inner)
        | Formula::Aggregate { condition: inner, .. }
        | Formula::Statistic { condition: inner, .. } => shuffle(inner, rng),
        Formula::Atom(..) | Formula::Named(..) | Formula::Compare(..) | Formula::Chain(..) => {}
        Formula::Conditional(_) | Formula::Literals(_) => unreachable!("these programs have none"),
    }
}

#[test]
fn reordering_a_body_or_repeating_an_atom_changes_nothing() {
    for seed in seeds(150) {
        let original = case(seed, &Shape { depth: 3, tick_variables: 2, reports: seed % 3 == 0, ..SMALL });
        let (mut changed, mut rng) = (original.clone(), fastrand::Rng::with_seed(seed));
        changed.rules.iter_mut().for_each(|rule| shuffle(&mut rule.body, &mut rng));
        // To repeat an atom of a `#least` relation in its recursion is to test its value, which is refused.
        if original.extremes.is_empty()
            && let Some(expected) = original.run()
        {
            assert_eq!(changed.run(), Some(expected), "seed {seed}\n{original}{changed}{}", original.input());
        }
    }
}
