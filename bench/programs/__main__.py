"""Runs `kerneq run` on each version of each CUDA program in a folder, and prints a line of JSON for each.

A version is a `case` of the program's `switch` on its first argument. The time is that of the processors. It has
the program's own host code in it, and compiling unless that is cached.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
DEFINITE = ("safe", "equivalent", "unsafe", "inequivalent", "unstable")


def versions_in(source: Path, selector: str) -> list[str]:
    switch = re.search(rf"switch\s*\(\s*{re.escape(selector)}\s*\)(.*?)default\s*:", source.read_text(), re.DOTALL)
    return re.findall(r"^\s*case\s+(\d+)\s*:", switch[1], re.MULTILINE) if switch else []


def measure(command: list[str]) -> dict[str, Any]:
    before = os.times()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    if not done.stdout:
        return {"verdict": "refused", "seconds": round(seconds, 1), "why": done.stderr.strip()}
    report = json.loads(done.stdout)
    places = [f"{Path(access['file']).name}:{access['line']}" for access in report.get("accesses", ())]
    return {
        "verdict": report["verdict"],
        "seconds": round(seconds, 1),
        "wall": {stage: round(spent, 1) for stage, spent in report["stats"]["seconds"].items()},
        "mib": report["stats"]["peak_memory_bytes"] >> 20,
        "why": " ".join([report.get("reason") or report.get("message", ""), *places]).strip(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.programs", description=__doc__)
    parser.add_argument("folder", type=Path, help="such as dev/cuda in a checkout of llm.c")
    parser.add_argument("--only", default="", help="a regular expression for NAME:VERSION")
    parser.add_argument("--selector", default="kernel_num", help="the variable that the programs switch on")
    parser.add_argument("--against-first", action="store_true", help="also compare each version with the first")
    parser.add_argument("--kerneq", default=os.environ.get("KERNEQ", ROOT / "build" / "kerneq"))
    parser.epilog = "Other options go to kerneq run."
    given, options = parser.parse_known_args()

    verdicts: Counter[str] = Counter()
    for source in sorted(given.folder.glob("*.cu")):
        versions = versions_in(source, given.selector)
        wanted = [version for version in versions if re.search(given.only, f"{source.stem}:{version}")]
        for version in wanted:
            against = ["--against", versions[0]] if given.against_first else []
            result = measure([str(given.kerneq), "run", str(source), "--json", *against, *options, "--", version])
            verdicts[result["verdict"]] += 1
            print(json.dumps({"program": source.stem, "version": version} | result), flush=True)
    definite = sum(verdicts[verdict] for verdict in DEFINITE)
    print(f"{definite} of {verdicts.total()} have a definite verdict: {dict(verdicts)}", file=sys.stderr)


if __name__ == "__main__":
    main()
