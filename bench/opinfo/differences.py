"""The calls on which the CPU is no witness for what a GPU gives, each with the reason."""

import re

_REASONS = {
    r"(var_mean|std_mean|native_\w+_norm)[.\w]*/special": "a running mean over an infinity depends on the order",
    r"(_?native_batch_norm\w*|_batch_norm_with_update)/": "the saved statistics have other shapes and types on a GPU",
    r"native_(layer|group)_norm/float16": "a GPU saves the statistics in float32",
    r"nn.functional.(batch|instance)_norm/special": "the CPU folds the mean into the bias, and a GPU subtracts it",
    r"_softmax_backward_data/special": "the CPU subtracts before it multiplies, and a GPU after",
    r"nn.functional.max_unpool\w+(.grad)?/special": "windows that overlap give one place two values, which is a race",
    r"nn.functional.max_pool1d/int": "the CPU has a kernel of its own for one axis, which takes no integers",
    r"(byte|char|short|int|long|to)/special": "C++ leaves the integer of an infinity or NaN undefined",
    r"(topk|kthvalue|median)/(int|special|float16)": "of equal elements, any may be taken",
    r"hypot/[^/]+/9$": "it overflows float64, and is finite over the reals",
    r"as_strided.partial_views/": "it reads memory around its argument, which is no part of the input",
}


def is_comparable(name: str) -> bool:
    return not any(re.match(pattern, name) for pattern in _REASONS)
