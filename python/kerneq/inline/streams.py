"""Keeps an extension's work in one line, since the steps of a recording run one after another.

An extension may use any streams, so long as events, the legacy stream or the host's waiting order each piece of work
after the one before. PyTorch's operations and Triton's launches are in the legacy stream.
"""

from collections.abc import Iterator, Sized
from contextlib import contextmanager

from .._native import LEGACY_STREAM, Order, Work
from ..errors import Undecided


class Streams:
    def __init__(self) -> None:
        self.order = Order()
        self._last: tuple[Work, str] | None = None
        self._steps_seen = 0
        self._is_in_call = False

    def begin(self) -> None:
        """Comes before each call of the user's code."""
        self._last, self._steps_seen, self._is_in_call = None, 0, True

    @contextmanager
    def among(self, steps: Sized) -> Iterator[None]:
        """Goes around each request. The steps that are recorded between requests are not the extension's own."""
        if len(steps) != self._steps_seen:
            self.enqueue(LEGACY_STREAM, "the work in PyTorch's stream")
        try:
            yield
        finally:
            self._steps_seen = len(steps)

    def enqueue(self, stream: int, name: str) -> None:
        if stream != LEGACY_STREAM and not self._is_in_call:
            raise Undecided(f"{name} in a stream of its own is modelled only in a function of load_inline's module")
        work = self.order.enqueue(stream)
        if self._last is not None and not self._last[0].precedes(work):
            raise Undecided(
                f"{name} may run at the same time as {self._last[1]}, in another stream, "
                "which is not modelled in load_inline"
            )
        self._last = work, name

    def is_idle(self) -> bool:
        return self._last is None or self.order.is_finished(self._last[0])

    def end(self) -> None:
        self._is_in_call = False
        if self._last is not None and not self.order.is_awaited(self._last[0]):
            raise Undecided(
                f"a function of load_inline returns while {self._last[1]} may still run in a stream of its own, "
                "which is not modelled"
            )
