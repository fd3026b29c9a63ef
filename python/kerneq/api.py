"""The functions that tests call."""

import copy
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from . import _native
from .across import compare_variants, cuda_variants, triton_variants
from .errors import InputError, Undecided, require_torch, user_line
from .holding import held
from .options import Options, Session, bound_options
from .report import Report, unchecked

if TYPE_CHECKING:
    from .functions import Functions

Function = Callable[..., Any]


def check(
    reference: Function | None,
    candidate: Function,
    *args: Any,
    backward: bool = False,
    may_overwrite: Any = (),
    device: str | None = None,
    require_launch: bool = True,
    **options: Unpack[Options],
) -> Report:
    """Whether two functions are safe and give the same results for all inputs that `args` describe.

    A side is a function or a module, made of PyTorch operations and launches. With no reference, the candidate's safety
    alone is checked. An argument is a `kerneq.tensor`, an example tensor, or any other value, which is passed on.

    `backward` also compares the gradients. `may_overwrite` lists the inputs that a side may consume, as themselves, by
    name or by position. `device` is a GPU such as "H100". A candidate that launches no kernel is an error, unless
    `require_launch` is false. An exception that a side raises comes out of here.
    """
    return _run(reference, candidate, args, backward, may_overwrite, device, require_launch, Session(options))


def bound(
    reference: Function | None,
    candidate: Function,
    *args: Any,
    atol: float | None = None,
    rtol: float | None = None,
    inputs: int | None = None,
    backward: bool = False,
    may_overwrite: Any = (),
    device: str | None = None,
    require_launch: bool = True,
    **options: Unpack[Options],
) -> Report:
    """Bounds each side's rounding error, for inputs within their `min` and `max`; see `Report.outputs`.

    With `atol` or `rtol`, it proves that the machine's two results are that close, or finds where they are not.
    `inputs` is how many the search tries. The rest is as for `check`.
    """
    session = Session(options, bound_options(atol, rtol, inputs, exact_reference=False))
    return _run(reference, candidate, args, backward, may_overwrite, device, require_launch, session)


def check_across(
    function: Function,
    *args: Any,
    backward: bool = False,
    may_overwrite: Any = (),
    device: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """Compares a Triton wrapper with itself under other `num_warps`, `num_stages` and architectures."""
    require_torch()
    from .capture.machine import chosen_device

    session, own = Session(options), chosen_device(device)

    def compare(settings: Mapping[str, Any], arch: str | None) -> Report:
        variant = settings, chosen_device(arch) if arch else own
        return _run(function, function, args, backward, may_overwrite, device, True, session, variant)

    return held(session, lambda: compare_variants(triton_variants(compare, f"sm_{own.capability}"), str(user_line())))


def _run(
    reference: Function | None,
    candidate: Function,
    args: Sequence[Any],
    backward: bool,
    may_overwrite: Any,
    device: str | None,
    require_launch: bool,
    session: Session,
    variant: Any = None,
) -> Report:
    require_torch()
    from .functions import Functions
    from .replay import replay_test

    sides = {"candidate": candidate} if reference is None else {"reference": reference, "candidate": candidate}
    for side, function in sides.items():
        if not callable(function):
            raise TypeError(f"the {side} must be a function or a module, and not {function!r}; see also check_file")
    marks: Collection[Any] = may_overwrite if isinstance(may_overwrite, list | tuple | set) else [may_overwrite]

    def work() -> Report:
        functions = Functions(sides, args, backward, user_line())
        report = check_functions(functions, marks, device, require_launch, session, variant)
        report._replay = functools.partial(replay_test, functions)
        return report

    return held(session, work)


def check_functions(
    functions: "Functions",
    may_overwrite: Collection[Any],
    device: str | None,
    require_launch: bool,
    session: Session,
    variant: Any = None,
) -> Report:
    from .capture.machine import chosen_device
    from .checking import Checker, Problem

    problem = Problem(
        functions.interface, functions.bodies(), chosen_device(device), functions.line, require_launch, variant=variant
    )
    try:
        functions.declare(may_overwrite)
    except Undecided as reason:
        return unchecked("unknown", f"{functions.line}: {reason}", functions.interface.assumptions)
    return Checker(problem, session).run()


def assert_equivalent(
    reference: Function,
    candidate: Function,
    *args: Any,
    allow_unknown: bool = False,
    backward: bool = False,
    may_overwrite: Any = (),
    device: str | None = None,
    require_launch: bool = True,
    **options: Unpack[Options],
) -> Report:
    """As `check`, but raises an `AssertionError` that starts with the verdict, and has the report as its `report`."""
    __tracebackhide__ = True
    if not callable(reference):
        raise TypeError(f"the reference must be a function or a module, and not {reference!r}")
    report = check(
        reference,
        candidate,
        *args,
        backward=backward,
        may_overwrite=may_overwrite,
        device=device,
        require_launch=require_launch,
        **options,
    )
    if report or (allow_unknown and report.verdict == "unknown"):
        return report
    raise NotEquivalent(report)


class NotEquivalent(AssertionError):
    def __init__(self, report: Report) -> None:
        replay = "\nThis error's report.replay_test() gives a test that shows it on a GPU." * (report.exit_code == 1)
        super().__init__(report.text + replay)
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return AssertionError, self.args


def check_file(
    file: str | os.PathLike[str],
    shape: Mapping[str, int] | None = None,
    *,
    across: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Runs a check file; `shape` overrides its `[shape]`. PyTorch is needed only if a side is in Python.

    With `across`, the candidate is compared with itself as other compiler settings build it.
    """
    return _load_and_run(Path(file), shape or {}, Session(options), _run_across if across else run_file)


def _load_and_run(
    file: Path, shape: Mapping[str, int], session: Session, run: Callable[[Path, _native.Spec, Session], Report]
) -> Report:
    try:
        return run(file, session.load(file, shape), session)
    except Undecided as reason:
        return unchecked("unknown", str(reason))
    finally:
        session.show("")


def _run_across(file: Path, spec: _native.Spec, session: Session) -> Report:
    if not has_python(spec.candidate):
        return compare_variants(cuda_variants(lambda: copy.copy(spec), session), str(file))
    require_torch()
    from .python_sides import variants_of_python

    return held(session, lambda: compare_variants(variants_of_python(file, spec, session), str(file)))


def bound_file(
    file: str | os.PathLike[str],
    shape: Mapping[str, int] | None = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    inputs: int | None = None,
    exact_reference: bool = False,
    **options: Unpack[Options],
) -> Report:
    """As `bound`, for a check file."""
    session = Session(options, bound_options(atol, rtol, inputs, exact_reference))
    return _load_and_run(Path(file), shape or {}, session, run_file)


def has_python(launches: Iterable[_native.Launch]) -> bool:
    return any(launch.source.suffix.lower() == ".py" for launch in launches)


def run_file(file: Path, spec: _native.Spec, session: Session, arch: str | None = None) -> Report:
    """Where a side is in Python, `arch` replaces that of every table."""
    if has_python([*spec.reference, *spec.candidate]):
        require_torch()
        from .python_sides import check_with_python

        return held(session, lambda: check_with_python(file, spec, session, arch=arch))
    try:
        return Report(session.check(spec), spec)
    except Undecided as reason:
        return unchecked("unknown", str(reason))
    finally:
        session.show("")


def configured(function: Function, **settings: Any) -> Function:
    """The function with other options or constexprs in its Triton launches, such as `num_warps=8` or `BLOCK=64`."""
    from .capture.tuning import overriding

    if not settings:
        raise InputError("configured() needs a setting, such as num_warps=8")

    @functools.wraps(function, updated=())
    def with_settings(*args: Any, **kwargs: Any) -> Any:
        with overriding(settings):
            return function(*args, **kwargs)

    with_settings.kerneq_settings = settings  # type: ignore[attr-defined]
    return with_settings


@contextmanager
def device(name: str) -> Iterator[None]:
    """Within this, PyTorch and Triton describe that GPU, and checks are for it.

    Import under it a library that looks at the GPU when it is imported, as fla and FlagGems do.
    """
    require_torch()
    from .capture.devices import device_named
    from .capture.machine import seeing

    with seeing(device_named(name)):
        yield
