import torch
import triton
import triton.language as tl


@triton.jit
def scaled_relu(x_ptr, weight_ptr, out_ptr, columns, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    mask = offsets < columns
    x = tl.load(x_ptr + tl.program_id(0) * columns + offsets, mask=mask)
    weight = tl.load(weight_ptr + offsets, mask=mask)
    tl.store(out_ptr + tl.program_id(0) * columns + offsets, tl.maximum(x, 0.0) * weight, mask=mask)


class ModelNew(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(features, device="cuda"))

    def forward(self, x):
        rows, columns = x.shape
        out = torch.empty_like(x)
        scaled_relu[(rows,)](x, self.weight, out, columns, BLOCK=triton.next_power_of_2(columns))
        return out
