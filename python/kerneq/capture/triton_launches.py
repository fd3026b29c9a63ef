"""Records Triton's launches, and follows its launcher and its autotuner."""

import marshal
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import torch

from .. import _native
from ..errors import Undecided, user_line
from ..internals import (
    TRITON,
    Files,
    Tiling,
    TritonLaunch,
    TunedCall,
    passed_over,
    times_a_lone_configuration,
    unrecorded,
)
from ..limits import run_apart
from ..program import Argument, Step, Struct, TensorMap, pointer_to
from . import tuning
from .arguments import pointer, scalar
from .ptx_edits import loads_without_other, waits_first, with_true_lines, without_defaults
from .recording import active, give_up

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion")


@dataclass(frozen=True)
class TritonRecorder:
    cache: Path

    def compiled(self, key: str, compile: Callable[[], Files]) -> Files:
        """Compiles under the check's limits, unless the cache has the kernel."""
        try:
            kept = _native.remembered(
                self.cache, f"triton {_native.version} {key}", lambda: marshal.dumps(run_apart(compile))
            )
            return cast(Files, marshal.loads(kept))
        except Undecided as reason:
            give_up(str(reason))

    def overrides(self, constexprs: Sequence[str]) -> Mapping[str, Any]:
        return tuning.overrides(lambda name: name in constexprs or name in _OPTIONS)

    def launched(self, launch: TritonLaunch) -> None:
        recording, (x, y, z) = active(), launch.grid
        recording.interface.warnings += TRITON.warnings()
        x *= launch.cluster  # a program is a whole cluster
        scratch = _scratch(launch, x * y * z)
        with unrecorded(), recording.noting_doubts():
            if len(launch.values) != len(launch.signature):
                raise TypeError(f"{launch.name} takes {len(launch.signature)} arguments, and got {len(launch.values)}")
            if 0 in (x, y, z):
                return
            tilings = iter(launch.tilings)
            args: list[Argument] = []
            for (name, kind), value in zip(launch.signature.items(), launch.values, strict=True):
                args += _arguments(name, kind, value, tilings)
            size = launch.profile_scratch * x * y * z
            like = torch.empty(size, dtype=torch.uint8, device="meta")
            args += [pointer(scratch), pointer_to(recording.allocate(like)) if size else None]
            ptx, strict = _sources(launch.ptx, launch.ir)
            if launch.is_dependent and not waits_first(ptx):
                give_up(f"with launch_pdl, {launch.name} may use memory before gdc_wait, which is not modelled")
            step = Step(
                source=ptx,
                kernel=launch.name,
                grid=(int(x), int(y), int(z)),
                block=(32 * launch.warps,),
                args=tuple(args),
                line=user_line(),
                settings={"shared": launch.shared, "cluster": (launch.cluster,) if launch.cluster > 1 else None},
                strict_source=strict,
            )
            recording.emit([step])

    def tuned(self, call: TunedCall) -> Any:
        choices, steps, tuners = tuning.TUNING.get(), active().steps, active().tuners
        # Not by the tuner's identity, since a wrapper may make it anew in each call.
        code = call.function.__code__
        alike = tuners.setdefault(code, {})
        is_new = call.key not in alike.setdefault(call.tuner, set())
        alike[call.tuner].add(call.key)
        name = code, list(alike).index(call.tuner), call.key
        if name not in choices.sites:
            choices.sites[name] = tuning.Site(call.function.__name__, user_line(), call.configurations())
        site = choices.sites[name]
        is_timed = is_new and site in choices.timed and (len(site.configurations) > 1 or times_a_lone_configuration())

        def attempt(configuration: Any) -> Any:
            count = len(steps)
            try:
                if is_timed:
                    call.time(site.configurations[choices.timed[site]], configuration)
                return call.launch(configuration)
            except passed_over() as cause:
                del steps[count:]
                raise tuning.Unlaunchable.because(cause) from None

        return choices.launch(site, attempt)


@lru_cache(maxsize=64)
def _sources(ptx: str, ir: str) -> tuple[str, str | None]:
    """A step's source, and its strict one."""
    ptx = with_true_lines(ptx)
    return ptx, without_defaults(ptx, loads_without_other(ir))


def _scratch(launch: TritonLaunch, ctas: int) -> Any:
    """From the user's allocator, which is recorded like any other host code."""
    size, alignment = launch.scratch
    if size * ctas == 0:
        return None
    if launch.allocator is None:
        give_up(f"Triton refuses to launch {launch.name} with no allocator; call triton.set_allocator first")
    return launch.allocator(size * ctas, alignment, 0)


def _float(kind: str, value: float) -> Argument:
    """The launcher takes a double, and narrows it; a bf16 it truncates."""
    single = torch.tensor(float(value), dtype=torch.float64, device="cpu").float()
    if kind == "bf16":
        return Struct(((0, "bf16", (single.view(torch.int32) & -(1 << 16)).view(torch.float32).item()),))
    if kind == "fp16":
        return Struct(((0, "f16", single.half().item()),))
    return single.item() if kind == "fp32" and single.isinf() else float(value)


def _arguments(name: str, kind: Any, value: Any, tilings: Iterator[Tiling]) -> Sequence[Argument]:
    """The parameters that one argument becomes."""
    if isinstance(kind, tuple):
        return [each for pair in zip(kind, value, strict=True) for each in _arguments(name, *pair, tilings)]
    if kind == "constexpr":
        return []
    if kind.startswith("*"):
        return [pointer(value, name)]
    if not kind.startswith("tensordesc"):
        return [_float(kind, value) if kind.startswith(("fp", "bf")) else scalar(value)]
    base, sizes, is_nan = pointer(value.base, name), [*value.shape, *value.strides], value.padding == "nan"
    tiling = next(tilings, None)
    if tiling is None:
        rounding = [int(value.round_f32_to_tf32)] if hasattr(value, "round_f32_to_tf32") else []
        return [base, *sizes, int(is_nan), *rounding, *sizes]
    if base is None or base.buffer.dtype != value.base.dtype or not tiling.is_plain:
        give_up(f"the tensor descriptor {name} is of a kind that is not modelled")
    view = {"shape": list(value.shape), "strides": list(value.strides), "nan_fill": is_nan}
    return [TensorMap(base, view | {"box": tiling.box, "swizzle": tiling.swizzle}), *sizes]
