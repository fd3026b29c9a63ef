"""A command line that the program has parsed. `host/cli/subcommands.cpp` declares all that it can hold."""

import json
import os
from typing import Any
from urllib.parse import unquote_to_bytes

Request = dict[str, Any]
"""The `command`, and each option that was given, as `save_witness` for `--save-witness`.

Those that a function of the package takes as they are stand under `keywords`, and Slurm's under `cluster`.
"""


def read_request(text: str) -> Request:
    request: Request = _decoded(json.loads(text))
    return request


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decoded(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_decoded(entry) for entry in value]
    return os.fsdecode(unquote_to_bytes(value)) if isinstance(value, str) else value
