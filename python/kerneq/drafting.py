"""Drafts a check file from the signatures of the kernels in a source."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from .errors import InputError

_TYPES = {
    "f64": "double double2",
    "f32": "float float2 float4",
    "f16": "half __half half2 __half2",
    "bf16": "nv_bfloat16 __nv_bfloat16 nv_bfloat162 __nv_bfloat162",
    "e4m3": "__nv_fp8_e4m3",
    "e5m2": "__nv_fp8_e5m2",
    "i64": "int64_t long ptrdiff_t",
    "i32": "int32_t int int2 int4",
    "i16": "int16_t short",
    "i8": "int8_t char",
    "u64": "uint64_t size_t",
    "u32": "uint32_t uint uint2 uint4 unsigned",
    "u16": "uint16_t",
    "u8": "uint8_t",
    "bool": "bool",
}
_NOISE = re.compile(r'//[^\n]*|/\*.*?\*/|^[ \t]*#(?:[^\n]*\\\n)*[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL | re.MULTILINE)
_ATTRIBUTE = re.compile(
    r"__(?:launch_bounds|cluster_dims|maxnreg|attribute)__\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
)
_KERNEL = re.compile(
    r"(?:template\s*<([^{};]*?)>\s*)?[\w\s]*?__global__[\w\s]*?(\w+)\s*\(((?:[^()]|\([^()]*\))*)\)\s*\{"
)
_PREFACE = "A draft from the signatures alone: correct the shapes, the roles, the grids and the blocks."
_QUALIFIERS = {"const", "volatile", "__restrict__", "__restrict", "__grid_constant__", "std", "struct", "signed"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str | None
    """Of the check file; None if it is not known."""
    is_pointer: bool
    is_const: bool


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: list[Parameter]


def _split(text: str) -> list[str]:
    return [part for part in re.findall(r"(?:[^,<(]|<[^>]*>|\([^)]*\))+", text) if part.strip() not in ("", "void")]


def _parameter(text: str, position: int, aliases: dict[str, str]) -> Parameter:
    # The arguments of a template are not the parameter's type.
    declarator = re.sub(r"<.*>", " ", text.partition("=")[0], flags=re.DOTALL)
    words = [word for word in re.findall(r"[A-Za-z_]\w*", declarator.partition("[")[0]) if word not in _QUALIFIERS]
    words = [part for word in words for part in aliases.get(word, word).split()]
    known = {spelling: name for name, spellings in _TYPES.items() for spelling in spellings.split()}
    name = words.pop() if len(words) > 1 and words[-1] not in known else f"argument{position}"
    found = next(
        (known[word] for word in words if word in known and word != "unsigned"), known.get(words[0]) if words else None
    )
    if found and "unsigned" in words:
        found = found.replace("i", "u")
    is_const = "const" in re.findall(r"\w+", declarator.partition("*")[0])
    return Parameter(name, found, "*" in declarator or "[" in declarator, is_const)


def _in_cuda(text: str) -> list[Signature]:
    code = _ATTRIBUTE.sub("", _NOISE.sub(" ", text))
    aliases = {new: old for old, new in re.findall(r"typedef\s+([\w ]+?)\s+(\w+)\s*;", code)}
    aliases |= dict(re.findall(r"using\s+(\w+)\s*=\s*([\w ]+?)\s*;", code))
    aliases |= dict(re.findall(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+([A-Za-z_][\w ]*?)[ \t]*$", text, re.MULTILINE))
    unknowns = set(re.findall(r"\w+(?=\s*[,=]|\s*$)", ",".join(re.findall(r"template\s*<([^{};<>]*)>", code))))
    unknowns = {word for word in unknowns if word.isidentifier()} - {
        "true",
        "false",
        *" ".join(_TYPES.values()).split(),
    }
    found = []
    for match in _KERNEL.finditer(code):
        template, name, parameters = match.groups()
        own = dict(aliases)
        if template is not None:
            holes = [re.findall(r"\w+", hole.partition("=")[0]) for hole in _split(template)]
            guesses = [
                "float" if hole[0] in ("class", "typename") else "false" if hole[0] == "bool" else "256"
                for hole in holes
            ]
            uses = re.findall(rf"\b{name}\s*<([^<>;]+)>\s*(?:\(|<<<)", code)
            # A use inside another template names no kernel yet.
            made = next((use for use in uses if unknowns.isdisjoint(re.findall(r"\w+", use))), None)
            arguments = [part.strip() for part in made.split(",")] if made else guesses
            own |= {
                hole[-1]: argument
                for hole, argument in zip(holes, arguments, strict=False)
                if hole[0] in ("class", "typename")
            }
            name = f"{name}<{', '.join(arguments)}>"
        found.append(Signature(name, [_parameter(each, i, own) for i, each in enumerate(_split(parameters))]))
    return found


def _in_ptx(text: str) -> list[Signature]:
    """PTX does not say what a parameter is for, so each of 64 bits is taken for a pointer, and the last is written."""
    found = []
    for name, listed in re.findall(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?", _NOISE.sub(" ", text)):
        kinds = [("struct", "") if "[" in each else re.findall(r"\.([bsuf])(\d+)", each)[0] for each in _split(listed)]
        pointers = [i for i, (kind, bits) in enumerate(kinds) if bits == "64" and kind != "f"]
        types = [
            None if i in pointers or not bits else ("f" if kind == "f" else "i") + bits
            for i, (kind, bits) in enumerate(kinds)
        ]
        found.append(
            Signature(
                name,
                [
                    Parameter(f"argument{i}", each, i in pointers, i not in pointers[-1:])
                    for i, each in enumerate(types)
                ],
            )
        )
    return found


def _sides(source: Path, found: list[Signature], reference: str | None, candidate: str | None) -> dict[str, Signature]:
    def named(name: str) -> Signature:
        for each in found:
            if name in (each.name, each.name.partition("<")[0]):
                return each
        raise InputError(f'{source}: there is no kernel "{name}", but {", ".join(each.name for each in found)}')

    plain = sorted(found, key=lambda each: not re.search("ref|naive|base|simple|plain", each.name, re.IGNORECASE))
    first = (
        named(reference)
        if reference
        else next((each for each in plain if not candidate or each is not named(candidate)), None)
    )
    second = named(candidate) if candidate else next((each for each in found if each is not first), None)
    if first is None or second is None:
        return {"candidate": first or second or found[0]}
    return {"reference": first, "candidate": second}


def _inline(**entries: object) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(entries)
    return table


class _Draft:
    def __init__(self) -> None:
        self.tables: dict[str, dict[str, Any]] = {"shape": {}, "tensors": {}, "scalars": {}}

    def argument(self, parameter: Parameter) -> str | InlineTable:
        name = parameter.name + "_" * (parameter.name in ("null", "min", "max", "cdiv", "SIZE"))
        entry: InlineTable | int
        if parameter.is_pointer:
            role = "in" if parameter.is_const else "out"
            table, entry = "tensors", _inline(type=parameter.type or "f32", shape=["SIZE"], role=role)
            if parameter.type is None:
                entry.comment("the type is a guess")
        elif parameter.type is None:
            return _inline(struct=[{"i32": 0}])
        elif parameter.type[0] in "iu" or parameter.type == "bool":
            table, entry = "shape", 0 if parameter.type == "bool" else 100
        else:
            table, entry = "scalars", _inline(type=parameter.type)
        while any(name in entries for other, entries in self.tables.items() if other != table):
            name += "_"
        self.tables[table].setdefault(name, entry)
        return name


def draft(source: Path, folder: Path, reference: str | None = None, candidate: str | None = None) -> str:
    """For a check file in that folder."""
    if source.suffix.lower() not in (".cu", ".ptx"):
        raise InputError(f"{source}: it is not a .cu or .ptx file")
    try:
        text = source.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror}") from None
    found = _in_ptx(text) if source.suffix.lower() == ".ptx" else _in_cuda(text)
    if not found:
        raise InputError(f"{source}: no kernel is defined in it, other than through a macro or a header")
    sides = _sides(source, found, reference, candidate)
    first = next(iter(sides.values())).parameters
    file, launches = _Draft(), {}
    path = os.path.relpath(source.parent.resolve() / source.name, folder.resolve())
    for side, signature in sides.items():
        parameters = signature.parameters
        # Kernels that take the same things under other names are given the same.
        if [(p.is_pointer, p.type) for p in parameters] == [(p.is_pointer, p.type) for p in first] and {
            p.name for p in parameters
        } != {p.name for p in first}:
            parameters = first
        args = tomlkit.array()
        args.extend(map(file.argument, parameters))
        launch = {"source": path, "kernel": signature.name, "grid": ["cdiv(SIZE, 256)"], "block": [256], "args": args}
        launches[side] = [launch]
    counts = [name for name, value in file.tables["shape"].items() if value]
    file.tables["shape"].setdefault("SIZE", " * ".join(counts[:2]) or 256)
    document = tomlkit.document()
    document.add(tomlkit.comment(_PREFACE))
    document.update({title: entries for title, entries in file.tables.items() if entries} | launches)
    return tomlkit.dumps(document)
