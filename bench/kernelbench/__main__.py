"""Checks KernelBench's problems, at their own sizes, against the kernels that Inductor generates for them."""

import argparse
import json
import random
import re
import statistics
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from driver.table import markdown
from figures import rewrite

PAGE = Path(__file__).parents[2] / "docs" / "kernelbench.md"
GOALS = {1: (60, 90), 2: (60, 90), 3: (300, 50)}
"""For each level: the seconds that a problem may take, and the percentage that is to get a verdict."""

Line = dict[str, Any]


def checked(folder: Path, level: int, args: argparse.Namespace) -> Iterator[Line]:
    from kerneq.kernelbench.folders import check_pairs
    from kerneq.kernelbench.pairing import pairs

    found = pairs(folder / f"level{level}", None)
    random.Random(f"{args.seed} {level}").shuffle(found)
    timeout = args.timeout or GOALS[level][0]
    options: dict[str, Any] = {"timeout": timeout, "configurations": args.configurations, "threads": args.threads}
    for line in check_pairs(found[: args.sample], workers=args.workers, max_memory=args.max_memory, **options):
        seconds = line["stats"]["seconds"].get("processor", 0)
        print(f"{level}/{Path(line['problem']).stem}: {seconds:.1f} s, {line['text'].splitlines()[0]}", flush=True)
        yield line | {"level": level, "timeout": timeout}


def cause_of(line: Line) -> str:
    """Without what is particular to one problem."""
    if limit := re.search(r"(time|memory) limit", line["reason"]):
        return f"the {limit[0]}, in the stage `{line.get('stage')}`"
    reason = re.sub(r"\S+:\d+: ", "", line["reason"].splitlines()[0])
    return re.sub(r"\b\d[\d,.]*\b", "N", re.split(r" \(|: |; ", reason)[0]).replace("|", "/")


def has_kernel(line: Line) -> bool:
    """Whether it passes with a Triton kernel. Inductor leaves a lone product or convolution to PyTorch."""
    return line["verdict"] == "equivalent" and any("the host code runs as on" in note for note in line["assumptions"])


def is_met(level: int, lines: Sequence[Line]) -> bool:
    return 100 * sum(line["verdict"] != "unknown" for line in lines) >= GOALS[level][1] * len(lines)


def row(level: int, lines: Sequence[Line]) -> list[str]:
    verdicts = Counter(line["verdict"] for line in lines)
    definite = [line for line in lines if line["verdict"] != "unknown"]
    seconds = [line["stats"]["seconds"]["processor"] for line in definite]
    return [
        str(level),
        str(len(lines)),
        f"{lines[0]['timeout']:g} s",
        f"{verdicts['equivalent']} ({sum(map(has_kernel, definite))})",
        str(len(definite) - verdicts["equivalent"]),
        str(verdicts["unknown"]),
        f"{statistics.median(seconds):.1f} s" if seconds else "",
        f"{len(definite) / len(lines):.0%}",
        f"{GOALS[level][1]}%" + " (missed)" * (not is_met(level, lines)),
    ]


def tables(levels: dict[int, list[Line]]) -> str:
    heads = [
        "level",
        "problems",
        "limit",
        "equivalent (with kernels)",
        "refuted",
        "unknown",
        "median CPU time",
        "definite",
        "goal",
    ]
    causes = Counter(cause_of(line) for lines in levels.values() for line in lines if line["verdict"] == "unknown")
    ranked = markdown(["cause of `unknown`", "problems"], [[cause, str(n)] for cause, n in causes.most_common()])
    return f"{markdown(heads, [row(*each) for each in levels.items()])}\n\n{ranked}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/python kernelbench", description=__doc__)
    parser.add_argument("checkout", type=Path, help="KernelBench's repository, or the folder in it that has level1")
    parser.add_argument("--levels", type=int, nargs="+", choices=GOALS, default=list(GOALS))
    parser.add_argument("--sample", type=positive, metavar="N", help="only N random problems of each level")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--timeout", type=positive, metavar="SECONDS", help="by default 60, and 300 in level 3")
    parser.add_argument("--max-memory", default="8G", metavar="SIZE", help="for each problem")
    parser.add_argument("--configurations", type=positive, metavar="N", help="only N of Inductor's configurations")
    parser.add_argument("--workers", type=positive, default=1, metavar="N", help="problems at a time")
    parser.add_argument("--threads", type=positive, default=0, metavar="N", help="for each problem")
    parser.add_argument("--json", type=argparse.FileType("w"), metavar="FILE", help="write a line for each problem")
    parser.add_argument("--record", action="store_true", help="also rewrite the figures in docs/kernelbench.md")
    args = parser.parse_args()
    folders = [each for each in (args.checkout / "KernelBench", args.checkout) if (each / "level1").is_dir()]
    if not folders:
        parser.error(f"{args.checkout} has neither KernelBench/level1 nor level1")

    levels: dict[int, list[Line]] = {level: [] for level in args.levels}
    for level, lines in levels.items():
        for line in checked(folders[0], level, args):
            lines.append(line)
            if args.json:
                print(json.dumps(line), file=args.json, flush=True)
    print(f"\n{tables(levels)}")
    if args.record:
        rewrite(PAGE, tables(levels))
    return 0 if all(is_met(*each) for each in levels.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
