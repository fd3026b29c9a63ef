"""A point that is stuck is ended, and so is a whole sweep, with nothing left behind."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from sweeps import killing

import kerneq

STUCK = """
import ctypes, os, subprocess, sys, tempfile
import kerneq

def check(how):
    if how == "not_at_all":
        return kerneq.check_file("copy.toml")
    if how == "in_its_own_limit":
        return kerneq.check_file("endless.toml", timeout=0.2)
    tempfile.mkdtemp()
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
    with open("processes.draft", "w") as stream:
        print(os.getppid(), os.getpid(), daemon.pid, file=stream)
    os.rename("processes.draft", "processes")
    if how == "in_memory":
        kept = b"x" * (1 << 30)
    if how == "in_a_childs_memory":
        subprocess.run([sys.executable, "-c", "import time; kept = b'x' * (1 << 30); time.sleep(600)"])
    # This holds the GIL, and comes back from no signal.
    ctypes.PyDLL(None).system(b"exec sleep 600")
"""


@pytest.fixture
def stuck(pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stuck.py").write_text(STUCK)
    Path("endless.toml").write_text(pair.read_text().replace("copy.ptx", "endless.cu"))
    Path("endless.cu").touch()
    Path("nvcc").write_text("#!/bin/sh\nexec sleep 600\n")
    Path("nvcc").chmod(0o755)
    monkeypatch.setenv("KERNEQ_NVCC", str(tmp_path / "nvcc"))
    Path("temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    return "stuck.py:check"


def is_alive(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


def leftovers():
    return [*filter(is_alive, Path("processes").read_text().split()), *Path("temporary").iterdir()]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("how", "limits", "reason"),
    [
        ("in_native_code", {"timeout": 1}, "time limit of 1 s"),
        ("in_memory", {"max_memory": "100M"}, "memory limit of 100 MiB"),
        ("in_a_childs_memory", {"max_memory": "100M"}, "memory limit of 100 MiB"),
    ],
)
def test_a_stuck_point_is_unknown_and_stops_no_other(stuck, out, how, limits, reason):
    first, second = kerneq.sweep(stuck, {"how": [how, "not_at_all"]}, out, workers=1, **limits).results
    assert (first["verdict"], second["verdict"]) == ("unknown", "equivalent")
    assert reason in first["reason"]
    assert not leftovers()


def test_a_functions_own_tighter_limit_holds(stuck, out):
    assert "time limit of 0.2 s" in kerneq.sweep(stuck, ["how=in_its_own_limit"], out).results[0]["reason"]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_every_process_and_records_nothing(stuck, out, send, number):
    with subprocess.Popen(killing.command(stuck, "--over", "how=in_native_code", "-o", out), process_group=0) as sweep:
        until(lambda: Path("processes").exists() or sweep.poll() is not None)
        send(sweep.pid, number)
    assert sweep.returncode == -number
    if number == signal.SIGKILL:
        until(lambda: not leftovers())
    assert not leftovers()
    assert not (out / "results.jsonl").exists()
