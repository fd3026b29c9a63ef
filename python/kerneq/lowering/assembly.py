"""Turns an operation's terms into a launch, with a thread for each point of its axes."""

import math
from collections.abc import Container, Sequence

from ..errors import Line, Undecided
from ..listing import Instruction, Listing, Operand
from ..program import Buffer, Pointer, Step
from . import indices
from .formats import HALVES, memory_kind, register_kind
from .geometry import block_of, without_divisions
from .kernel import Operation
from .terms import TRUE, Loops, Op, Schedule, Term, constant, schedule

_OPCODES = {Op.AND: "and.pred", Op.NOT: "not.pred", Op.QUOTIENT: "div.s64", Op.REMAINDER: "rem.s64"}


def assembled(step: Operation, written: Container[Buffer]) -> Step:
    """`written` has the buffers that any launch of the program may change."""
    step = without_divisions(step)
    block = block_of(step, written)
    grid = [-(-axis.extent // reach) for axis, reach in zip(step.axes, block, strict=True)]
    if math.prod(grid) >= 1 << 31:
        raise Undecided(f"{step.line}: a tensor of shape {[axis.extent for axis in step.axes]} is too large")
    code = _Code(step.line)
    if step.guard is not None:
        code.leave_unless(step.guard)
    code.locate(step.axes, grid, block)
    code.run(schedule(step.effects, frozenset(step.axes)))
    listing, args = code.finished()
    shape = (math.prod(grid),), (math.prod(block),)
    return Step(listing, step.kernel, *shape, args, step.line, reads=step.reads, writes=step.writes, fills=step.fills)


def _integer(number: int) -> Operand:
    return Operand("integer", number)


class _Code:
    def __init__(self, line: Line) -> None:
        self._lines = {line: 0}
        self._line = 0
        self._kinds: list[str] = []
        self._depths: dict[Operand, int] = {}
        """How many loops each register is set in."""
        self._bodies: list[list[Instruction]] = [[]]
        """Of the kernel, and of each loop that is open. A loop joins the body around it when it is closed."""
        self._known: dict[tuple[str, tuple[Operand, ...]], Operand] = {}
        self._values: dict[Term, Operand] = {}
        self._results: dict[Term, list[Operand]] = {}
        self._pointers: dict[Pointer, int] = {}

    def finished(self) -> tuple[Listing, tuple[Pointer, ...]]:
        self._emit("ret")
        listing = Listing(len(self._pointers), tuple(self._kinds), tuple(self._bodies[0]), tuple(self._lines))
        return listing, tuple(self._pointers)

    def _register(self, kind: str, depth: int) -> Operand:
        register = Operand("register", len(self._kinds))
        self._kinds.append(kind)
        self._depths[register] = depth
        return register

    def _emit(self, opcode: str, *operands: Operand, when: Operand | None = None, depth: int = -1) -> None:
        self._bodies[depth].append(Instruction(opcode, operands, None if when is None else when.number, self._line))

    def _define(self, kind: str, opcode: str, *operands: Operand) -> Operand:
        result = self._register(kind, len(self._bodies) - 1)
        self._emit(opcode, result, *operands)
        return result

    def _shared(self, kind: str, opcode: str, *operands: Operand) -> Operand:
        """For a part of an index, which is computed once, and outside each loop that does not change it."""
        if (opcode, operands) not in self._known:
            depth = max(self._depths.get(each, 0) for each in operands)
            result = self._known[opcode, operands] = self._register(kind, depth)
            self._emit(opcode, result, *operands, depth=depth)
        return self._known[opcode, operands]

    def _base(self, pointer: Pointer) -> Operand:
        position = self._pointers.setdefault(pointer, len(self._pointers))
        return self._shared("s64", "ld.param.u64", Operand("parameter", position))

    def leave_unless(self, guard: Buffer) -> None:
        byte = self._define("s32", "ld.global.u8", Operand("memory", self._base(Pointer(guard)).number))
        self._emit("ret", when=self._define("pred", "setp.eq.s32", byte, _integer(0)))

    def _digits(self, number: Operand, extents: Sequence[int]) -> list[Operand]:
        """Of a special register, in a mixed radix."""
        rest, digits = self._shared("s32", "mov.u32", number), []
        for axis in reversed(range(len(extents))):
            digit, radix = rest, _integer(extents[axis])
            if extents[axis] > 1 and math.prod(extents[:axis]) > 1:
                digit, rest = self._shared("s32", "rem.s32", rest, radix), self._shared("s32", "div.s32", rest, radix)
            digits.append(self._shared("s64", "cvt.s64.s32", digit) if extents[axis] > 1 else _integer(0))
        return digits[::-1]

    def locate(self, axes: Sequence[Term], grid: Sequence[int], block: Sequence[int]) -> None:
        ctas, threads = self._digits(Operand("ctaid"), grid), self._digits(Operand("tid"), block)
        for axis, reach, cta, thread in zip(axes, block, ctas, threads, strict=True):
            if 1 < reach < axis.extent:
                self._values[axis] = self._shared("s64", "mad.lo.s64", cta, _integer(reach), thread)
            else:
                self._values[axis] = cta if reach == 1 else thread
            if axis.extent % reach:
                self._emit("ret", when=self._define("pred", "setp.ge.s64", self._values[axis], _integer(axis.extent)))

    def _value(self, term: Term) -> Operand:
        """An index or a constant is made only on demand, since most of them go into addresses."""
        if term.op is Op.BOUNDED:
            return self._value(term.operands[0])
        if term.op is Op.LINEAR:
            atoms, offset = indices.parts(term)
            return self._sum(_integer(offset), atoms, 1)
        if term.op is not Op.CONSTANT:
            return self._values[term]
        if term.kind == "pred":
            return self._shared("pred", "setp.ne.s32", _integer(term.detail), _integer(0))
        literal = Operand("f32" if term.kind == "f32" else "f64" if term.kind == "f64" else "integer", term.detail)
        return self._shared(term.kind, f"mov.{term.kind}", literal)

    def _sum(self, total: Operand, atoms: dict[Term, int], scale: int) -> Operand:
        addends = [(self._value(atom), factor * scale) for atom, factor in atoms.items()]
        for value, factor in sorted(addends, key=lambda addend: self._depths[addend[0]]):
            if factor == 1:
                total = value if total == _integer(0) else self._shared("s64", "add.s64", value, total)
            else:
                total = self._shared("s64", "mad.lo.s64", value, _integer(factor), total)
        return total

    def _address(self, access: Term) -> Operand:
        """A slice's offset goes into the argument, so that the launches on all slices have one listing."""
        (buffer, dtype), (atoms, offset) = access.detail, indices.parts(access.operands[0])
        if dtype.itemsize == buffer.dtype.itemsize and 0 <= offset < buffer.elements:
            start = self._base(Pointer(buffer, offset * dtype.itemsize))
        else:
            start = self._shared("s64", "add.s64", self._base(Pointer(buffer)), _integer(offset * dtype.itemsize))
        return Operand("memory", self._sum(start, atoms, dtype.itemsize).number)

    def _condition(self, term: Term) -> Operand | None:
        return None if term is TRUE else self._value(term)

    def run(self, items: Schedule) -> None:
        for item in items:
            term = item.term if isinstance(item, Loops) else item
            if term.line is not None:
                self._line = self._lines.setdefault(term.line, len(self._lines))
            if isinstance(item, Loops):
                self._loops(item)
            elif not term.kind:
                self._effect(term)
            elif term.op not in (Op.CONSTANT, Op.VARIABLE, Op.LINEAR, Op.BOUNDED):
                self._values[term] = self._computed(term)

    def _computed(self, term: Term) -> Operand:
        if term.op is Op.RESULT:
            return self._define(term.kind, f"mov.{term.kind}", self._results[term.operands[0]][term.detail])
        if term.op is Op.LOAD:
            return self._load(term)
        operands = [self._value(each) for each in term.operands]
        match term.op:
            case Op.INSTRUCTION:
                return self._define(term.kind, term.detail, *operands)
            case Op.COMPARE:
                return self._define("pred", f"setp.{term.detail}.{term.operands[0].kind}", *operands)
            case Op.SELECT:
                return self._define(term.kind, f"selp.{term.kind}", *operands[1:], operands[0])
            case Op.QUOTIENT | Op.REMAINDER:
                return self._define(term.kind, _OPCODES[term.op], *operands, _integer(term.detail))
            case _:
                return self._define(term.kind, _OPCODES[term.op], *operands)

    def _load(self, term: Term) -> Operand:
        opcode, address = f"ld.global.{memory_kind(term.detail[1])}", self._address(term)
        if (when := self._condition(term.operands[1])) is None:
            return self._define(term.kind, opcode, address)
        # What is computed from it is then dropped, but must not count as uninitialised on the way.
        result = self._define(term.kind, f"mov.{term.kind}", self._value(constant(term.kind, 0)))
        self._emit(opcode, result, address, when=when)
        return result

    def _effect(self, term: Term) -> None:
        if term.op is Op.TRAP:
            return self._emit("trap", when=self._condition(term.operands[0]))
        buffer, dtype = term.detail
        kind = memory_kind(dtype)
        if term.op is Op.OUT_OF_RANGE:
            before = self._shared("s64", "add.s64", self._base(Pointer(buffer)), _integer(-dtype.itemsize))
            operands = self._register(register_kind(dtype), 0), Operand("memory", before.number)
            return self._emit(f"ld.global.{kind}", *operands, when=self._condition(term.operands[0]))
        sum_kind = f"noftz.{HALVES[dtype]}" if dtype in HALVES else kind.replace("s", "u")
        opcode = f"st.global.{kind}" if term.op is Op.STORE else f"red.global.add.{sum_kind}"
        operands = self._address(term), self._value(term.operands[2])
        return self._emit(opcode, *operands, when=self._condition(term.operands[1]))

    def _loops(self, loops: Loops) -> None:
        fold, line, outer = loops.fold, self._line, self._values
        self._values = dict(outer)
        state = [self._define(each.kind, f"mov.{each.kind}", self._value(each)) for each in fold.initial]
        for counter, body in zip(fold.counters, loops.bodies, strict=True):
            self._values[counter] = self._define("s64", "mov.s64", _integer(0))
            self._bodies.append([])
            self._values |= zip(fold.carried, state, strict=True)
            self._depths |= dict.fromkeys([self._values[counter], *state], len(self._bodies) - 1)
            self.run(body)
        self._line = line
        following = [self._value(each) for each in fold.next]
        for each, register, value in zip(fold.carried, state, following, strict=True):
            self._emit(f"mov.{each.kind}", register, value)
        for counter in reversed(fold.counters):
            register = self._values[counter]
            self._emit("add.s64", register, register, _integer(1))
            goes_on = self._define("pred", "setp.lt.s64", register, _integer(counter.extent))
            self._emit("bra", Operand("back", len(self._bodies[-1])), when=goes_on)
            body_code = self._bodies.pop()
            self._bodies[-1] += body_code
        self._values, self._results[loops.term] = outer, state
