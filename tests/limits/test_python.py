"""Limits on sides in Python, from the process that goes on afterwards."""

import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from limits.stuck import IN_PYTHON

import kerneq
from kerneq.errors import Undecided, line_of_error
from kerneq.limits import run_apart

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
sys.path.insert(0, str(Path(__file__).parents[2] / "examples" / "triton"))
relu = pytest.importorskip("kernels").relu


def check(candidate, **options):
    return kerneq.check(torch.relu, candidate, kerneq.tensor(100), **{"timeout": 120, **options})


@pytest.fixture(scope="module", autouse=True)
def warm():
    assert check(relu, timeout=300)


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert psutil.Process().children(recursive=True) == []
    assert list(folder.glob("kerneq*")) == []


@pytest.mark.parametrize("stage", IN_PYTHON)
def test_a_stuck_stage_ends_at_the_timeout(tmp_path, stage):
    IN_PYTHON[stage](tmp_path, False)
    assert "time limit of 0.2 s" in kerneq.check_file(tmp_path / "check.toml", timeout=0.2).reason
    assert check(relu)


@pytest.mark.parametrize("stage", ["importing a side", "tracing", "PyTorch on the CPU"])
def test_a_growing_stage_ends_at_the_memory_limit(tmp_path, stage):
    IN_PYTHON[stage](tmp_path, True)
    assert "memory limit of 64 MiB" in kerneq.check_file(tmp_path / "check.toml", max_memory="64M").reason
    assert check(relu, max_memory="64M")


def test_the_limits_hold_through_a_sweep(tmp_path):
    IN_PYTHON["tracing"](tmp_path, False)
    found = kerneq.sweep(tmp_path / "check.toml", {"N": [1]}, tmp_path / "out", workers=1, timeout=0.2)
    assert ["time limit of 0.2 s" in result["reason"] for result in found.results] == [True]


def test_a_check_on_another_thread_is_not_harmed():
    with ThreadPoolExecutor(2) as threads:
        stuck = threads.submit(check, lambda x: time.sleep(600), timeout=0.2)
        sound = threads.submit(check, relu, timeout=None)
    assert "time limit" in stuck.result().reason
    assert sound.result()


def test_a_report_is_the_same_with_limits_as_without(tmp_path):
    def wrong(x):
        return relu(x - 1)

    reports = [check(wrong, timeout=timeout) for timeout in (None, 120)]
    for name, report in zip("ab", reports, strict=True):
        (tmp_path / name).mkdir()
        report.save(tmp_path / name / "saved.toml")
        assert kerneq.check_file(tmp_path / name / "saved.toml").verdict == "inequivalent"
    plain, held = reports
    assert (held.line, held.data["witness"]) == (plain.line, plain.data["witness"])
    assert held.replay_test() == plain.replay_test()
    assert torch.equal(*(report.witness["x"] for report in reports))


def test_an_exception_of_a_side_keeps_its_class_its_cause_and_its_line():
    class Local(Exception):
        def __init__(self, left, right):
            super().__init__(f"{left} is not {right}")
            self.left = left

    def side(x):
        raise Local(1, 2) from KeyError("why")

    with pytest.raises(Local, match="1 is not 2") as raised:
        check(side)
    assert (raised.value.left, repr(raised.value.__cause__)) == (1, "KeyError('why')")
    assert line_of_error(raised.value) == kerneq.Line(__file__, side.__code__.co_firstlineno + 1)


def test_a_side_that_crashes_gives_unknown():
    assert "crashed (exit code 7)" in check(lambda x: os._exit(7)).reason


def test_progress_reaches_the_callers_function():
    news = []
    assert check(relu, progress=news.append)
    assert {"capture", "reduce"} <= set(news)


def test_what_work_starts_ends_with_it():
    started = run_apart(lambda: subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
    assert not psutil.pid_exists(started)


def test_a_side_cannot_turn_a_compiler_that_was_ended_into_a_verdict():
    def forgiving(x):
        try:
            run_apart(lambda: os._exit(1))
        except Undecided:
            return relu(-x)

    assert "crashed" in check(forgiving, timeout=None).reason


def test_what_a_side_imports_never_runs_in_the_caller(tmp_path, monkeypatch):
    (tmp_path / "meddler.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    for _ in range(3):
        check(lambda x: __import__("meddler") and relu(x))
    assert "meddler" not in sys.modules


def test_a_fork_draws_what_the_caller_would():
    random.seed(1)
    assert run_apart(random.random) == random.random()


def test_a_report_that_is_cut_short_is_no_pass():
    whole = check(relu)._native
    for state in (b"", whole.__getstate__()[:-1], whole.__getstate__() + b"x"):
        with pytest.raises(kerneq.InputError, match="another build"):
            type(whole).__new__(type(whole)).__setstate__(state)
