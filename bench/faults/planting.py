"""Copies the sources, and puts each fault into the copy behind a switch, so that one build serves all."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SOURCES = ("CMakeLists.txt", "cmake", "device", "host", "include")
SWITCHES = "KERNEQ_PLANTED"
HEADER = f"""#pragma once
#include <cstdlib>
#include <string>
inline bool is_planted(const std::string& name) {{
  const char* names = std::getenv("{SWITCHES}");
  return names != nullptr && ("," + std::string(names) + ",").find("," + name + ",") != std::string::npos;
}}
"""


class AnchorError(Exception):
    pass


@dataclass(frozen=True)
class Edit:
    """`anchor` is text of a file under host/, in which the spacing does not count.

    The expression between its two `@` gives way to `wrong`. If it has one `@`, the statement `wrong` goes there.
    """

    file: str
    anchor: str
    wrong: str

    def change(self, name: str, source: str) -> tuple[int, int, str]:
        """Where the text changes, and to what."""
        parts = [r"\s*".join(map(re.escape, re.findall(r"\w+|\S", part))) for part in self.anchor.split("@")]
        before, old, after = parts if len(parts) == 3 else (parts[0], "", parts[1])
        found = list(re.finditer(rf"{before}\s*({old})\s*{after}", source))
        if len(found) != 1:
            raise AnchorError(f"host/{self.file}: the anchor of {name} is there {len(found)} times: {self.anchor}")
        switch = f'is_planted("{name}")'
        new = f"({switch} ? ({self.wrong}) : ({found[0][1]}))" if old else f"if ({switch}) {{ {self.wrong} }}\n"
        return *found[0].span(1), new


def plant(root: Path, copy: Path, edits: Iterable[tuple[str, Edit]]) -> None:
    """Raises AnchorError, with every anchor that has gone. Leaves unchanged files alone, for the build's sake."""
    files = [file for name in SOURCES for file in (root / name, *(root / name).rglob("*")) if file.is_file()]
    texts = {file.relative_to(root): file.read_text() for file in files}
    changes: dict[Path, list[tuple[int, int, str]]] = {}
    errors = []
    for name, edit in edits:
        path = Path("host", edit.file)
        try:
            changes.setdefault(path, []).append(edit.change(name, texts.get(path, "")))
        except AnchorError as error:
            errors.append(str(error))
    if errors:
        raise AnchorError("\n".join(errors))

    for path, planned in changes.items():
        for start, end, new in sorted(planned, reverse=True):
            texts[path] = texts[path][:start] + new + texts[path][end:]
        texts[path] = '#include "planted.h"\n' + texts[path]
    texts[Path("host/planted.h")] = HEADER
    for old in [file for name in SOURCES for file in (copy / name).rglob("*") if file.is_file()]:
        if old.relative_to(copy) not in texts:
            old.unlink()
    for path, text in texts.items():
        target = copy / path
        if not target.exists() or target.read_text() != text:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text)
