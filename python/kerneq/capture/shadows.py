"""The contents of the buffers that depend on no symbolic input but random ones, for the host to read.

They answer the host alone. The program still computes these buffers, exactly and not with the CPU's rounding.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch

from ..interface import Draw
from ..program import Buffer, pointer_to

_MOST_ELEMENTS = 1 << 22


class Shadows:
    def __init__(self) -> None:
        self._contents: dict[Buffer, torch.Tensor | None] = {}
        self._doubtful: set[Buffer] = set()
        self._draws: defaultdict[Buffer, set[Draw]] = defaultdict(set)

    def offer(self, draw: Draw) -> None:
        """Its usual values stand in for it, and whoever reads what comes of them must fix it."""
        self._contents[draw.buffer] = draw.usual_values
        self._draws[draw.buffer].add(draw)

    def draws_behind(self, tensor: torch.Tensor) -> set[Draw]:
        return {draw for draw in self._draws[pointer_to(tensor).buffer] if draw.buffer.contents is None}

    def flat(self, buffer: Buffer) -> torch.Tensor | None:
        if buffer not in self._contents:
            # A buffer that a wrapper has cached is as the earlier call left it.
            is_cached = buffer.shadows not in (None, self)
            contents = buffer.shadows.flat(buffer) if is_cached else buffer.contents
            self._contents[buffer] = None if contents is None else contents.clone()
            if is_cached and buffer in buffer.shadows._doubtful:
                self._doubtful.add(buffer)
            if is_cached:
                self._draws[buffer] |= buffer.shadows._draws[buffer]
        return self._contents[buffer]

    def of(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """A view on the CPU."""
        if tensor.numel() == 0:
            return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
        flat = self.flat(pointer_to(tensor).buffer)
        if flat is None:
            return None
        view = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return view.set_(flat.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())

    def can_follow(self, sources: Iterable[Buffer], targets: Iterable[Buffer]) -> bool:
        are_small = all(target.elements <= _MOST_ELEMENTS for target in targets)
        return are_small and all(self.flat(source) is not None for source in sources)

    def write(self, tensor: torch.Tensor, value: torch.Tensor | None, sources: Iterable[Buffer]) -> None:
        """`value` is None if it is not known."""
        buffer = pointer_to(tensor).buffer
        if value is None:
            self._contents[buffer] = None
            return
        if tensor.numel() * tensor.element_size() == buffer.size:
            self._contents[buffer] = torch.empty(buffer.elements, dtype=buffer.dtype, device="cpu")
        self._draws[buffer].update(*(self._draws[source] for source in sources))
        if (view := self.of(tensor)) is not None:
            view.copy_(value)
        if not self._doubtful.isdisjoint(sources):
            self._doubtful.add(buffer)

    def expose(self, buffers: Iterable[Buffer]) -> None:
        """A kernel of the user's has their addresses, so it may have changed them."""
        self._doubtful.update(buffers)

    def is_doubtful(self, tensor: torch.Tensor) -> bool:
        return pointer_to(tensor).buffer in self._doubtful
