"""What a check gives back, and what can be done with it."""

import json
import pickle
import signal
import threading
import time

import kernels
import pytest
import torch
from conftest import EXAMPLES
from test_kernels import CASES, test_the_right_kernel_passes_and_the_wrong_one_is_refuted  # noqa: F401
from torch.nn import functional
from wrappers import Scale

import kerneq

ROTARY = EXAMPLES.parent / "rotary"
ENDLESS = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry spin() {
  .reg .u64 %count;
  .reg .pred %more;
  mov.u64 %count, 0;
again:
  add.u64 %count, %count, 1;
  setp.ne.u64 %more, %count, 0;
  @%more bra again;
}
"""


@pytest.fixture(scope="module")
def failure():
    return kerneq.check(functional.hardshrink, lambda x: kernels.hardshrink(x, bug=True), kerneq.tensor(2, 5, name="x"))


def test_a_failure_has_its_witness_as_tensors_and_its_line_of_python(failure):
    assert not failure
    assert failure.witness["x"].shape == (2, 5)
    assert (failure.witness["x"].abs() == 0.5).any()
    assert failure.line.file == kernels.__file__
    assert "tl.store" in (EXAMPLES / "kernels.py").read_text().splitlines()[failure.line.number - 1]


def test_sarif_has_the_line_of_the_kernel_or_else_of_the_call(failure):
    def place(report):
        [result] = json.loads(report.sarif())["runs"][0]["results"]
        found = result["locations"][0]["physicalLocation"]
        return found["artifactLocation"]["uri"].rpartition("/")[2], found["region"]["startLine"]

    assert place(failure) == ("kernels.py", failure.line.number)
    assert place(kerneq.check(torch.sum, kernels.relu, kerneq.tensor(4)))[0] == "test_reports.py"


def test_an_assertion_starts_with_the_verdict_also_for_unknown():
    with pytest.raises(AssertionError, match=r"^unknown") as raised:
        kerneq.assert_equivalent(torch.digamma, kernels.relu, kerneq.tensor(4))
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert not kerneq.assert_equivalent(torch.digamma, kernels.relu, kerneq.tensor(4), allow_unknown=True)


def test_the_notebook_view_keeps_text_as_text(failure):
    assert "offsets &lt; n" in failure._repr_html_()
    assert "<<<" not in failure._repr_html_()


def test_a_saved_check_is_replayed_without_python(failure, tmp_path, command):
    failure.save(tmp_path / "saved.toml")
    moved = tmp_path.rename(tmp_path.with_name(f"{tmp_path.name} moved"))
    assert json.loads(command("check", moved / "saved.toml", "--json").stdout)["witness"] == failure.data["witness"]


def test_replays_fail_on_the_witness_although_random_inputs_pass(failure, tmp_path, interpreted):
    slope = 3.0
    reports = [
        failure,
        kerneq.check(lambda x: 2 * x, lambda x: Scale.apply(x, slope), kerneq.tensor(3), backward=True),
        kerneq.check(lambda x: x.sum(0), lambda x: kernels.column_sum(x, True), kerneq.tensor(2, 4)),
    ]
    for number, report in enumerate(reports):
        (tmp_path / f"test_replay_{number}.py").write_text(report.replay_test())
    (tmp_path / "test_sampled.py").write_text((EXAMPLES / "sampled.py").read_text())
    (tmp_path / "conftest.py").write_text(f"import sys; sys.path.insert(0, {str(EXAMPLES)!r})")
    output = interpreted("-m", "pytest", "-q", "--tb=line", tmp_path).stdout
    assert f"3 failed, {len(CASES)} passed" in output
    assert "Error: Scalars are not" in output
    assert "NameError" not in output


def test_explicit_launches_are_a_side():
    inputs = kerneq.tensor(4, 8), kerneq.tensor(4, 4), kerneq.tensor(4, 4)

    def reference(x, cos, sin):
        a, b = x.chunk(2, 1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], 1)

    def launching(name, block):
        def wrapper(x, cos, sin):
            out = torch.empty_like(x)
            kerneq.Kernel(ROTARY / "kernels.ptx", name)[4, block](x, cos, sin, out, 8)
            return out

        return wrapper

    assert kerneq.check(reference, launching("rope_naive", 4), *inputs).verdict == "equivalent"
    with pytest.raises(kerneq.InputError, match=rf'^{__file__}:\d+: .*did you mean "rope_naive"'):
        kerneq.check(reference, launching("rope_nave", 4), *inputs)


def test_a_check_file_is_run_from_python():
    report = kerneq.check_file(ROTARY / "wrong-ptx.toml")
    assert (report.verdict, report.exit_code) == ("inequivalent", 1)


SIDES = """
[shape]
N = 10
[tensors]
x = { type = "f32", shape = ["N"], role = "in", min = 0 }
out = { type = "f32", shape = ["N"], role = "out" }
[scalars]
shift = { type = "f32", min = 0 }
[[reference]]
source = "sides.py"
function = "reference"
args = ["x", "shift", "N"]
results = ["out"]
[[candidate]]
source = "sides.py"
function = "candidate"
args = ["x", "shift", "out"]
"""


def test_a_check_file_names_python_functions(tmp_path, command):
    (tmp_path / "sides.py").write_text(
        f"import sys; sys.path.insert(0, {str(EXAMPLES)!r}); import kernels; print('chatter')\n"
        "def reference(x, shift, n): return x + shift + (n - 10)\n"
        "def candidate(x, shift, out): out.copy_(kernels.relu(x + shift))\n"
    )
    file = tmp_path / "sides.toml"
    file.write_text(SIDES)
    assert kerneq.check_file(file).verdict == "equivalent"
    done = command("check", file, "--json", "--set", "N=11", "--save", tmp_path / "saved.toml")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "inequivalent")
    assert command("check", tmp_path / "saved.toml").returncode == 1
    for old, new, message in [
        ('["out"]\n', '["ot"]\n', r':13: "ot" is no tensor'),
        ('"candidate"', '"c"', ":14: there"),
    ]:
        file.write_text(SIDES.replace(old, new))
        with pytest.raises(kerneq.InputError, match=message):
            kerneq.check_file(file)


def test_a_sweep_sets_the_arch_of_every_table(tmp_path):
    (tmp_path / "sides.py").write_text(
        f"import sys, torch; sys.path.insert(0, {str(EXAMPLES)!r}); import kernels\n"
        "def reference(x, shift, n): return x\n"
        "def candidate(x, shift, out): out.copy_(kernels.relu(x * (torch.cuda.get_device_capability()[0] - 7)))\n"
    )
    (tmp_path / "sides.toml").write_text(SIDES + 'arch = "sm_80"\n')
    found = kerneq.sweep(tmp_path / "sides.toml", ["arch=sm_80,sm_90"], tmp_path / "out", workers=1)
    assert [result["verdict"] for result in found.results] == ["equivalent", "inequivalent"]


@pytest.fixture
def endless(tmp_path):
    (tmp_path / "spin.ptx").write_text(ENDLESS)
    (tmp_path / "spin.toml").write_text(
        '[[candidate]]\nsource = "spin.ptx"\nkernel = "spin"\ngrid = [1]\nblock = [1]\n'
    )
    return tmp_path / "spin.toml"


def test_other_threads_run_and_ctrl_c_ends_a_check(endless):
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        kerneq.check_file(endless, max_steps=2**60, timeout=60)
    assert time.monotonic() - start < 30


def test_a_timeout_is_unknown(endless):
    assert "time limit" in kerneq.check_file(endless, max_steps=2**60, timeout=0.1).reason


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: kerneq.tensor(-1), kerneq.InputError, "a shape is"),
        (lambda: kerneq.tensor(2, 2, strides=[1]), kerneq.InputError, "one stride"),
        (lambda: kerneq.tensor(2, 2, values=[1, 2, 3]), kerneq.InputError, "4 elements"),
        (lambda: kerneq.check(torch.relu, kernels.relu, kerneq.tensor(2, min=1, max=0)), kerneq.InputError, __file__),
        (lambda: kerneq.check(torch.relu, kernels.relu, kerneq.tensor(2), device="B1"), kerneq.InputError, "A100"),
        (lambda: kerneq.check(torch.relu, kernels.relu, kerneq.tensor(2), may_overwrite="y"), kerneq.InputError, "'y'"),
        (lambda: kerneq.check(torch.relu, kernels.relu, timout=1), TypeError, 'did you mean "timeout"'),
        (lambda: kerneq.check_file("missing.toml"), kerneq.InputError, "missing.toml"),
    ],
)
def test_bad_input_gets_a_clear_error(call, error, message):
    with pytest.raises(error, match=message):
        call()
