"""What one run of one side allocates and launches."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any, NoReturn

import torch

from ..errors import Line, Undecided, user_line
from ..interface import Interface
from ..internals import unrecorded
from ..lowering.kernel import Kernel, Operation
from ..lowering.registry import cells
from ..program import Buffer, Place, Pointer, Step, flat_copy, pointer_to, steps_for
from .mirrors import Mirrors, is_borrowed
from .pointers import followed
from .ptx_edits import guarded
from .shadows import Shadows


@dataclass(frozen=True)
class Fork:
    """A point at which the host branched on a symbolic condition."""

    decisions: tuple[bool, ...]
    """At the forks up to this one, for the path that has not been taken."""
    steps: Sequence[Step]
    allocations: Sequence[Buffer]


class Recording:
    """One path through the user's code. After a fork, its launches run only on the inputs that take that path."""

    def __init__(self, interface: Interface, fork: Fork | None = None) -> None:
        self.interface = interface
        self.steps: list[Step] = []
        self.shadows = Shadows()
        self.forks: list[Fork] = []
        self.guard: Buffer | None = None
        self.doubt: str | None = None
        """Why the recording is of no use. It stays, even if the user's code catches the exception."""
        self.keeps_to_pytorch = False
        """Whether the operations are our own, for which a library's replacements of PyTorch's kernels do not count."""
        self.compiled_at: Line | None = None
        """The first call of a function that `torch.compile` wraps."""
        self.has_met_compiler = self.is_compiling = self.has_compiled_code = False
        self.mirrors = Mirrors()
        self.tuners: dict[CodeType, dict[Any, set[Hashable]]] = {}
        """For each kernel, the keys that each of its autotuners has seen."""
        self.place = Place.DEVICE
        """Where the results of the present call go."""
        self.names_gpu = False
        self.next_seed: int | None = None
        """For a draw that was made before the recording."""
        self.draws_as_usual = False
        """For such a draw, if the host has read it."""
        self.has_guessed = False
        """Whether the host has read a tensor that a kernel may have changed. The check shows that none has."""
        self.found_parameters: dict[int, torch.Tensor] = {}
        """Stand-ins that need a gradient, for those that the side finds by itself, by the `id` of the real one."""
        self._start = fork or Fork((), (), ())
        self._decisions: list[bool] = []
        self._allocations: list[Buffer] = []
        self._known: set[Buffer] = set()
        self._stand_ins: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    @contextmanager
    def activated(self) -> Iterator[None]:
        token = _ACTIVE.set(self)
        try:
            yield
        finally:
            _ACTIVE.reset(token)

    @contextmanager
    def allocating_on(self, place: Place) -> Iterator[None]:
        before, self.place = self.place, place
        try:
            yield
        finally:
            self.place = before

    @contextmanager
    def keeping_to_pytorch(self) -> Iterator[None]:
        before, self.keeps_to_pytorch = self.keeps_to_pytorch, True
        try:
            yield
        finally:
            self.keeps_to_pytorch = before

    def own_steps(self) -> list[Step]:
        """Those that no earlier path has made."""
        if len(self._decisions) < len(self._start.decisions):
            self._refuse_to_differ()
        return self.steps[len(self._start.steps) :]

    def allocate(self, like: torch.Tensor, contents: torch.Tensor | None = None) -> torch.Tensor:
        layout = like.dtype, tuple(like.shape), like.stride()
        if len(self._allocations) < len(self._start.allocations):
            buffer = self._start.allocations[len(self._allocations)]
            if (buffer.dtype, buffer.shape, buffer.strides) != layout:
                self._refuse_to_differ()
        else:
            buffer = Buffer(*layout, user_line(), contents=contents, history=self.steps, place=self.place)
        buffer.shadows = self.shadows
        self._allocations.append(buffer)
        self._known.add(buffer)
        return buffer.stand_in()

    def constant(self, values: torch.Tensor) -> torch.Tensor:
        """A new tensor on the device, with these values."""
        return self.allocate(values.contiguous(), flat_copy(values))

    def adopt(self, tensor: torch.Tensor) -> torch.Tensor:
        """The stand-in for a real tensor or a parameter with no values, or the tensor itself if it is neither."""
        if tensor.device.type == "meta" and id(tensor) not in self._stand_ins and not self.interface.is_bound(tensor):
            return tensor
        if id(tensor) not in self._stand_ins:
            stand_in = self.interface.stand_in_for(tensor)
            if self.interface.has_gradients and isinstance(tensor, torch.nn.Parameter) and tensor.requires_grad:
                self.found_parameters[id(tensor)] = stand_in.requires_grad_()
            elif self.interface.is_test and tensor.requires_grad:
                if not tensor.is_leaf:
                    self.give_up("a gradient through an operation outside the test's own function is not modelled")
                stand_in.requires_grad_()
            if (buffer := pointer_to(stand_in).buffer).contents is not None and is_borrowed(tensor):
                self.mirrors.add(buffer, tensor, buffer.contents)
            self.names_gpu |= buffer.place == Place.DEVICE
            self.substitute(tensor, stand_in)
        return self._stand_ins[id(tensor)][1]

    def adopt_on_device(self, tensor: torch.Tensor) -> torch.Tensor:
        """For what `Module.cuda` would have moved."""
        stand_in = self.adopt(tensor)
        if stand_in is not tensor:
            pointer_to(stand_in).buffer.place = Place.DEVICE
        return stand_in

    def substitute(self, real: torch.Tensor, stand_in: torch.Tensor) -> None:
        self._stand_ins[id(real)] = real, stand_in

    def emit(self, steps: Iterable[Step]) -> None:
        for step in map(followed, steps):
            self._recall(step.buffers())
            self.mirrors.check(step.buffers(), step.writes or ())
            if step.is_users:
                self.shadows.expose(step.buffers())
                self._demand_reach(step)
            self.steps.append(step if self.guard is None else self._under_guard(step, self.guard))

    def _demand_reach(self, step: Step) -> None:
        for buffer in step.buffers():
            if buffer.place == Place.CPU:
                self.give_up(f"{step.kernel} cannot reach the tensor that is put on the CPU at {buffer.line}")
            if buffer.place == Place.UNNAMED:
                self.interface.warnings.append(
                    f"{buffer.line}: this tensor has no `device`, so by default it is on the CPU, "
                    f"where {step.kernel} cannot reach it"
                )

    def _recall(self, buffers: Iterable[Buffer]) -> None:
        """A wrapper may cache a tensor from one call to the next."""
        for buffer in buffers:
            if buffer.history is not None and buffer not in self._known:
                history = steps_for([buffer], buffer.history, and_checks=False)
                self.steps += [step for step in history if step not in self.steps]
                self._known.update([buffer], *(step.buffers() for step in history))

    def _under_guard(self, step: Step, guard: Buffer) -> Step:
        if isinstance(step, Operation):
            return step.under(guard)
        source = guarded(step.source, step.kernel) if isinstance(step.source, str) else None
        if source is None:
            self.give_up("an explicit launch that depends on a host read of symbolic data is not modelled")
        strict = step.strict_source and guarded(step.strict_source, step.kernel)
        args = (*step.args, Pointer(guard))
        return replace(step, source=source, strict_source=strict, args=args, fills=False, copies=None)

    def is_known(self, tensor: torch.Tensor) -> bool:
        """Whether the host knows it without fixing a draw, and no kernel can have changed it."""
        if tensor.numel() == 0:
            return True
        shadows = self.shadows
        return shadows.of(tensor) is not None and not shadows.draws_behind(tensor) and not shadows.is_doubtful(tensor)

    def read(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """A copy on the CPU, unless the tensor depends on a symbolic input."""
        self.mirrors.check([pointer_to(tensor).buffer])
        values = self.shadows.of(tensor)
        draws = self.shadows.draws_behind(tensor) if values is not None and values.numel() > 0 else set()
        if not all(draw.can_be_fixed_for(tensor) for draw in draws):
            return None
        for draw in sorted(draws, key=lambda each: each.buffer.address):
            self.interface.fix(draw)
        if values is not None and values.numel() > 0 and self.shadows.is_doubtful(tensor):
            self.has_guessed = True
            k = Kernel(tensor.shape, tensor.dtype)
            k.demand(~k.read(tensor).compare("ne", k.read(self.constant(values))))
            self.emit([k.step()])
        return None if values is None else values.clone()

    def branch(self, condition: torch.Tensor) -> bool:
        """Takes one side of a symbolic condition, and notes the other."""
        flags = [self.constant(torch.zeros((), dtype=torch.bool, device="cpu")) for _ in range(2)]
        self.emit(cells(flags[False], lambda k: ~k.read(condition.reshape(()))))
        self.emit(cells(flags[True], lambda k: k.read(condition.reshape(()))))
        depth, forced = len(self._decisions), self._start.decisions
        if depth >= len(forced):
            self.forks.append(Fork((*self._decisions, False), tuple(self.steps), tuple(self._allocations)))
        elif depth == len(forced) - 1 and self.steps != list(self._start.steps):
            self._refuse_to_differ()
        decision = forced[depth] if depth < len(forced) else True
        self._decisions.append(decision)
        self.guard = pointer_to(flags[decision]).buffer
        return decision

    def _refuse_to_differ(self) -> NoReturn:
        self.give_up("the code branches on symbolic data, and does something else when it is run again")

    def give_up(self, reason: str) -> NoReturn:
        self.doubt = self.doubt or f"{user_line()}: {reason}"
        raise Undecided(self.doubt)

    @contextmanager
    def noting_doubts(self) -> Iterator[None]:
        try:
            yield
        except Undecided as reason:
            self.give_up(str(reason))


class NotRecording(RuntimeError):
    pass


_ACTIVE: ContextVar[Recording | None] = ContextVar("recording", default=None)


def current() -> Recording | None:
    return _ACTIVE.get()


def active() -> Recording:
    recording = _ACTIVE.get()
    if recording is None:
        raise NotRecording("this launch is for kerneq to record, and no check is recording on this thread")
    return recording


def adopted(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor itself, if no check is recording."""
    recording = _ACTIVE.get()
    with unrecorded():
        return tensor if recording is None or recording.is_compiling else recording.adopt(tensor)


def give_up(reason: str) -> NoReturn:
    active().give_up(reason)
