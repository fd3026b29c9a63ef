"""Measures `kerneq bound` and `--blame` against their goals."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from figures import record

from . import blame, bounds

PAGE = Path(__file__).parents[2] / "docs" / "rounding.md"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/python rounding", description=__doc__)
    parser.add_argument("--record", action="store_true", help="also rewrite the figures in docs/rounding.md")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        errors = {kernel: bounds.measure(folder, kernel, 10_000) for kernel in bounds.BOUNDED}
        flags = {
            fault: [bounds.hazards(folder, fault, planted) for planted in (True, False)] for fault in bounds.FAULTS
        }
        ranks = [rank for seed in range(300) if (rank := blame.rank_of_mutation(folder, seed)) is not None]
    ratios = {kernel: bound / found for kernel, (bound, found) in errors.items() if bound is not None and found > 0}
    for kernel, (bound, found) in errors.items():
        print(f"{kernel:18} bound {bound or float('inf'):9.3g}  found {found:9.3g}  ratio {ratios.get(kernel, 0):9.1f}")
    for fault, (planted, twin) in flags.items():
        print(f"{fault.kernel:18} {fault.what:30} {', '.join(planted) or 'MISSED':30} {', '.join(twin)}")

    bounded = sum(bound is not None for bound, _ in errors.values())
    exceeded = sum(ratio < 1 for ratio in ratios.values())
    median, loosest = statistics.median(ratios.values()), max(ratios, key=ratios.__getitem__)
    flagged, false = (sum(bool(each[which]) for each in flags.values()) for which in (0, 1))
    blamed = sum(rank < 3 for rank in ranks)
    rows = [
        ("kernels with a bound", f"{bounded} of {len(errors)}", "95%", bounded >= 0.95 * len(errors)),
        ("bounds exceeded by any of 10,000 inputs", exceeded, "0", exceeded == 0),
        ("bound over the worst error found, median", f"{median:.1f}", "100", median <= 100),
        (f"the same, at its loosest (`{loosest}`)", f"{ratios[loosest]:,.0f}", "", True),
        ("planted faults that are flagged", f"{flagged} of {len(flags)}", "all", flagged == len(flags)),
        ("their right twins that are flagged", false, "0", false == 0),
        ("mutated lines among the first three blamed", f"{blamed} of {len(ranks)}", "90%", blamed >= 0.9 * len(ranks)),
    ]
    return record(PAGE if args.record else None, rows)


if __name__ == "__main__":
    sys.exit(main())
