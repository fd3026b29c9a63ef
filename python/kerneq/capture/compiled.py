"""Records what `torch.compile` generates, and notes whatever it leaves uncompiled."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import torch

from ..errors import Line, user_line
from ..internals import forget_compiled, unrecorded
from ..program import Place, map_tensors, place_of
from .cuda import GPU
from .recording import Recording, active, adopted, current
from .tuning import TUNING, Rounds, Tuning, Unlaunchable


class _Kept:
    """Dynamo's cache. It serves the next recording of the same side, if a first compilation would give the same."""

    side: Tuning | None = None
    is_reusable = False


def forget() -> None:
    """At the end of a check, since code that was compiled for stand-ins is of no use elsewhere."""
    if _Kept.side is not None:
        _Kept.side = None
        forget_compiled()


@cache
def _spare_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="kerneq-")


class CompilerRecorder:
    def __init__(self, cache: Path) -> None:
        self._cache = cache

    def folder(self) -> Path:
        with suppress(OSError):
            (folder := self._cache / "inductor").mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
        return Path(_spare_folder().name)

    def called(self, by_pytorch: bool) -> None:
        recording, side = active(), TUNING.get()
        if not recording.has_met_compiler:
            recording.has_met_compiler = True
            if _Kept.side is not side or not _Kept.is_reusable:
                forget_compiled()
            _Kept.side, _Kept.is_reusable = side, True
        if recording.compiled_at is None and not by_pytorch:
            recording.compiled_at = user_line()

    @contextmanager
    def compiling(self) -> Iterator[None]:
        recording = active()
        recording.is_compiling = True
        try:
            yield
        finally:
            recording.is_compiling = False

    def is_recording(self) -> bool:
        return current() is not None

    def is_compiling(self) -> bool:
        return active().is_compiling

    def recompiled(self) -> None:
        _Kept.is_reusable = False

    def broke(self, function: Line, reason: str) -> None:
        active().interface.note_uncompiled(f"{function}: torch.compile leaves a part of this uncompiled: {reason}")

    def device_of(self, tensor: torch.Tensor) -> torch.device:
        """A test that never asks for the GPU is one of the CPU."""
        recording, place = active(), unrecorded()(place_of)(tensor)
        is_by_default = place == Place.UNNAMED and recording.interface.is_test and not recording.names_gpu
        return torch.device("cpu") if place == Place.CPU or is_by_default else GPU

    def running(self, inputs: Sequence[Any]) -> list[Any]:
        active().interface.has_compiled_code = active().has_compiled_code = True
        return [map_tensors(adopted, each) for each in inputs]

    def choose(self, subject: str, candidates: Sequence[str]) -> int:
        if len(candidates) == 1:
            return 0
        if self.is_compiling():
            _Kept.is_reusable = False
        tuning = TUNING.get()
        rounds = tuning.sites.setdefault(Rounds, Rounds("Inductor's kernels", user_line(), ()))
        assert isinstance(rounds, Rounds)
        return rounds.choose(tuning.position(rounds), subject, candidates)

    def cannot_launch(self, kernel: str, cause: Exception) -> NoReturn:
        if TUNING.get().varied is None:
            self.give_up(f"no configuration of {kernel} can run: {cause}")
        raise Unlaunchable.because(cause)

    def assume(self, note: str) -> None:
        active().interface.assume(note)

    def give_up(self, reason: str) -> NoReturn:
        active().give_up(reason)


def note_if_uncompiled(recording: Recording) -> None:
    """Whatever the cause: another backend, a stance, or a function that Dynamo skips."""
    if recording.compiled_at is not None and not recording.has_compiled_code:
        note = f"{recording.compiled_at}: this calls a compiled function, but no code of Inductor's runs"
        recording.interface.note_uncompiled(note)
