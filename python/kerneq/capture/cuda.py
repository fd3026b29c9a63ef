"""Stand-ins for `torch.cuda`, which answer from a device's profile."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, NoReturn
from unittest.mock import patch

import torch

from ..internals import private_cuda, raw_stream_is
from .devices import Device
from .recording import give_up

GPU = torch.device("cuda", 0)
GENERATOR = torch.Generator()
"""Stands for the GPU's."""
_CUDA_RELEASE = "13.0"


def _seed(seed: int) -> None:
    GENERATOR.manual_seed(int(seed))


def _answer(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


def _alias(function: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo has tables by function, in which no two names may be one function."""
    return lambda *args, **kwargs: function(*args, **kwargs)


def _refusal(what: str) -> Callable[..., NoReturn]:
    return lambda *_, **__: give_up(f"{what} is not modelled")


class _Event:
    def __init__(self, *_: Any, **__: Any) -> None: ...

    record = wait = synchronize = _answer(None)
    query = _answer(True)
    elapsed_time = _refusal("timing a launch")


class _Stream:
    """Any but the default one may be made, and may not be used: its launches could race."""

    cuda_stream = stream_id = device_index = 0
    device = GPU

    def __init__(self, *_: Any, **__: Any) -> None: ...

    wait_stream = wait_event = synchronize = _answer(None)
    record_event = _answer(_Event())
    is_capturing = _answer(False)

    def __enter__(self) -> None:
        if self is not _DEFAULT_STREAM:
            give_up("a second stream in Python is not modelled")

    def __exit__(self, *_: object) -> None: ...


_DEFAULT_STREAM = _Stream()


class _Guard(nullcontext[None]):
    idx = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()


@contextmanager
def torch_sees(device: Device) -> Iterator[None]:
    answers = {
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": True,
        "is_tf32_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "current_stream": _DEFAULT_STREAM,
        "default_stream": _DEFAULT_STREAM,
        "get_device_capability": (device.major, device.minor),
        "get_device_name": device.name,
        "get_device_properties": device,
        "mem_get_info": (device.total_memory, device.total_memory),
        **dict.fromkeys(("memory_allocated", "memory_reserved", "max_memory_allocated"), 0),
        **dict.fromkeys(("init", "set_device", "synchronize", "empty_cache")),
    }
    replacements: dict[str, Any] = {
        **{name: _answer(value) for name, value in answers.items()},
        **dict.fromkeys(("device", "device_of"), _Guard),
        **private_cuda(_Guard),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), _seed),
        "get_rng_state": lambda *_, **__: GENERATOR.get_state(),
        "set_rng_state": lambda state, *_, **__: GENERATOR.set_state(state),
        "Stream": _Stream,
        "Event": _Event,
        "stream": lambda stream: stream or _DEFAULT_STREAM,
        "set_stream": _Stream.__enter__,
        "graph": _refusal("a CUDA graph"),
    }
    shared = "is_available", "device_count", "current_stream", "set_stream", "synchronize", "empty_cache"
    accelerator: dict[str, Any] = {name: _alias(replacements[name]) for name in shared} | {
        "current_accelerator": _answer(torch.device("cuda")),
        "current_device_index": _answer(0),
        "set_device_index": _answer(None),
        "device_index": _Guard,
    }
    with ExitStack() as patches:
        patches.enter_context(patch.multiple(torch.cuda, **replacements))
        patches.enter_context(raw_stream_is(_DEFAULT_STREAM.cuda_stream))
        patches.enter_context(patch.multiple(torch.accelerator, **accelerator))
        patches.enter_context(patch.multiple(torch.cuda.nvtx, range_push=_answer(0), range_pop=_answer(0)))
        # A build for the CPU has no release of CUDA, which a wrapper may take for a sign that there is no GPU.
        patches.enter_context(patch.object(torch.version, "cuda", torch.version.cuda or _CUDA_RELEASE))
        yield
