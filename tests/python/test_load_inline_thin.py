"""Sources of `load_inline` that use PyTorch's C++ interface, as thin.h gives it."""

import shutil

import pytest
import torch

import kerneq
from kerneq.capture.devices import DEVICES
from kerneq.inline import building, load_inline, thin
from kerneq.options import Session

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")

DECLARATIONS = """
torch::Tensor scaled(const torch::Tensor& x, double factor);
torch::Tensor by_accessor(torch::Tensor x, c10::optional<torch::Tensor> bias);
std::vector<torch::Tensor> by_operations(torch::Tensor x, std::vector<int64_t> shape, bool keeps);
torch::Tensor unwritten(torch::Tensor x, int count);
"""
SOURCE = """
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>

template <class T>
__global__ void scale(const T* x, T* y, float factor) { y[threadIdx.x] = x[threadIdx.x] * factor; }
__global__ void turn(torch::PackedTensorAccessor32<float, 2, torch::RestrictPtrTraits> x, float* y) {
  y[threadIdx.y * x.size(0) + threadIdx.x] = x[threadIdx.x][threadIdx.y];
}

torch::Tensor scaled(const torch::Tensor& given, double factor) {
  TORCH_CHECK(given.is_cuda() && given.dim() == 2, "x has the sizes ", given.sizes());
  const auto x = given.contiguous();
  auto y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "scaled", [&] {
    scale<scalar_t><<<1, x.numel(), 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), factor);
  });
  return y;
}

torch::Tensor by_accessor(torch::Tensor x, c10::optional<torch::Tensor> bias) {
  auto y = torch::zeros({x.size(-1), x.size(0)}, torch::dtype(torch::kFloat32).device(x.device()));
  turn<<<1, dim3(x.size(0), x.sizes()[1])>>>(x.packed_accessor32<float, 2, torch::RestrictPtrTraits>(),
                                             y.data_ptr<float>());
  if (bias.has_value()) y += *bias;
  return y;
}

std::vector<torch::Tensor> by_operations(torch::Tensor x, std::vector<int64_t> shape, bool keeps) {
  const auto y = scaled(x, 2).view(shape);
  auto product = torch::empty({y.size(0), y.size(0)}, y.options());
  at::mm_out(product, y, y.t());
  return {y.sum({1}, keeps), std::get<0>(y.max(0)), torch::cat({y, 3 * y[1].unsqueeze(0)}).to(torch::kHalf).relu_(),
          product / 2};
}

torch::Tensor unwritten(torch::Tensor x, int count) {
  auto y = torch::empty(x.sizes(), x.options());
  scale<<<1, count>>>(x.data_ptr<float>(), y.data_ptr<float>(), 1);
  return y;
}
"""
X = kerneq.tensor(4, 6)


@pytest.fixture(scope="module")
def extension():
    session = Session({})
    with session.limits.in_force():
        names = ["scaled", "by_accessor", "by_operations", "unwritten"]
        return load_inline(session, DEVICES["A100"], "thin", DECLARATIONS, SOURCE, names)


def test_a_common_source_needs_none_of_pytorchs_libraries(extension):
    assert extension._built.plan.libraries == []


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_a_dispatch_launches_the_kernel_of_the_type(extension, dtype):
    x = kerneq.tensor(4, 6, dtype=dtype)
    assert kerneq.check(lambda x: 3 * x.t(), lambda x: extension.scaled(x.t(), 3), x).verdict == "equivalent"


def test_an_accessor_has_the_strides_and_none_is_no_tensor(extension):
    def candidate(x, bias):
        return extension.by_accessor(x[:, ::2], None), extension.by_accessor(x, bias)

    report = kerneq.check(lambda x, bias: (x[:, ::2].t(), x.t() + bias), candidate, X, kerneq.tensor(4))
    assert report.verdict == "equivalent"


def test_operations_keep_their_overloads_and_defaults(extension):
    def reference(x):
        y = (2 * x).view(3, 8)
        return y.sum(1, keepdim=True), y.amax(0), torch.cat([y, 3 * y[1:2]]).half().relu(), y @ y.t() / 2

    assert kerneq.check(reference, lambda x: tuple(extension.by_operations(x, [3, 8], True)), X).verdict == "equivalent"


def test_an_empty_tensor_is_uninitialised(extension):
    assert kerneq.check(torch.clone, lambda x: extension.unwritten(x, 23), X).kind == "uninitialized"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda extension, x: extension.scaled(x[0], 2), r"x has the sizes \[6\]"),
        (lambda extension, x: extension.scaled(x.int(), 2), "not implemented for"),
        (lambda extension, x: extension.unwritten(x.half(), 24), "data_ptr|scalar type"),
        (lambda extension, x: extension.unwritten(x, 24.0), "incompatible function arguments"),
        (lambda extension, x: extension.unwritten(x, 1 << 40), "incompatible function arguments"),
        (lambda extension, x: extension.by_operations(x, [5, 5], True), "is invalid for input"),
    ],
)
def test_what_pytorch_refuses_is_refused(extension, call, message):
    with pytest.raises(Exception, match=message):
        kerneq.check(None, lambda x: call(extension, x), X)


@pytest.mark.parametrize("line", ["#include <c10/util/Half.h>", "#if TORCH_VERSION_MAJOR > 1", "#include <thread>"])
def test_a_source_that_thin_h_would_mislead_is_not_given_it(line):
    assert thin.suits(building._on_meta(SOURCE))
    assert not thin.suits(line)
