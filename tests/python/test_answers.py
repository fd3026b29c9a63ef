"""Where more than one answer is right, each of those passes, and no other does."""

import math
from functools import partial

import pytest
import torch
from torch.nn import functional as F

import kerneq
from kerneq.lowering import kinks
from kerneq.lowering.choices import Choices
from kerneq.program import tensors_in

N = 4


def check(reference, candidate, *inputs, **options):
    return kerneq.check(reference, candidate, *inputs, require_launch=False, threads=1, **options)


def first(x):
    return x.argmax(-1, True)


def last(x):
    return x.shape[-1] - 1 - x.flip(-1).argmax(-1, True)


def from_the_middle(x):
    return (x.roll(-2, -1).argmax(-1, True) + 2) % x.shape[-1]


def best_two(one, other, hides=True):
    def search(x):
        rest = x.masked_fill(torch.arange(x.shape[-1]) == one(x), -math.inf) if hides else x
        second = other(rest) if hides else other(x.masked_fill(x == x.amax(-1, True), -1e9))
        return torch.cat([x.amax(-1, True), rest.amax(-1, True)], -1), torch.cat([one(x), second], -1)

    return search


def repeats_at_a_tie(x):
    values = x.topk(2).values
    return values, torch.cat([first((x == values[..., [rank]]).int()) for rank in range(2)], -1)


def top_two(x):
    return tuple(x.topk(2))


@pytest.mark.parametrize(
    ("candidate", "verdict", "words"),
    [
        (best_two(first, first), "equivalent", ""),
        (best_two(last, last), "equivalent", "from the last position on"),
        (best_two(from_the_middle, last), "equivalent", "as the candidate does"),
        (repeats_at_a_tie, "inequivalent", "No valid answer at a tie"),
        (best_two(last, lambda x: x.argmin(-1, True)), "inequivalent", ""),
    ],
)
def test_topk_may_take_any_of_equal_elements(candidate, verdict, words):
    report = check(top_two, candidate, kerneq.tensor(2, N))
    assert report.verdict == verdict and words in report.text, report.text


def test_a_router_may_break_ties_its_own_way():
    def gates(top):
        return lambda x: x * F.one_hot(top(x)[1], N).sum(-2)

    assert check(gates(top_two), gates(best_two(last, last)), kerneq.tensor(2, N)).verdict == "equivalent"


@pytest.mark.parametrize(("is_sorted", "verdict"), [(False, "equivalent"), (True, "inequivalent")])
def test_an_unsorted_topk_may_have_any_order(is_sorted, verdict):
    def backwards(x):
        return tuple(each.flip(-1) for each in best_two(first, first)(x))

    assert check(lambda x: tuple(x.topk(2, sorted=is_sorted)), backwards, kerneq.tensor(N)).verdict == verdict


@pytest.mark.parametrize(("stable", "verdict"), [(False, "equivalent"), (True, "inequivalent")])
def test_only_a_stable_sort_promises_an_order(stable, verdict):
    def candidate(x):
        return x.argsort(stable=True, descending=True).flip(-1)

    assert check(lambda x: x.argsort(stable=stable), candidate, kerneq.tensor(3)).verdict == verdict


@pytest.mark.parametrize("reference", [first, lambda x: x.max(-1, True).indices])
def test_argmax_promises_the_first(reference):
    assert check(reference, last, kerneq.tensor(N)).verdict == "inequivalent"


def with_backward(forward, backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            return forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            return backward(grad, *ctx.saved_tensors)

    return Function.apply


def relu_with(at_zero, above=1):
    return with_backward(torch.relu, lambda g, x: torch.where(x > 0, g * above, torch.where(x == 0, g * at_zero, 0)))


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        *((relu_with(slope), "equivalent") for slope in (1, 0.5, 0.25)),
        *((relu_with(slope), "inequivalent") for slope in (1.05, -0.5, math.nan)),
        (relu_with(1, above=0.5), "inequivalent"),
        (with_backward(torch.relu, lambda g, x: g.where(x > -1e-6, 0)), "inequivalent"),
    ],
)
def test_a_derivative_may_be_any_subgradient_and_nothing_else(candidate, verdict):
    report = check(torch.relu, candidate, kerneq.tensor(N), backward=True)
    assert report.verdict == verdict, report.text
    assert not report or "may be any subgradient" in report.assumptions[-1]


def signs(g, x, y):
    slope = torch.where(x >= y, g, -g) / N
    return slope, -slope


def ties(x):
    return x == x.amax(-1, True)


KINKS = {
    "l1_loss": (F.l1_loss, signs, 2),
    "hardswish": (F.hardswish, lambda g, x: g.where(x > 3, (g * (x / 3 + 0.5)).where(x >= -3, 0)), 1),
    "clamp": (lambda x: x.clamp(-1, 2), lambda g, x: g.where((x > -1) & (x <= 2), 0), 1),
    "in place on a view": (lambda x: (x * 1)[:].relu_(), lambda g, x: g.where(x >= 0, 0), 1),
    "maximum": (torch.maximum, lambda g, a, b: (g.where(a >= b, 0), g.where(a < b, 0)), 2),
    "amax": (lambda x: x.amax(-1), lambda g, x: g.where(torch.arange(N) == first(x), 0), 1),
    "max": (lambda x: x.max(-1).values, lambda g, x: g * ties(x) / ties(x).sum(), 1),
}


@pytest.mark.parametrize("name", KINKS)
def test_another_subgradient_passes(name):
    forward, backward, count = KINKS[name]
    report = check(forward, with_backward(forward, backward), *(kerneq.tensor(N) for _ in range(count)), backward=True)
    assert report.verdict == "equivalent" and "subgradient" in report.text, report.text


@pytest.mark.parametrize(
    ("forward", "backward", "count"),
    [
        (torch.amax, lambda g, x: g * ties(x), 1),
        (torch.maximum, lambda g, a, b: (g.where(a >= b, 0), g.where(a <= b, 0)), 2),
    ],
)
def test_equal_elements_cannot_each_get_the_whole_gradient(forward, backward, count):
    report = check(forward, with_backward(forward, backward), *(kerneq.tensor(N) for _ in range(count)), backward=True)
    assert report.verdict == "inequivalent", report.text


class Everywhere(dict):
    def get(self, _):
        return self["share"]


ONE, aten = torch.ones(1, dtype=torch.float64), torch.ops.aten
POINTWISE = [
    *((getattr(aten, name).default,) for name in ("relu", "abs", "hardswish", "hardsigmoid", "hardtanh", "leaky_relu")),
    *((op, ONE) for op in (aten.maximum.default, aten.minimum.default, aten.clamp_max.Tensor)),
    (aten._prelu_kernel.default, ONE / 4),
    (aten.elu.default, 2.0, 3.0, 0.25),
    (aten.softshrink.default, 1.0),
    (aten.threshold.default, 1.0, 1.0),
    (aten.clamp.default, -1.0, 3.0),
    (aten.clamp_min.default, 1.0),
]


def gradients(function, *args):
    args = [each.clone().requires_grad_() if torch.is_tensor(each) else each for each in args]
    out = tensors_in(function(*args))[0]
    return torch.autograd.grad(out, tensors_in(args), torch.arange(1.0, out.numel() + 1).view(out.shape).to(out))


@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.parametrize("call", POINTWISE, ids=lambda call: str(call[0]))
def test_the_ends_of_a_share_are_pytorchs_derivatives_on_each_side(call, share):
    (op, *rest), x = call, torch.tensor([*range(-4, 5), math.nan], dtype=torch.float64)
    with Choices(Everywhere(share=share)).activated():
        varied = gradients(partial(kinks._differentiated, op, op), x, *rest)
    torch.testing.assert_close(varied, gradients(op, x + (share - 0.5) * 1e-9, *rest), equal_nan=True)


@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.parametrize(
    "call",
    [
        (aten.amax.default, [0, 2]),
        (aten.max.dim, 1, True),
        (aten.max.default,),
        (aten.max_pool2d_with_indices.default, [3, 2], [2], [1], [1, 2], True),
    ],
    ids=lambda call: str(call[0]),
)
def test_the_first_or_the_last_of_equal_maxima_gets_the_gradient(call, share):
    (op, *rest), places = call, torch.arange(60.0).view(2, 6, 5)
    with Choices(Everywhere(share=share)).activated():
        varied = gradients(partial(kinks._differentiated, op, op), places * 5 % 7 // 3, *rest)
    torch.testing.assert_close(varied, gradients(op, places * 5 % 7 // 3 + (share - 0.5) * places / 100, *rest))


def dropout(forward, backward, scale=2):
    """Each pass keeps the elements whose hash of the position and a seed is odd."""

    def keep(x, seed):
        return (scale * x).where((torch.arange(len(x)) * 37 + seed) % 7 % 2 == 1 if seed else ~x.isnan(), 0)

    return with_backward(lambda x: keep(x, forward), lambda g, _: keep(g, backward))


@pytest.mark.parametrize(
    ("candidate", "verdict", "words"),
    [
        (dropout(1, 1), "safe", "draws its own mask"),
        (dropout(1, 2), "inequivalent", "the mask of the candidate's forward pass"),
        (dropout(1, 1, scale=1), "inequivalent", ""),
        (dropout(None, None), "unknown", "the candidate 100%"),
    ],
)
def test_dropout_must_have_one_mask_in_both_passes(candidate, verdict, words):
    report = check(F.dropout, candidate, kerneq.tensor(32), backward=True)
    assert report.verdict == verdict and words in report.text, report.text


def test_draws_from_one_seed_differ_if_their_laws_do():
    def masked(chance):
        return lambda x: x * torch.empty_like(x).bernoulli_(chance)

    assert check(masked(0.9), masked(0.1), kerneq.tensor(32)).verdict == "unknown"
