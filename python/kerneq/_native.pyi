"""The C++ library. `include/kerneq` says what each of these means."""

import enum
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, type_check_only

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
    file: Path
    shape: dict[str, int]
    tensors: list[Tensor]
    reference: list[Launch]
    candidate: list[Launch]
    """These give copies, so a change must be assigned back."""
    def set_type(self, tensor: int, type: str, /) -> None: ...
    def set_offset(self, tensor: int, elements: int, /) -> None: ...
    def use_listings(self, by_source: dict[str, Any], /) -> None: ...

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

class Expression:
    """A name is looked up in `values`, and then by `other`. Whatever is wrong with it raises `BadExpression`."""

    def __init__(self, text: str, names: list[str], /) -> None: ...
    def integer(self, values: dict[str, Any], other: Callable[[dict[str, Any], str], int | str], /) -> int: ...
    def holds(self, values: dict[str, Any], other: Callable[[dict[str, Any], str], int | str], /) -> bool: ...

class BadExpression(ValueError): ...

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
def parse_size(text: str, /) -> int | None: ...
def time_limit_reached(seconds: float, /) -> str: ...
def is_held(options: Options, seconds: float, /) -> bool: ...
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

class Application:
    def __init__(
        self,
        sources: list[Path],
        arguments: list[str],
        against: list[str] | None,
        arch: str,
        device: str,
        flags: list[str],
        save: str,
    ) -> None: ...

def run(application: Application, options: Options, on_progress: _OnProgress, /) -> tuple[Report, Spec]: ...
def run_apart(
    work: Callable[[Callable[[str], None]], bytes], options: Options, seconds: float, on_progress: _OnProgress, /
) -> bytes:
    """`work` gets a function that passes a stage on to `on_progress`."""

# For `kerneq.inline`; host/capture says what these mean.

LEGACY_STREAM: int

class Location:
    def __init__(self, file: Path, line: int, /) -> None: ...

class ExtensionSources:
    cuda: str
    cpp: str
    cuda_flags: list[str]
    cpp_flags: list[str]
    framework: Path
    libraries: list[Path]
    arch: str
    where: Location

class Verb(enum.Enum):
    addresses = ...
    contents = ...
    managed = ...
    library = ...
    kernel = ...
    allocate = ...
    allocate_on_stream = ...
    host_data = ...
    variable = ...
    free = ...
    free_on_stream = ...
    launch = ...
    set = ...
    copy = ...
    confirm = ...
    asked_about_device = ...
    needs_registers = ...
    needs_tensor = ...
    refused = ...
    gave_up = ...
    returned = ...
    product = ...
    assumed = ...

class Record:
    verb: Verb
    numbers: list[int]
    text: bytes

class Transfer:
    ptx: str
    kernel: str
    grid: list[int]
    block: list[int]
    words: list[int]

class Work:
    def precedes(self, later: Work, /) -> bool: ...

class Order:
    def take(self, record: Record, /) -> bool: ...
    def enqueue(self, stream: int, /) -> Work: ...
    def join_device(self) -> None: ...
    def is_finished(self, work: Work, /) -> bool: ...
    def is_awaited(self, work: Work, /) -> bool: ...

def build_extension(sources: ExtensionSources, options: Options, /) -> tuple[bytes, bytes, bytes]:
    """The PTX, the shared library, and the job that describes the kernels."""

def kernels_with_registers(sources: ExtensionSources, ptx: str, position: int, options: Options, /) -> bytes: ...
def records_in(data: bytes, /) -> list[Record]: ...
def serialized(verb: Verb, numbers: list[int], text: bytes, /) -> bytes: ...
def transfer_kernel(request: Record, element_bytes: int, where: Location, /) -> Transfer: ...
def device_properties(capability: int, /) -> dict[str, Any]: ...
