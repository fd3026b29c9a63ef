"""Tensors on the host, and memory that two tensors, or a tensor and an array, share."""

import numpy
import pytest
import torch
from torch.nn import functional as F
from torch.nn.attention.bias import causal_lower_right
from wrappers import scale

import kerneq

X = kerneq.tensor(4)
ONES = torch.ones(4)


def verdict(reference, candidate, *args):
    return kerneq.check(reference, candidate, *(args or [X]), require_launch=False).verdict


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(4),
        lambda: torch.ones(4, device="cpu"),
        lambda: torch.ones(4, pin_memory=True),
        lambda: torch.zeros(8)[2:6] + 1,
        lambda: torch.tensor([1.0] * 4),
        lambda: ONES,
    ],
)
@pytest.mark.parametrize("upload", [lambda t, x: t.cuda(), lambda t, x: t.to(x), lambda t, x: t.to(device=x.device)])
def test_an_upload_is_a_copy(make, upload):
    def wrapper(x):
        host = make()
        scale(x, out=upload(host, x))
        return x * upload(host, x)

    assert verdict(torch.clone, wrapper) == "equivalent"


def test_a_tensor_on_the_device_is_not_copied_to_it():
    def wrapper(x):
        out = torch.ones_like(x)
        scale(x, out=out.cuda().to(x.device).type_as(x))
        return out

    assert verdict(lambda x: 2 * x, wrapper) == "equivalent"


def test_a_tensor_on_the_cpu_says_so_and_no_kernel_reaches_it():
    def careful(x):
        x = x.cpu() + 0
        return scale(x if x.is_cuda else x.cuda())

    assert verdict(lambda x: 2 * x, careful) == "equivalent"
    assert "on the CPU" in kerneq.check(lambda x: 2 * x, lambda x: scale(x, out=x.cpu()), X).reason
    assert "PyTorch refuses" in kerneq.check(lambda x: 4 * x, lambda x: scale(x + x.cpu()), X).reason


def through_an_array(x):
    factors = torch.ones(4)
    factors.numpy()[:] = 2
    return x * factors.cuda()


def through_the_tensor(x):
    factors = torch.ones(4)
    array = factors.numpy()
    factors.mul_(2)
    return x * float(array[0])


def after_wrapping(wrap):
    def wrapper(x):
        array = numpy.ones(4, dtype=numpy.float32)
        factors = wrap(array)
        x = x * factors.cuda()
        array[:] = 2
        return x * factors.cuda()

    return wrapper


@pytest.mark.parametrize(
    "wrapper", [through_an_array, through_the_tensor, after_wrapping(torch.from_numpy), after_wrapping(torch.as_tensor)]
)
def test_a_change_to_memory_that_numpy_shares_is_not_lost(wrapper):
    assert "NumPy" in kerneq.check(torch.clone, wrapper, X, require_launch=False).reason


def test_an_array_that_stays_as_it_is_may_be_shared():
    def wrapper(x):
        return x * torch.from_numpy(torch.full((4,), 2.0).numpy()).cuda()

    assert verdict(lambda x: 2 * x, wrapper) == "equivalent"


def test_examples_that_overlap_are_not_separate_inputs():
    base = torch.zeros(4, 4)
    assert verdict(torch.add, torch.add, base[:3], base[1:]) == "unknown"
    assert verdict(torch.add, torch.add, base[:, :2], base[:, 2:]) == "equivalent"
    assert verdict(torch.add, lambda a, b: 2 * a, base[0], base[0]) == "equivalent"


def test_an_update_that_reads_its_neighbours_is_no_pass():
    def update(target, source):
        def wrapper(x):
            x = x.clone()
            x[:, target] += x[:, source]
            return x

        return verdict(wrapper, wrapper, kerneq.tensor(3, 4))

    assert update(slice(1, 4), slice(0, 3)) == "unknown"
    assert update(slice(2, 4), slice(0, 2)) == update(slice(0, 2), slice(0, 2)) == "equivalent"


class Doubling(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        result = super().__torch_function__(func, types, args, kwargs)
        return result + result if func is torch.mul else result


def test_a_subclass_is_not_taken_for_its_elements():
    ones = ONES.as_subclass(Doubling)
    assert verdict(torch.clone, lambda x: torch.mul(x, ones)) == "unknown"


def test_a_causal_bias_is_its_mask():
    def attention(mask):
        return lambda q, k: F.scaled_dot_product_attention(q, k, k, mask)

    biased, heads = attention(causal_lower_right(2, 3)), (kerneq.tensor(1, 2, 2), kerneq.tensor(1, 3, 2))
    assert verdict(biased, attention(torch.ones(2, 3, dtype=torch.bool).tril(1)), *heads) == "equivalent"
    assert verdict(biased, attention(None), *heads) == "inequivalent"
