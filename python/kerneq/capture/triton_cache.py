"""Keeps compiled Triton kernels on disk, and compiles those that are missing under the check's limits.

A kernel is one ZIP file, which appears whole or not at all, and whose checksums show damage. The cache only saves time:
whatever goes wrong with it, the kernel is compiled.
"""

import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from ..internals import Files
from ..limits import run_apart


def compiled(folder: Path, key: str, compile: Callable[[], Files]) -> Files:
    entry = folder / f"{key}.zip"
    with suppress(OSError, EOFError, BadZipFile, zlib.error):
        return _load(entry)
    files = run_apart(compile)
    with suppress(OSError):
        _store(entry, files)
    return files


def _load(entry: Path) -> Files:
    with ZipFile(entry) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with suppress(OSError):
        os.utime(entry)  # The cache drops what has gone unused the longest.
    return files


def _store(entry: Path, files: Files) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as drafts:
        draft = Path(drafts, entry.name)
        with ZipFile(draft, "w", ZIP_DEFLATED) as archive:
            for name, contents in files.items():
                archive.writestr(name, contents)
        draft.replace(entry)
