"""Runs the tests that need a GPU, and writes one report.

Exits with 0 if every test passed on a GPU, 1 if one failed or did not finish, 2 if something is missing,
and 3 if nothing failed, but a test was skipped or this was a rehearsal.
"""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from . import machine, report, session
from .parts import PARTS

MOST_JOBS = 16
# With the report and the cleaning up, that is within 8 minutes.
SECONDS_WITH_MOST_JOBS = 460


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="scripts/test-gpu",
        description=__doc__,
        epilog="parts:\n" + "".join(f"  {name:10}{what}\n" for name, what in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="run only these parts")
    add("-k", dest="keywords", metavar="WORDS", help="run only the tests whose names match, as pytest's -k does")
    add("--rehearse", action="store_true", help="use no GPU: build everything, and run on the CPU what can run there")
    add("--report", type=Path, default=machine.ROOT / "build/gpu-report.md", help="default: build/gpu-report.md")
    add("--jobs", type=positive, help=f"tests at once; default: one for each core, up to {MOST_JOBS}")
    add("--time-limit", type=positive, metavar="SECONDS", help="for the run; default: 460, or more with fewer jobs")
    add("--test-limit", type=positive, metavar="SECONDS", default=150, help="for each test; default: 150")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part `{unknown[0]}`; choose from {', '.join(PARTS)}")
    if not report.may_replace(options.report):
        parser.error(f"`{options.report}` exists, and is not an earlier report")
    options.parts = [name for name in PARTS if name in options.parts or not options.parts]
    return options


def run(options, progress):
    found = machine.inspect(options.rehearse)
    progress.facts, progress.missing = found.facts, found.missing
    if found.missing:
        return "it could not start"
    options.jobs = options.jobs or min(MOST_JOBS, found.room_for_jobs)
    options.time_limit = options.time_limit or SECONDS_WITH_MOST_JOBS * MOST_JOBS // min(options.jobs, MOST_JOBS)
    progress.facts["jobs"] = str(options.jobs)
    with tempfile.TemporaryDirectory(prefix="torchvet-gpu-", ignore_cleanup_errors=True) as work:
        return session.run(options, found, Path(work), progress)


def main():
    options = parse_arguments()
    progress = report.Report(options.report, options.rehearse, sys.argv[1:])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        progress.write()
    except OSError as error:
        print(f"Cannot write the report: {error}. Name another place with --report.", file=sys.stderr)
        return 2
    try:
        progress.ended_early = run(options, progress)
    except KeyboardInterrupt:
        progress.ended_early = "it was interrupted"
    progress.write()
    print("", *progress.missing, progress.headline(), f"The report is in {options.report}", sep="\n")
    return progress.exit_status()


sys.exit(main())
