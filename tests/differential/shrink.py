"""Cuts a program down for as long as PyTorch and torchvet still disagree on it."""

from dataclasses import replace
from functools import partial

from .judge import label, reports


def shorter_forms(statement):
    """Yields what may stand in for a statement: nothing, or a loss with one term fewer."""
    yield ()
    target, _, total = statement.text.partition(" = ")
    terms = total.split(" + ")
    if target.startswith("loss") and len(terms) > 1:
        for dropped in range(len(terms)):
            yield (replace(statement, text=f"{target} = {' + '.join(terms[:dropped] + terms[dropped + 1 :])}"),)


def smaller_programs(program):
    if program.import_style:
        yield replace(program, import_style=None)
    if program.style != "script":
        yield replace(program, style="script")
    statements = program.statements
    for position in reversed(range(len(statements))):
        for form in shorter_forms(statements[position]):
            yield replace(program, statements=statements[:position] + form + statements[position + 1 :])


def codes(program):
    return {code for code, _ in reports([program.source])[0]}


def still_disagrees(program, verdict, reported):
    if label(program.source) != verdict:
        return False
    found = codes(program)
    return found <= reported and bool(found) == bool(reported)


def shrink(program, verdict):
    keeps_disagreement = partial(still_disagrees, verdict=verdict, reported=codes(program))
    while smaller := next(filter(keeps_disagreement, smaller_programs(program)), None):
        program = smaller
    return program
