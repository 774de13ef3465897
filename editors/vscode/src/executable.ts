import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

const INSTALL = "Install it with 'pip install /path/to/torchvet', or set torchvet.path.";

function canRun(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Whether an untrusted workspace could have put the file there. */
function isForbidden(file: string): boolean {
  const folders = vscode.workspace.isTrusted ? [] : (vscode.workspace.workspaceFolders ?? []);
  return folders.some((folder) => file.startsWith(path.join(folder.uri.fsPath, path.sep)));
}

function onPath(name: string): string[] {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  return folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.join(folder, name));
}

function placesOfSetting(setting: string): string[] {
  const root = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir();
  const expanded = setting.replace(/^~(?=\/)/, () => homedir()).replace(/^\$\{workspaceFolder\}/, () => root);
  return expanded.includes(path.sep) ? [path.resolve(root, expanded)] : onPath(expanded);
}

/** Throws an error that says what to do, if there is none that may be run. */
export function findExecutable(environment: string | undefined): string {
  const configuration = vscode.workspace.getConfiguration("torchvet");
  const setting = vscode.workspace.isTrusted
    ? configuration.get<string>("path")
    : configuration.inspect<string>("path")?.globalValue;
  const usual = [...(environment ? [path.join(environment, "bin", "torchvet")] : []), ...onPath("torchvet")];
  const present = (setting ? placesOfSetting(setting) : usual).filter(canRun);
  const found = present.find((file) => !isForbidden(file));
  if (found) return found;
  if (present.length > 0) throw new Error("torchvet is in this workspace, and runs only once you trust the workspace.");
  throw new Error(setting ? `torchvet.path is '${setting}', which is no executable.` : `torchvet was not found. ${INSTALL}`);
}
