"""Strides, -inf and fp8, from the check file to the witness."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

KERNEQ = os.path.abspath(os.environ.get("KERNEQ", Path(__file__).resolve().parents[2] / "build/kerneq"))

KERNEL = """
.visible .entry {name}(.param .u64 x, .param .u64 y) {{
  .reg .b64 %x, %y, %d; .reg .b32 %r, %i; .reg .b16 %h, %g; .reg .pred %p;
  ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
  {body}
  ret;
}}"""
X = 'type = "f32", shape = [3, 2], role = "in"'
Y = 'type = "f32", shape = [1], role = "out"'
ZERO = "st.global.f32 [%y], 0f00000000;"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(x, reference, candidate, y=Y):
    """Each program is the body of a kernel that one thread runs."""
    ptx = ".version 8.3\n.target sm_90\n.address_size 64\n"
    text = f"[tensors]\nx = {{ {x} }}\ny = {{ {y} }}\n"
    for side, body in (("reference", reference), ("candidate", candidate)):
        ptx += KERNEL.format(name=side, body=body)
        text += f'[[{side}]]\nsource = "k.ptx"\nkernel = "{side}"\ngrid = [1]\nblock = [1]\nargs = ["x", "y"]\n'
    Path("k.ptx").write_text(ptx)
    Path("c.toml").write_text(text)
    command = [KERNEQ, "check", "c.toml", "--json", "--save-witness", "w.npz", "--threads", "1", "--timeout", "20"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def report(*args, **kwargs):
    return json.loads(check(*args, **kwargs).stdout)


def copy(position):
    return f"ld.global.f32 %r, [%x + {4 * position}]; st.global.f32 [%y], %r;"


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (X + ", strides = [1]", "has 2 dimensions, but 1 strides"),
        (X + ", strides = [-2, 1]", "none may be negative"),
        (X + ", strides = [4611686018427387904, 1]", "spans more than"),
        (X + ", strides = [2, 3]", "interleave"),
        (X.replace('"in"', '"inout"') + ", strides = [1, 1]", "two elements in one place"),
        (X + ", strides = [0, 1], values = [1, 2, 1, 2, 1, 3]", "share the place of x[0, 1]"),
        (X.replace("f32", "e4m3") + ", may_be_minus_inf = true", "cannot hold -inf"),
        (X + ", fill = 0, may_be_minus_inf = true", "only a symbolic tensor"),
        (X + ", may_be_minus_inf = 1", "true or false"),
        (X.replace("f32", "e4m3") + ", fill = 480", "cannot hold 480"),
        (X.replace("f32", "e4m3") + ", fill = inf", "cannot hold inf"),
        (X.replace("f32", "e4m3") + ", above = 448", "empty range"),
    ],
)
def test_an_impossible_tensor_is_refused(x, cause):
    done = check(x, ZERO, ZERO)
    assert done.returncode == 2
    assert "c.toml:2: " in done.stderr
    assert cause in done.stderr


def test_a_witness_has_logical_indices():
    found = report(X + ", strides = [1, 4]", copy(2), copy(5))
    assert (found["cell"]["reference"]["expression"], found["cell"]["candidate"]["expression"]) == (
        "x[2, 0]",
        "x[1, 1]",
    )
    assert set(found["witness"]["inputs"]["x"]) <= {"4", "3"}
    x = np.load("w.npz")["x"]
    assert x[2, 0] != x[1, 1]


def test_a_broadcast_witness_is_saved_with_every_row():
    report(X + ", strides = [0, 1]", copy(0), copy(1))
    x = np.load("w.npz")["x"]
    assert x[0, 0] != x[0, 1]
    assert (x == x[0]).all()


def test_values_are_listed_row_major():
    x = X + ", strides = [1, 3], values = [[1, 2], [3, 4], [5, 6]]"
    assert report(x, "st.global.f32 [%y], 0f40400000;", copy(1))["verdict"] == "equivalent"


def test_differing_cells_have_logical_indices():
    y = 'type = "f32", shape = [3, 2], role = "out", strides = [1, 4], fill = 1'
    found = report(X, "", "".join(f"st.global.f32 [%y + {at}], 0f00000000;" for at in (16, 20, 24)), y=y)
    assert found["witness"]["index"] == [0, 1]
    assert found["differing_cells"][0]["pattern"] == "y[:, 1]"


def test_half_of_a_word_may_be_in_a_gap():
    x = 'type = "f16", shape = [2, 1], role = "in", strides = [2, 1]'
    load = "ld.global.b32 %r, [%x]; mov.b32 {%h, %g}, %r;"
    low, high = (f"{load} cvt.f32.f16 %r, {half}; st.global.f32 [%y], %r;" for half in ("%h", "%g"))
    assert report(x, low, low)["verdict"] == "equivalent"
    found = report(x, low, high)
    assert (found["kind"], found["memory"]) == ("uninitialized", "x + 1, in the gap after x[0, 0]")


def test_minus_inf_is_an_input_only_where_it_is_declared():
    cancel = "ld.global.f32 %r, [%x + 8]; sub.f32 %r, %r, %r; st.global.f32 [%y], %r;"
    assert report(X, ZERO, cancel)["verdict"] == "equivalent"
    witness = report(X + ", strides = [1, 3], may_be_minus_inf = true", ZERO, cancel)["witness"]
    assert (witness["inputs"], witness["candidate"]) == ({"x": {"4": "-inf"}}, "nan")
    assert np.load("w.npz")["x"][2, 0] == -np.inf


def test_nan_is_an_input_only_where_it_is_declared():
    cancel = "ld.global.f32 %r, [%x + 8]; sub.f32 %r, %r, %r; st.global.f32 [%y], %r;"
    witness = report(X + ", strides = [1, 3], may_be_nan = true", ZERO, cancel)["witness"]
    assert (witness["inputs"], witness["candidate"]) == ({"x": {"4": "nan"}}, "nan")
    assert np.isnan(np.load("w.npz")["x"][2, 0])


def test_an_fp8_input_stays_within_its_range():
    x = 'type = "float8_e4m3fn", shape = [2], role = "in"'
    widen = "ld.global.b16 %h, [%x]; cvt.rn.f16x2.e4m3x2 %r, %h; mov.b32 {%h, %g}, %r; cvt.f32.f16 %r, %h;"
    store = "st.global.f32 [%y], %r;"
    assert report(x, widen + store, widen + "min.f32 %r, %r, 0f43E00000;" + store)["verdict"] == "equivalent"
    assert report(x, widen + store, widen + "min.f32 %r, %r, 0f43D00000;" + store)["witness"]["reference"] == "448"
    assert np.load("w.npz")["x"][0] == 448


@pytest.mark.parametrize(
    ("modifiers", "high", "low", "bits"),
    [
        ("e4m3x2", 1000, -0.3, 0x7EAA),
        ("e4m3x2", -np.inf, 2**-9, 0xFE01),
        ("e5m2x2", 1e6, 1.125, 0x7B3C),
        ("relu.e4m3x2", -1, 1.1875, 0x003A),
    ],
)
def test_a_concrete_float_saturates_and_rounds_to_fp8(modifiers, high, low, bits):
    a, b = (f"0f{np.float32(value).view(np.uint32):08X}" for value in (high, low))
    y = 'type = "u8", shape = [2], role = "out"'
    convert = f"cvt.rn.satfinite.{modifiers}.f32 %h, {a}, {b}; st.global.b16 [%y], %h;"
    assert report(X, f"st.global.b16 [%y], {bits};", convert, y=y)["verdict"] == "equivalent"


def test_rounding_to_fp8_by_hand_is_not_taken_at_its_word():
    overflows = "ld.global.b64 %d, [%x]; setp.gt.u64 %p, %d, 0x407D000000000000; @%p ret;"
    assert "fp8 in software" in report(X, ZERO, overflows + ZERO)["reason"]


def test_a_rounded_half_keeps_its_machine_value_in_a_pair():
    # 5 * 0.39998f is less than 2, and rounds to it in f16.
    pair = "mul.f32 %r, 0f40A00000, 0f3ECCCA2E; cvt.rn.f16x2.f32 %r, %r, %r; mov.b32 {%h, %g}, %r;"
    y = 'type = "i32", shape = [1], role = "out"'
    whole = pair + "cvt.rzi.s32.f16 %i, %g; st.global.s32 [%y], %i;"
    assert report(X, "st.global.s32 [%y], 2;", whole, y=y)["verdict"] == "equivalent"
