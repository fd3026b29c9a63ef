import contextlib
import os
import pty
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
KERNEQ = Path(os.environ.get("KERNEQ", ROOT / "build/kerneq")).absolute()


@pytest.fixture
def kerneq() -> Callable[..., subprocess.CompletedProcess[str]]:
    def run(*arguments: str, **settings: Any) -> subprocess.CompletedProcess[str]:
        command = [str(KERNEQ), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **settings)

    return run


@pytest.fixture
def on_a_terminal(monkeypatch: pytest.MonkeyPatch) -> Callable[..., str]:
    """Gives what the terminal was sent. The report goes there too, unless there is another `stdout`."""
    monkeypatch.setenv("TERM", "xterm")

    def run(*arguments: str, stdout: int | None = None) -> str:
        ours, theirs = pty.openpty()
        output = b""
        with subprocess.Popen([KERNEQ, *arguments], stdout=stdout or theirs, stderr=theirs):
            os.close(theirs)
            with contextlib.suppress(OSError):
                while chunk := os.read(ours, 4096):
                    output += chunk
        os.close(ours)
        return output.decode()

    return run


@pytest.fixture
def example(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Runs in a folder of a repository, with a copy of an example."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/rotary", tmp_path / "my kernels"))


@pytest.fixture
def package() -> None:
    if not (KERNEQ.parent / "python/kerneq").is_dir():
        pytest.skip("the Python package is not built")


@pytest.fixture
def slow_nvcc(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A compiler that never ends, and has a child. It writes the child's id to the file that is returned."""
    nvcc = tmp_path / "nvcc"
    nvcc.write_text('#!/bin/sh\ntouch "$TMPDIR/litter"\nsleep 600 &\necho $! > next && mv next pid\nwait\n')
    nvcc.chmod(0o755)
    monkeypatch.setenv("KERNEQ_NVCC", str(nvcc))
    return tmp_path / "pid"
