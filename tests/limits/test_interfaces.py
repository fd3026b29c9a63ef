"""Through the command, a Python of its own and a sweep. bench/limits has every stage, and measures the overshoot."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from limits.interfaces import processes_of, run
from limits.stuck import STAGES


@pytest.mark.parametrize(("interface", "stage"), [("command", "FLINT"), ("Python", "Z3"), ("sweep", "FLINT")])
@pytest.mark.parametrize("grows", [False, True])
def test_a_library_that_hangs_is_ended(tmp_path, interface, stage, grows):
    limit = ["--max-memory", "64M"] if grows else ["--timeout", "0.2"]
    done = run(interface, tmp_path, limit, STAGES[stage](tmp_path, grows), patience=60)
    assert ("memory limit of 64 MiB" if grows else "time limit of 0.2 s") in done.report
    assert (done.code, done.left) == (3, [])


@pytest.mark.parametrize("interface", ["command", "Python"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_every_child_and_removes_its_folder(tmp_path, interface, number):
    STAGES["nvcc"](tmp_path, False)
    nvcc, started = tmp_path / "nvcc", tmp_path / "started"
    nvcc.write_text(
        f'#!/bin/sh\ntouch "$TMPDIR/litter"\ncd "{tmp_path}"\n(setsid sleep 600 &)\ntouch started\nsleep 600\n'
    )
    nvcc.chmod(0o755)

    def interrupt(process: psutil.Popen) -> None:
        if started.exists():
            started.unlink()
            process.send_signal(number)

    # A shell's background job, and so perhaps this test, ignores some of these signals.
    usual = {each: signal.signal(each, lambda *_: None) for each in (signal.SIGINT, signal.SIGHUP)}
    try:
        done = run(interface, tmp_path, ["--timeout", "60"], {"KERNEQ_NVCC": str(nvcc)}, interrupt)
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)
    assert done.code == -number
    assert done.left == [] or number == signal.SIGKILL
    deadline = time.monotonic() + 30
    while processes_of(tmp_path) or any((tmp_path / "tmp").iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


OLD_DRIVER = Path(os.environ["KERNEQ"]).parent / "tests/device_ptx/old_driver"
SWEEP_AFTER_CUDA = """
import ctypes, sys, kerneq
driver = ctypes.CDLL("libcuda.so.1")
kerneq.sweep(lambda N: kerneq.check_file(sys.argv[1], backend="cuda"), {"N": [1]}, "out")
"""


@pytest.mark.skipif(not OLD_DRIVER.exists(), reason="this build has no CUDA back end")
def test_a_sweep_does_not_use_the_cuda_driver_of_its_parent(tmp_path):
    """The driver claims CUDA 10.2 in the process that loaded it, and 9.0 in a fork."""
    file = Path(__file__).parents[2] / "examples/rotary/right-ptx.toml"
    environment = os.environ | {"LD_LIBRARY_PATH": f"{OLD_DRIVER}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    subprocess.run([sys.executable, "-c", SWEEP_AFTER_CUDA, file], cwd=tmp_path, env=environment, check=True)
    assert "the NVIDIA driver supports CUDA 10.2" in (tmp_path / "out/results.jsonl").read_text()
