"""`torch.compile(f)` is what Inductor generates for a GPU, and never silently `f` itself."""

import re
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._inductor import lowering
from wrappers import scale

import kerneq

X = kerneq.tensor(100)
aten = torch.ops.aten


def gated(x):
    return torch.tanh(x) * x


def check(function, *args, options=None, **keywords):
    return kerneq.check(function, torch.compile(function, **options or {}), *args, **keywords)


@contextmanager
def lowered(operation, by):
    with patch.dict(lowering.lowerings, {operation: by}):
        yield


def test_a_wrong_lowering_is_refuted_whatever_was_compiled_before():
    assert check(gated, X)
    with lowered(aten.tanh.default, lowering.lowerings[aten.sigmoid.default]):
        report = check(gated, X)
    assert report.verdict == "inequivalent" and "candidate = torch.compile(" in report.replay_test()
    assert re.search(f"triton_poi_fused.* at {re.escape(__file__)}", report.text)
    assert check(gated, X)


def test_a_wrong_lowering_that_only_the_backward_graph_uses_is_refuted():
    with lowered(aten.cos.default, lowering.lowerings[aten.sin.default]):
        assert check(torch.sin, X)
        assert check(torch.sin, X, backward=True).data["witness"]["tensor"].startswith("grad_")


def test_a_module_with_its_products_and_their_gradients():
    report = check(nn.Sequential(nn.Linear(8, 4), nn.Tanh()), kerneq.tensor(2, 8), backward=True)
    assert report.verdict == "equivalent" and not report.warnings


def test_a_variance_whose_lanes_all_store_their_partial_results():
    assert check(lambda x: x.var(1), kerneq.tensor(2, 1500), configurations=1).verdict == "equivalent"


def test_code_that_only_calls_a_library_counts_as_a_launch():
    assert check(nn.Linear(8, 4), kerneq.tensor(2, 8)).verdict == "equivalent"


def test_attention_stays_one_call():
    def attend(q, k):
        return F.scaled_dot_product_attention(q, k, k, is_causal=True)

    for dtype in (torch.float32, torch.bfloat16):
        report = check(attend, *(kerneq.tensor(1, 1, 2, 8, dtype=dtype) for _ in "qk"), backward=True)
        assert report.verdict == "equivalent" and "softmax" not in report.text


def test_each_candidate_of_a_timed_choice_is_checked():
    a, b = kerneq.tensor(3, 17, dtype=torch.bfloat16), kerneq.tensor(17, 5, dtype=torch.bfloat16)
    assert check(torch.mm, a, b).data["configurations"] == {"checked": 2, "skipped": 0, "total": 2}
    pad = lowering.lowerings[aten.constant_pad_nd.default]
    with lowered(aten.constant_pad_nd.default, lambda x, widths, *_: pad(x, widths, 1)):
        report = check(torch.mm, a, b)
    assert report.verdict == "inequivalent" and "with padding" in report.configuration


def test_a_kernel_of_the_users_goes_through_inductor():
    compiled = torch.compile(lambda x: scale(x, 2.0), fullgraph=True)
    assert kerneq.check(lambda x: 2 * x, compiled, X).verdict == "equivalent"


def test_a_graph_break_is_reported():
    def broken(x):
        x = x + 1
        torch._dynamo.graph_break()
        return x.relu()

    report = check(broken, X)
    assert report and "uncompiled" in report.warnings[0] and report.text.count("triton_poi_fused") == 2


def test_an_error_of_the_compiler_is_never_suppressed():
    with lowered(aten.tanh.default, lambda _: 1 / 0), torch._dynamo.config.patch(suppress_errors=True):
        report = check(gated, X, require_launch=False)
    assert report.verdict == "unknown" and "ZeroDivisionError" in report.reason


def test_the_recompile_limit_is_unknown_and_counts_only_within_the_check():
    with torch._dynamo.config.patch(recompile_limit=1):
        for dtype in (torch.float32, torch.float64):
            torch.compile(gated, backend="eager")(torch.ones(2, dtype=dtype))
        assert check(gated, X)
        compiled = torch.compile(gated)
        report = kerneq.check(None, lambda x: (compiled(x), compiled(x.double())), X)
    assert "recompile limit" in report.reason


def test_a_function_that_is_not_compiled_is_no_pass():
    with torch.compiler.set_stance("force_eager"), pytest.raises(kerneq.InputError, match="no code of Inductor's"):
        check(gated, X)
    assert "C++" in check(lambda x: x.cpu().sin().cuda(), X).reason


def test_the_compiler_works_as_usual_after_a_check():
    compiled = torch.compile(gated, backend="aot_eager", fullgraph=True)
    assert kerneq.check(gated, compiled, X, require_launch=False).warnings
    x = torch.ones(100, requires_grad=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(x).sum(), x) for f in (gated, compiled)))
