"""The private interfaces of PyTorch's dispatcher: the kernels that it has for a GPU, and which a stand-in never meets.

Those are the kernels of autocast, and whatever Python has registered with `torch.library`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache, partial
from numbers import Number
from typing import Any
from unittest.mock import patch

import torch
from torch.library import Library

from .libraries import PYTORCH, doubt
from .pytorch import (
    OpOverload,
    composite_of,
    mode_stacks,
    modes_removed,
    tree_leaves,
    tree_map_only,
    without_function_modes,
)

Call = tuple[Any, Sequence[Any], Mapping[str, Any]]

with PYTORCH.relying_on("torch._C.DispatchKey"):
    _Key: Any = torch._C.DispatchKey
    _REGISTERED: set[str] = torch.library._impls
    _excluding = torch._C._SetExcludeDispatchKeyGuard
    _SPARE_NAME = "TESTING_ONLY_GenericMode"
    _SPARE = torch._C._dispatch_key_parse(_SPARE_NAME)
    """A key above autograd that nothing else uses."""
    HigherOrderOperator = torch._ops.HigherOrderOperator


def _named(name: str) -> Any:
    """The operation that is written as aten::add.Tensor, or as aten/add.Tensor."""
    namespace, packet, overload = [*re.split(r"::|/|\.", name), "default"][:3]
    return getattr(getattr(getattr(torch.ops, namespace), packet, None), overload, None)


def _is_registered(operation: Any, key: str) -> bool:
    """From Python, but not by PyTorch itself, which has faster kernels there for a few cases."""
    name = operation.name()
    if f"{name.replace('::', '/')}/{key}" not in _REGISTERED or operation.namespace in ("prims", "inductor"):
        return False
    with PYTORCH.relying_on("torch._C._dispatch_dump", doubt):
        (file,) = re.findall(rf"^{key}(?:\[alias\])?: registered at (.*):\d+ ::", torch._C._dispatch_dump(name), re.M)
    return not file.endswith((".cpp", ".cu")) and "/torch/_native/" not in file


def _call_kernel(operation: Any, key: str, /, *args: Any, **named: Any) -> Any:
    """The function modes are on within the kernel, but do not see this call."""
    pairs = zip(operation._schema.arguments, args, strict=False)
    if not any(isinstance(given.type, torch.TensorType) and isinstance(value, Number) for given, value in pairs):
        return torch.library.get_kernel(operation, key).call_boxed(torch._C.DispatchKeySet(_Key.CUDA), *args, **named)
    # That takes no number in place of a tensor, as in `x + 1`.
    if not hasattr(torch.overrides, "redispatch_function"):
        doubt(f"to give a number to the kernel that replaces {operation} needs a later PyTorch")
    return torch.overrides.redispatch_function(operation._op_dk, (), (getattr(_Key, key), *args), named)


def _call_higher_order(kernel: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """Such a kernel asserts that no mode is on."""
    with patch.dict(kernel.__globals__, _get_current_dispatch_mode=lambda: None):
        return kernel(*args, **named)


def registered_kernel(operation: Any, device: str) -> Callable[..., Any] | None:
    """What "CUDA" or "CPU" runs for the operation, if that is written in Python."""
    if isinstance(operation, HigherOrderOperator):
        kernel = operation.py_kernels.get(_Key.CompositeExplicitAutograd)
        return kernel and partial(_call_higher_order, kernel)
    for key in (device, "CompositeExplicitAutograd"):
        if _is_registered(operation, key):
            return partial(_call_kernel, operation, device)
        if operation.namespace == "aten" or operation.has_kernel_for_dispatch_key(getattr(_Key, device)):
            break
    return None


@contextmanager
def within_a_kernel(fall_back: Callable[..., Any]) -> Iterator[None]:
    """Below autograd, but otherwise as the caller left it. To ask for the kernel that it replaces is to `fall_back`."""

    def redispatch(operation: Any, keys: Any, /, *args: Any, **named: Any) -> Any:
        if keys.has(_Key.Python):
            return plain(operation, keys, *args, **named)
        return fall_back(operation, *args, **named)

    plain = OpOverload.redispatch
    with ExitStack() as state:
        if torch._C._dispatch_tls_is_dispatch_key_excluded(_Key.PythonTLSSnapshot):
            state.enter_context(torch.overrides.enable_reentrant_dispatch())
            state.enter_context(torch._C._AutoDispatchBelowADInplaceOrView())
        state.enter_context(patch.object(OpOverload, "redispatch", redispatch))
        yield


class AutogradKernels:
    """Where a kernel for CUDA changes what autograd does on a GPU, this has it do so for stand-ins."""

    def __init__(self, applies: Callable[..., bool], mode: AbstractContextManager[Any], undo: ExitStack) -> None:
        """They run under the function mode."""
        self._applies, self._mode, self._undo = applies, mode, undo
        self._seen: set[str] = set()

    def update(self) -> None:
        if self._seen >= _REGISTERED:
            return
        for entry in _REGISTERED - self._seen:
            name, _, key = entry.rpartition("/")
            operation = _named(name) if key in ("CUDA", "AutogradCUDA") else None
            if not operation or (key == "CUDA" and not composite_of(operation)) or not _is_registered(operation, key):
                continue
            if f"{name}/AutogradMeta" not in _REGISTERED:
                with PYTORCH.relying_on("torch.library.Library", doubt):
                    library = Library(operation.namespace, "IMPL")
                    self._undo.callback(library._destroy)
                    library.impl(operation, partial(self._run, operation), "AutogradMeta")
        self._seen |= _REGISTERED

    def _run(self, operation: Any, /, *args: Any, **named: Any) -> Any:
        if self._applies(operation, args, named):
            if _is_registered(operation, "AutogradCUDA"):
                with self._mode:
                    return _call_kernel(operation, "AutogradCUDA", *args, **named)
            if _is_registered(operation, "CUDA"):
                # The operation is no longer made of others, so autograd does not know its derivative.
                return operation._op_dk(_Key.AutogradCUDA, *args, **named)
        return (composite_of(operation) or partial(operation._op_dk, _Key.Autograd))(*args, **named)


class _Reached(Exception):
    """The call that a kernel of autocast ends with."""


class _Probe(torch.Tensor):
    """Is on a GPU even to C++, and shows what autocast does with it."""

    source: torch.Tensor

    @staticmethod
    def of(source: torch.Tensor, dtype: torch.dtype) -> "_Probe":
        like = torch.empty(source.shape, dtype=dtype, device="meta")
        probe = torch.Tensor._make_subclass(_Probe, like, dispatch_device=True, device_for_backend_keys=_GPU)
        probe.source = source
        return probe

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        if func is torch.ops.prim.device.default:
            return _GPU
        if func is torch.ops.aten.to.dtype:
            return cls.of(args[0].source, args[1])
        if func is torch.ops.aten.to.dtype_layout:
            return cls.of(args[0].source, kwargs["dtype"])
        raise _Reached(func, args, kwargs or {})


_GPU = torch.device("cuda", 0)


class Autocast:
    """Asks PyTorch's own kernels of autocast which casts they make, and makes those on the stand-ins."""

    def __init__(self, is_on_gpu: Callable[[torch.Tensor], bool], undo: ExitStack) -> None:
        self._is_on_gpu, self._undo = is_on_gpu, undo
        self._known: set[str] = set()
        self._registrations = 0
        self._weights: dict[tuple[int, torch.dtype, bool], tuple[torch.Tensor, torch.Tensor]] = {}
        """Autocast casts a weight once in a block, even if it changes."""

    @contextmanager
    def applied(self) -> Iterator[None]:
        if self._registrations != len(_REGISTERED):
            with PYTORCH.relying_on("the kernels of autocast", doubt):
                self._register()
        with torch._C._IncludeDispatchKeyGuard(_SPARE), _excluding(_SPARE, False):
            yield

    def _register(self) -> None:
        if not self._known:
            _let_others_through()
            self._undo.enter_context(patch.object(torch, "clear_autocast_cache", self._weights.clear))
        names = set(torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA")) - self._known
        self._known |= names
        operations = list(filter(None, map(_named, names)))
        libraries = {namespace: Library(namespace, "IMPL") for namespace in {each.namespace for each in operations}}
        for library in libraries.values():
            self._undo.callback(library._destroy)
        for operation in operations:
            libraries[operation.namespace].impl(operation, partial(self._run, operation), _SPARE_NAME)
        self._registrations = len(_REGISTERED)

    def _run(self, operation: Any, /, *args: Any, **named: Any) -> Any:
        with without_function_modes(), _excluding(_SPARE, True):
            if (call := self.cast((operation, args, named))) is None:
                return operation(*args, **named)
            with _excluding(_Key.AutocastCUDA, True):
                return call[0](*call[1], **call[2])

    def _is_eligible(self, value: object) -> bool:
        return isinstance(value, torch.Tensor) and value.is_meta and self._is_on_gpu(value)

    def cast(self, call: Call) -> Call | None:
        """The call that autocast makes of this one, if it applies."""
        operation, args, named = call
        with without_function_modes(), _excluding(_SPARE, True):
            if not torch.is_autocast_enabled("cuda") or not any(map(self._is_eligible, tree_leaves((args, named)))):
                return None
            try:
                with modes_removed(*mode_stacks()[1]), torch._C._AutoDispatchBelowAutograd():
                    args, named = tree_map_only(self._is_eligible, lambda x: _Probe.of(x, x.dtype), (args, named))
                    operation(*args, **named)
            except _Reached as reached:
                return tree_map_only(_Probe, self._made, reached.args)  # type: ignore[no-any-return]
        doubt(f"what autocast does with {operation} is not modelled")

    def _made(self, probe: _Probe) -> torch.Tensor:
        source, dtype = probe.source, probe.dtype
        is_weight = source.dtype == torch.float32 and source.requires_grad and source.is_leaf and not source._is_view()
        if not is_weight or not torch.is_autocast_cache_enabled():
            return source.to(dtype)
        if (key := (id(source), dtype, torch.is_grad_enabled())) not in self._weights:
            self._weights[key] = source, source.to(dtype)
        return self._weights[key][1]


@cache
def _let_others_through() -> Library:
    library = Library("_", "IMPL")
    library.fallback(torch.library.fallthrough_kernel, _SPARE_NAME)
    return library
