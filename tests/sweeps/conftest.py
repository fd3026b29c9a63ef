import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

# Both copy x to y, but `ragged` zeroes the last element when n > 8 and n % 4 != 0, and overruns when n == 5.
KERNEL = """
.visible .entry NAME(.param .u64 x, .param .u64 y, .param .u32 n) {
  .reg .b32 i, count, rest; .reg .b64 from, to, at; .reg .f32 v; .reg .pred p, q;
  ld.param.u64 from, [x]; ld.param.u64 to, [y]; ld.param.u32 count, [n];
  mov.u32 i, %ctaid.x; mov.u32 rest, %tid.x; mad.lo.u32 i, i, 16, rest;
  setp.ge.u32 p, i, count;
  GUARD
  @p ret;
  mul.wide.u32 at, i, 4; add.u64 from, from, at; add.u64 to, to, at;
  ld.global.f32 v, [from];
  FAULT
  st.global.f32 [to], v;
  ret;
}
"""
RAGGED = """and.b32 rest, count, 3; setp.ne.u32 p, rest, 0; setp.gt.and.u32 p, count, 8, p;
  add.u32 i, i, 1; setp.eq.and.u32 q, i, count, p; @q mov.f32 v, 0f00000000;"""
PTX = ".version 7.0\n.target sm_80\n.address_size 64\n" + "".join(
    KERNEL.replace("NAME", name).replace("GUARD", guard).replace("FAULT", fault)
    for name, guard, fault in (("plain", "", ""), ("ragged", "setp.ne.and.u32 p, count, 5, p;", RAGGED))
)
LAUNCH = """
[[{}]]
source = "copy.ptx"
kernel = "{}"
grid = ["cdiv(N, 16)"]
block = [16]
args = ["x", "y", "N"]
"""
TENSORS = """[shape]
N = 4
M = 1
[tensors]
x = { type = "f32", shape = ["N"], role = "in" }
y = { type = "f32", shape = ["N"], role = "out" }
"""


@pytest.fixture
def pair(tmp_path: Path) -> Path:
    """A check file that is unsafe at N=5, and inequivalent where N > 8 and N % 4 != 0. M changes nothing."""
    (tmp_path / "copy.ptx").write_text(PTX)
    file = tmp_path / "copy.toml"
    file.write_text(TENSORS + LAUNCH.format("reference", "plain") + LAUNCH.format("candidate", "ragged"))
    return file


@pytest.fixture
def out(tmp_path: Path) -> Path:
    return tmp_path / "out"


@pytest.fixture
def lines(out: Path) -> Callable[..., list[Any]]:
    return lambda name="results": [json.loads(row) for row in (out / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def command() -> Callable[..., subprocess.CompletedProcess[str]]:
    def run(*arguments: object, **settings: Any) -> subprocess.CompletedProcess[str]:
        words = [sys.executable, "-m", "kerneq", *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, check=False, timeout=120, **settings)

    return run


@pytest.fixture
def nvcc() -> str:
    return shutil.which("nvcc") or pytest.skip("there is no nvcc")
