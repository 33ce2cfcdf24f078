//! The language server.
//!
//! One thread answers one message at a time, so a request sees every edit that came before it and nothing needs to be
//! cancelled. Edits only mark what is out of date. Checking waits for a request or for a pause in the messages, so a
//! burst of keystrokes costs one check.

mod actions;
mod analysis;
mod completion;
mod diagnostics;
mod disk;
mod highlight;
mod hover;
mod index;
mod lines;
mod navigation;
mod signature;
mod transport;
mod uri;
mod vocabulary;
mod workspace;

use std::io;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use lsp_server::ErrorCode;
use lsp_types::notification::{self as notify, Notification as _};
use lsp_types::request::{self, Request as _};
use lsp_types::{ClientCapabilities, InitializeParams, LogMessageParams, MessageType};
use serde_json::{Value, json};
use transport::Incoming;
use workspace::Workspace;

/// How long the client must be silent before diagnostics are brought up to date.
const PAUSE: Duration = Duration::from_millis(2);

/// How often an idle server looks for files that have changed on disk.
const POLL: Duration = Duration::from_secs(1);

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
    let mut phase = Phase::Starting;
    phase.converse().map_err(|error| format!("cannot talk to the editor: {error}"))?;
    if matches!(phase, Phase::ShutDown) { Ok(()) } else { Err("the editor left without `shutdown`".into()) }
}

impl Phase {
    fn converse(&mut self) -> io::Result<()> {
        let messages = transport::listen();
        let mut patience = POLL;
        loop {
            let message = match messages.recv_timeout(patience) {
                Ok(message) => message?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    if let Phase::Running(server) = self {
                        server.publish_diagnostics()?;
                    }
                    patience = POLL;
                    continue;
                }
            };
            match message {
                Incoming::Notification { method, .. } if method == notify::Exit::METHOD => return Ok(()),
                Incoming::Notification { method, params } => self.notice(&method, params)?,
                Incoming::Request { id, method, params } => transport::respond(id, self.answer(&method, params))?,
                Incoming::Malformed { id, refusal } => transport::respond(id, Err(refusal))?,
                Incoming::Response => {}
            }
            patience = PAUSE;
        }
    }

    fn answer(&mut self, method: &str, params: Value) -> Answer<Value> {
        let refuse = |code, why: &str| Err(Refusal(code, why.into()));
        match (&mut *self, method) {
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
            (Phase::Running(server), _) => server.answer(method, params),
            (Phase::ShutDown, _) => refuse(ErrorCode::InvalidRequest, "the server has shut down"),
        }
    }

    /// A notification cannot be refused, so what is wrong with one goes to the client's log.
    fn notice(&mut self, method: &str, params: Value) -> io::Result<()> {
        let Phase::Running(server) = self else { return Ok(()) };
        if method == notify::Initialized::METHOD {
            return server.ask_for_file_events();
        }
        let Err(Refusal(_, why)) = server.notice(method, params) else { return Ok(()) };
        let entry = LogMessageParams { typ: MessageType::ERROR, message: format!("{method}: {why}") };
        transport::notify(notify::LogMessage::METHOD, entry)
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
            "signatureHelpProvider": { "triggerCharacters": ["(", ","] },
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

    /// Polling finds changes to the files that are known. Only the client can tell of new ones.
    fn ask_for_file_events(&self) -> io::Result<()> {
        let watching = self.client.workspace.as_ref().and_then(|workspace| workspace.did_change_watched_files);
        if watching.and_then(|watching| watching.dynamic_registration) != Some(true) {
            return Ok(());
        }
        let registration = json!({
            "id": "programs",
            "method": notify::DidChangeWatchedFiles::METHOD,
            "registerOptions": { "watchers": [{ "globPattern": "**/*.{lars,tdn}" }] },
        });
        transport::request(request::RegisterCapability::METHOD, json!({ "registrations": [registration] }))
    }

    fn publish_diagnostics(&mut self) -> io::Result<()> {
        self.workspace.look_for_changes_on_disk();
        for params in self.published.update(&mut self.workspace) {
            transport::notify(notify::PublishDiagnostics::METHOD, params)?;
        }
        self.workspace.discarded.clear();
        Ok(())
    }

    fn answer(&mut self, method: &str, params: Value) -> Answer<Value> {
        use request::*;
        self.workspace.look_for_changes_on_disk();
        match method {
            HoverRequest::METHOD => self.call(params, Server::hover),
            GotoDefinition::METHOD => self.call(params, Server::definition),
            References::METHOD => self.call(params, Server::references),
            DocumentHighlightRequest::METHOD => self.call(params, Server::same_in_document),
            PrepareRenameRequest::METHOD => self.call(params, Server::prepare_rename),
            Rename::METHOD => self.call(params, Server::rename),
            Completion::METHOD => self.call(params, Server::completion),
            SignatureHelpRequest::METHOD => self.call(params, Server::signature_help),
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
            notify::DidChangeWatchedFiles::METHOD => self.workspace.files_changed(read(params)?),
            _ => {}
        }
        Ok(())
    }
}
