"""Networks are checked layer by layer, between the products that both sides leave to PyTorch."""

from unittest.mock import patch

import pytest
import torch
from kernels import relu
from torch.nn import functional as F

import kerneq


def check(reference, candidate, *shapes):
    with patch("kerneq.cuts._LEAST_WORK", 1):
        return kerneq.check(reference, candidate, *map(kerneq.tensor, shapes), require_launch=False)


def is_cut(report):
    return any("that both sides leave to PyTorch" in note for note in report.assumptions)


def network(activation):
    def forward(x, w):
        for _ in range(6):
            x = activation(x @ w)
        return x

    return forward


def test_a_deep_network_is_proved_at_its_own_size():
    report = kerneq.check(network(torch.relu), network(relu), kerneq.tensor(256, 1024), kerneq.tensor(1024, 1024))
    assert report.verdict == "equivalent"
    assert is_cut(report)


def test_a_convolution_is_paired_with_one_in_another_layout_whose_bias_is_added_later():
    def candidate(x, w, b):
        x, w = (each.contiguous(memory_format=torch.channels_last) for each in (x, w))
        return F.conv2d(x, w, padding=1) + b[:, None, None]

    report = check(lambda x, w, b: F.conv2d(x, w, b, padding=1), candidate, (2, 3, 5, 4), (6, 3, 3, 3), (6,))
    assert report.verdict == "equivalent"
    assert is_cut(report)


def test_products_in_another_order_are_paired_by_their_weights():
    def candidate(x, u, v):
        second = torch.mm(x, v, out=torch.empty_like(x))
        return x @ u - second

    report = check(lambda x, u, v: x @ u - x @ v, candidate, (2, 2), (2, 2), (2, 2))
    assert report.verdict == "equivalent"
    assert is_cut(report)


def restored(x, w):
    y = x.neg_() @ w
    x.neg_()
    return y


@pytest.mark.parametrize(
    ("reference", "candidate", "verdict"),
    [
        (lambda x, w: x @ w, lambda x, w: x @ w.t(), "inequivalent"),
        (lambda x, w: x @ w, restored, "inequivalent"),
        (lambda x, w: x.relu() @ w, lambda x, w: x.abs() @ w, "inequivalent"),
        (lambda x, w: (x.sqrt() @ w) * 0, lambda x, w: (x.sqrt() @ w).nan_to_num() * 0, "inequivalent"),
        (lambda x, w: (x @ w) * 2, lambda x, w: (x * 2) @ w, "equivalent"),
        (lambda x, w: (x @ x.t()).diag().relu(), lambda x, w: (x @ x.t()).diag(), "equivalent"),
    ],
    ids=["another view", "a changed input", "another operand", "NaN", "a scale moved", "a sum of squares"],
)
def test_what_the_cuts_cannot_prove_is_left_to_the_whole_programs(reference, candidate, verdict):
    report = check(reference, candidate, (2, 2), (2, 2))
    assert report.verdict == verdict
    assert not is_cut(report)
    assert (report.witness or {}).keys() <= {"x", "w"}


def test_operands_that_round_differently_are_not_cut_before_an_integer():
    report = check(lambda x, w: ((x / 3) @ w).int(), lambda x, w: ((x / 3 + 1 - 1) @ w).int(), (1, 1), (1, 1))
    assert report.verdict != "equivalent"
