"""A stand-in for `torch.utils.cpp_extension.load_inline`, whose kernels are recorded and not run.

The sources are compiled against PyTorch's real headers, with "CUDA" in host code meaning the `meta` device, and linked
to a runtime of ours, which hands each launch to Python.
"""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..capture.devices import Device
from ..errors import user_line
from ..options import Session
from .building import Sources, build
from .launching import Extension


def _joined(sources: str | Sequence[str] | None) -> str:
    return sources if isinstance(sources, str) else "\n".join(sources or ())


def load_inline(
    session: Session,
    device: Device,
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[str] | None = None,
    **_: Any,
) -> Extension:
    line = user_line()
    flags = [flag for each in extra_cuda_cflags or () for flag in each.split()]
    flags += [f"-I{Path(folder).absolute()}" for folder in extra_include_paths or ()]
    exported = [functions] if isinstance(functions, str) else list(functions or ())
    sources = Sources(_joined(cpp_sources), _joined(cuda_sources), tuple(exported), tuple(flags), line)
    built = build(sources, device, session)
    spec = importlib.util.spec_from_file_location(built.name, built.library)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return Extension(module, built, device)
