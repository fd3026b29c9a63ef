"""An option takes and refuses the same values in Python as on the command line."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from limits.stuck import STAGES

import kerneq

FILE = Path(__file__).parents[2] / "examples" / "rotary" / "right-ptx.toml"


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("max_memory", ["3G", "1.5GiB", "512 mb", 1 << 30, 2e9], ["4GX", "", 0, -1, 2**63, True, float("nan")]),
        ("timeout", [60, 1e9], [0, -1, float("inf"), float("nan"), True, "soon"]),
        ("threads", [0, 2], [-1, 1025, 1.5, True]),
        ("max_steps", [2**64 - 1], [0, 2**64]),
        ("seed", [0, 2**64 - 1], [-1, 2**64]),
        ("backend", ["cpu"], ["gpu", 1]),
    ],
)
def test_both_take_the_same_values(name, good, bad):
    def exit_code(value):
        command = [os.environ["KERNEQ"], "check", FILE, f"--{name.replace('_', '-')}", str(value)]
        return subprocess.run(command, capture_output=True, check=False).returncode

    for value in good:
        assert (exit_code(value), kerneq.check_file(FILE, **{name: value}).exit_code) == (0, 0)
    for value in bad:
        assert exit_code(value) == 2
        with pytest.raises(kerneq.InputError, match=f"{name} must be"):
            kerneq.check_file(FILE, **{name: value})


@pytest.mark.parametrize(
    "option",
    [{"configurations": 1.5}, {"tuning_budget": 0}, {"strict": "no"}, {"atol": -1}, {"inputs": 0}, {"cache": ""}],
)
def test_the_other_options_are_checked_too(option):
    with pytest.raises(kerneq.InputError, match=f"{next(iter(option))} must be"):
        kerneq.bound_file(FILE, **option)


def test_importing_kerneq_loads_no_heavy_library():
    code = "import kerneq, sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "kerneq.api" in loaded
    assert not loaded & {"torch", "triton", "numpy", "jinja2", "tblib", "multiprocessing", "kerneq.sweeping"}


def test_a_stage_that_lasts_is_shown_on_a_terminal(tmp_path):
    STAGES["execution"](tmp_path, False)
    ours, theirs = pty.openpty()
    code = "import kerneq; kerneq.check_file('check.toml', max_steps=2**60, timeout=60)"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while b" s  execute" not in shown:
                shown += os.read(ours, 1024)
        process.terminate()
    os.close(ours)
    assert b" s  execute" in shown
