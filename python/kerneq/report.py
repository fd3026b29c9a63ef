"""The outcome of a check, as an object."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from .errors import InputError, Line, user_line
from .findings import places
from .sarif import sarif

if TYPE_CHECKING:
    import torch

    from .checkfile import CheckFile

Verdict = Literal[
    "equivalent", "safe", "inequivalent", "unstable", "unsafe", "unknown", "bounded", "within", "exceeded"
]

_EXIT_CODES = {
    "equivalent": 0,
    "safe": 0,
    "inequivalent": 1,
    "unstable": 1,
    "unsafe": 1,
    "unknown": 3,
    "bounded": 0,
    "within": 0,
    "exceeded": 1,
}
_COLOURS = {0: "#1a7f37", 1: "#cf222e", 3: "#9a6700"}


@dataclass(frozen=True)
class Access:
    """One thread's part in a fault."""

    action: str
    thread: tuple[int, ...]
    cta: tuple[int, ...]
    kernel: str
    line: Line
    called_from: tuple[Line, ...]
    """The calls that lead to `line`, innermost first."""


class Report:
    """True only where the command would exit with 0. Printed, it reads as the command's report does."""

    def __init__(
        self, native: "_native.Result", spec: _native.Spec, reword: Callable[[str], str] = lambda text: text
    ) -> None:
        self._native, self._spec = native, spec
        self.data: dict[str, Any] = {}
        """What `kerneq check --json` prints."""
        self.text = ""
        self._render(reword)
        self._check_file: CheckFile | None = None
        self._replay: Callable[[Report], str] | None = None
        self._shapes: Mapping[str, Sequence[int]] = {}
        self._caller = user_line()

    def _render(self, reword: Callable[[str], str]) -> None:
        self.data = _reworded(json.loads(self._native.json(self._spec)), reword)
        self.text = reword(self._native.text(self._spec))

    @property
    def verdict(self) -> Verdict:
        verdict: Verdict = self.data["verdict"]
        return verdict

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.verdict]

    @property
    def kind(self) -> str | None:
        """Of the fault, for `unsafe` and `unstable`."""
        return self.data.get("kind")

    @property
    def reason(self) -> str | None:
        """For `unknown`."""
        return self.data.get("reason")

    @property
    def assumptions(self) -> list[str]:
        return list(self.data["assumptions"])

    @property
    def warnings(self) -> list[str]:
        return list(self.data["warnings"])

    @property
    def stats(self) -> dict[str, Any]:
        return dict(self.data["stats"])

    @property
    def machine(self) -> dict[str, str] | None:
        """What the `reference` and the `candidate` leave in the witness's cell, when run in machine arithmetic."""
        values: dict[str, str] | None = self.data.get("witness", {}).get("machine")
        return values

    @property
    def replay(self) -> str | None:
        """For `unsafe`: what a run in machine arithmetic showed."""
        return self.data.get("replay")

    @property
    def difference_bound(self) -> float | None:
        """For `equivalent`, if the sides differ by under half an ulp of f32: by how much, relative to the reference."""
        return self.data.get("difference_bound")

    @property
    def steps(self) -> list[str]:
        """With `explain`: how the verdict was reached."""
        return list(self.data.get("steps", ()))

    @property
    def configuration(self) -> str | None:
        """The autotuner's configuration that a failure is of."""
        return self.data.get("configuration")

    @property
    def blame(self) -> list[Line]:
        """With `blame=True`: where the candidate first parts from the reference, the likeliest first."""
        return [Line(suspect["file"], suspect["line"]) for suspect in self.data.get("blame", ())]

    @property
    def outputs(self) -> dict[str, dict[str, Any]]:
        """Of a bound: the errors of each tensor."""
        return {output["tensor"]: output for output in self.data.get("outputs", ())}

    @property
    def hazards(self) -> list[dict[str, Any]]:
        """Of a bound: what goes wrong on the machine and not over the reals."""
        return list(self.data.get("hazards", ()))

    @property
    def tolerance(self) -> dict[str, float] | None:
        """Of a bound: the `atol` and `rtol` that no output can exceed, as keywords for `assert_close`."""
        each = [output["tolerance"] for output in self.outputs.values()]
        return {key: max(own[key] for own in each) for key in ("atol", "rtol")} if each and all(each) else None

    @property
    def line(self) -> Line | None:
        """Where the candidate stores the cell that differs, or where the fault is."""
        return next((Line(place["file"], place["line"]) for place in places(self.data)), None)

    @property
    def accesses(self) -> list[Access]:
        """For `unsafe`: the threads that take part, each with its line and its chain of calls."""
        return [_access(each) for each in self.data.get("check", self.data).get("accesses", ())]

    @cached_property
    def witness(self) -> "dict[str, torch.Tensor] | None":
        """The symbolic inputs on which the failure shows, by name, on the CPU. None if it needs no special ones."""
        from .witness import tensors

        values = self._native.witness(self._spec)
        return None if values is None else tensors(self._spec, values, self._shapes)

    def save_witness(self, file: str | os.PathLike[str]) -> bool:
        """Writes it for `numpy.load`, and says whether there is one."""
        return self._native.save_witness(self._spec, Path(file))

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes what was captured as a check file, with its PTX in a folder beside it. It needs no Python."""
        if self._check_file is None:
            raise InputError("this report has no captured launches to save")
        self._check_file.save(Path(file))

    def replay_test(self) -> str:
        """The source of a pytest file that shows the failure on a real GPU."""
        if self._replay is None or self.exit_code != 1:
            raise InputError("only a failure of Python functions can be replayed")
        return self._replay(self)

    def page(self, title: str = "a check") -> str:
        """The report as one HTML page."""
        from .pages import check_page

        return check_page(title, self.data, self.text)

    def sarif(self) -> str:
        """The findings as a SARIF log. One with no line of its own is at the check file's candidate, or at the call."""
        file = self._spec.file
        origin = Line(str(file), self._spec.candidate[0].line) if file.is_file() else self._caller
        return sarif([(self.data, "")], origin)

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<kerneq.Report {self.text.partition(chr(10))[0]}>"

    def _repr_html_(self) -> str:
        from .pages import render

        headline, _, rest = self.text.partition("\n")
        parts = {"summary": headline.removeprefix(self.verdict), "details": rest.strip()}
        return render("notebook", verdict=self.verdict, colour=_COLOURS[self.exit_code], is_open=not self, **parts)


def weakest(passes: Iterable[Report]) -> Report:
    """The pass that promises least: that with the largest difference, or else with no proof."""
    return max(passes, key=lambda each: (each.difference_bound or 0, each.data.get("evidence", "proof") != "proof"))


def _access(data: Mapping[str, Any]) -> Access:
    line, *calls = (Line(place["file"], place["line"]) for place in (data, *data.get("called_from", ())))
    return Access(data["action"], tuple(data["thread"]), tuple(data["cta"]), data["kernel"], line, tuple(calls))


def _reworded(value: Any, reword: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _reworded(entry, reword) for key, entry in value.items()}
    if isinstance(value, list):
        return [_reworded(entry, reword) for entry in value]
    return reword(value) if isinstance(value, str) else value


def unchecked(verdict: Verdict, reason: str, assumptions: Sequence[str] = (), warnings: Sequence[str] = ()) -> Report:
    """A report on programs that were never run."""
    native = _native.Report.unknown(reason)
    native.assumptions, native.warnings = list(assumptions), list(warnings)
    report = Report(native, _native.Spec())
    notes = [(title, lines) for title, lines in (("Assuming", assumptions), ("Warnings", warnings)) if lines]
    report.data["verdict"] = verdict
    report.text = f"{verdict}: {reason}\n" + "".join(section(title, lines) for title, lines in notes)
    return report


def sizes_of(native: "_native.Result") -> dict[str, list[int]]:
    kinds = ("blocks", "vectors", "tiles", "limits", "guards")
    return {kind: sorted(getattr(native.sizes, kind)) for kind in kinds} if isinstance(native, _native.Report) else {}


def section(title: str, lines: Sequence[str]) -> str:
    return f"\n{title}\n" + "".join(f"  {line}\n" for line in lines)
