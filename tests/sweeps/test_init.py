"""Drafts of check files."""

import tomllib

import pytest

import kerneq
from kerneq import _native
from kerneq.drafting import draft

SOURCES = [
    ("__global__ void k() {}", "k", {}),
    (
        'extern "C" __global__ void __launch_bounds__(2 * (64)) k(const half* __restrict__ x, int n) {}',
        "k",
        {"x": "f16"},
    ),
    ("// __global__ void no(int* a) {}\n__global__ void k(unsigned char y[], float a, bool b) {}", "k", {"y": "u8"}),
    ("#define T double\n__global__ void k(T* SIZE, size_t min) {}", "k", {"SIZE_": "f64"}),
    (
        "using I = long long;\n__global__ void k(I* y, Box<float, 2> box, float*) {}",
        "k",
        {"y": "i64", "argument2": "f32"},
    ),
    (
        "template <class T, int B> __global__ void k(T* y) {}\n"
        "template <class U> void go(U* y) { k<U, 4><<<1, 1>>>(y); }\ntemplate __global__ void k<double, 8>(double*);",
        "k<double, 8>",
        {"y": "f64"},
    ),
]


@pytest.mark.parametrize(("code", "kernel", "types"), SOURCES)
def test_a_draft_loads_and_has_the_kernels_name_and_types(tmp_path, code, kernel, types):
    (source := tmp_path / 'a "b".cu').write_text(code)
    (file := tmp_path / "draft.toml").write_text(text := draft(source, tmp_path))
    tables = tomllib.loads(text)
    assert {name: tensor["type"] for name, tensor in tables.get("tensors", {}).items()} == types
    assert "box" not in tables.get("scalars", {})
    assert _native.load_spec(file, {}).candidate[0].kernel == kernel


def test_a_draft_of_ptx_runs_and_replaces_no_file(pair, out, command):
    source = pair.with_name("copy.ptx")
    assert command("init", source, "-o", out / "draft.toml").returncode == 0
    assert kerneq.check_file(out / "draft.toml").verdict != "unknown"
    assert "there already" in command("init", source).stderr


def test_a_draft_of_a_simple_pair_is_checked_as_it_is(tmp_path, nvcc):
    body = "{ int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) %s; }"
    (source := tmp_path / "pair.cu").write_text(
        f"namespace ops {{ __global__ void fast(const float* x, float* y, int n) {body % 'y[i] = 2 * x[i]'} }}\n"
        f"__global__ void naive(const float* a, float* b, int n) {body % 'b[i] = a[i] + a[i]'}\n"
    )
    (file := tmp_path / "pair.toml").write_text(draft(source, tmp_path))
    assert kerneq.check_file(file).verdict == "equivalent"


@pytest.mark.parametrize(
    ("name", "message"), [("a.txt", "not a .cu"), ("b.cu", "cannot be read"), ("a.cu", "no kernel")]
)
def test_a_source_that_gives_no_draft_says_why(tmp_path, name, message):
    (tmp_path / "a.cu").write_text("__global__ void declared(int* x);")
    with pytest.raises(kerneq.InputError, match=message):
        draft(tmp_path / name, tmp_path)
