"""Runs a file of the user's as a module."""

import ast
import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from .errors import InputError, Line


def parse(file: Path, named_at: Line | None = None) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), str(file.absolute()))
    except OSError as error:
        raise InputError(f"{f'{named_at}: ' if named_at else ''}{file} cannot be read: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file}:{getattr(error, 'lineno', None) or 1}: {getattr(error, 'msg', error)}") from None


def load_module(file: Path, named_at: Line | None = None, overrides: Mapping[str, object] | None = None) -> ModuleType:
    """Each override takes the place of what the file assigns to that global, so those computed from it follow."""
    tree, path = parse(file, named_at), file.absolute()
    body = []
    for statement in tree.body:
        body.append(statement)
        for name in assigned(statement) & (overrides or {}).keys():
            override = ast.parse(f"{name} = {(overrides or {})[name]!r}").body[0]
            body.append(ast.increment_lineno(override, statement.lineno - 1))
    # Triton finds a kernel's source through its module.
    module = ModuleType(f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(ast.Module(body, []), path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module


def assigned(statement: ast.stmt) -> set[str]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return set()
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
