//! Runs the `test` blocks of a program.

use super::{Detail, Line, Probe, Replay, explain};
use crate::budget::Budget;
use crate::diagnostic::{Place, Sources, printable};
use crate::output::show_tick;
use crate::program::{Program, Test};
use crate::reasoner;
use crate::value::Tick;

/// A statement of a test that is not met.
pub struct Failure {
    place: Place,
    /// The tick of an expectation.
    tick: Option<Tick>,
    cause: Line,
}

/// Runs the program on the stream facts and changes of `test` alone.
pub fn run(
    program: &Program,
    sources: &Sources,
    test: &Test,
    budget: &Budget,
) -> Result<Vec<Failure>, reasoner::Error> {
    let mut program = program.clone();
    program.facts.retain(|fact| fact.tick.is_none());
    program.facts.extend(test.facts.iter().cloned());
    let replay = Replay::new(&program, &[], budget);
    for fact in &test.facts {
        if let Some(Err(cause)) = fact.tick.map(|tick| replay.check_tick(tick)) {
            return Ok(vec![Failure { place: fact.place, tick: None, cause: Line::remark(cause) }]);
        }
    }

    let probes: Vec<Probe> =
        test.expectations.iter().map(|(tick, question)| Probe { question: question.clone(), tick: *tick }).collect();
    let mut failures = Vec::new();
    for (probe @ Probe { question, tick }, reply) in probes.iter().zip(replay.judge(&probes)?) {
        let (mut replay, mut holds) = (replay, !reply.rows.is_empty());
        // Without a `#timeline`, an expectation before the first fact is judged on a timeline that starts with it.
        if program.timeline.is_none() && *tick < replay.first() {
            replay.timeline.include(*tick);
            holds = replay.judge(std::slice::from_ref(probe))?.iter().any(|reply| !reply.rows.is_empty());
        }
        let cause = match replay.check_tick(*tick) {
            Err(cause) => Line::remark(cause),
            Ok(()) if holds => continue,
            Ok(()) => match explain(replay, sources, question, *tick, Detail::default())? {
                Line { holds: Some(true), text, .. } => {
                    Line::remark(format!("{text} is output at this tick, and formulas see it from the next one on"))
                }
                cause => cause,
            },
        };
        failures.push(Failure { place: question.origin.place(question.body.span), tick: Some(*tick), cause });
    }
    Ok(failures)
}

/// One line for the test, and an explanation of each failure.
pub fn describe(test: &Test, failures: &[Failure], program: &Program, sources: &Sources) -> String {
    let verdict = if failures.is_empty() { "ok    " } else { "FAILED" };
    let mut text = format!("{verdict} {}: {}\n", sources.location(test.place), test.name);
    for Failure { place, tick, cause } in failures {
        let expected =
            tick.map_or(String::new(), |tick| format!("expect @{} ", show_tick(tick, program.clock.as_ref())));
        let statement = sources.snippet(*place).split_whitespace().collect::<Vec<_>>().join(" ");
        text += &format!("  {}: {expected}{statement}.\n", sources.location(*place));
        text.extend(cause.to_string().lines().map(|line| format!("    {line}\n")));
    }
    printable(&text)
}
