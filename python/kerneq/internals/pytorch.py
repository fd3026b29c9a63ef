"""The private interfaces of PyTorch, but for those of its compiler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

from .libraries import PYTORCH, doubt, expect

PYTORCH.demand_recent()

with PYTORCH.relying_on("torch.utils._pytree"):
    from torch.utils._pytree import tree_flatten as tree_flatten
    from torch.utils._pytree import tree_leaves as tree_leaves
    from torch.utils._pytree import tree_map as tree_map
    from torch.utils._pytree import tree_map_only as tree_map_only
    from torch.utils._pytree import tree_unflatten as tree_unflatten

    expect(tree_map_only(int, str, ([1], {"a": 2.0})) == (["1"], {"a": 2.0}), "it maps other leaves")

with PYTORCH.relying_on("torch._decomp.decomposition_table"):
    from torch._decomp import decomposition_table as decomposition_table

with PYTORCH.relying_on("torch._prims_common.suggest_memory_format"):
    from torch._prims_common import suggest_memory_format as suggest_memory_format

with PYTORCH.relying_on("torch.ops.aten"):
    private_aten = SimpleNamespace(
        **{
            name.removeprefix("_"): getattr(torch.ops.aten, name)
            for name in (
                *("_adaptive_avg_pool2d", "_adaptive_avg_pool2d_backward"),
                *("_adaptive_avg_pool3d", "_adaptive_avg_pool3d_backward"),
                *("_assert_async", "_efficientzerotensor", "_int_mm", "_local_scalar_dense", "_to_copy"),
                *("_index_put_impl", "_index_put_impl_", "_unsafe_index", "_unsafe_index_put", "_unsafe_view"),
                *("_cdist_forward", "_pdist_forward", "_fft_c2c", "_fft_c2r", "_fft_r2c", "_prelu_kernel"),
                *("_embedding_bag", "_embedding_bag_backward", "_embedding_bag_forward_only"),
                "_embedding_bag_per_sample_weights_backward",
                *("_scaled_mm", "_scaled_mm_v2", "_weight_int8pack_mm"),
                *("_log_softmax", "_logcumsumexp", "_safe_softmax", "_softmax"),
                *("_scaled_dot_product_efficient_attention", "_scaled_dot_product_efficient_attention_backward"),
                *("_scaled_dot_product_flash_attention", "_scaled_dot_product_flash_attention_backward"),
                *("_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_upsample_nearest_exact3d"),
            )
        }
    )
    """The operations whose names start with an underscore, without it."""

with PYTORCH.relying_on("torch._cudnn_rnn_flatten_weight"):
    cudnn_rnn_flatten_weight = torch._cudnn_rnn_flatten_weight

with PYTORCH.relying_on("torch.utils._python_dispatch.TorchDispatchMode"):
    from torch.utils._python_dispatch import TorchDispatchMode

    class DispatchMode(TorchDispatchMode):
        def __init__(self) -> None:
            super().__init__()  # type: ignore[no-untyped-call]

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            """Saves importing the compiler."""
            return False

        @classmethod
        def ignore_compile_internals(cls) -> bool:
            """Otherwise `torch.compile` would compile nothing under this mode."""
            return True


with PYTORCH.relying_on("torch._C"):
    without_dispatch_modes = torch._C._DisableTorchDispatch
    without_function_modes = torch._C.DisableTorchFunction
    with_function_modes = torch._C._EnableTorchFunction
    _COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
    _storage_at = torch._C._construct_storage_from_data_pointer


@contextmanager
def unrecorded() -> Iterator[None]:
    """For our own work on stand-ins, while a side is being recorded."""
    with without_function_modes(), without_dispatch_modes():
        yield


def meta_storage(address: int, size: int) -> torch.UntypedStorage:
    """It has no memory, but its tensors have that `data_ptr`."""
    return _storage_at(address, torch.device("meta"), size)  # type: ignore[return-value]


def storage_identity(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage()._cdata  # type: ignore[no-any-return]


def is_lazy_zero(tensor: torch.Tensor) -> bool:
    return tensor._is_zerotensor()


def changes_of(tensor: torch.Tensor) -> int:
    """How often it has been changed in place."""
    return tensor._version


with PYTORCH.relying_on("torch._ops.OpOverload"):
    from torch._ops import OpOverload as OpOverload


def is_mutating(operation: Any) -> bool:
    return bool(operation._schema.is_mutable)


def parameters_of(operation: Any) -> list[str]:
    return [argument.name for argument in operation._schema.arguments]


def call_by_position(operation: Any, args: Sequence[Any]) -> Any:
    """As C++ calls it, with no keywords."""
    pairs = list(zip(operation._schema.arguments, args, strict=False))
    named = {argument.name: value for argument, value in pairs if argument.kwarg_only}
    return operation(*(value for argument, value in pairs if not argument.kwarg_only), **named)


def outs_of(operation: Any) -> list[str]:
    """The keywords that take its results."""
    return [argument.name for argument in operation._schema.arguments if argument.is_out]


def composite_of(operation: Any) -> Callable[..., Any] | None:
    """Its definition by other operations, if that is what every device runs."""
    return operation.decompose if operation.has_kernel_for_dispatch_key(_COMPOSITE) else None


def aten_of(primitive: Any) -> Callable[..., Any] | None:
    return getattr(primitive, "impl_aten", None)


with PYTORCH.relying_on("torch.utils._device"):
    from torch.utils import _device

    CONSTRUCTORS = _device._device_constructors()
    """The functions that make a tensor on the default device."""


def default_device() -> torch.device | None:
    """None unless the program has set one."""
    return _device.CURRENT_DEVICE


def dense_mask(bias: Any) -> Any:
    """Of a `CausalBias`."""
    with PYTORCH.relying_on("torch.nn.attention.bias.CausalBias._materialize", doubt):
        return bias._materialize("meta")


HOST_VIEWS = (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__)
"""The reads of a tensor's values that are no operations of ATen."""
UNINITIALISED = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)


def arguments_by_name(operation: Any, args: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    return dict(zip(parameters_of(operation), args, strict=False)) | dict(named)


def uncompiled_name(name: str) -> str:
    """Of a parameter. `torch.compile` wraps a module in another, which adds to the names."""
    return name.replace("_orig_mod.", "")


def replace_tensors(module: torch.nn.Module, by: Callable[[torch.Tensor], torch.Tensor]) -> None:
    """In new tables, so that putting back the module's attributes undoes this and whatever is set on it later."""
    state = vars(module)
    state["_modules"] = dict(state["_modules"])
    for table in ("_parameters", "_buffers"):
        state[table] = {name: each if each is None else by(each) for name, each in state[table].items()}


def private_cuda(guard: type) -> dict[str, Any]:
    """Replacements in `torch.cuda`, for a machine with one GPU. A name that a release lacks needs none."""
    switches = {"_DeviceGuard": guard, "_exchange_device": lambda _: 0, "_maybe_exchange_device": lambda _: 0}
    return {name: value for name, value in switches.items() if hasattr(torch.cuda, name)}


@contextmanager
def raw_stream_is(handle: int) -> Iterator[None]:
    """Libraries with a launcher of their own ask for the stream in this way."""
    with patch.object(torch._C, "_cuda_getCurrentRawStream", lambda _: handle, create=True):
        yield


def gradients(roots: Sequence[Any], incoming: Sequence[Any], leaves: Sequence[Any]) -> Sequence[torch.Tensor | None]:
    """As `torch.autograd.grad`, which would leave the function mode off while it runs the user's `backward`."""

    def run(roots: Sequence[Any], incoming: Sequence[Any], leaves: Sequence[Any]) -> Sequence[torch.Tensor | None]:
        options = {"inputs": tuple(leaves), "allow_unreachable": True, "accumulate_grad": False}
        return torch.autograd.graph._engine_run_backward(tuple(roots), tuple(incoming), False, False, **options)

    # Not on import: the engine starts threads for a real GPU, after which a forked process cannot use it.
    with PYTORCH.relying_on("torch.autograd.graph._engine_run_backward", doubt), unrecorded():
        one = torch.ones((), device="cpu", requires_grad=True)
        expect(list(run([3 * one], [2 * one.detach()], [one])) == [6], "it gives another gradient")
    return run(roots, incoming, leaves)


@contextmanager
def differentiating_under(mode: Any) -> Iterator[None]:
    """A function mode is off while it handles `backward`. This turns it on again for the user's own `backward`."""

    def run(*args: Any, **kwargs: Any) -> Any:
        with mode:
            return plain(*args, **kwargs)

    with PYTORCH.relying_on("torch.autograd._engine_run_backward", doubt):
        plain = torch.autograd._engine_run_backward  # type: ignore[attr-defined]
    with patch.object(torch.autograd, "_engine_run_backward", run):
        yield


def mode_stacks() -> tuple[list[Any], list[Any]]:
    """The function modes and the dispatch modes."""
    from torch import overrides
    from torch.utils import _python_dispatch as dispatch

    return overrides._get_current_function_mode_stack(), dispatch._get_current_dispatch_mode_stack()


@contextmanager
def modes_removed(*modes: Any) -> Iterator[None]:
    """Takes them off their stacks for a while, wherever in those they are."""
    from torch import overrides
    from torch.utils import _python_dispatch as dispatch

    def arrange(functions: Sequence[Any], dispatches: Sequence[Any]) -> None:
        while overrides._get_current_function_mode_stack():
            overrides._pop_mode()
        while dispatch._get_current_dispatch_mode_stack():
            dispatch._pop_mode()
        for mode in functions:
            overrides._push_mode(mode)
        for mode in dispatches:
            dispatch._push_mode(mode)

    with PYTORCH.relying_on("the stacks of modes"):
        stacks = mode_stacks()
        arrange(*([mode for mode in stack if mode not in modes] for stack in stacks))
    try:
        yield
    finally:
        arrange(*stacks)


@contextmanager
def above_autograd(operations: Sequence[Any], function: Callable[..., Any]) -> Iterator[None]:
    """On stand-ins, calls `function` in their place: with the operation, what it would have run, and the arguments."""

    def run(operation: Any, plain: Any, keys: Any, *args: Any, **named: Any) -> Any:
        return function(operation, partial(plain.call_boxed, keys), *args, **named)

    with ExitStack() as stack:
        with PYTORCH.relying_on("torch.library._scoped_library", doubt):
            library = stack.enter_context(torch.library._scoped_library("aten", "IMPL"))
            for operation in operations:
                plain = torch.library.get_kernel(operation, "AutogradMeta")
                library.impl(operation, partial(run, operation, plain), "AutogradMeta", with_keyset=True)
        yield


def leaf_of(node: Any) -> torch.Tensor | None:
    """The tensor whose gradient a node of autograd's graph accumulates, if it is such a node."""
    with PYTORCH.relying_on("torch._C._functions.AccumulateGrad", doubt):
        return node.variable if isinstance(node, torch._C._functions.AccumulateGrad) else None


def _try_pytorch() -> None:
    """An interface may keep its name, and change its meaning."""
    seen: list[Any] = []

    class Watch(DispatchMode):
        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            seen.append(func)
            return func(*args, **kwargs)

    one, other = torch.ones(2, device="cpu"), torch.ones(2, device="cpu")
    with PYTORCH.relying_on("torch.utils._python_dispatch.TorchDispatchMode"), Watch():
        one.neg_()
        expect(seen == [torch.ops.aten.neg_.default], "it misses an operation")
        with PYTORCH.relying_on("torch._C._DisableTorchDispatch"), without_dispatch_modes():
            one.neg_()
            expect(len(seen) == 1, "it leaves a mode on")
    with PYTORCH.relying_on("torch._ops.OpOverload"):
        add = torch.ops.aten.add.out
        expect(is_mutating(add) and outs_of(add) == parameters_of(add)[-1:] == ["out"], "_schema says otherwise")
        expect(composite_of(torch.ops.aten.matmul.default) and not composite_of(add), "it has other kernels")
    with PYTORCH.relying_on("torch._C._construct_storage_from_data_pointer"):
        stand_in = torch.empty(0, device="meta").set_(meta_storage(256, 8), 0, (0,), (1,)).as_strided_([1], [1], 1)
        expect(stand_in.data_ptr() == 260, "the address is lost")
    with PYTORCH.relying_on("torch.UntypedStorage._cdata"):
        expect(storage_identity(one) == storage_identity(one[1:]) != storage_identity(other), "it is no identity")
    with PYTORCH.relying_on("torch.Tensor._version"):
        expect(changes_of(one) > changes_of(other), "it misses a change")
    with PYTORCH.relying_on("torch.Tensor._is_zerotensor"):
        expect(not is_lazy_zero(one), "it holds for ones")
    with PYTORCH.relying_on("torch.utils._device"):
        expect(torch.empty in CONSTRUCTORS and isinstance(default_device(), torch.device | None), "it has other types")
    with PYTORCH.relying_on("torch.nn.Module._parameters"):
        module = torch.nn.Module()
        module.register_parameter("weight", torch.nn.Parameter(one))
        module.register_buffer("mask", one)
        replace_tensors(module, lambda _: other)
        expect(module.weight is module.mask is other, "a module keeps its tensors elsewhere")


with torch.inference_mode(False), without_function_modes():
    _try_pytorch()


with PYTORCH.relying_on("torch.utils.checkpoint._allowed_determinism_checks_to_fns"):
    from torch.utils.checkpoint import _allowed_determinism_checks_to_fns as _CHECKPOINT_SUMMARIES


@contextmanager
def checkpoints_ignoring_devices() -> Iterator[None]:
    """A checkpoint compares what it saves with what it computes again, and sees only one of them in disguise."""
    with patch.dict(_CHECKPOINT_SUMMARIES, default=lambda tensor: {"shape": tensor.shape, "dtype": tensor.dtype}):
        yield
