"""torchao. Its file is in `torchao/prototype/blockwise_fp8_training`, and its own tests have two rows too."""

import torch
from torchao.prototype.blockwise_fp8_training import kernels

from ..cases import randn
from . import reproducers, transposed


def operands():
    """The kernels read the scales of a whole tile of rows."""
    return randn(2, 256).to(torch.float8_e4m3fn), randn(256, 256).to(torch.float8_e4m3fn).T, transposed(2, 2)


BOUNDS = {
    "kernels.py triton_fp8_gemm_1x128_128x128_kernel": lambda: kernels.triton_fp8_gemm_1x128_128x128(
        *operands(), transposed(2, 2)
    ),
    "kernels.py triton_fp8_gemm_1x128_128x1_kernel": lambda: kernels.triton_fp8_gemm_1x128_128x1(
        *operands(), randn(2, 256)
    ),
}

test_bug = reproducers(bounds=BOUNDS)
