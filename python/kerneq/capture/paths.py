"""Records a side along every path that its host code can take."""

from collections.abc import Callable
from contextlib import ExitStack

import torch

from ..errors import InputError, Undecided, line_of_error
from ..interface import Interface, Mismatch
from ..internals import PYTORCH
from ..lowering.kernel import Kernel
from ..program import Step
from .compiled import note_if_uncompiled
from .disguise import Disguise
from .dispatch import Dispatch
from .draws import generators_restored
from .recording import Fork, Recording
from .tuning import Unlaunchable

Body = Callable[[Recording], None]

_MOST_PATHS = 32


def record(body: Body, interface: Interface) -> list[Step]:
    """The steps of all paths, one path after the other. No input runs the steps of two."""
    interface.warnings += PYTORCH.warnings()
    interface.has_compiled_code = False
    steps: list[Step] = []
    errors: list[Exception] = []
    pending: list[Fork | None] = [None]
    paths, fixed = 0, interface.fixed_draws()
    while pending:
        recording = Recording(interface, pending.pop())
        paths += 1
        if (error := _run(body, recording)) is not None:
            errors.append(error)
        if interface.fixed_draws() != fixed and (pending or recording.forks):
            # Later paths would see numbers where this one began with symbols.
            return record(body, interface)
        steps += recording.own_steps()
        pending += recording.forks
        if paths + len(pending) > _MOST_PATHS:
            raise Undecided(f"{steps[-1].line}: host reads of symbolic data give more than {_MOST_PATHS} paths")
    if len(errors) == paths:
        raise errors[0]
    return steps


def _run(body: Body, recording: Recording) -> Exception | None:
    """An exception that only some inputs raise is returned, and becomes a trap, which no input may reach."""
    raised = None
    try:
        with generators_restored(), recording.activated(), ExitStack() as undo:
            disguise = Disguise(recording, undo)
            with disguise, Dispatch(recording, disguise.operators):
                body(recording)
    except Exception as error:
        if "Creating a new Tensor subclass" in str(error):
            reason = "a subclass of Tensor cannot be made while a side is recorded; make it outside"
            raise Undecided(f"{line_of_error(error)}: {reason}") from None
        if isinstance(error, InputError) and str(error) == recording.doubt:
            raise
        is_ours = isinstance(error, Undecided | InputError | Unlaunchable)
        if isinstance(error, AssertionError) and recording.has_guessed and not (recording.doubt or recording.guard):
            reason = "an assertion fails, but the host has read a tensor that a kernel may have written"
            raise Undecided(f"{line_of_error(error)}: {reason}") from None
        if recording.doubt is None and (recording.guard is None or is_ours):
            raise
        raised = error
    if recording.doubt is not None:
        raise Undecided(recording.doubt)
    note_if_uncompiled(recording)
    if raised is not None:
        k = Kernel((), torch.bool)
        k.demand(False)
        recording.emit([k.step(line=None if isinstance(raised, Mismatch) else line_of_error(raised))])
    return raised
