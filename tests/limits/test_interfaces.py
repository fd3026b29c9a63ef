"""Through the command, a Python of its own and a sweep. bench/limits has every stage, and measures the overshoot."""

import signal
import time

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
