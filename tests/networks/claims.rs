//! `never` and `eventually`, and faults, in `verify`, `simulate` and the REPL.

use insta::assert_snapshot;

use crate::common::Folder;
use crate::{RACE, run};

/// The note is sent once.
const NOTE: &str = r#"message note(text).
node a {
    input draft(text).
    send note(T) to b :- draft(T), not sent.
    insert sent.
}
node b { output read(T) :- note(T). }
a::draft(hi).
eventually "it arrives" :- a::draft(T) -> b::read(T).
never "it outlives its sender" :- crashed(a), b::read(T), a::draft(T).
"#;

/// The verdict of each claim, in one line.
fn verdicts(network: &str, flags: &str) -> String {
    let finished = run(network, &format!("verify net.tdn --format json {flags}"));
    let report: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished}"));
    let claims = report["claims"].as_array().unwrap().iter();
    claims.map(|claim| claim["verdict"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn follow(network: &str, steps: &str) -> String {
    let folder = Folder::with(&[("net.tdn", network), ("run.json", &format!("{{\"steps\": [{steps}]}}"))]);
    folder.run("simulate net.tdn --schedule run.json").to_string()
}

fn texts(picture: &str) -> String {
    let document = roxmltree::Document::parse(picture).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text")).filter_map(|node| node.text());
    texts.collect::<Vec<_>>().join(" | ")
}

#[test]
fn verdicts_are_told_with_their_states_and_runs() {
    assert_snapshot!(run(NOTE, "verify net.tdn"), @r#"
    holds
      eventually "it arrives": holds in all runs (3 states)
      never "it outlives its sender": holds in all runs (3 states)
    Judged on the given input, without faults.
    "#);
    assert_snapshot!(run(NOTE, "verify net.tdn --lose 1 --crash 1"), @r#"
    violated
      eventually "it arrives": violated by a run of 1 step
      never "it outlives its sender": violated by a run of 3 steps
    Judged on the given input, with up to 1 lost message and up to 1 crashed node.

    net.tdn:9: eventually "it arrives" :- a::draft(T) -> b::read(T).
      1. a: crashes
    Then the body can never hold: it is false in all that can follow (1 state).

    net.tdn:10: never "it outlives its sender" :- crashed(a), b::read(T), a::draft(T).
      1. a: heartbeat; inserts sent; sends note(hi) to b
      2. a: crashes
      3. b: receives note(hi); outputs read(hi)
    Then the body holds, with T = hi.
    --- exit 3
    "#);
}

#[test]
fn a_counterexample_replays_and_is_drawn() {
    let folder = Folder::with(&[("net.tdn", NOTE)]);
    folder.write("found.json", folder.run("verify net.tdn --lose 1 --crash 1 --format json --diagram runs.svg").stdout);
    let replay = |name: &str| folder.pipe(&["simulate", "net.tdn", "--schedule", "found.json", "--run", name], "");
    assert_snapshot!(replay("it outlives its sender"), @r#"
    b::read(hi).
    --- stderr
    after step 3: never "it outlives its sender" is violated, with T = hi
      net.tdn:10: never "it outlives its sender" :- crashed(a), b::read(T), a::draft(T).
    --- exit 3
    "#);
    assert_eq!(replay("it arrives").to_string(), "");
    assert_snapshot!(replay("it leaves"), @r#"
    --- stderr
    error: found.json: it has no run for "it leaves", only for "it arrives", "it outlives its sender"
    --- exit 1
    "#);
    assert_snapshot!(texts(&folder.read("runs.svg")), @r#"Input: a::draft(hi). | This run violates eventually "it arrives" | a | b | 1 | a: crashes | net.tdn:9: eventually "it arrives" :- a::draft(T) -> b::read(T). | Then the body can never hold: it is false in all that can follow (1 state). | This run violates never "it outlives its sender" | a | b | 1 | a: heartbeat | inserts sent | sends note(hi) | 2 | a: crashes | 3 | b: receives note(hi) | outputs read(hi) | net.tdn:10: never "it outlives its sender" :- crashed(a), b::read(T), a::draft(T). | Then the body holds, with T = hi. | note"#);
}

#[test]
fn copies_are_counted_as_far_as_it_takes() {
    let network = |copies: usize| {
        format!(
            r#"message coin.
            node a {{ left({copies}). delete left(N) :- left(N), N > 0. insert left(N - 1) :- left(N), N > 0.
                      send coin to b :- left(N), N > 0. }}
            node b {{ has(0). delete has(N) :- coin, has(N). insert has(N + 1) :- coin, has(N). }}
            never "six" :- b::has(6).
            eventually "one" :- b::has(N), N >= 1."#
        )
    };
    assert_eq!(verdicts(&network(5), ""), "holds holds");
    assert_eq!(verdicts(&network(6), "--lose 5"), "violated holds");
    assert_eq!(verdicts(&network(5), "--lose 5"), "holds violated");
}

#[test]
fn nodes_that_look_alike_are_told_apart_by_any_order_of_names() {
    // Only `b` can win while both have asked, so swapping the names of `a` and `b` would hide one of the two runs.
    let picks = [
        ("X = #max { N : asked(N) }", ""),
        ("asked(X), asked(Y), X > Y", ""),
        ("X = #top(1) { N : asked(N) }", ""),
        ("best(X)", "#greatest best/1. best(N) :- asked(N)."),
    ];
    for (pick, helper) in picks {
        let network = format!(
            r#"message ask(from).
            node a, b {{ send ask(Me) to z :- id(Me). }}
            node z {{
                insert asked(N) :- ask(N).
                insert first(N) :- ask(N), not asked(_), #count {{ M : ask(M) }} = 1.
                output won(X) :- #count {{ N : asked(N) }} = 2, {pick}. {helper}
            }}
            never "the first wins" :- z::won(N), z::first(N).
            never "the first loses" :- z::won(N), z::first(M), M != N."#
        );
        assert_eq!(verdicts(&network, ""), "violated violated", "{pick}");
    }
}

#[test]
fn a_claim_reads_background_and_first_contents() {
    let network = r#"node a { input n(value). big(X) :- n(X), X > 5. stock(1..2). delete stock(1). :- stock(2), not stock(1). }
        a::n(3; 7).
        never "a small one is big" :- a::big(3).
        never "a large one is big" :- a::big(7), a::stock(1).
        never "the next step has no answer" :- a::stock(2), not a::stock(1)."#;
    assert_eq!(verdicts(network, ""), "holds violated violated");
}

#[test]
fn the_time_limit_gives_unknown_with_the_states_covered() {
    let network = r#"node a { n(0). delete n(N) :- n(N). insert n(N + 1) :- n(N). } never "negative" :- a::n(-1)."#;
    let finished = run(network, "verify net.tdn --timeout 1 --format json");
    let report: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!((finished.exit, report["verdict"].as_str()), (4, Some("unknown")));
    let line = format!("never \"negative\": unknown after {} state", report["claims"][0]["states"]);
    assert!(report["explanation"].as_str().unwrap().contains(&line), "{report}");
}

#[test]
fn a_buffer_too_wide_to_search_still_gets_random_runs() {
    let network = r#"message m(n). node a { send m(N) to b :- N = 1..40. } node b { insert got(N) :- m(N). }
        never "seven before eight" :- b::got(7), not b::got(8)."#;
    assert_snapshot!(run(network, "verify net.tdn").stdout.lines().nth(1).unwrap(), @r#"  never "seven before eight": violated by a run of 2 steps"#);
}

#[test]
fn a_value_that_does_not_fit_its_message_is_an_error_that_names_the_rule() {
    let network = "message size(n: int).
        node a {
            input small(v). input large(v).
            send size(V) to b :- small(V).
            send size(V) to b :- large(V).
        }
        node b { output got(N) :- size(N). }
        ";
    assert_snapshot!(run(&format!("{network} a::small(tiny). a::large(9)."), "simulate net.tdn"), @"
    --- stderr
    error: step 1: node a: `tiny` does not fit the column `n: int` of the message `size`
      in the rule at net.tdn:4: send size(V) to b :- small(V).
    --- exit 1
    ");
    let network = format!("{network} a::small(1). a::large(huge).");
    assert_snapshot!(run(&format!("{network} never \"two\" :- b::got(2)."), "verify net.tdn"), @"
    --- stderr
    error: a run fails at its first step: node a: `huge` does not fit the column `n: int` of the message `size`
      in the rule at net.tdn:5: send size(V) to b :- large(V).
    --- exit 1
    ");
    assert_eq!(run(&network, "verify net.tdn --given").exit, 1);
    assert_snapshot!(run(&network, "verify net.tdn").stderr, @"
    warning: the verdict leaves aside runs that fail, as one does on the written input: node a: `huge` does not fit the column `n: int` of the message `size`
      in the rule at net.tdn:5: send size(V) to b :- large(V).
    ");
}

#[test]
fn a_race_is_shown_with_values_that_fit_its_messages() {
    let story = run(&RACE.replace("order(id)", "order(id: text)"), "verify net.tdn").stdout;
    assert!(story.starts_with("inconsistent\nWhether shop::ship(v1) comes out"), "{story}");
}

#[test]
fn verdicts_that_cover_nothing_come_with_a_warning() {
    assert_snapshot!(run("node a { insert up. #show up/0. }", "verify net.tdn"), @"
    consistent
    The network has no output, so there is nothing that could differ.
    --- stderr
    warning: nothing was judged: the network has neither an `output` rule nor a claim
    ");
    assert_snapshot!(run(&NOTE.replace("a::draft(hi).", ""), "verify net.tdn").stderr, @"warning: claims are judged on the given input, and no `input` relation has a fact");
}

#[test]
fn faults_concern_only_claims() {
    assert_eq!(run(NOTE, "verify net.tdn --consistency --lose 1").exit, 2);
    assert_eq!(run(RACE, "verify net.tdn --crash 1").exit, 2);
}

#[test]
fn a_fault_that_cannot_happen_names_its_step() {
    let errors = [
        r#"{"node": "b", "lose": ["note(hi)", "note(hi)"]}"#,
        r#"{"node": "b", "lose": []}"#,
        r#"{"node": "b", "crash": "yes"}"#,
        r#"{"node": "b", "crash": true, "deliver": []}"#,
        r#"{"node": "b", "crash": true}, {"node": "b"}"#,
    ];
    assert_snapshot!(errors.map(|steps| follow(NOTE, &format!("{{\"node\": \"a\"}}, {steps}"))).join("\n"), @r#"
    --- stderr
    error: run.json: step 2: `note(hi)` is lost 2 times, but the buffer of b holds 1
    --- exit 1
    --- stderr
    error: run.json: step 2: "lose" lists no message
    --- exit 1
    --- stderr
    error: run.json: step 2: expected `true` after "crash", not "yes"
    --- exit 1
    --- stderr
    error: run.json: step 2: a step has either "deliver" or "crash"; write two steps
    --- exit 1
    --- stderr
    error: run.json: step 3: b has crashed, so it takes no step
    --- exit 1
    "#);
}

#[test]
fn some_seed_meets_each_fault_and_its_schedule_replays() {
    for (flag, claim) in [("--lose", "it arrives"), ("--crash", "it")] {
        let folder = Folder::with(&[("net.tdn", NOTE)]);
        let found = folder.run(&format!("simulate net.tdn {flag} 1 --runs 50"));
        assert!(found.exit == 3 && found.stderr.contains(claim), "{found}");
        let seed = found.stderr.lines().next().unwrap().rsplit(' ').next().unwrap();
        let saved = folder.run(&format!("simulate net.tdn {flag} 1 --seed {seed} --save-schedule run.json --trace"));
        assert!(folder.read("run.json").contains(&flag[2..]));
        let replayed = folder.run("simulate net.tdn --schedule run.json --trace");
        assert!(saved.stderr.starts_with(&replayed.stderr) && saved.stdout == replayed.stdout, "{saved}{replayed}");
    }
}

#[test]
fn a_diagram_leaves_out_what_changes_nothing() {
    let steps = r#"{"input": {"desk": ["ordered(1)"]}, "steps": [{"node": "desk"}, {"node": "desk"}, {"node": "shop"},
        {"node": "shop", "deliver": ["order(1)"]}, {"node": "shop", "deliver": ["order(1)"]}, {"node": "desk", "crash": true}]}"#;
    let folder = Folder::with(&[("net.tdn", RACE), ("run.json", steps)]);
    folder.run("simulate net.tdn --schedule run.json --diagram run.svg");
    assert_snapshot!(texts(&folder.read("run.svg")), @"Input: desk::ordered(1). | net.tdn, run.json | desk | shop | 1 | desk: heartbeat | sends order(1) | 4 | shop: receives order(1) | outputs ship(1) | 6 | desk: crashes | Left out: 3 steps of heartbeats and resends that change nothing. | order");
}

#[test]
fn the_repl_asks_breaks_saves_and_follows() {
    let folder = Folder::with(&[("net.tdn", NOTE)]);
    let script = ":deliver a\n?- N::sent.\n:lose b note(hi)\n:lose b note(hi)\n:save lost.json\n:run\n:back 99\n\
                  :deliver a\n:crash a\n:deliver b all\n?- crashed(b).\n:show\n\
                  :follow lost.json\n:step 9\n:back\n?- a::draft(T), not b::read(T)\n:step\n";
    assert_snapshot!(folder.pipe(&["repl", "net.tdn"], script), @r#"
    1. a: heartbeat; inserts sent; sends note(hi) to b
    N = a
    2. b: loses note(hi)
    % settled after step 10
    % eventually "it arrives" is violated
    1. a: heartbeat; inserts sent; sends note(hi) to b
    2. a: crashes
    3. b: receives note(hi); outputs read(hi)
    % never "it outlives its sender" is violated, with T = hi
    no
    node a (crashed)
      memory: sent
    node b
      output: read(hi)
    % 2 steps to follow, with `:step` or `:run`
    1. a: heartbeat; inserts sent; sends note(hi) to b
    2. b: loses note(hi)
    % the schedule ends here
    T = hi
    2. b: loses note(hi)
    % the schedule ends here
    --- stderr
    error: `note(hi)` is not in the buffer of b
    --- exit 1
    "#);
    assert_eq!(folder.run("simulate net.tdn --schedule lost.json").exit, 0);
}

#[test]
fn files_of_version_1_still_replay() {
    let schedule = r#"{"input": {"desk":["ordered(1)"],"shop":[]},
 "steps": [
  {"node":"desk","deliver":[]},
  {"node":"shop","deliver":["order(1)"]}
 ]}"#;
    let witness = r#"{"verdict":"inconsistent","simple":true,"node":"shop","fact":"ship(1)","input":{"desk":["cancelled(1)","ordered(1)"],"shop":[]},"producing":[{"node":"desk","deliver":[]},{"node":"shop","deliver":["order(1)"]}],"blocking":[{"node":"desk","deliver":[]},{"node":"shop","deliver":["cancel(1)"]}],"explanation":"Whether shop::ship(1) comes out depends on the order of steps."}"#;
    // The runs of a race judge no claims.
    let claimed = format!("{RACE} never \"shipped\" :- shop::ship(_).");
    let folder =
        Folder::with(&[("net.tdn", RACE), ("claimed.tdn", &claimed), ("s.json", schedule), ("w.json", witness)]);
    let lines = [
        "net.tdn --schedule s.json",
        "claimed.tdn --schedule w.json --run producing",
        "claimed.tdn --schedule w.json --run blocking",
    ];
    assert_eq!(
        lines.map(|line| folder.run(&format!("simulate {line}")).to_string()),
        ["shop::ship(1).\n", "shop::ship(1).\n", ""]
    );
}
