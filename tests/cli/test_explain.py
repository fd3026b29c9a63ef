"""`--explain` lists the steps of a verdict, and saves the questions that were put to Z3."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KERNEQ = os.path.abspath(os.environ.get("KERNEQ", ROOT / "build/kerneq"))
CLAMP = ROOT / "tests/cases/threshold/clamp_ordered_limits.toml"


def check(folder, *arguments):
    command = [KERNEQ, "check", CLAMP, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)


def test_lists_the_steps_and_saves_each_query(tmp_path):
    result = check(tmp_path, "--explain")
    assert result.returncode == 0, result.stderr
    assert "1 class of cells: Z3" in result.stdout
    query = (tmp_path / "kerneq-queries/query-001.smt2").read_text()
    assert "(assert" in query
    assert "(check-sat)" in query


def test_replaces_earlier_queries_and_nothing_else(tmp_path):
    (tmp_path / "query-150.smt2").write_text("stale")
    (tmp_path / "notes.txt").write_text("mine")
    report = json.loads(check(tmp_path, "--explain=.", "--json").stdout)
    assert "1 class of cells: Z3" in report["steps"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.txt", "query-001.smt2"]


def test_without_it_nothing_is_saved(tmp_path):
    assert "steps" not in json.loads(check(tmp_path, "--json").stdout)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_bad_input(tmp_path):
    (tmp_path / "taken").write_text("a file")
    result = check(tmp_path, "--explain=taken/queries")
    assert result.returncode == 2
    assert "cannot save SMT queries in taken/queries" in result.stderr
