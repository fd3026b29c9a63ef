"""Writes measured figures into a page of the manual."""

import re
from collections.abc import Sequence
from pathlib import Path

Row = tuple[str, object, str, bool]
"""What was measured, the figure, the goal, and whether it is met."""


def rewrite(page: Path, figures: str) -> None:
    between = re.compile(r"(?<=<!-- measured: begin -->\n).*(?=<!-- measured: end -->)", re.DOTALL)
    page.write_text(between.sub(lambda _: f"\n{figures}\n\n", page.read_text()))


def table(rows: Sequence[Row]) -> str:
    lines = [f"| {what} | {figure} | {goal}{'' if is_met else ' (missed)'} |" for what, figure, goal, is_met in rows]
    return "\n".join(["| what | measured | goal |", "| --- | --- | --- |", *lines])


def record(page: Path | None, rows: Sequence[Row]) -> int:
    """Prints the table, and gives an exit code."""
    print(f"\n{table(rows)}")
    if page is not None:
        rewrite(page, table(rows))
    return 0 if all(is_met for *_, is_met in rows) else 1
