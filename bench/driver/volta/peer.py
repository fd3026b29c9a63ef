"""What Volta says of one of its benchmarks, and what that costs it: as it has published, or as its binary runs here."""

import json
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from ..programs import spawn
from ..results import Json, NoFigure, Status

KERNELS = "crates/volta_bench/kernels"
VERDICTS = {"EQUIV": "equivalent", "DIFF": "inequivalent", "RACE": "unsafe race", "REJECT": "unsafe", "OK": "safe"}

# Volta publishes no memory. These are from one run of a local build of 5d7530c; docs/volta.md has the conditions.
PEAK_GIB = {
    "(MatMul-1, MatMul-7)": 2.3,
    "(Attention, FA1)": 4.7,
    "(Causal-FA2-TC-naive, Causal-FA2-TC-fused)": 0.25,
    "(Conv2D-ref, Conv2D-opt)": 3.3,
    "(MatMul-1-32x32, GEMM-3)": 4.7,
    "(TL-32x32x32-ref, TL-32x32x32-opt)": 0.4,
}


@dataclass(frozen=True)
class Answer:
    verdict: str
    seconds: float
    peak_bytes: int | None

    @staticmethod
    def of(record: Json, peak_bytes: int | None) -> "Answer":
        """From an entry of Volta's JSON. Its own timers leave out the dump that it writes between its two phases."""
        if record["status"] not in VERDICTS:
            raise NoFigure(Status.FAILED, f"Volta gave {record['status']}: {record.get('detail')}")
        seconds = record["vc_gen_median_secs"] + (record.get("solve_median_secs") or 0)
        return Answer(VERDICTS[record["status"]], seconds, peak_bytes)


class Peer(Protocol):
    @property
    def source(self) -> str: ...

    def answer(self, benchmark: str) -> Answer: ...


@dataclass
class Published:
    checkout: Path
    source = "published, for an EPYC 7742 and one cell of each output; its memory is from an earlier local run"

    @cached_property
    def records(self) -> dict[str, Json]:
        """Each benchmark's latest run of each phase, as one record. Runs with Z3 are not its own procedure."""
        phases: dict[str, dict[str, Json]] = {"generate": {}, "solve": {}}
        for path in sorted(self.checkout.glob("results/*/*.json")):
            try:
                run = json.loads(path.read_text())
                if run["command"] in phases and not run["z3"]:
                    phases[run["command"]] |= {record["name"]: record for record in run["benchmarks"]}
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(f"{path} is not a run of Volta: {error!r}") from error
        solved = {name: record for name, record in phases["solve"].items() if record["status"] != "SKIP"}
        return {name: record | solved.get(name, {}) for name, record in phases["generate"].items()}

    def answer(self, benchmark: str) -> Answer:
        if benchmark not in self.records:
            raise NoFigure(Status.FAILED, f"the checkout's results have no {benchmark}")
        return Answer.of(self.records[benchmark], round(PEAK_GIB[benchmark] * 2**30) if benchmark in PEAK_GIB else None)


@dataclass
class Binary:
    checkout: Path
    program: Path
    cells: int  # of each output that it decides; 0 for all

    @property
    def source(self) -> str:
        return f"from a run side by side, in which it decided {self.cells or 'all'} of the cells of each output"

    def answer(self, benchmark: str) -> Answer:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "run.json"
            command: list[str | Path] = [self.program, "single", benchmark, "--json", output, "--out-dir", folder]
            command += ["--kernels-dir", self.checkout / KERNELS, "--iterations=1", f"--sample={self.cells}"]
            done = spawn([*command, "--no-log-file"])
            try:
                return Answer.of(json.loads(output.read_text())["benchmarks"][0], done.peak_bytes)
            except (OSError, LookupError, TypeError, ValueError) as error:
                raise NoFigure(Status.FAILED, f"Volta gave no result; exit code {done.code}: {done.errors}") from error
