"""Python values as the arguments of a launch."""

import operator
from typing import Any

import torch

from ..program import Pointer, pointer_at, pointer_to
from .recording import active, give_up


def pointer(value: Any, name: str = "") -> Pointer | None:
    """For a tensor, an address, or anything with a `data_ptr`. Its buffer takes the name, if it has none yet."""
    if isinstance(value, torch.Tensor):
        found: Pointer | None = pointer_to(active().adopt(value))
    else:
        address = value.data_ptr() if hasattr(value, "data_ptr") else value
        found = pointer_at(address) if address else None
        if address and found is None:
            give_up(f"the pointer {name or hex(address)} is to no tensor that is known")
    if found is None or found.buffer.elements == 0:
        return None
    found.buffer.name = found.buffer.name or name
    return found


def scalar(value: Any) -> Pointer | int:
    """An integer, or the address that it is."""
    number = operator.index(value)
    return pointer_at(number) or (number - (1 << 64) if number >= 1 << 63 else number)
