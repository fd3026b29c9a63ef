"""The `kerneq` command of the Python package.

The program beside the package reads the command line. It comes back to `dispatch` with what needs Python.
"""

import os
import sys
from pathlib import Path

PROGRAM = Path(__file__).parents[1] / "bin" / "kerneq"


def main() -> None:
    os.execve(PROGRAM, ["kerneq", *sys.argv[1:]], {"KERNEQ_PYTHON": sys.executable, **os.environ})
