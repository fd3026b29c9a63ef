"""Two Python functions and their arguments, as the sides of a check."""

import inspect
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import torch

from .capture.recording import Recording, active
from .errors import InputError, Line, Undecided
from .inputs import Input, tensor
from .interface import Interface, Mismatch, fresh_name
from .internals import gradients, leaf_of, storage_identity, tree_leaves, tree_map_only, unrecorded
from .parameters import declare_parameters, lent, module_of
from .program import Buffer, is_same_view, overlap, pointer_to

Function = Callable[..., Any]


def _parameter_names(function: Function) -> list[str]:
    module = module_of(function)
    try:
        parameters = inspect.signature(module.forward if module is not None else function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]


def flattened(result: Any, name: str = "out") -> dict[str, Any]:
    """The results of a call by name, however they are nested."""
    if isinstance(result, Mapping):
        parts = [(f"{name}_{key}", value) for key, value in result.items()]
    elif isinstance(result, tuple | list):
        parts = [(name if len(result) == 1 else f"{name}_{i}", value) for i, value in enumerate(result)]
    else:
        return {name: result}
    return {key: leaf for part, value in parts for key, leaf in flattened(value, part).items()}


def _share_storage(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.layout == b.layout == torch.strided and storage_identity(a) == storage_identity(b)


class Functions:
    def __init__(self, sides: Mapping[str, Function], args: Sequence[Any], backward: bool, line: Line) -> None:
        self.sides = sides
        self.backward = backward
        self.line = line
        self.interface = Interface(has_gradients=backward)
        self._examples: dict[int, Input] = {}
        self._views: list[torch.Tensor] = []
        self.args: Sequence[Any] = tree_map_only(torch.Tensor, self._described, tuple(args))
        self.inputs: dict[Input, Buffer] = {}
        self.parameters: dict[Buffer, list[torch.Tensor]] = {}
        self.incoming: dict[str, Buffer] | None = None
        """The gradient of each result that has one."""
        self._names: list[str] | None = None
        self._found_names: dict[int, str] | None = None

    def _described(self, example: torch.Tensor) -> Input:
        """Integers are usually positions or lengths, which are right only together, so they keep their values."""
        values = None if example.is_floating_point() else example
        for other in self._views:
            is_alike = (other.shape, other.dtype) == (example.shape, example.dtype)
            if is_alike and _share_storage(other, example) and is_same_view(other, example):
                return self._examples.setdefault(id(example), self._examples[id(other)])
        self._views.append(example)
        return self._examples.setdefault(id(example), tensor(example, values=values))

    def declare(self, may_overwrite: Collection[Any]) -> None:
        if any(_share_storage(a, b) and overlap(a, b) for a, b in itertools.combinations(self._views, 2)):
            raise Undecided(
                "two of the example tensors overlap, which is not modelled; pass one tensor, and take its views "
                "within the sides, or pass kerneq.tensor(example) for a tensor that is to stand alone"
            )
        names = max((_parameter_names(side) for side in self.sides.values()), key=lambda n: len(n) >= len(self.args))
        unused = list(may_overwrite)
        for position, argument in enumerate(self.args):
            for given in tree_leaves(argument):
                if not isinstance(given, Input) or given in self.inputs:
                    continue
                name = given.name or (names[position] if position < len(names) else f"input{position}")
                marks = [mark for mark in may_overwrite if self._means(mark, given, name, position)]
                unused = [mark for mark in unused if not any(mark is used for used in marks)]
                self.inputs[given] = self.interface.declare_input(given, name, "consumed" if marks else "in")
                if given.values is not None and given in self._examples.values():
                    self.interface.assumptions.append(f"{name} has the values of the tensor that was given")
        if unused:
            known = ", ".join(self.interface.declared)
            raise InputError(f"{self.line}: may_overwrite has {unused[0]!r}, which is none of the inputs: {known}")
        reference = self.sides.get("reference")
        self.parameters = declare_parameters(self.interface, reference, self.sides["candidate"], self.line)

    def _means(self, mark: Any, given: Input, name: str, position: int) -> bool:
        if isinstance(mark, str | int):
            return mark in (name, position)
        return mark is given or self._examples.get(id(mark)) is given

    def bodies(self) -> dict[str, Callable[[Recording], None]]:
        return {side: partial(self._run, function) for side, function in self.sides.items()}

    def _run(self, function: Function, recording: Recording) -> None:
        with recording.keeping_to_pytorch():
            tensors = {given: self._placed(given, buffer) for given, buffer in self.inputs.items()}
        with unrecorded():
            # A side may change the shape of its argument in place.
            copies = {given: each.detach() for given, each in tensors.items() if given.offset}
        leaves = {self.inputs[given].name: each for given, each in tensors.items() if each.requires_grad}
        with unrecorded():
            for buffer, reals in self.parameters.items():
                is_parameter = isinstance(reals[0], torch.nn.Parameter)
                stand_in = buffer.stand_in()
                if is_parameter:
                    stand_in = torch.nn.Parameter(stand_in, self.backward and reals[0].requires_grad)
                for real in reals:
                    recording.substitute(real, stand_in)
                if stand_in.requires_grad:
                    leaves[buffer.name] = stand_in

        with lent(function, unrecorded()(recording.adopt_on_device)), torch.set_grad_enabled(self.backward):
            results = flattened(function(*tree_map_only(Input, tensors.__getitem__, self.args)))
            self._deliver(results)
            if self.backward:
                self._differentiate(results, leaves | self._found_leaves(recording.found_parameters))
        with torch.no_grad(), recording.keeping_to_pytorch():
            for given, placed in copies.items():
                unrecorded()(self.inputs[given].stand_in)().copy_(placed)

    def _found_leaves(self, found: Mapping[int, torch.Tensor]) -> dict[str, torch.Tensor]:
        """The parameters in closures, which only their identity can pair."""
        if self._found_names is None:
            self._found_names = {}
            for key, leaf in found.items():
                taken = [
                    *self._found_names.values(),
                    *(each.name for each in (*self.inputs.values(), *self.parameters)),
                ]
                self._found_names[key] = fresh_name(unrecorded()(pointer_to)(leaf).buffer.name, taken)
        if found.keys() != self._found_names.keys():
            raise Undecided(
                f"{self.line}: the sides find different parameters, whose gradients cannot be paired; "
                "pass them as arguments, or pass both sides as modules"
            )
        return {name: found[key] for key, name in self._found_names.items()}

    def _placed(self, given: Input, buffer: Buffer) -> torch.Tensor:
        """A tensor of a check starts where its allocation does, so one with an offset is a copy."""
        with unrecorded():
            placed = buffer.stand_in()
        if given.offset:
            room = placed.new_empty(given.offset + buffer.elements)
            placed = room.as_strided(given.shape, given.strides, given.offset).copy_(placed).detach()
        is_variable = given.dtype.is_floating_point and given.values is None and given.requires_grad
        return placed.requires_grad_(self.backward and is_variable)

    def _deliver(self, results: Mapping[str, Any]) -> None:
        if self._names is None:
            self._names = list(results)
        if sorted(results) != sorted(self._names):
            raise Mismatch(f"the reference gives {', '.join(self._names)} and the candidate {', '.join(results)}")
        for name, value in results.items():
            self._store(name, value)

    def _store(self, name: str, value: Any) -> None:
        if isinstance(value, bool | int | float):
            value = torch.tensor(value)
        if not isinstance(value, torch.Tensor | None):
            raise InputError(f"{self.line}: {name} is a {type(value).__name__}; a side must return tensors")
        if (buffer := self.interface.result(name, value, self.line)) is not None and value is not None:
            with torch.no_grad(), active().keeping_to_pytorch():
                unrecorded()(buffer.stand_in)().copy_(value)

    def _differentiate(self, results: Mapping[str, Any], leaves: Mapping[str, torch.Tensor]) -> None:
        roots = {name: value for name, value in results.items() if getattr(value, "requires_grad", False)}
        if not roots or not leaves:
            raise InputError(f"{self.line}: backward=True, but autograd leads from no result of a side to an input")
        if self.incoming is None:
            declare = self.interface.declare_dense
            self.incoming = {name: declare(root, f"grad_{name}", "consumed", self.line) for name, root in roots.items()}
        names = [name for name in self.incoming if name in roots]
        with unrecorded():
            incoming = tuple(self.incoming[name].stand_in() for name in names)
            if _reaches_a_real_parameter(roots.values()):
                raise Undecided(
                    f"{self.line}: a parameter in a closure goes to a saved `Function.apply`, where its gradient "
                    "cannot be followed; pass it as an argument, or pass both sides as modules"
                )
        found = gradients([roots[name] for name in names], incoming, list(leaves.values()))
        for (name, leaf), gradient in zip(leaves.items(), found, strict=True):
            self._store(f"grad_{name}", torch.zeros_like(leaf) if gradient is None else gradient)


def _reaches_a_real_parameter(roots: Iterable[torch.Tensor]) -> bool:
    pending, seen = [root.grad_fn for root in roots], set()
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
    leaves = map(leaf_of, seen)
    return any(isinstance(leaf, torch.nn.Parameter) and not leaf.is_meta for leaf in leaves)
