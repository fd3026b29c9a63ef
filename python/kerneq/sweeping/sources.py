"""The files that a result depends on, so that a sweep can tell when to do it again."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_INCLUDE = re.compile(
    r'(?:#\s*include|__has_include\s*\()\s*["<]([^">\n]+)[">]|#\s*define\s+\w+\s+"([^"\n]+\.c?u?h\w*)"'
)
_IMPORT = re.compile(r"^\s*(?:from\s+\.*([\w.]*)\s+import\s+\(?([\w\s,]*)|import\s+([\w., ]+))", re.MULTILINE)
_NAMED_SOURCE = re.compile(r"""["']([^"'\n]+\.(?:cu|ptx|toml))["']""")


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


def digest(files: Iterable[Path], folders: Sequence[Path], settings: object) -> str:
    """Of the files, and of the headers and modules that they name beside them or in those folders."""
    contents: dict[Path, bytes] = {}
    pending = [*files, *folders]
    while pending:
        file = pending.pop().resolve()
        if file in contents or not file.is_file():
            continue
        contents[file] = file.read_bytes()
        names = _named_in(file, contents[file].decode(errors="replace"))
        pending += [folder / name for name in names for folder in (file.parent, *folders) if len(name) < 200]
    parts = sorted(hashlib.sha256(file.name.encode() + data).hexdigest() for file, data in contents.items())
    return hashlib.sha256(repr([parts, settings]).encode()).hexdigest()[:32]
