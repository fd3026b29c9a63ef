"""The `kerneq` command of the Python package. What needs no Python is left to the program beside it."""

import argparse
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from .. import _native
from ..errors import InputError, line_of_error
from . import checks, init, sweeps
from .options import with_folder_to_explain

PROGRAM = Path(__file__).parents[1] / "bin" / "kerneq"
EXIT_BAD_INPUT = 2


def main() -> None:
    """The program comes back to `python -m kerneq` for the commands that do need Python."""
    os.execve(PROGRAM, ["kerneq", *sys.argv[1:]], {"KERNEQ_PYTHON": sys.executable, **os.environ})


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="kerneq", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"kerneq {_native.version}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for family in (checks, sweeps, init):
        family.add_commands(commands)
    request = parser.parse_args(sweeps.with_action_joined(with_folder_to_explain(arguments)))
    try:
        return int(request.command(request))
    except InputError as error:
        print(error, file=sys.stderr)
    except KeyboardInterrupt:
        print("kerneq: interrupted", file=sys.stderr)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except (Exception, SystemExit) as error:
        line = line_of_error(error)
        if line is None:
            traceback.print_exc()
        print(f"{line or 'kerneq'}: {type(error).__name__}: {error}", file=sys.stderr)
    return EXIT_BAD_INPUT
