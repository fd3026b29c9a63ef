"""Decides one pair of captured programs, and words the report in their author's terms."""

import linecache
import math
import re
import tempfile
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from . import _native, answers, dropout
from .checkfile import CheckFile
from .cuts import cut
from .errors import InputError, Line, Undecided
from .interface import Draw, Interface
from .limits import temporary_folder
from .lowering.assembly import assembled
from .lowering.choices import Choices
from .lowering.fusion import fused
from .lowering.kernel import Kernel
from .options import Session
from .probes import Trials
from .program import Buffer, Programs, Step, steps_for
from .report import Report, section
from .results import without_copies
from .stores import stores_behind


class Decider:
    def __init__(self, interface: Interface, session: Session, line: Line, folder: Path | None) -> None:
        self._interface, self._session, self._line, self._folder = interface, session, line, folder
        self.label = ""
        """For the line of progress."""
        self.passed: dict[Hashable, Report] = {}
        """By the check file and its listings, since configurations can give the same launches."""

    def compared(self) -> list[Buffer]:
        buffers = self._interface.declared.values()
        return [b for b in buffers if b.declaration and b.declaration.get("role") not in ("scratch", "consumed")]

    def with_other_answers(
        self,
        report: Report,
        sides: Programs,
        vary: Callable[[Choices], Programs] | None,
        *,
        has_own_draws: bool,
        may_mask: bool,
    ) -> Report:
        """For sides that `report` shows to differ. Those of one test do not draw their own random numbers."""
        trials = Trials(self._interface, sides, vary, self.compare, self._ask)
        if has_own_draws:
            needed = [steps_for(self.compared(), steps) for steps in sides.values()]
            if may_mask and (mask := dropout.lone_mask(self._interface, needed)):
                return self._with_own_mask(trials, mask)
            self._interface.demand_same_draws(needed)
        report, notes = answers.judged(trials, report)
        return reissued(report, [*report.assumptions, *notes], report.warnings) if report else report

    def _with_own_mask(self, trials: Trials, mask: Draw) -> Report:
        """The sides are not the same function of their draws, so a pass is only `safe`."""
        passed = dict(self.passed)
        try:
            report, notes = dropout.judged(trials, mask)
        finally:
            self.passed = passed
        if report and (report := self.compare({"candidate": trials.sides["candidate"]})):
            reissued(report, [*report.assumptions, *notes], report.warnings)
            headline = (
                "safe: no input leads the candidate to a fault, and it agrees with the reference under its own mask"
            )
            report.text = headline + report.text[report.text.index("\n") :]
        return report

    def _ask(self, interface: Interface, programs: Programs, reals_only: bool) -> Report:
        """A check of kerneq's own, whose report the user does not see."""
        wanted = [each for each in interface.results.values() if each is not None]
        sides = {side: fused(steps_for(wanted, steps, and_checks=False), wanted) for side, steps in programs.items()}
        left, options = self._session.seconds_left(), self._session.options.copy()
        options["timeout"], options["explain"] = left if left < math.inf else None, None
        options["reals_only"] = reals_only or options.get("reals_only", False)
        return self._run(CheckFile(interface, sides, {}), Session(options))

    def compare(self, programs: Programs) -> Report:
        """First without the products that the sides share, which is far quicker if it settles the matter."""
        if self._session.bound is None and not self._session.options.get("where_defined"):
            passed = dict(self.passed)
            with cut(self._interface, programs, self.compared()) as parts, suppress(Undecided):
                if parts is not None and parts.settles((report := self._check_loads(parts.programs())).data):
                    return report
            self.passed = passed
        return self._check_loads(programs)

    def _check_loads(self, programs: Programs) -> Report:
        """First with nothing in what a masked load leaves out: that is 0 in PTX, but undefined in Triton."""
        strict = {
            side: [replace(step, source=step.strict_source or step.source) for step in steps]
            for side, steps in programs.items()
        }
        if self._session.bound is not None or not any(
            step.strict_source for steps in programs.values() for step in steps
        ):
            return self._decide(programs)
        report = self._decide(strict)
        if report:
            return report
        plain = self._decide(programs)
        if not plain or report.kind != "uninitialized":
            return plain
        warning = (
            f"{report.line}: a result depends on a masked load with no `other`, which is undefined, and taken as 0"
        )
        return reissued(plain, plain.assumptions, [*plain.warnings, warning])

    def _decide(self, programs: Programs) -> Report:
        needed: dict[str, list[Step]] = {}
        aliases: dict[Buffer, Buffer] = {}
        read = {buffer for steps in programs.values() for step in steps for buffer in step.reads or ()}
        results = [result for result in self._interface.results.values() if result not in read]
        for number, (side, steps) in enumerate(programs.items()):
            live = steps_for(self.compared(), steps)
            live, own = without_copies(live, results, is_second=number > 0)
            needed[side] = fused(live, [*self.compared(), *own]) or [_idle(self._line)]
            aliases |= own
        file = CheckFile(self._interface, needed, aliases)
        if (key := (file.text(), *file.listings().values())) in self.passed:
            return self.passed[key]
        report = self._run(file, self._session)
        report._check_file = file
        report._shapes = {name: buffer.shape for name, buffer in self._interface.declared.items()}
        if report:
            self.passed[key] = report
        else:
            self._name_stores(report, needed["candidate"])
            _name_launches(report, needed)
        return report

    def _name_stores(self, report: Report, steps: Sequence[Step]) -> None:
        """A result that went through PyTorch's operations was last written by a kernel that is not the user's."""
        result = self._interface.declared.get(report.data.get("witness", {}).get("tensor"))
        if report.verdict != "inequivalent" or result is None or not (lines := stores_behind(result, steps)):
            return
        rows = [f"{line}: {linecache.getline(line.file, line.number).strip()}" for line in lines]
        report.text += section("PyTorch's operations compute that cell from what is stored at", rows)
        if report.line == self._line:
            report.data["cell"]["candidate"]["written_at"] = {"file": lines[0].file, "line": lines[0].number}

    def _run(self, file: CheckFile, session: Session) -> Report:
        with temporary_folder() as folder:
            file.write_sources(folder, and_listings=False)
            name = (self._folder or Path.cwd()) / "(captured)"
            try:
                spec = _native.parse_spec(file.text(str(folder)), name, {})
                spec.use_listings(file.listings())
                native = session.check(spec, self.label)
            except InputError as error:
                raise InputError(file.in_users_terms(str(error), name)) from None
            notes = [file.in_users_terms(note, name) for note in native.warnings]
            native.warnings = list(dict.fromkeys([*self._interface.warnings, *notes]))
            native.assumptions = [*self._interface.assumptions, *native.assumptions]
            return Report(native, spec, lambda text: _without_files(file.in_users_terms(text, name)))


def reissued(report: Report, assumptions: Sequence[str], warnings: Sequence[str]) -> Report:
    """A pass with other notes, which are also kept for the summary."""
    native = report._native
    native.assumptions, native.warnings = list(dict.fromkeys(assumptions)), list(dict.fromkeys(warnings))
    report._render(_without_files)
    return report


def _without_files(text: str) -> str:
    """Nobody wrote the captured PTX, or the kernels that stand for PyTorch's operations."""
    text = re.sub(re.escape(tempfile.gettempdir()) + r"/kerneq-\w+/", "", text)
    text = re.sub(r"\s+of\s+(\w+-[0-9a-f]{12}|pytorch-\d+)\.ptx", "", text)
    return re.sub(r"pytorch<<<.*\n(?: +pytorch<<<.*\n)*", "PyTorch's operations\n", text)


def _idle(line: Line) -> Step:
    """A side with no launch at all would be taken for a missing one."""
    return assembled(Kernel((), torch.bool).step(line=line), ())


def _name_launches(report: Report, programs: Programs) -> None:
    """Adds the lines of Python that made the launches which a failure is about."""
    kernels = {access["kernel"] for access in report.data.get("accesses", ())}
    steps = programs[report.data.get("program", "candidate")]
    lines = {f"{s.kernel} at {s.line}": None for s in steps if s.is_users and (not kernels or s.kernel in kernels)}
    if lines:
        report.text += section("Launched from", list(lines))
    elif report.kind == "out-of-bounds" and "pytorch" in kernels:
        hint = "An index of a PyTorch operation can be out of range: give its tensor `min` and `max`, or `values`."
        report.text += section("Hint", [hint])
