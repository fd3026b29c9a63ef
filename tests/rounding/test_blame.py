"""Blame finds the line and the launch, and --across finds a build that differs."""

import shutil

import pytest
from rounding import blame

import kerneq

needs_nvcc = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")

SOURCE = """
__global__ void square(const float* x, float* y, int fault) {
  const float v = x[threadIdx.x];
  const float shifted = fault ? v - 1 : v + 1;
  y[threadIdx.x] = shifted * shifted;
}
__global__ void total(const float* x, float* y, int backwards) {
  float sum = 0;
  for (int i = 0; i < 8; ++i) sum += x[backwards ? 7 - i : i];
#if __CUDA_ARCH__ == 860
  sum += 1;
#endif
  *y = sqrtf(sum);
}
"""


@pytest.fixture
def pipeline(tmp_path):
    (tmp_path / "kernels.cu").write_text(SOURCE)
    tensors = {"x": (8, "in"), "t": (8, "scratch"), "y": (1, "out")}
    text = "[tensors]\n" + "".join(
        f'{k} = {{ type = "f32", shape = [{n}], role = "{r}" }}\n' for k, (n, r) in tensors.items()
    )
    for flag, side in enumerate(("reference", "candidate")):
        for kernel, block, args in (("square", 8, '"x", "t"'), ("total", 1, '"t", "y"')):
            text += f'[[{side}]]\nsource = "kernels.cu"\nkernel = "{kernel}"\n'
            text += f"grid = [1]\nblock = [{block}]\nargs = [{args}, {flag}]\n"
    (tmp_path / "pipeline.toml").write_text(text)
    return tmp_path / "pipeline.toml"


def test_a_mutated_line_is_nearly_always_among_the_first_three(tmp_path):
    ranks = [rank for seed in range(60) if (rank := blame.rank_of_mutation(tmp_path, seed)) is not None]
    assert len(ranks) > 40
    assert sum(rank < 3 for rank in ranks) >= 0.9 * len(ranks)


@needs_nvcc
def test_the_earlier_launch_of_a_pipeline_is_blamed_and_a_plain_check_blames_nothing(pipeline):
    first = kerneq.check_file(pipeline, blame=True).data["blame"][0]
    assert (first["launch"], first["kernel"], first["line"]) == (0, "square", 4)
    assert "blame" not in kerneq.check_file(pipeline).data


@needs_nvcc
def test_a_build_that_differs_is_named(pipeline):
    report = kerneq.check_file(pipeline, across=True)
    assert (report.verdict, report.data["variant"]) == ("inequivalent", "sm_86")
    assert report.data["across"]["-O0"] == "equivalent"


def test_ptx_has_no_other_builds(tmp_path):
    blame.rank_of_mutation(tmp_path, 0)
    with pytest.raises(kerneq.InputError, match="build in other ways"):
        kerneq.check_file(tmp_path / "blame.toml", across=True)
