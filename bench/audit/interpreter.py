"""A pytest plugin that runs GPU tests on numbers, under Triton's interpreter. It uses nothing of kerneq's.

A tensor for the GPU is one on the CPU. An access outside the tensors of its launch is left out, and fails the test.
Memory from `empty` holds NaN. Of a launch on a huge tensor only the last program is run, so it is never filled.
"""

import ast
import hashlib
import inspect
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch.overrides import TorchFunctionMode
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import Autotuner, JITFunction, interpreter

from .cases import tensors_of

_HUGE_ELEMENTS = 1 << 28
_GPU = torch.device("cuda", 0)
_CLAIMS = {getattr(torch.Tensor, name).__get__: value for name, value in {"device": _GPU, "is_cuda": True}.items()}
_EMPTY = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
_FILLED = {torch.randn: torch.empty, torch.zeros: torch.empty, torch.zeros_like: torch.empty_like}
_ALIASES = {"finitef": "isfinite", "isfinited": "isfinite", "rint": "round", "nearbyint": "round", "div_rn": "div"}
_ALIASES |= {"fast_expf": "exp", "fast_logf": "log", "fast_dividef": "div", "div_rz": "div", "cyl_bessel_i0": "i0"}


@dataclass
class Trace:
    """Of the present test."""

    kernels: list[Any] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    extents: list[tuple[int, int]] = field(default_factory=list)
    """Of the tensors of the latest launch."""
    error: BaseException | None = None

    def clear(self) -> None:
        self.kernels, self.strays, self.error = [], [], None


TRACE = Trace()


class _Guard(nullcontext[None]):
    idx = 0


class _OnCpu(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func in _CLAIMS:
            return _CLAIMS[func]
        named = dict(kwargs or {})
        if named.get("device") is not None:
            named["device"] = "cpu"
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to and len(args) > 1 and isinstance(args[1], str | torch.device):
            args = (args[0], "cpu", *args[2:])
        if func in _FILLED and "generator" not in named:
            untouched = _FILLED[func](*args, **named)  # type: ignore[operator]
            if untouched.numel() >= _HUGE_ELEMENTS:
                return untouched
        result = func(*args, **named)
        if func in _EMPTY and result.numel() < _HUGE_ELEMENTS and result.dtype != torch.bool:
            torch.empty(0, dtype=torch.uint8).set_(result.untyped_storage()).fill_(255)
        return result


class _Kernel(JITFunction):  # type: ignore[misc]
    """Libraries look for a `JITFunction` under their decorators, which Triton's interpreted function is not."""

    def __init__(self, fn: Callable[..., Any], **options: Any) -> None:
        super().__init__(fn, **options)
        self._interpreted = _InterpretedFunction(fn, **options)

    @property
    def cache_key(self) -> str:
        return hashlib.sha256(self.src.encode()).hexdigest()

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self._interpreted(*args, **named)

    def run(self, *args: Any, grid: Any, warmup: bool, **named: Any) -> "_Kernel":
        TRACE.kernels.append(self)
        builder = interpreter.interpreter_builder
        with torch._C.DisableTorchFunction(), np.errstate(all="ignore"), ExitStack() as patches:
            tensors = tensors_of([_unwrapped(each) for each in (*args, *named.values())])
            TRACE.extents = [(each.untyped_storage().data_ptr(), each.untyped_storage().nbytes()) for each in tensors]
            given = {each.name: each.default for each in self.params} | dict(zip(self.arg_names, args, strict=False))
            grid = tuple(grid(given | named) if callable(grid) else grid)
            if math.prod(grid) and any(each.numel() >= _HUGE_ELEMENTS for each in tensors):
                whole, grid = (*grid, 1, 1)[:3], (1,)
                builder.set_grid_dim(*whole)
                builder.set_grid_idx(*(extent - 1 for extent in whole))
                patches.enter_context(patch.multiple(builder, set_grid_dim=_answer(None), set_grid_idx=_answer(None)))
            self._interpreted.run(*args, grid=grid, warmup=warmup, **named)
        return self


_InterpretedFunction = interpreter.InterpretedFunction


def _unwrapped(argument: Any) -> Any:
    """The tensor in one of Triton's wrappers, or in FlagGems'."""
    return (
        argument
        if isinstance(argument, torch.Tensor)
        else getattr(argument, "base", getattr(argument, "_base", argument))
    )


def _joined(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """In a kernel, `and` and `or` work on each element. The interpreter leaves them to Python."""
    result = operands[0]()
    for operand in operands[1:]:
        if not isinstance(result, tl.tensor):
            result = operand() if bool(result) == is_and else result
        else:
            other = interpreter.interpreter_semantic.to_tensor(operand()) != 0
            result = (result != 0) & other if is_and else (result != 0) | other
    return result


class _Elementwise(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> Any:
        return ast.fix_missing_locations(interpreter.ASTTransformer().visit(self.generic_visit(node)))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        operands = "".join(f", lambda: {ast.unparse(self.visit(each))}" for each in node.values)
        return ast.parse(f"_joined({isinstance(node.op, ast.And)}{operands})", mode="eval").body


def _answer(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


def _checked(access: Callable[..., Any], verb: str) -> Callable[..., Any]:
    """For a method of the interpreter's builder that takes pointers and a mask."""
    names = list(inspect.signature(access).parameters)
    pointers_at, mask_at = names.index("ptrs" if "ptrs" in names else "ptr"), names.index("mask")

    def checked(*args: Any, **named: Any) -> Any:
        addresses, mask = args[pointers_at].data, args[mask_at]
        inside = np.zeros(addresses.shape, bool)
        for start, size in TRACE.extents:
            inside |= (start <= addresses) & (addresses < start + size)
        wanted = np.broadcast_to(mask.data, addresses.shape).astype(bool)
        if (wanted & ~inside).any():
            TRACE.strays.append(f"{TRACE.kernels[-1].fn.__name__} {verb} outside its tensors")
        kept = interpreter.TensorHandle(wanted & inside, tl.int1)
        return access(*args[:mask_at], kept, *args[mask_at + 1 :], **named)

    return checked


def _by_pytorch(function: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """The interpreter has no maths library."""

    def call(*operands: Any) -> Any:
        model = max((each for each in operands if isinstance(each, tl.tensor)), key=lambda each: each.handle.data.size)
        plain = (
            each.handle.data.copy() if isinstance(each, tl.tensor) else getattr(each, "value", each)
            for each in operands
        )
        values = function(*map(torch.as_tensor, plain)).numpy()
        dtype = tl.int1 if values.dtype == bool else tl.float64 if values.dtype == np.float64 else tl.float32
        values = values if values.dtype in (bool, np.float64) else values.astype(np.float32)
        kind = tl.block_type(dtype, list(model.shape)) if model.type.is_block() else dtype
        return tl.tensor(interpreter.TensorHandle(values, dtype), kind)

    return call


def _pretend_an_a100(patches: ExitStack) -> None:
    gpu = SimpleNamespace(name="NVIDIA A100", major=8, minor=0, multi_processor_count=108, total_memory=80 << 30)
    vars(gpu).update(warp_size=32, max_threads_per_multi_processor=2048, shared_memory_per_block_optin=166912)
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "get_device_properties": gpu}
    answers |= {"get_device_capability": (8, 0), "get_device_name": gpu.name, "is_bf16_supported": True}
    answers |= {"device": _Guard(), "synchronize": None, "is_current_stream_capturing": False}
    for name, value in answers.items():
        patches.enter_context(patch.object(torch.cuda, name, _answer(value)))
    patches.enter_context(patch.object(torch.accelerator, "device_index", _answer(nullcontext())))
    patches.enter_context(patch.object(torch._C, "_cuda_getCurrentRawStream", _answer(0), create=True))
    limits = {"max_shared_mem": gpu.shared_memory_per_block_optin, "multiprocessor_count": gpu.multi_processor_count}
    driver = SimpleNamespace(
        get_current_target=_answer(GPUTarget("cuda", 80, 32)),
        get_current_device=_answer(0),
        get_active_torch_device=_answer(_GPU),
        get_benchmarker=_answer(None),
        utils=SimpleNamespace(get_device_properties=_answer(limits)),
    )
    patches.enter_context(patch.object(triton.runtime.driver, "_active", driver))

    mode, run_backward = patches.enter_context(_OnCpu()), torch.autograd.graph._engine_run_backward

    def backward(*args: Any, **named: Any) -> Any:
        with mode:
            return run_backward(*args, **named)

    patches.enter_context(patch.object(torch.autograd, "_engine_run_backward", backward))


def _extend_the_interpreter(patches: ExitStack) -> None:
    def replace(owner: object, name: str, value: object) -> None:
        patches.enter_context(patch.object(owner, name, value, create=True))

    builder = interpreter.InterpreterBuilder
    for name, verb in {"masked_load": "reads", "masked_store": "writes", "atomic_rmw": "updates"}.items():
        replace(builder, f"create_{name}", _checked(getattr(builder, f"create_{name}"), verb))
    for module in (libdevice, cuda_libdevice):
        for name in list(vars(module)):
            if inspect.isbuiltin(function := getattr(torch, _ALIASES.get(name, name), None)):
                replace(module, name, _by_pytorch(function))
    replace(interpreter, "InterpretedFunction", _Kernel)
    replace(interpreter, "_joined", _joined)
    replace(interpreter.FunctionRewriter, "ast_transformer", _Elementwise())
    replace(tl.dtype, "value", property(lambda self: self))  # The compiler would have wrapped it in a `constexpr`.
    replace(interpreter.GridExecutor, "_init_args_hst", lambda _, *arguments: arguments)  # They are on the CPU.
    replace(interpreter.GridExecutor, "_restore_args_dev", _answer(None))
    replace(Autotuner, "_bench", _answer([0.0, 0.0, 0.0]))  # So the first configuration wins.
    patch_tensor = interpreter._patch_lang_tensor

    def with_index(tensor: Any, scope: Any) -> None:
        """Triton 3.6 makes an `int` of an array, which NumPy refuses."""
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    replace(interpreter, "_patch_lang_tensor", with_index)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if not triton.knobs.runtime.interpret:
        raise pytest.UsageError("this plugin needs TRITON_INTERPRET=1")
    patches = ExitStack()
    early_config.add_cleanup(patches.close)
    _pretend_an_a100(patches)
    _extend_the_interpreter(patches)


def pytest_runtest_setup() -> None:
    TRACE.clear()
    torch.default_generator.manual_seed(0)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" and not report.skipped:
        error = TRACE.error = call.excinfo.value if call.excinfo else None
        text = " ".join(f"{type(error).__name__}: {error}".split())[:400] if error else ""
        is_wrong = isinstance(error, AssertionError) and any(
            word in text for word in ("not close", "not equal", "'shape'")
        )
        outcome = "stray" if TRACE.strays else "wrong" if is_wrong else "error" if error else "right"
        if TRACE.strays:
            report.outcome, report.longrepr = "failed", (text := TRACE.strays[0])
        vars(report)["interpreted"] = {"outcome": outcome, "reason": None, "text": text, "kernels": {}}
    return report
