"""Graphs, polling, per-thread streams and the choice of a device, with the functions of graph_calls.cu."""

import json
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("graph_calls.cu")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Checks in one folder share a compilation."""
    return tmp_path_factory.mktemp("graphs") / "a.toml"


@pytest.fixture
def check(kerneq, file):
    """All the code is compiled for per-thread streams, so each call also tests that form of its function."""

    def run(function, argument, keys=""):
        common = f'source = "{SOURCE}"\nflags = ["--default-stream", "per-thread"]\n{keys}'
        file.write_text(f"""[tensors]
x = {{ type = "f32", shape = [64], role = "in" }}
y = {{ type = "f32", shape = [64], role = "out" }}
[[candidate]]
function = "{function}"
args = {json.dumps(["x", "y", argument])}
{common}
[[reference]]
kernel = "affine"
grid = [1]
block = [64]
args = ["x", "y", 2, 1]
{common}""")
        done = kerneq("check", str(file), "--json")
        if "needs nvcc" in done.stderr:
            pytest.skip("there is no nvcc")
        return {"verdict": "error", "reason": done.stderr} if done.returncode == 2 else json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        ("forked", "race"),
        ("replayed", "inequivalent"),
        ("updated", "inequivalent"),
        ("by_nodes", "race"),
        ("late_upload", "inequivalent"),
        ("polled", "race"),
        ("default_stream", "race"),
    ],
)
def test_the_work_has_the_order_that_cuda_gives_it_and_no_more(check, function, fault):
    right, faulty = check(function, False), check(function, True)
    assert right["verdict"] == "equivalent", right
    assert faulty.get("kind", faulty["verdict"]) == fault, faulty


def test_the_answers_to_polling_are_an_assumption(check):
    assert "polls" in str(check("polled", False)["assumptions"])


@pytest.mark.parametrize(
    ("how", "cause"),
    list(
        enumerate(["host waits", "allocated or freed", "legacy stream", "streams that it forked", "outside its graph"])
    ),
)
def test_what_a_capture_does_not_allow_is_an_error(check, how, cause):
    report = check("misuse", how)
    assert report["verdict"] == "error"
    assert cause in report["reason"]


@pytest.mark.parametrize(
    ("device", "major", "processors"),
    [("RTX 4090", 8, 128), ("l40s", 8, 142), ("NVIDIA GeForce rtx5090", 12, 170), ("B200", 10, 148)],
)
def test_the_host_code_sees_the_device_that_is_named(check, device, major, processors):
    report = check("on_processors", 1000 * major + processors, f'device = "{device}"\narch = "sm_80"')
    assert report["verdict"] == "equivalent"
    assert f"with {processors} SMs" in str(report["assumptions"])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('device = "rtx 4099"', 'did you mean "RTX 4090"'),
        ('device = "RTX 4090"\narch = "sm_90"', "cannot run code for sm_90"),
        ('device = "B200"\narch = "sm_90a"', "cannot run code for sm_90a"),
    ],
)
def test_a_device_that_does_not_suit_is_an_error(check, keys, cause):
    assert cause in check("on_processors", 0, keys)["reason"]
