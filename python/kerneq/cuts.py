"""Cuts two programs at the matrix products and convolutions that both leave to PyTorch.

A product that is paired with one of the other side is not computed. Its operands are compared, and must be finite, and
its result is one more input. If the sides agree whatever those inputs are, they agree for the true products too, by
induction over the products. So a network is checked layer by layer. A difference may be one that no true product gives.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from .errors import Line, placed_at
from .interface import Interface
from .internals import unrecorded
from .lowering.kernel import Kernel, Operation
from .lowering.registry import aten, cells
from .lowering.values import Value, computed_in
from .program import Buffer, Programs, Step, pointer_to, steps_for

_LEAST_WORK = 1 << 24
"""In multiplications. Smaller programs are quick to check whole."""
_ROUNDINGS_COUNT = "roundings count"
"""How host/check starts that assumption."""


@dataclass(frozen=True, kw_only=True)
class _Product(Operation):
    kind: Hashable
    """Products of one kind are the same function of their factors."""
    work: int
    factors: Sequence[torch.Tensor] = field(compare=False)
    bias: torch.Tensor | None = field(compare=False)
    result: torch.Tensor = field(compare=False)


def noted(step: Step, operation: Any, args: Sequence[Any], result: Any) -> Step:
    """The step of an operation, with what is needed to cut there if that is a product."""
    is_convolution = operation is aten.convolution.default
    if not (is_convolution or operation in (aten.mm.default, aten.bmm.default)) or not result.is_floating_point():
        return step
    # A view may yet be given another shape in place.
    a, b, result = (each.detach() for each in (*args[:2], result))
    bias = args[2].detach() if is_convolution and args[2] is not None else None
    kind = str(operation), a.shape, b.shape, repr(args[3:]), computed_in(result.dtype)
    work = result.numel() * (math.prod(b.shape[1:]) if is_convolution else a.shape[-1])
    return _Product(**vars(step), kind=kind, work=work, factors=(a, b), bias=bias, result=result)


def _buffer(tensor: torch.Tensor) -> Buffer:
    return pointer_to(tensor).buffer


class _Site(NamedTuple):
    """A product in its program."""

    position: int
    product: _Product
    unchanged: frozenset[Buffer]
    """Its operands that are finite inputs, and that nothing before it can have written."""
    weights: frozenset[Buffer]
    """The inputs that its factors are, or that the launch before read to make them."""


def _is_finite_input(buffer: Buffer) -> bool:
    keys = buffer.declaration or {}
    is_plain = buffer.contents is None and keys.keys() <= {
        "type",
        "shape",
        "strides",
        "role",
        "min",
        "max",
        "above",
        "below",
    }
    return is_plain and keys.get("role") in ("in", "consumed")


def _sites(steps: Sequence[Step]) -> Iterator[_Site]:
    writers: dict[Buffer, Step] = {}
    for position, step in enumerate(steps):
        if isinstance(step, _Product) and step.guard is None:
            factors = [_buffer(each) for each in step.factors]
            near = [*factors, *(source for each in factors if each in writers for source in writers[each].buffers())]
            unchanged = frozenset(each for each in step.buffers() if _is_finite_input(each) and each not in writers)
            yield _Site(position, step, unchanged, frozenset(each for each in near if each.declaration))
        writers |= dict.fromkeys(step.changes(), step)


def _paired(reference: Sequence[Step], candidate: Sequence[Step]) -> Iterator[tuple[_Site, _Site]]:
    """A guess. If it is wrong, the operands differ."""
    left = list(_sites(candidate))
    for ours in _sites(reference):
        kind = ours.product.kind
        shared = {i: len(ours.weights & site.weights) for i, site in enumerate(left) if site.product.kind == kind}
        if shared:
            yield ours, left.pop(max(shared, key=shared.__getitem__))


def _in_memory_order(model: torch.Tensor) -> list[int]:
    return sorted(range(model.dim()), key=lambda axis: -model.stride()[axis])


def _copy(target: torch.Tensor, source: torch.Tensor, factor: float = 1) -> Iterable[Step]:
    """Into a dense tensor, along its memory."""
    order = _in_memory_order(target)
    target, source = target.permute(order), source.permute(order)
    if source.is_contiguous():
        target, source = target.view(-1), source.view(-1)
    return cells(target, lambda k: k.read(source) * factor)


class Cut:
    def __init__(self, interface: Interface, programs: Programs, undo: ExitStack) -> None:
        self._interface, self._whole, self._undo = interface, programs, undo
        self._edits: dict[str, dict[int, list[Step]]] = {side: {} for side in programs}
        """What takes the place of each step."""
        self._is_deep = False

    def programs(self) -> Programs:
        return {
            side: [new for position, old in enumerate(steps) for new in self._edits[side].get(position, [old])]
            for side, steps in self._whole.items()
        }

    def settles(self, report: Mapping[str, Any]) -> bool:
        """Whether a report on the cut programs holds for the whole ones."""
        if report["verdict"] != "equivalent":
            return report.get("kind") == "out-of-bounds" and "witness" not in report
        # Operands that are only nearly equal, or equal only over the reals, do not give the same bits.
        needs_bits = "difference_bound" in report or any(a.startswith(_ROUNDINGS_COUNT) for a in report["assumptions"])
        return not (needs_bits and self._is_deep)

    def at(self, ours: _Site, theirs: _Site) -> None:
        """`ours` is of the reference."""
        first, second = ours.product, theirs.product
        before = self._edits["reference"][ours.position] = []
        after = self._edits["candidate"][theirs.position] = []
        operands = list(zip(first.factors, second.factors, strict=True))
        biases = first.bias, second.bias
        if first.bias is not None and second.bias is not None:
            operands.append((first.bias, second.bias))
            biases = None, None
        for a, b in operands:
            is_input = _buffer(a) in ours.unchanged
            if is_input and _buffer(a) in theirs.unchanged and _view(a) == _view(b):
                continue
            self._is_deep = True
            operand = self._fresh(b, "operand", "out", first.line)
            before += _copy(operand, a)
            after += _copy(operand, b)
            if not is_input:
                zeros = self._fresh(a, "finite", "out", first.line)
                before += _copy(zeros, a, 0)
                after += cells(zeros.permute(_in_memory_order(zeros)).view(-1), lambda _: 0)
        result = None if biases[1] is not None else self._in_place(theirs)
        if result is None:
            result = self._fresh(second.result, "product", "in", first.line)
            after += _copy(second.result, result) if biases[1] is None else _filled(second.result, result, biases[1])
        before += _filled(first.result, result, biases[0])

    def _declare(self, buffer: Buffer, name: str, role: str) -> None:
        for attribute in ("name", "declaration"):
            self._undo.callback(setattr, buffer, attribute, getattr(buffer, attribute))
        self._undo.callback(self._interface.declared.pop, self._interface.declare(buffer, name, role).name)

    def _fresh(self, model: torch.Tensor, name: str, role: str, line: Line) -> torch.Tensor:
        """With its axes in the same order in memory."""
        like = torch.empty_permuted(model.shape, _in_memory_order(model), device="meta")
        buffer = Buffer(computed_in(model.dtype), tuple(like.shape), like.stride(), line)
        self._declare(buffer, name, role)
        return buffer.stand_in()

    def _in_place(self, site: _Site) -> torch.Tensor | None:
        """Makes the candidate's own buffer the input, if it can. Loops over an input are the quickest to check."""
        steps, result, end = self._whole["candidate"], site.product.result, site.position + 1
        own = buffer = _buffer(result)
        # A product with `out=` is copied there.
        copies = steps[end].copies if end < len(steps) else None
        if copies and copies[0] is own and not _uses(steps[end + 1 :], own):
            buffer, end = copies[1], end + 1
        is_new = not _uses([*self._whole["reference"], *steps[: site.position]], buffer)
        if not is_new or buffer.declaration or buffer.contents is not None or result.dtype != computed_in(result.dtype):
            return None
        # One that a single launch changes, to be returned, becomes the result instead: its cells are dearer to copy.
        users = [step for step in steps[end:] if buffer in step.buffers()]
        returns = [step for step in users if step.copies and step.copies[0] is buffer and step.copies[1].declaration]
        if returns and len(users) <= len(returns) + 1:
            return None
        self._edits["candidate"] |= {position: [] for position in range(site.position + 1, end)}
        self._declare(buffer, "product", "consumed")
        return buffer.view(result.dtype, result.shape, result.stride(), 0)


def _view(tensor: torch.Tensor) -> Hashable:
    layout = tuple((extent, stride) for extent, stride in zip(tensor.shape, tensor.stride(), strict=True) if extent > 1)
    return pointer_to(tensor), tensor.dtype, layout


def _uses(steps: Iterable[Step], buffer: Buffer) -> bool:
    return any(buffer in step.buffers() for step in steps)


def _filled(result: torch.Tensor, product: torch.Tensor, bias: torch.Tensor | None) -> Iterable[Step]:
    def value(k: Kernel) -> Value:
        return k.element(product) if bias is None else k.element(product) + k.load(bias, [k.index[1]])

    return cells(result, value)


@contextmanager
def cut(interface: Interface, programs: Programs, wanted: Sequence[Buffer]) -> Iterator[Cut | None]:
    """Within this, the interface has the tensors and the assumption of the cuts. None if there is nothing to gain."""
    live = {side: steps_for(wanted, steps) for side, steps in programs.items()}
    pairs = list(_paired(live.get("reference", ()), live["candidate"]))
    if sum(ours.product.work for ours, _ in pairs) < _LEAST_WORK:
        yield None
        return
    with ExitStack() as undo:
        made = Cut(interface, live, undo)
        for ours, theirs in pairs:
            with unrecorded(), placed_at(ours.product.line):
                made.at(ours, theirs)
        note = f"the products and convolutions that both sides leave to PyTorch ({len(pairs)}) do not overflow"
        interface.assumptions.append(note)
        undo.callback(interface.assumptions.remove, note)
        yield made
