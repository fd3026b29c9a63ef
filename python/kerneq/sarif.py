"""The data of reports as a SARIF log, which the C++ library writes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _native
from .errors import Line


def sarif(reports: Iterable[tuple[Mapping[str, Any], str]], origin: Line) -> str:
    """Each report comes with sentences that end its messages. A finding with no line of its own goes on `origin`."""
    # A KernelBench problem's overrides can be any literal, and so need not be JSON.
    texts = [(json.dumps({**data, "overrides": None}, ensure_ascii=False), context) for data, context in reports]
    return _native.sarif(
        [(_as_utf8(text), _as_utf8(context)) for text, context in texts], Path(origin.file), origin.number
    )


def _as_utf8(text: str) -> str:
    """The name of a file need not be."""
    return text.encode(errors="replace").decode()
