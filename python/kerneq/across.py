"""Compares a candidate with itself as other compiler settings build it, so that a fault of the compiler shows."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from . import _native
from .errors import InputError, Undecided
from .options import Session
from .report import Report, section, unchecked, weakest

Variants = Iterator[tuple[str, Callable[[], Report]]]

_FLAGS = {"-O0": ["-Xcicc", "-O0"], "-O1": ["-Xcicc", "-O1"], "-G": ["-G"]}
_ARCHITECTURES = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90")
_TRITON = [{"num_warps": count} for count in (1, 2, 4, 8)] + [{"num_stages": count} for count in (1, 2, 3, 4)]


def cuda_variants(load: Callable[[], _native.Spec], session: Session) -> Variants:
    """`load` gives a fresh spec each time."""

    def compare(flags: list[str], arch: str | None) -> Report:
        spec = load()
        spec.reference, changed = spec.candidate, spec.candidate
        for launch in changed:
            if launch.source.suffix.lower() == ".cu":
                launch.flags, launch.arch = [*launch.flags, *flags], arch or launch.arch
        spec.candidate = changed
        return Report(session.check(spec), spec)

    own = {launch.arch for launch in load().candidate if launch.source.suffix.lower() == ".cu"}
    if own:
        yield from ((name, partial(compare, flags, None)) for name, flags in _FLAGS.items())
        yield from ((arch, partial(compare, [], arch)) for arch in _ARCHITECTURES if {arch} != own)


def triton_variants(compare: Callable[[Mapping[str, Any], str | None], Report], device: str) -> Variants:
    """`compare` takes the settings and the device of the changed side."""
    for settings in _TRITON:
        yield ", ".join(f"{name}={value}" for name, value in settings.items()), partial(compare, settings, None)
    yield from ((arch, partial(compare, {}, arch)) for arch in ("sm_80", "sm_90") if arch != device)


def compare_variants(variants: Variants, where: str) -> Report:
    """The first failure; or else the first `unknown`; or else the pass with the weakest evidence."""
    outcomes: dict[str, str] = {}
    reports: dict[str, Report] = {}
    errors = []
    for name, compare in variants:
        try:
            reports[name] = compare()
            outcomes[name] = reports[name].verdict
        except Undecided as reason:
            reports[name], outcomes[name] = unchecked("unknown", str(reason)), "unknown"
        except Exception as error:
            if not isinstance(error, InputError) and type(error).__name__ != "OutOfResources":
                raise
            errors.append(error)
            lines = [line for line in str(error).splitlines() if "error" in line] or str(error).splitlines()
            outcomes[name] = f"skipped: {lines[0].strip()}"
        if name in reports and reports[name].exit_code == 1:
            break
    if not reports:
        raise (
            errors[0]
            if errors
            else InputError(f"{where}: the candidate has no .cu source or Triton kernel to build in other ways")
        )
    by_code = {each.exit_code: each for each in reversed(reports.values())}
    report = by_code.get(1, by_code.get(3, weakest(reports.values())))
    report.data["across"] = outcomes
    title = "The reference is the candidate as it is, and it was compared with"
    report.text += section(title, [f"{each:14}{outcome}" for each, outcome in outcomes.items()])
    if not report:
        name = report.data["variant"] = next(name for name, each in reports.items() if each is report)
        report.text = report.text.replace("\n", f" (with {name})\n", 1)
    return report
