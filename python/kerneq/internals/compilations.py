"""Carries news of Triton's compilations from a check's fork to the listener that the user has set in the caller."""

import sys
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, TypeVar

Result = TypeVar("Result")

News = dict[str, Any]
"""The keywords of one call of `triton.knobs.compilation.listener`."""


def _knobs() -> Any:
    return getattr(sys.modules.get("triton.knobs"), "compilation", SimpleNamespace(listener=None))


def with_news(work: Callable[[], Result]) -> tuple[Result, list[News]]:
    """For the fork. The kernel's source cannot leave it, so only its name does."""
    news: list[News] = []
    if _knobs().listener is not None:
        _knobs().listener = lambda *, src, **rest: news.append({"src": SimpleNamespace(name=src.name), **rest})
    return work(), news


def announce(news: Iterable[News]) -> None:
    for each in news:
        _knobs().listener(**each)
