"""Each operation is lowered on concrete float64 inputs, and kerneq must find it within 1e-9 of PyTorch's own result."""

import math
from functools import partial

import pytest
import torch
from torch.nn import functional as F

import kerneq
from kerneq.capture.dispatch import is_random
from kerneq.internals import composite_of, decomposition_table
from kerneq.lowering import REWRITES, RULES
from kerneq.lowering.exclusions import EXCLUSIONS

X, Y, ROW = (3, 5), (3, 5), (5,)
IMAGE, VOLUME, HEADS = (2, 4, 5, 6), (1, 2, 4, 3, 5), (1, 2, 4, 3)
PICKS = torch.tensor([[4, 0], [1, 3], [2, 0]])
LABELS = torch.tensor([4, 1, 0])


def unary(*names, of=lambda x: x, space=torch):
    return {name: (lambda x, name=name: getattr(space, name)(of(x)), X) for name in names}


def binary(*names, space=torch):
    return {name: (getattr(space, name), X, ROW if space is torch else Y) for name in names}


def in_place(x, y):
    out = torch.zeros(4, 6, dtype=x.dtype)
    out[1:, :5] = x
    out[:3, 1:].mul_(y).add_(1.5)
    out[:, 1:] += out[:, :-1].clone()
    out[0, 0], out[[1, 2], [3, 3]] = 2.0, x[0, :2]
    out[out > 2] = -1
    return out.t().clamp_(max=1.75)


def integers(x):
    a, b = (x * 50).to(torch.int32), torch.tensor([3, -4, 5, -6, 7], dtype=torch.int32)
    whole = a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a**3, b ** b.abs(), a.sign()
    bits = a & b, a | 9, a ^ b, ~a, a << 3, a >> 2, (a * 9).to(torch.int8), a.to(torch.uint8) + 200, a.long().sum(0)
    return *whole, *bits, (a > b) & (a != 0), (a > 0).any(0), (a > -70).all(1), (a > 0).sum()


def reshaped_later(x):
    square, row = torch.arange(3)[:, None] * 3 + torch.arange(3), torch.arange(5)
    results = square + 1, row.clone()
    square.t_()
    row.unsqueeze_(1)
    return results


def stable_orders(x):
    x = x.round()
    x[0, 1], x[0, 3], x[0, 4], x[1, :3], x[1, 4] = math.nan, math.inf, math.inf, -math.inf, math.nan
    orders = [x.sort(stable=True, descending=descending) for descending in (False, True)]
    return *(values.nan_to_num(9, 8, -8) for values, _ in orders), *(positions for _, positions in orders)


def packed_integers(x):
    levels = (x * 4).round().clamp(-8, 7).to(torch.int8)
    packed = ((levels[:, ::2] & 15) | (levels[:, 1::2] << 4)).view(torch.uint8)
    nibbles = packed.view(torch.int32) >> 4 * torch.arange(8, dtype=torch.int32) & 15
    product = torch._int_mm(levels, levels.T)
    return packed, nibbles, packed.view(torch.int8) << 4 >> 4, product


def scaled_products(x):
    """Of whole numbers and powers of two, which nothing rounds."""
    a = (x * 2).round().to(torch.float8_e4m3fn)
    rows, one = 2.0 ** (torch.arange(16)[:, None] % 3), torch.tensor(0.5)
    by_rows = torch._scaled_mm(a, a.T, rows, rows.T, out_dtype=torch.float32)
    by_tensors = torch._scaled_mm(a, a.T, one, one, out_dtype=torch.float32)
    return by_rows, by_tensors, torch._weight_int8pack_mm(a.float(), a.to(torch.int8), rows[:, 0])


def fake_quantisation(x):
    scales, zeros = torch.tensor([0.25, 0.5, 0.125]), torch.tensor([0, 1, -2], dtype=torch.int32)
    by_rows = torch.fake_quantize_per_channel_affine(x.float(), scales, zeros, 0, -8, 7)
    return torch.fake_quantize_per_tensor_affine(x.float(), 0.25, 3, 0, 7), by_rows


# With their gradients.
DIFFERENTIABLE = {
    **unary("abs", "neg", "exp", "exp2", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asinh", "erf", "erfc"),
    **unary("sigmoid", "relu", "square", "floor", "ceil", "round", "trunc", "sign", "frac", "reciprocal"),
    **unary("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "acosh", of=lambda x: x * x + 1.5),
    **unary("atanh", "logit", "asin", "acos", "atan", of=torch.sigmoid),
    **binary("atan2"),
    **unary("gelu", "silu", "mish", "elu", "selu", "celu", "leaky_relu", "softplus", "softsign", "relu6", space=F),
    **unary("hardtanh", "hardswish", "hardshrink", "softshrink", "tanhshrink", "logsigmoid", space=F),
    **unary("sum", "mean", "prod", "max", "min", "var", "std", "norm", "tril", "triu", "diagonal", "flipud"),
    **binary("add", "sub", "mul", "div", "maximum", "minimum", "fmod", "remainder", "copysign", "hypot", "logaddexp"),
    **binary("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "cosine_similarity", space=F),
    "gelu_tanh": (lambda x: F.gelu(x, approximate="tanh"), X),
    "glu": (F.glu, (3, 4)),
    "prelu": (F.prelu, X, ROW),
    "powers": (lambda x, y: (x**3, x**-2, x.abs() ** 1.3, 2**x, x.abs() ** y), X, Y),
    "scaled": (lambda x, y: (x.add(y, alpha=3), x.sub(y, alpha=0.5), 2 - x, x.addcmul(x, y), x.lerp(y, 0.3)), X, Y),
    "choices": (lambda x, y: (x.clamp(-0.5, 0.7), x.where(y > 0, 0.1), x.masked_fill(y < x, 3), x.clamp(min=y)), X, Y),
    "along axes": (lambda x: (x.sum((0, 2)), x.mean(-1, True), x.amax((1, 3)), x.min(2)[0], x.logsumexp(1)), IMAGE),
    "moments": (lambda x: (*torch.var_mean(x, 1, correction=0), x.std(0, keepdim=True), x.norm(3, 1)), X),
    "scans": (lambda x: (x.cumsum(1), x.cumprod(0), x.cummax(1)[0], x.cummin(0)[0]), X),
    "products": (lambda a, b, v: (a @ b.T, a @ v, v @ v, F.linear(a, b, v[:3]), torch.outer(v, v)), X, Y, ROW),
    "batched": (lambda a, b: (a @ b, torch.baddbmm(a[..., :2], a, b, beta=2, alpha=3)), (2, 3, 4), (2, 4, 2)),
    "einsum": (lambda a, b: torch.einsum("bij,kj->bki", a, b), (2, 3, 5), X),
    "conv1d": (lambda x, w: F.conv1d(x, w, padding="same"), (2, 3, 6), (2, 3, 3)),
    "conv2d": (lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 2), (1, 2), 2), IMAGE, (6, 2, 2, 3), (6,)),
    "conv3d": (lambda x, w: F.conv3d(x, w, stride=2, padding=1), VOLUME, (2, 2, 2, 2, 2)),
    "transposed": (lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 2, (1, 2)), (1, 4, 3, 2), (4, 1, 3, 2), (2,)),
    "max_pool": (lambda x: (F.max_pool2d(x, 3, 2, 1, ceil_mode=True), F.max_pool1d(x[0], 2, 1, dilation=2)), IMAGE),
    "avg_pool": (lambda x: (F.avg_pool2d(x, 3, 2, 1, True), F.avg_pool2d(x, (2, 3), 2, 1, True, False)), IMAGE),
    "pools in 3d": (lambda x: (F.max_pool3d(x, 2), F.avg_pool3d(x, 2, divisor_override=3)), VOLUME),
    "adaptive": (lambda x: (F.adaptive_avg_pool2d(x, (3, 4)), F.adaptive_max_pool2d(x, (2, 3))), IMAGE),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, ROW, w, b), X, ROW, ROW),
    "rms_norm": (lambda x, w: F.rms_norm(x, ROW, w), X, ROW),
    "group_norm": (lambda x, w, b: (F.group_norm(x, 2, w, b), F.instance_norm(x)), (2, 4, 3), (4,), (4,)),
    "batch_norm": (lambda x, w: F.batch_norm(x, w.detach(), w.detach().exp(), w, w), (2, 4, 3), (4,)),
    "batch statistics": (lambda x, w: F.batch_norm(x, None, None, w, w, training=True), (2, 4, 3), (4,)),
    "softmax": (lambda x: (x.softmax(0), x.log_softmax(1), F.normalize(x)), X),
    "attention": (lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), HEADS, HEADS, HEADS),
    "masked attention": (
        lambda q, k: F.scaled_dot_product_attention(q, k, k, torch.ones(4, 4).tril(-1) > 0, scale=0.3, enable_gqa=True),
        HEADS,
        (1, 1, 4, 3),
    ),
    "cross_entropy": (lambda x: F.cross_entropy(x, LABELS, ignore_index=1, label_smoothing=0.1), X),
    "other losses": (
        lambda x, y: (F.kl_div(x, y.softmax(1), reduction="sum"), F.binary_cross_entropy_with_logits(x, y.sigmoid())),
        X,
        Y,
    ),
    "gathers": (lambda x: (x.gather(1, PICKS), x[:, LABELS], x[[0, -1], [1, 2]], x.T.index_select(0, LABELS)), X),
    "subscripts apart": (lambda x: x[PICKS % 2, :, PICKS[0]], IMAGE),
    "embedding": (lambda x: F.embedding(PICKS, x.T, padding_idx=1), X),
    "scatters": (lambda x, y: (x.scatter(1, PICKS, y[:, :2]), x.scatter_add(1, PICKS % 2, y[:, :2])), X, Y),
    "index_add": (lambda x, y: x.index_add(1, LABELS % 2, y[:, :3]), X, Y),
    "joins": (lambda x, y: (torch.cat([x, y], 1), torch.stack([x, y], 1), x.repeat(2, 1, 2), x.roll(2, 1)), X, Y),
    "views": (
        lambda x: (x.permute(3, 0, 2, 1).reshape(4, -1), x[1, :, 1::2], x.unfold(3, 3, 2), *x.chunk(2, 1)),
        IMAGE,
    ),
    "pads": (
        lambda x: (F.pad(x, (1, -1, 0, 2), value=3), F.pad(x, (2, 1), "reflect"), F.pad(x, (1, 1), "replicate")),
        X,
    ),
    "resizing": (lambda x: (F.interpolate(x, scale_factor=2), F.pixel_shuffle(x, 2)), (1, 4, 2, 3)),
    "in place": (in_place, X, Y),
    "ranks": (lambda x: (x.topk(2)[0], x.sort(0)[0], x.kthvalue(2)[0], x.median(), x.median(1)[0]), X),
    "masked_scatter": (lambda x, y: x.masked_scatter(x > 0, y), X, Y),
    "scatter_reduce": (
        lambda x, y: tuple(
            x.scatter_reduce(1, PICKS % 2, y[:, :2], how, include_self=own)
            for how, own in (("sum", False), ("mean", True), ("amax", False), ("amin", True))
        ),
        X,
        Y,
    ),
    "embedding_bag": (
        lambda x, w: (
            F.embedding_bag(PICKS.flatten(), x.T, torch.tensor([0, 2, 2]), mode="max"),
            F.embedding_bag(PICKS, x.T, mode="mean", padding_idx=1),
            F.embedding_bag(PICKS, x.T, mode="sum", per_sample_weights=w),
        ),
        X,
        (3, 2),
    ),
}
OTHERS = {
    # PyTorch's own gradient has 1/6 in float32.
    **unary("hardsigmoid", space=F),
    "integers": (integers, X),
    "stable orders": (stable_orders, X),
    "a long sort": (lambda x: x.round().sort(stable=True, descending=True), (33,)),
    "distances": (lambda x, y: (*(torch.cdist(x, y, p) for p in (0, 1, 2, 3, math.inf)), F.pdist(x)), X, Y),
    "products by index": (lambda x, y: x.scatter_reduce(1, PICKS % 2, y, "prod"), X, Y),
    "counts": (lambda x: x.argmax(1).bincount(minlength=5), X),
    "resize_": (lambda x: (x * 1).resize_(2, 4), X),
    "patches": (lambda x: F.fold(F.unfold(x, 2), (5, 6), 2), IMAGE),
    "packed integers": (packed_integers, (4, 8)),
    "scaled products": (scaled_products, (16, 16)),
    "fake quantisation": (fake_quantisation, X),
    "overflow": (lambda x: (torch.arange(5, dtype=torch.int8) * 100 + x, ~torch.arange(5).byte() > 252), X),
    "an operand reshaped later": (reshaped_later, X),
    "no axes": (lambda x: ((x > 0).any(()), (x > 0).all(()), (x > 0).any((0, 1)), x.sum(())), X),
    "positions": (lambda x: (x.argmax(), x.round().argmin(1), x.round().max(0)[1], x.round().cummax(1)[1]), X),
    "pooled positions": (lambda x: F.max_pool2d(x.round(), 2, return_indices=True), IMAGE),
    "factories": (lambda x: (torch.arange(2, 9, 3), torch.eye(3), x.new_full((2,), 7), F.one_hot(LABELS, 5)), X),
    "tests": (lambda x: (x.isnan(), x.masked_fill(x > 0, -math.inf).isinf(), torch.isclose(x, x.round(), atol=0.3)), X),
    "out": (lambda x: torch.mul(x, 2, out=torch.empty(0, dtype=x.dtype)), X),
    "a long reduction": (lambda x: (x.sum(), x[:, 11:].sum(), x.amax(1)), (1, 17000)),
    "attention with an empty row": (
        lambda q, k: F.scaled_dot_product_attention(q, k, k, torch.ones(4, 4).tril(-1) > 0),
        HEADS,
        HEADS,
    ),
}


def results(function, inputs, with_gradients):
    if with_gradients:
        inputs = [each.detach().requires_grad_() for each in inputs]
    with torch.enable_grad():
        outs = function(*inputs)
        outs = list(outs) if isinstance(outs, tuple) else [outs]
        if with_gradients:
            weights = [(torch.arange(out.numel()) % 7 - 2).double().view(out.shape) for out in outs]
            outs += torch.autograd.grad(outs, inputs, weights)
    return [out.detach() for out in outs]


@pytest.mark.parametrize("name", [*DIFFERENTIABLE, *OTHERS])
def test_an_operation_gives_what_pytorch_does(name):
    function, *shapes = (DIFFERENTIABLE | OTHERS)[name]
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, generator=generator) for shape in shapes]
    expected = results(function, inputs, name in DIFFERENTIABLE)

    def are_close(*inputs):
        actual = results(function, inputs, name in DIFFERENTIABLE)
        assert [(each.shape, each.dtype) for each in actual] == [(each.shape, each.dtype) for each in expected]
        return [
            (a.double() - b.double()).abs() <= 1e-9 * (1 + b.double().abs())
            for a, b in zip(actual, expected, strict=True)
        ]

    def all_true(*_):
        return [torch.ones(each.shape, dtype=torch.bool) for each in expected]

    # Over the reals, since a sum by atomics has no one value on the machine.
    given = [kerneq.tensor(values=each) for each in inputs]
    kerneq.assert_equivalent(all_true, are_close, *given, require_launch=False, reals_only=True, timeout=20)


def test_each_core_operation_has_a_meaning_or_a_reason():
    aten = torch.ops.aten
    names = [name[6:].partition(".") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    every = [getattr(getattr(aten, name), overload or "default") for name, _, overload in names]
    core = {op for op in every if torch.Tag.core in op.tags}
    by_pytorch = {op for op in core if op.is_view or composite_of(op) or op in decomposition_table}
    by_capture = {*filter(is_random, core), aten._local_scalar_dense.default, aten.resize_.default}
    assert len(core) > 150
    assert core - RULES.keys() - REWRITES.keys() - by_pytorch - by_capture == core & EXCLUSIONS.keys()


def test_a_scaled_product_may_have_a_scale_for_each_block():
    def by_blocks(a, b, rows, blocks):
        parts = zip(a.float().split(128, 1), b.float().split(128, 1), strict=True)
        return sum(x @ y.T * rows[:, i, None] * blocks[i] for i, (x, y) in enumerate(parts))

    def scaled(a, b, *scales):
        return torch._scaled_mm(a, b.T, *scales, out_dtype=torch.float32)

    matrices = [kerneq.tensor(16, 256, dtype=torch.float8_e4m3fn) for _ in "ab"]
    kerneq.assert_equivalent(
        scaled, by_blocks, *matrices, kerneq.tensor(16, 2), kerneq.tensor(2, 1), require_launch=False
    )


def test_causal_attention_has_one_class_and_few_runs_for_each_row():
    rows, causal = 48, partial(F.scaled_dot_product_attention, is_causal=True)
    heads = [kerneq.tensor(1, 2, rows, 4, dtype=torch.half) for _ in "qkv"]
    report = kerneq.check(causal, causal, *heads, require_launch=False)
    assert report.verdict == "equivalent"
    assert report.stats["classes"] <= rows
    assert report.stats["ctas_run"] < 2 * 4 * rows


def test_mish_has_no_threshold():
    def by_definition(x):
        return x * torch.log(1 + x.exp()).tanh()

    kerneq.assert_equivalent(F.mish, by_definition, kerneq.tensor(2), require_launch=False)


def test_that_comparison_can_fail():
    x = kerneq.tensor(values=torch.tensor([0.5], dtype=torch.float64))
    report = kerneq.check(lambda x: x > 0, lambda x: (x.exp() - 1.6487212).abs() <= 1e-9, x, require_launch=False)
    assert report.verdict == "inequivalent"


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (torch.digamma, "aten.digamma.default is not modelled"),
        (lambda x: x.mode()[0], "aten.mode"),
        (lambda x: torch.multinomial(x.abs(), 1), "law that depends on symbolic data"),
        (lambda x: x[x > 0], "the shape that aten.nonzero.default gives"),
        (torch.fft.rfft, "a check has no complex numbers"),
    ],
)
def test_an_operation_that_is_missing_is_unknown_by_name(function, words):
    report = kerneq.check(function, torch.relu, kerneq.tensor(4), require_launch=False)
    assert report.verdict == "unknown"
    assert words in report.reason


@pytest.mark.parametrize(("scale", "verdict"), [(1, "equivalent"), (-1, "inequivalent")])
def test_an_exponential_moves_through_a_maximum_only_where_it_rises(scale, verdict):
    sides = lambda x: (scale * x).exp().amax(), lambda x: (scale * x.amax()).exp()
    assert kerneq.check(*sides, kerneq.tensor(8, min=-9, max=9), require_launch=False).verdict == verdict


@pytest.mark.parametrize(("weight", "verdict"), [(1, "equivalent"), (2, "inequivalent")])
def test_a_cap_inside_a_softmax_may_be_a_quotient_of_exponentials(weight, verdict):
    def by_exponentials(x):
        up, down = (x / 30).exp(), (-x / 30).exp()
        return (30 * (up - down) / (weight * up + down)).softmax(0)

    sides = lambda x: (30 * (x / 30).tanh()).softmax(0), by_exponentials
    assert kerneq.check(*sides, kerneq.tensor(8), require_launch=False).verdict == verdict
