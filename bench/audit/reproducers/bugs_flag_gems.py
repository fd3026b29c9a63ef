"""FlagGems. Its files are in `flag_gems/ops`, and each function must do what the ATen operator of its name does."""

import torch
from flag_gems import ops

from ..cases import HUGE, assert_same, laid_out, randn
from ..suites.test_flag_gems import REPLACEMENTS, check
from . import exactly, huge, reproducers, strided, transposed

ROWS, COLUMNS = HUGE
ALL = [True, True, True]


def positive(*shape):
    return torch.empty(shape, device="cuda").uniform_(0.125, 0.875)


def spaced(values):
    return laid_out(values, "strided")


def large():
    """Integers that float32 cannot tell apart."""
    return torch.randint(1 << 26, (1 << 26) + 2, (16,), device="cuda", dtype=torch.int32)


def updates(name, x, *args, **named):
    """For an operator that works in place."""
    expected = getattr(x.clone(), name)(*args, **named)
    REPLACEMENTS[name](x, *args, **named)
    assert_same(x, expected)


def fills(function, expected, *args):
    """For an operator with `out`."""
    function(*args, out=(out := transposed(*expected.shape)))
    assert_same(out, expected)


def batch_norm_input():
    before = (x := randn(4, 2)).clone()
    ops.batch_norm(x, training=True)
    assert_same(x, before)


def batch_norm_weight():
    x, weight = randn(4, 2), strided(2)
    expected = torch.nn.functional.batch_norm(x, torch.zeros_like(x[0]), torch.ones_like(x[0]), weight)
    assert_same(ops.batch_norm(x, weight, None, torch.zeros_like(x[0]), torch.ones_like(x[0]))[0], expected)


def batch_norm_gradient():
    incoming, x, weight, mean, variance = randn(4, 2), randn(4, 2), randn(2), randn(2), positive(2)
    scale = variance.rsqrt()
    gradient = ops.batch_norm_backward(incoming, x, weight, mean, variance, mean, scale, False, 0.0, ALL)[0]
    assert_same(gradient, incoming * weight * scale)


def group_norm():
    x = randn(1, 6, 2)
    assert_same(ops.group_norm(x, None, None, 1, 6, 2, 2)[0], torch.nn.functional.group_norm(x, 2))


def pool_gradient():
    x, incoming = randn(1, 2, 2, 2).contiguous(memory_format=torch.channels_last), randn(1, 2, 1, 1)
    gradient = ops.max_pool2d_backward(incoming, x, exactly(1, 2).view(1, 2, 1, 1), 2, 2, 0, 1, False)
    assert_same(gradient.flatten(), (incoming.view(2, 1) * exactly([0, 1, 0, 0], [0, 0, 1, 0])).flatten())


def embedding_gradient():
    incoming = transposed(2, 4)
    assert_same(ops.embedding_backward(incoming, exactly(0, 1), 2), incoming)


STRIDES = {
    "all.py all": lambda: check("all", strided(6)),
    "any.py any": lambda: check("any", spaced(randn(6) * exactly(0, 0, 0, 1, 1, 1))),
    "amax.py amax": lambda: check("amax", spaced(-positive(6)), []),
    "aminmax.py aminmax": lambda: check("aminmax", spaced(positive(6))),
    "argmax.py argmax": lambda: check("argmax", laid_out(positive(2, 2) + exactly([0, 1], [0, 0]), "transposed")),
    "argmin.py argmin": lambda: check("argmin", transposed(3, 5)),
    "batch_norm.py batch_norm": batch_norm_weight,
    "cumsum.py cumsum_wrapper": lambda: fills(ops.cumsum_out, (x := randn(2, 3)).cumsum(1), x, 1),
    "dot.py dot": lambda: check("dot", strided(4), randn(4)),
    "embedding.py embedding_backward": embedding_gradient,
    "hardsigmoid.py hardsigmoid": lambda: check("hardsigmoid", strided(4)),
    "index_add.py index_add": lambda: check("index_add", transposed(3, 2), 0, exactly(2, 0), randn(2, 2)),
    "index_select.py index_select": lambda: check("index_select", randn(2, 4), 1, spaced(exactly(1, 2))),
    "log_softmax.py log_softmax_backward": lambda: check(
        "_log_softmax_backward_data", randn(2, 4), strided(2, 4), 1, torch.float32
    ),
    "logit.py _logit_impl": lambda: check("logit", laid_out(positive(2, 3), "transposed")),
    "max_pool2d_with_indices.py max_pool2d_backward": pool_gradient,
    "min.py min": lambda: check("min", spaced(positive(6))),
    "prod.py prod": lambda: check("prod", strided(4)),
    "quantile.py quantile": lambda: check("quantile", randn(2), spaced(exactly(0.25, 0.75))),
    "reflection_pad1d.py _launch_reflection_pad1d": lambda: fills(
        ops.reflection_pad1d_out, torch.ops.aten.reflection_pad1d(x := randn(2, 3), [1, 1]), x, [1, 1]
    ),
    "reflection_pad2d.py launch_reflection_pad2d": lambda: fills(
        ops.reflection_pad2d_out, torch.ops.aten.reflection_pad2d(x := randn(1, 2, 2), [1] * 4), x, [1] * 4
    ),
    "repeat_interleave.py repeat_interleave_tensor": lambda: assert_same(
        ops.repeat_interleave_tensor(spaced(exactly(1, 2))), exactly(0, 1, 1)
    ),
    "scatter.py scatter": lambda: check("scatter.src", strided(2, 3), 0, exactly([1, 0, 1]), randn(1, 3)),
    "scatter_add_.py scatter_add_1": lambda: updates("scatter_add_", randn(3), 0, exactly(2, 0, 1), strided(3)),
    "select_scatter.py select_scatter": lambda: check("select_scatter", transposed(2, 3), randn(3), 0, 1),
    "slice_backward.py slice_backward": lambda: check("slice_backward", transposed(2, 3), [4, 3], 0, 0, 2, 1),
    "slice_scatter.py slice_scatter": lambda: check("slice_scatter", transposed(4, 3), randn(2, 3), 0, 0, 2),
    "softmax.py softmax_backward": lambda: check(
        "_softmax_backward_data", randn(2, 4), strided(2, 4), 1, torch.float32
    ),
    "sum.py sum_out": lambda: assert_same(ops.sum_out(x := strided(4), out=randn()), x.sum()),
    "topk.py topk": lambda: assert_same(ops.topk(x := spaced(-positive(4)), 1)[0], x.amax(0, keepdim=True)),
    "triu.py triu_": lambda: updates("triu_", randn(4, 2, 2)[::2]),
    "unfold_backward.py unfold_backward": lambda: check("unfold_backward", transposed(3, 2), [4], 0, 2, 1),
    "upsample_bicubic2d_aa.py _upsample_bicubic2d_aa": lambda: assert_same(
        ops._upsample_bicubic2d_aa(x := transposed(1, 1, 2, 2), [3, 3]),
        ops._upsample_bicubic2d_aa(x.contiguous(), [3, 3]),
    ),
    "upsample_nearest1d.py upsample_nearest1d": lambda: check("upsample_nearest1d", transposed(1, 2, 2), [4]),
    "upsample_nearest2d.py upsample_nearest2d": lambda: check("upsample_nearest2d", transposed(1, 1, 2, 2), [4, 4]),
    "upsample_nearest3d.py upsample_nearest3d": lambda: check("upsample_nearest3d", transposed(1, 1, 2, 2, 2), [2] * 3),
    "var.py var": lambda: check("var.correction", strided(4)),
    "var_mean.py var_mean": lambda: check("var_mean.correction", strided(4)),
    "zeros.py zero_": lambda: updates("zero_", strided(4)),
}

BOUNDS = {
    "argmin.py argmin_kernel_opt_k1": lambda: check("argmin", randn(3, 9), 1),
    "groupnorm.py group_norm_kernel": group_norm,
    "groupnorm.py group_norm_backward_kernel": lambda: check(
        "native_group_norm_backward",
        randn(1, 6, 2),
        randn(1, 6, 2),
        randn(1, 2),
        positive(1, 2),
        randn(6),
        1,
        6,
        2,
        2,
        ALL,
    ),
}

LOGIC = {
    "batch_norm.py batch_norm": batch_norm_input,
    "batch_norm.py batch_norm_backward_kernel": batch_norm_gradient,
    "elu.py elu_forward_kernel": lambda: check("elu", randn(8), 1.0, 1.0, 2.0),
    "elu.py elu_backward_kernel_with_self": lambda: check("elu_backward", randn(8), 1.0, 1.0, 2.0, False, randn(8)),
    "index.py generate_index_kernel": lambda: assert_same(ops.index(x := randn(4), [exactly(-1)]), x[-1:]),
    "index_put.py generate_index_put_kernel": lambda: check("index_put", randn(4), [exactly(-1)], randn(1)),
    "layernorm.py layer_norm_backward": lambda: check(
        "native_layer_norm_backward",
        *(randn(2, 2, 4), randn(2, 2, 4), [4], randn(2, 2, 1), positive(2, 2, 1), None, None, [True, False, False]),
    ),
    "scatter_add_.py scatter_add_1": lambda: updates(
        "scatter_add_", randn(2, 2), 0, exactly([0, 1], [1, 0]), randn(2, 2)
    ),
    "std.py _std_reduce_kernel": lambda: check("std.correction", randn(2), correction=1.5),
    "upsample_bicubic2d.py upsample_bicubic2d": lambda: check(
        "upsample_bicubic2d", randn(1, 1, 1, 3), [1, 4], False, 1.0, 1.5
    ),
    "_upsample_nearest_exact1d.py _upsample_nearest_exact1d_kernel": lambda: check(
        "_upsample_nearest_exact1d", randn(1, 1, 4), [2]
    ),
    "avg_pool2d.py avg_pool2d_forward_kernel": lambda: check(
        "avg_pool2d", randn(1, 1, 3, 3), [2, 2], [2, 2], [0, 0], True
    ),
    "avg_pool2d.py avg_pool2d_backward_kernel": lambda: check(
        "avg_pool2d_backward", randn(1, 1, 2, 2), randn(1, 1, 3, 3), [2, 2], [2, 2], [0, 0], True, True, None
    ),
}

INTEGERS = {
    **{
        f"{name}.py {name}_func": lambda name=name: check(f"{name}.Tensor", large(), large())
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    },
}

UNARY = """
    absolute alias_copy arcsinh arcsinh_ arctanh_ asinh_ digamma_ floor_ hardsigmoid hardswish_ i0 i0_
    lift_fresh_copy log1p_ logit logit_ relu6 round selu selu_ sgn_ sinh_ softshrink special_i0e special_i1 std tril
"""
OVERFLOW = {
    **{f"{name}.py {name}": lambda name=name: getattr(ops, name)(huge()) for name in UNARY.split()},
    **{
        f"{name}.py {name}": lambda name=name: getattr(ops, name)(huge(), huge())
        for name in ("fmin", "hypot", "soft_margin_loss")
    },
    "prelu.py prelu": lambda: ops.prelu(huge(), huge(1)),
    "roll.py roll": lambda: ops.roll(huge(), 1, 1),
    "rms_norm.py rms_norm": lambda: ops.rms_norm(huge(), [COLUMNS], huge(COLUMNS)),
    "addr.py addr": lambda: ops.addr(huge(), huge(ROWS), huge(COLUMNS)),
}

test_bug = reproducers(strides=STRIDES, bounds=BOUNDS, logic=LOGIC, integers=INTEGERS, overflow=OVERFLOW)
