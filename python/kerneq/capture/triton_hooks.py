"""Every use of Triton's private parts: a driver that records launches, and a compiler that stops at PTX."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial, partialmethod
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import triton
from triton._C.libtriton import llvm
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import ASTSource
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, JITFunction, OutOfResources, _allocation

from ..errors import InputError, user_line
from ..program import Argument, Step, Struct, TensorMap, pointer_to
from . import tuning
from .arguments import pointer, scalar
from .cuda import GPU
from .devices import Device
from .ptx_edits import waits_first, with_true_lines, without_defaults
from .recording import active, give_up

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion")
_TUNE, _BENCH = Autotuner.run, Autotuner._bench


class _Ordinal(int):
    """Device 0, under a key of its own, so that Triton's caches keep these builds apart from real ones."""

    capability: int

    def __eq__(self, other: object) -> bool:
        return self.capability == other.capability if isinstance(other, _Ordinal) else int(self) == other

    def __hash__(self) -> int:
        return self.capability


class _Driver:
    """Also its own `utils`."""

    def __init__(self, device: Device) -> None:
        self.utils = self
        self.launcher_cls = _Launcher
        self._device = device
        self._ordinal = _Ordinal()
        self._ordinal.capability = device.capability

    def get_current_device(self) -> int:
        return self._ordinal

    def get_current_stream(self, _: object = None) -> int:
        return 0

    def set_current_device(self, _: object) -> None: ...

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self._device.capability, self._device.warp_size)

    def get_device_capability(self, _: object = None) -> tuple[int, int]:
        return self._device.major, self._device.minor

    def get_active_torch_device(self) -> torch.device:
        return GPU

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_benchmarker(self) -> Callable[..., None]:
        return lambda *_, **__: give_up("timing a launch is not modelled")

    def get_device_properties(self, _: object) -> dict[str, int]:
        return {
            "max_shared_mem": self._device.shared_memory_per_block_optin,
            "max_num_regs": self._device.regs_per_multiprocessor,
            "multiprocessor_count": self._device.multi_processor_count,
            "warpSize": self._device.warp_size,
        }

    def load_binary(self, _name: str, binary: bytes, *_: object) -> tuple[None, bytes, int, int, int]:
        """The "binary" becomes the function that a launch names. With no module, there is nothing to unload."""
        return None, binary, 32, 0, self._device.max_threads_per_block


def _stop_at_ptx(_backend: Any, ptx: str, *_: Any) -> bytes:
    return with_true_lines(ptx).encode()


def _hash_with_file(source: Any, plain: Callable[[Any], str]) -> str:
    """PTX names its Python file, and Triton would serve it for the same kernel in another one."""
    return f"{plain(source)}-{source.fn.fn.__code__.co_filename}"


def _note_loads(make_ttgir: Callable[..., Any], module: Any, metadata: dict[str, Any], *rest: Any) -> Any:
    """Adds the lines and columns of the masked loads that have no `other` to a kernel's metadata."""
    text = str(module)
    places = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", text, re.MULTILINE))
    found = []
    for place in re.findall(r"tt\.load %[\w#.]+, %[\w#.]+ .*loc\((#loc\d*)\)", text):
        while inner := re.search(r"#loc\d*", places[place]):
            place = inner[0]
        found += [(int(line), int(column)) for line, column in re.findall(r":(\d+):(\d+)$", places[place])]
    metadata["kerneq_loads"] = found
    return make_ttgir(module, metadata, *rest)


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature: Mapping[str, Any] = source.signature
        self._metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, function: bytes, *rest: Any) -> None:
        recording, metadata, values = active(), self._metadata, rest[4:]
        scratch = _scratch(metadata, x * y * z, stream)
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), recording.noting_doubts():
            if metadata.num_ctas != 1:
                give_up("a cluster of several CTAs is not modelled")
            if len(values) != len(self._signature):
                raise TypeError(f"{metadata.name} takes {len(self._signature)} arguments, and got {len(values)}")
            if 0 in (x, y, z):
                return
            layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())
            args: list[Argument] = []
            for (name, kind), value in zip(self._signature.items(), values, strict=True):
                args += _arguments(name, kind, value, layouts)
            size = metadata.profile_scratch_size * x * y * z
            like = torch.empty(size, dtype=torch.uint8, device="meta")
            args += [pointer(scratch), pointer_to(recording.allocate(like)) if size else None]
            ptx = function.decode()
            if metadata.launch_pdl and not waits_first(ptx):
                give_up(f"with launch_pdl, {metadata.name} may use memory before gdc_wait, which is not modelled")
            step = Step(
                source=ptx,
                kernel=metadata.name,
                grid=(int(x), int(y), int(z)),
                block=(32 * metadata.num_warps,),
                args=tuple(args),
                line=user_line(),
                settings={"shared": metadata.shared},
                strict_source=without_defaults(ptx, {(line, column) for line, column in metadata.kerneq_loads}),
            )
            recording.emit([step])


def _scratch(metadata: Any, ctas: int, stream: int) -> Any:
    """From the user's allocator, which is recorded like any other host code."""
    if metadata.global_scratch_size * ctas == 0:
        return None
    allocator = _allocation._allocator.get()
    if isinstance(allocator, _allocation.NullAllocator):
        give_up(f"Triton refuses to launch {metadata.name} with no allocator; call triton.set_allocator first")
    return allocator(metadata.global_scratch_size * ctas, metadata.global_scratch_align, stream)


def _float(kind: str, value: float) -> Argument:
    """The launcher takes a double, and narrows it; a bf16 it truncates."""
    single = torch.tensor(float(value), dtype=torch.float64, device="cpu").float()
    if kind == "bf16":
        return Struct(((0, "bf16", (single.view(torch.int32) & -(1 << 16)).view(torch.float32).item()),))
    if kind == "fp16":
        return Struct(((0, "f16", single.half().item()),))
    return single.item() if kind == "fp32" and single.isinf() else float(value)


def _arguments(name: str, kind: Any, value: Any, layouts: Iterator[Any]) -> Sequence[Argument]:
    """The parameters that one argument becomes."""
    if isinstance(kind, tuple):
        return [each for pair in zip(kind, value, strict=True) for each in _arguments(name, *pair, layouts)]
    if kind == "constexpr":
        return []
    if kind.startswith("*"):
        return [pointer(value, name)]
    if not kind.startswith("tensordesc"):
        return [_float(kind, value) if kind.startswith(("fp", "bf")) else scalar(value)]
    base, sizes, is_nan = pointer(value.base, name), [*value.shape, *value.strides], value.padding == "nan"
    layout = next(layouts, None)
    if layout is None:
        rounding = [int(value.round_f32_to_tf32)] if hasattr(value, "round_f32_to_tf32") else []
        return [base, *sizes, int(is_nan), *rounding, *sizes]
    if base is None or base.buffer.dtype != value.base.dtype or layout["fp4_padded"] or layout.get("is_im2col"):
        give_up(f"the tensor descriptor {name} is of a kind that is not modelled")
    view = {"shape": list(value.shape), "strides": list(value.strides), "nan_fill": is_nan}
    return [
        TensorMap(base, view | {"box": layout["block_size"], "swizzle": (0, 32, 64, 128)[layout["swizzle"]]}),
        *sizes,
    ]


def _run_configured(run: Callable[..., Any], kernel: Any, *args: Any, **kwargs: Any) -> Any:
    constexprs = {parameter.name: parameter.num for parameter in kernel.params if parameter.is_constexpr}
    listed = list(args)
    for name, value in tuning.overrides(lambda name: name in constexprs or name in _OPTIONS).items():
        if constexprs.get(name, len(args)) < len(args):
            listed[constexprs[name]] = value
        else:
            kwargs[name] = value
    return run(kernel, *listed, **kwargs)


@cache
def _times_a_lone_configuration() -> bool:
    """Whether this Triton times a configuration that is the only one left after pruning."""
    configurations, timed = [triton.Config({}, num_warps=count) for count in (1, 2)], []
    tuner = Autotuner(lambda: None, [], configurations, [], None, None)
    tuner.fn = SimpleNamespace(run=lambda **_: None)
    tuner.cache_results, tuner.prune_configs = False, lambda _: configurations[:1]
    tuner._bench = lambda **_: timed.append(True)
    _TUNE(tuner)
    return bool(timed)


def _time(tuner: Any, timed: Any, best: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """What a tuner does between meeting a new key and launching its choice, with one timing run."""
    with patch.dict(vars(tuner), do_bench=lambda launch, **_: launch()):
        _BENCH(tuner, *args, config=timed, **kwargs)
    tuner.pre_hook({**tuner.nargs, **kwargs, **best.all_kwargs()}, reset_only=True)


def _run_tuned(run: Callable[..., Any], tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """With one configuration a tuner times nothing, and launches that one."""
    if len(tuner.configs) == 1:
        return run(tuner, *args, **kwargs)
    choices, steps, tuners = tuning.TUNING.get(), active().steps, active().tuners
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    given = tuner.nargs | kwargs
    types = (str(value.dtype) for name, value in given.items() if hasattr(value, "dtype") and name in tuner.arg_names)
    key = *(str(given.get(name)) for name in tuner.keys), *types
    is_new = key not in tuners.setdefault(tuner, set())
    tuners[tuner].add(key)
    # Not by the tuner's identity, since a wrapper may make it anew in each call.
    code = tuner.base_fn.__code__
    name = code, [each for each in tuners if each.base_fn.__code__ is code].index(tuner), key
    if name not in choices.sites:
        choices.sites[name] = tuning.Site(tuner.base_fn.__name__, user_line(), list(tuner.prune_configs(kwargs)))
    site = choices.sites[name]
    is_timed = is_new and site in choices.timed and (len(site.configurations) > 1 or _times_a_lone_configuration())

    def attempt(configuration: Any) -> Any:
        count = len(steps)
        try:
            if is_timed:
                _time(tuner, site.configurations[choices.timed[site]], configuration, args, kwargs)
            with patch.object(tuner, "configs", [configuration]):
                return run(tuner, *args, **kwargs)
        except (OutOfResources, CompileTimeAssertionFailure) as cause:
            del steps[count:]
            raise tuning.Unlaunchable(str(cause).strip().partition(". ")[0].splitlines()[-1]) from None

    return choices.launch(site, attempt)


def _run_uncached(run: Callable[..., Any], entry: Any, *args: Any, **kwargs: Any) -> Any:
    """FlagGems keeps compiled kernels and their configurations in a cache of its own."""
    with patch.object(entry, "kernel_cache", ({},)):
        return run(entry, *args, **kwargs)


def _wrapped(owner: type, wrapper: Callable[..., Any]) -> Any:
    run = vars(owner)["run"]
    return patch.object(owner, "run", lambda *args, **kwargs: wrapper(run, *args, **kwargs))


def _with_subclasses(owner: Any) -> list[type]:
    return [owner, *(each for child in owner.__subclasses__() for each in _with_subclasses(child))]


@contextmanager
def triton_sees(device: Device) -> Iterator[None]:
    with patch.object(triton.runtime.driver, "_active", _Driver(device)):
        yield


@contextmanager
def triton_records(folder: Path) -> Iterator[None]:
    """These builds have the cache keys of real ones, so they need a folder of their own."""
    if triton.knobs.runtime.interpret:
        raise InputError("kerneq compiles Triton kernels, so TRITON_INTERPRET must not be set")
    with ExitStack() as hooks:
        hooks.enter_context(triton.knobs.cache.scope())
        triton.knobs.cache.dir = str(folder)
        triton.knobs.cache.manager_class = None
        # The maths library stays as calls, whose meaning is known.
        hooks.enter_context(patch.object(llvm, "link_extern_libs", lambda *_: None))
        hooks.enter_context(patch.object(CUDABackend, "make_cubin", _stop_at_ptx))
        make_ttgir = staticmethod(partial(_note_loads, CUDABackend.make_ttgir))
        hooks.enter_context(patch.object(CUDABackend, "make_ttgir", make_ttgir))
        hooks.enter_context(patch.object(ASTSource, "hash", partialmethod(_hash_with_file, plain=ASTSource.hash)))
        hooks.enter_context(_wrapped(JITFunction, _run_configured))
        hooks.enter_context(patch.object(Autotuner, "_bench", triton.runtime.driver.active.get_benchmarker()))
        for tuner in _with_subclasses(Autotuner):
            if "run" in vars(tuner):
                hooks.enter_context(_wrapped(tuner, _run_tuned))
        if entries := sys.modules.get("flag_gems.utils.libentry"):
            hooks.enter_context(_wrapped(entries.LibEntry, _run_uncached))
        yield
