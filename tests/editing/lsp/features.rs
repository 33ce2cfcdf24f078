//! The answers to requests.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::client::{Client, apply};

const PLANT: &str = "#clock 1min.
#const limit = 80.

% Degrees, as the boiler reports them.
stream temp(sensor, value: float).
record hot(S, V) :- temp(S, V), V > limit.
alarm(S) :- [range 5min] always hot(S, _), [range 2h ahead 1] some temp(S, _).
template twice(a/1, limit) { hot(X) :- a(X), X > limit. }
use twice(alarm, limit).
#show alarm.
";

fn list(answer: Result<Value, (i32, String)>) -> Vec<Value> {
    answer.unwrap().as_array().unwrap().clone()
}

fn hover(client: &mut Client, name: &str, around: &str) -> String {
    client.ask("hover", name, around, json!({})).unwrap()["contents"]["value"].as_str().unwrap().replace("\n\n", "\n")
}

fn places(client: &mut Client, method: &str, name: &str, around: &str) -> String {
    let found = list(client.ask(method, name, around, json!({ "context": { "includeDeclaration": true } })));
    found.iter().map(|location| client.show(&location["uri"], &location["range"])).collect::<Vec<_>>().join(", ")
}

fn rename(client: &mut Client, name: &str, around: &str, new: &str) -> String {
    client
        .ask("rename", name, around, json!({ "newName": new }))
        .map_or_else(|(_, why)| why, |edit| client.applied(&edit))
}

#[test]
fn hover_tells_kind_types_and_reach() {
    let client = &mut Client::with(&[("a.lars", PLANT)]);
    assert_snapshot!(hover(client, "a.lars", "- te$mp"), @"
    temp(sensor, value: float)
    A stream: each fact holds at the tick that it carries.
    Read here at the evaluation tick.
    The program reads it from 2h back to 1min ahead.
    Degrees, as the boiler reports them.
    ");
    assert_snapshot!(hover(client, "a.lars", "always $hot"), @"
    hot(any, float)
    Recorded: its facts stay at the tick where they were derived.
    Read here from 5min back to the evaluation tick.
    ");
    assert_snapshot!(hover(client, "a.lars", "V$ >"), @"
    V: float
    Column 2 of `temp(sensor, value: float)`.
    ");
    assert_snapshot!(hover(client, "a.lars", "> $limit"), @"#const limit = 80.");
    assert_snapshot!(hover(client, "a.lars", "$ahead"), @"
    ahead N
    This tick and the N after it.
    ");
}

#[test]
fn hover_works_in_a_broken_statement_and_tells_nodes_apart() {
    let text = "node a, b { input v(n: int). }\nnode c { insert v(1). output w :- v(. }";
    assert_snapshot!(hover(&mut Client::with(&[("a.tdn", text)]), "a.tdn", "$v(."), @"
    v(n: int)
    An input: its facts are given once and always hold.
    At a, b.
    v(any)
    Memory: `insert` and `delete` change it from the next tick on.
    At c.
    ");
}

#[test]
fn definitions_and_references_respect_templates() {
    let client = &mut Client::with(&[("a.lars", PLANT)]);
    assert_snapshot!(places(client, "definition", "a.lars", "some $temp"), @"a.lars:5 `temp`");
    assert_snapshot!(places(client, "definition", "a.lars", "X > $limit"), @"a.lars:8 `limit`");
    assert_snapshot!(places(client, "definition", "a.lars", "use $twice"), @"a.lars:8 `twice`");
    assert_snapshot!(places(client, "references", "a.lars", "record $hot"), @"a.lars:6 `hot`, a.lars:7 `hot`");
    assert_snapshot!(places(client, "references", "a.lars", "$limit ="), @"a.lars:2 `limit`, a.lars:6 `limit`, a.lars:9 `limit`");
    assert_snapshot!(places(client, "references", "a.lars", "$alarm"), @"a.lars:7 `alarm`, a.lars:9 `alarm`, a.lars:10 `alarm`");
}

#[test]
fn rename_reaches_every_program_that_shares_the_relation_and_nothing_else() {
    let client = &mut Client::with(&[
        ("a.lars", "#include \"lib.lars\". -p(p). q(\"😀\", X) :- p(X), p(X, X), Y > 1. % p"),
        ("b.lars", "#include \"lib.lars\". { p(2) : p(1) }. #show -p/1."),
        ("lib.lars", "p(1)."),
        ("other.lars", "p(1)."),
    ]);
    assert_snapshot!(rename(client, "a.lars", "$p(X)", "größe"), @r#"
    --- a.lars
    #include "lib.lars". -größe(p). q("😀", X) :- größe(X), p(X, X), Y > 1. % p
    --- b.lars
    #include "lib.lars". { größe(2) : größe(1) }. #show -größe/1.
    --- lib.lars
    größe(1).
    "#);
    assert_snapshot!(places(client, "definition", "a.lars", "li$b.lars"), @"lib.lars:1 ``");
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let client = &mut Client::with(&[("a.lars", "#const n = 1. p(n, red). q(X) :- p(X, Y), r(Y). s :- r(.")]);
    assert_snapshot!(rename(client, "a.lars", "$p(n", "q"), @"the name `q` is taken");
    assert_snapshot!(rename(client, "a.lars", "$n,", "red"), @"the name `red` is taken");
    assert_snapshot!(rename(client, "a.lars", "$X", "Y"), @"the name `Y` is taken");
    assert_snapshot!(rename(client, "a.lars", "$p(n", "not"), @"`not` will not do: it must be one word, and start with a lower-case letter and not be reserved");
    assert_snapshot!(rename(client, "a.lars", "$red", "blue"), @"`red` cannot be renamed: input files may spell it too");
    assert_snapshot!(rename(client, "a.lars", "$r(Y", "t"), @"`r` cannot be renamed: a statement that mentions it has a syntax error");
}

#[test]
fn completion_offers_what_fits_the_place() {
    let client = &mut Client::with(&[("a.lars", &format!("{PLANT}‸"))]);
    let mut offers = |typed: &str, count: usize| {
        client.edit("a.lars", "‸", &format!("{typed}‸"));
        let items = list(client.ask("completion", "a.lars", "$‸", json!({})));
        let completed = items.first().map(|item| apply(&client.text("a.lars"), &json!([item["textEdit"]])));
        client.edit("a.lars", &format!("{typed}‸"), "‸");
        let labels: Vec<&str> = items.iter().take(count).map(|item| item["label"].as_str().unwrap()).collect();
        format!("{} → {}", labels.join(" "), completed.as_deref().map_or("", |text| &text[PLANT.len()..]))
    };
    assert_snapshot!(offers("q(Who) :- te", 5), @"Who temp hot alarm limit → q(Who) :- Who‸");
    assert_snapshot!(offers("q :- #c", 2), @"#count #sum → q :- #count‸");
    assert_snapshot!(offers("#s", 2), @"#show #least → #show‸");
    assert_snapshot!(offers("q :- [", 2), @"range last → q :- [range‸");
    assert_snapshot!(offers("q :- [rows 1 of ", 9), @"temp → q :- [rows 1 of temp‸");
    assert_snapshot!(offers("q :- [rows 1 of temp by ", 9), @"sensor value → q :- [rows 1 of temp by sensor‸");
    assert_snapshot!(offers("#allow undefined-r", 1), @"undefined-relation → #allow undefined-relation‸");
    assert_snapshot!(offers("input i(a: ", 2), @"int float → input i(a: int‸");
    assert!(offers("use graph::", 99).contains(" graph::closure "));
    assert_eq!(offers("% te", 9), " → ");
}

#[test]
fn the_id_of_a_row_is_offered_and_described() {
    let client = &mut Client::with(&[("a.lars", "stream s(n = #id).")]);
    assert!(list(client.ask("completion", "a.lars", "#i$d", json!({}))).iter().any(|item| item["label"] == "#id"));
    assert!(hover(client, "a.lars", "#i$d").starts_with("#id\nA number that tells apart all rows"));
}

#[test]
fn signature_help_points_at_the_argument_that_is_being_typed() {
    let client = &mut Client::with(&[("a.lars", &format!("{PLANT}alarm(Room, Since) :- temp(Room, Since).\n‸"))]);
    let mut help = |typed: &str| {
        client.edit("a.lars", "‸", &format!("{typed}‸"));
        let help = client.ask("signatureHelp", "a.lars", "$‸", json!({})).unwrap();
        client.edit("a.lars", &format!("{typed}‸"), "‸");
        let Some(active) = help["activeSignature"].as_u64() else { return "none".to_string() };
        let signature = &help["signatures"][active as usize];
        let parameter = &signature["parameters"][help["activeParameter"].as_u64().unwrap() as usize];
        format!("{} at {}", signature["label"].as_str().unwrap(), parameter["label"].as_str().unwrap_or("nothing"))
    };
    assert_eq!(help("q :- temp("), "temp(sensor, value: float) at sensor");
    assert_eq!(help("q :- temp(f(1, \",\"), "), "temp(sensor, value: float) at value: float");
    assert_eq!(help("q :- temp(hot(1, "), "temp(sensor, value: float) at sensor");
    assert_eq!(help("q :- temp(a, 1; "), "temp(sensor, value: float) at sensor");
    assert_eq!(help("q :- temp(a, 1, "), "temp(sensor, value: float) at nothing");
    assert_eq!(help("q :- 1 < #count { X, Y : hot(X, "), "hot(S, V) at V");
    assert_eq!(help("q :- alarm("), "alarm(S) at S");
    assert_eq!(help("q :- alarm(a, "), "alarm(Room, Since) at Since");
    assert_eq!(help("q :- temp(#substr(S, 1, "), "#substr(S, From, Length) at Length");
    assert_eq!(help("q(#concat(a, b, c, "), "#concat(A, B, …) at …");
    assert_eq!(help("q(#max(1, "), "#max(A, B) at B");
    assert_eq!(help("use twice(a, "), "twice(a/1, limit) at limit");
    assert!(help("use graph::closure(").starts_with("graph::closure(edge/2, "));
    assert_eq!(help("q :- temp(a, 1), "), "none");
    assert_eq!(help("stream temp("), "none");
}

#[test]
fn symbols_list_each_definition_once() {
    let symbols = list(Client::with(&[("a.lars", PLANT)]).ask("documentSymbol", "a.lars", "$", json!({})));
    let names: Vec<&str> = symbols.iter().map(|symbol| symbol["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["limit", "temp/2", "hot/2", "alarm/1", "twice"]);
}

#[test]
fn formatting_replaces_only_the_untidy_lines() {
    let client = &mut Client::with(&[("a.lars", "a.\nb(\"😀\"):-a.\nc.\n")]);
    let params = json!({ "options": { "tabSize": 2, "insertSpaces": true } });
    let edits = client.ask("formatting", "a.lars", "$", params.clone()).unwrap();
    assert_eq!(edits[0]["newText"], "b(\"😀\") :- a.\n");
    assert_eq!(apply(&client.text("a.lars"), &edits), "a.\nb(\"😀\") :- a.\nc.\n");
    client.edit("a.lars", "c.", "c(");
    assert_eq!(client.ask("formatting", "a.lars", "$", params), Ok(Value::Null));
}

#[test]
fn semantic_tokens_tell_keywords_from_relations_and_split_comments() {
    let client = &mut Client::bare(&[("a.lars", "%* 😀\r\n*% input input(n: int). q(X, red) :- input(X).")]);
    let server = client.request("initialize", json!({ "capabilities": {} })).unwrap();
    let legend = &server["capabilities"]["semanticTokensProvider"]["legend"]["tokenTypes"];
    client.open("a.lars");
    let data = client.ask("semanticTokens/full", "a.lars", "$", json!({})).unwrap()["data"].take();
    let (mut line, mut start, mut shown) = (0, 0, String::new());
    for token in serde_json::from_value::<Vec<usize>>(data).unwrap().chunks(5) {
        (line, start) = (line + token[0], if token[0] == 0 { start + token[1] } else { token[1] });
        let range = json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": start + token[2] } });
        shown +=
            &format!("{} {}\n", client.show(&client.uri("a.lars").into(), &range), legend[token[3]].as_str().unwrap());
    }
    assert_snapshot!(shown, @"
    a.lars:1 `%* 😀` comment
    a.lars:2 `*%` comment
    a.lars:2 `input` keyword
    a.lars:2 `input` function
    a.lars:2 `n` property
    a.lars:2 `int` type
    a.lars:2 `q` function
    a.lars:2 `X` variable
    a.lars:2 `red` enumMember
    a.lars:2 `input` function
    a.lars:2 `X` variable
    ");
}

#[test]
fn quick_fixes_mend_declare_or_allow() {
    let client = &mut Client::with(&[("a.lars", "smoke(1). q(X) :- smoek(X).")]);
    let actions = list(client.ask("codeAction", "a.lars", "smo$ek", json!({ "context": { "diagnostics": [] } })));
    let show = |action: &Value| format!("{} {}", action["title"].as_str().unwrap(), client.applied(&action["edit"]));
    assert_snapshot!(actions.iter().map(show).collect::<String>(), @"
    Replace `smoek` with `smoke` --- a.lars
    smoke(1). q(X) :- smoke(X).
    Add `stream smoek(c1).` --- a.lars
    stream smoek(c1).
    smoke(1). q(X) :- smoek(X).
    Add `input smoek(c1).` --- a.lars
    input smoek(c1).
    smoke(1). q(X) :- smoek(X).
    Add `#allow undefined-relation.` --- a.lars
    #allow undefined-relation.
    smoke(1). q(X) :- smoek(X).
    ");
}

#[test]
fn hyperstreams_have_diagnostics_navigation_and_hover() {
    let client = &mut Client::with(&[("a.hyper", "alphabet a, b.\nAll = Day Day Rest.\nDay = a c.")]);
    assert_snapshot!(client.diagnostics(), @"a.hyper:3 `c` unknown-name");
    client.edit("a.hyper", "a c.", "a b.");
    assert_snapshot!(client.diagnostics(), @"");
    assert_snapshot!(places(client, "definition", "a.hyper", "$Day Rest"), @"a.hyper:3 `Day`");
    assert_snapshot!(hover(client, "a.hyper", "$Rest"), @"
    Rest
    An open part with 1 use: it stands for any word, the same each time.
    ");
    assert_snapshot!(rename(client, "a.hyper", "$Day", "D"), @"
    --- a.hyper
    alphabet a, b.
    All = D D Rest.
    D = a b.
    ");
}

#[test]
fn a_relation_is_renamed_in_every_construct_from_clingo() {
    let program = "#defined p/1. q(1). p(X) : q(X). 1 #sum { p, 1 : p(2) : q(1) }. a :- 1 { p(1) }; p(Y) : q(Y). \
        :~ p(X). [X, p] #minimize { 1 : p(1) }. #show p(X) : p(X). #heuristic p(1). [1, true] #project p/1.";
    let client = &mut Client::with(&[("a.lars", program)]);
    let expected = "#defined r/1. q(1). r(X) : q(X). 1 #sum { p, 1 : r(2) : q(1) }. a :- 1 { r(1) }; r(Y) : q(Y). \
        :~ r(X). [X, p] #minimize { 1 : r(1) }. #show p(X) : r(X). #heuristic r(1). [1, true] #project r/1.";
    let renamed = rename(client, "a.lars", "q(1). $p(X)", "r");
    assert!(renamed.contains(expected), "{renamed}");
}

#[test]
fn hover_names_all_nodes_that_share_a_rule() {
    let client = &mut Client::with(&[("a.tdn", "node x, y { output up. }")]);
    let card = hover(client, "a.tdn", "output $up");
    assert!(card.contains("An output") && card.contains("At x, y."), "{card}");
}
