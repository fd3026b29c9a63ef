"""Infinities, NaN, -0 and rounding, through the options and the reports of Python."""

import json
import math

import pytest
import torch
from torch.nn import functional as F
from wrappers import scale

import kerneq

X = kerneq.tensor(4)


def check(reference, candidate, *args, **options):
    return kerneq.check(reference, candidate, *(args or [X]), require_launch=False, **options)


def softmax(x):
    return x.softmax(0)


def unshifted(x):
    return scale(x.exp() / x.exp().sum(), 1.0)


def test_a_softmax_with_no_shift_is_unstable_unless_only_the_reals_count():
    with pytest.raises(AssertionError, match=r"^unstable") as raised:
        kerneq.assert_equivalent(softmax, unshifted, X)
    report = raised.value.report
    assert (report.exit_code, report.kind, report.line.file) == (1, "not-finite", __file__)
    assert softmax(report.witness["x"]).isfinite().all()
    assert not (report.witness["x"].exp() / report.witness["x"].exp().sum()).isfinite().all()
    assert "On this input" in report.page()
    assert "assert_close" in report.replay_test()
    assert check(softmax, unshifted, reals_only=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("by_hand", "operation"),
    [
        (lambda x: (x - x.amax()).exp() / (x - x.amax()).exp().sum(), softmax),
        (lambda x: x - x.amax() - (x - x.amax()).exp().sum().log(), lambda x: x.log_softmax(0)),
        (lambda x: (x - x.amax()).exp().sum().log() + x.amax(), lambda x: x.logsumexp(0)),
    ],
)
def test_the_operations_of_pytorch_are_as_stable_as_its_kernels(by_hand, operation, dtype):
    assert check(lambda x: by_hand(x.float()).to(dtype), operation, kerneq.tensor(4, dtype=dtype))


def test_nan_in_the_reference_counts_unless_only_what_is_defined_does():
    def guarded(x):
        return x.clamp(min=0).sqrt()

    assert check(torch.sqrt, guarded).verdict == "inequivalent"
    assert check(torch.sqrt, guarded, where_defined=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_input_may_be_nan_also_in_a_saved_file(dtype, tmp_path):
    def selected(x):
        return x.where(x > 0, 0)

    assert check(torch.relu, selected, kerneq.tensor(4, dtype=dtype))
    report = check(torch.relu, selected, kerneq.tensor(4, dtype=dtype, may_be_nan=True))
    assert report.witness["x"].isnan().any()
    report.save(tmp_path / "saved.toml")
    assert kerneq.check_file(tmp_path / "saved.toml").verdict == "inequivalent"


def test_a_constant_keeps_nan_and_the_signs_of_its_zeros():
    def signs(x):
        return x.abs().copysign(torch.tensor([0.0, -0.0, 0.0, -0.0], device=x.device))

    assert check(torch.abs, signs).verdict == "inequivalent"
    assert check(lambda x: x.abs() * torch.tensor([1.0, -1, 1, -1]), signs)
    assert check(torch.clone, lambda x: x.where(torch.tensor([math.nan] * 4).isnan(), 0))


def test_an_alarm_has_the_values_of_the_machine():
    report = check(lambda x: 3 * x, scale)
    x = report.witness["x"][tuple(report.data["witness"]["index"])].item()
    assert [float(report.machine[side]) for side in ("reference", "candidate")] == pytest.approx([3 * x, 2 * x])
    assert "Replayed in machine arithmetic</h3>" in report.page()


def test_a_difference_that_no_float_can_show_comes_with_its_bound():
    assert 0 < check(lambda x: x.exp().log1p(), F.softplus).difference_bound < 2**-24
    assert check(torch.clone, torch.clone).difference_bound is None


def test_a_division_by_a_number_rounds_as_a_product_with_its_reciprocal():
    def quotient(x):
        return x * (torch.full((1,), 41.0, device=x.device) / 41).int()

    assert torch.tensor(41.0) * torch.tensor(41.0).reciprocal() < 1
    assert check(torch.zeros_like, quotient)


def test_a_number_is_rounded_to_half_before_it_is_compared_with_one():
    assert check(torch.clone, lambda x: x * (torch.full((1,), 0.1, dtype=torch.half, device=x.device) >= 0.1))


def test_the_steps_are_listed_on_request(tmp_path):
    assert not check(lambda x: 2 * x, scale).steps
    assert check(lambda x: 2 * x, scale, explain=tmp_path).steps
    with pytest.raises(kerneq.InputError, match="explain must be"):
        check(lambda x: 2 * x, scale, explain=3)


def test_a_sweep_groups_and_shrinks_what_is_unstable(tmp_path):
    def point(N):
        return kerneq.check(softmax, unshifted if N > 2 else lambda x: scale(softmax(x), 1.0), kerneq.tensor(N))

    found = kerneq.sweep(point, {"N": [2, 3, 4]}, tmp_path, workers=1)
    assert (found.exit_code, found.counts) == (1, {"unstable": 2, "equivalent": 1})
    assert [(group.smallest["point"], "unstable" in group.cause) for group in found.failures] == [({"N": 3}, True)]
    assert 'type="unstable"' in (tmp_path / "junit.xml").read_text()
    assert kerneq.sweep(point, {"N": [3]}, tmp_path, workers=1, reals_only=True)
    assert json.loads((tmp_path / "sweep.json").read_text())["options"]["reals_only"]


@pytest.mark.parametrize("backward", [False, True])
def test_attention_in_half_keeps_its_scores_in_float32(backward):
    def by_hand(q, k, v):
        return ((q.float() @ k.float().mT / 2).softmax(-1) @ v.float()).half()

    heads = [kerneq.tensor(1, 2, 2, 4, dtype=torch.half, min=-200, max=200) for _ in "qkv"]
    assert check(by_hand, F.scaled_dot_product_attention, *heads, backward=backward)
