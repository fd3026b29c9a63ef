"""The kernels of kernels.cu, each with the range of its inputs."""

from dataclasses import dataclass
from pathlib import Path

import kerneq

SOURCE = Path(__file__).with_name("kernels.cu")
Range = tuple[float, float]

BOUNDED: dict[str, Range] = {
    **dict.fromkeys(
        ("axpy", "polynomial", "sigmoid", "swiglu", "gelu", "gelu_tanh", "leaky_relu", "softplus"), (-8, 8)
    ),
    **dict.fromkeys(("tangent", "rotary", "half_product", "fp8_cast", "squares"), (-4, 4)),
    **dict.fromkeys(
        ("sum_in_order", "sum_by_warp", "sum_by_atomics", "nested_sum", "dot", "scan", "recurrence"), (-1, 1)
    ),
    **dict.fromkeys(("matmul", "tensor_cores", "rms_norm", "l2_norm", "variance", "layer_norm"), (-1, 1)),
    **dict.fromkeys(("softmax", "online_softmax", "log_sum_exp"), (-10, 10)),
    **dict.fromkeys(("attention", "flash_attention"), (-1, 1)),
}


@dataclass(frozen=True)
class Fault:
    kernel: str
    number: int
    range: Range
    what: str


FAULTS = [
    Fault("sum_in_order", 1, (-1, 1), "an f16 accumulator"),
    Fault("dot", 1, (-1, 1), "a bf16 accumulator"),
    Fault("scan", 1, (-1, 1), "f16 partial sums"),
    Fault("matmul", 1, (-1, 1), "hfma"),
    Fault("tensor_cores", 1, (-1, 1), "an f16 fragment"),
    Fault("softmax", 1, (-100, 100), "no max"),
    Fault("log_sum_exp", 1, (-100, 100), "no max"),
    Fault("attention", 1, (-10, 10), "no max"),
    Fault("variance", 1, (999, 1001), "one pass"),
    Fault("layer_norm", 1, (999, 1001), "one pass"),
    Fault("rms_norm", 1, (-1, 1), "a lost epsilon"),
    Fault("l2_norm", 1, (-1, 1), "a lost epsilon"),
    Fault("rms_norm", 2, (-300, 300), "squares in f16"),
    Fault("attention", 2, (-100, 100), "scores cast before scaling"),
    Fault("scaled_product", 1, (-300, 300), "a cast before scaling"),
    Fault("residual", 1, (-4, 4), "a sum in bf16"),
    Fault("sigmoid", 1, (-100, 100), "exp(x) / (1 + exp(x))"),
    Fault("softplus", 1, (-100, 100), "log1p(exp(x))"),
    Fault("tangent", 1, (-50, 50), "tanh through exp(2x)"),
    Fault("squares", 1, (999, 1001), "a difference of squares"),
]


def check_file(folder: Path, kernel: str, within: Range, fault: int | None = None) -> Path:
    """With no fault, the kernel stands alone; otherwise its right form is the reference."""
    bounds = f'type = "f32", shape = [256], role = "in", min = {within[0]}, max = {within[1]}'
    text = f"[tensors]\nx = {{ {bounds} }}\nw = {{ {bounds} }}\n"
    text += 'y = { type = "f32", shape = [32], role = "out", fill = 0 }\n'
    for side, number in {"candidate": 0}.items() if fault is None else {"reference": 0, "candidate": fault}.items():
        text += f'[[{side}]]\nsource = "{SOURCE}"\nkernel = "{kernel}"\ngrid = [1]\nblock = [32]\n'
        text += f'args = ["x", "w", "y", {number}]\n'
    file = folder / f"{kernel}.toml"
    file.write_text(text)
    return file


def measure(folder: Path, kernel: str, inputs: int) -> tuple[float | None, float]:
    """The bound, and the worst error found."""
    report = kerneq.bound_file(check_file(folder, kernel, BOUNDED[kernel]), inputs=inputs, timeout=120)
    error = report.outputs.get("y", {}).get("candidate", {})
    return error.get("absolute"), error.get("found", 0.0)


def hazards(folder: Path, fault: Fault, is_planted: bool) -> list[str]:
    report = kerneq.bound_file(check_file(folder, fault.kernel, fault.range, fault.number * is_planted), timeout=120)
    return [hazard["kind"] for hazard in report.hazards]
