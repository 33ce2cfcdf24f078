//! The protocol, and diagnostics while typing.

mod client;
mod features;

use client::Client;
use insta::assert_snapshot;
use serde_json::{Value, json};

#[test]
fn requests_outside_the_lifecycle_or_unknown_ones_are_refused() {
    let mut client = Client::bare(&[]);
    let mut code = |method: &str, params: Value| client.request(method, params).err().map(|(code, _)| code);
    assert_eq!(code("shutdown", Value::Null), Some(-32002));
    assert_eq!(code("initialize", json!({ "capabilities": {} })), None);
    assert_eq!(code("initialize", json!({ "capabilities": {} })), Some(-32600));
    assert_eq!(code("$/unheardOf", Value::Null), Some(-32601));
    assert_eq!(code("textDocument/hover", json!({ "position": 1 })), Some(-32602));
    assert_eq!(code("textDocument/documentSymbol", json!({ "textDocument": { "uri": "untitled:9" } })), Some(-32602));
    assert_eq!(code("shutdown", Value::Null), None);
    assert_eq!(code("workspace/symbol", json!({ "query": "" })), Some(-32600));
    client.notify("$/cancelRequest", json!({ "id": 1 }));
    assert_eq!(client.exit(), Some(0));
}

#[test]
fn exit_without_shutdown_is_a_failure() {
    assert_eq!(Client::with(&[("a.lars", "")]).exit(), Some(1));
}

#[test]
fn diagnostics_follow_edits_in_text_beyond_ascii() {
    let mut client = Client::with(&[("my rules.lars", "% größe\r\np(\"😀é\"). q(Größe) ← p(Größe).\r\n")]);
    assert_snapshot!(client.diagnostics(), @"");
    client.edit("my rules.lars", "p(Größe)", "p(\"😀\"), r(");
    assert_snapshot!(client.diagnostics(), @"my rules.lars:2 `.` syntax");
    client.edit("my rules.lars", ", r(", "");
    assert_snapshot!(client.diagnostics(), @"my rules.lars:2 `Größe` unbound-variable");
}

#[test]
fn an_included_file_is_checked_as_part_of_its_program_with_its_unsaved_text() {
    let main = "#clock 1s. stream beat(host).\n#include \"lib/alive.lars\".\nlost(H) :- beat(H), not alive(H).";
    let mut client = Client::with(&[("lib/alive.lars", "alive(H) :- [range 5s] some beat(H)."), ("main.lars", main)]);
    assert_snapshot!(client.diagnostics(), @"");
    client.edit("lib/alive.lars", "alive", "up");
    assert_snapshot!(client.diagnostics(), @"main.lars:3 `alive` undefined-relation");
    client.notify("textDocument/didClose", json!({ "textDocument": { "uri": client.uri("lib/alive.lars") } }));
    client.await_diagnostics("main.lars", |published| published["diagnostics"] == json!([]));
}

#[test]
fn a_missing_include_is_found_once_it_is_written() {
    let mut client = Client::with(&[("a.lars", "#include \"b.lars\".")]);
    assert_snapshot!(client.diagnostics(), @r#"a.lars:1 `"b.lars"` unknown-name"#);
    client.folder.write("b.lars", "#include \"a.lars\". p(X).");
    let changes = json!([{ "uri": client.uri("b.lars"), "type": 1 }]);
    client.notify("workspace/didChangeWatchedFiles", json!({ "changes": changes }));
    client.await_diagnostics("b.lars", |_| true);
    assert_snapshot!(client.diagnostics(), @"b.lars:1 `X` unbound-variable");
}

#[test]
fn an_error_inside_the_standard_library_is_shown_at_the_use() {
    let client = Client::with(&[("a.lars", "input road(a, b). input route(a, b).\nuse graph::closure(road, route).")]);
    assert_snapshot!(client.diagnostics(), @"a.lars:2 `use graph::closure(road, route).` kind-conflict");
}

#[test]
fn no_request_fails_while_a_program_is_typed() {
    let program = "#const n = 2.\nstream s(é: int).\ntemplate t(a/1) { b(X) :- a(X). }\nuse t(s).\n\
        node x { q(N) :- N = #sum { V : [rows n of s by é] some s(V) }. } % \"😀\"";
    let mut client = Client::with(&[("a.tdn", "‸")]);
    for character in program.chars() {
        client.edit("a.tdn", "‸", &format!("{character}‸"));
        for method in
            ["hover", "completion", "definition", "references", "codeAction", "semanticTokens/full", "formatting"]
        {
            let context = json!({ "includeDeclaration": true, "diagnostics": [], "triggerKind": 1 });
            let params = json!({ "context": context, "options": { "tabSize": 4, "insertSpaces": true } });
            client.ask(method, "a.tdn", "$‸", params).unwrap();
        }
    }
}
