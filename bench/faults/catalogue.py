"""Reads faults.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from .pairs import Pair
from .planting import Edit

BYPASS = Edit("certify/certifier.cpp", "std::vector<std::string>& steps) { @ if", "return Equivalent();")


@dataclass(frozen=True)
class Fault:
    stage: str
    name: str
    edit: Edit
    pair: Pair


FAULTS = [
    Fault(stage, name, Edit(keys.pop("file"), keys.pop("anchor"), keys.pop("wrong")), Pair(**keys))
    for stage, faults in tomllib.loads(Path(__file__).with_name("faults.toml").read_text()).items()
    for name, keys in faults.items()
]
