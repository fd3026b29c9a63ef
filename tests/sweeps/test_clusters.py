"""Against stand-ins for Slurm's commands: several clusters, and a controller that is slow or out of reach."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import kerneq
from kerneq.sweeping import running, slurm, slurm_commands


@pytest.fixture
def site(tmp_path, monkeypatch):
    (folder := tmp_path / "site").mkdir()
    (folder / "queue").write_text("[]")
    for program in ("sbatch", "squeue", "scancel", "scontrol"):
        words = [sys.executable, "-S", Path(__file__).with_name("stand_in_slurm.py"), folder, program]
        (folder / program).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        (folder / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr(running, "_POLL_SECONDS", (0.01, 0.01))
    monkeypatch.setattr(slurm, "_ARRIVING_SECONDS", 0.05)
    return folder


def jobs(site):
    return [(job["cluster"], job["state"]) for job in json.loads((site / "queue").read_text())]


@pytest.mark.parametrize(
    ("settings", "environment", "expected"),
    [
        ({}, {}, ""),
        ({"clusters": "a,b"}, {"SBATCH_CLUSTERS": "c"}, "a,b"),
        ({"clusters": "a", "sbatch": ["--clusters=b", "-M", "c", "--hold"]}, {}, "c"),
        ({"sbatch": ["--cluster", "a"]}, {}, "a"),
        ({"sbatch": ["-HMa"]}, {}, "a"),
        ({"sbatch": ["-M a"]}, {}, "a"),
        ({"sbatch": ["--cluster-constraint=a", "--comment=-Mb", "-AMine"]}, {}, ""),
        ({}, {"SBATCH_CLUSTERS": "a", "SLURM_CLUSTERS": "b"}, "a"),
        ({}, {"SLURM_CLUSTERS": "b"}, "b"),
    ],
)
def test_clusters_are_chosen_as_sbatch_chooses_them(monkeypatch, settings, environment, expected):
    monkeypatch.setattr(os, "environ", environment)
    assert slurm.clusters_of(settings) == expected


def test_a_wait_on_another_cluster_submits_once(site, pair, out):
    assert kerneq.sweep(pair, ["N=1..3"], out, slurm={"sbatch": ["-M", "west"]})
    assert jobs(site) == [("west", "COMPLETED")]


@pytest.mark.parametrize("clusters", ["east,west", "all"])
def test_suspended_tasks_are_found_and_cancelled_from_another_environment(site, pair, out, monkeypatch, clusters):
    kerneq.sweep(pair, ["N=1"], out.with_name("other"), slurm={"clusters": "east", "sbatch": ["--hold"]}, wait=False)
    monkeypatch.setenv("SBATCH_CLUSTERS", clusters)
    assert kerneq.sweep(pair, ["N=1..3"], out, slurm={"tasks": 3, "sbatch": ["--hold"]}, wait=False).jobs == 3
    monkeypatch.delenv("SBATCH_CLUSTERS")
    monkeypatch.setenv("SLURM_CLUSTERS", "home")
    assert kerneq.sweep(pair, ["N=1..3"], out, slurm={}, wait=False).jobs == 3
    (site / "scancel.mishaps").write_text("fail")
    assert running.cancel(out) == 3
    assert jobs(site) == [("east", "SUSPENDED"), ("west", "CANCELLED"), ("west", "CANCELLED")]


def test_a_queue_that_cannot_be_seen_is_not_empty(site, pair, out, monkeypatch):
    monkeypatch.setattr(slurm_commands, "_PATIENCE_SECONDS", 0.01)
    (site / "squeue.mishaps").write_text("fail none none fail refuse fail fail fail")
    (site / "scontrol.mishaps").write_text("fail")
    assert kerneq.sweep(pair, ["N=1"], out, slurm={})
    assert jobs(site) == [("home", "COMPLETED")]


def test_commands_that_hang_are_ended_and_nothing_is_submitted_twice(site, pair, out, monkeypatch):
    communicate = subprocess.Popen.communicate

    def impatiently(process, timeout):
        """A call that is to hang times out as soon as it does."""
        while not (site / "hanging").exists() and process.poll() is None:
            os.sched_yield()
        (site / "hanging").unlink(missing_ok=True)
        return communicate(process, timeout=0.001 if process.returncode is None else timeout)

    monkeypatch.setattr(subprocess.Popen, "communicate", impatiently)
    (site / "squeue.mishaps").write_text("hang none none hang")
    (site / "sbatch.mishaps").write_text("hang-after")
    assert kerneq.sweep(pair, ["N=1"], out, slurm={})
    assert jobs(site) == [("home", "COMPLETED")]


@pytest.mark.parametrize("mishap", ["fail", "fail-after"])
def test_an_sbatch_with_no_answer_is_repeated_only_if_it_submitted_nothing(site, pair, out, mishap):
    (site / "sbatch.mishaps").write_text(mishap)
    assert kerneq.sweep(pair, ["N=1"], out, slurm={"sbatch": ["--hold"]}, wait=False).jobs == 1
    assert len(jobs(site)) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "invalid partition"),
        ({"clusters": "north"}, "'north' can't be reached"),
        ({"clusters": ["east"]}, "with commas"),
        ({"sbatch": "--hold"}, "a list of arguments"),
    ],
)
def test_what_slurm_refuses_is_an_error(site, pair, out, monkeypatch, settings, message):
    monkeypatch.setattr(slurm_commands, "_PATIENCE_SECONDS", 0.01)
    (site / "sbatch.mishaps").write_text("refuse")
    with pytest.raises(kerneq.InputError, match=message):
        kerneq.sweep(pair, ["N=1"], out, slurm=settings, wait=False)
    assert not jobs(site)
