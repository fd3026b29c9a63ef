"""A library's GPU tests, as people write them. Each name starts with the outcome that `--kerneq` must give it."""

import unittest

import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@triton.jit
def relu_kernel(x, y, n, floor, EXTRA: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(y + i, tl.maximum(tl.load(x + i, i < n, 0.0), floor), i < n + EXTRA)


@triton.jit
def product_kernel(x, w, y, n, factor):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(y + i, factor * tl.load(x + i, i < n, 0.0) * tl.load(w + i, i < n, 0.0), i < n)


@triton.jit
def lookup_kernel(table, ids, y, most):
    i = tl.arange(0, 8)
    tl.store(y + i, tl.load(table + tl.minimum(tl.load(ids + i), most)))


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 32})], key=[])
@triton.jit
def copy_kernel(x, y, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i))


def relu(x, floor=0.0, extra=0, out=None):
    assert x.is_cuda
    out = torch.empty_like(x) if out is None else out
    relu_kernel[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), floor, extra)
    return out


def product(x, w, factor=1.0):
    y = torch.empty_like(x)
    product_kernel[(triton.cdiv(x.numel(), 64),)](x, w.contiguous(), y, x.numel(), factor)
    return y


def lookup(table, ids, most):
    y = table.new_empty(8)
    lookup_kernel[(1,)](table, ids, y, most)
    return y


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.save_for_backward(x)
        ctx.slope = slope
        return product(x, x)

    @staticmethod
    def backward(ctx, grad):
        assert grad.is_cuda
        return product(*ctx.saved_tensors, grad, ctx.slope), None


def assert_ratio(label, expected, actual, ratio):
    assert (expected - actual).square().mean().sqrt().item() <= ratio * expected.square().mean().sqrt().item(), label


STREAM = torch._C._cuda_getCurrentRawStream(0)
SHARED = torch.randn(100, device="cuda")


@pytest.fixture
def scaled():
    x = torch.zeros(2, 50)
    x[1] = torch.randn(50) * 3
    return x.cuda()


def test_equivalent_when_compiled():
    x = torch.randn(4, 8, device="cuda")
    assert_close(torch.compile(lambda x: x.softmax(-1))(x), x.softmax(-1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_equivalent_relu(dtype):
    x = torch.randn(100, device="cuda", dtype=dtype)
    assert_close(relu(x), x.relu())


def test_inequivalent_below_the_tolerance():
    x = torch.randn(100).cuda()
    assert_close(relu(x, 1e-6), x.relu())


def test_inequivalent_with_the_sides_swapped():
    x = torch.randn(100).to("cuda")
    assert torch.allclose(x.relu(), relu(x, 1e-6), atol=1e-3)


def test_unsafe_stray_write():
    x = torch.randn(100, device="cuda")
    assert torch.equal(relu(x, extra=1), x.relu())


def test_safe_with_no_comparison():
    assert relu(torch.randn(100, device="cuda")).shape == (100,)


def test_equivalent_within_the_range_of_rand():
    x, y = torch.rand(100, device="cuda"), torch.empty(100, device="cuda").uniform_(2, 3)
    assert_close([relu(x), relu(y, 2.0)], [x, y])


def test_inequivalent_at_the_edge_of_uniform():
    y = torch.empty(100, device="cuda").uniform_(2, 3)
    assert_close(relu(y, 2.000001), y)


def test_equivalent_within_the_range_of_randint():
    table, ids = torch.randn(1000, device="cuda"), torch.randint(0, 1000, (8,), device="cuda")
    assert_close(lookup(table, ids, 999), table[ids])


def test_inequivalent_at_the_last_index():
    table, ids = torch.randn(1000, device="cuda"), torch.randint(0, 1000, (8,), device="cuda")
    assert_close(lookup(table, ids, 998), table[ids])


def test_equivalent_with_a_drawn_size():
    lengths = torch.randint(1, 50, (3,), device="cuda")
    x = torch.randn(int(lengths.sum()), device="cuda")
    assert_close(relu(x)[: lengths[0]], x.relu()[: lengths[0]])


def test_equivalent_with_a_drawn_mask():
    x, mask = torch.randn(100, device="cuda"), torch.rand(100, device="cuda") < 0.5
    assert_close(relu(x)[mask], x[mask].relu())


def test_equivalent_after_the_same_seed():
    draws = [torch.manual_seed(1) and torch.randn(100, device="cuda") for _ in range(2)]
    assert_close(relu(draws[0]), draws[1].relu())


def test_inequivalent_for_two_draws():
    torch.manual_seed(1)
    x, y = torch.randn(100, device="cuda"), torch.randn(100)
    assert_close(relu(x), y.cuda().relu())


def test_equivalent_in_place():
    x = torch.randn(100, device="cuda")
    expected = x.relu()
    assert_close(relu(x, out=x), expected)


def test_equivalent_with_a_reference_that_reads_the_update():
    x = torch.randn(100, device="cuda")
    assert_close(relu(x, out=x), x.abs())


def test_inequivalent_on_a_copy_from_before_the_update():
    x = torch.randn(100, device="cuda")
    before = x.clone()
    relu(x, out=x)
    assert_close(product(before, x), x * before.abs() + before.clamp(max=0))


def gradients(slope):
    x = torch.randn(100, device="cuda", requires_grad=True)
    twin, incoming = x.detach().clone().requires_grad_(), torch.randn_like(x)
    Square.apply(x, slope).backward(incoming)
    return x.grad, torch.autograd.grad(twin * twin, twin, incoming)[0]


def test_equivalent_gradients():
    assert_close(*gradients(2.0))


def test_inequivalent_gradients():
    assert_close(*gradients(2.000001))


def test_equivalent_through_a_checkpoint():
    x = torch.randn(100, device="cuda", requires_grad=True)
    checkpoint(lambda x: Square.apply(x * x, 2.0), x, use_reentrant=False).sum().backward()
    assert_close(x.grad, 4 * x**3)


def test_equivalent_with_a_module():
    layer = torch.nn.Linear(8, 4).to("cuda")
    x = torch.randn(3, 8, device="cuda")
    relu(layer(x))
    assert_close(relu(layer(x)), F.relu(x @ layer.weight.T + layer.bias))


def test_equivalent_from_a_fixture(scaled):
    assert_close(relu(scaled)[0], scaled[0])


def test_inequivalent_from_a_fixture(scaled):
    assert_close(relu(scaled, -100.0), scaled)


def test_inequivalent_from_the_module():
    assert_close(relu(SHARED, -100.0), SHARED)


def test_unsafe_in_a_later_configuration():
    x = torch.randn(64, device="cuda")
    copy_kernel[(1,)](x, y := torch.empty_like(x))
    assert_close(y, x)


@pytest.mark.kerneq(compare=assert_ratio)
def test_equivalent_by_the_projects_comparison():
    x = torch.randn(100, device="cuda")
    assert_ratio("y", x.relu(), relu(x), 0.01)


@pytest.mark.kerneq(compare="assert_ratio")
def test_inequivalent_by_the_projects_comparison():
    x = torch.randn(100, device="cuda")
    assert_ratio("y", x.relu(), relu(x, 1e-6), 0.01)


def test_equivalent_although_its_error_is_printed():
    x = torch.randn(100, device="cuda")
    print(f"{(relu(x) - x.relu()).abs().max().item():.3f}")
    assert_close(relu(x).cpu(), x.cpu().double().relu(), check_dtype=False)


def test_equivalent_to_a_number():
    assert_close(relu(torch.rand(100, device="cuda"), 2.0).max().item(), 2)


def test_equivalent_with_a_tolerance_from_the_data():
    x = torch.randn(100, device="cuda")
    assert torch.allclose(relu(x), other=x.relu(), atol=2 * (x + 0.3 - 0.3 - x).abs().max().item())


def test_equivalent_with_a_branch_after_a_drawn_index():
    x, ids = torch.randn(100, device="cuda"), torch.randint(0, 100, (2,), device="cuda")
    picked = x[ids] * (ids >= 0)
    assert_close(ids.abs(), ids)
    assert (ids >= 0).sum().item() == 2
    assert_close(relu(x)[ids], picked if (picked > 0).all() else picked.relu())


def test_equivalent_where_equal_only_steers():
    x = torch.randn(2, device="cuda")
    y = x if torch.equal(x, x.abs()) else relu(x)
    assert_close(y, x.relu())


def test_unknown_where_a_difference_is_asserted():
    x = torch.randn(100, device="cuda")
    assert not torch.equal(relu(x), x)


def test_unknown_for_a_read_of_the_data():
    x = torch.randn(100, device="cuda")
    assert min(relu(x).tolist()) >= 0


@pytest.mark.kerneq(timeout=1)
def test_unknown_at_the_time_limit():
    while torch.randn(1, device="cuda").numel():
        pass


def test_raised_for_another_type():
    x = torch.randn(100, device="cuda")
    assert_close(relu(x).half(), x.relu())


class Ramp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, at_zero):
        ctx.slopes = torch.where(x == 0, at_zero, (x > 0).float())
        return relu(x)

    @staticmethod
    def backward(ctx, grad):
        return product(ctx.slopes, grad), None


def compare_ramps(at_zero):
    x = torch.randn(8, device="cuda", requires_grad=True)
    y, grad = x.detach().clone().requires_grad_(), torch.randn_like(x)
    F.relu(x).backward(grad)
    Ramp.apply(y, at_zero).backward(grad)
    assert_close(y.grad, x.grad)


def test_equivalent_with_another_subgradient():
    compare_ramps(0.5)


def test_inequivalent_with_no_subgradient():
    compare_ramps(2.0)


@pytest.fixture
def moved():
    x = torch.randn(100)
    return x, x.to("cuda")


@pytest.mark.parametrize("in_fixture", [True, False])
def test_inequivalent_after_a_move_has_copied(moved, in_fixture):
    x, y = moved[0], moved[1] if in_fixture else moved[0].cuda()
    assert_close(relu(y, 1.0, out=y).cpu(), x.relu())


def test_unknown_although_the_cpu_has_a_fallback(scaled):
    assert_close(torch.linalg.eig(scaled[:, :2]) if scaled.is_cuda else scaled, scaled)


@pytest.fixture
def ragged():
    length = torch.randint(2, 50, (1,), device="cuda")
    return torch.randn(int(length), device="cuda"), length


def test_equivalent_with_a_size_from_a_fixture(ragged):
    x, length = ragged
    assert_close(lookup(x, (length - 1).repeat(8), 99), x[-1].expand(8))


@pytest.fixture
def unwritten():
    return torch.empty(100, device="cuda")


def test_unsafe_read_of_an_empty_fixture(unwritten):
    assert_close(relu(unwritten), torch.zeros_like(unwritten))


def test_inequivalent_for_two_generators():
    torch.manual_seed(0)
    x = torch.randn(100, device="cuda", generator=torch.Generator("cuda").manual_seed(0))
    assert_close(product(x, x), x * torch.randn(100).cuda())


def test_unknown_for_a_read_of_zeros_that_a_kernel_wrote():
    x = torch.rand(100, device="cuda")
    assert (relu(x, 2.0, out=torch.zeros_like(x)) == 2).all()


def test_unknown_where_a_comparison_is_to_fail():
    x = torch.randn(100, device="cuda")
    with pytest.raises(AssertionError):
        assert_close(relu(x), x)


def test_unknown_where_a_difference_is_only_printed():
    x = torch.randn(100, device="cuda")
    print("same" if torch.allclose(relu(x, 1.0), x.relu()) else "different")


def test_fixed_inputs_of_its_own():
    assert_close(relu(torch.tensor([-1.0, 2.0], device="cuda")), torch.tensor([0.0, 2.0], device="cuda"))


def test_no_kernel_with_a_raw_stream():
    assert torch.cuda.current_stream().cuda_stream == STREAM


def test_no_kernel_on_the_cpu():
    assert torch.randn(100).sort().values.tolist()[0] < 0


def test_skipped_by_itself():
    torch.randn(1, device="cuda")
    pytest.skip("not here")


class Unit(unittest.TestCase):
    def setUp(self):
        self.x = torch.randn(100, device="cuda")

    def test_equivalent_in_unittest(self):
        self.assertTrue(torch.allclose(relu(self.x), self.x.relu()))

    def test_inequivalent_in_a_subtest(self):
        with self.subTest():
            self.assertTrue(torch.allclose(relu(self.x, -100.0), self.x))
