"""The interpreter against CPython on generated programs. `python -m differential.plain_python` runs more of them.

No value may be wrong, but for two assumptions that `differential/plain_python/judge.py` describes: that an operation on
an unknown does not raise, and that the rounds left out of a long loop or a deep recursion do nothing new. The values
that they spoil are wrong too, and pass for certain. This test only keeps them rare.
"""

import pytest
from differential.plain_python.generator import Program, generate
from differential.plain_python.judge import EQUAL, RAISED, SHORTENED, UNKNOWN, WRONG, compare, explain, score


@pytest.fixture(scope="module")
def result():
    return score(generate(seed=0, count=300))


def test_no_value_is_wrong(result):
    assert not result.wrong_programs, explain(result.wrong_programs[0])


def test_most_values_are_known(result):
    assert result.share(EQUAL) >= 0.9, str(result)


def test_few_values_are_spoiled_by_an_assumption(result):
    assert result.share(RAISED) + result.share(SHORTENED) <= 0.01, str(result)


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("for i in range(5): a += i", EQUAL),
        ("it = reversed(xs)\nxs[-1] = 9\na = next(it)", EQUAL),
        ("for i in range(20): a += 1", UNKNOWN),
        ("while a < 50: a += 1", UNKNOWN),
        ("for i in range(20):\n    if i == 5: xs.append(i)", UNKNOWN),
        ("flag = not any(i == 5 for i in range(20))", UNKNOWN),
        ("for i in range(20):\n    if i == 5: box.bump()", UNKNOWN),
        ("for i in range(1, 40, 2):\n    if i == 5: box.bump()", SHORTENED),
        ("try: int(repr(s))\nexcept ValueError: a = 0", RAISED),
    ],
)
def test_what_is_known_after_a_statement(statement, verdict):
    assert set(score([Program((statement,), in_function=True)]).values) == {verdict}


def test_the_judge_tells_the_verdicts_apart():
    assert compare(["list", 1, ["float", "0x1p-1"]], [1, 0.5]) == EQUAL
    assert compare(["list", 1, ["unknown"]], [1, 2]) == UNKNOWN
    assert compare(["list", True, ["unknown"]], [1, 2]) == WRONG
    assert compare(["tuple", 1], [1]) == WRONG
    assert compare(["dict", ["tuple", "a", 1], ["tuple", "b", 2]], {"b": 2, "a": 1}) == WRONG
