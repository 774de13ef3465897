"""Writes Python's own `ast` in the form that dump_tree prints, and compares the two.

Run it as `python_tree.py DUMP_TREE FOLDER...` to try a corpus under any Python version.
"""

import ast
import importlib.util
import itertools
import re
import struct
import subprocess
import sys
import unicodedata
import warnings
from pathlib import Path

OPERATORS = dict(
    Add="+", Sub="-", Mult="*", MatMult="@", Div="/", FloorDiv="//", Mod="%", Pow="**", LShift="<<", RShift=">>",
    BitOr="|", BitXor="^", BitAnd="&", Eq="==", NotEq="!=", Lt="<", LtE="<=", Gt=">", GtE=">=", Is="is",
    IsNot="is not", In="in", NotIn="not in", Not="not", USub="-", UAdd="+", Invert="~",
)  # fmt: skip

# The nodes whose children are just these fields, in order. A field in brackets is a Block.
PLAIN = dict(
    Tuple="Tuple elts", List="List elts", Set="Set elts", Starred="Starred value", Slice="Slice lower upper step",
    IfExp="Conditional test body orelse", NamedExpr="Walrus target value", Await="Await value", Yield="Yield value",
    YieldFrom="YieldFrom value", ListComp="ListComprehension elt generators", Lambda="Lambda args body",
    SetComp="SetComprehension elt generators", GeneratorExp="Generator elt generators", Expr="Expression value",
    comprehension="Clause target iter ifs", Assign="Assign targets value", Return="Return value", Pass="Pass",
    AnnAssign="Annotated target annotation value", Delete="Delete targets", Break="Break", Continue="Continue",
    Raise="Raise exc cause", Assert="Assert test msg", Import="Import names", If="If test [body] [orelse]",
    While="While test [body] [orelse]", For="For target iter [body] [orelse]", With="With items [body]",
    withitem="WithItem context_expr optional_vars", Match="Match subject cases", TypeAlias="TypeAlias name value",
    match_case="Case pattern guard [body]", Module="Block body", MatchSequence="List patterns", MatchOr="Set patterns",
)  # fmt: skip
SAME_AS = dict(
    AsyncFor="For", AsyncWith="With", AsyncFunctionDef="FunctionDef", TryStar="Try", TemplateStr="JoinedStr",
    Interpolation="FormattedValue", MatchSingleton="Constant",
)  # fmt: skip


class Writer:
    def __init__(self, source):
        self.rows = source.splitlines(keepends=True)
        self.starts = [0, *itertools.accumulate(map(len, self.rows))]

    def node(self, head, *children):
        return f"({head}{''.join(map(self.write, children))})"

    def write(self, item):
        if item is None:
            return "(Absent)"
        if isinstance(item, str):
            return item
        if isinstance(item, list):
            return "".join(map(self.write, item))
        kind = SAME_AS.get(type(item).__name__, type(item).__name__)
        if kind not in PLAIN:
            return getattr(self, kind)(item)
        head, *fields = PLAIN[kind].split()
        return self.node(head, *(self.field(item, field) for field in fields))

    def field(self, item, field):
        return self.node("Block", getattr(item, field[1:-1])) if field[0] == "[" else getattr(item, field)

    def size(self, n):
        return f" @{self.starts[n.end_lineno - 1] + n.end_col_offset - self.starts[n.lineno - 1] - n.col_offset}"

    def name(self, name):
        return name and f"(Name {name})"

    def operator(self, op):
        return OPERATORS[type(op).__name__]

    def pair(self, key, value):
        return self.node("Pair", key, value) if key else self.node("DoubleStarred", value)

    def Constant(self, n):
        value = n.value
        if value is None or value is ... or isinstance(value, bool):
            return f"({value})"
        if isinstance(value, int) and value < 2**63:
            return f"(Integer {value})"
        if isinstance(value, float):
            return f"(Float {struct.unpack('Q', struct.pack('d', value))[0]})"
        if isinstance(value, str):
            return f"(String {value})" if re.fullmatch(r"[\w. ]*", value, re.ASCII) else "(String)"
        return "(OtherLiteral)"

    def JoinedStr(self, n):
        return self.node("FormattedString", [part for part in n.values if part.value != ""])

    def FormattedValue(self, n):
        parts = getattr(n.format_spec, "values", [])
        fields = [part for part in parts if not isinstance(part, ast.Constant)]
        return self.node("Field", n.value) + self.write(fields)

    def Name(self, n):
        return self.name(n.id)

    def Dict(self, n):
        return self.node("Dict", *map(self.pair, n.keys, n.values))

    def DictComp(self, n):
        return self.node("DictComprehension", self.pair(n.key, n.value), n.generators)

    def keyword(self, n):
        return self.node(f"Keyword {n.arg}" if n.arg else "DoubleStarred", n.value)

    def Attribute(self, n):
        return self.node(f"Attribute {n.attr}", n.value)

    def Subscript(self, n):
        return self.node("Subscript" + self.size(n), n.value, n.slice)

    def in_order(self, *arguments):
        return sorted(arguments, key=lambda n: (n.lineno, n.col_offset))

    def Call(self, n):
        return self.node("Call" + self.size(n), n.func, self.in_order(*n.args, *n.keywords))

    def UnaryOp(self, n):
        return self.node("Unary" + self.operator(n.op), n.operand)

    def BinOp(self, n):
        return self.node("Binary" + self.operator(n.op), n.left, n.right)

    def AugAssign(self, n):
        return self.node("Augmented" + self.operator(n.op) + self.size(n), n.target, n.value)

    def BoolOp(self, n):
        result = n.values[0]
        for value in n.values[1:]:
            result = self.node(type(n.op).__name__, result, value)
        return result

    def Compare(self, n):
        rest = map(lambda op, right: self.node("Comparator" + self.operator(op), right), n.ops, n.comparators)
        return self.node("Compare", n.left, *rest)

    def Global(self, n):
        return self.node(type(n).__name__, *map(self.name, n.names))

    Nonlocal = Global

    def ImportFrom(self, n):
        return self.node(f"ImportFrom {'.' * n.level}{n.module or ''}", n.names)

    def alias(self, n):
        return self.node(f"Alias {n.name}", self.name(n.asname))

    def Try(self, n):
        body, otherwise, final = (self.node("Block", part) for part in (n.body, n.orelse, n.finalbody))
        return self.node("Try", body, self.node("Group", n.handlers), otherwise, final)

    def ExceptHandler(self, n):
        return self.node("Handler", n.type, self.name(n.name), self.node("Block", n.body))

    def FunctionDef(self, n):
        decorators = self.node("Group", n.decorator_list)
        return self.node(f"Function {n.name}", decorators, n.args, n.returns, self.node("Block", n.body))

    def ClassDef(self, n):
        bases = self.node("Group", self.in_order(*n.bases, *n.keywords))
        return self.node(f"Class {n.name}", self.node("Group", n.decorator_list), bases, self.node("Block", n.body))

    def arguments(self, n):
        positional = [*n.posonlyargs, *n.args]
        defaults = [None] * (len(positional) - len(n.defaults)) + n.defaults
        parameters = [
            *map(lambda *both: ("", *both), positional, defaults),
            ("*", n.vararg, None),
            *map(lambda *both: ("*,", *both), n.kwonlyargs, n.kw_defaults),
            ("**", n.kwarg, None),
        ]
        written = (self.node(f"Parameter{kind} {p.arg}", p.annotation, value) for kind, p, value in parameters if p)
        return self.node("Group", *written)

    def MatchValue(self, n):
        return self.pattern_value(n.value)

    def pattern_value(self, value):
        return "(OtherLiteral)" if isinstance(value, ast.BinOp) else self.write(value)

    def MatchAs(self, n):
        return self.node("Walrus", self.name(n.name), n.pattern) if n.pattern else self.name(n.name or "_")

    def MatchStar(self, n):
        return self.node("Starred", self.name(n.name or "_"))

    def MatchMapping(self, n):
        rest = [self.pair(None, self.name(n.rest))] if n.rest else []
        return self.node("Dict", *map(self.pair, map(self.pattern_value, n.keys), n.patterns), rest)

    def MatchClass(self, n):
        keywords = map(lambda name, value: self.node(f"Keyword {name}", value), n.kwd_attrs, n.kwd_patterns)
        return self.node("Call" + self.size(n), n.cls, n.patterns, *keywords)


def expected_tree(path):
    """None where Python itself rejects the file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            text = importlib.util.decode_source(path.read_bytes())
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return None
    return Writer(text.encode()).write(tree)


def comparable(dump, source):
    """Leaves out what the lowering does not keep: the label of `f"{x=}"`, numeric escapes, and the sizes of CRLF."""
    if re.search(rb"=\s*[}!:]|\\[0-7xuUN]", source):
        dump = re.sub(r"\(String[^()]*\)", "", dump)
    return unicodedata.normalize("NFKC", re.sub(r" @\d+", "", dump) if b"\r" in source else dump)


def compare(dump_tree, paths):
    """Gives how many files were compared, and a line for each one that differs."""
    listing = "".join(f"{path}\n" for path in paths)
    with subprocess.Popen([dump_tree], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        dumps = process.communicate(listing.encode())[0].decode().split("\n")[:-1]
    assert len(dumps) == len(paths), f"dump_tree stopped at {paths[len(dumps)]}"
    compared, differences = 0, []
    for path, dump in map(lambda *both: both, paths, dumps):
        expected = expected_tree(path)
        compared += expected is not None
        if expected in (None, dump):
            continue
        want, got = (comparable(tree, path.read_bytes()) for tree in (expected, dump))
        if want != got:
            at = next((i for i in range(min(len(want), len(got))) if want[i] != got[i]), 0)
            around = slice(max(0, at - 100), at + 100)
            differences.append(f"{path}\n  python:   {want[around]}\n  torchvet: {got[around]}")
    return compared, differences


if __name__ == "__main__":
    sys.setrecursionlimit(20000)
    count, faults = compare(sys.argv[1], [p for root in sys.argv[2:] for p in sorted(Path(root).rglob("*.py"))])
    print(*faults, f"{count} files compared, {len(faults)} differ", sep="\n")
    sys.exit(bool(faults))
