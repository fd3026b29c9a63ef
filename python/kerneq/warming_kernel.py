"""The smallest launch that makes Triton load all that a launch needs."""

from typing import Any

import triton
import triton.language as tl


@triton.jit
def _clear(cell):  # type: ignore[no-untyped-def]
    tl.store(cell, 0.0)


def launch(tensor: Any) -> None:
    _clear[(1,)](tensor)
