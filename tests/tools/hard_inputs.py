"""Files that would crash or hang a parser or an interpreter with no limits."""

FAULT = "import torch\n\ndef f(x: torch.Tensor):\n    y = x.exp()\n    y += 1\n    return y\n"
CAPTURE = "void capture(at::cuda::CUDAGraph& graph) { graph.capture_begin(); }\n"


def before_the_write(*lines):
    return FAULT.replace("    y += 1", "".join(f"    {line}\n" for line in lines) + "    y += 1")


def doubling(body):
    calls = "".join(f"def g{level}(x):\n    return g{level + 1}(x) + g{level + 1}(x)\n" for level in range(60))
    return f"{FAULT}{calls}def g60(x):\n    {body}\ng0(torch.ones(1, requires_grad=True) * 2)\n"


def refused():
    """Each name has the source, and words of its TV001."""
    nested = "".join(f"{' ' * level}if x:\n" for level in range(600))
    return {
        "indentation.py": (f"{nested}{' ' * 600}'text'\n", "100 deep"),
        "unterminated.py": ("x = '" + "a " * 40_000, "never closed"),
        "unterminated_triple.py": ('x = f"""' + "a + {b}\n" * 10_000, "never closed"),
        "list.py": ("x = [" + "1, " * 7_000_000 + "]\n", "8 MiB"),
        "brackets.py": ("x = " + "(" * 100_000 + ")" * 100_000 + "\n", "200"),
        "sum.py": ("x = " + " + ".join(["a"] * 200_000) + "\n", "nested"),
        "calls.py": ("x = a" + ".b()" * 200_000 + "\n", "nested"),
        "negations.py": ("x = " + "-" * 200_000 + "a\n", "nested"),
        "lambdas.py": ("x = " + "lambda: " * 100_000 + "a\n", "nested"),
        "invisible.py": ("x = 1\n\ufeffy = \u200b\n", "invisible"),
        "brackets.cpp": (CAPTURE + "int x = " + "(" * 100_000 + ")" * 100_000 + ";\n", "nested"),
        "sum.cpp": (CAPTURE + "int f() { return " + "a + " * 200_000 + "a; }\n", "nested"),
        "brackets.ipynb": ('{"cells": ' + "[" * 100_000 + "]" * 100_000 + "}", "notebook"),
    }


def checked():
    """Each has one fault, which the rest must not hide."""
    return {
        "comments.py": before_the_write(*["# a comment"] * 10_000),
        "range.py": before_the_write("n = 0", "for i in range(10**9):", "    n += i"),
        "ranges.py": before_the_write("n = sum(a for a in list(range(10**9)) for b in range(10**9))"),
        "repetition.py": before_the_write("n = [0] * 10**12, 'a' * 10**12, (1,) * 10**12"),
        "power.py": before_the_write("n = 9 ** 9 ** 9, 1 << 10**12, pow(9, 9**9), -(2**63) // -1, 1 % 0"),
        "growth.py": before_the_write("a, s = [0], 'a'", *["a += a; s += s; t = [a, a]"] * 100),
        "shape.py": before_the_write("n = torch.zeros(10**12, 10**12).unbind(), [*torch.zeros(10**12)]"),
        "recursion.py": FAULT + "def g(x):\n    return g(x) + g(x.mul_(2))\ng(torch.ones(1))\n",
        "endless.py": FAULT + "x = torch.ones(1)\nwhile True:\n    x += 1\n",
        "doubling.py": doubling("return x"),
        "doubling_writes.py": doubling("return x.clone().add_(1)"),
    }
