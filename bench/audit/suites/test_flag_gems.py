"""Each of FlagGems' functions against the ATen operator that it replaces, on the calls of PyTorch's OpInfo samples."""

import pickle

import flag_gems
import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..cases import HUGE, assert_same, randn
from ..opinfo_calls import FILE, Sample

REPLACEMENTS = {name: function for name, function, *_ in flag_gems._FULL_CONFIG}
CALLS = pickle.loads(FILE.read_bytes())
KEEP_STATISTICS = {"native_batch_norm", "native_layer_norm", "nll_loss_forward", "nll_loss2d_forward"}
"""Their other results are for their own backward pass."""


def aten(name):
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def check(name, *args, **named):
    copies, named_copies = tree_map_only(torch.Tensor, torch.clone, (args, named))
    expected = aten(name)(*copies, **named_copies)
    actual = REPLACEMENTS[name](*args, **named)
    if isinstance(expected, bool):
        actual, expected = torch.tensor(actual), torch.tensor(expected)
    assert_same(actual, expected[0] if name in KEEP_STATISTICS else expected)


def layouts(call):
    """Those in which some tensor of the call is not contiguous."""
    shapes = [each.shape for each in tree_leaves(call) if isinstance(each, Sample) and 0 not in each.shape]
    axes = max((sum(extent > 1 for extent in shape) for shape in shapes), default=0)
    return ["dense", "strided", "transposed"][: axes + 1]


CASES = [(name, i, layout) for name, calls in CALLS.items() for i, call in enumerate(calls) for layout in layouts(call)]


@pytest.mark.parametrize(("operation", "number", "layout"), CASES)
def test_opinfo(operation, number, layout):
    args, named = tree_map_only(Sample, lambda sample: sample.drawn(layout), CALLS[operation][number])
    named.pop("device", None)  # The samples were taken on the CPU.
    check(operation, *args, **named)


def is_elementwise(name):
    arguments = aten(name)._schema.arguments
    return torch.Tag.pointwise in aten(name).tags and all(each.has_default_value() for each in arguments[1:])


@pytest.mark.parametrize("operation", list(filter(is_elementwise, CALLS)))
def test_huge(operation):
    REPLACEMENTS[operation](randn(*HUGE, dtype=torch.float16))
