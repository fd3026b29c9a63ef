"""The operations through which the host sees what is in a tensor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ..internals import is_mutating, private_aten, tree_leaves
from ..lowering.exclusions import EXCLUSIONS
from ..lowering.kernel import Kernel
from ..lowering.registry import aten
from ..program import map_tensors, tensors_in
from .recording import Recording
from .shadows import Shadows

REWRITES: dict[Any, Callable[..., Any]] = {
    aten.equal.default: lambda a, b: a.shape == b.shape and (a == b).all().item(),
    aten.allclose.default: lambda a, b, *tolerances: torch.isclose(a, b, *tolerances).all().item(),
}

_QUICKER_ON_HOST = (aten.sort.stable, aten.bincount.default)
_SYMBOLIC = "depends on a symbolic input; give that input `values`"


def answer(recording: Recording, op: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """NotImplemented for an operation that is no host read."""
    if op.overloadpacket is private_aten.assert_async:
        k = Kernel(args[0].shape, torch.bool)
        k.demand(k.read(args[0]))
        return recording.emit([k.step()] if args[0].numel() else [])
    if op in _QUICKER_ON_HOST and named.get("stable", True) and not args[0].is_floating_point():
        return _exactly(recording, op, args, named)
    is_item = op is private_aten.local_scalar_dense.default
    if not is_item and not (op is private_aten.to_copy.default and str(named.get("device")) == "cpu"):
        return NotImplemented
    if (values := recording.read(args[0])) is not None:
        return op(values, **named)
    if is_item and args[0].dtype == torch.bool:
        return recording.branch(args[0])
    return recording.give_up(f"the host reads a tensor that {_SYMBOLIC}")


def follow(shadows: Shadows, op: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """The results of an operation that reads only concrete tensors, or None if the CPU cannot compute them."""

    def on_cpu(tensor: torch.Tensor) -> torch.Tensor:
        values = shadows.of(tensor)
        return torch.empty_like(tensor, device="cpu") if values is None else values

    args, named = map_tensors(on_cpu, (args, dict(named)))
    try:
        return op(*args, **{**named, "device": "cpu"} if "device" in named else named)
    except (RuntimeError, IndexError):
        return None


def _exactly(recording: Recording, op: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """NotImplemented unless the operands are concrete, and no result is rounded."""
    if all(recording.read(tensor) is not None for tensor in tensors_in((args, named))):
        results = follow(recording.shadows, op, args, named)
        if all(isinstance(leaf, torch.Tensor) and not leaf.is_floating_point() for leaf in tree_leaves(results)):
            return map_tensors(recording.constant, results)
    return NotImplemented


def evaluate(recording: Recording, op: Any, args: Sequence[Any], named: Mapping[str, Any], blame: Sequence[Any]) -> Any:
    """An operation with no rule can still be run on concrete tensors, if it does not round.

    `blame` has the operations that are being decomposed, outermost first.
    """
    is_pure = op.namespace == "aten" and not is_mutating(op)
    if is_pure and (results := _exactly(recording, op, args, named)) is not NotImplemented:
        return results
    why = f", since {EXCLUSIONS[op]}" if op in EXCLUSIONS else ""
    if torch.Tag.dynamic_output_shape in op.tags:
        recording.give_up(f"the shape that {op} gives {_SYMBOLIC}{why}")
    outer = "" if blame[0] is op else f" (it needs {op})"
    return recording.give_up(f"the PyTorch operation {blame[0]} is not modelled{outer}{why}")
