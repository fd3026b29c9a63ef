"""Gives pytest a stand-in for the GPU, and has it check each test in place of calling it."""

import ast
import functools
import inspect
import os
import re
from argparse import Namespace
from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import pytest

from ..capture.devices import device_named
from ..capture.machine import seeing
from ..capture.recording import NotRecording
from ..errors import InputError, Line
from ..options import Options, Session
from .comparisons import adapting, function_named, replace_assert_close
from .fixtures import Fixtures, NeedsGpu
from .results import Outcome, Result
from .trial import run_test

_RESULT = pytest.StashKey[Result]()


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--kerneq-option takes NAME=VALUE, and not {text!r}")
    try:
        return name.strip().replace("-", "_"), ast.literal_eval(value.strip())
    except (ValueError, SyntaxError):
        return name.strip().replace("-", "_"), {"true": True, "false": False}.get(value.strip().lower(), value)


class Hooks:
    def __init__(self, config: pytest.Config, given: Namespace) -> None:
        workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
        self._options: dict[str, Any] = {
            "timeout": given.kerneq_timeout,
            "max_memory": given.kerneq_max_memory,
            "threads": max(1, len(os.sched_getaffinity(0)) // workers),
            "progress": None,
            **dict(map(_option, given.kerneq_option)),
        }
        Session(cast(Options, self._options))
        self._device = given.kerneq_device
        self._folder = Path(given.kerneq_save).absolute() if given.kerneq_save else None
        self._comparisons = [*given.kerneq_compare, *config.getini("kerneq_compare")]
        self._fixtures = Fixtures()
        patches = ExitStack()
        config.add_cleanup(patches.close)
        patches.enter_context(seeing(device_named(self._device)))
        patches.enter_context(replace_assert_close())
        patches.enter_context(self._fixtures.on_the_cpu())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if not isinstance(item, pytest.Function) or inspect.iscoroutinefunction(item.obj):
            return (yield)
        function = item.obj

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> None:
            __tracebackhide__ = True
            self._check(item, functools.partial(function, *args, **kwargs))

        item.obj = checked
        try:
            return (yield)
        finally:
            item.obj = function

    def _check(self, item: pytest.Function, test: Callable[[], object]) -> None:
        __tracebackhide__ = True
        options, comparisons = dict(self._options), list(self._comparisons)
        for marker in reversed(list(item.iter_markers("kerneq"))):
            own = marker.kwargs.get("compare", ())
            comparisons += [*marker.args, *(own if isinstance(own, list | tuple) else [own])]
            options |= {name: value for name, value in marker.kwargs.items() if name != "compare"}
        device = device_named(options.pop("device", self._device))
        functions = [function_named(each, item.module) for each in comparisons]
        line = Line(str(item.path), (item.location[1] or 0) + 1)
        stem = re.sub(r"[^\w-]+", "_", f"{item.path.stem}-{item.nodeid.partition('::')[2]}").strip("_")[:200]
        file = self._folder and self._folder / f"{stem}.toml"
        with self._fixtures.set_aside(), adapting(functions):
            result = run_test(test, self._fixtures, device, line, Session(cast(Options, options)), file)
        if not result.uses_gpu:
            try:
                with self._fixtures.refusing_the_gpu():
                    test()
                result = Result(Outcome.NO_KERNEL)
            except (NeedsGpu, NotRecording):
                result = result if result.outcome == Outcome.UNKNOWN else Result.unknown("it differs when run again")
        item.stash[_RESULT] = result
        if result.raised is not None:
            result.raised.again()
        if result.outcome.is_failure:
            pytest.fail(result.text, pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """To the other plugins, such as that for JUnit, an unknown test is a skipped one."""
        report = yield
        result = item.stash.get(_RESULT, None) if call.when == "call" else None
        if call.excinfo is not None and call.excinfo.errisinstance(NotRecording):
            result = Result.unknown("a kernel is launched outside the test's own function, as in a fixture")
        if result is None or (report.skipped and result.outcome != Outcome.UNKNOWN and not hasattr(report, "wasxfail")):
            return report
        vars(report)["kerneq"] = result.as_json()
        for properties in (item.user_properties, report.user_properties):
            properties.append(("kerneq", result.outcome.value))
        if result.outcome == Outcome.UNKNOWN:
            vars(report).pop("wasxfail", None)
            report.outcome = "skipped"
            report.longrepr = str(item.path), (item.location[1] or 0) + 1, f"unknown: {result.reason}"
        if result.text and not result.outcome.is_failure:
            report.sections.append(("kerneq", result.text))
        return report
