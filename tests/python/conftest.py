import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "triton"
sys.path.insert(0, str(EXAMPLES))

Run = Callable[..., subprocess.CompletedProcess[str]]


@pytest.fixture
def command() -> Run:
    """Runs the kerneq program, which hands over to this Python."""

    def run(*arguments: object) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"KERNEQ_PYTHON": sys.executable}
        words = [os.environ["KERNEQ"], *map(str, arguments)]
        return subprocess.run(words, env=environment, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def interpreted() -> Run:
    """Runs Python with Triton's interpreter in place of a GPU."""

    def run(*arguments: object) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"TRITON_INTERPRET": "1"}
        words = [sys.executable, *map(str, arguments)]
        return subprocess.run(words, env=environment, capture_output=True, text=True, check=False)

    return run
