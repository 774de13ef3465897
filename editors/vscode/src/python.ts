// The part of the Python extension's API that says which environment is selected.
import * as vscode from "vscode";

interface Environments {
  getActiveEnvironmentPath(): { path: string };
  resolveEnvironment(path: { path: string }): Promise<{ executable: { sysPrefix?: string } } | undefined>;
  onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
}

/** A workspace can select any interpreter, so none counts until it is trusted. */
export async function pythonEnvironments(): Promise<Environments | undefined> {
  if (!vscode.workspace.isTrusted) return undefined;
  const extension = vscode.extensions.getExtension<{ environments?: Environments } | undefined>("ms-python.python");
  return (await extension?.activate())?.environments;
}

export async function selectedEnvironment(): Promise<string | undefined> {
  const environments = await pythonEnvironments();
  const selected = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath());
  return selected?.executable.sysPrefix;
}
