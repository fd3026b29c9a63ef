"""Checks `ModelNew` against `Model`, in KernelBench's format."""

from .folders import check_solutions
from .single import check_solution

__all__ = ["check_solution", "check_solutions"]
