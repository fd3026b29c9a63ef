"""What a sweep has found."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .. import pages
from ..headlines import FAILURES, key_of
from .causes import Group, Line

_MOST_ROWS = 20


@dataclass
class Sweep:
    """True only if every point has passed."""

    folder: Path
    title: str
    total: int
    results: list[Line]
    """Of the finished points, in the order of the plan. Each is a line of `results.jsonl`."""
    failures: list[Group]
    jobs: int = 0
    """The Slurm tasks that are queued or running."""
    outdated: int = 0
    """The points whose only result is of other sources, other options or another version of kerneq."""
    other_release: str | None = None
    """The version of kerneq that gave the results, unless it is this one. Its passes do not count as passes."""

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(result["verdict"] for result in self.results).most_common())

    @property
    def missing(self) -> int:
        return self.total - len(self.results)

    @property
    def exit_code(self) -> int:
        if any(verdict in FAILURES for verdict in self.counts):
            return 1
        return 3 if self.missing or self.other_release or "unknown" in self.counts else 0

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def unknown_reasons(self) -> list[tuple[Line, int]]:
        """One result for each reason, whatever numbers it has, with how many there are."""
        groups: dict[str, list[Line]] = {}
        for result in self.results:
            if result["verdict"] == "unknown":
                groups.setdefault(re.sub(r"(?<![:\d])\d+", "", result["reason"]), []).append(result)
        return sorted(((each[0], len(each)) for each in groups.values()), key=lambda pair: -pair[1])

    def __str__(self) -> str:
        rows = [f"{len(self.results):,} of {self.total:,} points of {self.title}", ""]
        counts = self.counts | ({"missing": self.missing} if self.missing else {})
        rows += [f"  {verdict:14}{count:>9,}" for verdict, count in counts.items()]
        if self.outdated:
            cause = "other sources, other options or another version of kerneq"
            rows += ["", f"{self.outdated:,} stored results are of {cause}, so kerneq sweep resume checks them again"]
        if self.other_release:
            rows += ["", f"These results are of kerneq {self.other_release}, so kerneq sweep resume checks them again"]
        if self.jobs:
            rows += ["", f"{self.jobs:,} Slurm tasks are queued or running; see: kerneq sweep status {self.folder}"]
        for group in self.failures[:_MOST_ROWS]:
            rows += ["", f"{group.cause}: {len(group.results):,} points", *(f"  {row}" for row in describe(group))]
        for result, count in self.unknown_reasons()[:_MOST_ROWS]:
            rows += ["", f"unknown: {count:,} points, such as {key_of(result['point'])}", f"  {result['reason']}"]
        return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", "\n".join(rows))

    def page(self) -> str:
        """What `report.html` holds."""
        failures = [(group, describe(group)) for group in self.failures]
        return pages.render("sweep", sweep=self, title=self.title, failures=failures)

    def _repr_html_(self) -> str:
        return pages.render("frame", page=self.page())


def describe(group: Group) -> list[str]:
    rule = [f"fails {group.rule}, as seen on the points tried"] if group.rule else []
    return [f"{'smallest' if group.is_least else 'smallest found'}: {key_of(group.smallest['point'])}", *rule]
