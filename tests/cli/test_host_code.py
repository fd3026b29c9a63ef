"""Host functions: how they are called, and what ends a check early. Their verdicts are in tests/cases/host_code."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
KERNEQ = os.path.abspath(os.environ.get("KERNEQ", ROOT / "build/kerneq"))
SOURCE = ROOT / "tests/cases/host_code/host.cu"
HEAD = f"""[tensors]
x = {{ type = "f32", shape = [100], role = "in" }}
y = {{ type = "f32", shape = [100], role = "out" }}
length = {{ type = "i32", shape = [1], role = "scratch", fill = 100 }}
[scalars]
s = {{ type = "f32" }}
[[reference]]
source = "{SOURCE}"
kernel = "affine"
grid = [1]
block = [100]
args = ["x", "y", 100, 2, 1]
"""


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    file = tmp_path_factory.mktemp("host") / "a.toml"

    def run(*calls, timeout=120):
        tables = (f'[[candidate]]\nsource = "{SOURCE}"\nfunction = "{f}"\nargs = {json.dumps(a)}\n' for f, *a in calls)
        file.write_text(HEAD + "".join(tables))
        command = [KERNEQ, "check", file, "--json", f"--timeout={timeout}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if "needs nvcc" in done.stderr:
            pytest.skip("there is no nvcc")
        return {"verdict": "error", "reason": done.stderr} if done.returncode == 2 else json.loads(done.stdout)

    return run


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize(
    "calls",
    [
        [("coefficients", "x", "y", 2.0, 100, 1)],
        [("scaled<2>", "x", "y", 100)],
        [("first_half", "x", 100), ("second_half", "y", 100)],
        [("length_from_device", "x", "y", "length", False)],
    ],
)
def test_a_function_gets_its_arguments_and_its_state(check, calls):
    assert check(*calls)["verdict"] == "equivalent"


def test_the_report_names_what_a_function_launches(check):
    assert "launched here: affine at host.cu:" in str(check(("grid", "x", "y", 100, False))["assumptions"])


def test_the_device_is_an_assumption_only_if_it_is_asked_about(check):
    assert "A100" in str(check(("occupancy", "x", "y", 100, False))["assumptions"])
    assert "A100" not in str(check(("grid", "x", "y", 100, False))["assumptions"])


@pytest.mark.parametrize(
    ("how", "verdict", "cause"),
    [
        (0, "unknown", "device memory"),
        (1, "unknown", "copies device data to the host"),
        (3, "unknown", "crashed"),
        (40, "unknown", 'fails the assert `how < 40 && "too large"`'),
        (41, "unknown", "std::invalid_argument: no such size"),
        (6, "error", "grid.x is 0"),
        (7, "error", "2048 threads"),
        (8, "error", "freed twice"),
        (9, "error", "direction"),
        (10, "error", "refuses this tensor map"),
    ],
)
def test_a_request_that_cannot_be_followed_is_given_with_its_line(check, how, verdict, cause):
    report = check(("misbehave", "x", "y", how))
    assert report["verdict"] == verdict
    assert cause in report["reason"]
    assert f"host.cu:{line_of(f'case {how}:')}: " in report["reason"]


@pytest.mark.parametrize(
    ("call", "verdict", "cause"),
    [
        (("misbehave", "x", "y", 2), "unknown", "cudaDeviceEnablePeerAccess"),
        (("misbehave", "x", "y", 4), "unknown", "did not return"),
        (("length_from_device", "x", "y", "length", True), "unknown", "the_host_reads_what_the_device_has_changed"),
        (("coefficients", "x", "y", "s", 100, 1), "unknown", "s is symbolic"),
        (("large_shared", "x", "y", 100, True), "error", "cudaFuncSetAttribute"),
        (("grid", "x", "y", 2**31, False), "error", "does not fit"),
        (("grid", "x", 4, 100, False), "error", "argument 2 of grid is float*"),
        (("grid", "x"), "error", "takes 4 arguments"),
        (("lifetmie",), "error", 'did you mean "lifetime"'),
        (("overloaded", 1), "error", "overloaded"),
        (("affine",), "error", "is a kernel"),
        (("f(); g",), "error", "no function's name"),
    ],
)
def test_a_call_that_cannot_be_followed_is_given_with_its_cause(check, call, verdict, cause):
    report = check(call)
    assert report["verdict"] == verdict
    assert cause in report["reason"]


def test_an_endless_function_ends_at_the_timeout(check):
    assert check(("misbehave", "x", "y", 5), timeout=1)["verdict"] == "unknown"


def test_a_race_between_streams_names_both_launches(check):
    report = check(("overwrite", "x", "y", 100, True))
    assert [access["kernel"] for access in report["accesses"]] == ["affine", "cudaMemset"]
    assert f"host.cu:{line_of('cudaMemsetAsync(twice')}" in report["message"]
