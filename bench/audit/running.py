"""Starts pytest on a library's tests: under kerneq, or under Triton's interpreter."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from . import opinfo_calls
from .libraries import BUILD, Library
from .records import log_of
from .sampling import Sample


@dataclass(frozen=True)
class Runner:
    library: Library
    sample: Sample
    timeout: float
    configurations: int | None

    def prepare(self) -> None:
        self.library.install()
        log_of(self.library.name, "").parent.mkdir(parents=True, exist_ok=True)
        if self.library.name == "flag-gems" and not opinfo_calls.FILE.exists():
            opinfo_calls.main()

    def hunt(self) -> None:
        self._check([*self._sampled("checked"), *self.library.tests()])

    def screen(self) -> None:
        self._interpret([*self._sampled("interpreted"), *self.library.tests()])

    def reproduce(self) -> None:
        if files := self.library.reproducers():
            self._interpret([*self._sampled("interpreted"), *files])
            self._check([*self._sampled("checked"), *files])

    def plant(self) -> None:
        settings = [f"--plant={self.library.name}", f"--plant-sample={json.dumps(asdict(self.sample))}"]
        planting = ["-p", "audit.planting", *settings, *self.library.tests()]
        if self.sample.again is None:
            self._interpret(planting)
        replace(self, configurations=1)._check(planting)

    def _sampled(self, kind: str) -> list[str]:
        settings = json.dumps(asdict(self.sample))
        return ["-p", "audit.sampling", f"--audit-sample={settings}", f"--audit-log={log_of(self.library.name, kind)}"]

    def _interpret(self, arguments: Sequence[object]) -> None:
        self._pytest(["-p", "audit.interpreter", "-p", "no:kerneq", *arguments], TRITON_INTERPRET="1")

    def _check(self, arguments: Sequence[object]) -> None:
        options = [
            f"--kerneq-device={self.library.device}",
            f"--kerneq-timeout={self.timeout}",
            "--kerneq-max-memory=4G",
            "--kerneq-option=threads=1",
            f"--kerneq-option=configurations={self.configurations}",
            f"--kerneq-save={BUILD / 'checks' / self.library.name}",
            *(f"--kerneq-compare={name}" for name in self.library.compare.split()),
        ]
        self._pytest(["--kerneq", *options, *arguments])

    def _pytest(self, arguments: Sequence[object], **variables: str) -> None:
        """With neither our own settings for pytest nor the library's. A test that fails is a result like any other."""
        plain = ["-c", "/dev/null", f"--rootdir={BUILD.parents[1]}", "-p", "no:cacheprovider", "-p", "no:xdist"]
        quiet = ["-q", "--disable-warnings", "--tb=no", "-rE", "--continue-on-collection-errors"]
        command = [sys.executable, "-P", "-m", "pytest", *plain, *quiet, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.library.folder, env=self.library.variables() | variables, check=False)
        if done.returncode not in (0, 1, 2, 5):
            sys.exit(f"{self.library.name}: pytest ends with {done.returncode}")
