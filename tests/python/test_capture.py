"""A wrapper runs unchanged, and what it does is what is checked."""

import functools
import inspect

import pytest
import torch
import triton
from wrappers import Scale, add_up, double_tile, greatest, quantise, scale, scale_op, total, tuned

import kerneq

X = kerneq.tensor(100)


def double(x):
    return 2 * x


def verdict(*args, **options):
    report = kerneq.check(*args, **options)
    return f"{report.verdict} {report.kind}" if report.kind else report.verdict


@pytest.mark.parametrize("device", ["A100", "H100"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_wrapper_is_equivalent_on_each_device(device, dtype):
    assert verdict(double, scale, kerneq.tensor(100, dtype=dtype), device=device) == "equivalent"


def test_a_wrapper_sees_its_device():
    def by_device(x):
        return scale(x, float(torch.cuda.get_device_capability()[0] - 7))

    assert verdict(double, by_device, X, device="H100") == "equivalent"
    assert verdict(double, by_device, X, device="A100") == "inequivalent"
    with kerneq.device("sm_90"):
        assert verdict(double, by_device, X) == "equivalent"


def test_operations_between_launches_are_part_of_the_program():
    assert verdict(lambda x: 4 * x.flip(0) + 2, lambda x: scale(scale(x).flip(0).add_(1)), X) == "equivalent"
    assert verdict(lambda x: 4 * x + 2, lambda x: scale(scale(x).flip(0).add_(1)), X) == "inequivalent"


def test_strides_are_those_of_the_example():
    column = torch.empty(50, 3)[:, 1]
    assert verdict(double, lambda x: scale(x, stride=x.stride(0)), column) == "equivalent"
    assert verdict(double, scale, column) == "unsafe uninitialized"
    assert verdict(double, scale, torch.empty(6, 4).t()) == "inequivalent"


def test_a_kernel_is_given_the_strides_that_a_gpu_would_choose():
    def convolved(x):
        return torch.conv2d(x.contiguous(memory_format=torch.channels_last), x, padding=1)

    def attended(x):
        return torch.nn.functional.scaled_dot_product_attention(x, x, x)

    x = kerneq.tensor(1, 2, 2, 4)
    assert verdict(lambda x: 2 * attended(x), lambda x: scale(attended(x).contiguous()), x) == "equivalent"
    assert verdict(lambda x: 2 * attended(x), lambda x: scale(attended(x)), x) == "inequivalent"
    x = kerneq.tensor(2, 2, 1, 2)
    assert verdict(lambda x: 2 * convolved(x), lambda x: scale(convolved(x).contiguous()), x) == "equivalent"
    assert verdict(lambda x: 2 * convolved(x), lambda x: scale(convolved(x)), x) == "inequivalent"


def test_alignment_chooses_the_specialisation(tmp_path):
    def ptx(x):
        kerneq.assert_equivalent(double, kerneq.configured(scale, BLOCK=512), x).save(tmp_path / f"{x.offset}.toml")
        return next(tmp_path.glob(f"{x.offset}-ptx/scale_kernel*")).read_text()

    assert "ld.global.v4" in ptx(kerneq.tensor(512))
    assert "ld.global.v4" not in ptx(kerneq.tensor(512, offset=1))


def test_empty_is_uninitialised_and_zeros_is_zero():
    def half(allocate):
        def wrapper(x):
            out = allocate(x)
            scale(x[:50], out=out)
            return out

        return wrapper

    def padded(x):
        return torch.cat([2 * x[:50], torch.zeros(50)])

    assert verdict(padded, half(torch.zeros_like), X) == "equivalent"
    assert verdict(padded, half(torch.empty_like), X) == "unsafe uninitialized"
    assert verdict(half(torch.empty_like), half(torch.empty_like), X) == "unsafe uninitialized"
    assert verdict(None, half(torch.empty_like), X) == "unsafe uninitialized"


@pytest.mark.parametrize("mark", ["x", 0, X])
def test_a_changed_input_differs_unless_it_may_be_overwritten(mark):
    def in_place(x):
        return scale(x, out=x)

    assert kerneq.check(double, in_place, X).data["witness"]["tensor"] == "x"
    assert verdict(double, in_place, X, may_overwrite=[mark]) == "equivalent"
    assert verdict(lambda x: x.mul_(2), in_place, X) == "equivalent"


def test_results_may_be_nested_and_must_match_in_shape():
    assert verdict(lambda x: (2 * x, {"n": 3, "a": None}), lambda x: [scale(x), {"a": None, "n": 3}], X) == "equivalent"
    assert kerneq.check(lambda x: (2 * x, x), lambda x: (scale(x), -x), X).data["witness"]["tensor"] == "out_1"
    assert "[1, 100] in the candidate" in kerneq.check(double, lambda x: scale(x)[None], X).reason
    assert verdict(double, lambda x: (scale(x), x), X) == "inequivalent"
    assert verdict(lambda x: (2 * x).int(), scale, X) == "inequivalent"


def test_a_kernel_that_is_given_a_tensor_with_no_device_gets_a_warning():
    assert "no `device`" in kerneq.check(double, lambda x: scale(x, out=torch.empty(100)), X).warnings[0]
    assert not kerneq.check(double, lambda x: scale(x, out=torch.empty(100).to(x.device)), X).warnings


def test_a_check_of_nothing_is_an_error():
    with pytest.raises(kerneq.InputError, match="launches no kernel"):
        kerneq.check(double, double, X)
    with pytest.raises(kerneq.InputError, match="nothing to compare"):
        kerneq.check(lambda x: None, lambda x: (scale(x + 1), None)[1], X)
    assert "no result depends" in kerneq.check(double, lambda x: (scale(x + 1), 2 * x)[1], X).warnings[0]


def test_the_host_reads_concrete_tensors():
    def by_count(x, lengths):
        return scale(x, float((lengths > 0).sum().item() * lengths.tolist()[0]))

    assert verdict(lambda x, _: 6 * x, by_count, X, kerneq.tensor(values=[3, 0, 5])) == "equivalent"
    report = kerneq.check(lambda x, _: 6 * x, by_count, X, kerneq.tensor(3, dtype=torch.int32))
    assert report.reason.startswith(f"{__file__}:{inspect.getsourcelines(by_count)[1] + 1}: the host reads")


def test_a_concrete_tensor_that_a_kernel_changes_is_not_read_stale():
    def wrapper(x):
        factor = torch.ones(1, device="cuda")
        scale(factor, out=factor)
        return scale(x, factor.item())

    assert verdict(lambda x: x, wrapper, X) == "unknown"


def test_a_condition_on_the_host_forks():
    def skipping(factor):
        return lambda x, g: x if torch.equal(g, torch.tensor(factor)) else scale(x, 1.0) * g

    inputs = kerneq.tensor(8), kerneq.tensor()
    assert verdict(torch.mul, skipping(1.0), *inputs) == "equivalent"
    assert kerneq.check(torch.mul, skipping(3.0), *inputs).witness["g"].item() == 3


def test_an_assertion_on_the_host_must_hold_for_every_input():
    def asserting(x):
        assert (x >= 0).all()
        return scale(x)

    assert verdict(double, asserting, kerneq.tensor(8, min=0)) == "equivalent"
    assert verdict(double, asserting, kerneq.tensor(8)) == "unknown"


def test_a_doubt_outlasts_a_fallback_that_catches_it():
    def falling_back(x):
        try:
            return scale(x, x[0].item())
        except Exception:
            return scale(x)

    assert verdict(double, falling_back, X) == "unknown"


def test_a_second_stream_is_unknown():
    def wrapper(x):
        with torch.cuda.stream(torch.cuda.Stream()):
            return scale(x)

    assert verdict(double, wrapper, X) == "unknown"


def by_type(x):
    torch.accelerator.synchronize()
    assert x.type() == "torch.cuda.FloatTensor"
    return scale(x.type(torch.cuda.DoubleTensor).type("torch.cuda.FloatTensor"))


@pytest.mark.parametrize(
    "wrapper",
    [
        by_type,
        torch.inference_mode()(lambda x: scale(torch.dropout(x, 0.5, train=False))),
    ],
)
def test_the_habits_of_wrappers_are_followed(wrapper):
    assert verdict(double, wrapper, X) == "equivalent"


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_a_recurrent_module_is_a_reference(kind):
    assert verdict(kind(2, 2), kind(2, 2), kerneq.tensor(2, 1, 2), require_launch=False) == "equivalent"


def test_a_custom_operator_runs_its_kernel():
    assert verdict(double, lambda x: scale_op(x, 2.0), X) == "equivalent"
    assert verdict(double, lambda x: scale_op(x, 3.0), X) == "inequivalent"


def test_a_tensor_that_a_wrapper_caches_keeps_its_meaning():
    ramp = functools.cache(lambda: torch.arange(100, device="cuda").exp())
    for _ in range(2):
        assert verdict(lambda x: 2 * x * torch.arange(100).exp(), lambda x: scale(x * ramp()), X) == "equivalent"


@pytest.mark.parametrize("make", [lambda: torch.tensor(1.0).mul_(2), lambda: torch.arange(3.0)[2]])
def test_the_host_reads_a_cached_tensor_as_it_was_left(make):
    factor = functools.cache(make)
    for _ in range(2):
        assert verdict(double, lambda x: scale(x, factor().item()), X) == "equivalent"


@pytest.mark.parametrize("device", ["A100", "H100"])
def test_tensor_descriptors(device):
    assert verdict(double, double_tile, kerneq.tensor(8, 32), device=device) == "equivalent"
    assert verdict(double, double_tile, kerneq.tensor(9, 32), device=device) == "unsafe uninitialized"


def test_a_masked_load_with_no_other_gets_a_warning_only_where_it_matters():
    assert "masked load" in kerneq.assert_equivalent(torch.sum, total, kerneq.tensor(90)).warnings[0]
    assert not kerneq.assert_equivalent(double, scale, X).warnings


def test_every_autotuned_configuration_is_checked_and_the_failing_one_is_named():
    news = []
    report = kerneq.assert_equivalent(torch.sum, add_up(tuned(16, 64, 128)), kerneq.tensor(50), progress=news.append)
    assert report.data["configurations"] == {"checked": 2, "skipped": 1, "total": 3}
    assert "BLOCK=16" in report.warnings[0]
    assert news
    report = kerneq.check(torch.sum, add_up(tuned(64, 128, 32)), kerneq.tensor(50))
    assert report.verdict == "inequivalent"
    assert "BLOCK=32" in report.configuration


def test_a_budget_that_leaves_configurations_out_is_no_pass_unless_accepted():
    wrapper, x = add_up(tuned(64, 128, 32)), kerneq.tensor(50)
    assert "1 of 3" in kerneq.check(torch.sum, wrapper, x, tuning_budget=1e-9).reason
    assert "only 2 of 3" in kerneq.assert_equivalent(torch.sum, wrapper, x, configurations=2).warnings[0]


def test_reset_to_zero_does_not_clear_an_output_after_tuning():
    wrapper = add_up(tuned(64, 128), torch.empty)
    assert verdict(torch.sum, wrapper, kerneq.tensor(50)) == "unsafe uninitialized"


def test_a_kernel_is_checked_against_itself_in_another_configuration():
    x = kerneq.tensor(64)
    assert verdict(total, kerneq.configured(total, num_warps=1), x) == "equivalent"
    assert verdict(total, kerneq.configured(total, BLOCK=32), x) == "equivalent"
    once = add_up(tuned(64))
    assert verdict(once, kerneq.configured(once, BLOCK=32), x) == "inequivalent"
    with pytest.raises(kerneq.InputError, match="BLOK"):
        kerneq.check(total, kerneq.configured(total, BLOK=32), x)


def test_a_backward_pass_is_compared_with_autograd():
    wrong = functools.partial(kerneq.check, double, lambda x: Scale.apply(x, 3.0), X)
    assert wrong().verdict == "equivalent"
    assert wrong(backward=True).data["witness"]["tensor"] == "grad_x"
    assert verdict(double, lambda x: Scale.apply(x, 2.0), X, backward=True) == "equivalent"
    with pytest.raises(kerneq.InputError, match="autograd leads from no result"):
        kerneq.check(double, scale, X, backward=True)


class Doubled(torch.nn.Linear):
    def forward(self, x):
        self.seen = x
        return Scale.apply(super().forward(x), 2.0) / 2


class Unbiased(torch.nn.Linear):
    def forward(self, x):
        return scale(x @ self.weight.T, 1.0)


def test_the_parameters_of_modules_are_symbolic_and_paired_by_name():
    reference, candidate, x = torch.nn.Linear(3, 2), Doubled(3, 2), kerneq.tensor(4, 3)
    weight = candidate.weight
    assert verdict(reference, candidate, x, backward=True) == "equivalent"
    assert candidate.weight is weight
    assert not hasattr(candidate, "seen")
    torch.nn.init.zeros_(reference.bias)
    assert kerneq.check(reference, Unbiased(3, 2), x).witness["bias"].any()
    assert verdict(reference, lambda x: scale(x @ reference.weight.T, 1.0), x) == "inequivalent"
    assert verdict(lambda x: reference(x), lambda x: scale(x @ reference.weight.T, 1.0), x) == "inequivalent"


def test_a_module_is_not_refuted_by_a_copy_that_a_function_holds():
    reference, copy = torch.nn.Linear(3, 2), Doubled(3, 2)
    copy.load_state_dict(reference.state_dict())
    assert "both sides as modules" in kerneq.check(reference, lambda x: copy(x), kerneq.tensor(4, 3)).reason


def test_the_gradients_of_parameters_in_closures_are_compared():
    w, other = (torch.nn.Parameter(torch.ones(100)) for _ in range(2))
    check = functools.partial(kerneq.check, lambda x: x * 2 * w, backward=True)
    assert check(lambda x: x * Scale.apply(w, 2.0), X)
    assert check(lambda x: x * (Scale.apply(w, 2.0) / 2 + w), X)
    assert check(lambda x, apply=Scale.apply: x * apply(w, 2.0), X).verdict == "unknown"
    assert check(lambda x: x * Scale.apply(w, 3.0), X).data["witness"]["tensor"] == "grad_parameter"
    assert check(lambda x: x * Scale.apply(other, 3.0), X).verdict == "unknown"


def test_no_patch_outlives_a_check_even_if_a_side_raises():
    owners = [torch.cuda, triton.runtime.driver, triton.JITFunction, triton.runtime.Autotuner, triton.knobs.cache]
    owners += [torch.accelerator, torch.autograd.Function, torch.version, triton.knobs.compilation]
    owners += [triton.compiler.CompiledKernel, triton.compiler.compiler]
    before = [dict(vars(owner)) for owner in owners]
    kerneq.check(double, scale, X)
    with pytest.raises(ZeroDivisionError):
        kerneq.check(double, lambda x: scale(x, 1 / 0), X)
    assert [dict(vars(owner)) for owner in owners] == before
    assert torch.ones(1).device.type == "cpu"


def test_an_atomic_maximum_of_floats_is_no_race():
    assert verdict(torch.amax, greatest, X) == "equivalent"
    assert verdict(torch.amax, lambda x: greatest(x, 0.0), X) == "inequivalent"


def test_a_row_that_is_scaled_by_its_largest_magnitude_fits_a_byte():
    def reference(x):
        return (x / (x.abs().amax(1, keepdim=True).clamp(min=1e-5) / 127)).round().clamp(-128, 127).to(torch.int8)

    rows = kerneq.tensor(2, 64)
    assert verdict(reference, quantise, rows, reals_only=True, timeout=60) == "equivalent"
    # PyTorch multiplies by the reciprocal of 127 where the kernel divides, which can move a value across a tie.
    assert verdict(reference, quantise, rows, timeout=60) != "equivalent"
    assert verdict(reference, lambda x: quantise(x, 128.0), rows, timeout=60) == "inequivalent"


def test_an_epsilon_in_the_wrong_place_is_found():
    def cosine(x, y, floor):
        return (x * y).sum() / floor(x.square().sum().sqrt(), y.square().sum().sqrt())

    def each(x, y):
        return cosine(x, y, lambda a, b: a.clamp(min=1e-12) * b.clamp(min=1e-12))

    def together(x, y):
        return scale(cosine(x, y, lambda a, b: (a * b).clamp(min=1e-12)), 1.0)

    assert verdict(each, together, X, X, timeout=60) == "inequivalent"
