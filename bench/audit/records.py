"""What the audit keeps of each test: a line of JSON in its library's log."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pytest

from .libraries import BUILD

PASSES = ("equivalent", "safe", "fixed inputs")
ALARMS = ("inequivalent", "unstable", "unsafe")
SHOWN = ("wrong", "stray")
"""The outcomes under the interpreter that show a bug."""


@dataclass(frozen=True)
class Record:
    test: str
    outcome: str
    """One of the plugin's or of the interpreter's, or "skipped"."""
    seconds: float = 0
    """Of the CPU, with Triton's compiler."""
    reason: str | None = None
    text: str = ""
    kernels: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(test: str, reports: Sequence[pytest.TestReport], seconds: float) -> "Record":
        for report in reports:
            if result := getattr(report, "kerneq", None) or getattr(report, "interpreted", None):
                return Record(test, seconds=seconds, **{k: result[k] for k in ("outcome", "reason", "text", "kernels")})
        for report in reports:
            if report.failed:
                return Record(test, "unknown", seconds, "the test fails outside its check", report.longreprtext)
        return Record(test, "skipped", seconds, text="".join(report.longreprtext for report in reports))

    @property
    def is_definite(self) -> bool:
        return self.outcome in (*PASSES, *ALARMS)

    @property
    def headline(self) -> str:
        """Starts with the outcome."""
        return f"{self.outcome}: {(self.reason or self.text).strip()}".partition("\n")[0]

    def append_to(self, log: Path) -> None:
        with log.open("a", encoding="utf-8") as lines:
            print(json.dumps(asdict(self)), file=lines)


def log_of(library: str, kind: str) -> Path:
    return BUILD / "results" / f"{library}.{kind}.jsonl"


def read(log: Path) -> list[Record]:
    """The latest of each test. A last line that was cut short is left out."""
    lines = log.read_text(encoding="utf-8").split("\n")[:-1] if log.exists() else []
    return list({record.test: record for record in (Record(**json.loads(line)) for line in lines)}.values())
