#include <doctest/doctest.h>

#include "grammar/parse.h"
#include "tests/unit/harness.h"

namespace torchvet::testing {
namespace {

std::string problems_in(std::string_view source) {
  std::string text;
  for (const Problem& problem : parse_python(source).problems) {
    text += std::to_string(LineIndex(source).position(problem.range.begin).row) + ": " + problem.message + "\n";
  }
  return text;
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

const char* const kFault = R"(
def scale(x: torch.Tensor):
    y = x.exp()
    y += 1  # expect: TV101
    return y
)";

TEST_CASE("the syntax of Python 3.12 to 3.14 is accepted") {
  for (const char* source : {
           "type Pair[T = int, *Ts = *tuple[int], **P = [int]] = tuple[T, T]",
           "def f[T: (int, str) = int](x: T, *args: *Ts) -> T: ...",
           "class A[T](B[T], metaclass=M): pass",
           "x = f\"{a[\"k\"]!r:>{width}} {f'{y = }'} {z:=5} \\N{DASH}\"",
           "x = f'{\n  a  # comment\n}'",
           "x = t'{name}' t\"more\"",
           "try: pass\nexcept A, B: pass\n",
           "try: pass\nexcept* A as e: pass\n",
           "with (a as b, c as d,): pass",
           "match = case = type = print = exec = 1",
           "x = 1if y else 0x_ff + 1_0.e-5j",
           "@a[0].b\n# comment\nasync def f():\n\tawait x",
       }) {
    INFO(std::string(source));
    CHECK_EQ(problems_in(source), "");
  }
}

TEST_CASE("a syntax error is named at its own line") {
  CHECK_EQ(problems_in("a = 1\nb = f(x,\nc = 2\n"), "2: `(` is never closed\n");
  CHECK_EQ(problems_in("a = [1)\n"), "1: `[` is never closed\n");
  CHECK_EQ(problems_in("a = 1)\n"), "1: `)` closes nothing\n");
  CHECK_EQ(problems_in("a = 'text\nb = 1\n"), "1: this string is never closed\n");
  CHECK_EQ(problems_in("x = a.\nb = 1\n"), "1: invalid syntax\n");
  CHECK_EQ(problems_in("print 'old'\n"), "1: invalid syntax\n");
  CHECK_EQ(problems_in("%matplotlib inline\n"), "1: invalid syntax\n");
  CHECK_EQ(problems_in("x = \u201Cquoted\u201D\n"), "1: invalid syntax\n");
  CHECK_EQ(problems_in("if x\n    y = 1\n"), "1: invalid syntax: expected `:` at the end of this line\n");
  CHECK_EQ(problems_in("if x:\ny = 1\n"), "1: expected an indented block after this line\n");
  CHECK_EQ(problems_in("x = 1\n  y = 2\nz = 3\n"), "2: unexpected indent\n");
  CHECK_EQ(problems_in("if x:\n    y = 1\n  z = 2\n"), "3: this indentation matches no enclosing block\n");
  CHECK_EQ(problems_in("x = 1\nelse:\n    y = 2\n"), "2: this `else` continues no statement\n");
  CHECK_EQ(problems_in("try:\n    x = 1\ny = 2\n"), "1: this `try` has no `except` or `finally`\n");
}

TEST_CASE("the code after a broken line is still checked") {
  for (const char* broken :
       {"a = f(x,", "a = {1: [", "a = '''text", "x = a.", "class A(:", "@", "a = f'{x", "for x in"}) {
    INFO(std::string(broken));
    check(std::string("import torch\n") + broken + "  # expect: TV001" + kFault);
  }
}

TEST_CASE("a broken assignment leaves its target unknown") {
  check(R"(
def scale(x: torch.Tensor):
    y = x.exp()
    y = y.clone(  # expect: TV001
    y += 1
    return y
)");
}

TEST_CASE("input past a limit is refused at once, and says which") {
  std::string nested;
  for (int level = 0; level < 600; ++level) nested += std::string(static_cast<std::size_t>(level), ' ') + "if 'x':\n";
  CHECK_EQ(problems_in(nested), "101: blocks are nested more than 100 deep\n");
  CHECK_EQ(problems_in(repeated("(", 100'000)), "1: brackets are nested more than 200 deep\n");
  CHECK_EQ(problems_in("x = a" + repeated(" + a", 5000)), "1: this expression is nested more than 1500 deep\n");
  CHECK_EQ(parse_python(repeated("a)\n", 5000)).problems.size(), 101);
  CHECK_EQ(parse_python("if a: pass\n" + repeated("elif a: pass\n", 5000)).problems.size(), 1);
}

TEST_CASE("bytes are decoded by Python's rule") {
  CHECK_EQ(decode_python("\xEF\xBB\xBFx").text, "x");
  CHECK_EQ(decode_python("#!python\r\n# -*- coding: latin-1 -*-\r\n\xE9").text.substr(37), "\u00E9");
  CHECK_EQ(decode_python("# coding=gbk\n\xD6\xD0").text.substr(13), "\u4E2D");
  CHECK(decode_python("x = 1\n# coding: latin-1\n\xE9").problem.has_value());
  CHECK(decode_python("# coding: klingon\n").problem.has_value());
  CHECK(decode_python(std::string("x\0", 2)).problem.has_value());
}

TEST_CASE("columns count code points, after any line ending") {
  CHECK((LineIndex("a\r\nb\rc\n\u00E9\u4E2Dx").position(12) == Position{4, 3}));
}

}  // namespace
}  // namespace torchvet::testing
