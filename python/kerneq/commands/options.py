"""The options that every command has."""

import argparse
import ast
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from ..errors import InputError
from ..options import QUERIES, Options

Request = argparse.Namespace


def size(text: str) -> int:
    found = re.fullmatch(r"([\d.e+]+)(?:([kmgt])(?:i?b)?|b)?", text.lower())
    if found is None:
        raise ValueError(text)
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))


def assignment(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except SyntaxError:
        raise ValueError(text) from None


def add_check_options(command: argparse.ArgumentParser, settable: str = "an integer of [shape]") -> None:
    def option(*names: str, **settings: Any) -> None:
        command.add_argument(*names, default=argparse.SUPPRESS, **settings)

    help = f"override {settable}; may be repeated"
    command.add_argument("--set", type=assignment, action="append", default=[], metavar="NAME=VALUE", help=help)
    option("--blame", action="store_true", help="for `inequivalent`, find where the candidate first parts")
    option("--strict", action="store_true", help="accept only a proof as evidence for `equivalent`")
    option("--where-defined", action="store_true", help="ask nothing of the candidate where the reference is NaN")
    option("--reals-only", action="store_true", help="take float arithmetic to be exact everywhere")
    explain = f"list the steps, and save the SMT queries in {QUERIES}, or with --explain=FOLDER"
    option("--explain", nargs="?", type=Path, metavar="=FOLDER", help=explain)
    option("--assume-converged-warps", action="store_true", help="take the threads of a warp to run together")
    option("--timeout", type=float, metavar="SECONDS", help="answer `unknown` after this long")
    option("--max-memory", type=size, metavar="SIZE", help="answer `unknown` above this, such as 4G")
    option("--max-steps", type=int, metavar="N", help="take a CTA for endless after N instructions")
    option("--backend", choices=["auto", "cpu", "cuda"], help="where fingerprints are evaluated")
    option("--threads", type=int, metavar="N", help="CPU threads [one for each core]")
    option("--seed", type=int, metavar="N", help="seed of the random primes and points [0]")
    option("--no-templates", dest="templates", action="store_false", help="run every CTA")
    option("--cache-dir", dest="cache", type=Path, metavar="FOLDER", help="where compiled PTX is kept")
    option("--configurations", type=int, metavar="N", help="check only N of the autotuned configurations")
    option("--tuning-budget", type=float, metavar="SECONDS", help="start no autotuned configuration after this")


def with_folder_to_explain(arguments: Sequence[str]) -> list[str]:
    """Only an equals sign gives `--explain` a folder, so that it may come before the file."""
    return [f"--explain={QUERIES}" if argument == "--explain" else argument for argument in arguments]


def options_of(request: Request) -> Options:
    return cast(Options, {name: value for name, value in vars(request).items() if name in Options.__annotations__})


def shape_of(request: Request) -> dict[str, int]:
    if wrong := [name for name, value in request.set if not isinstance(value, int)]:
        raise InputError(f"--set {wrong[0]} must be given an integer")
    return dict(request.set)


def add_command(commands: Any, name: str, run: Callable[[Request], int], summary: str) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(command=run)
    return command
