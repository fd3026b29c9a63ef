"""Records what a compiled extension asks of `runtime.cc`."""

import ctypes
import re
import struct
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from types import ModuleType
from typing import Any

import torch

from ..capture.devices import Device
from ..capture.recording import active, give_up
from ..errors import InputError, user_line
from ..internals import tree_map_only, unrecorded
from ..program import Argument, Pointer, Step, Struct, pointer_at
from .building import Built

_Launch = CFUNCTYPE(None, c_char_p, POINTER(c_uint * 3), POINTER(c_uint * 3), c_size_t, POINTER(c_void_p))
_AllowShared = CFUNCTYPE(None, c_char_p, c_int)
_Set = CFUNCTYPE(None, c_void_p, c_int, c_size_t)
_Copy = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)


class _Host(ctypes.Structure):
    _fields_ = (
        ("launch", _Launch),
        ("allow_shared", _AllowShared),
        ("set", _Set),
        ("copy", _Copy),
        ("profile", c_int * 4),
    )


def _word(data: bytes) -> Pointer | int:
    number = int.from_bytes(data, "little", signed=True)
    return pointer_at(number) or number


def _argument(declaration: str, address: int) -> Argument:
    found = re.search(r"\.([bsuf])(\d+)\b[^\[]*(?:\[(\d+)\])?", declaration)
    assert found is not None
    kind, size, count = found[1], int(found[2]) // 8, found[3]
    data = ctypes.string_at(address, size * int(count or 1))
    if count is None:
        return struct.unpack("d" if size == 8 else "f", data)[0] if kind == "f" else _word(data)
    members: list[tuple[int, str, Pointer | int]] = []
    for start in range(0, len(data), 8):
        if isinstance(word := _word(data[start : start + 8]), Pointer):
            members.append((start, "ptr", word))
        else:
            members += [(at, "u8", data[at]) for at in range(start, min(start + 8, len(data)))]
    return Struct(tuple(members))


def _elements(address: int | None, count: int) -> torch.Tensor:
    """The elements that are these bytes of device memory."""
    pointer = pointer_at(address or 0)
    if pointer is None:
        give_up("a copy between the host and the device in load_inline is not modelled")
    size = pointer.buffer.dtype.itemsize
    if pointer.offset % size or count % size or pointer.offset + count > pointer.buffer.size:
        give_up("a copy or memset in load_inline splits an element, or goes beyond its tensor")
    with unrecorded():
        return pointer.buffer.stand_in().as_strided([count // size], [1], pointer.offset // size)


class Extension:
    """Has the functions of the compiled module."""

    def __init__(self, module: ModuleType, built: Built, device: Device) -> None:
        self._module, self._ptx, self._device = module, built.ptx, device
        self._allowed: dict[bytes, int] = {}
        self._errors: list[BaseException] = []
        callbacks: list[Callable[..., None]] = [self._launch, self._allowed.__setitem__, self._set, self._copy]
        profile = device.major, device.minor, device.multi_processor_count, device.shared_memory_per_block_optin
        kinds = _Launch, _AllowShared, _Set, _Copy
        self._host = _Host(*(kind(self._guarded(each)) for kind, each in zip(kinds, callbacks, strict=True)), profile)
        self._connect = ctypes.PyDLL(str(built.library)).kerneq_connect

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(self._module, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            with unrecorded():
                args, kwargs = tree_map_only(torch.Tensor, active().adopt, (args, kwargs))
            self._connect(ctypes.byref(self._host))
            try:
                return function(*args, **kwargs)
            finally:
                errors, self._errors = self._errors, []
                if errors:
                    raise errors[0]

        return call

    def _guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """An exception cannot pass through C, so it waits until the function returns."""

        def run(*args: Any) -> None:
            try:
                callback(*args)
            except BaseException as error:
                self._errors.append(error)

        return run

    def _launch(self, name: bytes, grid: Any, block: Any, shared: int, addresses: Any) -> None:
        kernel, line = name.decode(), user_line()
        if shared > max(self._allowed.get(name, 0), self._device.shared_memory_per_block):
            raise InputError(f"{line}: {kernel} asks for {shared} bytes of shared memory without cudaFuncSetAttribute")
        header = re.search(rf"\.entry {re.escape(kernel)}\(([^)]*)\)", self._ptx)
        assert header is not None
        args = tuple(_argument(each, addresses[i]) for i, each in enumerate(re.findall(r"\.param[^,]*", header[1])))
        active().emit([Step(self._ptx, kernel, tuple(grid[0]), tuple(block[0]), args, line, {"shared": shared})])

    def _set(self, address: int | None, byte: int, count: int) -> None:
        target = _elements(address, count)
        pattern = torch.full([target.element_size()], byte & 255, dtype=torch.uint8)
        target.copy_(pattern.view(target.dtype)[0] if byte else target.new_zeros(()))

    def _copy(self, to: int | None, source: int | None, count: int) -> None:
        target = _elements(to, count)
        target.copy_(_elements(source, count).view(target.dtype))
