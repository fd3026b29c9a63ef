"""The private interfaces of Inductor, which generates the kernels for `torch.compile`, and the Python that runs them.

It generates what it would for a GPU. Where it would time several candidates, a listener chooses one.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Protocol
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from ..errors import Line
from .libraries import PYTORCH, Patches
from .pytorch import tree_map_only
from .triton import passed_over

_CACHES = {
    "inductor": (
        *("fx_graph_cache", "fx_graph_remote_cache", "autotune_local_cache", "autotune_remote_cache"),
        "bundled_autotune_remote_cache",
    ),
    "functorch": ("enable_autograd_cache", "enable_remote_autograd_cache"),
    "dynamo": ("automatic_dynamic_local_pgo", "automatic_dynamic_remote_pgo", "caching_precompile"),
}
"""Their keys leave out what a check may be about, such as a lowering of the user's."""
_ASSERTIONS = ("assert_size_stride", "assert_size_stride_grouped", "assert_alignment")
_OTHER_LANGUAGES = ("cpp", "cpp_pybinding", "cuda", "cutlass", "cutedsl", "halide", "nv_universal_gemm", "pallas")


class CompilerListener(Protocol):
    def folder(self) -> Path:
        """For the source that is generated."""

    def called(self, by_pytorch: bool) -> None:
        """A compiled function is about to run. PyTorch has some of its own, which only trace an operator's body."""

    def compiling(self) -> AbstractContextManager[None]: ...

    def is_recording(self) -> bool:
        """On this thread."""

    def is_compiling(self) -> bool: ...

    def recompiled(self) -> None: ...

    def broke(self, function: Line, reason: str) -> None:
        """A part of the function is left uncompiled."""

    def device_of(self, tensor: torch.Tensor) -> torch.device: ...

    def running(self, inputs: Sequence[Any]) -> list[Any]:
        """A generated graph is about to run. Gives the inputs that it is to get."""

    def choose(self, subject: str, candidates: Sequence[str]) -> int: ...

    def cannot_launch(self, kernel: str, cause: Exception) -> NoReturn: ...

    def assume(self, note: str) -> None: ...

    def give_up(self, reason: str) -> NoReturn: ...


class _OnCpu(TorchFunctionMode):
    """For the constants that Inductor computes on the GPU while it compiles."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        args, named = tree_map_only(torch.device, lambda _: torch.device("cpu"), (tuple(args), dict(kwargs or {})))
        return func(*args, **named)


def _on_cpu(plain: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _OnCpu():
        return plain(*args, **kwargs)


def _allocator(device: str) -> Callable[..., torch.Tensor]:
    return lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device=device)


def _forget_the_gpu() -> None:
    """Inductor remembers what it has found out about the GPU, and the modules that it has loaded."""
    from torch._inductor import utils
    from torch._inductor.runtime.hints import DeviceProperties
    from torch.utils import _triton

    utils.clear_caches()
    for function in (*vars(utils).values(), *vars(_triton).values(), DeviceProperties.create):
        if hasattr(function, "cache_info"):
            function.cache_clear()


@contextmanager
def without_caches(folder: Path) -> Iterator[None]:
    """Nothing comes from Inductor's own caches, or reaches them. The source that it generates goes to the folder."""
    from torch._functorch import config as functorch
    from torch._inductor import config as inductor

    with ExitStack() as undo:
        for name, config in {"inductor": inductor, "functorch": functorch, "dynamo": torch._dynamo.config}.items():
            undo.enter_context(config.patch(dict.fromkeys(_CACHES[name], False)))
        undo.enter_context(inductor.patch(compile_threads=1))
        undo.enter_context(patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=str(folder)))
        yield


class InductorHooks(Patches):
    def __init__(self, listener: CompilerListener, undo: ExitStack) -> None:
        super().__init__(undo)
        self._listener = listener

    def install(self) -> None:
        for interface, step in (
            ("torch._inductor.utils.clear_caches", self._start_afresh),
            ("torch._inductor.graph.GraphLowering", self._hear_graphs),
            ("torch._inductor.runtime.triton_heuristics.CachingAutotuner", self._hear_launches),
            ("torch._inductor.select_algorithm", self._hear_choices),
        ):
            with PYTORCH.relying_on(interface, self._listener.give_up):
                step()

    def _refuse(self, owner: Any, name: str, what: str) -> None:
        self.replace(owner, name, lambda *_, **__: self._listener.give_up(f"{what} is not modelled"))

    def _start_afresh(self) -> None:
        from torch._inductor import async_compile

        self.replace(async_compile.AsyncCompile, "use_process_pool", staticmethod(lambda: False))
        _forget_the_gpu()
        self.undo.callback(_forget_the_gpu)

    def _hear_graphs(self) -> None:
        from torch._inductor import async_compile, compile_fx, graph, output_code
        from torch._inductor.codegen import cpp
        from torch._inductor.fx_passes import joint_graph

        def lower(plain: Any, lowering: Any, *args: Any) -> Any:
            if lowering.cpp_wrapper or getattr(lowering, "fx_wrapper", False):
                self._listener.give_up("a wrapper of Inductor's that is not in Python is not modelled")
            return plain(lowering, *args)

        def load(plain: Any, lowering: Any) -> Any:
            """The module would allocate in C++, past the dispatcher."""
            if "meta" in lowering.device_types:
                self._listener.give_up("Inductor generates nothing for a tensor on the meta device")
            module = plain(lowering)
            vars(module).update(
                empty_strided_cuda=_allocator("cuda"),
                empty_strided_cpu=_allocator("cpu"),
                empty_strided_cpu_pinned=_allocator("cpu"),
                get_raw_stream=lambda _: 0,
            )
            for name in filter(vars(module).__contains__, _ASSERTIONS):
                setattr(module, name, partial(demand, getattr(module, name)))
            return module

        def demand(assertion: Any, *args: Any) -> None:
            """Our model of an operation may be to blame."""
            try:
                assertion(*args)
            except AssertionError as error:
                self._listener.give_up(f"Inductor expects another layout: {str(error).partition(chr(10))[0]}")

        def run(plain: Any, compiled: Any, inputs: list[Any]) -> Any:
            return plain(compiled, self._listener.running(inputs))

        def without_cuda_graph(model: Any, *_: Any, **__: Any) -> Any:
            self._listener.assume("Inductor's CUDA graphs do what their launches do")
            return model

        self.wrap(graph.GraphLowering, "run", lower)
        self.wrap(graph.GraphLowering, "compile_to_module", load)
        self.wrap(output_code.CompiledFxGraph, "__call__", run)
        self.replace(compile_fx, "cudagraphify", without_cuda_graph)
        self.wrap(graph.GraphLowering, "constant_name", _on_cpu)
        for name in ("__init__", "run"):
            self.wrap(joint_graph.UniformValueConstantFolder, name, _on_cpu)
        self._refuse(compile_fx, "fw_compiler_freezing", "Inductor's freezing of the parameters")
        self._refuse(cpp.CppScheduling, "codegen_node", "the C++ that Inductor generates for tensors on the CPU")
        for name in filter(vars(async_compile.AsyncCompile).__contains__, _OTHER_LANGUAGES):
            self._refuse(async_compile.AsyncCompile, name, "a kernel of Inductor's that is not in Triton")

    def _hear_launches(self) -> None:
        from torch._inductor.runtime import triton_helpers, triton_heuristics

        self.replace(triton_helpers, "set_driver_to_gpu", lambda: None)
        self.replace(triton_heuristics.StaticTritonCompileResult, "can_statically_launch", lambda *_, **__: None)
        self.replace(triton_heuristics.CachingAutotuner, "precompile", lambda *_, **__: None)
        self.wrap(triton_heuristics.CachingAutotuner, "run", self._launch)

    def _launch(self, _: Any, tuner: Any, *args: Any, stream: int, **kwargs: Any) -> None:
        """Only the configuration that is chosen is compiled. If the GPU cannot run it, the next is taken."""
        import triton

        name, configurations = tuner.fn.__name__, tuner.configs
        if self._listener.is_compiling():
            self._listener.give_up(f"a launch of {name} while Inductor compiles is not modelled")
        if tuner.inductor_meta.get("coordinate_descent_tuning"):
            self._listener.assume("Inductor's coordinate descent keeps a configuration that it starts from")
        first = self._listener.choose(name, [_describe(each) for each in configurations])
        launchers = vars(tuner).setdefault("kerneq_launchers", {})
        for position in (*range(first, len(configurations)), *range(first)):
            try:
                if position not in launchers:
                    launchers[position] = tuner._precompile_config(configurations[position]).make_launcher()
                break
            except passed_over() as error:
                cause = error
        else:
            self._listener.cannot_launch(name, cause)
        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
        launchers[position](*args, **kwargs, stream=stream)

    def _hear_choices(self) -> None:
        from torch._inductor import select_algorithm
        from torch._inductor.fx_passes import pad_mm
        from torch._inductor.runtime.benchmarking import benchmarker

        def select(plain: Any, selector: Any, name: str, choices: Any, *args: Any, **kwargs: Any) -> Any:
            for narrow in selector.preprocessing_fns:
                choices = narrow(choices)
            if len(choices) > 1:
                choices = [choices[self._listener.choose(name, [each.description or each.name for each in choices])]]
            return plain(selector, name, choices, *args, **kwargs)

        def should_pad(_: str) -> bool:
            return bool(self._listener.choose("a matrix product", ["no padding", "padding"]))

        self.wrap(select_algorithm.AlgorithmSelectorCache, "__call__", select)
        self.replace(pad_mm, "get_cached_should_pad", should_pad)
        for name in ("benchmark", "benchmark_gpu"):
            self._refuse(benchmarker, name, "this timing of Inductor's")


def _describe(configuration: Any) -> str:
    settings = configuration.kwargs | {"num_warps": configuration.num_warps, "num_stages": configuration.num_stages}
    return ", ".join(f"{name}={value}" for name, value in settings.items())
