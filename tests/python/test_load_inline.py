"""What the stand-in for CUDA gives to `load_inline`. The sources leave out PyTorch's headers, which take a minute."""

import contextlib
import inspect
import os
import re
import shutil
from pathlib import Path

import pytest
import torch

import kerneq
from kerneq.capture.devices import DEVICES
from kerneq.errors import Undecided
from kerneq.inline import load_inline
from kerneq.options import Session

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")

CALLS = Path(__file__).with_name("inline_calls.cu").read_text()
BINDING = """
#include <Python.h>
void run(const char* name, float* x, float* y, float* two);

static PyObject* call(PyObject*, PyObject* arguments) try {
  const char* name;
  float *x, *y, *two;
  if (!PyArg_ParseTuple(arguments, "sKKK", &name, &x, &y, &two)) return nullptr;
  run(name, x, y, two);
  Py_RETURN_NONE;
} catch (...) {
  return PyErr_Format(PyExc_RuntimeError, "an exception of C++");
}
static PyMethodDef methods[] = {{"run", call, FORMAT}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "calls", nullptr, 0, methods};
#define JOINED(a, b) a##b
#define INITIALISER(name) JOINED(PyInit_, name)
PyMODINIT_FUNC INITIALISER(TORCH_EXTENSION_NAME)() { return PyModuleDef_Init(&module); }
"""


def load(cuda, options=None, **keys):
    keys |= {"extra_cflags": ["-O3 -DFORMAT=METH_VARARGS"], "no_implicit_headers": True}
    session = Session(options or {})
    with session.limits.in_force():
        return load_inline(session, DEVICES["A100"], "calls", BINDING, cuda, **keys)


@pytest.fixture(scope="module")
def calls():
    return load(CALLS)


def check(extension, case, factor=2, before=lambda x: x):
    def candidate(x):
        x, y, two = before(x), torch.empty_like(x), torch.tensor([2.0], device="cuda")
        extension.run(case, x.data_ptr(), y.data_ptr(), two.data_ptr())
        return y

    return kerneq.check(lambda x: factor * x, candidate, kerneq.tensor(64))


@pytest.mark.parametrize(
    "case",
    [
        "plain",
        "struct",
        "memset",
        "memset of rows",
        "scratch",
        "upload",
        "upload of a pointer",
        "download",
        "streams",
        "shared memory",
        "error code",
        "cublas",
        "graph",
        "timing",
    ],
)
def test_a_modelled_call_has_its_effect(calls, case):
    assert check(calls, case).verdict == "equivalent"


def test_a_wrong_argument_is_refuted(calls):
    assert check(calls, "triple").verdict == "inequivalent"


def test_host_code_and_pytorch_see_one_device_from_the_time_of_loading(calls):
    with kerneq.device("A100"):
        processors = torch.cuda.get_device_properties(0).multi_processor_count
    assert processors == 108
    assert check(calls, "processors", 2 * processors).verdict == "equivalent"


@pytest.mark.parametrize(("case", "kind"), [("short memset", "uninitialized"), ("long memset", "out-of-bounds")])
def test_a_memset_of_the_wrong_size_is_unsafe(calls, case, kind):
    report = check(calls, case)
    assert report.verdict == "unsafe"
    assert report.kind == kind


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("assert", r'fails the assert `!is\("assert"\) && "refused"` at .*:\d+'),
        ("managed", "call cudaMallocManaged, which is not modelled"),
        ("symbol", "call cudaMemcpyToSymbol, which is not modelled"),
        ("download of an input", "in cudaMemcpy, .* copies device data to the host"),
        ("download of a result", "the_host_reads_what_the_device_has_changed"),
        ("use after free", "has been freed"),
        ("unordered streams", "add.* may run at the same time as .*scale"),
        ("unawaited stream", "returns while .*add"),
        ("second device", "in cudaSetDevice, .* a second device"),
        ("second thread", "several threads"),
        ("missing function", "calls cudaDeviceEnablePeerAccess, which is not modelled"),
        ("entry point", "cuLaunchKernel"),
    ],
)
def test_what_is_not_modelled_is_unknown_by_name(calls, case, reason):
    report = check(calls, case)
    assert report.verdict == "unknown"
    assert re.search(reason, report.reason)


def test_a_stream_of_its_own_does_not_wait_for_pytorch(calls):
    assert "same time as the work in PyTorch's stream" in check(calls, "streams", before=torch.clone).reason


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("wrong direction", "cudaMemcpy: a copy's direction"),
        ("double free", "cudaFree: .* freed already"),
        ("too much shared memory", "65536 bytes of dynamic shared memory"),
        ("only a copy", "launches no kernel"),
    ],
)
def test_what_cuda_refuses_is_an_error_with_its_line(calls, case, message):
    with pytest.raises(kerneq.InputError, match=rf"test_load_inline.py:\d+: .*{message}"):
        check(calls, case)


@pytest.mark.parametrize(("case", "verdict"), [("memset", "equivalent"), ("streams", "unknown"), ("symbol", "unknown")])
def test_code_that_is_reached_through_an_object_of_the_module_is_recorded_too(calls, case, verdict):
    assert check(calls._library.module, case).verdict == verdict


def test_a_refusal_that_is_caught_gives_no_pass(calls):
    def fall_back(x):
        with contextlib.suppress(Exception):
            calls.run("double free", 0, 0, 0)
        return x

    assert check(calls, "plain", before=fall_back).verdict == "unknown"


def test_a_source_that_does_not_compile_is_named_by_its_line_in_python():
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(kerneq.InputError, match=rf"test_load_inline.py\W{line}\W.*no such header"):
        load("#error no such header")


def test_compiling_stops_at_the_time_limit(tmp_path):
    os.mkfifo(tmp_path / "endless.h")
    with pytest.raises(Undecided, match="time limit"):
        load("#include <endless.h>", {"timeout": 1}, extra_include_paths=[str(tmp_path)])


def test_no_folder_is_run_by_a_shell(calls, tmp_path, monkeypatch):
    witness = tmp_path / "ran"
    monkeypatch.setenv("WITNESS", str(witness))
    folder = tmp_path / "a, 'b' \"c\" $(touch $WITNESS) `touch $WITNESS`"
    folder.mkdir()
    (folder / "torch").symlink_to(Path(torch.__file__).parent)
    (folder / "factor.h").write_text("constexpr float kFactor = 2;\n")
    (folder / "cache").symlink_to(Session({}).cache())
    monkeypatch.setattr("kerneq.inline.building._TORCH", folder / "torch")
    monkeypatch.setenv("TMPDIR", str(folder))
    source = """
#include <factor.h>
__global__ void scale(const float* x, float* y) { y[threadIdx.x] = kFactor * x[threadIdx.x]; }
void run(const char*, float* x, float* y, float*) { scale<<<1, 64>>>(x, y); }
"""
    extension = load(source, {"cache": folder / "cache"}, extra_include_paths=[str(folder)])
    assert check(extension, "").verdict == "equivalent"
    assert not witness.exists()
