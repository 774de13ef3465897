import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { findExecutable } from "./executable";
import { pythonEnvironments, selectedEnvironment } from "./python";

const LANGUAGES = ["python", "cpp", "cuda-cpp"];
const START_SECONDS = 30;

let client: LanguageClient | undefined;
/** Restarts take turns, so that no server is left running. */
let lastRestart = Promise.resolve();

async function stop(): Promise<void> {
  const running = client;
  client = undefined;
  if (running?.needsStop()) await running.dispose();
}

async function start(log: vscode.LogOutputChannel): Promise<void> {
  const environment = await selectedEnvironment().catch((error: unknown) => {
    log.warn(`The Python extension gave no environment: ${String(error)}`);
    return undefined;
  });
  const command = findExecutable(environment);
  log.info(`Running ${command}`);
  // The server looks for installed packages there.
  const env = environment ? { ...process.env, VIRTUAL_ENV: environment } : process.env;
  const files = LANGUAGES.flatMap((language) => ["file", "untitled"].map((scheme) => ({ language, scheme })));
  const documentSelector = [...files, { notebook: "jupyter-notebook", language: "python" }];
  client = new LanguageClient("torchvet", "torchvet", { command, args: ["server"], options: { env } }, { documentSelector, outputChannel: log });
  // An executable that never answers must not hold up the next restart.
  const patience = setTimeout(START_SECONDS * 1000, undefined, { ref: false }).then(() => {
    throw new Error(`${command} did not answer as a language server within ${String(START_SECONDS)} seconds.`);
  });
  await Promise.race([client.start(), patience]);
}

async function complain(error: unknown, log: vscode.LogOutputChannel): Promise<void> {
  const message = error instanceof Error ? error.message : String(error);
  log.error(message);
  // A notification would make a link of `[text](command:...)` in a path.
  const choice = await vscode.window.showErrorMessage(message.replaceAll("](", "] ("), "Open Settings", "Try Again");
  if (choice === "Open Settings") await vscode.commands.executeCommand("workbench.action.openSettings", "torchvet.path");
  if (choice === "Try Again") await vscode.commands.executeCommand("torchvet.restart");
}

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("torchvet", { log: true });
  const restart = (): Promise<void> =>
    (lastRestart = lastRestart
      .then(stop)
      .catch((error: unknown) => {
        log.warn(`The last server did not stop: ${String(error)}`);
      })
      .then(() => start(log))
      .catch((error: unknown) => void complain(error, log)));
  const followPython = async (): Promise<void> => {
    const environments = await pythonEnvironments().catch(() => undefined);
    if (environments) context.subscriptions.push(environments.onDidChangeActiveEnvironmentPath(restart));
  };
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("torchvet.restart", restart),
    vscode.commands.registerCommand("torchvet.showLog", () => {
      log.show();
    }),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("torchvet.path") && restart()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => Promise.all([followPython(), restart()])),
  );
  await Promise.all([followPython(), restart()]);
}

export function deactivate(): Promise<void> {
  return lastRestart.then(stop);
}
