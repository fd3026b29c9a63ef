"""The C++ library. `include/kerneq` says what each of these means."""

import enum
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias, type_check_only

version: str

class InputError(ValueError): ...

class Undecided(Exception):
    """Ends a check with the verdict `unknown`; the message is the reason."""

class Tensor:
    name: str
    type: str
    shape: list[int]
    strides: list[int]
    by_value: bool
    line: int
    values: list[float]

class Launch:
    source: Path
    function: str
    kernel: str
    arch: str
    defines: dict[str, int]
    flags: list[str]
    grid: list[int]
    block: list[int]
    line: int
    args: list[tuple[int, int] | int | float | None]
    """A pair is a position in `Spec.tensors` and an element of that tensor."""

class Spec:
    shape: dict[str, int]
    tensors: list[Tensor]
    reference: list[Launch]
    candidate: list[Launch]
    """These give copies, so a change must be assigned back."""
    def set_type(self, tensor: int, type: str, /) -> None: ...
    def set_offset(self, tensor: int, elements: int, /) -> None: ...

class Backend(enum.Enum):
    auto = 0
    cpu = 1
    cuda = 2

class Options:
    backend: Backend
    threads: int
    timeout: float | None
    max_memory: int | None
    max_steps: int
    strict: bool
    seed: int
    cache: Path
    templates: bool
    where_defined: bool
    reals_only: bool
    explain: Path | None
    blame: bool
    survey: list[int]
    assume_converged_warps: bool

class BoundOptions:
    inputs: int
    exact_reference: bool
    def tolerate(self, atol: float, rtol: float, /) -> None: ...

class Sizes:
    blocks: set[int]
    vectors: set[int]
    tiles: set[int]
    limits: set[int]
    guards: set[int]

@type_check_only
class Result:
    assumptions: list[str]
    warnings: list[str]
    def json(self, spec: Spec, /) -> str: ...
    def text(self, spec: Spec, /) -> str: ...
    def witness(self, spec: Spec, /) -> dict[str, tuple[float, dict[int, float]]] | None:
        """For each symbolic tensor: the value of most of its elements, and the others by flat index."""

    def save_witness(self, spec: Spec, file: Path, /) -> bool: ...

class Report(Result):
    sizes: Sizes
    @staticmethod
    def unknown(reason: str, /) -> Report: ...

class Bounds(Result): ...

def remembered(cache: Path, key: str, make: Callable[[], bytes], /) -> bytes: ...
def load_spec(file: Path, overrides: Mapping[str, int], /) -> Spec: ...
def parse_spec(text: str, file: Path, overrides: Mapping[str, int], /) -> Spec: ...
def parse_size(text: str, /) -> int | None: ...
def time_limit_reached(seconds: float, /) -> str: ...
def has_started_cuda() -> bool: ...
def temporary_folder() -> Path:
    """By the process's own TMPDIR, which `os.environ` may not know."""

class DeferredSignals:
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

_OnProgress: TypeAlias = Callable[[str, int, int], object]

# Each of these runs apart. `seconds` is how much of the timeout has been used.
def load_spec_apart(
    file: Path, overrides: Mapping[str, int], options: Options, on_progress: _OnProgress, /
) -> Spec: ...
def check(program: Path, spec: Spec, options: Options, seconds: float, on_progress: _OnProgress, /) -> Report: ...
def bound(
    program: Path, spec: Spec, wanted: BoundOptions, options: Options, seconds: float, on_progress: _OnProgress, /
) -> Bounds: ...
def run_apart(
    work: Callable[[Callable[[str], None]], bytes], options: Options, seconds: float, on_progress: _OnProgress, /
) -> bytes:
    """`work` gets a function that passes a stage on to `on_progress`."""
