"""Every function of libdevice has a meaning, and random numbers in a kernel get verdicts."""

import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import tomli_w
import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import libdevice

import kerneq

NVCC = shutil.which(os.environ.get("KERNEQ_NVCC", "nvcc"))
C_TYPES = {"fp32": "float", "fp64": "double", "int32": "int", "uint32": "int", "int64": "long", "uint64": "long"}
INPUTS = {"float": "f32", "double": "f64", "int": "i32", "long": "i64"}
# Triton declares all but these, each with its result and then its parameters.
NOT_IN_TRITON = {
    "max": "int int int",
    "min": "int int int",
    "umax": "int int int",
    "umin": "int int int",
    **dict.fromkeys(["llmax", "llmin", "ullmax", "ullmin"], "long long long"),
    **{f"fmaf_ieee_{mode}": "float float float float" for mode in ("rn", "rz", "ru", "rd")},
    "float2half_rn": "short float",
    "half2float": "float short",
    "rcp64h": "double double",
    "fast_sincosf": "void float float* float*",
    **{
        name + suffix: signature.replace("T", kind)
        for kind, suffix in (("float", "f"), ("double", ""))
        for name, signature in {
            "fmax": "T T T",
            "fmin": "T T T",
            "frexp": "T T int*",
            "modf": "T T T*",
            "nan": "T char*",
            "norm": "T int T*",
            "rnorm": "T int T*",
            "remquo": "T T T int*",
            "sincos": "void T T* T*",
            "sincospi": "void T T* T*",
        }.items()
    },
}
# The library computes these exactly, in a few instructions.
EXACT = re.compile(
    r"(?!.*(sqrt|log2|exp2|atan2|ldexp))(.*2[a-z]+(_r.)?|.*_as_.*|[fd](add|sub|mul|div|rcp)_r.|fmaf?(_ieee)?(_r.)?"
    r"|u?(ll)?(abs|max|min|mulhi|mul64hi|mul24|sad|r?hadd)|(brev|clz|popc|ffs)(ll)?|byte_perm|saturatef"
    r"|(fdim|llrint|llround|i?logb|nextafter)f?|(isnan|isinf|signbit)[fd]|finitef|isfinited)"
)


def signatures():
    entry = r"\(((?:core\.dtype\(\"\w+\"\),?\s*)+)\):\s*\(\"__nv_(\w+)\",\s*core\.dtype\(\"(\w+)\"\)"
    found = {
        name: [C_TYPES[kind] for kind in (result, *re.findall(r'"(\w+)"', parameters))]
        for parameters, name, result in re.findall(entry, re.sub(r"\(\s+", "(", Path(libdevice.__file__).read_text()))
    }
    return {name: signature.split() for name, signature in NOT_IN_TRITON.items()} | found


def compiled(file, functions, threads, *, linked):
    """A kernel in which each thread calls every function, and stores the bits of the results."""
    prefix = "__nv_" if linked else "unlinked_"
    declarations, calls = [], []
    for row, (name, (result, *parameters)) in enumerate(functions.items()):
        declarations.append(f'extern "C" __device__ {result} {prefix}{name}({", ".join(parameters)});')
        given = {
            kind: f"{tensor}[(t + %d * t / 3) % {threads}]".replace("% ", "%% ") for kind, tensor in INPUTS.items()
        }
        given |= {"short": "(short)%d", "char*": "(char*)(0L * %d)"}
        given |= {f"{kind}*": f"({kind}*)(spare + 16 * t + %d)" for kind in INPUTS}
        call = f"{prefix}{name}({', '.join(given[kind] % i for i, kind in enumerate(parameters))})"
        store = {"void": "", "float": f"out32[{row} * {threads} + t] = ", "double": f"out64[{row} * {threads} + t] = "}
        calls.append(store.get(result, f"words[{row} * {threads} + t] = ") + f"{call};")
    parameters = "".join(f"{kind}* {tensor}, " for kind, tensor in INPUTS.items())
    kernel = f'extern "C" __global__ void all({parameters}long* spare, float* out32, double* out64, long* words)'
    file.with_suffix(".cu").write_text("\n".join([*declarations, kernel, "{ int t = threadIdx.x;", *calls, "}"]))
    flags = ["-ptx", "-w", "-arch=sm_80", "-ftz=true", "-rdc=true"]
    subprocess.run([NVCC, *flags, file.with_suffix(".cu"), "-o", file], check=True)
    file.write_text(file.read_text().replace("unlinked_", "__nv_"))
    arguments = [*INPUTS.values(), "spare", "out32", "out64", "words"]
    return [{"source": str(file), "kernel": "all", "grid": [1], "block": [threads], "args": arguments}]


def checked(folder, inputs, rows, threads, **sides):
    tensors = {kind: {"type": kind, "shape": [threads], "role": "in", **keys} for kind, keys in inputs.items()}
    tensors["spare"] = {"type": "i64", "shape": [16 * threads], "role": "scratch", "fill": 0}
    for name, kind in {"out32": "f32", "out64": "f64", "words": "i64"}.items():
        tensors[name] = {"type": kind, "shape": [rows, threads], "role": "out", "fill": 0}
    (folder / "check.toml").write_text(tomli_w.dumps({"tensors": tensors, **sides}))
    return kerneq.check_file(folder / "check.toml", threads=1)


@pytest.mark.skipif(NVCC is None, reason="needs nvcc")
def test_a_kernel_that_calls_the_whole_library_is_safe(tmp_path):
    functions = signatures()
    assert len(functions) > 330
    inputs = {"f32": {}, "f64": {}, "i32": {"min": 0, "max": 3}, "i64": {}}
    candidate = compiled(tmp_path / "calls.ptx", functions, 2, linked=False)
    report = checked(tmp_path, inputs, len(functions), 2, candidate=candidate)
    assert report.verdict == "safe", report.text


@pytest.mark.skipif(NVCC is None, reason="needs nvcc")
def test_the_exact_functions_give_what_the_library_gives(tmp_path):
    functions = {name: kinds for name, kinds in signatures().items() if EXACT.fullmatch(name)}
    floats = [0.0, -0.0, 1.0, -2.5, 3.5, 0.1, 1e-30, 3e9, -1e19, math.inf, -math.inf, math.nan, 0.5, 2.0**-125]
    words = [0, 1, -1, 2, 7, -8, 2**31 - 1, -(2**31), 2**24 + 1, -(2**24) - 3, 0x1234, 0x76543210, 255, 2**23]
    longs = [*words[:-3], 2**63 - 1, -(2**63), 2**53 + 1]
    inputs = {"f32": floats, "f64": floats, "i32": words, "i64": longs}
    sides = {
        side: compiled(tmp_path / f"{side}.ptx", functions, len(floats), linked=side == "reference")
        for side in ("reference", "candidate")
    }
    report = checked(tmp_path, {kind: {"values": each} for kind, each in inputs.items()}, len(functions), 14, **sides)
    assert report.verdict == "equivalent", (list(enumerate(functions)), report.text)


SPECIAL = {
    "erfcx": torch.special.erfcx,
    "erfinv": torch.erfinv,
    "erfcinv": lambda x: torch.erfinv(1 - x),
    "normcdfinv": torch.special.ndtri,
    "tgamma": lambda x: x.lgamma().exp(),
    "lgamma": torch.lgamma,
    "j0": torch.special.bessel_j0,
    "j1": torch.special.bessel_j1,
    "y0": torch.special.bessel_y0,
    "y1": torch.special.bessel_y1,
    "cyl_bessel_i0": torch.special.i0,
    "cyl_bessel_i1": torch.special.i1,
    "jn": lambda x: 2 / x * torch.special.bessel_j1(x) - torch.special.bessel_j0(x),
    "yn": lambda x: 2 / x * torch.special.bessel_y1(x) - torch.special.bessel_y0(x),
}


@triton.jit
def special_kernel(x_ptr, out_ptr, FUNCTION: tl.constexpr, TAKES_ORDER: tl.constexpr):
    x = tl.load(x_ptr)
    tl.store(out_ptr, FUNCTION(2, x) if TAKES_ORDER else FUNCTION(x))


@pytest.mark.parametrize("name", SPECIAL)
def test_a_special_function_has_its_values_over_the_reals_and_on_the_machine(name):
    def candidate(x):
        out = torch.empty_like(x)
        special_kernel[(1,)](x, out, getattr(libdevice, name), name in ("jn", "yn"))
        return out

    report = kerneq.check(torch.zeros_like, candidate, kerneq.tensor(1, min=0.125, max=0.375))
    expected = pytest.approx(SPECIAL[name](report.witness["x"].double()).item(), rel=1e-5)
    assert float(report.data["witness"]["candidate"]) == expected
    assert float(report.machine["candidate"]) == expected
    if name not in ("jn", "yn", "tgamma"):
        kerneq.assert_equivalent(SPECIAL[name], candidate, kerneq.tensor(1))


@triton.jit
def dropout_kernel(x_ptr, out_ptr, seed_ptr, shift, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    keep = tl.rand(tl.load(seed_ptr), offsets + shift) > 0.25
    tl.store(out_ptr + offsets, tl.where(keep, tl.load(x_ptr + offsets, offsets < n) / 0.75, 0), offsets < n)


def dropout(x, seed, shift=0, excess=0):
    out = torch.empty_like(x)
    dropout_kernel[(2,)](x, out, seed, shift, x.numel() + excess, BLOCK=32)
    return out


@pytest.mark.parametrize("seed", [torch.tensor([7]), kerneq.tensor(1, dtype=torch.int64, min=0)], ids=["7", "any"])
def test_dropout_is_checked_for_safety_and_against_its_own_mask(seed):
    def verdict(reference, **faults):
        return kerneq.check(reference, lambda x, seed: dropout(x, seed, **faults), kerneq.tensor(50), seed).verdict

    def by_mask(x, seed):
        return x * dropout(torch.ones_like(x), seed)

    assert verdict(None) == "safe"
    assert verdict(None, excess=1) == "unsafe"
    assert verdict(by_mask) == "equivalent"
    assert verdict(by_mask, shift=1) == "inequivalent"
