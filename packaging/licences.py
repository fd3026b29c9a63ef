"""Copies into a wheel the licence of every package that went into its programs.

    python packaging/licences.py BUILD FOLDER

It runs in the environment that BUILD was compiled in. There is no list of libraries here: a package counts if the
compiler read one of its headers, the linker one of its archives, or the loader one of its shared libraries.
"""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PREFIX = Path(sys.prefix).resolve()
PROGRAMS = ("kerneq", "python/kerneq/_native.abi3.so")
# These let a program that is built with them be distributed with no notice, and their packages hold no licence.
NO_NOTICE = "WITH GCC-exception"

INTRODUCTION = """\
kerneq's programs were built from these packages. The licence of each is in the folder of its name.

The shared libraries in kerneq.libs are those of the packages, stripped and renamed, and each may be replaced by a
compatible build of your own. A conda-forge package holds, in info/recipe, the address and the checksum of its source,
and its patches. A PyPI package has its source beside its wheel.

"""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    registry: str
    terms: str
    files: frozenset[Path]
    licences: list[Path]


def conda_packages() -> Iterator[Package]:
    for record in PREFIX.glob("conda-meta/*.json"):
        fields = json.loads(record.read_text())
        yield Package(
            name=fields["name"],
            version=f"{fields['version']} {fields['build']}",
            registry="conda-forge",
            terms=fields["license"],
            files=frozenset(PREFIX / file for file in fields["files"]),
            licences=[
                file for file in Path(fields["extracted_package_dir"], "info/licenses").rglob("*") if file.is_file()
            ],
        )


def pip_packages() -> Iterator[Package]:
    for record in PREFIX.glob("lib/python3.??/site-packages/*.dist-info"):
        found = importlib.metadata.Distribution.at(record)
        yield Package(
            name=found.name,
            version=found.version,
            registry="PyPI",
            terms=(
                found.metadata.get_all("License-Expression") or found.metadata.get_all("License") or ["see its folder"]
            )[0],
            files=frozenset(record.parent / file for file in found.files or ()),
            licences=list(record.rglob("LICEN[CS]E*")),
        )


def files_used(build: Path) -> set[Path]:
    def output(*command: str) -> str:
        return subprocess.run(command, cwd=build, check=True, stdout=subprocess.PIPE, text=True).stdout

    headers = re.findall(r"^ +(.+)", output("ninja", "-t", "deps"), re.MULTILINE)
    archives = [file for file in output("ninja", "-t", "inputs", *PROGRAMS).splitlines() if file.endswith(".a")]
    libraries = re.findall(r"=> (.+) \(", output("ldd", *PROGRAMS))
    return {(build / file).resolve() for file in {*headers, *archives, *libraries}}


def main(build: Path, folder: Path) -> None:
    used = files_used(build)
    installed = [*conda_packages(), *pip_packages()]
    packages = [package for package in installed if package.files & used]
    rows = []
    for package in sorted(packages, key=lambda package: package.name):
        if not package.licences and NO_NOTICE not in package.terms:
            sys.exit(f"{package.name} goes into the wheel, but its package holds no licence")
        for licence in package.licences:
            (folder / package.name).mkdir(exist_ok=True)
            shutil.copyfile(licence, folder / package.name / licence.name)
        rows.append(f"{package.name} {package.version}, from {package.registry}: {package.terms}\n")
    # Version 3 of the LGPL only adds to the GPL, whose text must therefore go with it. Python brings Readline's copy.
    gpl = next(package.licences[0] for package in installed if package.name == "readline")
    shutil.copyfile(gpl, folder / "GPL-3.0")
    (folder / "NOTICE").write_text(INTRODUCTION + "".join(rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
