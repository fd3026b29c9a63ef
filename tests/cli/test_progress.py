"""A long check says on a terminal what it is doing, and says nothing anywhere else."""

import json
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("example")

CLEARED = "\r\x1b[K"
STUCK = ["wrong.toml", "--timeout", "1"]
SIDES = """
[tensors]
x = { type = "f32", shape = [4], role = "in" }
y = { type = "f32", shape = [4], role = "out" }
[[reference]]
source = "sides.py"
function = "reference"
args = ["x"]
results = ["y"]
[[candidate]]
source = "sides.py"
function = "candidate"
args = ["x", "y"]
require_launch = false
"""


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("KERNEQ_CACHE_DIR", str(tmp_path / "cache"))


def stages(output):
    return set(re.findall(r"\r\d+\.\d s  (\w+)", output))


@pytest.mark.parametrize("name", ["check", "bound"])
def test_the_stage_shows_even_if_the_report_goes_elsewhere(on_a_terminal, slow_nvcc, name):
    output = on_a_terminal(name, *STUCK, stdout=subprocess.DEVNULL)
    assert "compile" in stages(output)
    assert output.endswith(CLEARED)


def test_a_sweep_shows_it_before_any_point_is_done(on_a_terminal, package, slow_nvcc):
    output = on_a_terminal("sweep", *STUCK, "--over", "T=1,2", "--workers", "1", "-o", "out")
    assert "checking the first points" in output
    assert "1 of 2 points" in output
    assert f"{CLEARED}2 of 2 points" in output


def test_nothing_shows_where_there_is_no_terminal(kerneq, package, slow_nvcc):
    assert kerneq("check", *STUCK, "--html", "a.html").stderr == ""


def test_a_side_in_python_shows_its_stage_and_has_its_finding_in_its_own_file(on_a_terminal, package):
    Path("sides.toml").write_text(SIDES)
    Path("sides.py").write_text(
        "import time\ndef reference(x): return x + 1\ndef candidate(x, y):\n    time.sleep(0.5)\n    y.copy_(x)\n"
    )
    output = on_a_terminal("check", "sides.toml", "--sarif", "a.sarif")
    if "needs PyTorch" in output:
        pytest.skip("there is no PyTorch")
    assert stages(output) >= {"loading", "capture"}
    assert f"{CLEARED}inequivalent" in output
    [result] = json.loads(Path("a.sarif").read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("my%20kernels/sides.py", 5)
