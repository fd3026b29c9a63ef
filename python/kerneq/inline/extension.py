"""Loads a compiled extension, and connects its stand-in for CUDA to the recording while one of its functions runs."""

import ctypes
import hashlib
import importlib.machinery
import importlib.util
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .. import _native
from ..capture.devices import Device
from ..capture.recording import active, current
from ..errors import InputError, Undecided, user_line
from ..internals import tree_map_only, unrecorded
from .building import MODULE_NAME, Built
from .requests import Requests

_Listener = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p)


class _Library:
    """The other end of host/capture/stand_in/extension.cc."""

    def __init__(self, name: str, built: Built, device: Device) -> None:
        self._capability, self._listener = device.capability, _Listener(self._listen)
        self._errors: list[BaseException] | None = None
        """None between calls, when a method of the module's own classes may still use CUDA."""
        # The loader knows a library by its path, so the descriptor stays open for no other to get its number.
        descriptor = os.memfd_create(name)
        with open(descriptor, "wb", closefd=False) as file:
            file.write(built.library)
        path = f"/proc/self/fd/{descriptor}"
        try:
            self._stand_in = ctypes.PyDLL(path)
            self._requests = Requests(built, self._tell)
            with self.listening(built):
                self._stand_in.kerneq_construct()
                loader = importlib.machinery.ExtensionFileLoader(f"{name}.{MODULE_NAME}", path)
                self.module = importlib.util.module_from_spec(
                    importlib.machinery.ModuleSpec(loader.name, loader, origin=path)
                )
                loader.exec_module(self.module)
        except (OSError, ImportError) as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{built.line}: the module of load_inline cannot be loaded: {cause}") from None

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Comes back from a failed `assert` of the C++ too."""
        self._stand_in.kerneq_call.restype = ctypes.py_object
        return self._stand_in.kerneq_call(*map(ctypes.py_object, (function, args, kwargs)))

    def _tell(self, job: bytes) -> None:
        self._stand_in.kerneq_tell(job, ctypes.c_size_t(len(job)))

    def _listen(self, address: int, size: int, function: bytes) -> bool:
        try:
            with unrecorded():
                (record,) = _native.records_in(ctypes.string_at(address, size))
                self._requests.take(record, function.decode())
        except BaseException as error:
            if self._errors is not None:
                self._errors.append(error)
            elif recording := current():
                recording.doubt = recording.doubt or f"{user_line()}: {error}"
            return False
        return True

    @contextmanager
    def listening(self, built: Built) -> Iterator[None]:
        """An exception cannot pass through C, so the first waits until the user's code has ended."""
        errors = self._errors = []
        self._requests.begin(built)
        self._stand_in.kerneq_enter(self._listener, self._capability)
        try:
            yield
        finally:
            self._stand_in.kerneq_leave()
            self._errors = None
            if errors:
                raise errors[0] from None


_LOADED: dict[str, _Library] = {}
"""A library cannot be unloaded, so each is loaded once."""


class Extension:
    """Has the functions of the compiled module."""

    def __init__(self, built: Built, device: Device) -> None:
        name = "kerneq_" + hashlib.sha256(built.library).hexdigest()[:24]
        if name not in _LOADED:
            try:
                _LOADED[name] = _Library(name, built, device)
            except Undecided as reason:
                raise Undecided(f"{built.line}: {reason}") from None
        self._library, self._built = _LOADED[name], built

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(self._library.module, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            recording = active()
            with unrecorded():
                args, kwargs = tree_map_only(torch.Tensor, recording.adopt, (args, kwargs))
            with recording.noting_doubts(), self._library.listening(self._built):
                return self._library.call(function, args, kwargs)

        return call
