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
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_ARCH_FLAG = re.compile(r"--?(arch|gpu-architecture|gencode|generate-code|optf|options-file)\b")
_TOOLKIT_MACRO = re.compile(r"_|NDEBUG$|(CCCL|CUB|CUDA|LIBCUDACXX|THRUST)_")


def is_compiled(launch: _native.Launch) -> bool:
    return launch.source.suffix.lower() == ".cu"


def fixes_arch(launch: _native.Launch) -> bool:
    return any(map(_ARCH_FLAG.match, launch.flags))


def _code(launch: _native.Launch, folder: Path) -> dict[Path, str]:
    """Of its source and the headers near it, with the lines kept and the comments gone."""
    files = Sources([launch.source], include_folders(launch.flags, folder), None).files
    return {
        file: _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), file.read_text(errors="replace"))
        for file in files
    }


def takes_macro(launch: _native.Launch, name: str, folder: Path) -> bool:
    texts = [*_code(launch, folder).values(), *launch.flags] if is_compiled(launch) else []
    return any(_TOOLKIT_MACRO.match(name) or re.search(rf"\b{re.escape(name)}\b", text) for text in texts)


def takes_type_macro(launch: _native.Launch, name: str, folder: Path) -> bool:
    """Defining the name of a template's parameter would break the template, and CUDA's headers use single letters."""
    if not is_compiled(launch) or len(name) == 1:
        return False
    code = "\n".join(_code(launch, folder).values())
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


def refuse_own_definitions(launch: _native.Launch, macro: str, folder: Path) -> None:
    """A source that defines a swept macro itself would be the same at every point."""
    name = re.escape(macro)
    directives = rf"^[ \t]*#\s*(?:(define|undef|ifdef|ifndef)\s+{name}\b|(?:el)?if\b.*\bdefined[\s(]+{name}\b)"
    for file, code in _code(launch, folder).items():
        is_guarded = False
        for found in re.finditer(directives, code, re.MULTILINE):
            if found[1] != "define":
                is_guarded = found[1] != "undef"
            elif not is_guarded:
                raise _redefinition(f"{file}:{1 + code.count(chr(10), 0, found.start())}", macro)


def refuse_redefinitions(warnings: Iterable[str], macros: Iterable[str]) -> None:
    """The compiler sees those in headers that are far away, or behind a test that does not guard them."""
    for macro in macros:
        for warning in warnings:
            if found := re.search(rf"""^(.*?): warning: ["']{macro}["'] (macro )?redefined""", warning, re.MULTILINE):
                raise _redefinition(found[1], macro)
