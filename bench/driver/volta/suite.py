"""Runs kerneq on each check file, for CTA 0 and for the whole launch, and judges it against Volta."""

import json
import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import ROOT
from ..programs import refusal, spawn
from ..results import NoFigure, Status
from .peer import KERNELS, Answer, Peer

CHECK_FILES = ROOT / "bench/volta"
CONVERGED = "--assume-converged-warps"
# The limits, as shares of what Volta needs for CTA 0. They apply where that is over a second.
FIRST_CTA_TIME, FIRST_CTA_MEMORY, WHOLE_LAUNCH_TIME = 0.1, 0.25, 1.0


@dataclass(frozen=True)
class Check:
    name: str
    path: Path
    benchmark: str  # Volta's name for it
    expected: str
    options: tuple[str, ...] = ()

    @property
    def first_cta(self) -> list[str]:
        """The options that cut the launch down to CTA 0."""
        shape = tomllib.loads(self.path.read_text()).get("shape", {})
        return [f"--set={name}=1" for name in shape if name.startswith("GRID_")]


def checks_in(folder: Path) -> Iterator[Check]:
    for path in sorted(folder.glob("*.toml")):
        labels = dict(re.findall(r"^# ([a-z ]+): (.+)$", path.read_text(), re.MULTILINE))
        yield Check(path.stem, path, labels["volta"], labels["expect"])
        if "with converged warps" in labels:
            yield Check(f"{path.stem}, converged", path, labels["volta"], labels["with converged warps"], (CONVERGED,))


@dataclass
class Comparison:
    name: str
    volta: Answer | None = None
    first_cta: Answer | None = None
    whole: Answer | None = None
    status: Status = Status.MEASURED
    note: str = ""

    @property
    def has_limits(self) -> bool:
        return self.volta is not None and self.volta.seconds > 1

    def shares(self) -> tuple[float | None, float | None, float | None]:
        """Of Volta's cost: our time and memory for CTA 0, and our time for the whole launch."""
        volta, first, whole = self.volta, self.first_cta, self.whole
        if volta is None or first is None or not self.has_limits:
            return None, None, None
        memory = first.peak_bytes / volta.peak_bytes if first.peak_bytes and volta.peak_bytes else None
        return first.seconds / volta.seconds, memory, whole.seconds / volta.seconds if whole else None

    def judge(self) -> None:
        limits = (FIRST_CTA_TIME, FIRST_CTA_MEMORY, WHOLE_LAUNCH_TIME)
        if self.has_limits:
            is_met = all(share is None or share <= limit for share, limit in zip(self.shares(), limits, strict=True))
            self.status = Status.MET if is_met else Status.MISSED


@dataclass
class Suite:
    kerneq: Path
    checkout: Path
    peer: Peer
    timeout: float  # for each check
    check_files: Path = CHECK_FILES

    def compare_all(self, names: re.Pattern[str]) -> Iterator[Comparison]:
        answers: dict[str, Answer] = {}
        with tempfile.TemporaryDirectory() as folder:
            # Sources are relative to a check file, so the files are put beside a link to the checkout's kernels.
            shutil.copytree(self.check_files, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("kernels"))
            (Path(folder) / "kernels").symlink_to(self.checkout.resolve() / KERNELS)
            for check in checks_in(Path(folder)):
                if not names.search(check.name):
                    continue
                row = Comparison(check.name)
                try:
                    row.volta = answers[check.benchmark] = answers.get(check.benchmark) or self.peer.answer(
                        check.benchmark
                    )
                    self.measure(check, row)
                except NoFigure as reason:
                    row.status, row.note = reason.status, str(reason)
                yield row

    def measure(self, check: Check, row: Comparison) -> None:
        runs = [self.run(check, check.first_cta) for _ in range(3 if row.has_limits else 1)]
        row.first_cta = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
        try:
            row.whole = self.run(check, []) if check.first_cta else row.first_cta
        except NoFigure as stop:
            if stop.status == Status.UNFINISHED and row.volta and row.has_limits and self.timeout > row.volta.seconds:
                stop.status = Status.MISSED
            raise
        row.judge()

    def run(self, check: Check, options: list[str]) -> Answer:
        limits = ["--backend=cpu", "--threads=1", f"--timeout={self.timeout}"]
        done = spawn([self.kerneq, "check", "--json", check.path, *limits, *check.options, *options])
        if not done.output:
            raise refusal(f"exit code {done.code}: {done.errors}")
        report = json.loads(done.output)
        verdict = f"unsafe {report['kind']}" if report["verdict"] == "unsafe" else report["verdict"]
        if verdict == "unknown" and report["stats"]["seconds"]["total"] >= self.timeout:
            raise NoFigure(Status.UNFINISHED, f"stopped after {self.timeout:.3g} s")
        if verdict != check.expected:
            raise NoFigure(
                Status.FAILED, f"{verdict}, and not {check.expected}: {report.get('reason', '')}".rstrip(": ")
            )
        return Answer(verdict, done.cpu_seconds, done.peak_bytes)
