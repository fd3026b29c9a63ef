"""The C++ library. `include/kerneq` says what each of these means."""

import enum
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import type_check_only

version: str

class InputError(ValueError): ...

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
    file: Path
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

class ProgressLine:
    """If standard error is a terminal, shows the seconds that have passed and a status, until it is closed."""

    def show(self, status: str, /) -> None: ...
    def close(self) -> None: ...

def sarif(reports: Sequence[tuple[str, str]], origin: Path, line: int, /) -> str: ...
def save_sarif(log: str, file: Path, /) -> None: ...
def remembered(cache: Path, key: str, make: Callable[[], bytes], /) -> bytes: ...
def load_spec(file: Path, overrides: Mapping[str, int], /) -> Spec: ...
def parse_spec(text: str, file: Path, overrides: Mapping[str, int], /) -> Spec: ...
def check(spec: Spec, options: Options, on_progress: Callable[[str, int, int], object], /) -> Report: ...
def bound(
    spec: Spec, wanted: BoundOptions, options: Options, on_progress: Callable[[str, int, int], object], /
) -> Bounds: ...
