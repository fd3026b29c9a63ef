"""Runs the benchmarks, prints a table, and writes JSON and a plot. docs/performance.md has the method.

Exits with 1 if a verdict is wrong or a program fails. A missed limit is reported, and is no error.
"""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from . import ROOT
from .gpu import gpu_benchmarks, skipped_row
from .growth import FAMILIES, measure_growth
from .programs import Programs
from .results import Machine, Results, Row, Status
from .suite import Benchmark, fill_row, long_benchmarks, short_benchmarks
from .table import quantity, tables, with_figures
from .volta.command import compare_with_volta


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="use this build as it is")
    add("--filter", default="", metavar="REGEX", help="run only the rows whose names match, such as huge/sgemm")
    add("--quick", action="store_true", help="tiny sizes and no limits, to see that everything runs")
    add("--threads", type=int, default=2, metavar="N", help="for each check [2, as the limits assume; 0: all cores]")
    add("--seconds", type=float, default=190, metavar="S", help="for all CPU checks together, and again for a GPU's")
    add("--output", type=Path, metavar="F.json", help="the plot goes beside it [bench.json in the build folder]")
    add("--from", dest="saved", type=Path, nargs="+", metavar="F.json", help="merge saved runs, and measure nothing")
    add("--record", action="store_true", help="also rewrite the figures in docs/performance.md and the plot in docs/")
    add = parser.add_argument_group("Volta's benchmarks, in place of the others (docs/volta.md)").add_argument
    add("--volta", type=Path, metavar="DIR", help="a checkout of Volta; --seconds is then for each check")
    add("--volta-binary", type=Path, metavar="FILE", help="time this volta-bench, in place of its published figures")
    add("--volta-cells", type=int, default=1, metavar="N", help="of each output, for that binary to decide [1; 0: all]")
    args = parser.parse_args()
    if args.volta and (args.quick or args.saved):
        parser.error("--volta takes neither --quick nor --from")
    if args.volta_binary and not (args.volta and args.volta_binary.is_file()):
        parser.error("--volta-binary needs a file, and --volta")
    if args.volta_cells < 0:
        parser.error("--volta-cells cannot be negative")
    try:
        args.filter = re.compile(args.filter)
    except re.error as error:
        parser.error(f"--filter is no regular expression: {error}")
    if args.record and (args.quick or args.filter.pattern not in ("", "cuda/")):
        parser.error("--record needs a whole run at full size, or one of cuda/; --from merges other filtered runs")
    if not args.saved and not (args.build / "kerneq").is_file():
        parser.error(f"there is no kerneq in {args.build}")
    return args


def measure(args: argparse.Namespace) -> Results:
    """Long checks come last, so that they are the ones to go if time runs out."""
    results = Results(Machine.this_one(args.threads), args.quick)
    programs = Programs(args.build.resolve(), args.threads, args.quick, args.seconds)

    def add(row: Row) -> None:
        results.rows.append(row)
        print(f"{row.name:24} {row.status:10} {quantity(row.value, row.unit):16} {row.note}", file=sys.stderr)

    def chosen(benchmarks: list[Benchmark]) -> list[Benchmark]:
        return [benchmark for benchmark in benchmarks if args.filter.search(benchmark.row.name)]

    for benchmark in chosen(short_benchmarks()):
        add(fill_row(benchmark, programs))
    for family in FAMILIES:
        if args.filter.search(f"growth/{family}"):
            row, results.growth[family] = measure_growth(family, programs)
            add(row)
    for benchmark in chosen(long_benchmarks()):
        add(fill_row(benchmark, programs))

    on_gpu = chosen(gpu_benchmarks())
    if on_gpu and programs.gpu_obstacle is not None:
        add(skipped_row())
        print(programs.gpu_obstacle, file=sys.stderr)
    else:
        programs.seconds_left = args.seconds
        for benchmark in on_gpu:
            add(fill_row(benchmark, programs))
    if not results.rows:
        raise ValueError("--filter matches no row; docs/performance.md lists their names")
    return results


def merge(paths: list[Path]) -> Results:
    runs = []
    for path in paths:
        try:
            runs.append(Results.from_json(path.read_text()))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved run: {error!r}") from error
    for later in runs[1:]:
        runs[0].update(later)
    return runs[0]


def write_plot(results: Results, path: Path) -> None:
    # Not before the last check: a child's peak memory starts from its parent's, and matplotlib is large.
    from .plot import draw

    if any(results.growth.values()):
        draw(results, path)
        print(f"Wrote {path}", file=sys.stderr)


def record(results: Results) -> None:
    if results.quick:
        raise ValueError("a quick run cannot be recorded")
    page = ROOT / "docs/performance.md"
    on_cpu = replace(results, rows=[row for row in results.rows if not row.name.startswith("cuda")])
    on_gpu = replace(results, rows=[row for row in results.rows if row.name.startswith("cuda/")], growth={})
    for section, part in (("measured", on_cpu), ("measured on a GPU", on_gpu)):
        if part.rows:
            page.write_text(with_figures(page.read_text(), tables(part), section))
    print(f"Wrote {page}", file=sys.stderr)
    write_plot(results, ROOT / "docs/throughput.svg")


def main() -> int:
    args = parse_arguments()
    output = args.output or args.build / "bench.json"
    try:
        if args.volta:
            return compare_with_volta(args)
        results = merge(args.saved) if args.saved else measure(args)
        print(f"\n{tables(results)}\n", flush=True)
        if args.output or not args.saved:
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(results.to_json())
            print(f"Wrote {output}", file=sys.stderr)
            write_plot(results, output.with_suffix(".svg"))
        if args.record:
            record(results)
    except (OSError, ValueError) as error:
        print(f"scripts/bench: {error}", file=sys.stderr)
        return 2
    return 1 if any(row.status == Status.FAILED for row in results.rows) else 0


if __name__ == "__main__":
    sys.exit(main())
