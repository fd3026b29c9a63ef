"""What a run of the benchmarks found, and its form in JSON."""

import json
import os
import platform
import re
import shutil
import subprocess
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Status(StrEnum):
    MET = "met"
    MISSED = "missed"
    MEASURED = "measured"  # there is no limit to meet
    UNFINISHED = "unfinished"  # stopped before its limit, or never started, for want of time
    SKIPPED = "skipped"  # the machine lacks what it needs
    FAILED = "failed"  # a wrong verdict, no verdict or an error


class NoFigure(Exception):
    """Why a measurement has no value."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Peer:
    """Another checker's figure, in the unit of its row."""

    name: str
    value: float
    unfinished: bool = False


@dataclass
class Row:
    name: str
    work: str
    unit: str
    limit: float | None = None
    more_is_better: bool = False
    memory_limit: int | None = None
    peers: tuple[Peer, ...] = ()
    value: float | None = None
    peak_bytes: int | None = None
    status: Status = Status.UNFINISHED
    note: str = ""
    stats: Json | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.value is None or not self.limit else self.value / self.limit

    def judge(self, value: float) -> None:
        self.value = value
        if self.limit is None:
            self.status = Status.MEASURED
            return
        fast = value >= self.limit if self.more_is_better else value <= self.limit
        small = self.memory_limit is None or (self.peak_bytes or 0) <= self.memory_limit
        self.status = Status.MET if fast and small else Status.MISSED


@dataclass(frozen=True)
class Sample:
    """One check that gave the right verdict, without its compile time."""

    shape: dict[str, int]
    seconds: float
    peak_bytes: int
    stats: Json

    def throughput(self) -> dict[str, float]:
        counts = ("cells", "thread_instructions", "modular_multiplications")
        return {count: self.stats[count] / self.seconds for count in counts}

    def stages(self) -> dict[str, float]:
        execute, decide = self.stats["seconds"]["execute"], self.stats["seconds"]["decide"]
        return {"execute": execute, "decide": decide, "other": max(0.0, self.seconds - execute - decide)}


@dataclass(frozen=True)
class Machine:
    processor: str
    cores: int
    threads: int
    gpu: str = ""

    @staticmethod
    def this_one(threads: int) -> "Machine":
        model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        cores = len(os.sched_getaffinity(0))
        query = ["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"]
        asked = subprocess.run(query, capture_output=True, text=True, check=False) if shutil.which(query[0]) else None
        gpu = asked.stdout.strip() if asked and asked.returncode == 0 else ""
        return Machine(model[1] if model else platform.machine(), cores, threads or cores, gpu)

    def __str__(self) -> str:
        return f"{self.gpu and self.gpu + ' and '}{self.processor}, {self.cores} cores; checks use {self.threads}"


@dataclass
class Results:
    machine: Machine
    quick: bool
    rows: list[Row] = field(default_factory=list)
    growth: dict[str, list[Sample]] = field(default_factory=dict)

    def update(self, later: "Results") -> None:
        """Takes the rows and families that `later` has, in place of those with the same name."""
        if (later.machine, later.quick) != (self.machine, self.quick):
            raise ValueError("the runs differ in their machine, their threads or --quick")
        self.rows = list({row.name: row for row in self.rows + later.rows}.values())
        self.growth |= later.growth

    def to_json(self) -> str:
        data = asdict(self)
        data["rows"] = [asdict(row) | {"ratio": row.ratio} for row in self.rows]
        data["growth"] = {
            family: [asdict(s) | {"per_second": s.throughput(), "stage_seconds": s.stages()} for s in samples]
            for family, samples in self.growth.items()
        }
        return json.dumps(data, indent=2) + "\n"

    @staticmethod
    def from_json(text: str) -> "Results":
        def stored(kind: type[Row | Sample], entry: Json) -> Json:
            return {member.name: entry[member.name] for member in fields(kind)}

        def row(entry: Json) -> Row:
            typed: Json = {"status": Status(entry["status"]), "peers": tuple(Peer(**peer) for peer in entry["peers"])}
            return Row(**stored(Row, entry) | typed)

        data = json.loads(text)
        growth = {family: [Sample(**stored(Sample, s)) for s in samples] for family, samples in data["growth"].items()}
        return Results(Machine(**data["machine"]), data["quick"], [row(entry) for entry in data["rows"]], growth)
