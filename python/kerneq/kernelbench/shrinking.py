"""Makes a problem small by halving its globals, for as long as its model still runs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from ..internals import tree_leaves
from ..loading import assigned, parse
from .problem import Problem, build, exported

_LEAST = 8
"""Smaller numbers are more often a stride, a window or a count of groups than a size."""


def _sizes(file: Path, overrides: Mapping[str, Any]) -> tuple[Problem, list[int]]:
    with torch.device("meta"):
        problem = Problem(file, overrides)
        model, inputs = build(exported(problem.module, "Model"), problem.module), problem.examples()[0]
        tensors = tree_leaves([inputs, list(model.parameters()), model(*inputs)])
    return problem, [each.numel() for each in tensors if isinstance(each, torch.Tensor)]


def _halved(value: Any, size: int) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_halved(each, size) for each in value)
    return (size + 1) // 2 if type(value) is int and value == size else value


def _proposals(values: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Largest first. Equal sizes go together, since a solution may count on their being equal."""
    sizes = {leaf for leaf in tree_leaves(list(values.values())) if type(leaf) is int and leaf > _LEAST}
    for size in sorted(sizes, reverse=True):
        yield {name: _halved(value, size) for name, value in values.items() if _halved(value, size) != value}


def shrunk(file: Path, overrides: Mapping[str, Any], most_elements: int) -> dict[str, Any]:
    """The overrides, with those added that bring every input, parameter and result down to that size, if any do."""
    changes = dict(overrides)
    names = sorted({name for statement in parse(file).body for name in assigned(statement)} - changes.keys())
    problem, sizes = _sizes(file, changes)
    while max(sizes, default=0) > most_elements:
        values = {name: value for name in names if type(value := getattr(problem.module, name)) in (int, tuple, list)}
        for proposal in _proposals(values):
            try:
                smaller, new_sizes = _sizes(file, changes | proposal)
            except Exception:
                continue
            if 0 not in new_sizes and sum(new_sizes) < sum(sizes):
                changes, problem, sizes = changes | proposal, smaller, new_sizes
                break
        else:
            break
    return changes
