"""The maths library, inlined by plain nvcc, and the identities that kernels use. The verdicts are model-labelled."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
KERNEQ = os.path.abspath(os.environ.get("KERNEQ", HERE.parents[1] / "build/kerneq"))
NVCC = shutil.which(os.environ.get("KERNEQ_NVCC", "nvcc"))
LIBRARY = HERE / "library.cu"
PLAIN = ["-arch=sm_80"]

pytestmark = pytest.mark.skipif(NVCC is None, reason="needs nvcc")


def check(folder, text, *options, **environment):
    (folder / "check.toml").write_text(text)
    command = [KERNEQ, "check", folder / "check.toml", "--json", "--threads", "1", "--timeout", "100", *options]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def table(header, **keys):
    return header + "\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def inlined(folder, flags):
    subprocess.run([NVCC, "-ptx", "-w", *flags, LIBRARY, "-o", folder / "inlined.ptx"], check=True)
    return (folder / "inlined.ptx").read_text()


def compare(folder, kernels, ptx, reference=LIBRARY, **environment):
    """Checks each kernel in `ptx` against itself in `reference`."""
    (folder / "given.ptx").write_text(ptx)
    text = ""
    for kind in ("f32", "f64"):
        text += "".join(table(f"[tensors.{name}_{kind}]", type=kind, shape=[3], role="in") for name in "xy")
    for kernel in kernels:
        kind = kernel[-3:]
        text += table(f"[tensors.{kernel}]", type=kind, shape=[3], role="out")
        for side, source in (("reference", str(reference)), ("candidate", "given.ptx")):
            arguments = [f"x_{kind}", f"y_{kind}", kernel, 3]
            text += table(f"[[{side}]]", source=source, kernel=kernel, grid=[1], block=[1], args=arguments)
    return check(folder, text, **environment)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all tests, since a compilation is cached for the check file's folder."""
    return tmp_path_factory.mktemp("maths")


@pytest.fixture(scope="module")
def plain(folder):
    return inlined(folder, PLAIN)


def entries(ptx):
    return re.findall(r"\.entry (\w+)", ptx)


def test_every_inlined_function_is_the_function_itself(folder, plain):
    report = compare(folder, entries(plain), plain)
    assert report["verdict"] == "equivalent", report


@pytest.mark.parametrize("flags", [["-arch=sm_90", "-ftz=true", "-lineinfo"], ["-arch=sm_80", "--use_fast_math"]])
def test_flags_do_not_hide_a_function(folder, flags):
    ptx = inlined(folder, flags)
    # The fast powf is exp2(y * log2(x)), which is another function where x is negative.
    kernels = [name for name in entries(ptx) if "--use_fast_math" not in flags or not re.fullmatch("pow.*_f32", name)]
    # Both sets of flags flush subnormals, which changes the floor of a negative one.
    kernels.remove("one_instruction_f32")
    report = compare(folder, kernels, ptx)
    assert report["verdict"] == "equivalent", report
    assert compare(folder, ["one_instruction_f32"], ptx)["verdict"] == "inequivalent"


def altered(ptx, kernel, pattern, replace):
    """The PTX with the first match in the kernel's body replaced."""
    match = re.compile(pattern).search(ptx, ptx.index(f".entry {kernel}("))
    return ptx[: match.start()] + replace(match) + ptx[match.end() :]


def next_float(match):
    return f"{match[1]}{int(match[2], 16) ^ 1:02X}"


@pytest.mark.parametrize("kernel", ["erf_f32", "tanh_f32", "expm1_f32", "log2_f32"])
def test_a_coefficient_that_is_off_by_one_bit_gives_no_verdict(folder, plain, kernel):
    ptx = altered(plain, kernel, r"(0f[3B][89A-D][0-9A-F]{4})([0-9A-F]{2})", next_float)
    assert compare(folder, [kernel], ptx)["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("kernel", "old", "new"),
    [
        ("tanh_f32", r"setp\.ge\.f32", "setp.le.f32"),
        ("erf_f32", r"neg\.f32", "abs.f32"),
        ("fmod_f32", r"cvt\.rzi\.f32", "cvt.rni.f32"),
        ("sin_f32", r"st\.local\.u32", "st.local.u16"),
    ],
)
def test_an_altered_step_does_not_pass(folder, plain, kernel, old, new):
    ptx = altered(plain, kernel, old, lambda _: new)
    assert compare(folder, [kernel], ptx)["verdict"] != "equivalent"


def test_an_altered_table_does_not_pass(folder, plain):
    ptx, count = re.subn(r"(__cudart_i2opi_f\[24\] = \{)", r"\g<1>1", plain)
    assert count == 1
    assert compare(folder, ["sin_f32"], ptx)["verdict"] != "equivalent"


def test_without_nvcc_a_warning_says_what_is_missed(folder, plain):
    report = compare(folder, ["tanh_f32"], plain, reference="given.ptx", KERNEQ_NVCC="missing")
    assert report["verdict"] == "equivalent"
    assert "only expf is recognised" in report["warnings"][0]


# For each kernel of identities.cu, its lowest and its highest form.
ELEMENTWISE = {
    "hyperbolic_tangent": (-1, 5),
    "silu": (-1, 4),
    "gelu": (-1, 4),
    "softplus": (-2, 4),
    "softplus_with_threshold": (-1, 2),
    "mish": (-1, 2),
    "add_exponentials": (-1, 2),
    "inverse_root": (-1, 8),
    "power": (-1, 2),
    "cube_root": (-1, 2),
    "log_of_product": (-1, 6),
    "exponential": (-1, 8),
    "wave": (-1, 3),
    "half_turns": (-1, 2),
    "rounding": (-1, 2),
    "rotary": (-2, 6),
}
BY_ROWS = {"log_softmax": (-2, 5), "scaled_maximum": (-1, 2), "layer_norm": (-2, 3)}
COLUMNS = int(os.environ.get("KERNEQ_COLUMNS", "200"))
FORMS = [(name, form) for name, (low, high) in (ELEMENTWISE | BY_ROWS).items() for form in range(low, high + 1) if form]


@pytest.mark.parametrize(("kernel", "form"), FORMS)
def test_right_forms_pass_and_planted_faults_are_refuted(folder, kernel, form):
    shape = [4, COLUMNS if kernel in BY_ROWS else 64]
    bounds = {"above": 0} if kernel in ("log_softmax", "scaled_maximum") else {}
    text = table("[tensors.x]", type="f32", shape=shape, role="in")
    text += table("[tensors.y]", type="f32", shape=shape, role="in", **bounds)
    text += table("[tensors.out]", type="f32", shape=shape, role="out")
    for side, way in (("reference", 0), ("candidate", form)):
        launch = {"source": str(HERE / "identities.cu"), "kernel": kernel, "flags": [f"-DCOLUMNS={COLUMNS}"]}
        text += table(f"[[{side}]]", **launch, grid=[4], block=[64], args=["x", "y", "out", way])
    # These are identities over the reals, and several of them overflow on the machine.
    report = check(folder, text, "--reals-only")
    assert report["verdict"] == ("equivalent" if form > 0 else "inequivalent"), report
