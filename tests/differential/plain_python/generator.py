"""Draws programs from the grammar, a statement at a time, and keeps each statement with which CPython still runs it."""

import random
import re
import textwrap
from dataclasses import dataclass, replace

from . import grammar
from .cpython import UnfitError, run

STATEMENTS = 6
NAMES = [name for names in grammar.VARIABLES.values() for name in names]
PRINTED = NAMES + grammar.ALSO_PRINTED
BLOCK = re.compile(r"^( *)\$(body|loop_body|yields|shared)$", re.MULTILINE)
PART = re.compile(rf"\$(\w+)|@({'|'.join(grammar.VARIABLES)})\b")


@dataclass(frozen=True)
class Program:
    statements: tuple[str, ...]
    in_function: bool

    @property
    def source(self):
        """After each statement it prints all the variables, as one list."""
        shared = f"{'nonlocal' if self.in_function else 'global'} {', '.join(NAMES + grammar.HIDDEN)}"
        lines = [f"{statement}\nprint([{', '.join(PRINTED)}])" for statement in (grammar.START, *self.statements)]
        body = "\n".join(lines).replace("SHARED", shared) + "\n"
        return grammar.PRELUDE + (f"def main():\n{textwrap.indent(body, '    ')}main()\n" if self.in_function else body)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def expression(self, kind, depth):
        is_atom = kind not in grammar.EXPRESSIONS or depth == 0 or self.random.random() < 0.3
        return self.fill(self.random.choice((grammar.ATOMS if is_atom else grammar.EXPRESSIONS)[kind]), depth - 1)

    def fill(self, template, depth):
        def part(match):
            return self.expression(match[1], depth) if match[1] else self.random.choice(grammar.VARIABLES[match[2]])

        return PART.sub(part, template)

    def block(self, kind, nesting):
        if kind == "shared":
            return "SHARED"
        if kind == "yields":
            return self.expand(self.random.choice(grammar.YIELDS), nesting + 1)
        templates = [self.template(nesting + 1) for _ in range(self.random.choice([1, 1, 2]))]
        if kind == "loop_body":
            templates[self.random.randrange(len(templates))] = self.random.choice(grammar.IN_LOOP)
        return "\n".join(self.expand(template, nesting + 1) for template in templates)

    def template(self, nesting):
        tables = [grammar.SIMPLE, grammar.COMPOUND, grammar.DEFINITIONS]
        weights = [[5, 3, 3], [7, 1, 0], [1, 0, 0]][min(nesting, 2)]
        return self.random.choice(self.random.choices(tables, weights)[0])

    def expand(self, template, nesting):
        depth = 2 if nesting == 0 and "\n" not in template else 1
        blocks = BLOCK.sub(lambda match: textwrap.indent(self.block(match[2], nesting), match[1]), template)
        return self.fill(blocks, depth)

    def program(self):
        program = Program((), in_function=self.random.random() < 0.5)
        # One whose values have grown to the limit can take no further statement.
        for _ in range(10 * STATEMENTS):
            if len(program.statements) == STATEMENTS:
                break
            statement = self.expand(self.template(0), 0)
            caught = grammar.CAUGHT.replace("$body", textwrap.indent(statement, "    ").lstrip())
            for form in (statement, self.fill(caught, 0)):
                longer = replace(program, statements=(*program.statements, form))
                if runs(longer):
                    program = longer
                    break
        return program


def runs(program):
    try:
        run(program.source)
    except UnfitError:
        return False
    return True


def generate(seed, count):
    return [Writer(f"{seed}:{index}").program() for index in range(count)]
