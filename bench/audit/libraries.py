"""The libraries that are audited, and how each is installed into a folder of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).absolute().parent
BUILD = HERE.parents[1] / "build" / "audit"


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    needs: str = ""
    """Other packages, with spaces between. None is installed with its dependencies."""
    is_source: bool = False
    """Whether its source distribution is unpacked, and not its wheel."""
    own_tests: str = ""
    """Patterns of files in its folder, with spaces between."""
    compare: str = ""
    """Its own functions that compare tensors."""
    device: str = "A100"
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return BUILD / "packages" / self.name

    def tests(self) -> list[Path]:
        """Ours come first, since they prepare its imports."""
        own = (file for pattern in self.own_tests.split() for file in sorted(self.folder.glob(pattern)))
        return [*self._ours("suites/test"), *own]

    def reproducers(self) -> list[Path]:
        return self._ours("reproducers/bugs")

    def _ours(self, prefix: str) -> list[Path]:
        return list(HERE.glob(f"{prefix}_{self.name.replace('-', '_')}.py"))

    def variables(self) -> dict[str, str]:
        """The environment of a process that imports it."""
        path = [self.folder, self.folder / "src", HERE.parent, os.environ.get("PYTHONPATH", "")]
        return {**os.environ, **self.environment, "PYTHONPATH": os.pathsep.join(map(str, path))}

    def install(self) -> None:
        pin = f"{self.name}=={self.version}"
        stamp, wanted = self.folder / "installed.txt", f"{pin} {self.needs} {self.is_source}"
        if stamp.exists() and stamp.read_text() == wanted:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        if self.is_source:
            with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
                _pip("download", "--no-build-isolation", "--no-binary", self.name, "--dest", scratch, pin)
                shutil.unpack_archive(next(Path(scratch).iterdir()), Path(scratch, "unpacked"), filter="data")
                next(Path(scratch, "unpacked").iterdir()).rename(self.folder)
        if wheels := self.needs.split() + [pin] * (not self.is_source and self.name != "torch"):
            _pip("install", "--no-compile", "--target", str(self.folder), *wheels)
        self.folder.mkdir(exist_ok=True)
        stamp.write_text(wanted)


def _pip(command: str, *arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", command, "--quiet", "--no-deps", *arguments], check=True)


_EINOPS = "einops==0.8.2"
_TRANSFORMERS = (
    "transformers==5.27.1 tokenizers==0.23.3 huggingface_hub==2.9.0 safetensors==0.8.0 regex==2027.1.1 tqdm==4.70.2 "
    "PyYAML==6.0.5 httpx2==2.18.4 httpcore2==2.18.4 h11==0.16.0 anyio==4.17.0 idna==3.22 truststore==0.10.5"
)

LIBRARIES = {
    each.name: each
    for each in (
        Library(
            "liger-kernel",
            "0.8.7",
            _TRANSFORMERS,
            is_source=True,
            own_tests="test/transformers/test_*.py",
            compare="test.utils.assert_verbose_allclose",
            environment={"HF_HUB_OFFLINE": "1"},
        ),
        Library("fla-core", "0.6.2", _EINOPS),
        Library(
            "flag-gems",
            "5.0.2",
            # It does not compile with a later Triton.
            "triton==3.6.0 PyYAML==6.0.5 SQLAlchemy==2.1.10",
            environment={"GEMS_VENDOR": "nvidia", "FLAGGEMS_CACHE_DIR": str(BUILD / "flag-gems")},
        ),
        Library("flash-attn", "2.8.3.post2", _EINOPS, is_source=True, own_tests="tests/test_rotary.py"),
        Library("mamba-ssm", "2.3.2.post1", _EINOPS, is_source=True),
        Library("conch-triton-kernels", "1.3"),
        Library("unsloth", "2026.10.9"),
        Library("sglang", "1.0.1", _EINOPS),
        Library("vllm", "0.36.0", _EINOPS),
        Library(
            "torchao",
            "0.18.0",
            own_tests="test/prototype/blockwise_fp8_training/test_blockwise_kernels.py",
            device="H100",
        ),
        Library("xformers", "0.0.36", is_source=True),  # Its tests need a module that is left out of it.
        Library("torch", version("torch")),  # For Inductor. It is the one that is installed already.
    )
}
