"""`externs` says what a function with no body stands for."""

import json
import os
import subprocess
from pathlib import Path

import pytest

KERNEQ = os.path.abspath(os.environ.get("KERNEQ", Path(__file__).resolve().parents[2] / "build/kerneq"))

KERNEL = """
.visible .entry calls_{0}(.param .u64 x, .param .u64 y) {{
  .reg .b64 %a; .reg .f32 %v; .param .b32 in; .param .b32 out;
  ld.param.u64 %a, [x]; ld.global.f32 %v, [%a]; st.param.f32 [in], %v;
  call.uni (out), {1}, (in);
  ld.param.f32 %v, [out]; ld.param.u64 %a, [y]; st.global.f32 [%a], %v; ret;
}}"""
PTX = f""".version 8.0
.target sm_80
.address_size 64
.extern .func (.param .b32 r) __nv_expf(.param .b32 a);
.extern .func (.param .b32 r) _Z6growthf(.param .b32 a);
.extern .func (.param .b32 r) _Z4bothf(.param .b32 a);
.extern .func (.param .b64 r) _Z4bothd(.param .b64 a);
{KERNEL.format("expf", "__nv_expf")}
{KERNEL.format("growth", "_Z6growthf")}
"""


def launch(side, kernel, externs):
    keys = 'source = "k.ptx"\ngrid = [1]\nblock = [1]\nargs = ["x", "y"]'
    return f'[[{side}]]\n{keys}\nkernel = "{kernel}"\nexterns = {{ {externs} }}\n'


@pytest.fixture
def check(tmp_path):
    def run(externs, reference=("calls_expf", "")):
        tensors = '[tensors]\nx = { type = "f32", shape = [1], role = "in" }\n'
        tensors += 'y = { type = "f32", shape = [1], role = "out" }\n'
        (tmp_path / "k.ptx").write_text(PTX)
        (tmp_path / "c.toml").write_text(
            tensors + launch("reference", *reference) + launch("candidate", "calls_growth", externs)
        )
        command = [KERNEQ, "check", "--json", "--timeout=60", tmp_path / "c.toml"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("name", ["growth", "_Z6growthf"])
def test_a_meaning_is_used_and_listed_as_an_assumption(check, name):
    report = json.loads(check(f'{name} = "expf"').stdout)
    assert (report["verdict"], report["assumptions"]) == ("equivalent", [f"{name}, which has no body, is expf"])


def test_a_function_with_no_meaning_is_unknown(check):
    assert "has no body" in json.loads(check("").stdout)["reason"]


def test_each_launch_of_a_kernel_has_its_own_meanings(check):
    report = json.loads(check('growth = "sinf"', ("calls_growth", 'growth = "expf"')).stdout)
    assert report["verdict"] == "inequivalent"


@pytest.mark.parametrize(
    ("externs", "cause"),
    [
        ('grwoth = "expf"', 'did you mean "growth"'),
        ('growth = "exfp"', "no function of the maths library"),
        ('growth = "exp"', "parameters or results differ"),
        ('growth = "powf"', "parameters or results differ"),
        ('calls_expf = "expf"', "has a body"),
        ('both = "expf"', "overloaded"),
        ('growth = "expf", _Z6growthf = "logf"', "twice"),
        ("growth = 1", "needs a string"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_line(check, externs, cause):
    done = check(externs)
    assert done.returncode == 2 and "c.toml:17" in done.stderr and cause in done.stderr
