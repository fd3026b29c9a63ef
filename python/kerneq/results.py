"""Lets a side write its results in place, so that a report names the store that made a cell and not our copy of it."""

from collections import Counter
from collections.abc import Collection, Sequence

from .program import Buffer, Step


def without_copies(
    steps: Sequence[Step], results: Collection[Buffer | None], is_second: bool
) -> tuple[list[Step], dict[Buffer, Buffer]]:
    """The steps that are left, and the result that each source of a dropped copy becomes.

    The first side keeps any copy that could find a cell unwritten, so that the report names the line that returns it.
    """
    results = set(results)
    deliveries = {i: step.copies for i, step in enumerate(steps) if step.copies and step.copies[1] in results}
    uses = Counter(source for source, _ in deliveries.values())
    last_changes = {buffer: i for i, step in enumerate(steps) for buffer in step.changes()}
    filled = {buffer for step in steps if step.fills for buffer in step.changes()}
    aliases, dropped = {}, set()
    for i, (source, result) in deliveries.items():
        is_scratch = source.declaration is None and source.contents is None
        is_changed = last_changes.get(source, 0) > i
        if is_scratch and uses[source] == 1 and (is_second or source in filled) and not is_changed:
            aliases[source] = result
            dropped.add(i)
    return [step for i, step in enumerate(steps) if i not in dropped], aliases
