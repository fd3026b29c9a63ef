"""What Triton's launcher and autotuner do around a launch."""

import contextvars

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_wait
from wrappers import add_up, scale, scale_kernel, tuned

import kerneq

X = kerneq.tensor(32)


def double(x):
    return 2 * x


def test_a_sum_that_is_not_reset_adds_up_the_timing_runs():
    report = kerneq.check(torch.sum, add_up(tuned(64, 128, reset_to_zero=None)), X)
    assert report.verdict == "inequivalent"
    assert report.data["first_call"]
    assert "reset_to_zero" in report.text


def test_a_hook_may_do_the_resetting():
    def clear(arguments, reset_only=False):
        arguments["out_ptr"].zero_()

    assert kerneq.check(torch.sum, add_up(tuned(64, 128, reset_to_zero=None, pre_hook=clear)), X)


def test_reset_to_zero_also_clears_what_the_wrapper_put_there():
    report = kerneq.check(lambda x: x.sum() + 1, add_up(tuned(64, 128), torch.ones), X)
    assert report.data["first_call"]


@pytest.mark.parametrize(("restored", "verdict"), [(None, "inequivalent"), (["out_ptr"], "equivalent")])
def test_an_update_in_place_must_be_restored_even_if_two_cancel(restored, verdict):
    def negate(x):
        x = x.clone()
        tuned(32, 64, reset_to_zero=None, restore_value=restored)(scale_kernel)[(1,)](x, x, 32, 1, -1.0)
        return x

    assert kerneq.check(torch.neg, negate, X).verdict == verdict


@triton.jit
def partial_sums(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    tl.store(out_ptr + tl.program_id(0), tl.sum(tl.load(x_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))))


@pytest.mark.parametrize("blocks", [(16, 32), (32, 16)])
def test_a_timing_run_leaves_the_cells_that_only_its_configuration_writes(blocks):
    kernel = tuned(*blocks, reset_to_zero=None)(partial_sums)

    def wrapper(x):
        parts = x.new_zeros(2)
        kernel[lambda meta: (32 // meta["BLOCK"],)](x, parts, 32)
        return parts.sum()

    report = kerneq.check(torch.sum, wrapper, X)
    assert report.data["first_call"]
    assert "BLOCK=32" in report.configuration


def test_a_tuner_that_is_made_in_each_call_has_every_configuration_checked():
    report = kerneq.check(torch.sum, lambda x: add_up(tuned(64, 8))(x), X)
    assert "BLOCK=8" in report.configuration


def test_a_key_that_is_known_is_not_pruned_again():
    def fitting(configurations, arguments, **_):
        return [each for each in configurations if each.kwargs["BLOCK"] == len(arguments["x_ptr"])]

    configurations = [triton.Config({"BLOCK": block}) for block in (32, 64)]
    kernel = triton.autotune(configurations, [], {"early_config_prune": fitting})(scale_kernel)

    def wrapper(*rows):
        outs = [torch.zeros_like(row) for row in rows]
        for row, out in zip(rows, outs, strict=True):
            kernel[(1,)](row, out, len(row), 1, 2.0)
        return outs

    assert kerneq.check(lambda x, y: (2 * x, 2 * y), wrapper, kerneq.tensor(64), X).verdict == "equivalent"
    assert kerneq.check(lambda x, y: (2 * x, 2 * y), wrapper, X, kerneq.tensor(64)).verdict == "inequivalent"


@triton.jit
def dependent(x_ptr, out_ptr, WAITS: tl.constexpr):
    if WAITS == "first":
        gdc_wait()
    x = tl.load(x_ptr + tl.arange(0, 32))
    if WAITS == "late":
        gdc_wait()
    tl.store(out_ptr + tl.arange(0, 32), x)


@pytest.mark.parametrize(("waits", "verdict"), [("first", "equivalent"), ("late", "unknown"), ("never", "unknown")])
def test_a_dependent_launch_must_wait_before_it_uses_memory(waits, verdict):
    def wrapper(x):
        out = torch.empty_like(x)
        dependent[(1,)](scale(x), out, waits, launch_pdl=True)
        return out

    assert kerneq.check(double, wrapper, X, device="H100").verdict == verdict


@triton.jit
def described(x_ptr, out_ptr):
    tl.store(out_ptr + tl.arange(0, 32), tl.make_tensor_descriptor(x_ptr, [32], [1], [32]).load([0]))


def test_scratch_memory_comes_from_the_allocator_that_was_set():
    def wrapper(x):
        out = torch.empty_like(x)
        described[(1,)](x, out)
        return out

    def verdict(most=None):
        if most is not None:
            triton.set_allocator(lambda size, *_: torch.empty(min(size, most), dtype=torch.int8, device="cuda"))
        return kerneq.check(torch.clone, wrapper, X, device="H100").verdict

    assert contextvars.Context().run(verdict) == "unknown"
    assert contextvars.Context().run(verdict, 1 << 20) == "equivalent"
    assert contextvars.Context().run(verdict, 16) in ("unsafe", "unknown")


@triton.jit
def narrow_scalars(x_ptr, out_ptr, half: tl.float16, brain: tl.bfloat16, floor):
    x = tl.load(x_ptr + tl.arange(0, 32))
    tl.store(out_ptr + tl.arange(0, 32), tl.maximum(x * half + brain, floor))


def test_a_scalar_is_narrowed_as_the_launcher_does_it():
    def wrapper(x):
        out = torch.empty_like(x)
        narrow_scalars[(1,)](x, out, 2049.0, 257.5, -1e300)
        return out

    assert kerneq.check(lambda x: 2048 * x + 256, wrapper, X)


@triton.jit
def two_results(x_ptr, right_ptr, wrong_ptr):
    x = tl.load(x_ptr + tl.arange(0, 32))
    tl.store(right_ptr + tl.arange(0, 32), 2 * x)
    tl.store(wrong_ptr + tl.arange(0, 32), 3 * x)


def test_a_report_names_the_store_behind_a_copy():
    def wrapper(x):
        right, wrong = torch.empty_like(x), torch.empty_like(x)
        two_results[(1,)](x, right, wrong)
        return right, wrong.view(4, 8).T

    report = kerneq.check(lambda x: (2 * x, 2 * x.view(4, 8).T), wrapper, X)
    assert report.line.number == two_results.fn.__code__.co_firstlineno + 4
    assert "tl.store(wrong_ptr" in report.text
    assert "tl.store(right_ptr" not in report.text
