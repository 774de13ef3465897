import os

import pytest
from lsp_client import PULLS, Client, apply_edits, position_of, range_of
from notebooks import ONE_FAULT, WRITE, place_of, sources_in
from notebooks import notebook as saved

MAKES = "!echo é\nimport torch\nx = torch.ones(2, requires_grad=True); y = x.exp()"
WRITES = "%%time\né = '😀'; y += 1\ny.sum().backward()"


class Notebook:
    def __init__(self, client, folder, **cells):
        self.client, self.uri = client, (folder / "n.ipynb").as_uri()
        listed, opened = self.describe(cells)
        document = {"uri": self.uri, "notebookType": "jupyter-notebook", "version": 1, "cells": listed}
        client.notify("notebookDocument/didOpen", notebookDocument=document, cellTextDocuments=opened)

    def describe(self, cells):
        listed = [{"kind": 1 if name == "title" else 2, "document": f"cell:{name}"} for name in cells]
        opened = [
            {
                "uri": f"cell:{name}",
                "languageId": "markdown" if name == "title" else "python",
                "version": 1,
                "text": text,
            }
            for name, text in cells.items()
            if text is not None
        ]
        self.client.versions |= {item["uri"]: 1 for item in opened}
        return listed, opened

    def change(self, **cells):
        self.client.unread.clear()
        self.client.notify("notebookDocument/didChange", notebookDocument={"uri": self.uri}, change={"cells": cells})

    def edit(self, uri, edits):
        self.client.versions[uri] += 1
        changes = [{"range": edit["range"], "text": edit["newText"]} for edit in edits]
        self.change(textContent=[{"document": {"uri": uri, "version": self.client.versions[uri]}, "changes": changes}])

    def splice(self, start, count, closed=(), **cells):
        """A cell whose text is None has only moved."""
        listed, opened = self.describe(cells)
        array = {"start": start, "deleteCount": count, "cells": listed}
        self.change(structure={"array": array, "didOpen": opened, "didClose": [{"uri": uri} for uri in closed]})


@pytest.fixture
def client(tmp_path):
    client = Client([os.environ["TORCHVET"], "server"], env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert "notebookDocumentSync" in client.start(tmp_path, capabilities=PULLS)
    yield client
    client.process.kill()


def actions(client, uri, text, **context):
    everything = range_of(text, 0, len(text))
    return client.request("textDocument/codeAction", textDocument={"uri": uri}, range=everything, context=context)


def test_a_finding_is_in_its_cell_and_its_fix_removes_it(client, tmp_path):
    notebook = Notebook(client, tmp_path, title="# (", makes=MAKES, writes=WRITES)
    [found] = client.pushed("cell:writes")
    write = WRITES.index("y += 1")
    assert (found["code"], found["range"]) == ("TV101", range_of(WRITES, write, write + 6))
    save = {"uri": "cell:makes", "range": range_of(MAKES, MAKES.index("x.exp"), len(MAKES))}
    assert found["relatedInformation"][0]["location"] == save
    assert client.pushed("cell:makes") == client.pushed("cell:title") == []
    # A client that pulls too must not show it twice.
    assert client.pull("cell:writes") == []

    hover = client.request(
        "textDocument/hover", textDocument={"uri": "cell:writes"}, position=position_of(WRITES, write)
    )
    assert "line 3 of cell 2" in hover["contents"]["value"]
    assert actions(client, "cell:makes", MAKES) == []
    edits = actions(client, "cell:writes", WRITES)[0]["edit"]["changes"]["cell:writes"]
    assert apply_edits(WRITES, edits) == WRITES.replace("y += 1", "y = y + 1")
    notebook.edit("cell:writes", edits)
    assert client.pushed("cell:writes") == []


def test_cells_are_added_moved_and_removed(client, tmp_path):
    notebook = Notebook(client, tmp_path)
    notebook.splice(0, 0, makes=MAKES, writes="y += 1", trains="y.sum().backward()")
    assert len(client.pushed("cell:writes", bool)) == 1
    notebook.splice(1, 2, trains=None, writes=None)
    assert client.pushed("cell:writes", lambda found: not found) == []
    notebook.splice(1, 2, writes=None, trains=None)
    assert client.pushed("cell:writes", bool)
    notebook.splice(1, 1, closed=["cell:writes"])
    del client.versions["cell:writes"]
    assert client.pushed("cell:writes") == []
    notebook.splice(7, 1)
    assert client.stop() == 0


def test_fixing_all_changes_only_the_cell_that_asks(client, tmp_path):
    cells = {name: f"def {name}(x: torch.Tensor):\n    y = x.exp()\n    y += 1\n    return y" for name in "fg"}
    Notebook(client, tmp_path, title="", first="import torch", **cells)
    [action] = actions(client, "cell:g", cells["g"], only=["source.fixAll"])
    [(uri, edits)] = action["edit"]["changes"].items()
    assert (uri, apply_edits(cells["g"], edits)) == ("cell:g", cells["g"].replace("y += 1", "y = y + 1"))


@pytest.mark.parametrize("cells", ONE_FAULT.values(), ids=ONE_FAULT)
def test_the_server_finds_and_fixes_what_the_command_does(client, tmp_path, torchvet, cells):
    texts = {f"cell:{number}": text for number, text in enumerate(cells, 1)}
    Notebook(client, tmp_path, **{uri.removeprefix("cell:"): text for uri, text in texts.items()})
    number, row, column = place_of(WRITE, cells)
    found = [(uri, one["code"], one["range"]["start"]) for uri in texts for one in client.pushed(uri)]
    assert found == [(f"cell:{number}", "TV101", {"line": row - 1, "character": column - 1})]

    offered = actions(client, f"cell:{number}", cells[number - 1], only=["quickfix"])
    for action in offered[:-1]:  # The last adds a suppression.
        texts |= {uri: apply_edits(texts[uri], edits) for uri, edits in action["edit"]["changes"].items()}
    (tmp_path / "copy.ipynb").write_text(saved(*cells))
    torchvet("check", "--fix", "--unsafe-fixes", "copy.ipynb", cwd=tmp_path)
    assert list(texts.values()) == sources_in(tmp_path / "copy.ipynb")


def test_a_pyspark_cell_is_checked(client, tmp_path):
    cell = {
        "uri": "cell:only",
        "languageId": "pyspark",
        "version": 1,
        "text": f"{MAKES}\ny += 1\ny.sum().backward()",
    }
    listed = [{"kind": 2, "document": cell["uri"]}]
    document = {
        "uri": (tmp_path / "n.ipynb").as_uri(),
        "notebookType": "jupyter-notebook",
        "version": 1,
        "cells": listed,
    }
    client.versions[cell["uri"]] = 1
    client.notify("notebookDocument/didOpen", notebookDocument=document, cellTextDocuments=[cell])
    assert [found["code"] for found in client.pushed("cell:only")] == ["TV101"]
