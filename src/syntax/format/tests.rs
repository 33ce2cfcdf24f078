use insta::assert_snapshot;

use super::format;
use crate::syntax::lexer::{Token, tokens, tokens_and_comments};

fn formatted(text: &str) -> String {
    format(text).unwrap_or_else(|errors| panic!("{errors:?} in:\n{text}"))
}

/// Every construct, each in the standard layout.
const TIDY: &[&str] = &[
    "#clock 1min \"Europe/Oslo\".",
    "#timeline -5..2 * n.",
    "#timeline 0.. .",
    "#const n = -(3 + 4) ** 2 \\ 5.",
    "#include \"50% off.lars\".",
    "#allow sum-over-set.",
    "#show -p/1.",
    "#show late(id, due: time).",
    "#show.",
    "stream gate(id: int = #row, who = #column(\"A b\")) at (day + 1) * 2 where not #contains(who, \"x\").",
    "input(1..3; a, (b, 2.5e3)).",
    "@-3 x::p(null).",
    "@2024-05-01T10:00:00Z.",
    "@(T + 1) p(|X - -1|, -|Y|) :- [rows 2 of s by a, b] @T s(X, Y), @n (a or b).",
    "a | -b; c :- [range (n + 1) ahead 2] always (d -> not e), X = 1..N.",
    "1 <= { p(X) : q(X), X != 2; r } <= 2 :- 0 < #sum { V, T : @T s(V) } < #max(3, 4).",
    "{ }.",
    "table allowed(ip: text) match \"(?<ip>.*)\" at (t + 1) where ip != \"\".",
    "@(1 + 2) +allowed(a + 1).",
    "@5 -allowed(a).",
    "#least distance/2.",
    "#greatest width/3.",
    "p(X, S) :- [each 4 step 2] ((X, S) = #top(n + 1) { V, I : some r(value: V, id: I) }), 2 #quantile(0.5) { 1 }.",
    ":~ [range 3] @T p(X), not q. [-X@2 + 1, T]",
    ":~ . [1]",
    ":- .",
    "p(X) : q(X), not r(X); _s | #false :- a : b; 0x1F < Y < 9, N - 1 { c; not d } N, @2 #sum+ { X : e(X) } >= 1.",
    "(N + 1) #sum { W, I : take(I) : item(I, W) } |M| :- #true.",
    "#show -f(X / 2, -1) : p(X).",
    "#show (1, a).",
    "#defined -p/1.",
    "#project p/1.",
    "#project p(X) : q(X).",
    "#heuristic p(X) : q(X). [X@2, true]",
    "#maximize { (W + 1)@P, a : @3 p(W, P); 2 }.",
    ":- not not a, #count { } = 0.",
    "p ← ⊞[last 3] ◇ ¬q ∧ □ r.",
    "send m(X) to (N) :- all(N).",
    "use graph::closure(edge, -path, 5min).",
    "node x, y { insert p. output q :- p. }",
    "never \"two\" :- A::p(X), not _::q, #count { N : N::r } > X.",
    "eventually \"all\" :- (all(N), not crashed(N)) -> N::done.",
    "template t(a/1, n) { }",
    "test \"it works\" { expect @3 not p. }",
];

#[test]
fn spaces_are_normalised_in_every_construct() {
    for tidy in TIDY {
        let spread: Vec<&str> = tokens(tidy).map(|(_, span)| &tidy[span.range()]).collect();
        assert_eq!(formatted(&spread.join(" \t ")), format!("{tidy}\n"));
    }
}

#[test]
fn a_negative_bound_keeps_its_sign() {
    assert_eq!(formatted(":- -2#sum{X:p(X)}-1."), ":- -2 #sum { X : p(X) } -1.\n");
}

#[test]
fn facts_may_share_a_line_but_rules_may_not() {
    assert_snapshot!(formatted("\n\na.b.  c:-a. d.\n\n\n\ne\n."), @"
    a. b.
    c :- a.
    d.

    e.
    ");
}

#[test]
fn blocks_and_continued_lines_are_indented() {
    let text = "node x { input a(v).\n\np(N):-\na(_),N=#count{\nX:a(X)\n},\n\nq.\n\n} node y {\n\n% empty\n}";
    assert_snapshot!(formatted(text), @"
    node x {
        input a(v).

        p(N) :-
            a(_), N = #count {
                X : a(X)
            },
            q.
    }
    node y {
        % empty
    }
    ");
}

#[test]
fn comments_stay_where_they_are_and_neighbours_are_aligned() {
    let text =
        "  % top  \na. % one\nlong(\"日本\").%two\nb :- a, % why\n% own line\n%* in *% c % last\n.\n%* x\n  y *%";
    assert_snapshot!(formatted(text), @r#"
    % top
    a.             % one
    long("日本").  %two
    b :- a,        % why
        % own line
        %* in *% c  % last
        .
    %* x
      y *%
    "#);
}

#[test]
fn a_wide_rule_is_wrapped_between_the_parts_of_its_body() {
    let text = format!("p :- {}.", ["some_long_relation(First, Second, Third)"; 4].join(","));
    assert_snapshot!(formatted(&text), @"
    p :- some_long_relation(First, Second, Third), some_long_relation(First, Second, Third),
        some_long_relation(First, Second, Third), some_long_relation(First, Second, Third).
    ");
}

#[test]
fn line_ends_and_a_byte_order_mark_are_kept() {
    assert_eq!(formatted("\u{feff}a .\r\n%* b\r\n *% c."), "\u{feff}a.\r\n%* b\r\n *% c.\r\n");
    assert_eq!(formatted(" \n"), "");
}

#[test]
fn a_hyperstream_gets_one_equation_a_line() {
    let text = "alphabet a,-1.S=a  -1 #file( \"x\" ) Y. % rest\nY=.";
    assert_snapshot!(super::format_hyperstream(text), @r#"
    alphabet a, -1.
    S = a -1 #file("x") Y.  % rest
    Y = .
    "#);
}

#[test]
fn broken_text_is_refused() {
    for (text, errors) in [("p(. q(.", 2), ("node x { p.", 1), ("p. }", 1), ("p. %* open", 1)] {
        assert_eq!(format(text).map_err(|errors| errors.len()), Err(errors), "{text}");
    }
}

/// The tokens as written, with comments up to their white space.
fn content(text: &str) -> Vec<String> {
    let written = |(token, span): (Token<'_>, crate::diagnostic::Span)| match token {
        Token::Comment => text[span.range()].split_whitespace().collect(),
        _ => text[span.range()].to_string(),
    };
    tokens_and_comments(text).map(written).collect()
}

#[test]
fn any_layout_keeps_its_tokens_and_comments_and_settles_at_once() {
    const GAPS: [&str; 9] =
        ["\n", "\n\n\n", "\r\n", "\t", " % note. \n", "%\r", "%* a *%", "%* a \r\n\n  b *%", "\n  % alone\n\n"];
    let wide = format!("p :- {}.", ["wide(\"a rather long piece of text\")"; 9].join(", "));
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = String::new();
        let rarity = random.usize(1..20);
        for _ in 0..random.usize(1..6) {
            let statement = TIDY.get(random.usize(..TIDY.len() + 3)).copied().unwrap_or(&wide);
            for (_, span) in tokens(statement) {
                text += &statement[span.range()];
                text += GAPS.get(random.usize(..GAPS.len() * rarity)).unwrap_or(&" ");
            }
        }
        let once = formatted(&text);
        assert_eq!(content(&once), content(&text), "seed {seed}");
        assert_eq!(formatted(&once), once, "seed {seed}");
        assert!(once.lines().all(|line| line == line.trim_end()), "seed {seed}");
    }
}

#[test]
fn damaged_text_is_either_refused_at_a_place_in_it_or_formatted() {
    let pieces = |text: &'static str| tokens(text).map(move |(_, span)| &text[span.range()]);
    let spare: Vec<&str> =
        TIDY.iter().flat_map(|text| pieces(text)).chain(["\n", "\"", "%*", "//", ":~", "é"]).collect();
    for seed in 0..5000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words: Vec<&str> = pieces(TIDY[random.usize(..TIDY.len())]).collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..words.len());
            words[at] = if random.bool() { spare[random.usize(..spare.len())] } else { "" };
        }
        let text = words.join(" ");
        match format(&text) {
            Ok(once) => assert_eq!((content(&once), formatted(&once)), (content(&text), once), "seed {seed}"),
            Err(errors) => {
                assert!(errors.iter().all(|error| text.get(error.place.span.range()).is_some()), "seed {seed}")
            }
        }
    }
}
