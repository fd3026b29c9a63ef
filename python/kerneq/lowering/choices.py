"""The places where more than one answer is right: a tie in `topk`, or the derivative of `relu` at 0.

Each such *site* has a *share*, which picks its answer. Every share must give a right answer, since a candidate passes
if it agrees with the reference under any of them. A site with no share answers as PyTorch does.
"""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import torch

from ..errors import Line, Undecided, user_line
from ..internals import unrecorded
from ..program import Buffer, row_major


class Kind(Enum):
    """The comments say what a share from 0 to 1 means, and then what a share for each element does."""

    ORDER = auto()
    """Of equal elements the first comes first, or above a half the last. The positions, wherever they are right."""
    SLOPE = auto()
    """How far the derivative at a kink is from the left one towards the right one. Likewise."""
    SPLIT = auto()
    """Of equal extremes the first gets the gradient, by thirds all alike, or the last. The part that each gets."""


class Site(NamedTuple):
    kind: Kind
    name: str
    """Such as "hardswish at 3"."""
    line: Line
    is_differentiated: bool = False
    """For an order. The gradient may then also be spread over equal elements, which no share does."""
    number: int = 0
    """Among the sites of its side that are otherwise the same."""


Share = torch.Tensor | float | None


@dataclass
class Choices:
    """For one capture of one side."""

    shares: Mapping[Site, float] = field(default_factory=dict)
    free: Container[Site] | None = ()
    """The sites whose shares are symbolic. None stands for all."""
    is_uniform: bool = False
    """Whether a free site has one share, and not one for each element."""
    buffers: dict[Site, Buffer] = field(default_factory=dict)
    """Of the free sites that were met."""
    met: dict[Site, None] = field(default_factory=dict)
    has_kinks: bool = False
    """Those are met as sites only once they are varied."""
    _counts: Counter[Site] = field(default_factory=Counter)

    @property
    def is_varied(self) -> bool:
        return self.free != () or bool(self.shares)

    def share(self, kind: Kind, name: str, shape: Sequence[int], is_differentiated: bool = False) -> Share:
        """Of the next site. `shape` is that of the shares for each element."""
        first = Site(kind, name, user_line(), is_differentiated)
        site = first._replace(number=self._counts[first])
        self._counts[first] += 1
        self.met[first] = None
        if self.free is not None and site not in self.free:
            return self.shares.get(site)
        dtype = torch.int64 if kind is Kind.ORDER and not self.is_uniform else torch.float32
        shape = () if self.is_uniform else tuple(shape)
        with unrecorded():
            if site not in self.buffers:
                self.buffers[site] = Buffer(dtype, shape, row_major(shape), site.line)
            if self.buffers[site].shape != shape:
                raise Undecided(f"{name} has another shape on another path of the host's code")
            return self.buffers[site].stand_in()

    @contextmanager
    def activated(self) -> Iterator[None]:
        """For one run of the side, which meets its sites from the start."""
        self._counts.clear()
        token = _ACTIVE.set(self)
        try:
            yield
        finally:
            _ACTIVE.reset(token)


_ACTIVE: ContextVar[Choices | None] = ContextVar("choices", default=None)


def current() -> Choices:
    return _ACTIVE.get() or Choices()
