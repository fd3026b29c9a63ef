"""Checks a whole CUDA program, as `kerneq run` does."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from . import _native
from .options import Options, Session
from .report import Report

File = str | os.PathLike[str]


def _words(name: str, given: Iterable[object]) -> list[str]:
    if isinstance(given, str | bytes):
        raise TypeError(f"{name} is a list of words, such as {given.split()!r}")
    return [str(word) for word in given]


def run(
    sources: File | Sequence[File],
    arguments: Iterable[object] = (),
    *,
    against: Iterable[object] | None = None,
    arch: str = "",
    device: str = "",
    flags: Iterable[str] = (),
    save: File = "",
    **options: Unpack[Options],
) -> Report:
    """Builds a program, runs its `main` with no GPU, and checks every launch for every value of its float inputs.

    `sources` are CUDA, C++ and C files, or a `compile_commands.json`. `against` gives the arguments of another run,
    whose results are the reference. `flags` are for nvcc, and `save` names a check file to write.
    """
    application = _native.Application(
        sources=[Path(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)],
        arguments=_words("arguments", arguments),
        against=None if against is None else _words("against", against),
        arch=arch,
        device=device,
        flags=_words("flags", flags),
        save=os.fspath(save),
    )
    session = Session(options)
    try:
        return Report(*session.run(application))
    finally:
        session.show("")
