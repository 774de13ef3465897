"""Source in other encodings than UTF-8. Python itself says what each file holds."""

import codecs
import contextlib
import encodings
import pkgutil
from encodings.aliases import aliases
from pathlib import Path

import pytest

FAULTY = "import torch\n{name} = torch.ones(2, requires_grad=True).exp()\n{name} += 1{end}\n{name}.sum().backward()\n"
# A letter of each script that some codec is for.
LETTERS = "表한กאبΩяệőšğé"
# The GNU C library has no converter for these.
UNCONVERTED = {
    *("cp720", "cp1006", "hz", "idna", "palmos", "raw-unicode-escape", "unicode-escape"),
    *("mac-arabic", "mac-croatian", "mac-farsi", "mac-greek", "mac-romanian", "mac-turkish"),
}


def python_reads(source):
    names = {}
    with contextlib.suppress(SyntaxError, ValueError):
        exec(source + b"\nread = True\n", names)
    return "read" in names


def letter_of(encoding):
    for letter in LETTERS:
        with contextlib.suppress(UnicodeError):
            if python_reads(f"# coding: {encoding}\n".encode() + f"{letter} = 1".encode(codec_of(encoding))):
                return letter
    return "y"


def by_file(found):
    return {Path(one["filename"]).name: one for one in found}


def spellings():
    names = sorted({*aliases, *(module.name for module in pkgutil.iter_modules(encodings.__path__))})
    changes = [str.upper, lambda name: f"-{name.replace('_', '-_')}-", lambda name: name.replace("_", ".")]
    suffixed = [f"{name}-unix" for name in ("utf-8", "UTF_8", "latin-1", "iso-latin-1", "iso-8859-1", "utf8", "cp1252")]
    return names + [changes[number % 3](name) for number, name in enumerate(names)] + suffixed + ["iso-latin-1", "x"]


def test_every_name_means_what_it_does_to_python(project, findings):
    names = spellings()
    letters = {name: letter_of(name) for name in names if python_reads(f"# coding: {name}".encode())}
    files = {}
    for number, name in enumerate(names):
        codec = codec_of(name) if name in letters else "ascii"
        code = FAULTY.format(name=letters.get(name, "y"), end="")
        files[f"{number}.py"] = f"# coding: {name}\n".encode() + code.encode("ascii" if code.isascii() else codec)
    found = findings(cwd=project(files))
    assert len(found) == len(files)
    assert len(letters) > 500
    by_name = by_file(found)
    for number, name in enumerate(names):
        finding = by_name[f"{number}.py"]
        if name not in letters:
            # Only Windows has the codecs `mbcs` and `oem`.
            is_for_windows = name.lower().strip("-") in ("mbcs", "dbcs", "ansi", "oem", "cshproman8")
            assert is_for_windows or f"unknown encoding `{name}`" in finding["message"]
        elif finding["code"] == "TV001":
            assert codec_of(name) in UNCONVERTED, name
            assert f"no converter for `{name}`" in finding["message"]
        else:
            assert f"`{letters[name]}`" in finding["message"], name


def codec_of(name):
    """Python's tokenizer knows a few more names than its registry."""
    try:
        return codecs.lookup(name).name
    except LookupError:
        return "utf-8" if name.lower().startswith("utf") else "latin-1"


@pytest.mark.parametrize(
    "head",
    [
        "#!/usr/bin/python\n# vim: set fileencoding=cp1252 :",
        "\n\f # coding=\tcp1252",
        "# coding: , or coding is coding:cp1252é",
        "# coding: cp1252\r\n# coding: utf-8",
        "# coding : cp1252",
        "# Coding: cp1252",
        "x = 1  # coding: cp1252",
        "x = 1\n# coding: cp1252",
        "#\n#\n# coding: cp1252",
    ],
)
def test_the_line_is_found_where_python_finds_it(project, findings, head):
    source = f"{head}\né = 1\n".encode("cp1252")
    assert (findings(cwd=project({"m.py": source})) == []) == python_reads(source)


@pytest.mark.parametrize(
    ("encoding", "name", "kept"),
    [
        ("shift_jis", "表", b"z = ~1 + \\\n 2  # \x95\x5c"),
        ("johab", "한", b"z = 1 + \\\n 2"),
        ("cp932", "表", b"# \x87\x90 \x81\xe0 \xed\x40 \xfa\x5c"),
        ("big5", "表", b"# \xa2\xcc \xa4\x51"),
        ("cp1258", "é", b"# a\xec \xe1"),
        ("iso2022_jp", "表", b"# \x1b$@I=\x1b(J \x1b(B\x1b(B"),
        ("iso2022_kr", "한", b"# \x0f"),
        ("utf-7", "y", b"# +AGE- +AOk-"),
        ("gb18030", "表", b"# \x94\x39\xfc\x36"),
    ],
)
@pytest.mark.parametrize("flags", [["--fix", "--unsafe-fixes"], ["--add-ignore"]])
def test_a_fix_keeps_every_other_byte(project, torchvet, encoding, name, kept, flags):
    code = FAULTY.format(name=name, end=f"  # {name}")
    head = f"# coding: {encoding}\n".encode() + kept + b"\n"
    before = head + code.encode(encoding) + kept
    folder = project({"m.py": before, "plain.py": before.decode(encoding).replace(encoding, "utf-8")})
    assert torchvet("check", *flags, cwd=folder).returncode == 0
    after = (folder / "m.py").read_bytes()
    assert after != before
    assert after.startswith(head)
    assert after.endswith(kept)
    assert after.decode(encoding) == (folder / "plain.py").read_text().replace("utf-8", encoding)


def test_ascii_needs_no_converter(project, findings):
    source = ("# coding: palmos\n" + FAULTY.format(name="y", end="")).encode()
    found = by_file(findings(cwd=project({"a.py": source, "b.py": source + b"# \xe9"})))
    assert found["a.py"]["code"] == "TV101"
    assert (found["b.py"]["code"], found["b.py"]["location"]) == ("TV001", {"row": 6, "column": 3})
