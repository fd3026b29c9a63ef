"""Compares kerneq's lowering of PyTorch's operations with PyTorch, on its own OpInfo samples and refusals."""

import argparse
import re
import sys
from collections import Counter

from .running import outcomes
from .samples import OPERATIONS


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/python opinfo", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--filter", type=re.compile, default="", metavar="REGEX", help="run only these, such as ^logsumexp/special")
    add("--samples", type=int, metavar="N", help="of each operation, for each kind of call [all]")
    add("--seed", type=int, default=0, metavar="N", help="chooses those, and the places of infinities and NaN [0]")
    add("--verbose", action="store_true", help="also print what is unknown, and why")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    lowered = set()
    for operation in OPERATIONS:
        for name, outcome in outcomes(operation, args.samples, args.seed, args.filter):
            counts[outcome.kind] += 1
            lowered |= {operation} if outcome.kind == "agrees" else set()
            if outcome.kind == "wrong" or (args.verbose and outcome.kind == "unknown"):
                print(f"{outcome.kind:8}{name}: {outcome.detail}", flush=True)
    print(", ".join(f"{count:,} {kind}" for kind, count in counts.most_common()))
    print(f"{len(lowered)} of {len(OPERATIONS)} operations agree on some sample")
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
