//! The language server.
//!
//! One thread answers one message at a time, so a request sees every edit that came before it and nothing needs to be
//! cancelled. Edits only mark what is out of date. Checking waits for a request or for a pause in the messages, so a
//! burst of keystrokes costs one check.

mod actions;
mod analysis;
mod completion;
mod diagnostics;
mod highlight;
mod hover;
mod index;
mod lines;
mod navigation;
mod uri;
mod vocabulary;
mod workspace;

use std::time::Duration;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as notify, Notification as _};
use lsp_types::request::{self, Request as _};
use lsp_types::{ClientCapabilities, InitializeParams, LogMessageParams, MessageType};
use serde_json::{Value, json};
use workspace::Workspace;

/// How long the client must be silent before diagnostics are brought up to date.
const PAUSE: Duration = Duration::from_millis(2);

/// Why a request has no result.
struct Refusal(ErrorCode, String);

type Answer<T> = Result<T, Refusal>;

/// The state between `initialize` and `shutdown`.
struct Server {
    workspace: Workspace,
    client: ClientCapabilities,
    published: diagnostics::Published,
}

enum Phase {
    Starting,
    Running(Box<Server>),
    ShutDown,
}

/// Serves standard input and output until the client leaves.
pub fn serve() -> Result<(), String> {
    let (connection, threads) = Connection::stdio();
    let mut phase = Phase::Starting;
    let mut next = connection.receiver.recv().ok();
    while let Some(message) = next {
        match message {
            Message::Notification(notification) if notification.method == notify::Exit::METHOD => break,
            Message::Notification(notification) => send(&connection, phase.notice(notification))?,
            Message::Request(request) => send(&connection, [phase.respond(request)])?,
            Message::Response(_) => {}
        }
        next = connection.receiver.recv_timeout(PAUSE).ok();
        if next.is_none() {
            if let Phase::Running(server) = &mut phase {
                send(&connection, server.published.update(&mut server.workspace))?;
                server.workspace.discarded.clear();
            }
            next = connection.receiver.recv().ok();
        }
    }
    drop(connection);
    threads.join().map_err(|error| format!("cannot talk to the editor: {error}"))?;
    if matches!(phase, Phase::ShutDown) { Ok(()) } else { Err("the editor left without `shutdown`".into()) }
}

fn send(connection: &Connection, messages: impl IntoIterator<Item = impl Into<Message>>) -> Result<(), String> {
    let sent = messages.into_iter().all(|message| connection.sender.send(message.into()).is_ok());
    if sent { Ok(()) } else { Err("the editor no longer listens".into()) }
}

impl Phase {
    fn respond(&mut self, Request { id, method, params }: Request) -> Response {
        let refuse = |code, why: &str| Err(Refusal(code, why.into()));
        let answer = match (&mut *self, method.as_str()) {
            (Phase::Starting, request::Initialize::METHOD) => read(params).map(|params| {
                *self = Phase::Running(Box::new(Server::new(params)));
                introduction()
            }),
            (Phase::Starting, _) => refuse(ErrorCode::ServerNotInitialized, "`initialize` must come first"),
            (Phase::Running(_), request::Initialize::METHOD) => {
                refuse(ErrorCode::InvalidRequest, "already initialized")
            }
            (Phase::Running(_), request::Shutdown::METHOD) => {
                *self = Phase::ShutDown;
                Ok(Value::Null)
            }
            (Phase::Running(server), _) => server.answer(&method, params),
            (Phase::ShutDown, _) => refuse(ErrorCode::InvalidRequest, "the server has shut down"),
        };
        match answer {
            Ok(result) => Response::new_ok(id, result),
            Err(Refusal(code, why)) => Response::new_err(id, code as i32, why),
        }
    }

    /// A notification cannot be refused, so what is wrong with one is returned as an entry for the client's log.
    fn notice(&mut self, Notification { method, params }: Notification) -> Option<Notification> {
        let Phase::Running(server) = self else { return None };
        let Refusal(_, why) = server.notice(&method, params).err()?;
        let entry = LogMessageParams { typ: MessageType::ERROR, message: format!("{method}: {why}") };
        Some(Notification::new(notify::LogMessage::METHOD.into(), entry))
    }
}

fn read<P: serde::de::DeserializeOwned>(params: Value) -> Answer<P> {
    serde_json::from_value(params).map_err(|error| Refusal(ErrorCode::InvalidParams, error.to_string()))
}

fn introduction() -> Value {
    json!({
        "serverInfo": { "name": "tidelog", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "positionEncoding": lsp_types::PositionEncodingKind::UTF16,
            "textDocumentSync": { "openClose": true, "change": lsp_types::TextDocumentSyncKind::INCREMENTAL, "save": true },
            "hoverProvider": true,
            "definitionProvider": true,
            "referencesProvider": true,
            "documentHighlightProvider": true,
            "renameProvider": { "prepareProvider": true },
            "completionProvider": { "triggerCharacters": ["#", "["] },
            "documentSymbolProvider": true,
            "workspaceSymbolProvider": true,
            "documentFormattingProvider": true,
            "codeActionProvider": true,
            "semanticTokensProvider": { "legend": highlight::legend(), "full": true },
        },
    })
}

impl Server {
    fn new(params: InitializeParams) -> Server {
        #[expect(deprecated, reason = "clients without workspace folders send only this")]
        let root = params.root_uri;
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri).chain(root);
        Server { workspace: Workspace::new(folders), client: params.capabilities, published: Default::default() }
    }

    fn answer(&mut self, method: &str, params: Value) -> Answer<Value> {
        use request::*;
        match method {
            HoverRequest::METHOD => self.call(params, Server::hover),
            GotoDefinition::METHOD => self.call(params, Server::definition),
            References::METHOD => self.call(params, Server::references),
            DocumentHighlightRequest::METHOD => self.call(params, Server::same_in_document),
            PrepareRenameRequest::METHOD => self.call(params, Server::prepare_rename),
            Rename::METHOD => self.call(params, Server::rename),
            Completion::METHOD => self.call(params, Server::completion),
            DocumentSymbolRequest::METHOD => self.call(params, Server::document_symbols),
            WorkspaceSymbolRequest::METHOD => self.call(params, Server::workspace_symbols),
            Formatting::METHOD => self.call(params, Server::formatting),
            CodeActionRequest::METHOD => self.call(params, Server::quick_fixes),
            SemanticTokensFullRequest::METHOD => self.call(params, Server::semantic_tokens),
            _ => Err(Refusal(ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }

    fn call<P, R>(&mut self, params: Value, handler: fn(&mut Server, P) -> Answer<R>) -> Answer<Value>
    where
        P: serde::de::DeserializeOwned,
        R: serde::Serialize,
    {
        Ok(json!(handler(self, read(params)?)?))
    }

    fn notice(&mut self, method: &str, params: Value) -> Answer<()> {
        match method {
            notify::DidOpenTextDocument::METHOD => self.workspace.open(read(params)?),
            notify::DidChangeTextDocument::METHOD => self.workspace.change(read(params)?)?,
            notify::DidCloseTextDocument::METHOD => self.workspace.close(read(params)?),
            notify::DidSaveTextDocument::METHOD => self.workspace.look_for_changes_on_disk(),
            notify::DidChangeWatchedFiles::METHOD => self.workspace.files_changed(read(params)?),
            _ => {}
        }
        Ok(())
    }
}
