"""Plants faults that each cause a wrong pass in a copy of the checker, and counts those that the certifier stops."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from figures import Row, record

from .catalogue import BYPASS, FAULTS, Fault
from .planting import SWITCHES, AnchorError, plant

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "certifier.md"
GOAL = 36


def build(folder: Path, cmake_options: list[str]) -> Path:
    plant(ROOT, folder, [("bypass", BYPASS), *((fault.name, fault.edit) for fault in FAULTS)])
    options = ["-G", "Ninja", "--log-level=WARNING", "-DCMAKE_CUDA_COMPILER=NOTFOUND", *cmake_options]
    subprocess.run(["cmake", "-S", folder, "-B", folder / "build", *options], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", folder / "build", "--target", "kerneq", f"-j{os.cpu_count()}"], check=True)
    return folder / "build" / "kerneq"


def verdict(kerneq: Path, check: Path, switches: str) -> str:
    command = [str(kerneq), "check", "--json", "--timeout=60", str(check)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | {SWITCHES: switches})
    return str(json.loads(done.stdout)["verdict"]) if done.stdout else f"no verdict ({done.stderr.strip()})"


def outcome(kerneq: Path, fault: Fault, folder: Path) -> str:
    """ "stopped", "missed", or why the fault does not count."""
    check = fault.pair.write(folder / fault.name)
    if (sound := verdict(kerneq, check, "bypass")) != "inequivalent":
        return f"without the fault, its pair is {sound}"
    if (faulty := verdict(kerneq, check, f"bypass,{fault.name}")) != "equivalent":
        return f"with the fault and no certifier, its pair is {faulty}"
    certified = verdict(kerneq, check, fault.name)
    return {"equivalent": "missed", "unknown": "stopped", "inequivalent": "stopped"}.get(certified, certified)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/python faults", description=__doc__)
    parser.add_argument("--record", action="store_true", help="also rewrite the figures in docs/certifier.md")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "faults", help="for the copy and the pairs")
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE", help="an option for CMake")
    args = parser.parse_args()
    try:
        kerneq = build(args.folder, [f"-D{option}" for option in args.D])
    except AnchorError as error:
        print(f"{error}\nThe sources have changed; update bench/faults/faults.toml.", file=sys.stderr)
        return 2

    outcomes = {fault: outcome(kerneq, fault, args.folder / "pairs") for fault in FAULTS}
    for fault, result in outcomes.items():
        print(f"{fault.stage:13} {fault.name:38} {result}")
    if void := [fault.name for fault, result in outcomes.items() if result not in ("stopped", "missed")]:
        print(f"These cause no wrong pass, so there is no figure: {', '.join(void)}", file=sys.stderr)
        return 2

    rows: list[Row] = []
    for stage in dict.fromkeys(fault.stage for fault in FAULTS):
        own = [fault for fault in FAULTS if fault.stage == stage]
        missed = [f"`{fault.name}`" for fault in own if outcomes[fault] == "missed"]
        note = f" (not {', '.join(missed)})" if missed else ""
        rows.append((f"stopped, in {stage}", f"{len(own) - len(missed)} of {len(own)}{note}", "", True))
    stopped = sum(result == "stopped" for result in outcomes.values())
    rows.append(("stopped, in all", f"{stopped} of {len(FAULTS)}", str(GOAL), stopped >= GOAL))
    return record(PAGE if args.record else None, rows)


if __name__ == "__main__":
    sys.exit(main())
