"""Unsloth's kernels, against PyTorch."""

from types import SimpleNamespace

from packaging.version import Version
from torch.nn import functional as F

from ..cases import Operation, suite
from ..importing import skip_init, stub
from .references import EPS, geglu, labelled, layer_norm, matrices, rms, swiglu, tanh_geglu

skip_init("unsloth", "unsloth.kernels")
stub("unsloth_zoo", "unsloth_zoo.log", "unsloth_zoo.loss_utils", "unsloth_zoo.patching_utils")
stub("unsloth_zoo.utils", Version=lambda text: Version(str(text)))
stub("unsloth.kernels.fp8", "unsloth.kernels.nvfp4", "unsloth.kernels.int4_packed")
stub("transformers.models.llama.modeling_llama", LlamaRMSNorm=object)

from unsloth.kernels import cross_entropy_loss, layernorm, rms_layernorm
from unsloth.kernels import geglu as geglu_kernels
from unsloth.kernels import swiglu as swiglu_kernels


def module(weight, bias=None):
    return SimpleNamespace(weight=weight, bias=bias, eps=EPS, elementwise_affine=True)


def activation(kernel, reference):
    return Operation(lambda a, b: kernel(a[None], b[None])[0], reference, matrices(2))


OPERATIONS = {
    "swiglu": activation(swiglu_kernels.swiglu_fg_kernel, swiglu),
    "geglu": activation(geglu_kernels.geglu_exact_forward_kernel, geglu),
    "tanh_geglu": activation(geglu_kernels.geglu_approx_forward_kernel, tanh_geglu),
    "layer_norm": Operation(lambda x, *p: layernorm.fast_layernorm(module(*p), x), layer_norm, matrices(1, 2), 3),
    "rms_norm": Operation(lambda x, w: rms_layernorm.fast_rms_layernorm(module(w), x), rms, matrices(1, 1), 2),
    "gemma_rms_norm": Operation(
        lambda x, w: rms_layernorm.fast_rms_layernorm(module(w), x, gemma=True),
        lambda x, w: rms(x, 1 + w),
        matrices(1, 1),
        2,
    ),
    "cross_entropy": Operation(
        lambda x, y: cross_entropy_loss.fast_cross_entropy_loss(x[None], y[None]), F.cross_entropy, labelled, 1
    ),
}

test_operation = suite(OPERATIONS)
