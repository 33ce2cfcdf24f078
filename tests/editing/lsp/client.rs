//! A small editor. It counts positions in its own way, so that it can tell whether the server's are right.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::common::Folder;

pub struct Client {
    pub folder: Folder,
    server: Child,
    output: BufReader<ChildStdout>,
    /// The open documents, by file name.
    texts: BTreeMap<String, String>,
    /// The latest `publishDiagnostics` for each file name.
    published: BTreeMap<String, Value>,
    last_id: i32,
}

impl Client {
    /// Starts a server, and does not initialize it.
    pub fn bare(files: &[(&str, &str)]) -> Client {
        let folder = Folder::with(files);
        let mut server = folder.command(&["lsp"]).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        Client { folder, server, output, texts: BTreeMap::new(), published: BTreeMap::new(), last_id: 0 }
    }

    /// Starts a server on a folder with these files, and opens the first.
    pub fn with(files: &[(&str, &str)]) -> Client {
        let mut client = Client::bare(files);
        client.request("initialize", json!({ "capabilities": {}, "rootUri": client.uri("") })).unwrap();
        client.notify("initialized", json!({}));
        client.open(files[0].0);
        client
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}/{}", self.folder.path().canonicalize().unwrap().display(), name.replace(' ', "%20"))
    }

    fn name(&self, uri: &str) -> String {
        uri.trim_start_matches(&self.uri("")).replace("%20", " ")
    }

    pub fn text(&self, name: &str) -> String {
        self.texts.get(name).cloned().unwrap_or_else(|| self.folder.read(name))
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    /// Sends bytes as they are, and returns the `id` and the error code of the reply.
    pub fn send_raw(&mut self, bytes: &[u8]) -> (Value, Value) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
        let header: Vec<String> = self.output.by_ref().lines().take(2).map(Result::unwrap).collect();
        let length = header[0].strip_prefix("Content-Length: ").unwrap().parse().unwrap();
        let reply: Value = serde_json::from_reader(self.output.by_ref().take(length)).unwrap();
        (reply["id"].clone(), reply["error"]["code"].clone())
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params).into());
    }

    fn receive(&mut self) -> Message {
        let message = Message::read(&mut self.output).unwrap().expect("the server is running");
        if let Message::Notification(Notification { method, params }) = &message {
            assert_eq!(method, "textDocument/publishDiagnostics", "{params}");
            self.published.insert(self.name(params["uri"].as_str().unwrap()), params.clone());
        }
        message
    }

    /// The result, or the error's code and message.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, (i32, String)> {
        self.last_id += 1;
        self.send(Request::new(self.last_id.into(), method.into(), params).into());
        loop {
            if let Message::Response(response) = self.receive() {
                assert_eq!(response.id, self.last_id.into());
                return response.response_result.map_err(|error| (error.code, error.message));
            }
        }
    }

    /// Sends a request about a document. The cursor is at the `$` of `around`, which is otherwise a piece of the text.
    pub fn ask(&mut self, method: &str, name: &str, around: &str, mut params: Value) -> Result<Value, (i32, String)> {
        let text = self.text(name);
        let offset = text.find(&around.replace('$', "")).expect(around) + around.find('$').unwrap();
        params["textDocument"] = json!({ "uri": self.uri(name) });
        params["position"] = position(&text, offset);
        params["range"] = json!({ "start": params["position"], "end": params["position"] });
        self.request(&format!("textDocument/{method}"), params)
    }

    pub fn open(&mut self, name: &str) {
        let (text, version) = (self.text(name), self.next_version());
        let document = json!({ "uri": self.uri(name), "languageId": "tidelog", "version": version, "text": text });
        self.texts.insert(name.into(), text);
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.await_version(name, version);
    }

    /// Replaces the first `old`, in the editor only.
    pub fn edit(&mut self, name: &str, old: &str, new: &str) {
        let (text, version) = (self.text(name), self.next_version());
        let start = text.find(old).expect(old);
        let range = json!({ "start": position(&text, start), "end": position(&text, start + old.len()) });
        self.texts.insert(name.into(), text.replacen(old, new, 1));
        let (document, change) =
            (json!({ "uri": self.uri(name), "version": version }), json!({ "range": range, "text": new }));
        self.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": [change] }));
        self.await_version(name, version);
    }

    fn next_version(&mut self) -> i32 {
        self.last_id += 1;
        self.last_id
    }

    fn await_version(&mut self, name: &str, version: i32) {
        self.await_diagnostics(name, |published| published["version"] == version);
    }

    /// Waits for such diagnostics, and for those of other files that were found together with them.
    pub fn await_diagnostics(&mut self, name: &str, is_awaited: impl Fn(&Value) -> bool) {
        while !self.published.get(name).is_some_and(&is_awaited) {
            self.receive();
        }
        self.request("workspace/symbol", json!({ "query": "" })).unwrap();
    }

    /// A line for each diagnostic that the editor now shows.
    pub fn diagnostics(&self) -> String {
        let all = self.published.values().flat_map(|file| {
            let list = file["diagnostics"].as_array().unwrap();
            list.iter()
                .map(|one| format!("{} {}\n", self.show(&file["uri"], &one["range"]), one["code"].as_str().unwrap()))
        });
        all.collect()
    }

    /// `file:line`, and the text in the range.
    pub fn show(&self, uri: &Value, range: &Value) -> String {
        let name = self.name(uri.as_str().unwrap());
        let text = self.text(&name);
        let line = range["start"]["line"].as_u64().unwrap() + 1;
        format!("{name}:{line} `{}`", &text[offset(&text, &range["start"])..offset(&text, &range["end"])])
    }

    /// The files as a workspace edit would leave them.
    pub fn applied(&self, edit: &Value) -> String {
        let file = |(uri, edits): (&String, &Value)| {
            format!("--- {}\n{}\n", self.name(uri), apply(&self.text(&self.name(uri)), edits))
        };
        edit["changes"].as_object().unwrap().iter().map(file).collect()
    }

    /// Sends `exit`, and returns the exit code.
    pub fn exit(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // This closes the server's input first.
        self.server.wait().unwrap();
    }
}

fn position(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap();
    json!({ "line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count() })
}

fn offset(text: &str, wanted: &Value) -> usize {
    (0..=text.len()).find(|&at| text.is_char_boundary(at) && position(text, at) == *wanted).expect("a valid position")
}

/// `edits` are in the order of the text.
pub fn apply(text: &str, edits: &Value) -> String {
    let mut edited = text.to_string();
    for edit in edits.as_array().unwrap().iter().rev() {
        let range = offset(text, &edit["range"]["start"])..offset(text, &edit["range"]["end"]);
        edited.replace_range(range, edit["newText"].as_str().unwrap());
    }
    edited
}
