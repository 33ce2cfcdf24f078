//! The library's interface.

use std::time::Duration;

use tidelog::{Changes, ErrorKind, Limits, Program, Reasoner, Value};

fn reasoner(program: &str) -> Reasoner {
    Reasoner::new(&Program::compile(program).unwrap())
}

fn lines(changes: Vec<Changes>) -> Vec<String> {
    let signed = |change: &Changes| {
        let facts = change.removed.iter().map(|fact| ('-', fact)).chain(change.added.iter().map(|fact| ('+', fact)));
        facts.map(|(sign, fact)| format!("@{} {sign}{fact}", change.tick)).collect::<Vec<_>>()
    };
    changes.iter().flat_map(signed).collect()
}

#[test]
fn a_tick_is_held_back_until_its_look_ahead_is_complete() {
    let mut reasoner = reasoner("stream ask(x). stream reply(x). late(X) :- ask(X), not [ahead 5] some reply(X).");
    reasoner.push(1, "ask", &["a".into()]).unwrap();
    assert_eq!(lines(reasoner.advance(5).unwrap()), [""; 0]);
    assert_eq!(lines(reasoner.advance(6).unwrap()), ["@1 +late(a)"]);
    assert_eq!(lines(reasoner.finish().unwrap()), ["@2 -late(a)"]);
}

#[test]
fn facts_in_the_program_join_those_that_are_pushed() {
    let mut reasoner = reasoner("stream p(x). input ok(x). @1 p(1). @7 p(2). q(X) :- p(X), ok(X).");
    (1..=3).for_each(|x| reasoner.add("ok", &[x.into()]).unwrap());
    reasoner.push(2, "p", &[3.into()]).unwrap();
    assert_eq!(lines(reasoner.finish().unwrap()), ["@1 +q(1)", "@2 -q(1)", "@2 +q(3)", "@3 -q(3)", "@7 +q(2)"]);
}

#[test]
fn wrong_calls_are_errors_that_change_nothing() {
    let mut reasoner = reasoner("#timeline 0..9. stream p(x: float). input k(x). q(X) :- p(X), not k(X).");
    reasoner.advance(3).unwrap();
    let errors = [
        reasoner.push(3, "p", &[1.into()]),
        reasoner.push(10, "p", &[1.into()]),
        reasoner.push(4, "p", &["warm".into()]),
        reasoner.push(4, "p", &[Value::Float(f64::NAN)]),
        reasoner.push(4, "q", &[1.into()]),
        reasoner.add("k", &[1.into()]),
    ];
    insta::assert_snapshot!(errors.map(|error| error.unwrap_err().to_string()).join("\n"), @r"
    a fact for tick 3 is too late: the stream has reached tick 3
    tick 10 is not on the timeline, 0..9
    `warm` does not fit the column `x: float` of `p`
    `NaN` does not fit the column `x: float` of `p`
    `q/1` is not declared as a stream
    the facts of an `input`, and the first contents of a `table`, must come before the first tick
    ");
    reasoner.push(4, "p", &[1.into()]).unwrap();
    assert_eq!(lines(reasoner.advance(4).unwrap()), ["@4 +q(1.0)"]);
}

#[test]
fn an_error_in_the_program_is_rendered_with_its_code() {
    let error = Program::compile("p(X) :- not q(X).").err().unwrap();
    assert!(error.to_string().starts_with("error[unbound-variable]: nothing gives `X` a value"), "{error}");
}

#[test]
fn text_that_is_still_in_a_window_survives_while_other_text_is_freed() {
    let mut reasoner =
        reasoner("stream p(x). stream q(x). both(X) :- q(X), [range 300] some p(X), X != \"never there\".");
    let name = |tick: i64| Value::from(format!("{tick:0>9000}").as_str());
    for tick in 0..3000 {
        reasoner.push(tick, "p", &[name(tick)]).unwrap();
        [tick - 301, tick - 300].into_iter().for_each(|earlier| reasoner.push(tick, "q", &[name(earlier)]).unwrap());
        let added: Vec<Value> = reasoner
            .advance(tick)
            .unwrap()
            .into_iter()
            .flat_map(|change| change.added)
            .flat_map(|fact| fact.values)
            .collect();
        assert_eq!(added, Vec::from_iter((tick >= 300).then(|| name(tick - 300))));
    }
}

const ENDLESS: &str = "n(0). n(X + 1) :- n(X).";

#[test]
fn a_memory_limit_stops_one_reasoner_and_no_other() {
    let growing = [
        ENDLESS,
        "t(\"x\"). t(#concat(X, \"some more text\")) :- t(X).",
        "#timeline 0..1000000000000. at(now).",
        "n(1..3000). { pair(X, Y) } :- n(X), n(Y).",
    ];
    let mut other = reasoner("stream p(x). q(X) :- p(X).");
    for text in growing {
        let limited = Reasoner::with_limits(&Program::compile(text).unwrap(), Limits::default().max_memory(4 << 20));
        let error = limited.finish().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory, "{text}");
        assert!(error.to_string().starts_with("the memory limit of 4096 KiB was reached"), "{error}");
    }
    other.push(1, "p", &[1.into()]).unwrap();
    assert_eq!(lines(other.advance(1).unwrap()), ["@1 +q(1)"]);
}

#[test]
fn a_timeout_ends_a_call() {
    let limits = Limits::default().timeout(Duration::from_millis(20));
    let error = Reasoner::with_limits(&Program::compile(ENDLESS).unwrap(), limits).finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
}

#[test]
fn another_thread_cancels_a_reasoner_but_not_its_clone() {
    let mut first = reasoner("stream go. stream p. q :- p. n(0) :- go. n(X + 1) :- n(X).");
    let mut clone = first.clone();
    let canceller = first.canceller();
    first.push(1, "go", &[]).unwrap();
    let running = std::thread::spawn(move || first.advance(1));
    canceller.cancel();
    assert_eq!(running.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    clone.push(1, "p", &[]).unwrap();
    assert_eq!(lines(clone.advance(1).unwrap()), ["@1 +q"]);
}

#[test]
fn a_rule_of_3000_atoms_runs_on_a_small_stack() {
    let atoms: Vec<String> = (0..3000).map(|at| format!("e(X{at}, X{})", at + 1)).collect();
    let program = format!("e(1, 1). far(X3000) :- {}. #show far/1.", atoms.join(", "));
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(move || reasoner(&program).finish());
    assert_eq!(lines(thread.unwrap().join().unwrap().unwrap()), ["@0 +far(1)"]);
}

#[test]
fn an_overflow_keeps_the_ticks_before_it() {
    let mut reasoner = reasoner("stream p(x). double(X * 2) :- p(X).");
    reasoner.push_all([(1, "p", [4.into()]), (5, "p", [i64::MAX.into()]), (7, "p", [1.into()])]).unwrap();
    let error = reasoner.advance(9).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Evaluation);
    assert!(error.to_string().contains("at tick 5"), "{error}");
    assert_eq!(lines(error.finished().to_vec()), ["@1 +double(8)", "@2 -double(8)"]);
    let again = reasoner.advance(10).unwrap_err();
    assert_eq!((again.to_string(), again.finished()), (error.to_string(), &[][..]));
    assert!(reasoner.facts().is_err());
}

#[test]
fn a_batch_with_a_bad_fact_adds_nothing() {
    let mut reasoner = reasoner("stream p(x: int). q(X) :- p(X).");
    let backwards = reasoner.push_all([(5, "p", [1.into()]), (4, "p", [2.into()])]).unwrap_err();
    assert_eq!(backwards.kind(), ErrorKind::Input);
    reasoner.push(2, "p", &[3.into()]).unwrap();
    assert_eq!(lines(reasoner.finish().unwrap()), ["@2 +q(3)"]);
}

#[test]
fn a_constant_that_is_text_stays_text() {
    let program = Program::compile_with("#const a = 1. #const b = 2. p(b).", &[("b", "a".into())]).unwrap();
    assert_eq!(lines(Reasoner::new(&program).finish().unwrap()), ["@0 +p(a)"]);
}

#[test]
fn warnings_come_with_their_code_and_place() {
    let program = Program::compile("stream p(x, y).\nq(X) :- p(X, Why).").unwrap();
    let warnings: Vec<_> = program.warnings().iter().map(|found| (found.code, found.start, found.end)).collect();
    assert_eq!(warnings, [("single-use-variable", (2, 14), (2, 17))]);
}
