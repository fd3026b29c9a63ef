"""How a point changes a launch: its architecture, its macros and the types in its kernel's name."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from .. import _native
from ..errors import InputError
from .sources import Sources, include_folders

SPELLINGS = {
    "f64": ("double",),
    "f32": ("float",),
    "f16": ("__half", "half"),
    "bf16": ("__nv_bfloat16", "nv_bfloat16"),
    "e4m3": ("__nv_fp8_e4m3",),
    "e5m2": ("__nv_fp8_e5m2",),
    "bool": ("bool",),
    "i8": ("signed char", "int8_t", "char"),
    "i16": ("short", "int16_t"),
    "i32": ("int", "int32_t"),
    "i64": ("long", "int64_t", "long long"),
    "u8": ("unsigned char", "uint8_t"),
    "u16": ("unsigned short", "uint16_t"),
    "u32": ("unsigned int", "uint32_t", "unsigned"),
    "u64": ("unsigned long", "uint64_t", "unsigned long long"),
}
"""Of each type in C++. The first is that of a demangled name."""

_TYPE_OF = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings}
_ANY_TYPE = re.compile(rf"\b({'|'.join(sorted(_TYPE_OF, key=len, reverse=True))})\b")
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ARCH_FLAG = re.compile(r"--?(arch|gpu-architecture|gencode|generate-code|optf|options-file)\b")
_HIDDEN_INCLUDE = re.compile(r"#\s*include\s+\w|^--?(optf|options-file)\b", re.MULTILINE)
_TOOLKIT_MACRO = re.compile(r"_|NDEBUG$|(CCCL|CUB|CUDA|LIBCUDACXX|THRUST)_")


def is_compiled(launch: _native.Launch) -> bool:
    return launch.source.suffix.lower() == ".cu"


def fixes_arch(launch: _native.Launch) -> bool:
    return any(map(_ARCH_FLAG.match, launch.flags))


def _code(file: Path) -> str:
    """With its lines kept and its comments gone."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    return _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)


def _all_code(launch: _native.Launch, folder: Path) -> str:
    return "\n".join(map(_code, Sources([launch.source], include_folders(launch.flags, folder), None).files))


def may_take_macro(launch: _native.Launch, name: str, folder: Path) -> bool:
    if not is_compiled(launch):
        return False
    code = "\n".join([_all_code(launch, folder), *launch.flags])
    return bool(
        _TOOLKIT_MACRO.match(name) or _HIDDEN_INCLUDE.search(code) or re.search(rf"\b{re.escape(name)}\b", code)
    )


def takes_type_macro(launch: _native.Launch, name: str, folder: Path) -> bool:
    """Defining the name of a template's parameter would break the template, and CUDA's headers use single letters."""
    if not is_compiled(launch) or len(name) == 1:
        return False
    code = _all_code(launch, folder)
    return bool(re.search(rf"\b{name}\b", code)) and not re.search(rf"\b(typename|class)\s+{name}\b", code)


def define(launch: _native.Launch, macro: str, text: object) -> None:
    launch.defines = {key: number for key, number in launch.defines.items() if key != macro}
    launch.flags = [*(flag for flag in launch.flags if flag.partition("=")[0] != f"-D{macro}"), f"-D{macro}={text}"]


def retyped(name: str, types: Mapping[str, str]) -> str:
    """A kernel's name with those types replaced, all at once, in its template arguments and its pointer parameters."""

    def replacement(found: re.Match[str]) -> str:
        before, old = name[: found.start()], _TYPE_OF[found[0]]
        is_argument = before.count("<") > before.count(">") and not before.endswith("(")
        is_pointee = re.match(r"\s*(const\s*)?\*", name[found.end() :])
        return SPELLINGS[types[old]][0] if types.get(old, old) != old and (is_argument or is_pointee) else found[0]

    return _ANY_TYPE.sub(replacement, name)


def _redefinition(place: str, macro: str) -> InputError:
    return InputError(f"{place}: {macro} is defined again here, so it cannot be swept; put #ifndef around it")


def refuse_own_definition(launch: _native.Launch, macro: str) -> None:
    """A source that always defines a swept macro before it uses it would be the same at every point."""
    depth = 0
    for number, line in enumerate(_code(launch.source).split("\n") if launch.source.is_file() else (), 1):
        directive, subject = found.groups() if (found := re.match(r"\s*#\s*(\w+)\s*(\w*)", line)) else ("", "")
        depth += directive.startswith("if") - (directive == "endif")
        if (directive, subject, depth) == ("define", macro, 0):
            raise _redefinition(f"{launch.source}:{number}", macro)
        if directive not in ("ifdef", "ifndef", "undef") and re.search(rf"\b{re.escape(macro)}\b", line):
            return


def refuse_redefinitions(warnings: Iterable[str], macros: Iterable[str]) -> None:
    """Only the compiler can tell of those in headers, or under a condition."""
    for macro in macros:
        for warning in warnings:
            if found := re.search(rf"""^(.*?): warning: ["']{macro}["'] (macro )?redefined""", warning, re.MULTILINE):
                raise _redefinition(found[1], macro)
