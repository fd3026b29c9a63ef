"""The benchmarks' driver, on made-up figures and on tiny real checks. Nothing here depends on a time."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from driver import ROOT
from driver.gpu import gpu_benchmarks
from driver.programs import Case, OutOfTime, Programs
from driver.results import Machine, NoFigure, Peer, Results, Row, Sample, Status
from driver.suite import HUGE_LAUNCHES, WholeCheck, fill_row
from driver.table import quantity, row_cells, tables, with_figures

BUILD = Path(os.environ.get("KERNEQ_BUILD", ROOT / "build"))


def sample(work):
    counts = {"cells": 10, "thread_instructions": work, "modular_multiplications": 40}
    return Sample({"N": work}, 2.0, 64 << 20, counts | {"seconds": {"execute": 0.5, "decide": 1.0}})


@pytest.fixture
def results():
    row = Row("small", "a check", "s", 4, memory_limit=1 << 30, peers=(Peer("Other", 60, True),), peak_bytes=64 << 20)
    row.judge(2)
    return Results(Machine("A processor", 8, 2), False, [row], {"family": [sample(1000), sample(10**6)]})


def drive(*arguments):
    command = [sys.executable, "-m", "driver", "--build", BUILD, *arguments]
    return subprocess.run(command, cwd=ROOT / "bench", capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("more_is_better", "value", "peak", "status"),
    [
        (False, 2, 100, Status.MET),
        (False, 2.1, 100, Status.MISSED),
        (False, 1, 101, Status.MISSED),
        (True, 2, 100, Status.MET),
        (True, 1.9, 100, Status.MISSED),
    ],
)
def test_a_row_is_met_only_within_both_limits(more_is_better, value, peak, status):
    row = Row("name", "work", "s", 2, more_is_better, memory_limit=100, peak_bytes=peak)
    row.judge(value)
    assert row.status == status


def test_a_row_shows_its_limit_ratio_and_peer(results):
    *cells, notes = row_cells(results.rows[0])
    assert cells == ["a check", "2 s", "≤ 4 s", "0.5", "64 MiB of 1 GiB", "met"]
    assert notes.startswith("Other: over 60 s (speed-up over 30")


def test_quantities_take_the_nearest_unit():
    assert [quantity(value, "s") for value in (200e-9, 0.01, 120)] == ["200 ns", "10 ms", "120 s"]
    assert quantity(1.234e8, "instr/s") == "123 M instr/s"


def test_json_holds_throughput_and_reads_back(results):
    point = json.loads(results.to_json())["growth"]["family"][0]
    assert point["per_second"] == {"cells": 5, "thread_instructions": 500, "modular_multiplications": 20}
    assert point["stage_seconds"] == {"execute": 0.5, "decide": 1.0, "other": 0.5}
    assert Results.from_json(results.to_json()) == results


def test_a_later_run_replaces_rows_of_the_same_machine_only(results):
    results.update(Results(results.machine, False, [Row("other", "added", "s"), Row("small", "again", "s")]))
    assert [row.work for row in results.rows] == ["again", "added"]
    with pytest.raises(ValueError, match="differ"):
        results.update(Results(Machine("Another", 8, 2), False))


def test_recording_replaces_only_what_is_between_the_markers(results):
    BEGIN, END = "<!-- measured: begin -->", "<!-- measured: end -->"
    page = with_figures(f"before\n{BEGIN}\nstale\n{END}\nafter\n", tables(results))
    assert page.startswith(f"before\n{BEGIN}") and page.endswith(f"{END}\nafter\n")
    assert "stale" not in page and "A processor, 8 cores" in page
    assert with_figures(page, tables(results)) == page
    assert "a check" in with_figures((ROOT / "docs/performance.md").read_text(), tables(results))
    with pytest.raises(ValueError, match="needs"):
        with_figures("no markers", tables(results))


@pytest.mark.parametrize("report", [{"verdict": "equivalent"}, {"verdict": "unsafe", "kind": "deadlock"}])
def test_a_verdict_other_than_the_label_fails(report):
    case = Case("softmax/huge_one_cta")
    case.require_labelled_verdict({"verdict": "unsafe", "kind": "race"})
    with pytest.raises(NoFigure, match="not unsafe race") as caught:
        case.require_labelled_verdict(report)
    assert caught.value.status == Status.FAILED


@pytest.mark.parametrize(("seconds", "status"), [(2, Status.UNFINISHED), (4, Status.MISSED)])
def test_a_stopped_check_is_missed_only_past_its_limit(monkeypatch, seconds, status):
    def stop(*_):
        raise OutOfTime(seconds)

    monkeypatch.setattr(Programs, "check", stop)
    row = fill_row(WholeCheck(Row("name", "work", "s", 3), Case("sgemm/huge"), {}), Programs(BUILD, 1, False, 100))
    assert (row.status, row.value) == (status, None)


def test_the_gpu_is_judged_by_a_bare_kernel():
    rates = {"evaluator_cuda": {"items_per_second": 8}, "evaluator_cuda_bare_kernel": {"items_per_second": 10}}
    peak = next(each for each in gpu_benchmarks() if each.row.name == "cuda/peak")
    assert peak.measure(Programs(BUILD, 1, False, 100, rates)) == 0.8


def test_every_huge_launch_has_a_twin_with_a_fault():
    for launch in HUGE_LAUNCHES:
        assert "# expect: equivalent" in launch.right().case.path.read_text()
        assert "# expect: equivalent" not in launch.faulty().case.path.read_text()


def test_a_saved_run_gives_a_table_and_a_plot(results, tmp_path):
    pytest.importorskip("matplotlib")
    (tmp_path / "saved.json").write_text(results.to_json())
    done = drive("--from", tmp_path / "saved.json", "--output", tmp_path / "out.json")
    assert done.returncode == 0 and "| a check " in done.stdout
    assert ElementTree.parse(tmp_path / "out.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--quick", "--record"], "whole run"), (["--filter", "("], "regular"), (["--filter", "nothing"], "no row")],
)
def test_wrong_arguments_are_refused_with_their_cause(arguments, cause):
    done = drive(*arguments)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize("name", ["execution", "small/softmax-64", "huge/elementwise/fault"])
def test_a_tiny_real_run_gives_a_figure(name, tmp_path):
    if name == "execution" and not (BUILD / "bench/kerneq_bench").exists():
        pytest.skip("the build has no benchmarks")
    done = drive("--quick", "--threads=1", "--filter", name, "--output", tmp_path / "out.json")
    assert done.returncode == 0, done.stderr
    (row,) = json.loads((tmp_path / "out.json").read_text())["rows"]
    if row["status"] == "skipped":
        pytest.skip(row["note"])
    assert (row["name"], row["status"]) == (name, "measured") and row["value"] > 0
