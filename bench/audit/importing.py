"""Imports a library's Triton kernels without its compiled extensions, and without the rest of a serving stack."""

import importlib.util
import sys
from unittest.mock import MagicMock


def skip_init(*packages: str) -> None:
    """Their modules can be imported, and their `__init__.py` is not run. A parent comes before its children."""
    for name in packages:
        spec = importlib.util.find_spec(name)
        if spec is None:
            raise ModuleNotFoundError(name)
        sys.modules[name] = importlib.util.module_from_spec(spec)


def stub(*modules: str, **attributes: object) -> None:
    """Any other attribute of theirs is a mock."""
    for name in modules:
        sys.modules[name] = MagicMock(__name__=name, __path__=[], __spec__=None, **attributes)
