"""Times checks of kernels against plain C++ functions, for docs/references.md."""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROWS, WIDTH, WORDS, SIDE, HEADS, LENGTH = 8192, 768, 50257, 4096, 96, 128


@dataclass
class Layer:
    shape: str
    tensors: dict[str, tuple[str, int]]  # The role and the size of each argument. `ids` holds words.
    numbers: list[int]
    grid: list[int]
    block: list[int]

    def check_file(self, name: str) -> str:
        text = "[tensors]\n"
        for tensor, (role, size) in self.tensors.items():
            kind = f'type = "i32", min = 0, max = {WORDS - 1}' if tensor == "ids" else 'type = "f32"'
            text += f'{tensor} = {{ {kind}, shape = [{size}], role = "{role}" }}\n'
        both = f"source = {json.dumps(str(HERE / 'layers.cu'))}\nargs = {json.dumps([*self.tensors, *self.numbers])}\n"
        text += f'[[reference]]\n{both}function = "{name}_cpu"\n'
        return text + f'[[candidate]]\n{both}kernel = "{name}"\ngrid = {self.grid}\nblock = {self.block}\n'


def alike(size: int, output: str, *inputs: str) -> dict[str, tuple[str, int]]:
    return {output: ("out", size)} | dict.fromkeys(inputs, ("in", size))


CELLS = ROWS * WIDTH
LAYERS = {
    "silu": Layer(f"{ROWS} x {WIDTH}", alike(CELLS, "y", "x"), [CELLS], [CELLS // 256], [256]),
    "gemm": Layer(f"{SIDE}^3", alike(SIDE * SIDE, "c", "a", "b"), [SIDE], [SIDE // 16] * 2, [16, 16]),
    "softmax": Layer(f"{ROWS} x {WORDS}", alike(ROWS * WORDS, "y", "x"), [ROWS, WORDS], [ROWS], [32]),
    "rms_norm_backward": Layer(
        f"{ROWS} x {WIDTH}",
        {"dx": ("out", CELLS), "dw": ("inout", WIDTH), "dy": ("in", CELLS), "x": ("in", CELLS)}
        | {"w": ("in", WIDTH), "scale": ("in", ROWS)},
        [ROWS, WIDTH],
        [ROWS],
        [32],
    ),
    "embedding_backward": Layer(
        f"{ROWS} tokens, {WORDS} x {WIDTH}",
        {"table": ("inout", WORDS * WIDTH), "dy": ("in", CELLS), "ids": ("in", ROWS)},
        [ROWS, WIDTH],
        [ROWS],
        [WIDTH],
    ),
    "attention": Layer(
        f"{HEADS} heads, {LENGTH} x 64",
        alike(HEADS * LENGTH * 64, "y", "q", "k", "v"),
        [HEADS, LENGTH],
        [LENGTH, HEADS],
        [64],
    ),
}


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", default=list(LAYERS), help=f"any of {', '.join(LAYERS)}")
    parser.add_argument("--kerneq", default=HERE.parents[1] / "build/kerneq")
    options = parser.parse_args()
    if unknown := set(options.layers) - set(LAYERS):
        parser.error(f"there is no layer {min(unknown)}")
    print("| layer | shape | verdict | processor seconds |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.layers:
            file = Path(folder) / f"{name}.toml"
            file.write_text(LAYERS[name].check_file(name))
            command = [options.kerneq, "check", file, "--json", "--threads=1", "--timeout=120", "--max-memory=4G"]
            empty_cache = os.environ | {"KERNEQ_CACHE_DIR": str(Path(folder) / name)}
            start = processor_seconds()
            done = subprocess.run(command, stdout=subprocess.PIPE, env=empty_cache, check=False)
            verdict = json.loads(done.stdout)["verdict"]
            print(f"| {name} | {LAYERS[name].shape} | `{verdict}` | {processor_seconds() - start:.1f} |", flush=True)


if __name__ == "__main__":
    main()
