"""What the subcommands that check do around their work: the progress line, and SARIF."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from .. import _native
from ..errors import InputError, Line
from ..sarif import sarif

Show = Callable[[str], None]


@contextmanager
def working(stage: str) -> Iterator[Show]:
    """Gives what replaces the stage on the terminal. What the user's code prints is kept out of the report."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with closing(_native.ProgressLine()) as line:
            line.show(stage)
            yield line.show
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def save_sarif(
    file: str, reports: Iterable[tuple[Mapping[str, Any], str]], checked: str, shape: Mapping[str, int]
) -> None:
    """`checked` is a check file, whose candidate's line is then the origin, or else a file of Python."""
    origin = Line(checked, 1)
    with suppress(InputError):
        origin = Line(checked, _native.load_spec(Path(checked), shape).candidate[0].line)
    _native.save_sarif(sarif(reports, origin), Path(file))
