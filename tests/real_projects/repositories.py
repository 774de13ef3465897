"""The pinned repositories, and how their sources get from git into a folder."""

import csv
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

# What torchvet checks, and the configs that models are built from. Weights, data and media stay in git.
PYTHON_SUFFIXES = (".py", ".pyi", ".ipynb")
CONFIG_SUFFIXES = (".toml", ".yaml", ".yml", ".json")
CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".cu", ".h", ".hpp", ".hh", ".hxx", ".cuh")
SUFFIXES = PYTHON_SUFFIXES + CONFIG_SUFFIXES + CPP_SUFFIXES
GIT_SECONDS = 900


class Failure(Exception):
    """Why a repository could not be compared."""


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str

    @property
    def folder_name(self) -> str:
        return self.name.replace("/", "+")


def read_list(path: Path) -> list[Repository]:
    with path.open(encoding="utf-8") as table:
        return [Repository(row["repository"], row["commit"]) for row in csv.DictReader(table, delimiter="\t")]


def git(directory: Path, *arguments: str, stdin: bytes = b"", variables: dict[str, str] | None = None) -> bytes:
    # A repository that was deleted or made private asks for a password, and nobody may be there to give one.
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"} | (variables or {})
    command = ["git", "--git-dir", str(directory), *arguments]
    try:
        run = subprocess.run(
            command, input=stdin, env=environment, capture_output=True, timeout=GIT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"git {arguments[0]} took more than {GIT_SECONDS} s") from None
    if run.returncode:
        raise Failure(f"git {arguments[0]} failed: {run.stderr.decode(errors='replace').strip()}")
    return run.stdout


def has_commit(directory: Path, commit: str) -> bool:
    return git(directory, "cat-file", "--batch-check=%(objecttype)", stdin=f"{commit}\n".encode()) == b"commit\n"


def fetch(repository: Repository, cache: Path, remote: str) -> Path:
    """The git directory in the cache. Only the pinned commit is downloaded, and only once."""
    directory = cache / repository.folder_name
    directory.mkdir(parents=True, exist_ok=True)
    git(directory, "init", "--bare")
    if not has_commit(directory, repository.commit):
        url = f"{remote.rstrip('/')}/{repository.name}"
        # Without a ref, git would in time collect the commit as garbage.
        git(directory, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, f"+{repository.commit}:refs/pinned")
    return directory


def find_clone(repository: Repository, clones: Path) -> Path:
    """The git directory of a clone, bare or not, that is the folder OWNER+NAME or lies just inside it."""
    folder = clones / repository.folder_name
    for place in (folder, *sorted(folder.glob("*"))):
        for directory in (place / ".git", place):
            if (directory / "HEAD").is_file():
                if not has_commit(directory, repository.commit):
                    raise Failure(f"{folder} lacks commit {repository.commit}")
                return directory
    raise Failure(f"{folder} holds no clone")


def lay_out(directory: Path, commit: str, scratch: Path) -> Path:
    """Writes the commit's sources to a new folder in `scratch`, and leaves the clone as it was."""
    tree = scratch / "tree"
    tree.mkdir()
    variables = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_WORK_TREE": str(tree)}
    entries = [entry.partition(b"\t") for entry in git(directory, "ls-tree", "-rz", "--full-tree", commit).split(b"\0")]
    # Plain files have modes 100644 and 100755. A link could lead out of the folder.
    paths = [path for about, _, path in entries if about.startswith(b"100") and os.fsdecode(path).endswith(SUFFIXES)]
    git(directory, "read-tree", commit, variables=variables)
    git(directory, "checkout-index", "-z", "--stdin", stdin=b"\0".join(paths), variables=variables)
    return tree
