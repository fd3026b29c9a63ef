"""Goes through the calls of one operation."""

import re
from collections.abc import Iterator

from .comparing import Outcome, compare
from .samples import calls

_MOST_MISSES = 3
_EVERY = re.compile("")


def outcomes(
    operation: str, most: int | None, seed: int, chosen: re.Pattern[str] = _EVERY
) -> Iterator[tuple[str, Outcome]]:
    """An operation is left once its first calls have all shown that it has no lowering."""
    misses = 0
    for call in calls(operation, most, seed, chosen):
        outcome = compare(call)
        yield call.name, outcome
        if misses >= 0 and outcome.kind != "refused":
            misses = misses + 1 if re.search("not modelled|complex", outcome.detail) else -1
        if misses == _MOST_MISSES:
            return
