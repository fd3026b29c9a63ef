"""A report's data in a few words, as sweeps and pages show it."""

from collections.abc import Mapping
from typing import Any

FAILURES = ("inequivalent", "unstable", "unsafe")


def key_of(point: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(point.items()))


def headline(result: Mapping[str, Any]) -> str:
    cell = result.get("witness", {})
    if cell.keys() >= {"tensor", "index", "reference", "candidate"}:
        name = f"{cell['tensor']}[{', '.join(map(str, cell['index']))}]"
        values = f"{name} is {cell['reference']} in the reference and {cell['candidate']} in the candidate"
        return f"on the machine {values}: {result['message']}" if result["verdict"] == "unstable" else values
    if bound := result.get("difference_bound"):
        return f"the sides differ by at most {bound:.2g} of the reference, which is under half an ulp of f32"
    return str(result.get("message") or result.get("reason") or "")
