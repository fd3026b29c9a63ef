"""Follows the addresses that a program keeps in tensors, as a grouped product does with those of its matrices.

The checker follows each pointer exactly. Capture only needs to know which buffers a kernel may reach without being
given them, so that it neither drops nor moves a step that the kernel depends on. Too many is safe.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from ..program import Pointer, Step, Struct

_WIDE_STORE = re.compile(r"\bst\.(?!param)\S*[bsu]64\s[^\]]*\](.*)")


@lru_cache(maxsize=256)
def _stores_addresses(ptx: str, parameters: Collection[int]) -> bool:
    """Whether it stores 64 bits that it has computed from one of these parameters."""
    if not _WIDE_STORE.search(ptx):
        return False
    addresses: set[str] = set()
    # Twice, for an address that a loop carries.
    for row in ptx.splitlines() * 2:
        registers = re.findall(r"%\w+", re.sub(r"@!?%\w+", "", row))
        if store := _WIDE_STORE.search(row):
            if not addresses.isdisjoint(re.findall(r"%\w+", store[1])):
                return True
        elif parameter := re.search(r"ld\.param.*_param_(\d+)", row):
            addresses.update(registers if int(parameter[1]) in parameters else ())
        elif "[" not in row and "setp" not in row and not addresses.isdisjoint(registers[1:]):
            addresses.add(registers[0])
    return False


def _may_store_own_addresses(step: Step) -> bool:
    if not isinstance(step.source, str):
        return any(each.dtype.itemsize == 8 and not each.dtype.is_floating_point for each in step.buffers())
    given = frozenset(at for at, each in enumerate(step.args) if isinstance(each, Pointer | Struct))
    return _stores_addresses(step.source, given)


def followed(step: Step) -> Step:
    """The step with the buffers that it reaches through others. Those that it may write may get what it has read."""
    held = {pointee for buffer in step.buffers() for pointee in buffer.pointees}
    if step.is_users:
        while further := {pointee for buffer in held for pointee in buffer.pointees} - held:
            held |= further
        if held:
            step = replace(step, reaches=tuple(sorted(held, key=lambda each: each.address)))
        if _may_store_own_addresses(step):
            held.update(step.buffers())
    for buffer in step.changes() if held else ():
        buffer.pointees.update(held)
    return step
