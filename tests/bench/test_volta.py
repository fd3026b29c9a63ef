"""The comparison with Volta, on a made-up checkout and a stand-in for its binary. Nothing here depends on a time."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from driver import ROOT
from driver.results import Status
from driver.volta.command import row_cells
from driver.volta.peer import KERNELS, PEAK_GIB, Answer, Binary, Published
from driver.volta.suite import CHECK_FILES, Comparison, Suite, checks_in

BUILD = Path(os.environ.get("KERNEQ_BUILD", ROOT / "build"))

STAND_IN = """
import argparse, json, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["single"])
parser.add_argument("name")
for option in ("--json", "--out-dir", "--kernels-dir", "--iterations", "--sample"):
    parser.add_argument(option, required=True)
parser.add_argument("--no-log-file", action="store_true", required=True)
args = parser.parse_args()
assert pathlib.Path(args.kernels_dir, "kernels.ptx").exists() and args.name == "(A, B)"
record = {"name": args.name, "status": "EQUIV", "vc_gen_median_secs": 1e6, "solve_median_secs": int(args.sample)}
pathlib.Path(args.json).write_text(json.dumps({"benchmarks": [record]}))
"""


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "examples/rotary", tmp_path / "volta" / KERNELS)
    runs = [
        ("generate", False, {"status": "GEN", "vc_gen_median_secs": 7}),
        ("solve", False, {"status": "EQUIV", "solve_median_secs": 5}),
        ("solve", True, {"status": "Z3", "solve_median_secs": None}),
        ("generate", False, {"status": "GEN", "vc_gen_median_secs": 1e6}),
    ]
    for day, (command, z3, record) in enumerate(runs):
        path = tmp_path / f"volta/results/{day}/run.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({"command": command, "z3": z3, "benchmarks": [{"name": "(A, B)"} | record]}))
    return tmp_path / "volta"


def compare(checkout, peer, example="right", benchmark="(A, B)"):
    folder = checkout.parent / "checks"
    folder.mkdir()
    text = (ROOT / f"examples/rotary/{example}-ptx.toml").read_text().replace('"kernels.ptx"', '"kernels/kernels.ptx"')
    (folder / "rotary.toml").write_text(f"{text}\n# volta: {benchmark}\n# expect: equivalent\n")
    (row,) = Suite(BUILD / "kerneq", checkout, peer, 60, folder).compare_all(re.compile(""))
    return row


def binary(checkout):
    program = checkout / "volta-bench"
    program.write_text(f"#!{sys.executable}\n{STAND_IN}")
    program.chmod(0o755)
    return Binary(checkout, program, 3)


def test_published_figures_are_the_latest_of_both_phases_without_z3(checkout):
    row = compare(checkout, Published(checkout))
    assert (row.volta, row.whole.verdict, row.status) == (Answer("equivalent", 1e6 + 5, None), "equivalent", "met")


def test_a_binary_gives_its_own_time_and_its_peak_memory(checkout):
    row = compare(checkout, binary(checkout))
    assert (row.volta.verdict, row.volta.seconds) == ("equivalent", 1e6 + 3) and row.shares()[1] > 0


def test_a_binary_that_gives_no_result_fails_the_row(checkout):
    row = compare(checkout, binary(checkout), benchmark="another")
    assert row.status == Status.FAILED and "Volta gave no result" in row.note


def test_a_verdict_other_than_the_label_fails_the_row(checkout):
    row = compare(checkout, Published(checkout), example="wrong")
    assert (row.status, row.note) == (Status.FAILED, "inequivalent, and not equivalent")


@pytest.mark.parametrize(
    ("volta", "first", "peak", "whole", "status"),
    [
        (10, 1, 25, 10, Status.MET),
        (10, 1.1, 25, 10, Status.MISSED),
        (10, 1, 26, 10, Status.MISSED),
        (10, 1, 25, 11, Status.MISSED),
        (1, 1, 100, 11, Status.MEASURED),
    ],
)
def test_all_three_limits_apply_where_volta_takes_over_a_second(volta, first, peak, whole, status):
    row = Comparison("name", Answer("safe", volta, 100), Answer("safe", first, peak), Answer("safe", whole, 1000))
    row.judge()
    assert row.status == status


def test_a_difference_of_verdicts_stands_out():
    row = Comparison("name", Answer("unsafe race", 1, None), Answer("safe", 1, 1), Answer("safe", 1, 1))
    assert row_cells(row)[-1] == "**safe** (Volta: unsafe race)"


def test_each_of_voltas_39_benchmarks_has_a_check_file():
    benchmarks = {check.benchmark for check in checks_in(CHECK_FILES)}
    assert len(benchmarks) == 39 and benchmarks >= set(PEAK_GIB)


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    command = [sys.executable, "-m", "driver", "--build", BUILD, "--volta", tmp_path]
    done = subprocess.run(command, cwd=ROOT / "bench", capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "no checkout of Volta" in done.stderr
