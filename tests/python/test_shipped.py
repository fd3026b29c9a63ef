"""`bench/python shipped`, at small sizes. Nothing here depends on a time."""

import runpy

import pytest
from shipped import __main__ as command
from shipped import measuring


@pytest.mark.parametrize("path", sorted(command.WORKLOADS.glob("[!_]*.py")), ids=lambda path: path.stem)
def test_each_reference_runs_on_its_inputs(path):
    assert measuring.time_sample(runpy.run_path(path), "SMALL")["verdict"] == "sampled"


@pytest.mark.parametrize("what", command.EXPECTED)
def test_pooling_has_its_verdicts(what):
    workload = runpy.run_path(str(command.WORKLOADS / "max_pooling.py"))
    assert measuring.check(workload, "SMALL", what == "faulty", 60).verdict in command.EXPECTED[what]


def test_a_check_with_no_verdict_counts_as_its_time_limit(monkeypatch, tmp_path):
    found = {"sample": (0.5, "sampled"), "right": (0.25, "equivalent"), "faulty": (0.1, "unknown")}
    page = tmp_path / "page.md"
    page.write_text(command.PAGE.read_text())
    monkeypatch.setattr(command, "PAGE", page)
    monkeypatch.setattr(command, "measure", lambda _, what, *__: command.Measurement(*found[what]))
    monkeypatch.setattr("sys.argv", ["shipped", "rotary.py", "--timeout=16", "--record"])
    assert command.main() == 1
    for row in "| 1 of 2 | all (missed) |", "| 2.00 | 1 (missed) |", "| 16.0 | 10 (missed) |", "0.1 s, unknown":
        assert row in page.read_text()
