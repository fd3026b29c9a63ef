#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file of ours that the build compiles, or on those under the given paths.

Nearly all of clang-tidy's time goes on library headers, so the files under a folder such as host/exec are checked as
one translation unit. Files that cannot share one, because their private names clash, are checked in a further one.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

Flags = tuple[str, ...]


def sources(compiled: Path) -> list[Path]:
    """The C++ files in one compilation: CMake's unity files only include others."""
    if compiled.suffix == ".cxx":
        return [Path(name) for name in re.findall(r'^#include "(.*)"$', compiled.read_text(), re.MULTILINE)]
    return [compiled] if compiled.suffix == ".cpp" else []


def batches(build: Path, paths: list[Path]) -> list[tuple[Flags, list[Path]]]:
    """Files under one folder whose flags differ only in their include paths, the largest batch first."""
    groups: defaultdict[tuple[Flags, Flags], dict[Path, Flags]] = defaultdict(dict)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags = tuple(words[1 : words.index("-o")])
        others = tuple(flag for flag in flags if not flag.startswith("-I"))
        for file in sources(Path(entry["file"])):
            if any(file.is_relative_to(path.resolve()) for path in paths) and "site-packages" not in file.parts:
                groups[file.parent.parts[: len(ROOT.parts) + 2], others][file] = flags
    merged = [(max(group.values(), key=len), list(group)) for group in groups.values()]
    return sorted(merged, key=lambda batch: -len(batch[1]))


def run_together(flags: Flags, files: list[Path]) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files)
        unit.flush()
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}", f"--header-filter=^{re.escape(str(ROOT))}/"]
        command = ["clang-tidy", *options, unit.name, "--", *flags, "-w"]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def findings(flags: Flags, files: list[Path]) -> str:
    done = run_together(flags, files)
    errors = [line for line in done.stdout.splitlines() if line.endswith("[clang-diagnostic-error]")]
    if not errors or len(files) == 1:
        return "" if done.returncode == 0 else done.stdout or done.stderr
    apart = [file for file in files if any(error.startswith(f"{file}:") for error in errors)]
    if len(apart) in (0, len(files)):
        apart = files[::2]
    return findings(flags, [file for file in files if file not in apart]) + findings(flags, apart)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT])
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build folder")
    args = parser.parse_args()
    work = batches(args.build, args.paths)
    failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for report in pool.map(lambda batch: findings(*batch), work):
            print(report, end="", flush=True)
            failed += bool(report)
    print(f"clang-tidy: {sum(len(files) for _, files in work)} files, findings in {failed} of {len(work)} batches")
    return 1 if failed or not work else 0


if __name__ == "__main__":
    sys.exit(main())
