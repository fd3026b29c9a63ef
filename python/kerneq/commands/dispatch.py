"""Carries out a request, and turns what goes wrong into a message and an exit code."""

import signal
import sys
import traceback
from collections.abc import Callable

from ..errors import InputError, line_of_error
from . import checks, init, solutions, sweeps
from .request import Request, read_request

EXIT_BAD_INPUT = 2

_COMMANDS: dict[str, Callable[[Request], int]] = {
    "check": checks.check,
    "bound": checks.bound,
    "run": checks.run,
    "kernelbench": solutions.kernelbench,
    "init": init.init,
    "sweep": sweeps.start,
    "sweep status": sweeps.status,
    "sweep resume": sweeps.resume,
    "sweep cancel": sweeps.stop,
    "sweep report": sweeps.report,
    "sweep task": sweeps.task,
}


def run(text: str) -> int:
    request = read_request(text)
    try:
        return _COMMANDS[request["command"]](request)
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
