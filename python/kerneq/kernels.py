"""Explicit launches of CUDA and PTX kernels, from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from .capture.arguments import pointer, scalar
from .capture.machine import chosen_device
from .capture.recording import active
from .errors import user_line
from .internals import unrecorded
from .program import Argument, Step

Extents = int | Sequence[int]


class Kernel:
    """A kernel in a `.cu` or `.ptx` file, for a side to launch: `kernel[grid, block](x, out, n)`.

    A third entry is the dynamic shared memory in bytes. The keywords are those of a launch in a check file, and `arch`
    is by default the device's.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        name: str,
        *,
        arch: str | None = None,
        defines: Mapping[str, int] | None = None,
        flags: Sequence[str] = (),
        externs: Mapping[str, str] | None = None,
    ) -> None:
        self.source = Path(source).absolute()
        self.name = name
        self._settings = {"arch": arch, "defines": defines, "flags": flags, "externs": externs}

    def __getitem__(self, launch: tuple[Extents, Extents] | tuple[Extents, Extents, int]) -> Callable[..., None]:
        if not isinstance(launch, tuple) or len(launch) not in (2, 3):
            raise TypeError("a launch is kernel[grid, block] or kernel[grid, block, shared]")
        grid, block = (tuple(each) if isinstance(each, Sequence) else (each,) for each in launch[:2])

        def run(*args: Any) -> None:
            recording, device = active(), chosen_device()
            settings = self._settings | {"arch": self._settings["arch"] or f"sm_{device.capability}"}
            with unrecorded(), recording.noting_doubts():
                arguments = tuple(map(_argument, args))
                shared = {"shared": launch[2]} if len(launch) == 3 else {}
                recording.emit([Step(self.source, self.name, grid, block, arguments, user_line(), settings | shared)])

        return run


def _argument(value: Any) -> Argument:
    if value is None or isinstance(value, torch.Tensor):
        return pointer(value)
    return value if isinstance(value, float) else scalar(value)
