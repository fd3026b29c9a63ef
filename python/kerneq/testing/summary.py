"""Counts the outcomes. Under xdist, this works in the process that gets every worker's reports."""

import json
import re
from argparse import Namespace
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from .results import MEANINGS, Outcome

_MOST_LINES = 20


def cause_of(reason: str) -> str:
    """A reason without its places and its numbers, so that like reasons are counted together."""
    plain = re.sub(r"\S+:\d+(:\d+)?:? ?", "", reason.partition("\n")[0])
    return re.sub(r"(?<![\w.])\d[\d,]*", "N", plain).strip()


def _result_of(report: object) -> dict[str, Any] | None:
    return getattr(report, "kerneq", None)


def _is_unknown(report: object) -> bool:
    return (result := _result_of(report)) is not None and result["outcome"] == Outcome.UNKNOWN


class Summary:
    def __init__(self, config: pytest.Config, given: Namespace) -> None:
        self._allows_unknown = given.kerneq_allow_unknown
        self._counts: Counter[str] = Counter()
        self._unknown: defaultdict[str, list[str]] = defaultdict(list)
        self._drawn: Counter[str] = Counter()
        self._file = Path(given.kerneq_json).absolute() if given.kerneq_json else None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workerinput"):
            self._file = None
        try:
            if self._file is not None:
                self._file.write_text("")
        except OSError as error:
            raise pytest.UsageError(f"{self._file}: cannot be written: {error.strerror}") from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (result := _result_of(report)) is None:
            return
        self._counts[result["outcome"]] += 1
        if _is_unknown(report):
            self._unknown[cause_of(result["reason"])].append(report.nodeid)
        elif report.passed and result["report"]:
            notes = [note.partition(": [")[0] for note in result["report"]["assumptions"] if "drawn as usual" in note]
            self._drawn.update(notes)
        if self._file is not None:
            with self._file.open("a", encoding="utf-8") as lines:
                print(json.dumps({"test": report.nodeid, **result}), file=lines)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        return ("unknown", "?", ("UNKNOWN", {"yellow": True})) if _is_unknown(report) else None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._unknown and not self._allows_unknown and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        write = terminalreporter.write_line
        terminalreporter.write_sep("=", "kerneq")
        for outcome in filter(self._counts.get, Outcome):
            write(f"{self._counts[outcome]:6}  {outcome:<13} {MEANINGS[outcome]}")
        if not self._counts:
            write("No test was checked.")
        causes = sorted(self._unknown.items(), key=lambda each: -len(each[1]))
        tables = {
            "Reasons for unknown": [f"{len(tests):6}  {cause}\n        such as {tests[0]}" for cause, tests in causes],
            "Not symbolic": [f"{count:6}  {note}" for note, count in self._drawn.most_common()],
        }
        for title, lines in tables.items():
            if len(lines) > _MOST_LINES and terminalreporter.verbosity <= 0:
                lines[_MOST_LINES:] = [f"        and {len(lines) - _MOST_LINES} more, which -v lists"]
            if lines:
                write("\n".join(["", title, *lines]))
