"""Runs the tests of third-party libraries under `pytest --kerneq`. It goes on from the results in build/audit."""

import argparse
import sys

from figures import rewrite

from . import large, report
from .libraries import HERE, LIBRARIES
from .running import Runner
from .sampling import Sample

_STEPS = {"hunt": Runner.hunt, "screen": Runner.screen, "reproduce": Runner.reproduce, "plant": Runner.plant}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/python audit", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("step", nargs="?", choices=[*_STEPS, "report", "large"], help="see docs/audit.md [hunt, reproduce and plant]")
    add("--library", action="append", choices=LIBRARIES, metavar="NAME", help=f"of {', '.join(LIBRARIES)} [all]")
    add("--filter", default="", metavar="REGEX", help="only the tests with such a name")
    add("--again", metavar="REGEX", help="redo the tests with such a result, as in ^unknown")
    add("--sample", type=int, metavar="N", help="at most this many tests [all], or faults [30], for each library")
    add("--seconds", type=float, metavar="S", help="start no test after this much CPU time, for each library")
    add("--largest", type=int, metavar="N", help="only the tests whose integer parameters multiply to at most this")
    add("--seed", type=int, default=0, help="of the order of the tests, and of the faults [0]")
    add("--timeout", type=float, default=30, metavar="S", help="for each test [30]")
    add("--configurations", type=int, metavar="N", help="of the autotuners in each test [all]")
    add("--record", action="store_true", help="also rewrite the figures in docs/audit.md")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    if args.step == "large":
        return large.main()
    sample = Sample(args.seed, args.filter, args.again, args.sample, args.seconds, args.largest)
    steps = [args.step] if args.step else ["hunt", "reproduce", "plant"]
    for step in filter(None, map(_STEPS.get, steps)):
        for name in args.library or LIBRARIES:
            runner = Runner(LIBRARIES[name], sample, args.timeout, args.configurations)
            runner.prepare()
            step(runner)
    print("Alarms", *report.alarms(), sep="\n  ")
    print(f"\n{(figures := report.figures())}")
    if args.record:
        rewrite(HERE.parents[1] / "docs" / "audit.md", figures)
    return int(report.has_passed_a_fault())


if __name__ == "__main__":
    sys.exit(main())
