"""The kernels of faults.cu, and the smallest size at which each fails."""

from pathlib import Path

import kerneq

SMALLEST = {
    "short_vector_tail": 3,
    "one_tile_too_few": 97,
    "unguarded_later_tile": 257,
    "path_for_large_sizes": 1501,
    "remainder_of_unrolling": 7,
    "single_element": 1,
    "nearly_full_tile": 127,
    "tail_of_one_warp": 161,
    "index_in_16_bits": (1 << 16) + 1,
    "index_in_32_bits": (1 << 31) + 1,
}


def check_file(folder: Path, kernel: str) -> Path:
    text = '[shape]\nN = 256\n[tensors]\nx = { type = "f32", shape = ["N"], role = "in" }\n'
    text += 'y = { type = "f32", shape = ["N"], role = "out" }\n'
    for side, name in (("reference", "reference"), ("candidate", kernel)):
        text += f'[[{side}]]\nsource = "{Path(__file__).with_name("faults.cu")}"\nkernel = "{name}"\n'
        text += 'grid = ["cdiv(N, 128)"]\nblock = [128]\nargs = ["x", "y", "N"]\n'
    file = folder / f"{kernel}.toml"
    file.write_text(text)
    return file


def hunt(folder: Path, kernel: str, over: str = "N=1..3000000000") -> kerneq.Sweep:
    return kerneq.sweep(check_file(folder, kernel), [over], folder / kernel, budget=50, timeout=20)
