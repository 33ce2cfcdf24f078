// Starts `tidelog lsp`. Everything but the first colouring of the text comes from that server.

import { commands, type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  const watcher = workspace.createFileSystemWatcher("**/*.{lars,tdn,hyper}");
  const restart = async (): Promise<void> => {
    await deactivate();
    const command = workspace.getConfiguration("tidelog").get("path", "tidelog");
    client = new LanguageClient(
      "tidelog",
      { command, args: ["lsp"] },
      {
        documentSelector: ["tidelog", "tidelog-hyper"].flatMap((language) =>
          ["file", "untitled"].map((scheme) => ({ language, scheme })),
        ),
        synchronize: { fileEvents: watcher },
      },
    );
    try {
      await client.start();
    } catch {
      void window.showErrorMessage(`Cannot start "${command} lsp". Install tidelog, or set "tidelog.path".`);
    }
  };
  context.subscriptions.push(
    watcher,
    commands.registerCommand("tidelog.restart", restart),
    workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("tidelog.path")) {
        await restart();
      }
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) {
    await client.dispose();
  }
}
