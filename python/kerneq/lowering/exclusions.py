"""Why some operations have no meaning on symbolic data. Any other of PyTorch's core set has one."""

from typing import Any

from ..internals import private_aten
from .registry import aten

_COMPLEX = "a check has no complex numbers, and no identity for the sums of angles that a fast transform rests on"

EXCLUSIONS: dict[Any, str] = {
    private_aten.fft_r2c.default: _COMPLEX,
    private_aten.fft_c2r.default: _COMPLEX,
    private_aten.fft_c2c.default: _COMPLEX,
    aten.nonzero.default: "a check has one shape for each tensor",
}
