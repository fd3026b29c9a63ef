"""The GPUs that a wrapper can be told it runs on."""

import uuid
from dataclasses import dataclass

from .. import _native
from ..errors import InputError


@dataclass(frozen=True)
class Device:
    """Has the attributes of `torch.cuda.get_device_properties`."""

    name: str
    major: int
    minor: int
    multi_processor_count: int
    shared_memory_per_block_optin: int
    L2_cache_size: int
    total_memory: int
    shared_memory_per_block: int
    shared_memory_per_multiprocessor: int
    max_threads_per_block: int
    max_threads_per_multi_processor: int
    regs_per_multiprocessor: int
    warp_size: int = 32
    is_integrated: int = 0
    is_multi_gpu_board: int = 0
    gcnArchName: str = ""
    uuid = uuid.UUID(int=0)

    @property
    def capability(self) -> int:
        return 10 * self.major + self.minor


_CAPABILITIES = {"A100": 80, "H100": 90, "B200": 100, "RTX 5090": 120}
DEVICES = {model: Device(**_native.device_properties(capability)) for model, capability in _CAPABILITIES.items()}
DEFAULT_DEVICE = "A100"


def device_named(name: str) -> Device:
    """By its model or its architecture."""
    for model, device in DEVICES.items():
        if str(name).lower() in (model.lower(), *(f"sm_{device.capability}{end}" for end in ("", "a", "f"))):
            return device
    known = " or ".join(f'"{model}" ("sm_{device.capability}")' for model, device in DEVICES.items())
    raise InputError(f'there is no device profile "{name}"; take {known}')
