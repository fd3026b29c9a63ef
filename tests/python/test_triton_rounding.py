"""Bounds, blame and other builds of Triton kernels."""

import kernels
import torch
from torch.nn import functional
from wrappers import scale, total

import kerneq


def reference(x, w):
    return functional.rms_norm(x, (96,), w, 1e-6)


def test_a_kernel_is_bounded_against_an_exact_reference():
    report = kerneq.bound(reference, kernels.rms_norm, *(kerneq.tensor(s, min=-2, max=2) for s in ((4, 96), (96,))))
    assert report.verdict == "bounded"
    assert report.outputs["out"]["reference"]["absolute"] == 0
    assert 0 < report.outputs["out"]["candidate"]["found"] <= report.outputs["out"]["candidate"]["absolute"] < 1e-3
    assert report.tolerance is not None


def test_an_overflow_in_f16_comes_with_its_input():
    report = kerneq.bound(lambda x: 2 * x, scale, kerneq.tensor(8, dtype=torch.float16, min=0, max=60000))
    assert report.hazards[0]["kind"] == "overflow"
    assert (2 * report.witness["x"]).isinf().any()


def test_blame_names_the_line_of_the_epsilon():
    report = kerneq.check(
        reference, lambda x, w: kernels.rms_norm(x, w, True), kerneq.tensor(4, 96), kerneq.tensor(96), blame=True
    )
    with open(kernels.__file__) as source:
        lines = source.readlines()
    assert any("- eps" in lines[line.number - 1] for line in report.blame[:3])


def test_a_kernel_equals_itself_across_builds_unless_it_depends_on_one():
    def by_device(x):
        return scale(x, float(torch.cuda.get_device_capability()[0]))

    report = kerneq.check_across(total, kerneq.tensor(64))
    assert report.verdict == "equivalent"
    assert {"num_warps=8", "num_stages=1", "sm_90"} <= report.data["across"].keys()
    assert kerneq.check_across(by_device, kerneq.tensor(64)).data["variant"] == "sm_90"
