"""Random programs in PTX, each against a rewritten copy in which one line is mutated."""

import random
from dataclasses import dataclass, replace
from pathlib import Path

import kerneq

_INPUTS = 8
_BINARY = ("add", "sub", "mul", "max", "min")
_UNARY = ("neg", "abs", "tanh.approx", "sin.approx")
_CONSTANTS = ("0f3F000000", "0f40000000", "0f40400000", "0f3E800000", "0fBFC00000")


@dataclass(frozen=True)
class Statement:
    result: str
    opcode: str
    operands: tuple[str, ...]

    def __str__(self) -> str:
        if self.opcode == "ld":
            return f"ld.global.f32 {self.result}, [%x + {4 * int(self.operands[0])}];"
        return f"{self.opcode}.f32 {self.result}, {', '.join(self.operands)};"


def _program(rng: random.Random) -> list[Statement]:
    """Every value leads to the last."""
    program = [Statement(f"%f{i}", "ld", (str(i),)) for i in range(_INPUTS)]
    unused = [each.result for each in program]
    length = rng.randint(20, 60)
    while len(program) < length or len(unused) > 1:
        opcode = rng.choice(
            _BINARY[:3] if len(program) >= length else (*_BINARY, *_BINARY[:3], *_UNARY, "fma.rn", "fma.rn")
        )
        operands = [unused.pop(rng.randrange(len(unused)))]
        for _ in range(0 if opcode in _UNARY else 2 if opcode == "fma.rn" else 1):
            if unused and (len(program) >= length or rng.random() < 0.3):
                operands.append(unused.pop())
            else:
                operands.append(rng.choice(_CONSTANTS) if rng.random() < 0.25 else rng.choice(program).result)
        program.append(Statement(f"%f{len(program)}", opcode, tuple(operands)))
        unused.append(program[-1].result)
    return program


def _rewritten(program: list[Statement], rng: random.Random) -> list[Statement]:
    """The same function through other intermediate values: unfused, reassociated and distributed."""
    made = {each.result: each for each in program}
    copy = []
    for each in program:
        inner, spare = made.get(each.operands[0]), f"%f{1000 + int(each.result[2:])}"
        if each.opcode == "fma.rn" and rng.random() < 0.5:
            copy += [
                Statement(spare, "mul", each.operands[:2]),
                Statement(each.result, "add", (spare, each.operands[2])),
            ]
        elif inner and inner.opcode == each.opcode and each.opcode in ("add", "mul", "max", "min"):
            copy.append(Statement(spare, each.opcode, (inner.operands[1], each.operands[1])))
            copy.append(Statement(each.result, each.opcode, (inner.operands[0], spare)))
        elif inner and (inner.opcode, each.opcode) == ("add", "mul"):
            copy.append(Statement(spare, "mul", (inner.operands[0], each.operands[1])))
            copy.append(Statement(each.result, "fma.rn", (inner.operands[1], each.operands[1], spare)))
        else:
            copy.append(each)
    return copy


def _mutated(program: list[Statement], position: int, rng: random.Random) -> Statement:
    statement = program[position]
    if statement.opcode == "ld":
        return replace(statement, operands=(str((int(statement.operands[0]) + rng.randint(1, _INPUTS - 1)) % _INPUTS),))
    family = _BINARY if statement.opcode in _BINARY else _UNARY
    if statement.opcode in family and rng.random() < 0.5:
        return replace(statement, opcode=rng.choice([each for each in family if each != statement.opcode]))
    operands = list(statement.operands)
    which = rng.randrange(len(operands))
    operands[which] = rng.choice(_CONSTANTS) if operands[which] in _CONSTANTS else rng.choice(program[:position]).result
    return replace(statement, operands=tuple(operands))


_HEAD = """.version 8.0
.target sm_80
.address_size 64
.visible .entry program(.param .u64 x, .param .u64 y) {
.reg .u64 %x, %y; .reg .f32 %f<2000>;
ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
"""


def rank_of_mutation(folder: Path, seed: int) -> int | None:
    """From 0, and 99 if the line is not blamed at all. None if the mutant is not refuted."""
    rng = random.Random(seed)
    reference = _program(rng)
    candidate = _rewritten(reference, rng)
    position = rng.randrange(len(candidate))
    candidate[position] = _mutated(candidate, position, rng)
    text = f'[tensors]\nx = {{ type = "f32", shape = [{_INPUTS}], role = "in" }}\n'
    text += 'y = { type = "f32", shape = [1], role = "out" }\n'
    for side, program in (("reference", reference), ("candidate", candidate)):
        body = "".join(f"{each}\n" for each in program)
        (folder / f"{side}.ptx").write_text(f"{_HEAD}{body}st.global.f32 [%y], {program[-1].result};\nret;\n}}\n")
        text += f'[[{side}]]\nsource = "{side}.ptx"\nkernel = "program"\ngrid = [1]\nblock = [1]\nargs = ["x", "y"]\n'
    (folder / "blame.toml").write_text(text)
    report = kerneq.check_file(folder / "blame.toml", blame=True, timeout=2)
    if report.verdict != "inequivalent":
        return None
    lines, mutated = [line.number for line in report.blame], _HEAD.count("\n") + position + 1
    return lines.index(mutated) if mutated in lines else 99
