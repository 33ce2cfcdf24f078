//! Reads and writes the protocol's messages.
//!
//! The reader of `lsp_server` gives up at the first malformed message. This one reports it and finds the next header.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{Receiver, sync_channel};

use lsp_server::ErrorCode;
use serde_json::{Value, json};

use super::{Answer, Refusal, uri};

/// A greater `Content-Length` is taken for a mistake, since waiting for that much would swallow all later messages.
const MAX_MESSAGE_BYTES: u64 = 1 << 30;

pub enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// To a request of the server.
    Response,
    /// The id is null if it cannot be told.
    Malformed {
        id: Value,
        refusal: Refusal,
    },
}

/// Reads standard input on a thread of its own, until it ends or fails.
pub fn listen() -> Receiver<io::Result<Incoming>> {
    let (sender, receiver) = sync_channel(0);
    std::thread::spawn(move || {
        let mut reader = Reader { input: io::stdin().lock(), is_recovering: false };
        while let Some(message) = reader.next_message().transpose() {
            let has_failed = message.is_err();
            if sender.send(message).is_err() || has_failed {
                break;
            }
        }
    });
    receiver
}

struct Reader<R> {
    input: R,
    /// The last message was malformed, so what comes before the next header may be its rest.
    is_recovering: bool,
}

impl<R: BufRead> Reader<R> {
    /// `None` at the end of the input.
    fn next_message(&mut self) -> io::Result<Option<Incoming>> {
        let (mut length, mut has_header) = (None, false);
        loop {
            let mut line = Vec::new();
            if self.input.read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            let line = String::from_utf8_lossy(line.trim_ascii()).to_ascii_lowercase();
            // A body does not end in a line break, so a header may follow the rest of one on the same line.
            if let Some((_, value)) = line.rsplit_once("content-length:") {
                length = value.trim().parse().ok().filter(|&length| length <= MAX_MESSAGE_BYTES);
                has_header = true;
            } else if line.starts_with("content-type:") {
                has_header = true;
            } else if let Some(length) = length {
                if line.is_empty() {
                    return self.body(length);
                }
            } else if (line.is_empty() && has_header) || (!line.is_empty() && !has_header && !self.is_recovering) {
                self.is_recovering = true;
                return Ok(Some(malformed(Value::Null, ErrorCode::ParseError, "expected a `Content-Length` header")));
            }
        }
    }

    fn body(&mut self, length: u64) -> io::Result<Option<Incoming>> {
        let mut body = Vec::new();
        if self.input.by_ref().take(length).read_to_end(&mut body)? < length as usize {
            return Ok(None);
        }
        let parsed = serde_json::from_slice(&body);
        self.is_recovering = parsed.is_err();
        Ok(Some(match parsed {
            Ok(message) => classify(message),
            Err(error) => malformed(Value::Null, ErrorCode::ParseError, &format!("the message is not JSON: {error}")),
        }))
    }
}

fn malformed(id: Value, code: ErrorCode, why: &str) -> Incoming {
    Incoming::Malformed { id, refusal: Refusal(code, why.into()) }
}

fn classify(message: Value) -> Incoming {
    let Value::Object(mut message) = message else {
        return malformed(Value::Null, ErrorCode::InvalidRequest, "a message must be a JSON object");
    };
    let mut params = message.remove("params").unwrap_or_default();
    uri::admit(&mut params);
    match (message.remove("id"), message.remove("method")) {
        (_, None) if message.contains_key("result") || message.contains_key("error") => Incoming::Response,
        (None, Some(Value::String(method))) => Incoming::Notification { method, params },
        (Some(id @ (Value::Number(_) | Value::String(_))), method) => match method {
            Some(Value::String(method)) => Incoming::Request { id, method, params },
            _ => malformed(id, ErrorCode::InvalidRequest, "a request needs a `method`, as a string"),
        },
        (Some(_), _) => malformed(Value::Null, ErrorCode::InvalidRequest, "an `id` must be a number or a string"),
        (None, _) => malformed(Value::Null, ErrorCode::InvalidRequest, "a message needs a `method`, as a string"),
    }
}

pub fn respond(id: Value, answer: Answer<Value>) -> io::Result<()> {
    write(match answer {
        Ok(result) => object([("id", id), ("result", result)]),
        Err(Refusal(code, why)) => object([("id", id), ("error", json!({ "code": code as i32, "message": why }))]),
    })
}

pub fn notify(method: &str, params: impl serde::Serialize) -> io::Result<()> {
    write(object([("method", method.into()), ("params", json!(params))]))
}

/// The server makes each request at most once and ignores the response, so the method serves as its id.
pub fn request(method: &str, params: Value) -> io::Result<()> {
    write(object([("id", method.into()), ("method", method.into()), ("params", params)]))
}

/// Unlike `json!`, this does not copy the values.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    [("jsonrpc", "2.0".into())].into_iter().chain(fields).collect()
}

fn write(mut message: Value) -> io::Result<()> {
    uri::restore(&mut message);
    let (body, mut out) = (message.to_string(), io::stdout().lock());
    write!(out, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    out.flush()
}
