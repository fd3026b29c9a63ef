"""Plain C++ functions: their loops keep their meaning as grids, and so does the language."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
KERNEQ = os.path.abspath(os.environ.get("KERNEQ", HERE.parents[1] / "build/kerneq"))
NESTS = re.findall(r"EACH\((\w+)\)", (HERE / "loops.cu").read_text())
M, N = 20, 7


def tensor(name, size, role, more="", type="f32"):
    return f'{name} = {{ type = "{type}", shape = [{size}], role = "{role}"{more} }}\n'


def function(source, name, *args):
    return f'source = "{HERE / source}"\nfunction = "{name}"\nargs = {json.dumps(args)}\n'


def kernel(source, name, grid, block, *args):
    return function(source, name, *args).replace("\nfunction", f"\ngrid = [{grid}]\nblock = [{block}]\nkernel")


def line_of(source, text):
    return next(number for number, line in enumerate((HERE / source).read_text().splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def check():
    def run(tensors, reference, candidate, *options):
        sides = (f"[[reference]]\n{reference}" if reference else "") + f"[[candidate]]\n{candidate}"
        file.write_text(f'[scalars]\na = {{ type = "f32" }}\n[tensors]\n{tensors}{sides}')
        done = subprocess.run([KERNEQ, "check", file, "--json", *options], capture_output=True, text=True, check=False)
        if "needs nvcc" in done.stderr:
            pytest.skip("there is no nvcc")
        return {"verdict": "error", "reason": done.stderr} if done.returncode == 2 else json.loads(done.stdout)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "a.toml"
        yield run


# The CTAs that a nest becomes.
GRIDS = {
    "elementwise": M * N,
    "transposed": M * N,
    "backwards": (M * N + 2) // 3,
    "by_pointers": M * N,
    "column_sums": N,
    "triangle": N,
    "lower_triangle": 2 * N * (N - 1),
    "ragged_tiles": 5,
    "five_deep": 24 * N,
    "permuted": M * N,
    "two_nests": 2 * M * N,
    "sum_then_scale": M,
    "gathered": M * N,
    "one_of_each_row": M,
    "local_array": M,
    "prefix_sums": M,
}


@pytest.mark.parametrize("nest", NESTS)
def test_a_nest_does_what_one_thread_does(check, nest):
    tensors = tensor("y", 200, "inout") + tensor("z", 200, "inout") + tensor("x", 200, "in")
    tensors += tensor("ids", M, "in", f", min = 0, max = {N - 1}", "i32")
    args = (NESTS.index(nest), "y", "z", "x", "ids", M, N)
    report = check(tensors, function("loops.cu", "run", *args), kernel("loops.cu", "one_thread", 1, 1, *args))
    assert report["verdict"] == "equivalent", report
    assert report["stats"]["ctas"] - 1 >= GRIDS.get(nest, 1)


@pytest.mark.parametrize("nest", ["elementwise", "row_sums", "column_sums", "total", "gathered"])
def test_a_large_nest_is_hardly_run(check, nest):
    m, n = 4099, 1031
    tensors = tensor("y", m * n, "inout") + tensor("x", m * n, "in")
    tensors += tensor("ids", m, "in", f", min = 0, max = {m - 1}", "i32")
    report = check(tensors, None, function("loops.cu", "run", NESTS.index(nest), "y", "null", "x", "ids", m, n))
    assert report["verdict"] == "safe", report
    assert report["stats"]["thread_instructions_run"] < m * n / 10


ROWS = tensor("y", M * N, "out") + tensor("x", M * N, "in")


def of_library(which):
    return function("library.cpp", "run", which, "y", "x", "a", M, N)


@pytest.mark.parametrize("which", range(4))
def test_the_standard_library_and_symbolic_scalars_keep_their_meanings(check, which):
    report = check(ROWS, of_library(which), kernel("kernels.cu", "below_largest", M, N, "y", "x", "a", N))
    assert report["verdict"] == "equivalent", report
    assert report["stats"]["ctas"] >= 2 * M


def test_a_difference_has_a_witness(check):
    report = check(ROWS, of_library(1), kernel("kernels.cu", "below_largest", M, N, "y", "x", 1.0, N))
    assert report["verdict"] == "inequivalent"


@pytest.mark.parametrize(
    ("which", "kind", "line"), [(4, "out-of-bounds", "one too far"), (5, "uninitialized", "the first is unset")]
)
def test_a_fault_is_at_the_users_line(check, which, kind, line):
    report = check(ROWS, None, of_library(which))
    assert (report["verdict"], report["kind"]) == ("unsafe", kind)
    first = report["accesses"][0]
    assert (Path(first["file"]).name, first["line"]) == ("library.cpp", line_of("library.cpp", line))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (of_library(-1), "an assert that fails"),
        (of_library(8), "an exception"),
        (of_library(6), "an integer that cannot hold it"),
        (function("library.cpp", "counts_its_calls", "y"), '"calls"'),
        (function("library.cpp", "has_a_state", "y"), "static variable"),
        (function("library.cpp", "is_precise", "y", "x"), "long double"),
        (function("kernels.cu", "touches_and_launches", "y", "x"), "device memory itself"),
    ],
    ids=range(7),
)
def test_what_has_no_meaning_is_unknown_with_its_cause(check, call, cause):
    report = check(ROWS, None, call)
    assert report["verdict"] == "unknown", report
    assert cause in report["reason"]


@pytest.mark.parametrize(("is_two", "verdict"), [(True, "equivalent"), (False, "inequivalent")])
def test_the_preprocessor_takes_the_hosts_branch(check, is_two, verdict):
    tensors = tensor("y", N, "out", type="f16") + tensor("x", N, "in", type="f16")
    reference = function("kernels.cu", "scale_cpu<__half>", "y", "x", N)
    assert check(tensors, reference, kernel("kernels.cu", "scale", 1, N, "y", "x", is_two))["verdict"] == verdict


@pytest.mark.parametrize(("is_whole", "verdict"), [(True, "equivalent"), (False, "inequivalent")])
def test_c_has_its_own_abs_and_a_result_goes_to_one_more_argument(check, is_whole, verdict):
    tensors = tensor("y", 1, "out") + tensor("x", 2, "in", ", min = -9, max = 9")
    reference = function("c_rules.c", "whole_sizes", "x", 2, "y")
    report = check(tensors, reference, kernel("kernels.cu", "sum_of_sizes", 1, 1, "y", "x", 2, is_whole))
    assert report["verdict"] == verdict, report


def test_an_argument_must_suit_its_parameter(check):
    report = check(ROWS, None, function("library.cpp", "run", 0, "y", 3, "a", M, N))
    assert "argument 3 of run is float const*, and was given 3" in report["reason"]
