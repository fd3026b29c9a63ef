"""What pip and a build from source are told, and the archive for a machine with no network."""

import os
import re
import shutil
import subprocess
import tarfile
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["KERNEQ"]).parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def names(requirements):
    return {canonicalize_name(Requirement(text).name) for text in requirements}


def advice(folder, *options, **environment):
    """The Debian packages that a build which must fail asks for."""
    command = [shutil.which("cmake"), "-S", ROOT, "-B", folder, "-DKERNEQ_PYTHON=ON", "-DKERNEQ_CUDA=OFF", *options]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stderr.count("CMake Error") == 1, done.stderr
    return set(re.search(r"sudo apt-get install (.*)", done.stderr)[1].split())


def test_a_build_names_all_that_is_missing_and_nothing_else(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "CLI11", "Python")]
    asked = advice(tmp_path / "build", *hidden)
    assert asked == {"libfmt-dev", "libcli11-dev", "python3-dev"}


def test_with_no_compiler_a_build_asks_for_all_that_the_script_installs(tmp_path):
    listed = re.search(r'packages=\((.*?)"\$@"\)', (ROOT / "scripts/install-packages").read_text(), re.DOTALL)[1]
    brought_by_pip = {"cmake", "make", "ninja-build"}
    asked = advice(tmp_path, CXX="no-such-compiler")
    assert asked - {"libflint-arb-dev", "python3-dev"} == set(listed.split()) - brought_by_pip


def test_no_release_of_pytorch_or_triton_is_excluded():
    """If one were, pip would replace it."""
    wanted = [Requirement(text) for extra in PYPROJECT["project"]["optional-dependencies"].values() for text in extra]
    assert {str(each.specifier) for each in wanted if each.name in ("torch", "triton")} == {""}


def test_the_wheel_declares_what_a_checkout_installs():
    pinned = re.findall(r"^\w\S*", (ROOT / "python/requirements.txt").read_text(), re.MULTILINE)
    declared = PYPROJECT["project"]["dependencies"] + PYPROJECT["build-system"]["requires"]
    assert names(pinned) <= names(declared)


@pytest.mark.skipif(
    not all((BUILD / program).exists() for program in ("bench/kerneq_bench", "device/CMakeFiles/kerneq_cuda.dir")),
    reason="this build has no benchmark or no CUDA back end",
)
def test_the_packed_programs_need_only_the_c_library(tmp_path):
    archive = tmp_path / "packed.tar.gz"
    subprocess.run([ROOT / "scripts/pack-gpu-tests", BUILD, archive], check=True)
    assert archive.stat().st_size <= 48 << 20
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    pack = tmp_path / "kerneq-gpu-tests"

    loaded = subprocess.run(["ldd", *pack.glob("bin/*")], capture_output=True, text=True, check=True).stdout
    outside = {name for name, path in re.findall(r"(\w+)\.so\S* => (.*)", loaded) if not path.startswith(str(pack))}
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread"}
    causal = ["bin/kerneq", "check", "causal/check.toml", "--set=N=64", "--set=HEADS=1"]
    assert subprocess.run(causal, cwd=pack).returncode == 0
    assert subprocess.run(["bin/kerneq", "check", "examples/rotary/wrong-ptx.toml"], cwd=pack).returncode == 1
