"""Takes the one program of a test apart, into a reference and a candidate.

The candidate is all of the test, and the reference only what its expected values depend on.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ..program import Buffer, Pointer, Step
from .comparisons import Claim

_NAMES = re.compile(r"%\w+|\w+_param_\d+")
_MEMORY = "(memory)"


@lru_cache(maxsize=256)
def written_parameters(ptx: str, kernel: str) -> set[int] | None:
    """The positions of those that may reach the address of a write, whatever the order of the instructions."""
    # Inline assembly may keep an address in a register whose name has no %.
    if re.search(r"tensormap|\b(st|atom|red)\.global\S*\s[^;[]*\[\s*[A-Za-z_]", ptx):
        return None
    sources: defaultdict[str, set[str]] = defaultdict(set)
    pending = []
    for instruction in re.sub(r"//.*|\.loc\s.*", "", ptx).split(";"):
        address = re.search(r"\[([^\]]*)\]", instruction)
        outside = _NAMES.findall(re.sub(r"@!?%\w+|\[[^\]]*\]", "", instruction))
        if address is None:
            # To take every operand of the first group for a result would miss none.
            group = re.search(r"\{[^{}]*%[^{}]*\}|%\w+(\|%\w+)?", re.sub(r"@!?%\w+", "", instruction))
            for result in _NAMES.findall(group[0]) if group else ():
                sources[result].update(outside)
        elif re.search(r"\b(ld|ldu|ldmatrix)\.", instruction):
            own = [name for name in _NAMES.findall(address[1]) if name.startswith(f"{kernel}_param_")]
            for result in outside:
                sources[result].update(own or [_MEMORY])
        else:
            pending += _NAMES.findall(address[1])
            sources[_MEMORY].update(outside)
            if "atom." in instruction:
                sources[outside[0]].add(_MEMORY)
    reached = set(pending)
    while pending:
        found = sources[pending.pop()] - reached
        reached |= found
        pending += found
    return {int(name.rpartition("_")[2]) for name in reached if name.startswith(f"{kernel}_param_")}


def _changes(step: Step) -> set[Buffer]:
    pointed = {each.buffer for each in step.args if isinstance(each, Pointer)}
    if not step.is_users or not isinstance(step.source, str) or not pointed.issuperset(step.buffers()):
        return set(step.changes())
    if not all(isinstance(each, Pointer | int | float | None) for each in step.args):
        return pointed
    if f"{step.kernel}_param_" not in step.source or (written := written_parameters(step.source, step.kernel)) is None:
        return pointed
    return {each.buffer for i, each in enumerate(step.args) if isinstance(each, Pointer) and i in written}


def _behind(wanted: Iterable[Buffer], steps: Sequence[Step]) -> list[Step]:
    live, kept = set(wanted), []
    for step in reversed(steps):
        if not live.isdisjoint(changes := _changes(step)):
            live -= changes if step.fills else set()
            live.update(step.buffers() if step.reads is None else step.reads)
            kept.append(step)
    return kept[::-1]


def _from_inputs(steps: Sequence[Step]) -> Iterator[Step]:
    """Gives a launch the input in place of a copy that it only reads. A loop over an input is far quicker to check."""
    changed = {buffer for step in steps for buffer in _changes(step)}
    originals: dict[Buffer, Buffer] = {}
    for step in steps:
        source = step.copies and originals.get(step.copies[0], step.copies[0])
        for buffer in _changes(step):
            originals.pop(buffer, None)
        if step.copies and source and source.declaration is not None and source not in changed:
            originals[step.copies[1]] = source
        moved = (
            replace(each, buffer=originals.get(each.buffer, each.buffer)) if isinstance(each, Pointer) else each
            for each in step.args
        )
        yield replace(step, args=tuple(moved)) if step.is_users else step


def sides_of(claims: Iterable[Claim], steps: Sequence[Step]) -> dict[str, Sequence[Step]]:
    """Tests give their two tensors in either order, so the reference is the one with fewer kernels behind it."""
    steps = list(_from_inputs(steps))

    def without(copies: Iterable[Step]) -> list[Step]:
        left_out = set(map(id, copies))
        return [step for step in steps if id(step) not in left_out]

    results, of_reference, of_candidate = [], [], []
    for claim in claims:
        pair = claim.expected, claim.actual
        kernels = [sum(step.is_users for step in _behind([claim.result], without(other))) for other in pair[::-1]]
        first, second = pair if kernels[0] <= kernels[1] else pair[::-1]
        results.append(claim.result)
        of_reference += first
        of_candidate += second
    if not results:
        return {"candidate": steps}
    return {"reference": _behind(results, without(of_candidate)), "candidate": without(of_reference)}
