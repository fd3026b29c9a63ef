"""The private interfaces of Triton: its driver, its cache, its launcher and its autotuner."""

import importlib
import importlib.util
import inspect
import shutil
import sys
import tempfile
import threading
import traceback
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol
from unittest.mock import patch

import torch

from ..errors import InputError
from .libraries import TRITON, Fail, Patches, doubt, expect


@cache
def has_triton() -> bool:
    """A folder of that name on the path is not Triton."""
    found = importlib.util.find_spec("triton")
    if found is None or found.origin is None:
        return False
    importlib.import_module("triton")
    TRITON.demand_recent()
    return True


@dataclass(frozen=True)
class Tiling:
    """How a tensor descriptor becomes a tensor map."""

    box: Sequence[int]
    swizzle: int
    """In bytes."""
    is_plain: bool


@dataclass(frozen=True)
class TritonLaunch:
    name: str
    ptx: str
    ir: str
    grid: tuple[int, int, int]
    warps: int
    cluster: int
    shared: int
    is_dependent: bool
    """Whether it may start before the launch ahead of it ends."""
    signature: Mapping[str, Any]
    values: Sequence[Any]
    tilings: Sequence[Tiling]
    """One for each descriptor, or none if they are passed as pointers and sizes."""
    scratch: tuple[int, int]
    """Bytes for each CTA, and their alignment."""
    profile_scratch: int
    allocator: Callable[[int, int, int], Any] | None
    """What was given to `triton.set_allocator`."""


class TunedCall:
    """One call of an autotuner."""

    def __init__(self, run: Callable[..., Any], tuner: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._run, self._args, self._kwargs = run, args, kwargs
        self.tuner = tuner
        self.function: Callable[..., Any] = tuner.base_fn
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        given = {name: value for name, value in (tuner.nargs | kwargs).items() if name in tuner.arg_names}
        types = (str(value.dtype) for value in given.values() if hasattr(value, "dtype"))
        self.key: Hashable = *(str(given.get(name)) for name in tuner.keys), *types
        """Calls with the same key share one tuning."""
        self._prune, self._reset = tuner.prune_configs, tuner.pre_hook

    def configurations(self) -> list[Any]:
        return list(self._prune(self._kwargs))

    def time(self, timed: Any, best: Any) -> None:
        """What a tuner does between meeting a new key and launching its choice, with one timing run."""
        with patch.dict(vars(self.tuner), do_bench=lambda launch, **_: launch()):
            _autotuner().bench(self.tuner, *self._args, config=timed, **self._kwargs)
        self._reset({**self.tuner.nargs, **self._kwargs, **best.all_kwargs()}, reset_only=True)

    def launch(self, configuration: Any) -> Any:
        """With one configuration a tuner times nothing, and launches that one."""
        with patch.object(self.tuner, "configs", [configuration]):
            return self._run(self.tuner, *self._args, **self._kwargs)


@cache
def _autotuner() -> SimpleNamespace:
    """Found out before the hooks are in place, by tuning a kernel that does nothing."""
    with TRITON.relying_on("triton.runtime.Autotuner"):
        from triton import Config, knobs
        from triton.compiler.errors import CompileTimeAssertionFailure
        from triton.runtime import Autotuner, OutOfResources

        def timing_runs(kept: int) -> int:
            runs: list[Any] = []
            tuner = Autotuner(lambda: None, [], [Config({}, num_warps=count) for count in (1, 2)], [], None, None)
            tuner.fn = SimpleNamespace(run=lambda **_: None)
            tuner.cache_results, tuner.prune_configs = False, lambda _: tuner.configs[:kept]
            tuner.do_bench = lambda launch, **_: runs.append(launch()) or [0.0]  # type: ignore[func-returns-value]
            tuner.run()
            return len(runs)

        with patch.dict(vars(knobs.autotuning), print=False, listener=None):
            expect(timing_runs(2) == 2, "it times its configurations in another way")
            times_one = timing_runs(1) > 0
        expect("config" in inspect.signature(Autotuner._bench).parameters, "_bench takes no config")
        errors = OutOfResources, CompileTimeAssertionFailure
        return SimpleNamespace(bench=Autotuner._bench, times_one=times_one, passed_over=errors)


def times_a_lone_configuration() -> bool:
    """Whether this Triton times a configuration that is the only one left after pruning."""
    return bool(_autotuner().times_one)


def passed_over() -> tuple[type[Exception], ...]:
    """The errors for which an autotuner skips a configuration."""
    return _autotuner().passed_over  # type: ignore[no-any-return]


Files = dict[str, bytes]


class Listener(Protocol):
    """Takes the place of the GPU, and of Triton's cache."""

    def launched(self, launch: TritonLaunch) -> None: ...

    def tuned(self, call: TunedCall) -> Any: ...

    def overrides(self, constexprs: Sequence[str]) -> Mapping[str, Any]:
        """Other values for some of a kernel's constexprs and options."""

    def compiled(self, key: str, compile: Callable[[], Files]) -> Files: ...


class _Ordinal(int):
    """Device 0, under a key of its own, so that Triton's caches keep these builds apart from real ones."""

    capability: int

    def __eq__(self, other: object) -> bool:
        return self.capability == other.capability if isinstance(other, _Ordinal) else int(self) == other

    def __hash__(self) -> int:
        return self.capability


class _Driver:
    """Also its own `utils`."""

    def __init__(self, device: Any, target: Any, give_up: Fail) -> None:
        self.utils = self
        self._device, self._target, self._give_up = device, target, give_up
        self._ordinal = _Ordinal()
        self._ordinal.capability = target.arch

    def get_current_device(self) -> int:
        return self._ordinal

    def get_current_stream(self, _: object = None) -> int:
        return 0

    def set_current_device(self, _: object) -> None: ...

    def get_current_target(self) -> Any:
        return self._target

    def get_device_capability(self, _: object = None) -> tuple[int, int]:
        return self._device.major, self._device.minor

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_benchmarker(self) -> Callable[..., None]:
        return lambda *_, **__: self._give_up("timing a launch is not modelled")

    def get_device_properties(self, _: object) -> dict[str, int]:
        return {
            "max_shared_mem": self._device.shared_memory_per_block_optin,
            "max_num_regs": self._device.regs_per_multiprocessor,
            "multiprocessor_count": self._device.multi_processor_count,
            "warpSize": self._device.warp_size,
        }

    def load_binary(self, *_: object) -> tuple[None, int, int, int, int]:
        """With no module, there is nothing to unload."""
        return None, 1, 32, 0, self._device.max_threads_per_block

    def launcher_cls(self, *_: object) -> Callable[..., None]:
        return lambda *_, **__: self._give_up(TRITON.changed("CompiledKernel.run", "a launch goes past it"))


@contextmanager
def triton_sees(device: Any, give_up: Fail) -> Iterator[None]:
    """Triton asks a driver of ours, and never a real GPU. `device` is like a result of `get_device_properties`."""
    with ExitStack() as patches:
        with TRITON.relying_on("triton.runtime.driver"):
            from triton.backends.compiler import GPUTarget
            from triton.runtime import driver

            ours = _Driver(device, GPUTarget("cuda", 10 * device.major + device.minor, device.warp_size), give_up)
            patches.enter_context(patch.object(driver, "_active", ours))
            expect(driver.active is ours, "_active is not the driver that is used")
        yield


_NO_CUBIN = b"compiled by kerneq, which stops at PTX"
_LAUNCHER = "self gridX gridY gridZ stream function "
_LAUNCHERS = (_LAUNCHER + "args", _LAUNCHER + "kernel_metadata launch_metadata launch_enter_hook launch_exit_hook args")


def _parameters(function: Any) -> str:
    return " ".join(inspect.signature(function).parameters)


def _with_subclasses(owner: Any) -> list[type]:
    return [owner, *(each for child in owner.__subclasses__() for each in _with_subclasses(child))]


class _Cache:
    """Triton's `CacheManager` for one key. The compiler wants paths, so it gets copies, which last as long as this."""

    def __init__(self, fetch: Callable[[], Files], written: Files) -> None:
        self._fetch, self._written = fetch, written

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="kerneq-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def get_file(self, name: str) -> str | None:
        return str(self._folder / name) if name in self._written else None

    def put(self, data: object, name: str, binary: bool = True) -> str:
        self._written[name] = data if isinstance(data, bytes) else str(data).encode()
        (self._folder / name).write_bytes(self._written[name])
        return str(self._folder / name)

    def get_group(self, _name: str) -> dict[str, str]:
        return {name: self.put(contents, name) for name, contents in self._fetch().items()}

    def put_group(self, *_: object) -> None: ...


class _Hooks(Patches):
    def __init__(self, listener: Listener, give_up: Fail, undo: ExitStack) -> None:
        super().__init__(undo)
        self._listener, self._give_up = listener, give_up
        self._thread = threading.local()
        self._launches = 0

    def stop_at_ptx(self) -> None:
        with TRITON.relying_on("triton._C.libtriton.llvm.link_extern_libs"):
            from triton._C.libtriton import llvm

            # The maths library stays as calls, whose meaning is known.
            self.replace(llvm, "link_extern_libs", lambda *_: None)
        with TRITON.relying_on("triton.backends.nvidia.compiler.CUDABackend.make_cubin"):
            from triton.backends.nvidia.compiler import CUDABackend

            self.replace(CUDABackend, "make_cubin", lambda *_, **__: _NO_CUBIN)

    def take_over_the_cache(self) -> None:
        """These builds have the keys of real ones, so they must never reach Triton's own cache.

        The compiler works out a key, and then asks the cache for it. The first step shows what is to be compiled, and
        the second gets the result from the listener.
        """
        with TRITON.relying_on("triton.compiler.compiler.get_cache_key"):
            from triton.compiler import compiler

            expect(_parameters(compiler.get_cache_key).startswith("src backend backend_options"), "its parameters")
            self.wrap(compiler, "get_cache_key", partial(self._key, compiler.compile))
        with TRITON.relying_on("triton.runtime.cache.get_cache_manager"):
            from triton import knobs
            from triton.runtime.cache import get_cache_manager

            self.undo.enter_context(patch.dict(vars(knobs.cache), manager_class=self._cache))
            expect(isinstance(get_cache_manager("00"), _Cache), "it ignores knobs.cache.manager_class")
            off = dict.fromkeys(("always_compile", "store_binary_only", "dump_ir"), False)
            self.undo.enter_context(patch.dict(vars(knobs.compilation), off))

    def _key(self, compile: Any, plain: Any, source: Any, backend: Any, options: Any, *args: Any, **kwargs: Any) -> str:
        """PTX names its Python file, and Triton would serve it for the same kernel in another one."""
        with TRITON.relying_on("triton.compiler.ASTSource", self._give_up):
            file = getattr(source, "path", None)
            self._thread.compile = partial(compile, file or source, target=backend.target, options=vars(options))
            file = file or source.fn.fn.__code__.co_filename
        return f"{plain(source, backend, options, *args, **kwargs)}-{file!a}"

    def _cache(self, key: str, **_: object) -> _Cache:
        """For the compiler that `_compile` runs, an empty one that keeps what it is given."""
        if (written := getattr(self._thread, "written", None)) is not None:
            return _Cache(dict, written)
        return _Cache(partial(self._fetch, key), {})

    def _fetch(self, key: str) -> Files:
        with TRITON.relying_on("triton.compiler.compiler.get_cache_key", self._give_up):
            compile = vars(self._thread).pop("compile")
        return self._listener.compiled(key, partial(self._compile, compile))

    def _compile(self, compile: Callable[[], Any]) -> Files:
        """A listener of the user's hears only the outer call of the compiler, whose time includes this one."""
        from triton import knobs

        files: Files = {}
        with patch.dict(vars(self._thread), written=files), patch.dict(vars(knobs.compilation), listener=None):
            kernel = compile()
        with TRITON.relying_on("triton.compiler.CompiledKernel", doubt):
            expect(kernel.kernel == _NO_CUBIN, "its binary is not from CUDABackend.make_cubin")
            return {name: files[name] for name in kernel.metadata_group}

    def hear_launches(self) -> None:
        with TRITON.relying_on("triton.backends.nvidia.driver.CudaLauncher"):
            from triton.backends.nvidia.driver import CudaLauncher

            expect((taken := _parameters(CudaLauncher.__call__)) in _LAUNCHERS, f"it takes {taken}")
        with TRITON.relying_on("triton.compiler.CompiledKernel.run"):
            from triton.compiler import CompiledKernel

            self.replace(CompiledKernel, "run", property(partial(self._launcher, CompiledKernel.run.fget)))
        with TRITON.relying_on("triton.runtime.JITFunction.run"):
            from triton.runtime import JITFunction

            self.wrap(JITFunction, "run", self._run_configured)
        if entries := sys.modules.get("flag_gems.utils.libentry"):
            self.wrap(entries.LibEntry, "run", _run_uncached)

    def _launcher(self, plain: Any, kernel: Any) -> Callable[..., None]:
        with TRITON.relying_on("triton.compiler.CompiledKernel", self._give_up):
            if kernel.kernel != _NO_CUBIN:
                self._give_up(f"{kernel.name} was compiled for a real GPU before the check; compile it in the side")
        plain(kernel)  # Raises if the kernel needs more than the GPU has.
        return partial(self._launch, kernel)

    def _launch(self, kernel: Any, x: int, y: int, z: int, _stream: int, _function: int, *rest: Any) -> None:
        with TRITON.relying_on("triton.runtime._allocation", self._give_up):
            from triton.runtime import _allocation

            allocator = _allocation._allocator.get()
            allocator = None if isinstance(allocator, _allocation.NullAllocator) else allocator
        with TRITON.relying_on("triton.compiler.CompiledKernel.metadata", self._give_up):
            metadata = kernel.metadata
            launch = TritonLaunch(
                name=metadata.name,
                ptx=kernel.asm["ptx"],
                ir=kernel.asm.get("ttir") or kernel.asm["ttgir"],
                grid=(x, y, z),
                warps=metadata.num_warps,
                cluster=metadata.num_ctas,
                shared=metadata.shared,
                is_dependent=metadata.launch_pdl,
                signature=kernel.src.signature,
                values=rest[4:],
                tilings=[_tiling(each) for each in getattr(metadata, "tensordesc_meta", None) or ()],
                scratch=(metadata.global_scratch_size, metadata.global_scratch_align),
                profile_scratch=metadata.profile_scratch_size,
                allocator=allocator,
            )
        self._launches += 1
        self._listener.launched(launch)

    def _run_configured(self, run: Callable[..., Any], kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        with TRITON.relying_on("triton.runtime.JITFunction.params", self._give_up):
            constexprs = {parameter.name: parameter.num for parameter in kernel.params if parameter.is_constexpr}
        listed, launches = list(args), self._launches
        for name, value in self._listener.overrides(list(constexprs)).items():
            if constexprs.get(name, len(args)) < len(args):
                listed[constexprs[name]] = value
            else:
                kwargs[name] = value
        try:
            compiled = run(kernel, *listed, **kwargs)
        except (AttributeError, TypeError) as error:
            if _is_about_our_parts(error):
                self._give_up(TRITON.changed("what it asks of a driver or a cache", error))
            raise
        if compiled is not None and not kwargs.get("warmup") and self._launches == launches:
            self._give_up(TRITON.changed("triton.runtime.JITFunction.run", "its launch is not seen"))
        return compiled

    def hear_autotuners(self) -> None:
        _autotuner()
        with TRITON.relying_on("triton.runtime.Autotuner"):
            from triton.runtime import Autotuner, driver

            self.replace(Autotuner, "_bench", driver.active.get_benchmarker())
            for tuner in _with_subclasses(Autotuner):
                if "run" in vars(tuner):
                    self.wrap(tuner, "run", self._run_tuned)

    def _run_tuned(self, run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        with TRITON.relying_on("triton.runtime.Autotuner", self._give_up):
            call = TunedCall(run, tuner, args, kwargs) if len(tuner.configs) > 1 else None
        return run(tuner, *args, **kwargs) if call is None else self._listener.tuned(call)


def _is_about_our_parts(error: Exception) -> bool:
    """Whether Triton itself asked our driver or our cache for what it lacks, or called a method in another way."""
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    return str(frame.f_globals.get("__name__")).startswith("triton.") and any(
        ours.__name__ in str(error) for ours in (_Driver, _Cache)
    )


def _tiling(layout: Mapping[str, Any]) -> Tiling:
    is_plain = not layout["fp4_padded"] and not layout.get("is_im2col")
    return Tiling(layout["block_size"], (0, 32, 64, 128)[layout["swizzle"]], is_plain)


def _run_uncached(run: Callable[..., Any], entry: Any, /, *args: Any, **kwargs: Any) -> Any:
    """FlagGems keeps compiled kernels and their configurations in a cache of its own."""
    with patch.object(entry, "kernel_cache", ({},)):
        return run(entry, *args, **kwargs)


@contextmanager
def triton_tells(listener: Listener, give_up: Fail) -> Iterator[None]:
    """Within `triton_sees`. `give_up` ends the check with `unknown`, even if the user's code catches that."""
    with TRITON.relying_on("triton.knobs"):
        from triton import knobs

        if knobs.runtime.interpret:
            raise InputError("kerneq compiles Triton kernels, so TRITON_INTERPRET must not be set")
        if knobs.compilation.override:
            raise InputError("kerneq checks a Triton kernel's source, so TRITON_KERNEL_OVERRIDE must not be set")
    with ExitStack() as undo:
        hooks = _Hooks(listener, give_up, undo)
        hooks.stop_at_ptx()
        hooks.take_over_the_cache()
        hooks.hear_launches()
        hooks.hear_autotuners()
        yield
