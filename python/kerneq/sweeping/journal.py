"""Results on disk: a line for each point, appended whole or not at all.

On a cluster each task appends to a part of its own, since appending from several machines is not atomic. Parts are
merged in under a lock, and removed only once they are.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import DiskFull, locked, write_failure, write_whole
from .space import Point, key_of

FORMAT = 1
Line = dict[str, Any]


def _encoded(line: Line) -> str:
    return json.dumps(line, separators=(",", ":")) + "\n"


def _parsed(file: Path) -> Iterator[tuple[str, Line | None]]:
    """Each row, with None for one that is torn or damaged."""
    try:
        stream = file.open(encoding="utf-8", errors="replace", newline="\n")
    except FileNotFoundError:
        return
    with stream:
        for number, row in enumerate(stream, 1):
            try:
                line = json.loads(row)
                is_whole = isinstance(line["point"], dict) and "verdict" in line and line["format"] >= 1
            except (ValueError, KeyError, TypeError):
                is_whole = False
            if is_whole and line["format"] > FORMAT:
                raise InputError(f"{file}:{number}: this result is from a later kerneq than this one")
            yield row, line if is_whole else None


class Appender:
    """Only one process at a time may have one for a file, which must end with a whole line."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._synced = time.monotonic()

    def append(self, lines: Iterable[Line], must_last: bool = False) -> None:
        data = "".join(map(_encoded, lines)).encode()
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab", buffering=0) as stream:
                end = stream.tell()
                try:
                    while data:
                        data = data[stream.write(data) :]
                    if must_last or time.monotonic() > self._synced + 1:
                        os.fsync(stream.fileno())
                        self._synced = time.monotonic()
                except OSError:
                    stream.truncate(end)
                    raise
        except OSError as error:
            raise write_failure(self._file, error) from None


class Journal:
    def __init__(self, folder: Path, name: str, digest: str, cache: Path) -> None:
        """Lines with another digest are of other sources."""
        self._folder, self._digest = folder, digest
        self.file = folder / f"{name}.jsonl"
        self.parts = folder / "parts" / name
        self._spare = cache / "rescued" / f"{hashlib.sha256(bytes(self.file.resolve())).hexdigest()[:24]}.jsonl"
        self._appender = Appender(self.file)
        self.results: dict[str, Line] = {}
        self.outdated: set[str] = set()
        """The points for which `read` found a result of other sources."""

    def stamped(self, point: Point, result: Line) -> Line:
        return {"format": FORMAT, "point": point, **result, "sources": self._digest}

    def read(self) -> None:
        """Changes nothing, so it may run beside writers. The parts come first, since they move into the file."""
        files = [*sorted(self.parts.glob("*.jsonl")), self._spare, self.file]
        self.results, self.outdated = {}, set()
        for line in (line for file in files for _, line in _parsed(file) if line):
            if line.get("sources") == self._digest:
                self.results[key_of(line["point"])] = line
            else:
                self.outdated.add(key_of(line["point"]))

    def tidy(
        self, parts: Iterable[Path] = (), retry_unknown: bool = False, is_current: Callable[[], bool] = lambda: True
    ) -> None:
        """Leaves the file with one whole line for each point. What is outdated moves to `superseded.jsonl`.

        Nothing may be writing to those parts, which are merged in and removed. `is_current` is asked under the lock,
        and says whether the folder is still for these sources.
        """
        with locked(self._folder / ".lock"):
            if not is_current():
                return
            self.results, outdated, fresh, is_clean = {}, [], [], True
            merged = [part for part in (self._spare, *parts) if part.exists()]
            for file in (self.file, *merged):
                for row, line in _parsed(file):
                    is_good = line is not None and self._admit(line, retry_unknown)
                    if file is self.file:
                        is_clean &= is_good and row.endswith("\n")
                    elif line is not None and is_good:
                        fresh.append(line)
                    if line is not None and line != self.results.get(key_of(line["point"])):
                        outdated.append(line)
            if outdated:
                kept = [line for _, line in _parsed(self._folder / "superseded.jsonl") if line]
                write_whole(self._folder / "superseded.jsonl", "".join(map(_encoded, [*kept, *outdated])))
            if not is_clean:
                write_whole(self.file, "".join(map(_encoded, self.results.values())))
            elif fresh:
                self._appender.append(fresh, must_last=True)
            for part in merged:
                part.unlink(missing_ok=True)

    def _admit(self, line: Line, retry_unknown: bool) -> bool:
        if line.get("sources") != self._digest or (retry_unknown and line["verdict"] == "unknown"):
            return False
        return self.results.setdefault(key_of(line["point"]), line) is line

    def add(self, point: Point, result: Line) -> None:
        """A result that the disk has no room for goes to the cache's, from which the next run takes it."""
        line = self.stamped(point, result)
        try:
            self._appender.append([line])
        except DiskFull:
            with suppress(InputError):
                Appender(self._spare).append([line], must_last=True)
            raise
        self.results[key_of(point)] = line
