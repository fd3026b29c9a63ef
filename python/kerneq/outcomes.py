"""What a call returned or raised, in a form that a forked process can pickle for its parent."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


def _classes(root: type[BaseException]) -> Iterator[type[BaseException]]:
    yield root
    for child in root.__subclasses__():
        yield from _classes(child)


def _name_of(kind: type) -> tuple[int, str]:
    """A fork keeps addresses, so this also names a class that was defined inside a function."""
    return id(kind), kind.__qualname__


def _pickled(value: object) -> bytes | None:
    try:
        return pickle.dumps(value)
    except Exception:
        return None


def _unpickled(state: bytes | None, default: Any) -> Any:
    try:
        return default if state is None else pickle.loads(state)
    except Exception:
        return default


class _Raised:
    """An exception, with its traceback and its cause. What cannot be pickled of it is left out."""

    def __init__(self, error: BaseException, depth: int = 0) -> None:
        from tblib import Traceback  # type: ignore[import-untyped]

        self._kinds = [_name_of(kind) for kind in type(error).__mro__]
        self._whole, self._args, self._text = _pickled(error), _pickled(error.args), str(error)
        self._attributes = {name: _pickled(value) for name, value in vars(error).items()}
        self._traceback = error.__traceback__ and Traceback(error.__traceback__).as_dict()
        cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        self._cause = _Raised(cause, depth + 1) if cause is not None and depth < 16 else None

    def restored(self) -> BaseException:
        from tblib import Traceback

        error: BaseException = _unpickled(self._whole, None)
        if error is None or error.args != _unpickled(self._args, ()):
            error = self._rebuilt()
        error.__cause__ = None if self._cause is None else self._cause.restored()
        return error.with_traceback(self._traceback and Traceback.from_dict(self._traceback).as_traceback())

    def _rebuilt(self) -> BaseException:
        """Without its constructor. A class that only the child has gives way to its nearest base."""
        known = {_name_of(kind): kind for kind in _classes(BaseException)}
        kind = next(known[name] for name in self._kinds if name in known)
        is_own = _name_of(kind) == self._kinds[0]
        args = _unpickled(self._args, (self._text,)) if is_own else (f"{self._kinds[0][1]}: {self._text}",)
        error = kind.__new__(kind, *args)
        error.args = args
        vars(error).update({name: _unpickled(state, None) for name, state in self._attributes.items()})
        return error


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    value: Result | _Raised

    @staticmethod
    def of(work: Callable[[], Result]) -> "Outcome[Result]":
        try:
            return Outcome(work())
        except BaseException as error:
            return Outcome.raising(error)

    @staticmethod
    def raising(error: BaseException) -> "Outcome[Any]":
        return Outcome(_Raised(error))

    def again(self) -> Result:
        """Returns or raises as the call did."""
        if isinstance(self.value, _Raised):
            raise self.value.restored()
        return self.value
