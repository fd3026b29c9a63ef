"""Writes Python that brings a live object back in another process."""

import ast
import base64
import inspect
import pickle
import sys
import textwrap
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from .internals import compiled_from

_MOST_PICKLED_BYTES = 1 << 20


def literal(value: Any) -> str | None:
    if isinstance(value, float) and value - value != 0:
        return f'float("{value}")'
    if isinstance(value, torch.dtype):
        return str(value)
    try:
        return repr(value) if ast.literal_eval(repr(value)) == value else None
    except (ValueError, SyntaxError, RuntimeError):
        return None


def _names_in(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names_in(inner)),
    ]


def _definition(value: Any) -> Any:
    """The function under Triton's decorators."""
    while not isinstance(value, FunctionType | type) and hasattr(value, "fn"):
        value = value.fn
    return value


def _lambda_source(function: FunctionType) -> str:
    """Of several on one line, the innermost that holds all of its instructions."""
    lines, _ = inspect.findsource(function)
    spans = [(row, column) for row, _, column, end in function.__code__.co_positions() if row and end]

    def holds(body: ast.expr) -> bool:
        return all((body.lineno, body.col_offset) <= span <= (body.end_lineno, body.end_col_offset) for span in spans)

    found = [node for node in ast.walk(ast.parse("".join(lines))) if isinstance(node, ast.Lambda) and holds(node.body)]
    if not found:
        raise OSError("the source has changed")
    return ast.unparse(found[-1])


class Quoter:
    def __init__(self) -> None:
        self.folders: dict[str, None] = {}
        """That must be on `sys.path`."""
        self.statements: list[str] = []
        self._bound: set[str] = set()

    def bind(self, name: str, value: Any) -> None:
        """Adds statements after which `name` has the value."""
        if name in self._bound:
            return
        self._bound.add(name)
        if isinstance(value, ModuleType):
            self._note_folder(value)
            self.statements.append(f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else ""))
        elif (text := literal(value)) is not None:
            self.statements.append(f"{name} = {text}")
        elif inspect.ismethod(value) and not isinstance(value.__self__, type):
            self.bind(f"{name}_owner", value.__self__)
            self.statements.append(f"{name} = {name}_owner.{value.__name__}")
        elif isinstance(owner := getattr(value, "__self__", None), type):
            self.bind(owner.__name__, owner)
            self.statements.append(f"{name} = {owner.__name__}.{value.__name__}")
        elif not any(way(name, value) for way in (self._imported, self._compiled, self._pasted, self._pickled)):
            self.statements.append(f'raise NotImplementedError("define {name} here: it could not be written down")')

    def define(self, name: str, expression: str) -> None:
        self._bound.add(name)
        self.statements.append(f"{name} = {expression}")

    def _note_folder(self, module: ModuleType) -> None:
        file = getattr(module, "__file__", None)
        if file and not Path(file).is_relative_to(sys.prefix) and not Path(file).is_relative_to(sys.base_prefix):
            depth = module.__name__.count(".") + (Path(file).stem == "__init__")
            self.folders[str(Path(file).absolute().parents[depth])] = None

    def _imported(self, name: str, value: Any) -> bool:
        inner = _definition(value)
        module, own = sys.modules.get(getattr(inner, "__module__", "") or ""), getattr(inner, "__name__", "")
        if module is None or module.__name__ == "__main__" or getattr(module, own, None) is not value:
            return False
        self._note_folder(module)
        self.statements.append(f"from {module.__name__} import {own}" + (f" as {name}" if name != own else ""))
        return True

    def _compiled(self, name: str, value: Any) -> bool:
        if (found := compiled_from(value)) is None:
            return False
        for suffix, part in zip(("eager", "settings"), found, strict=True):
            self.bind(f"{name}_{suffix}", part)
        self.statements.append(f"{name} = torch.compile({name}_eager, **{name}_settings)")
        return True

    def _pasted(self, name: str, value: Any) -> bool:
        inner = _definition(value)
        if not isinstance(inner, FunctionType | type):
            return False
        try:
            is_lambda = inner.__name__ == "<lambda>" and isinstance(inner, FunctionType)
            source = f"{name} = {_lambda_source(inner)}" if is_lambda else textwrap.dedent(inspect.getsource(inner))  # type: ignore[arg-type]
        except (OSError, TypeError):
            return False
        scope = dict(getattr(inner, "__globals__", None) or vars(sys.modules[inner.__module__]))
        if isinstance(inner, FunctionType):
            scope |= inspect.getclosurevars(inner).nonlocals
        for used in _names_in(compile(source, "", "exec")):
            if used in scope and used != inner.__name__ and not used.startswith("__"):
                self.bind(used, scope[used])
        self.statements.append(f"\n{source.rstrip()}\n")
        if not is_lambda and name != inner.__name__:
            self.statements.append(f"{name} = {inner.__name__}")
        return True

    def _pickled(self, name: str, value: Any) -> bool:
        try:
            data = pickle.dumps(value)
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError):
            return False
        if len(data) > _MOST_PICKLED_BYTES or b"__main__" in data:
            return False
        for part in value.modules() if isinstance(value, torch.nn.Module) else [value]:
            self._note_folder(sys.modules[type(part).__module__])
        self.bind("base64", base64)
        self.bind("pickle", pickle)
        move = ".to(DEVICE)" * isinstance(value, torch.Tensor | torch.nn.Module)
        self.statements.append(f"{name} = pickle.loads(base64.b64decode({base64.b64encode(data)!r})){move}")
        return True
