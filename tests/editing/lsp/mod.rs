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
fn a_malformed_message_gets_an_error_and_the_next_one_an_answer() {
    let framed = |body: &[u8]| [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat();
    let mut client = Client::with(&[("a.lars", "p.")]);
    for (bytes, id, code) in [
        (framed(b"{\"id\": 1,"), Value::Null, -32700),
        (framed(b"\"\xff\""), Value::Null, -32700),
        (framed(b"[]"), Value::Null, -32600),
        (framed(br#"{"id": "x", "method": 5}"#), json!("x"), -32600),
        (framed(br#"{"id": [], "method": "shutdown"}"#), Value::Null, -32600),
        (framed(br#"{"id": 9007199254740991, "method": "what"}"#), json!(9007199254740991_u64), -32601),
        (b"Content-Length: 4\r\n\r\n{\"id\": 1}".to_vec(), Value::Null, -32700),
        (b"Content-Length: many\r\n\r\n{}".to_vec(), Value::Null, -32700),
        (b"Content-Length: 99999999999999\r\n\r\n".to_vec(), Value::Null, -32700),
        (b"hello\n".to_vec(), Value::Null, -32700),
    ] {
        assert_eq!(client.send_raw(&bytes), (id, json!(code)), "{}", bytes.escape_ascii());
        assert_eq!(client.request("workspace/symbol", json!({ "query": "" })).unwrap()[0]["name"], "p/0");
    }
}

#[test]
fn a_uri_with_bare_brackets_is_understood_and_given_back_as_it_came() {
    let mut client =
        Client::with(&[("[old] é/a.lars", "#include \"b.lars\". q(Y) :- p(_)."), ("[old] é/b.lars", "p(1).")]);
    assert_snapshot!(client.diagnostics(), @"[old] é/a.lars:1 `Y` unbound-variable");
    let edit = client.ask("rename", "[old] é/a.lars", "$q", json!({ "newName": "r" })).unwrap();
    assert_eq!(edit["changes"][client.uri("[old] é/a.lars")][0]["newText"], "r");
}

#[test]
fn without_a_workspace_the_programs_near_a_file_are_searched_for_its_includer() {
    for (main, include) in [("a/b/c/main.lars", ""), ("a/b/apps/main.lars", "../c/"), ("main.lars", "a/b/c/")] {
        let program = format!("#clock 1s. stream beat. #include \"{include}lib.lars\".");
        let mut client = Client::bare(&[(main, &program), ("a/b/c/lib.lars", "up(X) :- [range 5s] some beat.")]);
        client.request("initialize", json!({ "capabilities": {}, "rootUri": null })).unwrap();
        client.open("a/b/c/lib.lars");
        assert_eq!(client.diagnostics(), "a/b/c/lib.lars:1 `X` unbound-variable\n", "{main}");
    }
}

#[test]
fn a_file_that_is_open_under_two_names_has_two_texts() {
    let mut client = Client::with(&[("a.lars", "p(X).")]);
    std::os::unix::fs::symlink("a.lars", client.folder.path().join("link.lars")).unwrap();
    client.open("link.lars");
    client.edit("link.lars", "p(X)", "\nlonger(Y)");
    client.edit("a.lars", "X", "Z");
    assert_snapshot!(client.diagnostics(), @"
    a.lars:1 `Z` unbound-variable
    link.lars:2 `Y` unbound-variable
    ");
    assert_eq!(client.ask("documentSymbol", "link.lars", "$", json!({})).unwrap()[0]["name"], "longer/1");
    client.notify("textDocument/didClose", json!({ "textDocument": { "uri": client.uri("link.lars") } }));
    client.edit("a.lars", "Z", "W");
    assert_snapshot!(client.diagnostics(), @"a.lars:1 `W` unbound-variable");
}

#[test]
fn a_change_on_disk_is_noticed_without_a_word_from_the_editor() {
    let mut client = Client::with(&[("a.lars", "#include \"b.lars\". q :- p."), ("b.lars", "p.")]);
    client.folder.write("b.lars", "\n\np.");
    assert_eq!(client.ask("definition", "a.lars", "$p.", json!({})).unwrap()[0]["range"]["start"]["line"], 2);
    client.folder.write("b.lars", "other.");
    client.await_diagnostics("a.lars", |published| published["diagnostics"] != json!([]));
    assert_snapshot!(client.diagnostics(), @"a.lars:1 `p` undefined-relation");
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
        for method in [
            "hover",
            "completion",
            "signatureHelp",
            "definition",
            "references",
            "codeAction",
            "semanticTokens/full",
            "formatting",
        ] {
            let context =
                json!({ "includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false });
            let params = json!({ "context": context, "options": { "tabSize": 4, "insertSpaces": true } });
            client.ask(method, "a.tdn", "$‸", params).unwrap();
        }
    }
}
