"""Conch's operations, against the references that its package has for them."""

from importlib import import_module

from ..cases import Operation, suite
from .references import EPS, matrices


def paired(module, name, inputs):
    kernel, reference = (getattr(import_module(f"conch.{side}.{module}"), name) for side in ("ops", "reference"))
    return name, Operation(kernel, reference, inputs)


OPERATIONS = dict(
    [
        paired("activation.silu_and_mul", "silu_and_mul", matrices(1)),
        paired("activation.gelu_tanh_and_mul", "gelu_tanh_and_mul", matrices(1)),
        paired("normalization.rms_norm", "rms_norm", lambda v: [v(), v.row(), EPS]),
        paired("normalization.rms_norm", "fused_add_rms_norm", lambda v: [v(), v(), v.row(), EPS]),
        paired("normalization.gemma_rms_norm", "gemma_rms_norm", lambda v: [v(), v.row(), EPS, None]),
        paired("quantization.int8", "scaled_int8_quant", lambda v: [v(), v.between(0.5, 1, 1).float()]),
    ]
)

test_operation = suite(OPERATIONS)
