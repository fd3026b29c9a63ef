"""Writes measured figures into a page of the manual."""

import re
from collections.abc import Sequence
from pathlib import Path

Row = tuple[str, object, str, bool]
"""What was measured, the figure, the goal, and whether it is met."""


def rewrite(page: Path, figures: str) -> None:
    between = re.compile(r"(?<=<!-- measured: begin -->\n).*(?=<!-- measured: end -->)", re.DOTALL)
    page.write_text(between.sub(lambda _: f"\n{figures}\n\n", page.read_text()))


def record(page: Path | None, rows: Sequence[Row]) -> int:
    """Prints the table, and gives an exit code."""
    lines = [f"| {what} | {figure} | {goal}{'' if is_met else ' (missed)'} |" for what, figure, goal, is_met in rows]
    table = "\n".join(["| what | measured | goal |", "| --- | --- | --- |", *lines])
    print(f"\n{table}")
    if page is not None:
        rewrite(page, table)
    return 0 if all(is_met for *_, is_met in rows) else 1
