"""A small synchronous client of the Language Server Protocol, for the tests and the benchmarks."""

import json
import queue
import subprocess
import threading
from pathlib import Path

PATIENCE = 120
PULLS = {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}}


def frame(message):
    body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def position_of(text, offset, encoding="utf-16"):
    before = text[:offset].replace("\r\n", "\n").replace("\r", "\n")
    line = before.rpartition("\n")[2]
    column = len(line.encode()) if encoding == "utf-8" else len(line.encode("utf-16-le")) // 2
    return {"line": before.count("\n"), "character": column}


def range_of(text, begin, end, encoding="utf-16"):
    return {"start": position_of(text, begin, encoding), "end": position_of(text, end, encoding)}


def apply_edits(text, edits, encoding="utf-16"):
    offsets = {tuple(position_of(text, at, encoding).values()): at for at in reversed(range(len(text) + 1))}
    for at in range(len(text)):
        if text[at : at + 2] == "\r\n":
            offsets[tuple(position_of(text, at + 2, encoding).values())] = at + 2
    for edit in reversed(edits):
        begin, end = (
            offsets[edit["range"][side]["line"], edit["range"][side]["character"]] for side in ("start", "end")
        )
        text = text[:begin] + edit["newText"] + text[end:]
    return text


class Client:
    def __init__(self, command, env=None):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self.unread = []
        self.versions = {}
        self._arrived = queue.Queue()
        self._requests = 0
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            self._arrived.put(json.loads(self.process.stdout.read(int(header.split(b":")[1]))))
        self._arrived.put(None)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def wait_for(self, wanted):
        """Takes the first message that passes the test, and leaves the others in `unread`."""
        while not (found := [message for message in self.unread if wanted(message)]):
            message = self._arrived.get(timeout=PATIENCE)
            assert message is not None, f"the server ended with {self.process.wait()}"
            self.unread.append(message)
        self.unread.remove(found[0])
        return found[0]

    def notify(self, method, **params):
        self.write(frame({"method": method, "params": params}))

    def response(self, method, **params):
        self._requests += 1
        self.write(frame({"id": self._requests, "method": method, **({"params": params} if params else {})}))
        return self.wait_for(lambda message: message.get("id") == self._requests and "method" not in message)

    def request(self, method, **params):
        response = self.response(method, **params)
        assert "result" in response, response
        return response["result"]

    def start(self, *folders, capabilities=None):
        listed = [{"uri": Path(folder).as_uri(), "name": Path(folder).name} for folder in folders]
        result = self.request("initialize", processId=None, capabilities=capabilities or {}, workspaceFolders=listed)
        self.notify("initialized")
        return result["capabilities"]

    def stop(self):
        self.request("shutdown")
        self.notify("exit")
        return self.process.wait(timeout=PATIENCE)

    def open(self, uri, text, language="python"):
        self.versions[uri] = 1
        self.notify(
            "textDocument/didOpen", textDocument={"uri": uri, "languageId": language, "version": 1, "text": text}
        )

    def change(self, uri, *changes):
        self.versions[uri] += 1
        document = {"uri": uri, "version": self.versions[uri]}
        self.notify("textDocument/didChange", textDocument=document, contentChanges=changes)

    def pull(self, uri):
        return self.request("textDocument/diagnostic", textDocument={"uri": uri})["items"]

    def pushed(self, uri, wanted=lambda diagnostics: True):
        """The first diagnostics for the newest version that pass the test."""

        def fits(message):
            params = message["params"] if message.get("method") == "textDocument/publishDiagnostics" else {}
            is_current = params.get("uri") == uri and params.get("version") == self.versions.get(uri)
            return is_current and wanted(params["diagnostics"])

        return self.wait_for(fits)["params"]["diagnostics"]

    def memory(self):
        """Resident, in MB."""
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * 4096 / 2**20
