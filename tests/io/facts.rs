use insta::assert_snapshot;

use super::{Finished, Folder, run};

fn read(facts: &str) -> Finished {
    run(
        "stream p(x). input k(x: float). :- p(X), mute(X). #show p. #show k. #allow undefined-relation.",
        facts,
        "run p.lars in --emit new --sorted",
    )
}

#[test]
fn facts_have_the_whole_syntax_of_the_language() {
    let facts =
        "@2 p(1..2). %* a. \n b. *% @1 p(\"a. %b\").@1\n  p( f(-1, (a, 2.5)) % c.\n ) .\n@(1+2) p(größe; 2*3). k(1).";
    assert_snapshot!(read(facts), @r#"
    @1 k(1.0).
    @1 p("a. %b").
    @1 p(f(-1,(a,2.5))).
    @2 p(1).
    @2 p(2).
    @3 p(6).
    @3 p("größe").
    "#);
}

#[test]
fn an_unknown_relation_is_skipped_but_its_time_counts() {
    assert_snapshot!(read("k(1). @1 other(1). @2 p(a). @3 other(2)."), @"
    @1 k(1.0).
    @2 p(a).
    --- stderr
    warning: in:1: the program never mentions `other/1`, so its facts are skipped
    ");
}

#[test]
fn a_fact_that_does_not_fit_the_program_says_what_to_do() {
    let errors =
        ["@1 mute(a).", "p(a).", "@1 k(1).", "@1 p(a, b).", "k(a).", "@1 +p(a).", "@1 p(X).", "\n@1 p(a)\n@2 p(b)."];
    assert_snapshot!(errors.map(|facts| read(facts).stderr).concat(), @"
    error: in:1: the program does not declare `mute/1`, so it cannot be given facts
      help: add `stream mute(c1).`
    error: in:1: `p` is a stream, so this fact needs a time
      help: a time applies only to the one fact after it: write `@TICK p…`
      help: `--bad-rows skip` goes on without such rows
    error: in:1: `k` is an `input`, so its facts have no time
      help: leave the time out, or declare a `stream`
      help: `--bad-rows skip` goes on without such rows
    error: in:1: `p` has 1 column, but this fact has 2
      help: `--bad-rows skip` goes on without such rows
    error: in:1: `a` does not fit the column `x: float` of `k`
      help: `--bad-rows skip` goes on without such rows
    error: in:1: `p` is not declared as a `table`, so it cannot be changed
      help: declare it so, or write its facts with `--emit new` or `--emit all`
      help: `--bad-rows skip` goes on without such rows
    error: in:1: nothing gives `X` a value in `@1 p(X).`
      help: bind `X` in a positive atom, or with `X = …`
      help: `--bad-rows skip` goes on without such rows
    error: in:2: this statement has no full stop in `@1 p(a)`
      help: end it with `.`, or write `,` if the body goes on
      help: `--bad-rows skip` goes on without such rows
    ");
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> String {
    let characters = [
        'a', 'Z', '_', '1', ' ', '.', '%', '@', '"', '\\', '\n', '\r', '\0', '\u{9b}', 'é', '\u{feff}', '\u{2028}',
        '🚋',
    ];
    match random.u8(..if depth < 3 { 8 } else { 6 }) {
        0 => random.choice(["null", "\"null\"", "\"not\"", "stream", "-9223372036854775808", "0.0"]).unwrap().into(),
        1 => (random.i64(..) >> random.u8(..64)).to_string(),
        2 => format!("{:e}", Some(f64::from_bits(random.u64(..))).filter(|float| float.is_finite()).unwrap_or(0.5)),
        3..6 => {
            let text = (0..random.usize(..5)).map(|_| random.choice(characters).unwrap().escape_unicode().to_string());
            format!("\"{}\"", text.collect::<String>())
        }
        kind => {
            let arguments: Vec<_> = (0..random.usize(1..4)).map(|_| random_value(random, depth + 1)).collect();
            format!("{}({})", if kind == 6 { "f" } else { "" }, arguments.join(", "))
        }
    }
}

#[test]
fn printed_facts_read_back_as_the_same_facts() {
    let mut random = fastrand::Rng::with_seed(4);
    let values: Vec<_> = (0..500).map(|_| random_value(&mut random, 0)).collect();
    let facts = |name: &str| -> String {
        values.iter().enumerate().map(|(row, value)| format!("@0 {name}({row}, {value}).\n")).collect()
    };
    let printer = format!("stream p(row, x). #show p. {}", facts("p"));
    let judge =
        format!("stream p(row, x). stream q(row, x). same(N) :- N = #count {{ R : p(R, X), q(R, X) }}. {}", facts("q"));
    let folder = Folder::with(&[("printer.lars", &printer), ("judge.lars", &judge)]);
    let printed = folder.run("run printer.lars --emit all").stdout;
    assert!(!printed.contains(|character: char| character.is_control() && character != '\n'));
    folder.write("printed", &printed);
    assert_eq!(folder.run("run judge.lars printed").to_string(), "@0 +same(500).\n");
    assert_eq!(folder.pipe(&["run", "judge.lars", "-"], &printed).to_string(), "@0 +same(500).\n");
}
