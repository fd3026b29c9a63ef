"""Host memory that NumPy shares with a tensor.

A stand-in has no memory to share, so each of the two has its own copy. That holds only while neither is changed.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch

from ..errors import Undecided
from ..internals import unrecorded
from ..program import Buffer, bytes_of


def is_borrowed(real: torch.Tensor) -> bool:
    """PyTorch cannot resize memory that an array also has."""
    return real.is_cpu and not real.untyped_storage().resizable()


class Mirrors:
    def __init__(self) -> None:
        self._shared: dict[Buffer, list[tuple[torch.Tensor, torch.Tensor]]] = defaultdict(list)

    def add(self, buffer: Buffer, real: torch.Tensor, taken_as: torch.Tensor | None = None) -> None:
        """`taken_as` is what the real tensor's storage held when the buffer was made, if that is not now."""
        with unrecorded():
            self._shared[buffer].append(
                (bytes_of(real), bytes_of(real).clone() if taken_as is None else bytes_of(taken_as))
            )

    def check(self, read: Iterable[Buffer], written: Iterable[Buffer] = ()) -> None:
        if not self._shared:
            return
        with unrecorded():
            pairs = [pair for buffer in read for pair in self._shared.get(buffer, ())]
            if any(buffer in self._shared for buffer in written) or not all(torch.equal(*pair) for pair in pairs):
                raise Undecided("a change to memory that a tensor shares with NumPy is not modelled; copy it first")
