"""Checks the Triton kernels of liger-kernel, fla-core and flag-gems against PyTorch, and ours at full size."""

import argparse
import json
import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

from figures import rewrite

from .running import LARGE, PACKAGES, Result, names, run
from .summary import failures, summary

ROOT = Path(__file__).parents[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/python audit", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--filter", type=re.compile, default="", metavar="REGEX", help="run only these, such as liger/rope/backward")
    add("--workers", type=int, default=2, metavar="N", help="processes, each with one thread [2]")
    add("--seconds", type=float, default=30, metavar="S", help="for each check of a library [30]")
    add("--configurations", type=int, default=1, metavar="N", help="of each autotuned operation [1]")
    add("--output", type=Path, default=ROOT / "build" / "audit.json", metavar="F.json", help="results are merged in")
    add("--record", action="store_true", help="also rewrite the figures in docs/audit.md")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    saved = json.loads(args.output.read_text()) if args.output.exists() else []
    results = {each["name"]: Result(**each) for each in saved}
    args.output.parent.mkdir(parents=True, exist_ok=True)
    small = {"threads": 1, "timeout": args.seconds, "configurations": args.configurations}
    for libraries, workers, options in ((PACKAGES, args.workers, small), ([LARGE], 1, {"timeout": 180})):
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            chosen = [name for listed in pool.map(names, libraries) for name in listed if args.filter.search(name)]
            for result in pool.map(partial(run, options=options), chosen):
                print(f"{result.name:60} {result.seconds:5.1f} s  {result.headline[:300]}", flush=True)
                results[result.name] = result
                args.output.write_text(json.dumps([asdict(each) for each in results.values()], indent=1))
    everything = list(results.values())
    print("\n" + summary(everything))
    if args.record:
        rewrite(ROOT / "docs" / "audit.md", summary(everything))
    problems = failures(everything, ROOT / "docs" / "audit.md")
    print(*problems, sep="\n", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
