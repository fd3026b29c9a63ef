"""The files that a result depends on, so that a sweep can tell when to do it again."""

import hashlib
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_INCLUDE = re.compile(
    r'(?:#\s*include|__has_include\s*\()\s*["<]([^">\n]+)[">]|#\s*define\s+\w+\s+"([^"\n]+\.c?u?h\w*)"'
)
_IMPORT = re.compile(r"^\s*(?:from\s+\.*([\w.]*)\s+import\s+\(?([\w\s,]*)|import\s+([\w., ]+))", re.MULTILINE)
_NAMED_SOURCE = re.compile(r"""["']([^"'\n]+\.(?:cu|cuh|ptx|toml|py))["']""")


def _named_in(file: Path, text: str) -> Iterator[str]:
    if file.suffix != ".py":
        yield from (header or macro for header, macro in _INCLUDE.findall(text))
        return
    yield from _NAMED_SOURCE.findall(text)
    for package, members, modules in _IMPORT.findall(text):
        for name in (package, *(f"{package}.{each}" for each in re.findall(r"\w+", members)), *modules.split(",")):
            parts = name.strip(". ").partition(" ")[0].split(".")
            for count in range(1, len(parts) + 1):
                yield from (
                    stem + ending for stem in ["/".join(parts[:count])] if stem for ending in (".py", "/__init__.py")
                )


def include_folders(flags: Sequence[str], folder: Path) -> list[Path]:
    """Also the files that the flags include."""
    pattern = r"(?:^|\n)(?:-I|-isystem|-include|--include-path|--system-include|--pre-include)[=\n]?([^\n]+)"
    return [folder / part for found in re.findall(pattern, "\n".join(flags)) for part in found.split(",")]


def _in_check_file(file: Path, text: str) -> tuple[list[str], list[Path]]:
    """The sources of its launches, and the folders of their flags."""
    with suppress(ValueError, TypeError, KeyError):
        tables = tomllib.loads(text)
        launches = [launch for side in ("reference", "candidate") for launch in tables.get(side, ())]
        names = [str(launch["source"]) for launch in launches]
        return names, [each for launch in launches for each in include_folders(launch.get("flags", ()), file.parent)]
    return [], []


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


class Sources:
    """Some files, and the sources, headers and modules that they name beside them or in those folders."""

    def __init__(self, files: Sequence[Path], folders: Sequence[Path], settings: object) -> None:
        self._files, self._folders, self._settings = files, folders, settings
        self._stamps: dict[Path, object] = {}
        self.digest = self._read()

    @property
    def files(self) -> list[Path]:
        return list(self._stamps)

    def have_changed(self) -> bool:
        """Since it was last asked. That is cheap enough to do after every point."""
        if all(_stamp(file) == stamp for file, stamp in self._stamps.items()):
            return False
        return self._read() != self.digest

    def _read(self) -> str:
        self._stamps, parts = {}, []
        pending = [(file, tuple(self._folders)) for file in (*self._files, *self._folders)]
        seen = set()
        while pending:
            named, folders = pending.pop()
            if not os.path.isfile(named) or (file := named.resolve(), named.parent.resolve(), folders) in seen:
                continue
            seen.add((file, named.parent.resolve(), folders))
            # Taken first, so that a change during the reading shows later.
            self._stamps.setdefault(named, _stamp(named))
            try:
                data = file.read_bytes()
            except OSError:
                continue
            parts.append(hashlib.sha256(os.fsencode(file.name) + data).hexdigest())
            text = data.decode("utf-8-sig", errors="replace")
            names, more = _in_check_file(named, text) if file.suffix == ".toml" else (_named_in(file, text), [])
            folders = tuple(dict.fromkeys([*folders, *more]))
            beside = named.parent.resolve()
            pending += [(each, folders) for each in more]
            pending += [(folder / name, folders) for name in names for folder in (beside, *folders)]
        return hashlib.sha256(repr([sorted(set(parts)), self._settings]).encode()).hexdigest()[:32]
