"""The releases that kerneq is tested with, and what it says when another has changed."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn
from unittest.mock import patch

from ..errors import InputError, Undecided

Fail = Callable[[str], NoReturn]


def refuse(message: str) -> NoReturn:
    raise InputError(message) from None


def doubt(message: str) -> NoReturn:
    raise Undecided(message) from None


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    oldest: str
    newest: str
    """The minor releases between which kerneq is tested."""

    @property
    def version(self) -> str:
        return str(sys.modules[self.module].__version__)

    @property
    def _tested(self) -> str:
        return f"kerneq is tested with {self.name} {self.oldest} to {self.newest}"

    def demand_recent(self) -> None:
        if _release(self.version) < _release(self.oldest) and not os.environ.get("KERNEQ_ANY_VERSION"):
            refuse(f"{self._tested}, and {self.version} is older; upgrade it, or set KERNEQ_ANY_VERSION=1 to try it")

    def warnings(self) -> list[str]:
        is_tested = _release(self.oldest) <= _release(self.version) <= _release(self.newest)
        return [] if is_tested else [f"{self._tested}, and not with {self.version}"]

    def changed(self, interface: str, how: object) -> str:
        return (
            f"{self.name} {self.version} has changed {interface}, a private interface that kerneq needs ({how}); "
            f"{self._tested}, so install one of those, or a newer kerneq"
        )

    @contextmanager
    def relying_on(self, interface: str, fail: Fail = refuse) -> Iterator[None]:
        """For code that calls nothing of the user's, so that any error is the interface's."""
        try:
            yield
        except (InputError, Undecided, MemoryError):
            raise
        except Exception as error:
            fail(self.changed(interface, error))


PYTORCH = Library("PyTorch", "torch", "2.11", "2.16")
TRITON = Library("Triton", "triton", "3.6", "3.9")


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def is_ours(value: object) -> bool:
    """Of a function, or of an instance of a class."""
    return str(getattr(value, "__module__", "")).partition(".")[0] == "kerneq"


class Patches:
    """They last until `undo` is closed."""

    def __init__(self, undo: ExitStack) -> None:
        self.undo = undo

    def replace(self, owner: Any, name: str, value: Any) -> None:
        self.undo.enter_context(patch.object(owner, name, value))

    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """The wrapper gets the function that it replaces, and then the arguments."""
        plain = getattr(owner, name)
        self.replace(owner, name, lambda *args, **kwargs: wrapper(plain, *args, **kwargs))
