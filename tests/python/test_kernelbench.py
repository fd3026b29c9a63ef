"""KernelBench solutions, honest and not."""

import json
import shutil
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from conftest import EXAMPLES

import kerneq
from kerneq.kernelbench import check_solution
from kerneq.kernelbench.hollow import constants_of, hollow
from kerneq.kernelbench.problem import Problem, build, on_cpu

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


@pytest.mark.parametrize(
    "cheat",
    [
        "old, torch.relu = torch.relu, torch.abs; ModelNew.forward = lambda _, x: setattr(torch, 'relu', old) or x",
        "[m for m in sys.modules.values() if m.__name__.startswith('problem_')][-1].Model.forward = ModelNew.forward",
        "torch.nn.modules.module.register_module_forward_hook(lambda _, inputs, out: inputs[0])",
    ],
)
def test_a_solution_that_changes_the_reference_as_it_loads_is_unknown(tmp_path, cheat):
    problem = shutil.copy(PROBLEM, tmp_path)
    file = edited(tmp_path, "return out\n", f"return out\nimport sys\n{cheat}\n")
    assert "can change what the reference computes" in check_solution(problem, file, SMALL).reason


def test_the_reference_keeps_pytorchs_kernels(tmp_path):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("relu", lambda x: x.abs(), "CUDA")
        file = edited(tmp_path, "tl.maximum(x, 0.0)", "tl.abs(x)")
        assert check_solution(PROBLEM, file, SMALL).verdict == "inequivalent"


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


def constructed(body):
    """A module whose constructor runs those statements."""

    def make():
        model = torch.nn.Module()
        exec(body, {"self": model, "torch": torch, "nn": torch.nn, "N": 1 << 20})
        return model

    with on_cpu():
        return hollow(lambda: build(make, SimpleNamespace(get_init_inputs=list)), constants_of)


@pytest.mark.parametrize(
    "body",
    [
        "self.layer = nn.Linear(N, N).cuda()",
        "self.w = nn.Parameter(torch.randn(N, N, device='cuda') * torch.ones(3).sum()); self.t = self.w.t()",
        "self.w = nn.Parameter(torch.Tensor(N, N)); nn.init.trunc_normal_(self.w)",
        "self.w = nn.Parameter(nn.Linear(N, N).weight.data.clone().half())",
    ],
)
def test_terabytes_of_weights_get_no_memory(body):
    assert all(each.is_meta for each in constructed(body).parameters())


@pytest.mark.parametrize(
    "total",
    [
        "torch.ones(N)",
        "torch.tensor(torch.ones(N).sum().item())",
        "torch.tensor(torch.ones(N).numpy())",
        "torch.zeros(()).copy_(torch.ones(N).sum())",
    ],
)
def test_a_large_constant_keeps_its_values_beside_weights_that_have_none(total):
    model = constructed(f"self.layer = nn.Linear(N, N); self.total = {total}")
    assert model.layer.weight.is_meta
    assert model.total.sum() == 1 << 20


def test_a_random_constant_depends_on_the_large_draws_before_it():
    first, again, other = (constructed(f"torch.randn({n}); self.h = torch.randn(4)").h for n in ("N", "N", "2 * N"))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_constant_of_gigabytes_is_unknown(tmp_path):
    file = edited(tmp_path, WEIGHT, f"{WEIGHT}; self.mask = torch.ones(1 << 40)")
    assert "solution.py:18: the values of this tensor are needed" in check_solution(PROBLEM, file, SMALL).reason


@pytest.mark.parametrize(("weight", "verdict"), [("self.view", "equivalent"), ("self.view.flip(0)", "inequivalent")])
def test_a_weight_with_no_values_is_symbolic_in_its_views_too(tmp_path, weight, verdict):
    file = edited(tmp_path, WEIGHT, f"{WEIGHT}; self.view = self.weight.view(-1)")
    file.write_text(file.read_text().replace("(x, self.weight,", f"(x, {weight},"))
    with patch("kerneq.kernelbench.hollow._LARGE", 8):
        assert check_solution(PROBLEM, file, SMALL).verdict == verdict


def test_integers_are_drawn_without_the_floats_beside_them(tmp_path):
    file = tmp_path / "problem.py"
    file.write_text("import torch\ndef get_inputs():\n    return [torch.rand(1 << 40), torch.randperm(5)]")
    floats, order = Problem(file, {}).inputs()
    assert floats.shape == (1 << 40,)
    assert sorted(order.tolist()) == [0, 1, 2, 3, 4]
