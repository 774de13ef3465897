"""The report. It is written again after each result, so that even a run that is killed leaves one."""

import collections
import contextlib
import datetime
import resource
import shlex
import time

TITLE = "# torchvet's GPU tests"
LONGEST_DETAILS = 24_000


def may_replace(path):
    if not path.exists():
        return True
    if not path.is_file():
        return False
    with path.open(errors="replace") as file:
        return file.read(len(TITLE)) in ("", TITLE)


def clipped(text, length):
    """The start has the first error, and the end has the last."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[{len(text) - length} characters left out]\n{text[-length // 2 :]}"


def block(text):
    return ["````text", clipped(text.strip(), LONGEST_DETAILS), "````", ""]


def table(head, rows):
    return ["| " + " | ".join(map(str, row)) + " |" for row in (head, ["---"] * len(head), *rows)]


def section(heading, lines):
    return ["", f"## {heading}", "", *lines] if lines else []


class Report:
    def __init__(self, path, is_rehearsal, arguments):
        self.path, self.is_rehearsal = path, is_rehearsal
        self.command = shlex.join(["scripts/test-gpu", *arguments])
        self.date, self.began = datetime.datetime.now(datetime.timezone.utc), time.monotonic()
        self.facts, self.missing, self.tests, self.log = {}, [], [], ""
        self.ended_early = "it is still running, or was killed"
        # What ran without a GPU has not passed.
        self.words = {name: name for name in ("passed", "failed", "skipped", "cut short", "not run")}
        self.words["passed"] = "rehearsed" if is_rehearsal else "passed"

    def seconds(self):
        return time.monotonic() - self.began

    def having(self, *outcomes):
        return [test for test in self.tests if test.outcome in outcomes]

    def update(self, tests):
        if tests == self.tests:
            return
        told = {(test.part, test.name) for test in self.having("passed", "failed", "skipped")}
        self.tests = tests
        self.write()
        # A terminal that has gone must not end the run before its report.
        with contextlib.suppress(OSError):
            for test in self.having("passed", "failed", "skipped"):
                if (test.part, test.name) not in told:
                    print(f"{self.seconds():4.0f} s  {self.words[test.outcome]:9} {test.part}: {test.name}", flush=True)

    def exit_status(self):
        if self.missing:
            return 2
        if self.ended_early or self.having("failed", "cut short", "not run"):
            return 1
        return 3 if self.is_rehearsal or self.having("skipped") else 0

    def headline(self):
        if self.missing:
            return "NOT RUN: something is missing, and no test ran."
        counts = [f"{len(tests)} {word}" for name, word in self.words.items() if (tests := self.having(name))]
        text = f"{', '.join(counts) or 'no tests'}."
        if self.ended_early:
            text += f" The run did not finish: {self.ended_early}."
        if self.is_rehearsal:
            return f"REHEARSAL{' FAILED' if self.exit_status() == 1 else ''}, nothing ran on a GPU: {text}"
        verdict = "FAILED" if self.having("failed") else "INCOMPLETE" if self.exit_status() else "PASSED"
        return f"{verdict}: {text}"

    def about(self):
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        run = {
            "command": f"`{self.command}`",
            "started": f"{self.date:%Y-%m-%d %H:%M} UTC",
            "took": f"{self.seconds():.0f} s",
        }
        # Only the processes that have ended by themselves are counted.
        if not self.ended_early:
            run["CPU time"] = f"{used.ru_utime + used.ru_stime:.0f} s"
        return table(["fact", "value"], (self.facts | run).items())

    def parts(self):
        rows = []
        for part in dict.fromkeys(test.part for test in self.tests):
            tests = [test for test in self.tests if test.part == part]
            counts = collections.Counter(test.outcome for test in tests)
            rows.append([part, *(counts[name] for name in self.words), f"{sum(test.seconds for test in tests):.0f}"])
        return table(["part", *self.words.values(), "seconds of its tests"], rows) if rows else []

    def listed(self, tests):
        return [f"- {test.part}: `{test.name}` ({test.seconds:.1f} s)" for test in tests]

    def failures(self):
        failed = self.having("failed")
        return [line for test in failed for line in (f"### {test.part}: `{test.name}`", "", *block(test.details))]

    def skips(self):
        reasons = collections.defaultdict(list)
        for test in self.having("skipped"):
            reasons[test.details].append(test)
        return [line for reason, tests in reasons.items() for line in (f"### {reason}", "", *self.listed(tests), "")]

    def write(self):
        lines = [
            *(TITLE, "", f"**{self.headline()}**"),
            *section("Missing", [f"- {what}" for what in self.missing]),
            *section("Machine and run", self.about()),
            *section("Parts", self.parts()),
            *section("Output of pytest", block(self.log) if self.log else []),
            *section("Cut short", self.listed(self.having("cut short"))),
            *section("Failed", self.failures()),
            *section("Skipped", self.skips()),
            *section("Not run", self.listed(self.having("not run"))),
            *section(self.words["passed"].capitalize(), self.listed(self.having("passed"))),
        ]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{self.path.name}.draft")
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="backslashreplace")
        draft.replace(self.path)
