"""cuBLAS and cuBLASLt in host functions, against the loops in cublas_calls.cu."""

import json
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("cublas_calls.cu")
TYPES = {
    "halves": ("f16", "f16", "f32"),
    "mixed": ("bf16", "f32", "f32"),
    "doubles": ("f64", "f64", "f32"),
    "integers": ("i8", "i32", "f32"),
    "relu_gradient": ("f32", "f32", "u8"),
    "fp8": ("e4m3", "f32", "f32"),
    "mxfp8": ("e4m3", "f32", "u8"),
    "nvfp4": ("u8", "f32", "u8"),
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Checks in one folder share a compilation."""
    return tmp_path_factory.mktemp("cublas") / "a.toml"


@pytest.fixture
def check(kerneq, file):
    def table(side, function, *more):
        return f"""[[{side}]]
source = "{SOURCE}"
function = "{function}"
arch = "sm_100a"
flags = ["--extended-lambda"]
args = {json.dumps(["a", "b", "c", "y", *more])}
"""

    def run(candidate, *more, reference=None):
        inputs, output, other = TYPES.get(candidate, ("f32",) * 3)
        file.write_text(f"""[tensors]
a = {{ type = "{inputs}", shape = [32768], role = "in" }}
b = {{ type = "{inputs}", shape = [512], role = "in" }}
c = {{ type = "{other}", shape = [4096], role = "in"{", max = 126" * (candidate in ("mxfp8", "nvfp4"))} }}
y = {{ type = "{output}", shape = [512], role = "inout" }}
{table("reference", reference) if reference else ""}{table("candidate", candidate, *more)}""")
        done = kerneq("check", str(file), "--json")
        if re.search(r"needs nvcc|cublasLt\.h: No such file", done.stderr):
            pytest.skip("there is no nvcc, or no cuBLAS")
        return {"verdict": "error", "reason": done.stderr} if done.returncode == 2 else json.loads(done.stdout)

    return run


@pytest.mark.parametrize("call", re.findall(r"\((\w+)_by_hand\b", SOURCE.read_text()))
def test_a_call_computes_what_the_manual_says(check, call):
    report = check(call, reference=f"{call}_by_hand")
    assert report["verdict"] == "equivalent", report


def test_a_call_differs_from_other_loops(check):
    assert check("gemm", reference="relu_by_hand")["verdict"] == "inequivalent"


def line_of(how):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if f"case {how}:" in line)


@pytest.mark.parametrize(
    ("how", "verdict", "cause"),
    [
        (0, "error", "lda is 15, and must be at least 16"),
        (1, "error", "mix of data types"),
        (2, "error", "alpha or beta is in device memory"),
        (3, "error", "has been destroyed"),
        (4, "unsafe", "out-of-bounds"),
        (5, "unsafe", "race"),
        (6, "unsafe", "race"),
        (7, "unsafe", "uninitialized"),
        (8, "unsafe", "race"),
    ],
)
def test_a_wrong_call_is_given_with_its_line(check, how, verdict, cause):
    report = check("misuse", how)
    assert report["verdict"] == verdict
    assert cause in str(report)
    if verdict == "error":
        assert f"cublas_calls.cu:{line_of(how)}: " in report["reason"]
    else:
        assert {access["line"] for access in report["accesses"]} == {line_of(how)}


@pytest.mark.parametrize(
    ("how", "verdict", "cause"),
    [
        (9, "unsafe", "cublasLtMatmul_workspace"),
        (10, "unknown", "attribute 27 of cuBLASLt's matmul"),
        (11, "error", "needs a buffer of 4 bytes"),
        (12, "error", "do not fit together"),
        (13, "unknown", "cublasSasum"),
    ],
)
def test_a_call_that_cannot_be_followed_is_given_with_its_cause(check, how, verdict, cause):
    report = check("misuse", how)
    assert report["verdict"] == verdict
    assert cause in str(report)
