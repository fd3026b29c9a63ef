"""Bounds hold, tolerances are decided, and hazards come with inputs that show them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from rounding import bounds

import kerneq

EXAMPLES = Path(__file__).parents[2] / "examples" / "rounding"
pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so that each source is compiled once."""
    return tmp_path_factory.mktemp("bounds")


@pytest.mark.parametrize("kernel", bounds.BOUNDED)
def test_a_kernel_has_a_bound_that_no_input_exceeds(folder, kernel):
    bound, found = bounds.measure(folder, kernel, 300)
    assert 0 < found <= bound


@pytest.mark.parametrize("fault", bounds.FAULTS, ids=lambda fault: f"{fault.kernel}: {fault.what}")
def test_a_planted_fault_is_flagged_and_its_twin_is_not(folder, fault):
    assert bounds.hazards(folder, fault, is_planted=True)
    assert not bounds.hazards(folder, fault, is_planted=False)


def butterfly(values):
    for step in (16, 8, 4, 2, 1):
        values = values + values[..., np.arange(32) ^ step]
    return values


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / butterfly(weights)


def layer_norm(x):
    deviations = x - butterfly(x) / 32
    return deviations / np.sqrt(butterfly(deviations * deviations) / 32 + np.float32(1e-5))


@pytest.mark.parametrize(
    ("kernel", "emulate"),
    [("sum_in_order", lambda x: x.cumsum(-1)[:, -1]), ("softmax", softmax), ("layer_norm", layer_norm)],
)
def test_numpy_in_float32_stays_within_the_bound(folder, kernel, emulate):
    rng, (_, high) = np.random.default_rng(0), bounds.BOUNDED[kernel]
    centres, spreads = rng.uniform(-high, high, (20_000, 1)), high * 2.0 ** rng.uniform(-16, 1, (20_000, 1))
    x = np.clip(centres + spreads * rng.uniform(-1, 1, (20_000, 32)), -high, high).astype(np.float32)
    error = np.abs(emulate(x) - emulate(x.astype(np.float64))).max()
    assert error <= bounds.measure(folder, kernel, 1)[0] <= 1000 * error


def test_a_witness_shows_its_error_in_numpy_too(folder):
    report = kerneq.bound_file(EXAMPLES / "sum.toml", atol=0.1)
    assert report.verdict == "exceeded"
    assert report.save_witness(folder / "witness.npz")
    x = np.load(folder / "witness.npz")["x"]
    narrow = np.float16(0)
    for value in x:
        narrow += value
    assert float(report.data["witness"]["candidate"]) == pytest.approx(float(narrow), rel=1e-7)
    assert abs(float(narrow) - x.astype(np.float64).sum()) > 0.1


def test_the_suggested_tolerance_is_proved_and_points_at_the_line():
    report = kerneq.bound_file(EXAMPLES / "sum.toml")
    assert report.outputs["y"]["candidate"]["lines"][0]["line"] == 11
    assert kerneq.bound_file(EXAMPLES / "sum.toml", **report.tolerance).verdict == "within"


def test_what_is_neither_proved_nor_refuted_is_unknown():
    report = kerneq.bound_file(EXAMPLES / "sum.toml", atol=0.66, inputs=10)
    assert (report.verdict, report.exit_code) == ("unknown", 3)


def test_sides_that_differ_over_the_reals_get_no_tolerance_from_their_rounding():
    assert kerneq.bound_file(EXAMPLES / "gelu.toml").tolerance is None
    assert kerneq.bound_file(EXAMPLES / "gelu.toml", atol=4e-4).verdict == "exceeded"


def test_a_positive_result_has_a_relative_bound(folder):
    report = kerneq.bound_file(bounds.check_file(folder, "softmax", (-5, 5), 0))
    assert report.outputs["y"]["candidate"]["relative"] < 1e-5


def test_a_possible_overflow_leaves_no_bound_and_names_its_line(folder):
    report = kerneq.bound_file(bounds.check_file(folder, "scaled_product", (-300, 300), 1))
    assert report.verdict == "unknown"
    assert "overflow f16" in report.reason
    assert report.outputs["y"]["candidate"]["absolute"] is None


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--json"], 0, '"verdict": "bounded"'),
        (["--atol", "-1"], 2, "not negative"),
        (["--rtol", "x"], 2, "--rtol"),
        (["--timeout", "0.0001", "--json"], 3, "time limit"),
    ],
)
def test_the_command_has_its_exit_codes(arguments, code, words):
    done = subprocess.run(
        [os.environ["KERNEQ"], "bound", EXAMPLES / "sum.toml", *arguments], capture_output=True, text=True
    )
    assert done.returncode == code
    assert words in done.stdout + done.stderr
    assert code == 2 or "outputs" in json.loads(done.stdout)


def trap(folder, kernel, low, high):
    tensors = f'x = {{ type = "f32", shape = [32], role = "in", min = {low}, max = {high} }}\n'
    tensors += 't = { type = "f32", shape = [4096], role = "in", min = -1, max = 1 }\n'
    text = f'[tensors]\n{tensors}y = {{ type = "f32", shape = [32], role = "out", fill = 0 }}\n'
    for form, side in enumerate(("reference", "candidate")):
        text += f'[[{side}]]\nsource = "{Path(__file__).with_name("traps.cu")}"\nkernel = "{kernel}"\n'
        text += f'grid = [1]\nblock = [32]\nargs = ["x", "t", "y", {form}]\n'
    (folder / "trap.toml").write_text(text)
    return folder / "trap.toml"


@pytest.mark.parametrize("kernel", ["conditional_atomics", "compare_and_swap"])
def test_additions_in_any_order_have_an_error(folder, kernel):
    error = kerneq.bound_file(trap(folder, kernel, 0, 1)).outputs["y"]["candidate"]
    assert 0 < error["found"] <= error["absolute"] < 1e-3


@pytest.mark.parametrize(
    ("kernel", "low", "high"),
    [
        ("overflow_times_zero", 0, 1e6),
        ("rounded_index", 0, 4000),
        ("toward_zero", 0, 1e6),
        ("flushed_comparison", 0, 1),
        ("huge_divisor", 1e38, 2e38),
        ("finite_mask", -2e4, 0),
    ],
)
def test_a_difference_on_the_machine_is_not_called_within(folder, kernel, low, high):
    report = kerneq.bound_file(trap(folder, kernel, low, high), atol=1e-3, timeout=20)
    assert report.verdict in ("exceeded", "unknown")
    assert "time limit" not in report.data.get("reason", "")
    assert report.tolerance is None or report.tolerance["atol"] + report.tolerance["rtol"] > 1e-3
