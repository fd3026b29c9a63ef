"""A pytest plugin that plants faults in the kernels of tests that kerneq has passed.

Under the interpreter it draws faults, and keeps those that change the gap between two compared tensors.
Under `--kerneq` it checks the same tests with the same faults.
"""

import json
import random
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any
from unittest.mock import patch

import pytest
import torch
from _pytest.runner import runtestprotocol

from .cases import tensors_of
from .faults import Fault
from .libraries import LIBRARIES
from .records import Record, log_of, read
from .sampling import Sample, cpu_seconds, in_turns, name_of

Pair = tuple[torch.Tensor, torch.Tensor]

_FAULTS = 30
_TRIES_IN_A_TEST = 8
_FAULTS_IN_A_TEST = 2
_MOST_SECONDS = 3


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--plant", choices=LIBRARIES, help="the library")
    parser.addoption("--plant-sample", type=Sample.parse, default=Sample(), help="as JSON")


def pytest_runtestloop(session: pytest.Session) -> bool:
    library, sample = session.config.option.plant, session.config.option.plant_sample
    (_check if session.config.getoption("kerneq", False) else _draw)(session.items, library, sample)
    return True


def _run(item: pytest.Item, name: str) -> Record:
    start = cpu_seconds()
    return Record.of(name, runtestprotocol(item, log=False), cpu_seconds() - start)


def _check(items: Sequence[pytest.Item], library: str, sample: Sample) -> None:
    log, by_name = log_of(library, "faults-checked"), {name_of(item): item for item in items}
    earlier = {record.test: record.headline for record in read(log)}
    for drawn in read(log_of(library, "faults-interpreted")):
        if sample.wants(drawn.test, earlier.get(drawn.test)):
            with Fault(**json.loads(drawn.text)).planted():
                _run(by_name[drawn.test.rpartition(" with ")[0]], drawn.test).append_to(log)


def _give_up(*_: object) -> None:
    raise TimeoutError


@contextmanager
def _listening(item: Any, library: str, heard: list[Pair]) -> Iterator[None]:
    """Copies the operands of the test's comparisons, and ends a test that takes too long."""

    def noting(function: Callable[..., Any]) -> Callable[..., Any]:
        def compare(*args: Any, **named: Any) -> Any:
            operands = [each.detach().clone() for each in tensors_of(args)]
            if len(operands) >= 2:
                heard.append((operands[0], operands[1]))
            return function(*args, **named)

        return compare

    places = [(torch.testing, "assert_close"), (torch, "allclose"), (torch, "equal"), (item.module, "assert_close")]
    places += [(item.module, name.rpartition(".")[2]) for name in LIBRARIES[library].compare.split()]
    with ExitStack() as patches:
        for owner, name in places:
            if hasattr(owner, name):
                patches.enter_context(patch.object(owner, name, noting(getattr(owner, name))))
        signal.signal(signal.SIGVTALRM, _give_up)
        signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS)
        patches.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
        yield


def _differ(before: Pair, after: Pair) -> bool:
    """By more than rounding would explain. In a test of a kernel against itself, a fault changes both tensors alike."""
    if before[0].numel() == 0:
        return False
    epsilon = max(torch.finfo(each.dtype).eps if each.is_floating_point() else 0 for each in before)
    noise = epsilon and max(8 * epsilon, 1e-5) * before[0].double().nan_to_num(0, 0, 0).abs().max().item()
    old, new = (
        (a.double() - b.double()).where(~a.double().isclose(b.double(), 0, 0, True), 0) for a, b in (before, after)
    )
    return not torch.allclose(old, new, rtol=0, atol=noise, equal_nan=True)


def _draw(items: Sequence[pytest.Item], library: str, sample: Sample) -> None:
    """The outcome is "wrong" if the test itself notices the fault, and "right" if it does not."""
    from .interpreter import TRACE

    log, start = log_of(library, "faults-interpreted"), cpu_seconds()
    passed = {record.test for record in read(log_of(library, "checked")) if record.outcome == "equivalent"}
    kept = {Fault(**json.loads(record.text)) for record in read(log)}
    used = {record.test.rpartition(" with ")[0] for record in read(log)}
    for item in in_turns([each for each in items if name_of(each) in passed - used], sample.seed):
        name, right, goal = (
            name_of(item),
            list[Pair](),
            min(len(kept) + _FAULTS_IN_A_TEST, sample.most or _FAULTS),
        )
        if len(kept) >= goal or (sample.seconds and cpu_seconds() - start > sample.seconds):
            return
        with _listening(item, library, right):
            if not sample.wants(name, None) or _run(item, name).outcome != "right":
                continue
        faults = [each for kernel in dict.fromkeys(TRACE.kernels) for each in Fault.all_of(kernel) if each not in kept]
        for fault in random.Random(f"{sample.seed}/{name}").sample(faults, min(len(faults), _TRIES_IN_A_TEST)):
            with fault.planted(), _listening(item, library, seen := list[Pair]()):
                _run(item, name)
            if not isinstance(TRACE.error, AssertionError | None) or not any(map(_differ, right, seen)):
                continue
            kept.add(fault)
            outcome, test = "wrong" if TRACE.error else "right", f"{name} with {fault.kernel}#{fault.number}"
            Record(test, outcome, reason=fault.describe(), text=json.dumps(asdict(fault))).append_to(log)
            if len(kept) >= goal:
                break
