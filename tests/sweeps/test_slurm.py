"""Against a real one-node Slurm."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import kerneq

SCRIPT = Path(__file__).parents[2] / "scripts" / "slurm"
GATED = """
import os, time
import kerneq

def check(M):
    if M > 2 and "SLURM_JOB_ID" in os.environ:
        open(f"reached{M}", "w").close()
        while not os.path.exists("gate"):
            time.sleep(0.05)
    return kerneq.check_file("copy.toml")
"""
TELLING = """
import os
import kerneq
from kerneq.options import Session

def check(M):
    raise kerneq.InputError(f"{Session({}).options['max_memory']} {os.environ['CUDA_VISIBLE_DEVICES']!r}")
"""


@pytest.fixture(scope="module", autouse=True)
def cluster():
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not all(shutil.which(name, path=path) for name in ("sbatch", "slurmctld", "slurmd", "munged")):
        pytest.skip("Slurm is not installed")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        try:
            subprocess.run([SCRIPT, "start", folder], check=True)
            yield
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def gated(pair, monkeypatch):
    """A function whose points above M=2 wait on Slurm for a file named gate."""
    monkeypatch.chdir(pair.parent)
    Path("gated.py").write_text(GATED)
    return "gated.py:check"


def test_arrays_carry_the_flags_and_can_be_cancelled_and_resumed(pair, out, lines, command):
    flags = ["--partition", "other", "--time", "7", "--mem", "300M", "--tasks", "5", "--sbatch=--hold"]
    assert command("sweep", pair, "--over", "N=1..10", "-o", out, "--slurm", *flags).returncode == 0
    assert slurm("squeue", "-h", "-o", "%P,%l,%m") == ["other,7:00,300M"] * 2
    assert json.loads(command("sweep", "resume", out, "--json").stdout)["tasks"] == 5
    with pytest.raises(kerneq.InputError, match="has tasks on Slurm"):
        kerneq.sweep(pair, ["N=1..10"], out)
    assert "Cancelled 5" in command("sweep", "cancel", out).stdout
    status = json.loads(command("sweep", "status", out, "--json").stdout)
    assert (status["tasks"], status["missing"]) == (0, 10)
    assert command("sweep", "resume", out).returncode == 0
    slurm("scontrol", "release", ",".join(slurm("squeue", "-h", "-o", "%F")))
    done = command("sweep", "resume", out, "--wait")
    assert done.returncode == 1 and "smallest: N=9" in done.stdout
    assert sorted(line["point"]["N"] for line in lines()) == list(range(1, 11))


def test_a_requeued_and_a_killed_task_lose_and_repeat_nothing(gated, out, lines):
    kerneq.sweep(gated, ["M=1..4"], out, slurm={"tasks": 2, "mem": "300M"}, wait=False)
    until(lambda: len(list(Path().glob("reached*"))) == 2 and len(list(out.glob("parts/results/*"))) == 2)
    requeued, killed = slurm("squeue", "-h", "-o", "%i")
    slurm("scontrol", "requeue", requeued)
    slurm("scancel", "--full", "--signal=KILL", killed)
    until(lambda: slurm("squeue", "-h", "-o", "%T") == ["PENDING"])
    slurm("scontrol", "update", f"job={requeued}", "StartTime=now")
    Path("gate").touch()
    assert kerneq.sweep(gated, ["M=1..4"], out, slurm={"mem": "300M"})
    assert sorted(line["point"]["M"] for line in lines()) == [1, 2, 3, 4]
    assert not (out / "superseded.jsonl").exists()


def test_a_late_task_does_not_supersede_the_results_of_newer_options(gated, out, lines):
    kerneq.sweep(gated, ["M=3"], out, slurm={"mem": "300M"}, wait=False)
    until(Path("reached3").exists)
    kerneq.sweep(gated, ["M=1"], out, slurm={"mem": "300M"}, wait=False, strict=True)
    until((out / "results.jsonl").exists)
    Path("gate").touch()
    until(lambda: not slurm("squeue", "-h"))
    assert [line["point"] for line in lines()] == [{"M": 1}]


@pytest.mark.parametrize("name", ["100%j $(touch ran) `touch ran`", "back\\slash %A"])
def test_a_folders_name_stays_text_and_a_task_keeps_to_its_grant(pair, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("telling.py").write_text(TELLING)
    # As in a job that has more memory and a GPU.
    for variable, value in {"SLURM_JOB_ID": "1", "SLURM_MEM_PER_NODE": "9", "CUDA_VISIBLE_DEVICES": "3"}.items():
        monkeypatch.setenv(variable, value)
    found = kerneq.sweep("telling.py:check", ["M=1"], name, slurm={"sbatch": ["--mem-per-cpu=400"]})
    assert found.results[0]["reason"] == f"{300 << 20} ''"
    assert len(list(Path(name).glob("slurm/*.log"))) == 1
    assert not list(tmp_path.rglob("ran"))
