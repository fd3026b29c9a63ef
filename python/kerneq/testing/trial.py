"""Checks one test: records it, and compares the two sides of its comparisons."""

import hashlib
import math
import re
import sys
import traceback
import unittest
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from unittest.mock import patch

import pytest

from .. import outcomes
from ..capture.devices import Device
from ..capture.recording import Recording
from ..checking import Checker, Problem
from ..errors import InputError, Line, Undecided, line_of_error
from ..holding import apart
from ..interface import Interface
from ..options import Session
from ..program import Programs, Step, steps_for
from ..report import Report, section
from .comparisons import Claims, Comparing
from .fixtures import Fixtures
from .results import Outcome, Result
from .sides import sides_of

_ROUNDING_OF_LITERALS = 1e-2
_NOT_RAISED = re.compile("DID NOT RAISE|Error not raised")
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)
_SUBTESTS = {
    "unittest": ("TestCase", "subTest"),
    "pytest": ("Subtests", "test"),
    "pytest_subtests": ("SubTests", "test"),
}
_WORDING = {
    "--timeout": "--kerneq-timeout",
    "--max-memory": "--kerneq-max-memory",
    "the candidate has what kerneq does not model: a trap": "an assertion that is no comparison of tensors may fail",
    "; give that input `values`": "; if this is a comparison, name its function with --kerneq-compare",
}


class _Failed(AssertionError):
    """For `pytest.fail`, whose own exception passes every handler, even if only some inputs get to it."""


@contextmanager
def _without_subtests() -> Iterator[None]:
    """A subtest would keep what it raises for a report, which stays in the fork."""
    with ExitStack() as patches:
        for module, (name, method) in _SUBTESTS.items():
            if owner := getattr(sys.modules.get(module), name, None):
                patches.enter_context(patch.object(owner, method, lambda *_, **__: nullcontext()))
        yield


@lru_cache(maxsize=256)
def _identity(code: str, kernel: str) -> tuple[str, str]:
    """A digest of the instructions, wherever their source lies; and the kernel's name, after that of its file."""
    file = re.search(r'\.file\s+1\s+"([^"]*)"', code)
    instructions = re.sub(r"//.*|\.(loc|file)\s.*", "", code.partition(".section")[0])
    digest = hashlib.sha256("".join(instructions.split()).encode()).hexdigest()[:16]
    return digest, f"{file[1]}::{kernel}" if file else kernel


class _Trial:
    def __init__(
        self, test: Callable[[], object], fixtures: Fixtures, branches: Collection[Line], denied: Line | None = None
    ) -> None:
        self._test, self._fixtures = test, fixtures
        self.interface = Interface(is_test=True)
        self.claims = Claims(branches, denied)
        self.failed_at: Line | None = None
        """The comparison that has a witness."""
        self._kernels: dict[str, str] = {}
        self._uses_gpu = self._is_fixed = False

    def _body(self, recording: Recording) -> None:
        try:
            self._fixtures.replay(recording)
            with _without_subtests(), Comparing(self.claims, recording).activated():
                self._test()
        except pytest.xfail.Exception:
            raise
        except pytest.fail.Exception as failure:
            raise _Failed(str(failure)).with_traceback(failure.__traceback__) from None
        finally:
            launches = {(str(step.source), step.kernel) for step in recording.steps if step.is_users}
            self._kernels.update(_identity(*each) for each in launches)
            self._uses_gpu |= recording.names_gpu or bool(launches)

    def _split(self, steps: Sequence[Step]) -> Programs:
        self.claims.keep_those_in(steps, self.interface)
        claims = self.claims.all.values()
        programs = sides_of(claims, steps)
        needed = (step for side in programs.values() for step in steps_for([each.result for each in claims], side))
        symbolic = {draw.buffer for draw in self.interface.draws.values() if draw.buffer.contents is None}
        self._is_fixed = all(symbolic.isdisjoint(step.buffers()) for step in needed)
        return programs

    def checker(self, device: Device, line: Line, session: Session) -> Checker:
        problem = Problem(self.interface, {"candidate": self._body}, device, line, False, split=self._split)
        return Checker(problem, session)

    def effect(self, checker: Checker, site: Line) -> int:
        """The number of steps that count, apart from the comparisons at this line."""
        steps = checker.capture("candidate")
        return len(steps_for([each.result for each in self.claims.all.values() if each.result.line != site], steps))

    def run(self, checker: Checker, file: Path | None) -> Result:
        try:
            result = self._judged(report := checker.run())
            if file is not None and not report:
                file.parent.mkdir(parents=True, exist_ok=True)
                with suppress(InputError):  # Nothing was captured.
                    report.save(file)
        except (AssertionError, *_SKIPS) as error:
            result = Result(Outcome.RAISED, reason=str(error), raised=outcomes.Outcome.raising(error))
            if self.claims.all and _NOT_RAISED.search(str(error)):
                result = Result.unknown(f"{line_of_error(error)}: the test may expect a comparison to fail")
        except Exception as error:
            # The stand-ins may be to blame.
            what = str(error) if isinstance(error, InputError) else f"the test raises {type(error).__name__}: {error}"
            result = Result.unknown(f"{line_of_error(error)}: {what}")
            result.text += section("Traceback", "".join(traceback.format_exception(error, limit=-12)).splitlines()[1:])
        result.kernels, result.uses_gpu = self._kernels, self._uses_gpu
        return result

    def _judged(self, report: Report) -> Result:
        outcome = Outcome(report.verdict)
        if report and not self._kernels:
            outcome = Outcome.NO_KERNEL
        elif report and self._is_fixed:
            outcome = Outcome.FIXED_INPUTS
        elif outcome == Outcome.INEQUIVALENT and self._is_fixed and _are_close(report):
            return Result.unknown("no input is random, and the sides differ by no more than rounded literals explain")
        compared = self.interface.declared.get(report.data.get("witness", {}).get("tensor"))
        self.failed_at = compared.line if compared else None
        where = section("Compared at", [str(compared.line)]) if compared else ""
        return Result(outcome, report.text + where, report.reason, report.data)


def _are_close(report: Report) -> bool:
    with suppress(KeyError, ValueError):
        a, b = (float(Fraction(report.data["witness"][side].lstrip("≈ "))) for side in ("reference", "candidate"))
        return math.isclose(a, b, rel_tol=_ROUNDING_OF_LITERALS, abs_tol=_ROUNDING_OF_LITERALS**2)
    return False


def run_test(
    test: Callable[[], object], fixtures: Fixtures, device: Device, line: Line, session: Session, file: Path | None
) -> Result:
    """Saves the check as `file` unless it passes."""

    def effect(site: Line, branches: Collection[Line], is_denied: bool) -> int:
        trial = _Trial(test, fixtures, branches, site if is_denied else None)
        return trial.effect(trial.checker(device, line, session), site)

    def is_branch(site: Line, branches: Collection[Line]) -> bool:
        """Whether the test goes on if `allclose` says no there. Otherwise the test asserts it."""
        try:
            effect(site, branches, True)
        except Undecided:
            return True
        except Exception:
            return False
        return True

    def is_only_reported(site: Line, branches: Collection[Line]) -> bool:
        """As by `print`, or by an assertion whose failure is kept for later."""
        with suppress(Exception):
            return effect(site, branches, True) == effect(site, branches, False)
        return False

    def work() -> Result:
        branches: set[Line] = set()
        unheeded: Result | None = None
        while True:
            trial = _Trial(test, fixtures, branches)
            result = trial.run(trial.checker(device, line, session), file)
            is_wrong = result.outcome.is_failure or result.outcome == Outcome.RAISED
            found = {site for site in trial.claims.predicates if is_wrong and is_branch(site, branches)}
            if not found:
                return result if is_wrong or unheeded is None else unheeded
            if (site := trial.failed_at) is not None and site in found and is_only_reported(site, branches):
                unheeded = Result.unknown(f"{site}: these tensors can differ, but the test goes on as if they did not")
                unheeded.text += result.text
                unheeded.kernels = result.kernels
            branches |= found

    try:
        result = apart(session, work)
    except Undecided as reason:
        result = Result.unknown(str(reason))
    for general, own in _WORDING.items():
        result.text = result.text.replace(general, own)
        result.reason = result.reason and result.reason.replace(general, own)
    result.seconds = session.seconds()
    return result
