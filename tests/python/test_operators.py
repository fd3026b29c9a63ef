"""A stand-in gets the kernels that a tensor on a GPU would: those of `torch.library`, and those of autocast."""

from contextlib import contextmanager

import pytest
import torch
import torch.nn.functional as F
from torch.library import Library, custom_op, triton_op, wrap_triton
from wrappers import scale, scale_kernel

import kerneq

X = kerneq.tensor(4, 8)
TAKES_NUMBERS = pytest.mark.skipif(not hasattr(torch.overrides, "redispatch_function"), reason="an early PyTorch")
aten = torch.ops.aten


def double(x):
    return 2 * x


def verdict(*args, **options):
    return kerneq.check(*args, **options).verdict


@contextmanager
def registered(name, kernel, key="CUDA"):
    library = Library("aten", "IMPL")
    library.impl(name, kernel, key)
    try:
        yield
    finally:
        library._destroy()


def wrapped(x: torch.Tensor, factor: float) -> torch.Tensor:
    out = torch.empty_like(x)
    wrap_triton(scale_kernel)[(1,)](x, out, x.numel(), 1, factor, BLOCK=64)
    return out


def test_wrap_triton_launches_its_kernel():
    assert verdict(double, lambda x: wrapped(x, 2.0), X) == "equivalent"
    assert verdict(double, lambda x: wrapped(x, 3.0), X) == "inequivalent"


@pytest.mark.parametrize(("factor", "expected"), [(2.0, "equivalent"), (3.0, "inequivalent")])
def test_a_triton_op_has_the_derivative_that_is_registered(factor, expected):
    op = triton_op(f"kerneq_tests::wrapped_{expected}", wrapped, mutates_args=())
    op.register_autograd(lambda _, incoming: (op(incoming, factor), None))
    assert verdict(double, lambda x: op(x, 2.0), X, backward=True) == expected


def test_an_operator_runs_its_kernel_for_cuda():
    library = Library("kerneq_devices", "DEF")
    library.define("twice(Tensor x) -> Tensor")
    library.impl("twice", lambda x: scale(x, 3.0), "CompositeExplicitAutograd")
    assert verdict(double, torch.ops.kerneq_devices.twice, X) == "inequivalent"
    library.impl("twice", scale, "CUDA")
    assert verdict(double, torch.ops.kerneq_devices.twice, X) == "equivalent"
    library.impl("twice", torch.neg, "CPU")
    assert (
        verdict(torch.neg, lambda x: torch.ops.kerneq_devices.twice(x.cpu()), X, require_launch=False) == "equivalent"
    )


@pytest.mark.parametrize(
    ("name", "key", "call"),
    [
        pytest.param("mul.Tensor", "CUDA", lambda x: x * 5.0, marks=TAKES_NUMBERS),
        ("square", "CUDA", torch.square),
        ("neg", "AutogradCUDA", torch.neg),
    ],
)
def test_a_kernel_that_replaces_pytorchs_is_run(name, key, call):
    def candidate(x):
        with registered(name, lambda x, *_: scale(x), key):
            return call(x)

    assert verdict(double, candidate, X) == "equivalent"
    assert verdict(call, candidate, X) == "inequivalent"


def test_a_replacement_may_fall_back_to_pytorchs_kernel():
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CompositeExplicitAutograd)
    with registered("abs", lambda x: aten.abs.default.redispatch(keys, scale(x))):
        assert verdict(lambda x: 2 * x.maximum(-x), torch.abs, X) == "equivalent"


def test_a_replacement_does_not_deliver_the_results():
    with registered("copy_", lambda target, *_: target.zero_()):
        assert verdict(torch.neg, scale, X) == "inequivalent"


@custom_op("kerneq_tests::gram", mutates_args=())
def gram(x: torch.Tensor) -> torch.Tensor:
    return x @ x.T


@custom_op("kerneq_tests::in_half", mutates_args=())
def in_half(x: torch.Tensor) -> torch.Tensor:
    return scale(x)


in_half.register_autocast("cuda", torch.float16)


def test_autocast_gives_the_types_of_a_gpu():
    def candidate(x):
        with torch.autocast("cuda", dtype=torch.bfloat16):
            y = F.linear(x, x)
            narrow = y, gram(x), torch.einsum("ab,cb", x, x), F.scaled_dot_product_attention(*[x[None]] * 3)
            assert {each.dtype for each in narrow} == {torch.bfloat16}
            assert {each.dtype for each in (y.softmax(-1), y.sum(), y.norm(), y**2, x + 1)} == {torch.float32}
            assert in_half(x).dtype == torch.float16
            assert (x.cpu() @ x.cpu().T).dtype == torch.float32
            return scale(y)

    report = kerneq.assert_equivalent(lambda x: 2 * x @ x.T, candidate, X)
    assert "bfloat16" in report.warnings[0]


def test_gradients_pass_through_autocast():
    def cast(a, b):
        with torch.autocast("cuda"):
            return (a @ b.T).float()

    assert verdict(F.linear, cast, X, kerneq.tensor(2, 8), backward=True, require_launch=False) == "equivalent"


def test_a_conditional_operator_takes_both_branches():
    def chosen(x):
        return torch.ops.higher_order.cond(x[0, 0] > 0, scale, torch.neg, (x,))

    assert verdict(lambda x: torch.where(x[0, 0] > 0, 2 * x, -x), chosen, X) == "equivalent"
    assert verdict(double, chosen, X) == "inequivalent"
