"""A kernel of kerneq's own making, as a list of PTX instructions. It becomes text only when it is saved."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from .errors import Line

KERNEL = "pytorch"

_MODEL_MARK = "// a model made by kerneq"
"""ptxas is not asked about PTX that starts with this line."""


class Operand(NamedTuple):
    form: Literal["register", "integer", "f32", "f64", "memory", "parameter", "ctaid", "tid", "back"]
    number: int = 0
    """Of a float, its bits; of memory, the register with the address; of `back`, how many instructions to jump."""


class Instruction(NamedTuple):
    opcode: str
    """With its modifiers. `call.NAME` calls a function of the maths library, and its first operand is the result."""
    operands: tuple[Operand, ...]
    guard: int | None
    line: int
    """A position in `Listing.lines`."""


@dataclass(frozen=True)
class Listing:
    pointers: int
    """Its parameters."""
    registers: tuple[str, ...]
    """The PTX type of each."""
    code: tuple[Instruction, ...]
    lines: tuple[Line, ...]

    def text(self) -> str:
        files = {file: number for number, file in enumerate(dict.fromkeys(line.file for line in self.lines), 1)}
        head = [_MODEL_MARK, ".version 8.0", ".target sm_90", ".address_size 64"]
        head += [f".file {number} {_quoted(file)}" for file, number in files.items()]
        head += dict.fromkeys(self._prototype(each) for each in self.code if each.opcode.startswith("call."))
        parameters = ", ".join(f".param .u64 pointer{position}" for position in range(self.pointers))
        body = [f".reg .{kind} %r{number};" for number, kind in enumerate(self.registers)]
        targets = {at - each.operands[0].number for at, each in enumerate(self.code) if each.opcode == "bra"}
        for at, each in enumerate(self.code):
            if at in targets:
                body.append(f"loop{at}:")
            if at == 0 or each.line != self.code[at - 1].line:
                body.append(f".loc {files[self.lines[each.line].file]} {self.lines[each.line].number} 0")
            body.append(_statement(each, at))
        return "\n".join([*head, f".visible .entry {KERNEL}({parameters})", "{", *(f"  {row}" for row in body), "}\n"])

    def _prototype(self, call: Instruction) -> str:
        result, *arguments = (f".reg .{self.registers[each.number]} x{i}" for i, each in enumerate(call.operands))
        return f".extern .func ({result}) {call.opcode.removeprefix('call.')}({', '.join(arguments)});"


_SPELLINGS = {
    "register": "%r{}",
    "integer": "{}",
    "f32": "0f{:08x}",
    "f64": "0d{:016x}",
    "memory": "[%r{}]",
    "parameter": "[pointer{}]",
    "ctaid": "%ctaid.x",
    "tid": "%tid.x",
    "back": "loop{}",
}


def _statement(instruction: Instruction, position: int) -> str:
    opcode, operands, guard, _ = instruction
    words = [_SPELLINGS[form].format(position - number if form == "back" else number) for form, number in operands]
    if opcode.startswith("call."):
        opcode, words = "call.uni", [f"({words[0]})", opcode.removeprefix("call."), f"({', '.join(words[1:])})"]
    return ("" if guard is None else f"@%r{guard} ") + f"{opcode} {', '.join(words)}".rstrip() + ";"


def _quoted(file: str) -> str:
    return '"' + file.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"'
