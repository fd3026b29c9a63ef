"""Writing that survives being stopped, and locks."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


class DiskFull(InputError):
    """Nothing that was written is lost."""


def write_failure(file: Path, error: OSError) -> InputError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFull(f"{file}: {error.strerror}; no finished result is lost, so make room and run this again")
    return InputError(f"{file}: cannot be written: {error.strerror}")


def write_whole(file: Path, text: str) -> None:
    """The file is as it was, or as it should be, whenever this is stopped."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        if draft.is_file():
            draft.unlink()
        raise write_failure(file, error) from None


@contextmanager
def locked(file: Path, busy: str | None = None) -> Iterator[None]:
    """Waits, unless there is a message for finding it busy. A lock ends with its process, and no child inherits it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open("a")
    except OSError as error:
        raise write_failure(file, error) from None
    with stream:
        try:
            fcntl.lockf(stream, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except OSError as error:
            raise InputError(busy if error.errno in (errno.EACCES, errno.EAGAIN) else f"{file}: {error}") from None
        yield
