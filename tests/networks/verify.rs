//! `verify`.

use insta::assert_snapshot;

use crate::common::Folder;
use crate::{RACE, run};

fn verdict(network: &str) -> String {
    run(network, "verify net.tdn").stdout.lines().next().unwrap_or("no verdict").into()
}

/// A rule body that holds if `item` has at least `count` values.
fn at_least(count: usize) -> String {
    let atoms = (0..count).map(|own| format!("item(V{own})"));
    let differences = (0..count).flat_map(|own| (0..own).map(move |other| format!("V{other} != V{own}")));
    atoms.chain(differences).collect::<Vec<_>>().join(", ")
}

/// `win` races with `block`, unless `rescue` can be sent.
fn rescued(block: &str, rescues: &[String]) -> String {
    let rescues: String = rescues.iter().map(|body| format!("send rescue to b :- {body}.\n")).collect();
    format!(
        "message try. message block. message rescue.
         node a {{ input item(value). input hole(item, hole). send try to b. send block to b :- {block}. {rescues} }}
         node b {{ insert shut :- block. output win :- try, not shut. output win :- rescue. }}"
    )
}

#[test]
fn a_race_is_told_with_its_rule() {
    assert_snapshot!(run(RACE, "verify net.tdn"), @"
    inconsistent
    Whether shop::ship(1) comes out depends on the order of steps.

    Take this input:
      desk::cancelled(1). desk::ordered(1).

    This run outputs it:
      1. desk: heartbeat; sends cancel(1), order(1) to shop
      2. shop: receives order(1); outputs ship(1)

    After this run, it can never come:
      1. desk: heartbeat; sends cancel(1), order(1) to shop
      2. shop: receives cancel(1); inserts void(1)

    The race is in this rule of shop (net.tdn:11):
      output ship(Id) :- order(Id), not void(Id).
    The first run uses it while `not void(Id)` holds. The second adds void(1) at step 2, for good.
    --- exit 3
    ");
}

#[test]
fn a_witness_replays_and_is_drawn() {
    let folder = Folder::with(&[("net.tdn", RACE)]);
    folder.write("race.json", folder.run("verify net.tdn --format json --diagram race.svg").stdout);
    let replay = |run: &str| folder.run(&format!("simulate net.tdn --schedule race.json {run}")).to_string();
    assert_eq!([replay("--run producing"), replay("--run blocking")], ["shop::ship(1).\n", ""]);
    assert!(replay("").contains("add `--run producing` or `--run blocking`"));
    assert!(roxmltree::Document::parse(&folder.read("race.svg")).is_ok());
}

#[test]
fn given_judges_only_that_input() {
    let folder = Folder::with(&[
        ("net.tdn", &format!("{RACE}desk::ordered(5). desk::cancelled(6).")),
        ("in.facts", "cancelled(5)."),
    ]);
    let exits =
        ["", "--given", "--given in.facts"].map(|options| folder.run(&format!("verify net.tdn {options}")).exit);
    assert_eq!(exits, [3, 0, 3]);
}

#[test]
fn a_race_that_needs_many_values_gets_just_those() {
    let story = run(&rescued(&at_least(6), &[at_least(7)]), "verify net.tdn").stdout;
    assert!(story.contains("\n  a::item(1). a::item(2). a::item(3). a::item(4). a::item(5). a::item(6).\n"), "{story}");
    assert_eq!(verdict(&rescued(&at_least(6), &[at_least(6)])), "consistent");
}

#[test]
fn copies_are_counted() {
    // `a` answers each token, but a second token shuts it. `won` needs two answers, one after the other.
    let network = |relays: &str| {
        format!(
            "message token. message ask. message answer.
             node source {{ send token to a. }}
             node {relays} {{ send answer to a :- ask. }}
             node a {{
                 send ask to N :- token, all(N).
                 insert first :- token. insert shut :- token, first.
                 insert half :- answer. output won :- answer, half, not shut.
             }}"
        )
    };
    assert_eq!([verdict(&network("r1")), verdict(&network("r1, r2"))], ["consistent", "inconsistent"]);
}

#[test]
fn only_null_is_in_columns_of_two_types() {
    let network = RACE.replace("ordered(id)", "ordered(id: int)").replace("cancelled(id)", "cancelled(id: text)");
    let story = run(&network, "verify net.tdn").stdout;
    assert!(story.contains("desk::cancelled(null). desk::ordered(null).\nThe race needs null"), "{story}");
    assert_eq!(verdict(&network.replace("ordered(Id).", "ordered(Id), Id != null.")), "consistent");
}

#[test]
fn a_long_chain_with_alternatives_at_each_hop_is_decided() {
    let hop = |hop: usize| {
        let next = hop + 1;
        format!(
            "message m{next}(v). node a, b {{ send m{next}(W) to N :- m{hop}(V), link(V, W), not bad(W), all(N). }}\n"
        )
    };
    let network = format!(
        "message m0(v). message warn(v). node a, b {{ input link(from, to). input bad(v). send m0(V) to a :- bad(V). }}
         {} node a {{ send warn(V) to z :- bad(V). }}
         node z {{ insert warned(V) :- warn(V). output got(V) :- m24(V), not warned(V). }}",
        (0..24).map(hop).collect::<String>()
    );
    assert_eq!(verdict(&network), "inconsistent");
}

#[test]
fn the_time_limit_ends_a_hard_case_as_unknown() {
    // Fourteen values, each in one of thirteen holes: two must share, but that has no short proof.
    let holes: String = (0..13).map(|hole| format!("node a {{ place({hole}). }}")).collect();
    let placed: String = (0..14).map(|own| format!(", hole(V{own}, H{own}), place(H{own})")).collect();
    let network = rescued(&(at_least(14) + &placed), &["hole(V, H), hole(W, H), V != W".into()]) + &holes;
    assert_snapshot!(run(&network, "verify net.tdn --timeout 1"), @"
    unknown
    The network is simple and can be decided, but the time limit of 1 s was reached (--timeout).
    --- stderr
    note: the time limit of 1 s was reached (--timeout)
    --- exit 4
    ");
}

#[test]
fn a_monotone_network_need_not_be_simple() {
    let network = "message m(v). node a, b { input n(v). insert k(X) :- n(X) or [range 3] some m(X). \
                   send m(X + 1) to N :- k(X), X < 9, all(N), not id(N). output o(X) :- k(X), not n(X). }";
    assert_eq!(verdict(network), "consistent");
}

#[test]
fn a_negation_behind_a_plain_rule_is_not_monotone() {
    let network = RACE.replace("not void(Id).", "not gone(Id).\n    gone(Id) :- void(Id).");
    assert_eq!(verdict(&network), "inconsistent");
}

#[test]
fn a_race_through_delete_is_proved() {
    let network = RACE.replace("insert void(Id)", "stock(7). delete stock(Id)").replace("not void(Id)", "stock(Id)");
    assert_snapshot!(run(&network, "verify net.tdn"), @"
    inconsistent
    Whether shop::ship(7) comes out depends on the order of steps.

    Take this input:
      desk::cancelled(7). desk::ordered(7).

    This run outputs it:
      1. desk: heartbeat; sends cancel(7), order(7) to shop
      2. shop: receives order(7); outputs ship(7)

    After this run, it can never come:
      1. desk: heartbeat; sends cancel(7), order(7) to shop
      2. shop: receives cancel(7); deletes stock(7)

    The race is in this rule of shop (net.tdn:11):
      output ship(Id) :- order(Id), stock(Id).
    The first run uses it while stock(7) is in memory. The second deletes that at step 2.

    The network is not simple, so the decision procedure does not apply:
      net.tdn:10: a simple network cannot have a fact for memory [not-conjunctive]
      net.tdn:10: a simple network cannot `delete` [not-inflationary]
    --- exit 3
    ");
}

#[test]
fn a_race_through_an_aggregate_is_proved_by_exploring() {
    let network = RACE.replace(
        "output ship(Id) :- order(Id), not void(Id).",
        "output open :- order(_), #count { Id : void(Id) } = 0.",
    );
    assert_snapshot!(run(&network, "verify net.tdn"), @"
    inconsistent
    Whether shop::open comes out depends on the order of steps.

    Take this input:
      desk::cancelled(1). desk::ordered(1).

    This run outputs it:
      1. desk: heartbeat; sends cancel(1), order(1) to shop
      2. shop: receives order(1); outputs open

    After this run, it can never come:
      1. desk: heartbeat; sends cancel(1), order(1) to shop
      2. shop: receives cancel(1); inserts void(1)

    No rule for it (net.tdn:11) can output it after the second run.
    From there the nodes can reach 4 states at most, and none has the fact.

    The network is not simple, so the decision procedure does not apply:
      net.tdn:11: a simple network cannot have an aggregate [not-conjunctive]
    --- exit 3
    ");
}

#[test]
fn an_output_that_is_only_late_is_no_race() {
    // Delivering both messages at once holds `ship` back, but `order` can always come alone later.
    let network = RACE.replace("insert void(Id) :- cancel(Id).", "").replace("not void(Id)", "not cancel(Id)");
    assert_snapshot!(run(&format!("{network}desk::ordered(1). desk::cancelled(1)."), "verify net.tdn --given"), @"
    consistent
    Proved on the given input, by exploring all runs (6 states), for shop::ship.

    The network is not simple, so the decision procedure does not apply:
      net.tdn:11: a simple network cannot negate the message `cancel` [not-message-positive]
    ");
}

#[test]
fn a_count_is_monotone_only_against_a_lower_bound() {
    let network = |body: &str| {
        format!(
            "message vote(from). voter(a; b).
             node a, b {{ input yes. send vote(Me) to z :- yes, id(Me). }}
             node z {{ insert got(N) :- vote(N). #least first/1. first(N) :- got(N). output out :- {body}. }}"
        )
    };
    for body in ["#count { N : got(N) } >= 2", "not #count { N : got(N) } < 2", "voter(N) -> got(N)"] {
        assert!(run(&network(body), "verify net.tdn").stdout.contains("by monotonicity, for z::out."), "{body}");
    }
    for body in ["#count { N : got(N) } = 1", "#count { N : voter(N), not got(N) } >= 1", "got(N) -> N = a", "first(b)"]
    {
        assert_eq!(verdict(&network(&format!("got(_), ({body})"))), "inconsistent", "{body}");
    }
}

#[test]
fn plain_rules_and_or_do_not_hide_a_simple_network() {
    let network = |cancels: &str| {
        let helpers = "fresh(Id) :- order(Id), not gone(Id). gone(Id) :- void(Id). gone(7).";
        RACE.replace("output ship(Id) :- order(Id), not void(Id).", &format!("{helpers} output ship(Id) :- fresh(Id)."))
            .replace("ordered(Id).", "ordered(Id), not cancelled(Id).")
            .replace("shop :- cancelled(Id).", &format!("shop :- {cancels}."))
    };
    assert_snapshot!(run(&network("cancelled(Id) or (ordered(Id), Id = 7)"), "verify net.tdn"), @"
    consistent
    Proved on every input, by the decision procedure for simple networks.
      shop::ship: no race, even if any message could come at any time (2 state facts, 1 unknown value)

    The network is simple once `or` and plain rules are unfolded, but not as written:
      net.tdn:7: a simple network cannot have `or` [not-conjunctive]
      net.tdn:11: a simple network cannot have a plain rule [not-conjunctive]
      net.tdn:11: a simple network cannot have a plain rule [not-conjunctive]
    ");
    let story = run(&network("cancelled(Id) or (ordered(Id), Id = 8)"), "verify net.tdn").stdout;
    assert!(story.contains("shop::ship(8) comes out") && story.contains("while `fresh(Id)` holds"), "{story}");
}
