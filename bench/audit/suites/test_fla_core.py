"""fla's operators against its naive references, and its modules against PyTorch."""

from functools import partial
from importlib import import_module

import torch
from fla.modules import activations
from fla.modules.causal_conv1d.ops import causal_conv1d
from fla.modules.fused_cross_entropy.ops import cross_entropy_loss
from fla.modules.norm import fused_norm_gate, layernorm
from fla.modules.norm.l2norm import l2norm
from fla.modules.rotary.ops import rotary_embedding
from fla.modules.token_shift.naive import naive_token_shift
from fla.modules.token_shift.ops import token_shift
from fla.ops import gated_delta_rule, hc, kda, utils
from fla.ops.utils.sinkhorn import naive_sinkhorn, sinkhorn
from torch.nn import functional as F

from ..cases import Operation, suite, tensors_of
from .references import EPS, labelled, layer_norm, losses, matrices, rms, rotated, swiglu

FORWARD_ONLY = [f"fused_recurrent_{name}" for name in ("comba", "dplr_delta_rule", "gated_delta_rule", "gdn2", "kda")]


def sequence(package, kernel, reference, arguments, heads_first=False):
    """An argument is `name` or `name:kind`, and the kernel's name for it may follow the reference's after a slash."""
    names, kinds = zip(*(each.partition(":")[::2] for each in arguments.split()), strict=True)

    def inputs(v):
        shape = 1, v.rows, 2, v.columns // 4
        draws = {"": (-1, 1, *shape), "decay": (-1, 0, *shape), "gate": (-1, 0, *shape[:3]), "rate": (0, 1, *shape[:3])}
        return [v.between(*draws[kind]) for kind in kinds]

    def call(module, function, side, is_turned, *tensors):
        turned = (lambda x: x.transpose(1, 2)) if is_turned else (lambda x: x)
        named = {name.split("/")[side]: turned(x) for name, x in zip(names, tensors, strict=True)}
        named |= {"normalize": False} if package == "linear_attn" else {}  # Their defaults differ.
        return turned(tensors_of(getattr(import_module(module), function)(**named))[0])

    return kernel, Operation(
        partial(call, f"fla.ops.{package}", kernel, -1, False),
        partial(call, f"fla.ops.{package}.naive", reference, 0, heads_first),
        inputs,
        0 if kernel in FORWARD_ONLY else len(names),
        scales=False,
    )


def family(package, forms, reference, arguments, heads_first=False):
    name = package.replace("generalized_delta_rule.", "") + "_delta_rule" * ("." in package)
    return dict(sequence(package, f"{form}_{name}", reference, arguments, heads_first) for form in forms.split())


def heads(v):
    return v(1, v.rows, 2, v.columns // 2)


BOTH = "fused_recurrent chunk"
OPERATIONS = {
    **family("linear_attn", f"{BOTH} fused_chunk", "naive_recurrent_linear_attn", "q k v"),
    **family("retention", f"{BOTH} parallel", "naive_retention", "q k v", heads_first=True),
    **family("simple_gla", f"{BOTH} parallel", "naive_recurrent_simple_gla", "q k v g:gate"),
    **family("gla", "fused_recurrent", "naive_recurrent_gla", "q k v gk:decay"),
    **family("gla", "chunk", "naive_recurrent_gla", "q k v gk/g:decay"),
    **family("hgrn", BOTH, "naive_recurrent_hgrn", "x:rate g:gate"),
    **family("delta_rule", "fused_recurrent", "delta_rule_recurrence", "q k v beta:rate", heads_first=True),
    **family("gated_delta_rule", BOTH, "naive_recurrent_gated_delta_rule", "q k v beta:rate g:gate"),
    **family("kda", "fused_recurrent", "naive_recurrent_kda", "q k v g:decay beta:rate"),
    **family("comba", "fused_recurrent", "naive_recurrent_comba", "q k v p beta:rate g:gate"),
    **family("gdn2", "fused_recurrent", "naive_recurrent_gdn2", "q k v g:decay b w"),
    **family("gsa", "fused_recurrent", "naive_recurrent_gsa", "q k v s g:decay"),
    **family("generalized_delta_rule.iplr", "fused_recurrent", "iplr_recurrence", "q k v alpha/a beta/b", True),
    **family(
        "generalized_delta_rule.dplr", "fused_recurrent", "dplr_recurrence", "q k v alpha/a beta/b gk:decay", True
    ),
    **family("attn", "parallel", "naive_parallel_attn", "q k v"),
    **family("forgetting_attn", "parallel", "naive_forgetting_attn", "q k v g:gate"),
    "hc_pre": Operation(hc.fused_hc_pre, hc.naive_hc_pre, lambda v: [heads(v), v(1, v.rows, 2)], 2),
    "hc_post": Operation(
        hc.fused_hc_post,
        hc.naive_hc_post,
        lambda v: [heads(v), v(1, v.rows, v.columns // 2), v(1, v.rows, 2), v(1, v.rows, 2, 2)],
        4,
    ),
    "sinkhorn": Operation(sinkhorn, naive_sinkhorn, lambda v: [v(v.rows, 2, 2), 2], 1, scales=False),
    "kda_gate": Operation(kda.fused_kda_gate, kda.naive_kda_gate, lambda v: [heads(v), v(2), v.row()], 3),
    "gdn_gate": Operation(gated_delta_rule.fused_gdn_gate, gated_delta_rule.naive_gdn_gate, matrices(1, 2), 3),
    "token_shift": Operation(token_shift, naive_token_shift, lambda v: [v(1, v.rows, v.columns)], 1),
    "sigmoid": Operation(activations.sigmoid, torch.sigmoid, matrices(1), 1),
    "logsigmoid": Operation(activations.logsigmoid, F.logsigmoid, matrices(1), 1),
    "swish": Operation(activations.swish, F.silu, matrices(1), 1),
    "elu_p1": Operation(activations.elu_p1, lambda x: F.elu(x) + 1, matrices(1), 1),
    "swiglu": Operation(activations.swiglu, swiglu, matrices(2), 2),
    "sigmoidglu": Operation(activations.sigmoidglu, lambda x, y: x.sigmoid() * y, matrices(2), 2),
    "layer_norm": Operation(layernorm.layer_norm, layer_norm, matrices(1, 2), 3),
    "rms_norm": Operation(layernorm.rms_norm, lambda x, w, b: rms(x, w) + b, matrices(1, 2), 3),
    "l2norm": Operation(l2norm, lambda x: x / (x.float().square().sum(-1, True) + 1e-6).sqrt(), matrices(1), 1),
    "rms_norm_gated": Operation(
        partial(fused_norm_gate.rms_norm_gated, bias=None, eps=EPS),
        lambda x, g, w: rms(x, w) * F.silu(g),
        matrices(2, 1),
        3,
    ),
    "rotary_embedding": Operation(
        rotary_embedding,
        lambda x, cos, sin: rotated(x, cos[:, None], sin[:, None]),
        lambda v: [v(1, v.rows, 1, v.columns), *(v(v.rows, v.columns // 2) for _ in "cs")],
        1,
    ),
    "causal_conv1d": Operation(
        lambda x, w, b: causal_conv1d(x, w, b, activation="silu")[0],
        lambda x, w, b: F.silu(F.conv1d(F.pad(x.mT, (3, 0)), w[:, None], b, groups=len(w)).mT),
        lambda v: [v(1, v.rows, v.columns), v(v.columns, 4), v.row()],
        3,
    ),
    "cross_entropy_loss": Operation(lambda x, y: cross_entropy_loss(x, y)[0], losses, labelled, 1),
    "chunk_global_cumsum": Operation(utils.chunk_global_cumsum, lambda x: x.cumsum(1), lambda v: [heads(v)], 0, False),
    "logsumexp": Operation(utils.logsumexp_fwd, lambda x: x.logsumexp(-1), matrices(1)),
    "softmax": Operation(utils.softmax_fwd, lambda x: x.softmax(-1), matrices(1)),
    "mean_pooling": Operation(
        partial(utils.mean_pooling, chunk_size=16), lambda x: x.mean(1, keepdim=True), lambda v: [heads(v)], 1, False
    ),
}

test_operation = suite(OPERATIONS)
