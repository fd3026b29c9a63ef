"""Records each ATen operation, as the kernels that stand for it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product, zip_longest
from typing import Any

import torch

from ..interface import mark_uninitialised
from ..internals import (
    DispatchMode,
    aten_of,
    composite_of,
    decomposition_table,
    function_of_custom,
    is_mutating,
    outs_of,
    private_aten,
    tree_map,
    with_function_modes,
    without_function_modes,
)
from ..lowering import LAYOUTS, REWRITES, RULES, kinks
from ..lowering.registry import aten, cells
from ..program import (
    Place,
    Step,
    is_address,
    is_same_view,
    leaves_in,
    map_tensors,
    overlap,
    place_of,
    pointer_to,
    row_major,
    tensors_in,
)
from . import draws, host_reads
from .disguise import Disguise
from .recording import Recording
from .refusals import rehearse

Operation = Any
Arguments = Sequence[Any]
Named = Mapping[str, Any]

_ALSO_VIEWS = (private_aten.unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes, aten.is_same_size)
_NOT_REHEARSED = (aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided)
_ACROSS_DEVICES = (aten.copy_, aten.index, aten.index_put, aten.index_put_, private_aten.index_put_impl_)
_IN_TYPE_OF_OUT = (aten.sum, aten.nansum, aten.prod, aten.mean, aten.cumsum, aten.cumprod)
_PRODUCTS = (aten.mm, aten.bmm, aten.mv)
_FILLS = (aten.full, aten.full_like, aten.new_full, aten.scalar_tensor, aten.fill, aten.fill_)
_MOST_DEPTH = 32


def _is_whole(tensor: torch.Tensor) -> bool:
    buffer = pointer_to(tensor).buffer
    return tensor.is_contiguous() and tensor.dtype == buffer.dtype and tensor.numel() == buffer.elements


def is_random(op: Operation) -> bool:
    """A composite one, such as `dropout`, may draw nothing, which its parts will show."""
    return torch.Tag.nondeterministic_seeded in op.tags and composite_of(op) is None


def _is_view(op: Operation) -> bool:
    return op.is_view or torch.Tag.inplace_view in op.tags or op.overloadpacket in _ALSO_VIEWS


def _is_cpu(named: Named) -> bool:
    return named.get("device") is None or torch.device(named["device"]).type == "cpu"


class Dispatch(DispatchMode):
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording
        self._open: list[Operation] = []

    def __torch_dispatch__(self, func: Operation, types: Any, args: Arguments = (), kwargs: Named | None = None) -> Any:
        named = dict(kwargs or {})
        with without_function_modes(), self._recording.noting_doubts():
            # Only C++ and the host's own reads get here with nothing on the device.
            if (
                _is_cpu(named)
                and not is_random(func)
                and not any(tensor.is_meta for tensor in tensors_in((args, named)))
            ):
                result = func(*args, **named)
                if func is aten.empty.memory_format:
                    mark_uninitialised(result)
                return result
            args, named = map_tensors(self._recording.adopt, (args, named))
            self._open.append(func)
            try:
                return (self._run if len(self._open) > 1 else self._run_if_accepted)(func, args, named)
            finally:
                self._open.pop()

    def _run_if_accepted(self, op: Operation, args: Arguments, named: Named) -> Any:
        """For an operation of the user's. Those that it is lowered to need not be ones that PyTorch accepts."""
        if op.namespace != "aten" or _is_view(op) or is_random(op) or op.overloadpacket in _NOT_REHEARSED:
            return self._run(op, args, named)
        kinks.note(op, args)
        places = {place_of(tensor) for tensor in tensors_in((args, named)) if tensor.dim()}
        if places >= {Place.CPU, Place.DEVICE} and op.overloadpacket not in _ACROSS_DEVICES:
            self._recording.give_up(f"{op} is given tensors on the CPU and on the GPU, which PyTorch refuses")
        known = self._recording.shadows
        is_accepted = is_mutating(op) and rehearse(op, (args, named), known)
        try:
            results = self._run(op, args, named)
        except (RuntimeError, IndexError, ValueError, TypeError, AssertionError) as error:
            if is_accepted or rehearse(op, (args, named), known):
                self._recording.give_up(f"this call of {op} is not modelled: {str(error).partition(chr(10))[0]}")
            raise
        if not is_mutating(op):
            rehearse(op, (args, named), known, [each for each in tensors_in(results) if each.is_meta])
        return results

    def _run(self, op: Operation, args: Arguments, named: Named) -> Any:
        if is_random(op) and not outs_of(op):
            return self._drawn(op, args, named)
        if any(isinstance(leaf, int) and is_address(leaf) for leaf in leaves_in((args, named))):
            return self._with_address(op, args, named)
        ways = (self._on_host, self._rewritten, self._by_rule, self._as_view, self._in_place, self._decomposed)
        if len(self._open) <= _MOST_DEPTH:
            for way in ways:
                if (result := way(op, args, named)) is not NotImplemented:
                    return result
        return host_reads.evaluate(self._recording, op, args, named, blame=self._open)

    def _within(self, function: Callable[..., Any], args: Arguments, named: Named) -> Any:
        """Calls a function whose own operations are to be recorded."""
        with self:
            return function(*args, **named)

    def _with_address(self, op: Operation, args: Arguments, named: Named) -> Any:
        """The checker gives each tensor another address, so the number must get there as a tensor's contents."""
        at = next((i for i, each in enumerate(args) if isinstance(each, int) and is_address(each)), None)
        if at is None or op.overloadpacket not in (*_FILLS, aten.add, aten.add_):
            self._recording.give_up(f"{op} of an address is not modelled")
        address = self._recording.constant(torch.tensor(args[at], device="cpu"))
        if op.overloadpacket in _FILLS:
            return self._copy(self._run(op, [*args[:at], 0, *args[at + 1 :]], named), address)
        return self._within(op.overloadpacket, [*args[:at], address, *args[at + 1 :]], named)

    def _drawn(self, op: Operation, args: Arguments, named: Named) -> Any:
        if (found := draws.draw(self._recording, op, args, named, self._within)) is not None:
            model, values = found
            return self._copy(model if is_mutating(op) else self._recording.allocate(model), values)
        if (result := self._decomposed(op, args, named)) is NotImplemented:
            self._recording.give_up(f"{op} draws random numbers in a way that is not modelled")
        return result

    def _on_host(self, op: Operation, args: Arguments, named: Named) -> Any:
        if op in host_reads.REWRITES:
            return self._within(host_reads.REWRITES[op], args, named)
        return host_reads.answer(self._recording, op, args, named)

    def _rewritten(self, op: Operation, args: Arguments, named: Named) -> Any:
        result = self._within(REWRITES[op], args, named) if op in REWRITES else NotImplemented
        if result is NotImplemented or op.overloadpacket in (aten.index, aten.index_put):
            return result
        try:
            models = op(*args, **named)
        except NotImplementedError:  # The `meta` device lacks it.
            return self._unshared(result, args)
        return tree_map(self._laid_out, self._unshared(result, args), models)

    def _laid_out(self, result: torch.Tensor, model: torch.Tensor) -> torch.Tensor:
        """A kernel that comes later is given the strides that PyTorch would choose."""
        layouts = zip(model.shape, model.stride(), result.stride(), strict=True)
        if result.dtype == model.dtype and all(extent == 1 or a == b for extent, a, b in layouts):
            return result
        return self._copy(self._recording.allocate(model), result)

    def _unshared(self, result: Any, args: Arguments) -> Any:
        """A result that is an argument, as a sum over no axes can be, must not change with it."""
        given = {pointer_to(tensor).buffer for tensor in tensors_in(args)}

        def own(tensor: torch.Tensor) -> Any:
            return self._within(torch.clone, [tensor], {}) if pointer_to(tensor).buffer in given else tensor

        return map_tensors(own, result)

    def _by_rule(self, op: Operation, args: Arguments, named: Named) -> Any:
        if op not in RULES:
            return NotImplemented
        models = op(*args, **named)
        models = LAYOUTS[op](models, *args) if op in LAYOUTS else models
        results = map_tensors(self._recording.allocate, models)
        self._emit(list(RULES[op](results, *args, **named)), results, op, args, named)
        return results

    def _emit(self, steps: list[Step], results: Any, op: Operation, args: Arguments, named: Named) -> None:
        self._recording.emit(steps)
        if not steps:
            return
        shadows, outs = self._recording.shadows, tensors_in(results)
        targets = {pointer_to(out).buffer for out in outs}
        sources = {buffer for step in steps for buffer in step.buffers()} - targets
        values = host_reads.follow(shadows, op, args, named) if shadows.can_follow(sources, targets) else None
        for out, value in zip_longest(outs, tensors_in(values)):
            shadows.write(out, value, sources)

    def _copy(self, target: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
        aten.copy_(target, source)
        if pointer_to(source).buffer is pointer_to(target).buffer:
            source = self._within(torch.clone, [source], {})
        source = source[(0,) * max(source.dim() - target.dim(), 0)]
        steps = list(cells(target, lambda k: k.element(source)))
        if source.dtype == target.dtype and source.shape == target.shape and _is_whole(source) and _is_whole(target):
            pair = pointer_to(source).buffer, pointer_to(target).buffer
            steps = [replace(step, copies=pair) for step in steps]
        self._emit(steps, target, aten.clone, [source], {})
        return target

    def _as_view(self, op: Operation, args: Arguments, named: Named) -> Any:
        if (parts := composite_of(op)) is not None:
            return self._within(parts, args, named)
        if op is aten.resize_.default and named.get("memory_format") in (None, torch.contiguous_format):
            return self._resize(args[0], args[1])
        return op(*args, **named) if _is_view(op) and op.namespace in ("aten", "prims") else NotImplemented

    def _resize(self, tensor: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        if list(tensor.shape) == list(shape):
            return tensor
        if (tensor.storage_offset() + math.prod(shape)) * tensor.itemsize <= pointer_to(tensor).buffer.size:
            return tensor.as_strided_(shape, row_major(shape))
        if tensor.numel() > 0:
            self._recording.give_up("growing a tensor that has elements moves its views too, which is not modelled")
        fresh = self._recording.allocate(tensor.new_empty(shape))
        return tensor.set_(fresh.untyped_storage(), 0, (0,), (1,)).as_strided_(shape, fresh.stride())

    def _in_place(self, op: Operation, args: Arguments, named: Named) -> Any:
        """As the operation that makes a new tensor, and a copy."""
        if op.namespace != "aten" or not is_mutating(op):
            return NotImplemented
        outs = outs_of(op)
        if len(self._open) == 1:
            self._demand_no_overlap(op, tensors_in([named[out] for out in outs] or args[0]), tensors_in(args))
        if op is aten.copy_.default:
            return self._copy(args[0], args[1])
        name = op.overloadpacket.__name__
        if outs and all(isinstance(named[out], torch.Tensor) for out in outs):
            inputs = {key: value for key, value in named.items() if key not in outs}
            if not tensors_in(args):
                inputs |= {"dtype": named[outs[0]].dtype, "device": "meta"}
            elif op.overloadpacket in _IN_TYPE_OF_OUT and inputs.get("dtype") is None:
                inputs["dtype"] = named[outs[0]].dtype
            results = tensors_in(self._within(op.overloadpacket, args, inputs))
            done = [self._copy(self._resize(named[o], r.shape), r) for o, r in zip(outs, results, strict=True)]
            return done[0] if len(done) == 1 else tuple(done)
        if name.endswith("_") and hasattr(aten, name[:-1]) and isinstance(args[0], torch.Tensor):
            return self._copy(args[0], self._within(getattr(aten, name[:-1]), args, named))
        return NotImplemented

    def _demand_no_overlap(self, op: Operation, targets: Arguments, operands: Arguments) -> None:
        """PyTorch refuses the overlaps that it can see at a glance, and its kernels race on the others."""
        for target, operand in product(targets, operands):
            is_shared = pointer_to(target).buffer is pointer_to(operand).buffer
            is_own_cell = is_same_view(target, operand) and op.overloadpacket not in _PRODUCTS
            if is_shared and not is_own_cell and overlap(target, operand):
                self._recording.give_up(f"{op} writes to memory that it also reads elsewhere, which is a race on a GPU")

    def _decomposed(self, op: Operation, args: Arguments, named: Named) -> Any:
        if op.namespace == "prims":
            # A primitive is run by the ATen operation that may have just been decomposed into it.
            if op in self._open[:-1] or (function := aten_of(op)) is None:
                return NotImplemented
            return self._within(function, args, named)
        if op in decomposition_table:
            result = self._within(decomposition_table[op], args, named)
            return result if result is NotImplemented or is_mutating(op) else self._unshared(result, args)
        return NotImplemented if op.namespace == "aten" else self._custom(op, args, named)

    def _custom(self, op: Operation, args: Arguments, named: Named) -> Any:
        """Runs the function of a `custom_op` or `triton_op`, where the `meta` device would run its fake."""
        function = function_of_custom(op)
        if function is None:
            return NotImplemented
        with with_function_modes(), Disguise(self._recording), Dispatch(self._recording):
            return function(*args, **named)
