"""Runs the form that each TV401 offers against the code that it is to replace, on a CPU."""

import itertools
import re

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

# `full` has x's shape, `rows` selects rows of x, and `packed` has a value for each element that `mask` selects.
PREPARATION = """\
import torch
x = torch.randn(6, 6, device="cuda")
full = torch.randn(6, 6, device="cuda")
mask = torch.randn(6, 6, device="cuda") > 0
rows = torch.randn(6, device="cuda") > 0
index = torch.arange(6, device="cuda")
scalar = torch.randn((), device="cuda")
row = torch.randn(6, device="cuda")
packed = torch.randn(9, device="cuda")
packed_rows = torch.randn(3, 6, device="cuda")
with torch.cuda.graph(torch.cuda.CUDAGraph()):
"""
ORIGINALS = [
    "x[x < 0] = -x[x < 0]",
    "x[mask] = full[mask]",
    "x[~mask] = (full[~mask] + 1).abs() * 2",
    "x[mask] = torch.exp(x[mask])",
    "x[mask] = scalar",
    "x[mask] = packed",
    "x[mask] += 1",
    "x[mask] -= full[mask]",
    "x[mask] *= 0.5",
    "x[mask] /= full[mask] + 3",
    "x[mask] += packed",
    "x[mask] -= packed",
    "x[rows] = full[rows]",
    "x[rows] = row",
    "x[rows] += row",
    "x[rows] = packed_rows",
    "x[rows & (index > 1)] *= 2",
    "x.index_put_((mask,), packed, accumulate=True)",
    "x.index_put_((mask,), full[mask], accumulate=True)",
    "x.index_put_((mask,), scalar, True)",
    "x.index_put_([rows], packed_rows, accumulate=True)",
    "x.index_put_((index[rows],), full[rows], accumulate=True)",
    "x.index_add_(0, index[rows], full[rows])",
    "out = x.index_put((mask,), packed, accumulate=True)",
    "out = x.index_put((mask,), -x[mask])",
    "out = x[mask].sum()",
    "out = x[mask].mean()",
    "out = x[rows].mean()",
    "out = x[mask].mean() ** 2",
    "out = x[mask].mean().abs()",
    "x[mask] = (x + full)[mask] * 2",
    "x[mask] = -(x + full)[mask]",
    "x[mask] = x[mask] * scalar",
    "x[mask] += -1",
    "mask[rows] += mask[rows]",
    "x.index_put_(values=scalar, indices=(mask,))",
    "x.index_put_((mask,), accumulate=True, values=scalar)",
]
TRAINED = [
    "x[mask] = x[mask] ** 2",
    "x[mask] = torch.sin(x[mask]) + x[mask]",
    "x[mask] *= full[mask]",
    "x[mask] *= x[mask]",
    "x[mask] += x[mask] * full[mask]",
    "x[mask] *= 0.5",
    "x[rows] = -x[rows]",
    "x[x > 0] = x[x > 0].sqrt()",
    "x[full > 0] = torch.log(full[full > 0])",
    "x[x > 0] = x[x > 0] ** 0.5",
]
# No form that is elementwise computes these.
WITHOUT_FORM = [
    "out = x[mask]",
    "x[mask] = x[mask].cumsum(0)",
    "x[rows] = x[rows] - x[rows].mean()",
    "x[rows] = torch.randn(3, 1, device='cuda')",
    "out = torch.index_put(x, (mask,), packed)",
    "x.index_put_((mask,), scalar, accumulate=1 > 2)",
]


class RefuseMasks(TorchDispatchMode):
    """Fails the ops whose work depends on how many elements a mask selects."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        assert not re.search("nonzero|masked_select|_local_scalar_dense", op.name()), op
        if re.match(r"aten::_?index(_put|\.)", op.name()):
            assert all(index is None or index.dtype != torch.bool for index in args[1]), op
        return op(*args, **(kwargs or {}))


def inputs(seed, density, with_nan):
    torch.manual_seed(seed)
    x, full = torch.randn(2, 6, 6)
    mask, rows = torch.rand(6, 6) < density, torch.rand(6) < density
    if with_nan:
        x[torch.rand(6, 6) < 0.2] = full[torch.rand(6, 6) < 0.2] = torch.nan
    return {
        "torch": torch,
        "x": x,
        "full": full,
        "mask": mask,
        "rows": rows,
        # Six draws of three values have duplicates.
        "index": torch.randint(3, (6,)),
        "scalar": torch.randn(()),
        "row": torch.randn(6),
        "packed": torch.randn(int(mask.sum())),
        "packed_rows": torch.randn(int(rows.sum()), 6),
    }


def forms(findings, line, folder, preparation=PREPARATION):
    """The line with each form that is offered in the place of what is underlined."""
    found = findings("-", stdin=f"{preparation}    {line}\n", cwd=folder)
    assert {finding["code"] for finding in found} == {"TV401"}
    offers = [(finding, re.match(r"write `(.*?)`", finding["help"])) for finding in found]
    return [
        line[: finding["location"]["column"] - 5] + offer[1] + line[finding["end_location"]["column"] - 5 :]
        for finding, offer in offers
        if offer
    ]


@pytest.mark.parametrize("original", ORIGINALS)
def test_the_form_computes_the_same_without_a_dynamic_shape(original, findings, tmp_path):
    (form,) = forms(findings, original, tmp_path)
    assert findings("-", stdin=f"{PREPARATION}    {form}\n", cwd=tmp_path) == []
    for trial in itertools.product(range(4), (0, 0.5, 1), (False, True)):
        expected, actual = inputs(*trial), inputs(*trial)
        exec(original, expected)
        with RefuseMasks():
            exec(form, actual)
        for name in ("x", "mask", "out"):
            torch.testing.assert_close(actual.get(name), expected.get(name), equal_nan=True, msg=f"{form} {trial}")


@pytest.mark.parametrize("original", TRAINED)
def test_the_form_has_the_same_gradient(original, findings, tmp_path):
    preparation = PREPARATION.replace(
        'x = torch.randn(6, 6, device="cuda")', "x = torch.nn.Linear(6, 6).cuda().weight * 2"
    )
    (form,) = forms(findings, original, tmp_path, preparation)
    gradients = []
    for line in (original, form):
        names = inputs(0, 0.5, with_nan=False)
        leaves = [names[name].clone().requires_grad_() for name in ("x", "full")]
        names["x"], names["full"] = (leaf * 2 for leaf in leaves)
        exec(line, names)
        gradients.append(torch.autograd.grad(names["x"].square().sum(), leaves, allow_unused=True))
    torch.testing.assert_close(*gradients, msg=form)


@pytest.mark.parametrize("original", ORIGINALS)
def test_the_original_is_refused(original):
    names = inputs(0, 0.5, with_nan=False)
    with RefuseMasks(), pytest.raises(AssertionError, match="aten"):
        exec(original, names)


@pytest.mark.parametrize("original", WITHOUT_FORM)
def test_no_form_is_offered_that_would_differ(original, findings, tmp_path):
    assert forms(findings, original, tmp_path) == []
