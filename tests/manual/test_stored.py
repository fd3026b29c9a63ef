"""What users stored with release 0.1.0 still opens, whole."""

import json
import os
import shutil
import subprocess

import pytest
from released import RELEASED, WRITTEN_IN


def kerneq(*arguments):
    done = subprocess.run([os.environ["KERNEQ"], *arguments, "--json"], capture_output=True, text=True)
    assert done.returncode != 2, done.stderr
    return json.loads(done.stdout)


def lines_of(file):
    return [json.loads(row) for row in file.read_text().splitlines()]


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {place: leaf for key, part in parts for place, leaf in leaves(part, (*path, key)).items()}


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    plan = tmp_path / "stored/sweep/sweep.json"
    plan.write_text(plan.read_text().replace(WRITTEN_IN, str(tmp_path)))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_saved_check_file_gets_its_verdict(project):
    assert kerneq("check", "stored/captured.toml")["verdict"] == "equivalent"


@pytest.mark.parametrize("name", ["right", "wrong"])
def test_a_report_has_all_that_the_stored_one_has(project, name):
    stored = leaves(json.loads((project / f"stored/{name}.json").read_text()))
    fresh = leaves(kerneq("check", f"examples/rotary/{name}-ptx.toml"))
    assert {place: type(fresh.get(place)) for place in stored} == {place: type(leaf) for place, leaf in stored.items()}
    findings = [place for place in stored if place[0] not in ("stats", "assumptions")]
    assert [fresh[place] for place in findings] == [stored[place] for place in findings]


@pytest.mark.parametrize("action", ["status", "report"])
def test_a_half_finished_sweep_shows_its_results(project, action):
    stored = (project / "stored/sweep/results.jsonl").read_text()
    summary = kerneq("sweep", action, "stored/sweep")
    assert (summary["verdicts"], summary["missing"]) == ({"equivalent": 10, "inequivalent": 3}, 7)
    assert summary["failures"][0]["smallest"] == {"N": 65}
    assert (project / "stored/sweep/results.jsonl").read_text() == stored


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")
def test_a_half_finished_sweep_resumes_and_loses_nothing(project):
    folder = project / "stored/sweep"
    stored = lines_of(folder / "results.jsonl")
    summary = kerneq("sweep", "resume", folder)
    assert (summary["verdicts"], summary["missing"]) == ({"equivalent": 10, "inequivalent": 10}, 0)
    assert lines_of(folder / "superseded.jsonl") == stored
