"""The command line of scripts/ecosystem."""

import argparse
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .findings import Change, check, compare
from .repositories import Failure, Repository, fetch, find_clone, lay_out, read_list

HERE = Path(__file__).resolve().parent
KINDS = ("gained", "lost", "changed")


def show(line: str) -> None:
    """Prints one line. Paths and messages quote other people's code, which must not steer the terminal."""
    print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line), flush=True)


def executable(name: str) -> str:
    if path := shutil.which(name):
        return os.path.abspath(path)
    raise argparse.ArgumentTypeError(f"{name} is not an executable")


def parse_arguments() -> tuple[argparse.Namespace, list[Repository]]:
    parser = argparse.ArgumentParser(
        prog="scripts/ecosystem",
        description="Check real projects with two builds of torchvet, and print how the findings differ.",
        epilog="Exits with 0 if every repository was compared, whatever changed, and with 1 if any was not.",
    )
    add = parser.add_argument
    add("before", type=executable, help="the build to compare with")
    add("after", type=executable, help="the new build")
    add("--only", nargs="+", action="extend", metavar="OWNER/NAME", help="check only these repositories of the list")
    add("--list", type=Path, default=HERE / "repositories.tsv", metavar="FILE", help="another list of repositories")
    add("--clones", type=Path, metavar="FOLDER", help="use the clones there, named OWNER+NAME, and download nothing")
    add("--cache", type=Path, default=HERE.parents[1] / "build/ecosystem", metavar="FOLDER", help="for the downloads")
    add("--remote", default="https://github.com", metavar="URL", help="where to download from (default: %(default)s)")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for each check (default: %(default)s)")
    options = parser.parse_args()
    try:
        listed = read_list(options.list)
    except (OSError, KeyError) as error:
        parser.error(f"cannot read the columns `repository` and `commit` of {options.list}: {error}")
    if not listed:
        parser.error(f"{options.list} lists no repository")
    if unknown := set(options.only or ()) - {repository.name for repository in listed}:
        parser.error(f"not in {options.list}: {', '.join(sorted(unknown))}")
    return options, [repository for repository in listed if not options.only or repository.name in options.only]


def report_repository(repository: Repository, options: argparse.Namespace) -> list[Change]:
    if options.clones:
        directory = find_clone(repository, options.clones.resolve())
    else:
        directory = fetch(repository, options.cache.resolve(), options.remote)
    with tempfile.TemporaryDirectory() as scratch:
        tree = lay_out(directory, repository.commit, Path(scratch).resolve())
        before, after = (check(build, tree, options.timeout) for build in (options.before, options.after))
    changes = compare(before, after)
    show(f"{repository.name} at {repository.commit[:10]}: {len(before)} before, {len(after)} after")
    for change in changes:
        finding = change.finding
        show(f"  {change.kind:7} {finding.place}: {finding.code} [{change.severity}] {finding.message}")
    return changes


def report_totals(changes: list[Change]) -> None:
    by_rule = Counter((change.finding.code, change.kind) for change in changes)
    by_rule.update(("total", change.kind) for change in changes)
    show("rule " + "".join(f"{kind:>9}" for kind in KINDS))
    for code in (*sorted({change.finding.code for change in changes}), "total"):
        show(code + "".join(f"{by_rule[code, kind]:9}" for kind in KINDS))


def main() -> int:
    options, repositories = parse_arguments()
    changes: list[Change] = []
    failed = []
    for repository in repositories:
        try:
            changes += report_repository(repository, options)
        except (Failure, OSError) as failure:
            failed.append(repository.name)
            show(f"{repository.name} FAILED")
            for line in str(failure).strip().split("\n"):
                show(f"  {line}")
    show("")
    report_totals(changes)
    show(f"Repositories compared: {len(repositories) - len(failed)} of {len(repositories)}.")
    if failed:
        show(f"Failed, and not in the totals: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
