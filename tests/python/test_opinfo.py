"""A seeded slice of `bench/python opinfo`: the lowering against PyTorch, on PyTorch's own samples."""

import random

import pytest
import torch
from opinfo.comparing import compare
from opinfo.running import outcomes
from opinfo.samples import OPERATIONS, Call

from kerneq.lowering import REWRITES

ALWAYS = ["clamp", "div.floor_rounding", "logsumexp", "max.reduction_with_dim", "pow", "softmax", "xlogy"]
OTHERS = random.Random(0).sample(sorted(OPERATIONS.keys() - ALWAYS), 40)


@pytest.mark.parametrize("operation", ALWAYS + OTHERS)
def test_an_operation_gives_what_pytorch_does_or_is_unknown(operation):
    found = dict(outcomes(operation, most=1, seed=0))
    assert not {name: outcome.detail for name, outcome in found.items() if outcome.kind == "wrong"}
    assert operation not in ALWAYS or any(outcome.kind == "agrees" for outcome in found.values())


@pytest.mark.parametrize("fault", [lambda x: x + 1e-4, lambda x: x.nan_to_num(0.0)])
def test_a_wrong_lowering_is_found(monkeypatch, fault):
    call = Call("frac", torch.frac, (torch.tensor([0.5, torch.nan], dtype=torch.float64),), {})
    assert compare(call).kind == "agrees"
    monkeypatch.setitem(REWRITES, torch.ops.aten.frac.default, fault)
    assert compare(call).kind == "wrong"
