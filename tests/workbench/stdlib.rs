//! The standard library: its own `test` blocks, and its protocols on simulated networks.

use insta::assert_snapshot;

use crate::common::Folder;

const LIBRARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/stdlib");

#[test]
fn its_tests_pass_without_a_warning_and_it_is_formatted() {
    for command in [&["test", LIBRARY][..], &["fmt", "--check", LIBRARY]] {
        let finished = Folder::with(&[]).pipe(command, "");
        assert_eq!((finished.exit, &*finished.stderr), (0, ""), "{finished}");
    }
}

#[test]
fn every_template_is_documented() {
    let page = include_str!("../../docs/stdlib.md");
    for file in std::fs::read_dir(LIBRARY).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for signature in text.lines().filter_map(|line| line.strip_prefix("template ")?.strip_suffix(" {")) {
            assert!(page.contains(&format!("`{signature}`")), "{signature}");
        }
    }
}

/// The outputs, on which ten schedules must agree.
fn simulate(network: &str) -> String {
    Folder::with(&[("n.tdn", network)]).run("simulate n.tdn --runs 10").to_string()
}

#[test]
fn a_broadcast_reaches_every_node() {
    let network = "stream say(v). use net::broadcast(say, heard). output got(From, V) :- heard(From, V).
        node x, y { } @0 x::say(hi).";
    assert_snapshot!(simulate(network), @"
    x::got(x,hi).
    y::got(x,hi).
    ");
}

#[test]
fn a_reply_goes_to_the_asker_alone() {
    let network = "input ask(server, q). input price(item, n). use net::request_reply(ask, price, got).
        output knows(Q, A) :- got(Q, A). node x, y, shop { }
        x::ask(shop, tea). y::ask(shop, soup). shop::price(tea, 3). y::price(tea, 9).";
    assert_snapshot!(simulate(network), @"x::knows(tea,3).");
}

#[test]
fn acknowledged_delivery_tells_both_sides() {
    let network = "stream post(to, v). use net::acknowledged(post, delivered, confirmed).
        output has(From, V) :- delivered(From, V). output sure(To, V) :- confirmed(To, V).
        node x, y { } @1 x::post(y, parcel).";
    assert_snapshot!(simulate(network), @"
    x::sure(y,parcel).
    y::has(x,parcel).
    ");
}

#[test]
fn replicas_agree_once_the_network_has_settled() {
    let network = "stream put(v). stream take(v). stream set(stamp, v).
        use crdt::shared_grow_only_set(put, ever). use crdt::shared_two_phase_set(put, take, present).
        use crdt::shared_counter(set, total). use crdt::shared_register(set, newest).
        #show ever/1. #show present/1. #show total/1. #show newest/1.
        node x, y { }
        @0 x::put(a). @1 y::put(b). @0 y::take(a). @0 x::set(1, 5). @0 y::set(1, 5). @2 x::set(2, 1).";
    assert_snapshot!(simulate(network), @"
    x::ever(a).
    x::ever(b).
    x::newest(1).
    x::present(b).
    x::total(11).
    y::ever(a).
    y::ever(b).
    y::newest(1).
    y::present(b).
    y::total(11).
    ");
}
