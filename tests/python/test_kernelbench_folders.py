"""Folders of KernelBench solutions: how they are paired, and that each gets its own line."""

import json
import re
from pathlib import Path

import pytest
from conftest import EXAMPLES

import kerneq
from kerneq.kernelbench import check_solutions
from kerneq.kernelbench.pairing import pairs

PROBLEM = EXAMPLES.parent / "kernelbench" / "problem.py"
RIGHT = PROBLEM.with_name("triton_solution.py").read_text()
SMALL = {"batch_size": 3, "features": 20}
PROBLEMS = ["level1/1_Gemm.py", "level1/12_ReLU.py", "level2/12_Conv.py", "level2/7_Conv_ReLU.py", "level3/1_Gemm.py"]


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def problem_of(tmp_path, solution, within=""):
    problems = written(tmp_path / "problems", dict.fromkeys(PROBLEMS, ""))
    [(found, _)] = pairs(problems / within, written(tmp_path / "run", {solution: ""}))
    return " ".join(str(each.relative_to(problems)) for each in found) or None


@pytest.mark.parametrize(
    ("solution", "within", "problem"),
    [
        ("level_1_problem_12_sample_0_kernel.py", "", "level1/12_ReLU.py"),
        ("level_2_problem_12_sample_3_kernel.py", "level2", "level2/12_Conv.py"),
        ("level_1_problem_12_sample_0_kernel.py", "level2", None),
        ("level_1_problem_12_sample_0_kernel.py", "level1/1_Gemm.py", None),
        ("level2/12.py", "", "level2/12_Conv.py"),
        ("problem_7_retry.py", "", "level2/7_Conv_ReLU.py"),
        ("3.py", "level1/1_Gemm.py", "level1/1_Gemm.py"),
        ("12_ReLU.py", "", "level1/12_ReLU.py"),
        ("level3/1_Gemm.py", "", "level3/1_Gemm.py"),
        ("7_Conv_ReLU_second_try.py", "", "level2/7_Conv_ReLU.py"),
        ("12_Conv/a.py", "", "level2/12_Conv.py"),
        ("a.py", "", None),
        ("a.py", "level1/1_Gemm.py", "level1/1_Gemm.py"),
    ],
)
def test_a_solution_is_paired_by_its_name(tmp_path, solution, within, problem):
    assert problem_of(tmp_path, solution, within) == problem


def test_a_name_that_fits_two_problems_or_none_is_an_error_in_its_own_line(tmp_path):
    problems = written(tmp_path / "problems", dict.fromkeys(PROBLEMS, ""))
    two, none = check_solutions(problems, written(tmp_path / "run", {"1_Gemm.py": "", "a.py": ""}), workers=1)
    assert re.search(r"run/1_Gemm.py: .*level1/1_Gemm.py and .*level3/1_Gemm.py", two["reason"])
    assert "a.py: its name fits no problem" in none["reason"]
    assert [(line["problem"], line["error"]) for line in (two, none)] == [(None, True)] * 2


def test_a_problem_among_its_solutions_is_not_one_of_them(tmp_path):
    written(tmp_path, dict.fromkeys(["problem.py", "try_10.py", "try_9.py", ".hidden/a.py", "notes.txt"], ""))
    assert [file.name for _, file in pairs(tmp_path / "problem.py", tmp_path)] == ["try_9.py", "try_10.py"]


def test_bad_input_is_refused_before_any_check(tmp_path):
    with pytest.raises(kerneq.InputError, match=r"has no \.py file"):
        check_solutions(PROBLEM, tmp_path)
    with pytest.raises(kerneq.InputError, match="no such file"):
        check_solutions(tmp_path / "missing", tmp_path)
    with pytest.raises(kerneq.InputError, match="workers"):
        check_solutions(PROBLEM, PROBLEM.parent, workers=0)


def test_each_solution_gets_its_own_line_whatever_the_others_do(tmp_path, command):
    solutions = {
        "a_patches.py": f"{RIGHT}\ntorch.relu = abs",
        "crashes.py": "import os; os.abort()",
        "does_not_parse.py": "def",
        "exits.py": "import sys; sys.exit(0)",
        "prints.py": f"import os; print('{{'); os.write(1, b'[')\n{RIGHT}",
        "raises.py": "\n1 / 0",
        "wrong.py": RIGHT.replace(" * weight", ""),
    }
    folder, sarif = written(tmp_path / "run", solutions), tmp_path / "found.sarif"
    done = command("kernelbench", PROBLEM, folder, "--set", "batch_size=2", "--workers", "2", "--sarif", sarif)
    lines = {Path(line["solution"]).stem: line for line in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 1
    assert {name: (line["verdict"], line["error"]) for name, line in lines.items()} == {
        "a_patches": ("unknown", False),
        "crashes": ("unknown", False),
        "does_not_parse": ("unknown", True),
        "exits": ("unknown", True),
        "prints": ("equivalent", False),
        "raises": ("unknown", True),
        "wrong": ("inequivalent", False),
    }
    assert "crashed" in lines["crashes"]["reason"]
    assert "raises.py:2: ZeroDivisionError" in lines["raises"]["text"]
    assert lines["wrong"]["problem"] == str(PROBLEM)
    assert "wrong.py" in sarif.read_text()


def test_a_solution_that_hangs_does_not_hold_back_the_line_of_another(tmp_path, monkeypatch):
    monkeypatch.setattr(kerneq._native, "has_started_cuda", lambda: True)
    folder = written(tmp_path, {"a.py": "import time; time.sleep(600)", "b.py": "def"})
    lines = list(check_solutions(PROBLEM, folder, SMALL, workers=2, timeout=3))
    assert [Path(line["solution"]).name for line in lines] == ["b.py", "a.py"]
    assert "time limit" in lines[1]["reason"]
    assert lines[1]["stage"] == "capture"
