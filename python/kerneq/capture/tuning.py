"""Chooses the configurations of autotuned kernels, where Triton would time them.

A first call runs every configuration many times before the one that it picks. Here it has one timing run, with the
configuration before in a cycle through all of them. A launch that cannot be repeated shows after one run. And unless
all configurations write the same cells, one in the cycle leaves cells that the next does not overwrite.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..errors import InputError, Line


class Unlaunchable(Exception):
    """A configuration that an autotuner would pass over, such as one with too much shared memory."""

    @classmethod
    def because(cls, error: Exception) -> "Unlaunchable":
        return cls(str(error).strip().partition(". ")[0].splitlines()[-1])


@dataclass(eq=False)
class Site:
    """The launches for which one autotuner makes one choice."""

    kernel: str
    line: Line
    configurations: Sequence[Any]
    chosen: int = 0
    skipped: dict[int, str] = field(default_factory=dict)
    has_timing_runs: ClassVar[bool] = True
    """Whether a first call runs other configurations on the caller's tensors."""

    def describe(self, position: int) -> str:
        return f"{self.kernel} with {describe(self.configurations[position])} (launched at {self.line})"


@dataclass(eq=False)
class Rounds(Site):
    """All the choices that Inductor would make by timing. In round n, each takes its n-th candidate, in a cycle."""

    taken: dict[int, dict[str, None]] = field(default_factory=dict)
    has_timing_runs = False

    def choose(self, position: int, subject: str, candidates: Sequence[str]) -> int:
        self.configurations = range(max(len(self.configurations), len(candidates)))
        chosen = position % len(candidates)
        self.taken.setdefault(position, {})[f"{subject} with {candidates[chosen]}"] = None
        return chosen

    def describe(self, position: int) -> str:
        return f"{'; '.join(self.taken.get(position, [self.kernel]))} (called at {self.line})"


def describe(configuration: Any) -> str:
    settings = {name: value for name, value in configuration.all_kwargs().items() if (name, value) != ("num_ctas", 1)}
    return ", ".join(f"{name}={value}" for name, value in settings.items())


class Tuning:
    """The sites of one side. Each takes its first configuration that can be launched, but for the one being varied."""

    def __init__(self) -> None:
        self.sites: dict[Hashable, Site] = {}
        self.varied: tuple[Site, int] | None = None
        self.timed: Mapping[Site, int] = {}
        """The sites that are in their first call, each with the configuration of its timing run."""

    def variations(self) -> list[tuple[Site, int]]:
        """In an order that reaches every site early."""
        sites = self.sites.values()
        pairs = [(site, i) for site in sites for i in range(site.chosen + 1, len(site.configurations))]
        return sorted(pairs, key=lambda pair: pair[1] - pair[0].chosen)

    def position(self, site: Site) -> int:
        return self.varied[1] if self.varied is not None and self.varied[0] is site else site.chosen

    def launch(self, site: Site, attempt: Callable[[Any], Any]) -> Any:
        """`attempt` launches with one configuration, or raises `Unlaunchable`."""
        while True:
            position = self.position(site)
            try:
                return attempt(site.configurations[position])
            except Unlaunchable as cause:
                if self.varied is not None or self.timed:
                    raise
                if position + 1 == len(site.configurations):
                    raise InputError(f"{site.line}: no configuration of {site.kernel} can run: {cause}") from None
                site.skipped[position] = str(cause)
                site.chosen += 1


TUNING: ContextVar[Tuning] = ContextVar("tuning")
_OVERRIDES: ContextVar[tuple[Mapping[str, Any], Counter[str]] | None] = ContextVar("overrides", default=None)


@contextmanager
def overriding(settings: Mapping[str, Any]) -> Iterator[None]:
    uses: Counter[str] = Counter()
    token = _OVERRIDES.set((settings, uses))
    try:
        yield
    finally:
        _OVERRIDES.reset(token)
    for name in settings.keys() - uses.keys():
        raise InputError(f"configured() sets {name}, which is no option or constexpr of a kernel that was launched")


def overrides(accepted: Callable[[str], bool]) -> dict[str, Any]:
    """What `overriding` asks of a kernel that takes these names."""
    settings, uses = _OVERRIDES.get() or ({}, Counter())
    taken = {name: value for name, value in settings.items() if accepted(name)}
    uses.update(taken.keys())
    return taken
