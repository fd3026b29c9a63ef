"""A pytest plugin that runs a seeded sample of the tests within a budget, and logs each result as it comes.

Tests take turns by their function and operation, so that a short run reaches many kernels. Of one function's tests,
those with the smallest integer parameters come first.
"""

import json
import math
import os
import random
import re
from collections import defaultdict
from collections.abc import Generator, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import pytest

from .records import Record, read


@dataclass(frozen=True)
class Sample:
    seed: int = 0
    pattern: str = ""
    """Of the names of the tests."""
    again: str | None = None
    """A pattern of the results that are to be redone. Without it, only the tests that have no result are run."""
    most: int | None = None
    seconds: float | None = None
    """Of the CPU, after which no test is started."""
    largest: int | None = None
    """The product of a test's integer parameters."""

    @staticmethod
    def parse(text: str) -> "Sample":
        return Sample(**json.loads(text))

    def wants(self, test: str, earlier: str | None) -> bool:
        is_due = earlier is None if self.again is None else re.search(self.again, earlier or "")
        return bool(is_due and re.search(self.pattern, test))


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--audit-sample", type=Sample.parse, default=Sample(), help="as JSON")
    parser.addoption("--audit-log", type=Path, help="gets a line for each test")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Sampler(config.option.audit_log, config.option.audit_sample))


def _parameters(item: pytest.Item) -> dict[str, object]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def _size(item: pytest.Item) -> int:
    values = chain.from_iterable(each if isinstance(each, tuple) else [each] for each in _parameters(item).values())
    return math.prod(each for each in values if type(each) is int and each > 0)


def in_turns(items: Sequence[pytest.Item], seed: int) -> list[pytest.Item]:
    groups: defaultdict[Hashable, list[pytest.Item]] = defaultdict(list)
    for item in sorted(items, key=lambda each: random.Random(f"{seed}/{each.name}").random()):
        groups[item.nodeid.partition("[")[0], _parameters(item).get("operation")].append(item)
    turns = zip_longest(*(sorted(group, key=_size) for group in groups.values()))
    return [item for item in chain.from_iterable(turns) if item is not None]


def name_of(item: pytest.Item) -> str:
    return f"{item.path.name}::{item.nodeid.partition('::')[2]}"


def cpu_seconds() -> float:
    return sum(os.times()[:4])


class Sampler:
    def __init__(self, log: Path, sample: Sample) -> None:
        self._log, self._sample, self._seconds_left = log, sample, sample.seconds or math.inf
        self._earlier = {record.test: record.headline for record in read(log)}
        self._reports: list[pytest.TestReport] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._reports, start = [], cpu_seconds()
        try:
            return (yield)
        finally:
            if self._reports and self._reports[-1].when == "teardown":
                Record.of(name_of(item), self._reports, cpu_seconds() - start).append_to(self._log)
            self._seconds_left -= cpu_seconds() - start
            if self._seconds_left <= 0:
                item.session.shouldstop = "the audit's time is spent"

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        wanted = [item for item in items if self._sample.wants(name_of(item), self._earlier.get(name_of(item)))]
        wanted = [item for item in wanted if _size(item) <= (self._sample.largest or math.inf)]
        items[:] = in_turns(wanted, self._sample.seed)[: self._sample.most]
