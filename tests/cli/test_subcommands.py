"""There is one command line, whether the program or the Python package does the work."""

import json
import os
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("example")

ACTIONS = [f"sweep {action}" for action in ("status", "resume", "cancel", "report", "task")]
CHECKING = {
    "check": ["wrong-ptx.toml"],
    "bound": ["wrong-ptx.toml"],
    "kernelbench": ["problem.py", "solution.py"],
    "sweep": ["wrong-ptx.toml", "--over", "T=1,2", "-o", "out"],
}


@pytest.fixture
def no_python(monkeypatch):
    monkeypatch.setenv("KERNEQ_PYTHON", "/no/python")


@pytest.mark.parametrize("name", [*CHECKING, "init", *ACTIONS])
def test_each_subcommand_is_listed_and_has_help_without_python(kerneq, no_python, name):
    assert f"\n  {name}  " in kerneq("--help").stdout
    done = kerneq(*name.split(), "--help")
    assert done.returncode == 0
    assert f"Usage: kerneq {name} " in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--timeout", "0"], '--timeout: "0" is not a positive number of seconds'),
        (["--timeout", "inf"], "a positive number of seconds"),
        (["--max-memory", "4GX"], "a size, such as 512M or 4G"),
        (["--threads", "-1"], "an integer from 0 to"),
        (["--configurations", "0"], "an integer from 1 to"),
        (["--tuning-budget", "soon"], "a positive number of seconds"),
        (["--backend", "tpu"], "auto, cpu or cuda"),
        (["--sarif", ""], "a path"),
        (["--set", "T"], "NAME="),
        (["--stritc"], 'did you mean "--strict"?'),
        (["--max-mem=1G"], 'did you mean "--max-memory"?'),
        (["--candidate", "k"], "that is for init"),
        (["stray"], '"stray" was not expected'),
    ],
)
@pytest.mark.parametrize("name", CHECKING)
def test_an_option_is_refused_alike_in_each(kerneq, no_python, name, arguments, cause):
    done = kerneq(name, *CHECKING[name], *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "A subcommand is required"),
        ("--json check a.toml", '--json must follow "check"'),
        ("swep a.toml", 'did you mean "sweep"?'),
        ("sweep stauts out", 'did you mean "status"?'),
        ("sweep status", "DIR is required"),
        ("sweep --json status out", '"status" must come right after "sweep"'),
        ("sweep a.toml -o out", "--over is required"),
        ("sweep a.toml -o out --ovre N=1", 'did you mean "--over"?'),
        ("sweep a.toml -o out --over N=1 --clusters a,b", "--clusters requires --slurm"),
        ("bound wrong-ptx.toml --html a.html --configurations 1", "need a side in Python"),
        ("init kernels.ptx", "this needs Python"),
    ],
)
def test_a_wrong_line_is_told_what_is_wrong(kerneq, no_python, line, cause):
    done = kerneq(*line.split())
    assert done.returncode == 2
    assert cause in done.stderr


def test_python_is_given_every_option_of_a_check(kerneq, package):
    options = (
        "--strict --where-defined --reals-only --assume-converged-warps --blame --timeout 200 --max-memory 1.5G "
        "--max-steps 100000 --backend cpu --threads 1 --seed 7 --no-templates --configurations 2 --tuning-budget 9"
    )
    assert kerneq("sweep", *CHECKING["sweep"], *options.split(), "--set", "D=2", "--set", "D=4").returncode == 1
    plan = json.loads(Path("out/sweep.json").read_text())
    assert plan["shape"] == {"D": 4}
    assert plan["options"] == {
        **dict.fromkeys(["strict", "where_defined", "reals_only", "assume_converged_warps", "blame"], True),
        **{"timeout": 200, "max_memory": 3 << 29, "max_steps": 100000, "backend": "cpu", "threads": 1, "seed": 7},
        **{"templates": False, "configurations": 2, "tuning_budget": 9},
    }


def test_a_path_reaches_python_as_it_is(kerneq, package):
    name = os.fsdecode(b'%41 "\xff\\\xc3\xa9')
    shutil.copy("wrong-ptx.toml", "report")
    assert kerneq("check", "report", "--html", name, "--cache-dir", "cache").returncode == 1
    assert "inequivalent" in Path(name).read_text()
