"""Lets PyTorch's compiler trace with fake tensors on a GPU that the machine does not have."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .libraries import PYTORCH, Patches, doubt, is_ours
from .pytorch import private_aten


class FakeGpu(Patches):
    def __init__(self, device_of: Callable[[torch.Tensor], torch.device], undo: ExitStack) -> None:
        """`device_of` says where a tensor of the user's claims to be."""
        super().__init__(undo)
        self._device_of = device_of
        self._on_gpu = WeakIdKeyDictionary()

    def install(self) -> None:
        def note(plain: Any, value: Any, *args: Any, source: Any, **kwargs: Any) -> Any:
            if isinstance(value, torch.Tensor) and not isinstance(source, made_by_dynamo):
                for each in (value, value._base, value.grad if value.is_leaf else None):
                    if each is not None:
                        self._on_gpu[each] = None
            return plain(value, *args, source=source, **kwargs)

        def describe(plain: Any, describer: Any, tensor: torch.Tensor, **options: Any) -> Any:
            """The other real tensors are the compiler's own, such as those that it makes of Python's floats."""
            description = plain(describer, tensor, **options)
            is_real = not isinstance(tensor, fake_tensor.FakeTensor) and tensor in self._on_gpu
            device = self._device_of(tensor) if is_real else description.device
            return replace(description, device=device)

        with PYTORCH.relying_on("torch._subclasses.fake_tensor", doubt):
            from torch._dynamo import source
            from torch._dynamo.variables import builder
            from torch._subclasses import fake_tensor, meta_utils
            from torch.fx.experimental import proxy_tensor

            made_by_dynamo = source.FloatTensorSource, source.NumpyTensorSource, source.RandomValueSource
            self.wrap(builder, "wrap_to_fake_tensor_and_record", note)
            self.wrap(meta_utils.MetaTensorDescriber, "describe_tensor", describe)
            # Tracing would compute `torch.tensor(0.0, device="cuda")` for real.
            self.replace(proxy_tensor, "CONSTANT_NUMEL_LIMIT", -1)
            self.replace(fake_tensor, "init_gpu_context", lambda _: None)
            self.replace(fake_tensor.FakeTensorMode, "avoid_device_init", True)
            # Our function mode keeps an uncompiled transformer from its fast path too.
            self.replace(torch.backends.mha, "_is_fastpath_enabled", False)
        with PYTORCH.relying_on("torch._dynamo.device_interface", doubt):
            from torch._dynamo import device_interface

            # It has kept the functions of torch.cuda from when it was imported, and what they answered.
            cuda = device_interface.CudaInterface
            for name in list(vars(cuda)):
                ours: Any = getattr(torch.cuda, name, None) or getattr(torch.cuda, f"_{name}", None)
                if is_ours(ours) and name not in ("Event", "Stream"):
                    self.replace(cuda, name, staticmethod(ours))
            self.undo.enter_context(patch.dict(device_interface.caching_worker_device_properties, clear=True))


_WORD = ctypes.sizeof(ctypes.c_void_p)
_NO = ctypes.CFUNCTYPE(ctypes.c_bool)(lambda: False)
_MOST_METHODS = 96


@cache
def _cuda_hooks() -> tuple[ctypes.c_void_p, ctypes.Array[ctypes.c_void_p]]:
    """Where `at::CUDAHooksInterface` points to its virtual methods, and a table in which no device has a context."""
    root = Path(torch.__file__).parent
    methods = re.findall(r"^ *virtual [^(]*?(\w+)\(", (root / _HEADER).read_text(), re.MULTILINE)
    get_hooks = ctypes.CDLL(str(root / "lib/libtorch_cpu.so"))._ZN2at6detail12getCUDAHooksEv
    get_hooks.restype = ctypes.c_void_p
    pointer = ctypes.c_void_p.from_address(get_hooks())
    # Two words of the class's own come before the methods, and the destructor takes two.
    table = (ctypes.c_void_p * _MOST_METHODS)()
    ctypes.memmove(table, (pointer.value or 0) - 2 * _WORD, ctypes.sizeof(table))
    table[3 + methods.index("hasPrimaryContext")] = ctypes.cast(_NO, ctypes.c_void_p)
    # The engine counts the devices once, and would start a thread for each fake one, which no fork would have.
    with torch.inference_mode(False), torch.enable_grad():
        torch.ones((), device="cpu", requires_grad=True).neg().backward()
    return pointer, table


_HEADER = "include/ATen/detail/AcceleratorHooksInterface.h"


@contextmanager
def fake_autograd() -> Iterator[None]:
    """The engine asks CUDA's driver which devices have a context, and no setting keeps it from that."""
    with PYTORCH.relying_on("at::CUDAHooksInterface", doubt):
        pointer, table = _cuda_hooks()
    before, pointer.value = pointer.value, ctypes.addressof(table) + 2 * _WORD
    try:
        with torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        pointer.value = before


@contextmanager
def fused_attention() -> Iterator[None]:
    """PyTorch asks the real GPU which fused kernel it can run, and without one would take attention apart."""
    attention, composite = (
        torch.ops.aten.scaled_dot_product_attention.default,
        torch._C.DispatchKey.CompositeImplicitAutograd,
    )

    def choose(*args: Any, **named: Any) -> Any:
        fused = _fused_attention(*args, **named)
        return attention._op_dk(composite, *args, **named) if fused is None else fused

    attention._dispatch_cache.clear()
    try:
        with patch.dict(attention.py_kernels, {composite: choose}):
            yield
    finally:
        attention._dispatch_cache.clear()


def _fused_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """By FlashAttention, or else by the memory-efficient kernel. None if neither applies."""
    tensors, enabled = (query, key, value), torch.backends.cuda
    if dropout_p or not query.is_cuda or query.itemsize > 4 or (is_causal and attn_mask is not None):
        return None
    if any(x.dim() != 4 or x.stride(3) != 1 or x.shape[3] * x.itemsize % 16 or len(x) != len(query) for x in tensors):
        return None
    has_all_heads = query.shape[1] == key.shape[1] == value.shape[1]
    fits_flash = query.itemsize == 2 and query.shape[3] == value.shape[3] <= 256 and (has_all_heads or enable_gqa)
    is_square = not is_causal or query.shape[2] == key.shape[2]
    if enabled.flash_sdp_enabled() and fits_flash and is_square and attn_mask is None:
        return private_aten.scaled_dot_product_flash_attention(*tensors, 0.0, is_causal, scale=scale)[0]
    if not enabled.mem_efficient_sdp_enabled() or not has_all_heads:
        return None
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, query.new_zeros(()), query.new_full((), -torch.inf))
        if columns := -attn_mask.shape[-1] % 8:
            attn_mask = torch.nn.functional.pad(attn_mask, (0, columns))[..., :-columns]
        attn_mask = attn_mask.expand(*query.shape[:3], key.shape[2])
    is_trained = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in (*tensors, attn_mask))
    efficient = private_aten.scaled_dot_product_efficient_attention
    return efficient(*tensors, attn_mask, is_trained, 0.0, is_causal, scale=scale)[0]
