"""The audit's figures, from its logs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from kerneq.testing.summary import cause_of

from .libraries import LIBRARIES
from .records import ALARMS, PASSES, SHOWN, Record, log_of, read

_BUG = re.compile(r"bugs_\w+\.py::test_bug\[(\w+): (\S+) (\S+)\]")
_MOST_CAUSES = 8


def _table(heads: str, rows: Iterable[Sequence[object]]) -> str:
    lines = [heads.split(", "), ["---"] * len(heads.split(", ")), *rows]
    return "\n".join(f"| {' | '.join(str(cell).replace('|', '&#124;') for cell in line)} |" for line in lines)


def _share(part: int, whole: int) -> str:
    return f"{part} ({part / whole:.0%})" if whole else "0"


def _tests(library: str) -> list[Record]:
    """Without the reproducers, and the tests that were skipped or launch nothing."""
    records = read(log_of(library, "checked"))
    return [each for each in records if not _BUG.match(each.test) and each.outcome not in ("skipped", "no kernel")]


def _is_own(test: str, library: str) -> bool:
    return not test.startswith(f"test_{library.replace('-', '_')}.py")


def _coverage(name: str, tests: Sequence[Record], own: int) -> list[object]:
    kernels = {digest: kernel for each in tests for digest, kernel in each.kernels.items()}
    passes, alarms = (sum(each.outcome in outcomes for each in tests) for outcomes in (PASSES, ALARMS))
    seconds = f"{median(each.seconds for each in tests):.2f} s"
    definite = _share(passes + alarms, len(tests))
    return [name, f"{len(tests)} ({own})", len(set(kernels.values())), len(kernels), passes, alarms, definite, seconds]


def _cause(test: Record) -> str:
    if test.outcome == "raised" or "the test raises" in test.headline:
        return "the call raises an exception"
    return re.sub(r"aten\.\S+|compared_at_\S+(, N\]?| N,?\]?)*|__nv_\w+", "X", cause_of(test.reason or "")).partition(
        ";"
    )[0]


def _hunt() -> list[str]:
    tests = {name: records for name in LIBRARIES if (records := _tests(name))}
    own = {name: sum(_is_own(each.test, name) for each in records) for name, records in tests.items()}
    every = [each for records in tests.values() for each in records]
    rows = [_coverage(f"{name} {LIBRARIES[name].version}", records, own[name]) for name, records in tests.items()]
    rows += [_coverage("all", every, sum(own.values()))] if every else []
    causes = Counter(_cause(each) for each in every if not each.is_definite)
    return [
        _table("library, tests (its own), functions, kernels, pass, alarm, definite, median", rows),
        _table("tests, commonest causes of no verdict", ((n, cause) for cause, n in causes.most_common(_MOST_CAUSES))),
    ]


def _bugs() -> str:
    places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for name in LIBRARIES:
        verdicts = {each.test: each.outcome for each in read(log_of(name, "checked"))}
        for each in sorted(read(log_of(name, "interpreted")), key=lambda each: each.test):
            if (bug := _BUG.match(each.test)) and each.outcome in SHOWN:
                is_refuted = verdicts.get(each.test) in ALARMS
                places[name, bug[1]].append(f"`{bug[2]}:{bug[3]}`{'' if is_refuted else ' †'}")
                counts.update(["shown", *["refuted"] * is_refuted])
    tests = {name: "miss it" if library.own_tests else "none that we can run" for name, library in LIBRARIES.items()}
    rows = [[name, kind, len(each), tests[name], ", ".join(each)] for (name, kind), each in places.items()]
    total = ["all", "", counts["shown"], "", f"kerneq raises an alarm on {counts['refuted']}; † marks the others"]
    return _table("library, kind, bugs, shipped tests, places", [*rows, total])


def _faults(name: str) -> list[tuple[Record, Record]]:
    checked = {each.test: each for each in read(log_of(name, "faults-checked"))}
    return [(each, checked[each.test]) for each in read(log_of(name, "faults-interpreted")) if each.test in checked]


def _planted() -> str:
    def row(name: str, faults: Sequence[tuple[Record, Record]], own: Sequence[Record]) -> list[object]:
        refuted, passed = (sum(each.outcome in outcomes for _, each in faults) for outcomes in (ALARMS, PASSES))
        caught = _share(sum(each.outcome in SHOWN for each, _ in faults), len(faults))
        by_own = f"{sum(each.outcome in SHOWN for each in own)} of {len(own)}"
        return [name, len(faults), _share(refuted, len(faults)), passed, caught, by_own]

    faults = {name: each for name in LIBRARIES if (each := _faults(name))}
    own = {name: [each for each, _ in pairs if _is_own(each.test, name)] for name, pairs in faults.items()}
    every = row("all", [pair for each in faults.values() for pair in each], [x for each in own.values() for x in each])
    heads = "library, faults, kerneq refutes, kerneq passes, the test catches on numbers, of those in its own tests"
    return _table(heads, [*(row(name, each, own[name]) for name, each in faults.items()), every])


def figures() -> str:
    return "\n\n".join(["### Tests", *_hunt(), "### Bugs", _bugs(), "### Planted faults", _planted()])


def alarms() -> list[str]:
    return [f"{each.test}: {each.headline}" for name in LIBRARIES for each in _tests(name) if each.outcome in ALARMS]


def has_passed_a_fault() -> bool:
    """A planted one, or a bug."""
    planted = [each for name in LIBRARIES for _, each in _faults(name)]
    bugs = [each for name in LIBRARIES for each in read(log_of(name, "checked")) if _BUG.match(each.test)]
    return any(each.outcome in PASSES for each in planted + bugs)
