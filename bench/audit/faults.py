"""Small faults in the source of a Triton kernel, and how one is put in the kernel's place."""

import ast
import copy
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from triton.runtime import JITFunction

from .libraries import BUILD

_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult, ast.BitAnd: ast.BitOr}
_COMPARISONS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.Lt, ast.GtE: ast.Gt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
_FUNCTIONS = {"exp": "exp2", "log": "log2", "sum": "max", "maximum": "minimum", "rsqrt": "sqrt", "sqrt": "rsqrt"}


def _changed(node: Any, **fields: Any) -> Any:
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def _spoilt(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in _OPERATORS:
            yield _changed(node, op=_OPERATORS[type(op)]())
            if isinstance(node, ast.BinOp):
                yield node.left
            else:
                yield ast.Assign([node.target], node.value, lineno=node.lineno)
        case ast.Compare(ops=[op]) if type(op) in _COMPARISONS:
            yield _changed(node, ops=[_COMPARISONS[type(op)]()])
        case ast.Constant(value=float(value)):
            yield ast.Constant(value * 1.002 if value else 0.002)
        case ast.Call(func=ast.Attribute(attr=name) as function) if name in _FUNCTIONS:
            yield _changed(node, func=_changed(function, attr=_FUNCTIONS[name]))
        case ast.Call(func=ast.Attribute(attr="load"), args=[address, *rest]):
            yield _changed(node, args=[ast.BinOp(address, ast.Add(), ast.Constant(1)), *rest])


@dataclass(frozen=True)
class Fault:
    module: str
    kernel: str
    number: int
    """Its place among the kernel's faults."""

    @staticmethod
    def all_of(kernel: JITFunction) -> list["Fault"]:
        """None if its module does not have the kernel by its name."""
        module, name = kernel.fn.__module__, kernel.fn.__name__
        count = len(_edits(kernel)) if _found(module, name) is kernel else 0
        return [Fault(module, name, number) for number in range(count)]

    def _edit(self) -> tuple[Any, Any]:
        return _edits(_found(self.module, self.kernel))[self.number]

    def describe(self) -> str:
        return "{}: {} → {}".format(self.kernel, *map(ast.unparse, self._edit()))

    @contextmanager
    def planted(self) -> Iterator[None]:
        """The kernel stays the same object, since its decorators and its callers hold it."""
        kernel, (old, new) = _found(self.module, self.kernel), self._edit()
        lines = kernel.src.encode().splitlines(keepends=True)
        start = sum(map(len, lines[: old.lineno - 1])) + old.col_offset
        end = sum(map(len, lines[: old.end_lineno - 1])) + old.end_col_offset
        text = f"({ast.unparse(new)})" if isinstance(new, ast.expr) else ast.unparse(new)
        source = kernel.src.encode()[:start] + text.encode() + kernel.src.encode()[end:]
        file = BUILD / "faults" / f"{self.kernel}-{hashlib.sha256(source).hexdigest()[:12]}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(source)
        made: dict[str, Any] = {}
        exec(compile(source, file, "exec"), kernel.fn.__globals__, made)
        faulty = type(kernel)(made[self.kernel], do_not_specialize=kernel.do_not_specialize)
        with patch.dict(vars(kernel), vars(faulty), device_caches=defaultdict(kernel.create_binder)):
            yield


def _found(module: str, name: str) -> Any:
    kernel = getattr(sys.modules.get(module), name, None)
    while kernel is not None and not isinstance(kernel, JITFunction):
        kernel = getattr(kernel, "fn", None)
    return kernel


def _edits(kernel: JITFunction) -> list[tuple[Any, Any]]:
    function: Any = ast.parse(kernel.src).body[0]
    return [(node, new) for statement in function.body for node in ast.walk(statement) for new in _spoilt(node)]
