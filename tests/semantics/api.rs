//! The library's interface.

use tidelog::{Changes, Program, Reasoner, Value};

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
    the facts of an `input` must come before the first tick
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
