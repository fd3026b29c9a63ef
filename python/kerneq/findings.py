"""What a report's data says of the user's source: the lines that it is about."""

from collections.abc import Mapping
from typing import Any


def places(result: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The lines of source that a failure is about, the candidate's first."""
    stores = [result.get("cell", {}).get(side, {}).get("written_at") for side in ("candidate", "reference")]
    found = (*stores, result.get("where"), *result.get("accesses", ()))
    return [place for place in found if place and place.get("file")]
