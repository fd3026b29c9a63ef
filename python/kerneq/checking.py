"""Captures the sides of a check, and checks them in each configuration of their autotuners."""

import linecache
import math
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from . import _native, answers, dropout
from .capture.devices import Device
from .capture.machine import recording_launches
from .capture.paths import Body, record
from .capture.recording import Recording
from .capture.tuning import TUNING, Site, Tuning, Unlaunchable, overriding
from .checkfile import CheckFile
from .errors import InputError, Line, Undecided
from .interface import Draw, Interface, Mismatch
from .limits import temporary_folder
from .lowering import kinks
from .lowering.assembly import assembled
from .lowering.choices import Choices
from .lowering.fusion import fused
from .lowering.kernel import Kernel
from .options import TUNING_BUDGET, Session
from .probes import Trials
from .program import Buffer, Programs, Step, steps_for
from .report import Report, section, unchecked, weakest
from .results import without_copies
from .stores import stores_behind


@dataclass(frozen=True)
class Problem:
    interface: Interface
    bodies: Mapping[str, Body]
    """The candidate, after the reference if there is one."""
    device: Device
    line: Line
    require_launch: bool = True
    folder: Path | None = None
    """Where nvcc runs."""
    variant: tuple[Mapping[str, Any], Device] | None = None
    """Other settings for the candidate's Triton launches, and another device."""
    split: Callable[[Sequence[Step]], Programs] | None = None
    """Makes both sides of the one body that there is."""


class Checker:
    def __init__(self, problem: Problem, session: Session) -> None:
        self._problem, self._session, self._interface = problem, session, problem.interface
        self._tunings = {side: Tuning() for side in problem.bodies}
        self._choices: dict[str, Choices] = {}
        self._passed: dict[Hashable, Report] = {}
        """By the check file and its listings, since configurations can give the same launches."""
        self._configurations = {"checked": 0, "skipped": 0, "total": 1}
        self._capture_seconds = 0.0
        self._undecided: Report | None = None

    def run(self) -> Report:
        try:
            report = self._all_configurations()
        except Undecided as reason:
            report = unchecked("unknown", str(reason), self._interface.assumptions, self._interface.warnings)
        except Mismatch as reason:
            report = unchecked("inequivalent", str(reason), self._interface.assumptions, self._interface.warnings)
        finally:
            self._session.show("")
        report.data["configurations"] = self._configurations
        report.data["stats"]["seconds"] |= {"capture": self._capture_seconds, "total": self._session.seconds()}
        return report

    def capture(self, side: str, choices: Choices | None = None) -> list[Step]:
        if choices is None:
            choices = self._choices[side] = Choices()

        def body(recording: Recording) -> None:
            with choices.activated(), kinks.varied():
                self._problem.bodies[side](recording)

        start = self._session.seconds()
        self._session.seconds_left()
        self._session.show("capture")
        token = TUNING.set(self._tunings[side])
        try:
            settings, device = (side == "candidate" and self._problem.variant) or ({}, self._problem.device)
            with recording_launches(device, self._session.cache()), overriding(settings) if settings else nullcontext():
                return record(body, self._interface)
        finally:
            TUNING.reset(token)
            self._capture_seconds += self._session.seconds() - start

    def _all_configurations(self) -> Report:
        named = list(self._interface.declared.values())
        programs = {side: self.capture(side) for side in self._problem.bodies}
        self._interface.settle_found(list(programs.values()), named)
        self._demand_substance(programs)
        if any(step.is_users for steps in programs.values() for step in steps):
            self._interface.assumptions.append(f"the host code runs as on an {self._problem.device.name}")
        if self._problem.split is None:
            self._interface.assumptions += answers.orders_taken(self._choices["candidate"])
        sites = [site for tuning in self._tunings.values() for site in tuning.sites.values()]
        for site in sites:
            for position, cause in site.skipped.items():
                self._skip(site, position, cause)
        variations = [(side, *each) for side, tuning in self._tunings.items() for each in tuning.variations()]
        self._configurations["total"] += len(variations) + self._configurations["skipped"]

        if variations and not self._is_about_tuning():
            self._interface.warnings += [f"this is only of {site.describe(site.chosen)}" for site in sites]
            variations = []
        self._note_pytorchs_rounding(programs)
        self._configurations["checked"] += 1
        first = self._check(programs)
        if not first:
            _name_configuration(first, [site.describe(site.chosen) for site in sites])
        if first.exit_code == 1:
            return first
        self._undecided = None if first else first
        for report in self._further_calls(programs, variations):
            if report.exit_code == 1:
                return report
            if self._undecided is None and not report:
                self._undecided = report
        return self._summary(first) if self._undecided is None else self._undecided

    def _further_calls(self, programs: Programs, variations: Sequence[tuple[str, Site, int]]) -> Iterator[Report]:
        """Each other configuration, and each configuration as the choice of an autotuner's first call."""
        latest = {site: site.chosen for tuning in self._tunings.values() for site in tuning.sites.values()}
        for done, (side, site, position) in enumerate(variations, 1):
            if not self._may_go_on(done, len(variations) + 1):
                break
            try:
                self._configurations["checked"] += 1
                yield (report := self._check_call(programs, side, (site, position), {}))
            except Unlaunchable as cause:
                self._configurations["checked"] -= 1
                self._skip(site, position, str(cause))
                continue
            if report:
                yield self._check_call(programs, side, (site, position), {site: latest[site]})
            latest[site] = position
        for side, tuning in self._tunings.items():
            timed = {site: latest[site] for site in tuning.sites.values() if site in latest}
            if timed and self._undecided is None and self._is_about_tuning():
                yield self._check_call(programs, side, None, timed)

    def _is_about_tuning(self) -> bool:
        """A bound and a comparison of builds are of one configuration, after its tuning."""
        return self._session.bound is None and self._problem.variant is None

    def _note_pytorchs_rounding(self, programs: Programs) -> None:
        """The order in which PyTorch's own kernels add is not known."""
        if (wanted := self._session.bound) is None:
            return
        kinds = {side: {step.is_users for step in steps if not step.copies} for side, steps in programs.items()}
        if "reference" in kinds and True not in kinds["reference"]:
            wanted.exact_reference = True
            self._interface.assumptions.append("the reference is exact, as PyTorch nearly is when it is run in float64")
            del kinds["reference"]
        if any(False in each for each in kinds.values()):
            self._interface.assumptions.append("PyTorch's operations between launches round as plain loops would")

    def _may_go_on(self, done: int, total: int) -> bool:
        budget = self._session.options.get("tuning_budget", TUNING_BUDGET)
        if done == self._session.options.get("configurations"):
            self._interface.warnings.append(f"only {done} of {total} autotuned configurations were checked")
            return False
        if budget is None or self._session.seconds() <= budget:
            return True
        if self._undecided is not None:
            return False
        raise Undecided(
            f"{done} of {total} autotuned configurations passed within the budget of {budget:g} s; "
            f"raise tuning_budget, or accept that with configurations={done}"
        )

    def _skip(self, site: Site, position: int, cause: str) -> None:
        self._configurations["skipped"] += 1
        self._interface.warnings.append(f"skipped, as the autotuner would: {site.describe(position)}: {cause}")

    def _check_call(
        self, programs: Programs, side: str, varied: tuple[Site, int] | None, timed: Mapping[Site, int]
    ) -> Report:
        self._tunings[side].varied, self._tunings[side].timed = varied, timed
        try:
            report = self._check({**programs, side: self.capture(side)})
        except Undecided as reason:
            report = unchecked("unknown", str(reason))
        if not report:
            choices = [varied] if varied else [(site, site.chosen) for site in timed]
            _name_configuration(report, [site.describe(position) for site, position in choices])
        if timed and not report:
            report.data["first_call"] = True
            runs = [f"after a timing run of {site.describe(position)}" for site, position in timed.items()]
            hint = "Name what the kernel updates in the autotuner's `reset_to_zero` or `restore_value`."
            report.text += section("Only in the autotuner's first call", runs + [hint] * (report.exit_code == 1))
        return report

    def _summary(self, first: Report) -> Report:
        """One report for all that passed, with the weakest evidence and every note."""
        if self._configurations["total"] == 1 or self._session.bound is not None:
            return first
        reports = list(self._passed.values())
        warnings = [*(note for report in reports for note in report.warnings), *self._interface.warnings]
        assumptions = [note for report in reports for note in report.assumptions]
        summary = self._reissued(weakest(reports), assumptions, warnings)
        summary.text += section("Autotuning", [", ".join(f"{n} {what}" for what, n in self._configurations.items())])
        return summary

    def _compared(self) -> list[Buffer]:
        buffers = self._interface.declared.values()
        return [b for b in buffers if b.declaration and b.declaration.get("role") not in ("scratch", "consumed")]

    def _demand_substance(self, programs: Programs) -> None:
        """A pass must never mean that nothing was looked at."""
        line, steps = self._problem.line, programs["candidate"]
        if self._problem.require_launch and not any(step.is_users for step in steps):
            raise InputError(
                f"{line}: the candidate launches no kernel of its own, so only PyTorch would be checked; "
                "if that is meant, set require_launch=False"
            )
        changed = {buffer for each in programs.values() for step in each for buffer in step.changes()}
        if "reference" in programs and changed.isdisjoint(self._compared()):
            raise InputError(f"{line}: neither side returns or changes an element, so there is nothing to compare")
        needed = steps_for(self._compared(), steps, and_checks=False)
        if self._problem.require_launch and "reference" in programs and not any(step.is_users for step in needed):
            self._interface.warnings.append("no result depends on the kernels that the candidate launches")

    def _check(self, programs: Programs) -> Report:
        """Sides that differ may both be right, at a tie, at a kink or with masks of their own."""
        split = self._problem.split
        sides = split(programs["candidate"]) if split else programs
        report = self._compare(sides)
        if report.verdict != "inequivalent":
            return report
        owner = "candidate" if split else "reference"

        def vary(choices: Choices) -> Programs:
            try:
                steps = self.capture(owner, choices)
            except Exception as error:
                raise Undecided(
                    f"the sides differ, maybe only at a tie or a kink; to tell, one ran again: {error}"
                ) from None
            return split(steps) if split else {**sides, owner: steps}

        has_sites = self._is_about_tuning() and (self._choices[owner].met or self._choices[owner].has_kinks)
        trials = Trials(self._interface, sides, vary if has_sites else None, self._compare, self._ask)
        if split is None:
            needed = [steps_for(self._compared(), steps) for steps in sides.values()]
            if self._is_about_tuning() and (mask := dropout.lone_mask(self._interface, needed)):
                return self._with_own_mask(trials, mask)
            self._interface.demand_same_draws(needed)
        report, notes = answers.judged(trials, report)
        return self._reissued(report, [*report.assumptions, *notes], report.warnings) if report else report

    def _with_own_mask(self, trials: Trials, mask: Draw) -> Report:
        """The sides are not the same function of their draws, so a pass is only `safe`."""
        passed = dict(self._passed)
        try:
            report, notes = dropout.judged(trials, mask)
        finally:
            self._passed = passed
        if report and (report := self._compare({"candidate": trials.sides["candidate"]})):
            self._reissued(report, [*report.assumptions, *notes], report.warnings)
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

    def _compare(self, programs: Programs) -> Report:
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
        return self._reissued(plain, plain.assumptions, [*plain.warnings, warning])

    def _reissued(self, report: Report, assumptions: Sequence[str], warnings: Sequence[str]) -> Report:
        """A pass with other notes, which are also kept for the summary."""
        native = report._native
        native.assumptions, native.warnings = list(dict.fromkeys(assumptions)), list(dict.fromkeys(warnings))
        report._render(_without_files)
        return report

    def _decide(self, programs: Programs) -> Report:
        needed: dict[str, list[Step]] = {}
        aliases: dict[Buffer, Buffer] = {}
        read = {buffer for steps in programs.values() for step in steps for buffer in step.reads or ()}
        results = [result for result in self._interface.results.values() if result not in read]
        for number, (side, steps) in enumerate(programs.items()):
            live = steps_for(self._compared(), steps)
            live, own = without_copies(live, results, is_second=number > 0)
            needed[side] = fused(live, [*self._compared(), *own]) or [_idle(self._problem.line)]
            aliases |= own
        file = CheckFile(self._interface, needed, aliases)
        if (key := (file.text(), *file.listings().values())) in self._passed:
            return self._passed[key]
        report = self._run(file, self._session)
        report._check_file = file
        report._shapes = {name: buffer.shape for name, buffer in self._interface.declared.items()}
        if report:
            self._passed[key] = report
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
        if report.line == self._problem.line:
            report.data["cell"]["candidate"]["written_at"] = {"file": lines[0].file, "line": lines[0].number}

    def _run(self, file: CheckFile, session: Session) -> Report:
        count = self._configurations
        label = f"configuration {count['checked'] + count['skipped']} of {count['total']}: " * (count["total"] > 1)
        with temporary_folder() as folder:
            file.write_sources(folder, and_listings=False)
            name = (self._problem.folder or Path.cwd()) / "(captured)"
            try:
                spec = _native.parse_spec(file.text(str(folder)), name, {})
                spec.use_listings(file.listings())
                native = session.check(spec, label)
            except InputError as error:
                raise InputError(file.in_users_terms(str(error), name)) from None
            notes = [file.in_users_terms(note, name) for note in native.warnings]
            native.warnings = list(dict.fromkeys([*self._interface.warnings, *notes]))
            native.assumptions = [*self._interface.assumptions, *native.assumptions]
            return Report(native, spec, lambda text: _without_files(file.in_users_terms(text, name)))


def _without_files(text: str) -> str:
    """Nobody wrote the captured PTX, or the kernels that stand for PyTorch's operations."""
    text = re.sub(re.escape(tempfile.gettempdir()) + r"/kerneq-\w+/", "", text)
    text = re.sub(r"\s+of\s+(\w+-[0-9a-f]{12}|pytorch-\d+)\.ptx", "", text)
    return re.sub(r"pytorch<<<.*\n(?: +pytorch<<<.*\n)*", "PyTorch's operations\n", text)


def _idle(line: Line) -> Step:
    """A side with no launch at all would be taken for a missing one."""
    return assembled(Kernel((), torch.bool).step(line=line), ())


def _name_configuration(report: Report, descriptions: Sequence[str]) -> None:
    if descriptions:
        report.data["configuration"] = "; ".join(descriptions)
        report.text += section("In the autotuned configuration", descriptions)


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
