"""Private interfaces of PyTorch and Triton are used in one package, and one that has changed is named."""

import ast
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import triton
from triton.backends.nvidia.compiler import CUDABackend
from triton.backends.nvidia.driver import CudaLauncher
from wrappers import scale, scale_kernel, scale_op, sum_kernel, tuned

import kerneq
from kerneq import internals

PACKAGE = Path(__file__).parents[2] / "python" / "kerneq"
SOURCES = {file: ast.parse(file.read_text()) for file in PACKAGE.rglob("*.py") if file.parent.name != "internals"}
X = kerneq.tensor(100)


def is_private(name):
    return re.fullmatch(r"_[A-Za-z]\w*", name) is not None


def own_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield getattr(node, "attr", None) or getattr(node, "id", None)


def root_of(node):
    while isinstance(node, ast.Attribute):
        node = node.value
    return getattr(node, "id", None)


def private_uses(tree, own):
    """Anything of Triton's but its language, and any private name that is not kerneq's."""
    suffixes = {part for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values[1:]}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = ".".join(filter(None, [getattr(node, "module", None), alias.name])).split(".")
                is_beyond_the_language = path[0] == "triton" and path[1:2] not in ([], ["language"], ["jit"])
                if is_beyond_the_language or (path[0] == "torch" and any(map(is_private, path))):
                    yield node.lineno, ".".join(path)
        elif isinstance(node, ast.Attribute) and root_of(node) == "triton" and node.attr != "jit":
            yield node.lineno, node.attr
        elif isinstance(node, ast.Attribute) and is_private(node.attr):
            if node.attr not in own or root_of(node) in ("torch", "aten"):
                yield node.lineno, node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in suffixes:
            is_a_name = is_private(node.value) and any(hasattr(owner, node.value) for owner in OWNERS)
            if is_a_name or node.value.startswith(("torch._", "triton.")):
                yield node.lineno, node.value


OWNERS = [torch, torch.cuda, torch.ops.aten, torch.Tensor, torch.nn.Module(), torch.ops.aten.add.out, scale_kernel]
OF_PYTHON = {"_getframe", "_exit", "_asdict", "_replace", "_fields"}


def test_only_one_package_uses_private_interfaces():
    own = {name for tree in SOURCES.values() for name in own_names(tree)} | OF_PYTHON
    uses = [f"{file}:{line}: {name}" for file, tree in SOURCES.items() for line, name in private_uses(tree, own)]
    assert uses == []


@pytest.mark.parametrize(
    "line",
    [
        "from torch.utils._pytree import tree_map",
        "from torch.utils import _device",
        "import triton.runtime",
        "torch._C.f()",
        "op._schema",
        "triton.knobs",
        "getattr(x, '_version')",
        "vars(module)['_buffers']",
    ],
)
def test_that_scan_finds_each_kind_of_use(line):
    assert len(list(private_uses(ast.parse(line), set()))) == 1


def import_anew():
    spec = importlib.util.spec_from_file_location("kerneq.internals.pytorch", internals.pytorch.__file__)
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


GONE = object()


def change(monkeypatch, owner, name, value):
    if value is GONE:
        monkeypatch.delattr(owner, name)
    else:
        monkeypatch.setattr(owner, name, value, raising=False)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (torch.utils._pytree, "tree_map_only", GONE),
        (torch._decomp, "decomposition_table", GONE),
        (torch._C, "_EnableTorchFunction", GONE),
        (torch._C, "_DisableTorchDispatch", torch.no_grad),
        (torch._C, "_construct_storage_from_data_pointer", lambda _, device, size: torch.UntypedStorage(size)),
        (torch.utils._device, "CURRENT_DEVICE", GONE),
        (torch.UntypedStorage, "_cdata", 0),
        (torch.Tensor, "_version", 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_in_pytorch_is_named(monkeypatch, owner, name, value):
    change(monkeypatch, owner, name, value)
    with pytest.raises(kerneq.InputError, match=f"PyTorch {re.escape(torch.__version__)} has changed .*{name}"):
        import_anew()


@pytest.mark.parametrize(
    ("owner", "name", "value", "named"),
    [
        (triton.runtime.driver, "_active", GONE, "_active"),
        (triton._C.libtriton.llvm, "link_extern_libs", GONE, "link_extern_libs"),
        (CUDABackend, "make_cubin", GONE, "make_cubin"),
        (triton.compiler.compiler, "get_cache_key", lambda backend, src: "", "get_cache_key"),
        (triton.runtime.Autotuner, "_bench", GONE, "_bench"),
        (CudaLauncher, "__call__", lambda self, grid, function, *args: None, "CudaLauncher"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_in_triton_is_named(monkeypatch, owner, name, value, named):
    change(monkeypatch, owner, name, value)
    with pytest.raises(kerneq.InputError, match=f"Triton {triton.__version__} has changed .*{named}"):
        kerneq.check(lambda x: 2 * x, scale, X)


def with_a_fallback(wrapper):
    def call(x):
        try:
            return wrapper(x)
        except Exception:
            return 2 * x

    return call


def tuned_total(x):
    out = x.new_empty(())
    tuned(32, 64)(sum_kernel)[(1,)](x, out, x.numel())
    return out


def ask_for_more(*_, **__):
    exec("driver.active.get_newest_thing()", {"__name__": "triton.runtime.jit", "driver": triton.runtime.driver})


def without_a_key(self, *_, **__):
    self.configs = [1, 2]


@pytest.mark.parametrize(
    ("owner", "name", "value", "wrapper", "named"),
    [
        (triton.JITFunction, "run", lambda *_, **__: "a kernel", scale, "JITFunction.run"),
        (triton.JITFunction, "run", ask_for_more, scale, "get_newest_thing"),
        (triton.runtime._allocation, "NullAllocator", GONE, scale, "NullAllocator"),
        (triton.runtime.Autotuner, "__init__", without_a_key, tuned_total, "Autotuner"),
        (torch._C, "_dispatch_dump", lambda _: "", lambda x: scale_op(x, 2.0), "_dispatch_dump"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_that_shows_in_a_launch_is_unknown_despite_a_fallback(monkeypatch, owner, name, value, wrapper, named):
    assert kerneq.check(lambda x: 2 * x, scale, X)
    change(monkeypatch, owner, name, value)
    report = kerneq.check(lambda x: 2 * x, with_a_fallback(wrapper), X, require_launch=False)
    assert report.verdict == "unknown"
    assert re.search(f"has changed .*{named}", report.reason)


def test_a_change_in_autograd_is_unknown(monkeypatch):
    monkeypatch.setattr(torch.autograd.graph, "_engine_run_backward", lambda roots, incoming, *_, **__: incoming)
    report = kerneq.check(torch.sin, torch.cos, X, backward=True, require_launch=False)
    assert report.verdict == "unknown" and "_engine_run_backward" in report.reason


def test_the_command_gives_that_message_and_no_traceback(tmp_path, monkeypatch):
    folder = PACKAGE.parents[1] / "examples" / "kernelbench"
    (tmp_path / "sitecustomize.py").write_text("import torch; del torch._C._EnableTorchFunction")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    words = [os.environ["KERNEQ"], "kernelbench", folder / "problem.py", folder / "triton_solution.py"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode not in (0, 1)
    assert "_EnableTorchFunction" in done.stderr and "Traceback" not in done.stderr


def test_a_newer_release_is_tried_and_gets_a_warning(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "3.0.0a0+git12")
    monkeypatch.setattr(triton, "__version__", "3.100.1")
    import_anew()
    report = kerneq.check(lambda x: 2 * x + 1, lambda x: scale(x) + 1, X)
    assert report.verdict == "equivalent"
    assert [warning.rpartition(" ")[2] for warning in report.warnings] == ["3.0.0a0+git12", "3.100.1"]


def test_an_older_release_is_tried_only_on_request(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.9.1")
    monkeypatch.delenv("KERNEQ_ANY_VERSION", raising=False)
    with pytest.raises(kerneq.InputError, match=r"2\.9\.1 is older"):
        import_anew()
    monkeypatch.setenv("KERNEQ_ANY_VERSION", "1")
    import_anew()


def test_a_build_for_the_cpu_looks_like_one_for_cuda(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    assert kerneq.check(lambda x: 2 * x, lambda x: scale(x, 2.0 if torch.version.cuda else 3.0), X)


def test_a_kernel_that_was_compiled_for_a_real_gpu_is_not_launched():
    compiled = []

    def wrapper(x):
        out = torch.empty_like(x)
        arguments = x, out, 100, 1, 2.0, 64
        compiled[:] = compiled or [scale_kernel.warmup(*arguments, grid=(2,), num_warps=2)]
        compiled[0][2, 1, 1](*arguments)
        return out

    assert kerneq.check(lambda x: 2 * x, wrapper, X)
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(compiled[0], "kernel", b"\x7fELF")
        assert "for a real GPU" in kerneq.check(lambda x: 2 * x, wrapper, X).reason


def test_sides_in_pytorch_alone_need_no_triton():
    program = (
        "import sys; sys.modules['triton'] = None; import kerneq, torch;"
        "kerneq.assert_equivalent(torch.relu, lambda x: x.clamp(min=0), kerneq.tensor(4), require_launch=False)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
