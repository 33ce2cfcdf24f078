//! What people write by habit from other languages gives one message, which shows the tidelog form.

use crate::common::Folder;

#[track_caller]
fn assert_help(cases: &[(&str, &str)]) {
    for (program, form) in cases {
        let output = Folder::with(&[("a.lars", program)]).run("check --format json a.lars").stdout;
        let found: serde_json::Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{program}\n{output}"));
        assert!(found["help"].as_str().is_some_and(|help| help.contains(form)), "{program}\n{output}");
    }
}

#[test]
fn prolog_and_souffle() {
    assert_help(&[
        ("odd(N) :- v(N), N % 2 = 1.", "`X \\ 2 = 0`"),
        ("digit(N % 10) :- v(N).\nv(12).", "`X \\ 2 = 0`"),
        ("a :- \\+ b.", "`not p(X)`"),
        ("a :- b, !.", "no cut"),
        ("a(X) :- b(X), X =\\= 1.", "`!=`"),
        ("head([H|T], H).", "no lists"),
        (":- dynamic seen/1.", "`insert`"),
        ("a(X) :- X = 1, between(1, 5, X).", "`X = 1..10`"),
        (".decl road(a: symbol,\n  b: symbol)\nroad(x, y).", "`input edge("),
        ("n(C) :- C = sum X : { p(X) }.", "`N = #count {"),
    ]);
}

#[test]
fn sql_and_cql() {
    assert_help(&[
        ("select o.id\nfrom orders o\nwhere o.x > 5;\np(1).", ":- orders("),
        ("CREATE TABLE t (id int);", "`input orders("),
        ("-- the rules\np(1).", "`%`"),
        ("a(X) :- b(X), X IS NOT NULL.", "`X != null`"),
        ("a(X) :- b(X), X LIKE \"a%\".", "`#contains("),
        ("a(K, count(*)) :- b(K).", "`N = #count {"),
        ("a(X) :- b(X) [Partition By k Rows 1].", "`[rows 1 of p by"),
        ("a(X) :- [range 5 seconds] some b(X).", "`[range 5s]`"),
        ("a(X) :- [range 10 slide 5] some b(X).", "`[range 60 step 10]`"),
    ]);
}

#[test]
fn dedalus_and_dialects_of_lars() {
    assert_help(&[
        ("log(X)@next :- log(X).", "`insert p(X)"),
        ("ping(X)@async :- up(X).", "`send m(X) to"),
        ("low(K, min<V>) :- b(K, V).", "`#min`"),
        ("a(X) :- b(X) always in [5].", "`[range 5] always p(X)`"),
        ("a(X) :- b(X) at least 2 in [5].", "`#count { T :"),
        ("a(X) :- Boxminus[0,5] b(X).", "`[range 5] always p(X)`"),
        ("message m. node x { send m to everyone. output o :- m. }", "all(N)"),
    ]);
}

#[test]
fn what_only_looks_foreign_is_accepted() {
    assert_eq!(crate::rendered("p(1). insert into(X) :- p(X) % 2 = 0\n. select(X) :- into(X)."), "");
}
