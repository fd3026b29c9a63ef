"""The options of `pytest --kerneq`. pytest loads this in every run, so it imports nothing slow."""

import pytest

from ..errors import InputError, require_torch


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kerneq", "checking GPU tests for every input").addoption
    add("--kerneq", action="store_true", help="run GPU tests with no GPU, for every value of their random tensors")
    add("--kerneq-device", default="A100", metavar="NAME", help="the GPU that the tests see [A100]")
    add("--kerneq-timeout", type=float, default=60.0, metavar="SECONDS", help="for each test [60]")
    add("--kerneq-max-memory", metavar="SIZE", help="for each test, such as 4G")
    add(
        "--kerneq-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="another keyword of kerneq.check, such as configurations=1",
    )
    add(
        "--kerneq-compare",
        action="append",
        default=[],
        metavar="MODULE.FUNCTION",
        help="a function of the project's that asserts that two tensors are close",
    )
    add("--kerneq-allow-unknown", action="store_true", help="exit with 0 even if some tests are unknown")
    add("--kerneq-json", metavar="FILE", help="write a line of JSON for each test")
    add("--kerneq-save", metavar="FOLDER", help="write a check file for each test that is checked and does not pass")
    parser.addini("kerneq_compare", "as --kerneq-compare", type="args")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may already look for a GPU."""
    _start(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "kerneq(compare=..., **options): under --kerneq, the project's own comparisons, and the options"
    )
    _start(config)


def _start(config: pytest.Config) -> None:
    given = config.option if hasattr(config.option, "kerneq") else config.known_args_namespace
    given = given if given.kerneq else config.known_args_namespace
    if not getattr(given, "kerneq", False) or config.pluginmanager.has_plugin("kerneq-checks"):
        return
    try:
        require_torch()
        from .hooks import Hooks
        from .summary import Summary

        config.pluginmanager.register(Hooks(config, given), "kerneq-checks")
        config.pluginmanager.register(Summary(config, given), "kerneq-summary")
    except (InputError, TypeError) as error:
        raise pytest.UsageError(f"--kerneq: {error}") from None
