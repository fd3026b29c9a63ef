"""Check files that never get past one stage, either spinning there or taking ever more memory."""

import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

Environment = Mapping[str, str]

_TENSORS = """[shape]
N = 1
[tensors]
x = { type = "f32", shape = [2], role = "in" }
y = { type = "f32", shape = ["N"], role = "out" }
"""
_LAUNCH = 'kernel = "k"\ngrid = [1]\nblock = [1]\n'
_PTX = """.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 x, .param .u64 y)
{{
  .reg .u64 %x, %y;
  .reg .f32 %a, %b, %c, %d;
  .reg .b32 %i, %j, %k, %l;
  .reg .pred %p;
  ld.param.u64 %x, [x];
  ld.param.u64 %y, [y];
  ld.global.f32 %a, [%x];
  ld.global.f32 %b, [%x+4];
  {}
  st.global.f32 [%y], %a;
  ret;
}}
"""
_PYTHON = """import numpy, time, torch, triton, triton.language as tl

@triton.jit
def unrolled(x, y, COUNT: tl.constexpr):
    value = tl.load(x)
    for _ in tl.static_range(COUNT):
        value = tl.max(value * tl.arange(0, 2) + 1, 0)
    tl.store(y, value)

{top}

def side(x, y):
    {body}
    unrolled[(1,)](x, y, 1)
"""
# Neither library is known to hang on a small input, so this takes the place of one of its functions.
_HANG = """#include <stdlib.h>
#include <string.h>
void* volatile kept;
void {function}(void) {{
  for (;;) if ({grows}) memset(kept = malloc(1 << 20), 1, 1 << 20);
}}
"""


def _write(folder: Path, **sides: tuple[str, str, str]) -> Environment:
    """Each side has a suffix, a source, and the keys that say what to run."""
    tables = ""
    for side, (suffix, source, keys) in sides.items():
        (folder / f"{side}.{suffix}").write_text(source)
        tables += f'[[{side}]]\nsource = "{side}.{suffix}"\n{keys}args = ["x", "y"]\n'
    (folder / "check.toml").write_text(_TENSORS + tables)
    return {}


def _ptx(body: str) -> tuple[str, str, str]:
    return "ptx", _PTX.format(body), _LAUNCH


def _python(folder: Path, top: str = "", body: str = "pass") -> Environment:
    return _write(folder, candidate=("py", _PYTHON.format(top=top, body=body), 'function = "side"\n'))


def _importing(folder: Path, grows: bool) -> Environment:
    return _python(folder, top="numpy.ones(1 << 28)" if grows else "time.sleep(600)")


def _tracing(folder: Path, grows: bool) -> Environment:
    attempt = "kept.append(b'x' * (1 << 30))" if grows else "7 ** 7 ** 10"
    top = f"def stubborn(kept):\n    while True:\n        try: {attempt}\n        except BaseException: pass"
    return _python(folder, top, "stubborn([])")


def _pytorch(folder: Path, grows: bool) -> Environment:
    ones = "torch.ones(2048, 2048, dtype=torch.int64, device='cpu')"
    return _python(folder, body=f"[{ones} for _ in range(99)]" if grows else f"torch.matrix_power({ones}, 1 << 20)")


def _triton(folder: Path, _grows: bool) -> Environment:
    return _python(folder, body="unrolled[(1,)](x, y, 10**7)")


def _nvcc(folder: Path, grows: bool) -> Environment:
    macros = "".join(f"#define M{n + 1}(x) M{n}(M{n}(x))\n" for n in range(6))
    constant = "#if " + "+".join(["L7"] * 1000) + "\n#endif\n"
    sums = "#define L0 1\n" + "".join(f"#define L{n + 1} {'+'.join([f'L{n}'] * 10)}\n" for n in range(7))
    source = f"#define M0(x) x x\n{macros}M6(;)\n" if grows else sums + constant
    return _write(folder, candidate=("cu", source + "__global__ void k(float* x, float* y) {}\n", _LAUNCH))


def _host_code(folder: Path, grows: bool) -> Environment:
    step = "memset(kept = malloc(1 << 20), 1, 1 << 20)" if grows else "kept = x"
    source = f"#include <cstring>\nvoid* volatile kept;\nvoid side(float* x, float* y) {{ for (;;) {step}; }}\n"
    return _write(folder, candidate=("cu", source, 'function = "side"\n'))


def _execution(folder: Path, grows: bool) -> Environment:
    step = "mul.f32 %a, %a, %a; sub.f32 %a, %b, %a;" * grows
    loop = f"mov.b32 %i, 1;\nagain: {step} add.s32 %i, %i, 2; setp.ne.s32 %p, %i, 0; @%p bra again;"
    return _write(folder, candidate=_ptx(loop))


def _hanging(folder: Path, function: str, grows: bool) -> Environment:
    (folder / "hang.c").write_text(_HANG.format(function=function, grows=int(grows)))
    subprocess.run(["cc", "-shared", "-fPIC", "hang.c", "-o", "hang.so"], cwd=folder, check=True)
    return {"LD_PRELOAD": str(folder / "hang.so")}


def _z3(folder: Path, grows: bool) -> Environment:
    words = "cvt.rzi.s32.f32 %i, %a; cvt.rzi.s32.f32 %j, %b;"
    plain = "add.s32 %k, %i, %j;"
    by_bits = "and.b32 %k, %i, %j; or.b32 %l, %i, %j; add.s32 %k, %k, %l;"
    sides = [_ptx(f"{words} {each} cvt.rn.f32.s32 %a, %k;") for each in (plain, by_bits)]
    _write(folder, reference=sides[0], candidate=sides[1])
    return _hanging(folder, "Z3_solver_check", grows)


def _flint(folder: Path, grows: bool) -> Environment:
    _write(folder, reference=_ptx("mul.f32 %a, %a, %a;"), candidate=_ptx("mul.f32 %a, %b, %b;"))
    return _hanging(folder, "fmpq_mpoly_factor", grows)


IN_PYTHON: Mapping[str, Callable[[Path, bool], Environment]] = {
    "importing a side": _importing,
    "tracing": _tracing,
    "PyTorch on the CPU": _pytorch,
    "Triton's compiler": _triton,
}
STAGES = {**IN_PYTHON, "nvcc": _nvcc, "host code": _host_code, "execution": _execution, "Z3": _z3, "FLINT": _flint}
"""Each writes `check.toml` into a folder, and gives the variables that it needs. It is told whether to grow."""


def write_passing(folder: Path, in_python: bool) -> None:
    """A check that does no more than load what the others do."""
    _python(folder) if in_python else _write(folder, candidate=_ptx(""))
