"""Captures the sides of a check, and checks them in each configuration of their autotuners."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import answers
from .capture import compiled
from .capture.devices import Device
from .capture.machine import recording_launches
from .capture.paths import Body, record
from .capture.recording import Recording
from .capture.tuning import TUNING, Site, Tuning, Unlaunchable, overriding
from .deciding import Decider, reissued
from .errors import InputError, Line, Undecided
from .interface import Interface, Mismatch
from .lowering import kinks
from .lowering.choices import Choices
from .options import TUNING_BUDGET, Session
from .program import Programs, Step, steps_for
from .report import Report, section, unchecked, weakest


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
        self._decider = Decider(problem.interface, session, problem.line, problem.folder)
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
            compiled.forget()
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
            if report and site.has_timing_runs:
                yield self._check_call(programs, side, (site, position), {site: latest[site]})
            latest[site] = position
        for side, tuning in self._tunings.items():
            timed = {site: latest[site] for site in tuning.sites.values() if site in latest and site.has_timing_runs}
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
        reports = list(self._decider.passed.values())
        warnings = [*(note for report in reports for note in report.warnings), *self._interface.warnings]
        assumptions = [note for report in reports for note in report.assumptions]
        summary = reissued(weakest(reports), assumptions, warnings)
        summary.text += section("Autotuning", [", ".join(f"{n} {what}" for what, n in self._configurations.items())])
        return summary

    def _demand_substance(self, programs: Programs) -> None:
        """A pass must never mean that nothing was looked at."""
        line, steps = self._problem.line, programs["candidate"]
        require_launch = self._problem.require_launch and not self._interface.has_compiled_code
        if require_launch and not any(step.is_users for step in steps):
            raise InputError(
                f"{line}: the candidate launches no kernel of its own, so only PyTorch would be checked; "
                "if that is meant, set require_launch=False"
                + "".join(f"\n{each}" for each in self._interface.uncompiled)
            )
        changed = {buffer for each in programs.values() for step in each for buffer in step.changes()}
        if "reference" in programs and changed.isdisjoint(self._decider.compared()):
            raise InputError(f"{line}: neither side returns or changes an element, so there is nothing to compare")
        needed = steps_for(self._decider.compared(), steps, and_checks=False)
        if require_launch and "reference" in programs and not any(step.is_users for step in needed):
            self._interface.warnings.append("no result depends on the kernels that the candidate launches")

    def _check(self, programs: Programs) -> Report:
        """Sides that differ may both be right, at a tie, at a kink or with masks of their own."""
        split = self._problem.split
        sides = split(programs["candidate"]) if split else programs
        count = self._configurations
        if count["total"] > 1:
            self._decider.label = f"configuration {count['checked'] + count['skipped']} of {count['total']}: "
        report = self._decider.compare(sides)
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
        return self._decider.with_other_answers(
            report, sides, vary if has_sites else None, has_own_draws=split is None, may_mask=self._is_about_tuning()
        )


def _name_configuration(report: Report, descriptions: Sequence[str]) -> None:
    if descriptions:
        report.data["configuration"] = "; ".join(descriptions)
        report.text += section("In the autotuned configuration", descriptions)
