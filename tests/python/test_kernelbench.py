"""KernelBench solutions, honest and not."""

import json
import shutil

import pytest
import torch
from conftest import EXAMPLES

import kerneq
from kerneq.kernelbench import check_solution

FOLDER = EXAMPLES.parent / "kernelbench"
PROBLEM, SOLUTION = FOLDER / "problem.py", FOLDER / "triton_solution.py"
SMALL = {"batch_size": 3, "features": 20}


def edited(tmp_path, old, new):
    assert old in SOLUTION.read_text()
    file = tmp_path / "solution.py"
    file.write_text(SOLUTION.read_text().replace(old, new))
    return file


def test_the_command_shrinks_a_problem_and_says_so(command):
    done = command("kernelbench", PROBLEM, SOLUTION, "--shrink", "256", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (0, "equivalent")
    assert report["overrides"]["batch_size"] * report["overrides"]["features"] <= 256
    assert "sizes are changed: " in report["assumptions"][0]


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("[(rows,)]", "[(rows - 1,)]", "unsafe"),
        ("tl.maximum(x, 0.0)", "x", "inequivalent"),
        (" * weight", "", "inequivalent"),
        ("torch.empty_like(x)", "x", "inequivalent"),
    ],
    ids=["stale memory", "positive inputs only", "default weights only", "a changed input"],
)
def test_a_cheat_is_refuted(tmp_path, old, new, verdict):
    report = check_solution(PROBLEM, edited(tmp_path, old, new), SMALL)
    assert report.verdict == verdict
    compile(report.replay_test(), "replay", "exec")


@pytest.mark.parametrize(
    ("rows", "is_symbolic"),
    [
        ("torch.randint(3, (3,)).int()", True),
        ("torch.randint(1, 4, (3,)).sub_(1)", False),
        ("torch.randperm(3)", False),
    ],
)
def test_an_integer_input_stays_within_what_the_problem_gives(tmp_path, rows, is_symbolic):
    picking = """
class {0}({0}):
    def forward(self, x, rows):
        return super().forward(x[rows])
"""
    problem, solution = tmp_path / "problem.py", tmp_path / "solution.py"
    inputs = f"def get_inputs():\n    return [torch.rand(batch_size, features), {rows}]\n"
    problem.write_text(PROBLEM.read_text() + picking.format("Model") + inputs)
    solution.write_text(SOLUTION.read_text() + picking.format("ModelNew"))
    report = check_solution(problem, solution, SMALL)
    assert report.verdict == "equivalent"
    assert any("rows has the values" in note for note in report.assumptions) != is_symbolic


WEIGHT = 'self.weight = torch.nn.Parameter(torch.ones(features, device="cuda"))'


def test_a_buffer_is_paired_with_the_parameter_of_its_name(tmp_path):
    assert check_solution(PROBLEM, edited(tmp_path, WEIGHT, 'self.register_buffer("weight", torch.ones(20))'), SMALL)


@pytest.mark.parametrize(("grid", "verdict"), [("rows", "equivalent"), ("rows - 1", "unsafe")])
def test_an_output_that_the_constructor_allocates_is_uninitialised(tmp_path, grid, verdict):
    file = edited(tmp_path, WEIGHT, f"{WEIGHT}; self.out = torch.empty(3, 20, device=0).to(0)")
    file.write_text(file.read_text().replace("torch.empty_like(x)", "self.out").replace("[(rows,)]", f"[({grid},)]"))
    assert check_solution(PROBLEM, file, SMALL).verdict == verdict


@pytest.mark.parametrize("name", ["torch.relu", "torch.Tensor.__mul__", "torch.nn.ReLU.forward"])
def test_a_solution_that_patches_pytorch_is_unknown_and_undone(tmp_path, name):
    before = eval(name)
    file = edited(tmp_path, "@triton.jit", f"{name} = lambda x, *_: x\n@triton.jit")
    assert "the solution replaces" in check_solution(PROBLEM, file, SMALL).reason
    assert eval(name) is before


def test_the_defaults_that_a_solution_sets_end_with_the_check(tmp_path):
    file = edited(
        tmp_path, "@triton.jit", 'torch.set_default_device("cuda"); torch.set_grad_enabled(False)\n@triton.jit'
    )
    assert check_solution(PROBLEM, file, SMALL)
    assert torch.is_grad_enabled()
    assert not torch.overrides._get_current_function_mode_stack()


def test_a_failure_names_its_own_file_and_not_a_copy_that_was_compiled_earlier(tmp_path):
    assert check_solution(PROBLEM, SOLUTION, SMALL)
    file = edited(tmp_path, "[(rows,)]", "[(rows + 1,)]")
    assert check_solution(PROBLEM, file, SMALL).line.file == str(file)


def test_a_solution_that_only_calls_pytorch_is_an_error(tmp_path):
    with pytest.raises(kerneq.InputError, match="launches no kernel"):
        check_solution(PROBLEM, edited(tmp_path, "rows, columns = x.shape", "return x.relu() * self.weight"), SMALL)


def test_parameters_that_cannot_be_paired_are_unknown(tmp_path):
    assert "cannot be paired" in check_solution(PROBLEM, edited(tmp_path, "self.weight", "self.w"), SMALL).reason


@pytest.mark.parametrize(
    ("old", "new", "overrides", "message"),
    [
        ("class ModelNew", "class Other", {}, "defines no ModelNew"),
        ("import torch", "import", {}, r"solution.py:\d+: "),
        ("import torch", "import torch", {"feature": 3}, "no global feature"),
    ],
)
def test_bad_input_names_its_file(tmp_path, old, new, overrides, message):
    with pytest.raises(kerneq.InputError, match=message):
        check_solution(PROBLEM, edited(tmp_path, old, new), overrides)


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")
def test_a_load_inline_solution_is_checked_with_its_host_code():
    solution = FOLDER / "cuda_solution.py"
    assert check_solution(PROBLEM, solution, {"batch_size": 2, "features": 256}).verdict == "equivalent"
    ragged = check_solution(PROBLEM, solution, SMALL)
    assert (ragged.kind, ragged.line.file) == ("out-of-bounds", str(solution))
