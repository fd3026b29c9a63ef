"""What a sweep may use of a machine, in a Slurm job and in a container."""

import os

import pytest

import kerneq
from kerneq.options import Session
from kerneq.sweeping import resources
from kerneq.sweeping.pool import Pool

JOB = {"SLURM_JOB_ID": "7"}


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Gives a machine of 16 cores and 4 GPUs those variables and files."""
    monkeypatch.setattr(resources, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    for name in [name for name in os.environ if name.startswith(("SLURM_", "CUDA_VISIBLE"))]:
        monkeypatch.delenv(name)

    def set_up(variables, files=None):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        devices = {f"dev/nvidia{name}": "" for name in (0, 1, 2, 3, "ctl")}
        for name, text in (devices | (files or {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return set_up


@pytest.mark.parametrize(
    ("variables", "cores", "megabytes"),
    [
        ({"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_CPU": "100"}, 4, 400),
        ({"SLURM_CPUS_PER_TASK": "3", "SLURM_MEM_PER_CPU": "100"}, 3, 300),
        ({"SLURM_JOB_CPUS_PER_NODE": "2(x2),36", "SLURM_MEM_PER_CPU": "100"}, 2, 200),
        (
            {"SLURM_STEP_ID": "0", "SLURM_CPUS_PER_TASK": "2", "SLURM_CPUS_ON_NODE": "8", "SLURM_MEM_PER_CPU": "50"},
            2,
            100,
        ),
        ({"SLURM_CPUS_ON_NODE": "64", "SLURM_MEM_PER_NODE": "500"}, 16, 500),
        ({"SLURM_JOB_GPUS": "1,3", "SLURM_MEM_PER_GPU": "200"}, 16, 400),
        ({"SLURM_MEM_PER_NODE": "0", "SLURM_MEM_PER_CPU": "70", "SLURM_CPUS_ON_NODE": "junk"}, 16, 70),
    ],
)
def test_a_job_keeps_to_its_grant(node, variables, cores, megabytes):
    node(JOB | variables)
    assert (resources.cores(), resources.memory()) == (cores, megabytes << 20)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "4096", "cpu.max": "250000 100000"}),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": "4096",
                "cpu,cpuacct/job/cpu.cfs_quota_us": "300000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_the_limits_of_a_cgroup_and_of_those_above_it_hold(node, groups, files):
    node({}, {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()})
    assert (resources.cores(), resources.memory()) == (3, 4096)


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({}, "0 1 2 3"),
        (JOB, ""),
        (JOB | {"SLURM_JOB_GPUS": "1,3"}, "1 3"),
        (JOB | {"SLURM_JOB_GPUS": "4,5,6,7"}, "0 1 2 3"),
        (JOB | {"SLURM_JOB_GPUS": "1,3", "CUDA_VISIBLE_DEVICES": "0,1"}, "0 1"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-8f,2,-1,3"}, "GPU-8f 2"),
        ({"CUDA_VISIBLE_DEVICES": "NoDevFiles"}, ""),
    ],
)
def test_only_granted_gpus_count(node, variables, gpus):
    node(variables)
    assert resources.gpus() == gpus.split()


@pytest.mark.parametrize(
    ("options", "workers"),
    [({}, 6), ({"backend": "cuda"}, 2), ({"max_memory": "200M"}, 3), ({"max_memory": 1 << 40}, 1)],
)
def test_workers_follow_the_cores_unless_gpus_or_memory_are_short(node, options, workers):
    node(JOB | {"SLURM_CPUS_ON_NODE": "6", "SLURM_MEM_PER_CPU": "100", "SLURM_JOB_GPUS": "0,1"})
    assert len(Pool(None, options, None)) == workers


def test_workers_share_a_jobs_memory_and_see_no_gpu_of_another_job(node, out):
    def check(M):
        options = Session({}).options
        raise kerneq.InputError(
            repr((options["max_memory"] >> 20, options["threads"], os.environ["CUDA_VISIBLE_DEVICES"]))
        )

    node(JOB | {"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_CPU": "200"})
    assert kerneq.sweep(check, ["M=1"], out, workers=2, max_memory=None).results[0]["reason"] == "(300, 2, '')"
