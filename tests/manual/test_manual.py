"""The files, commands and Python of each page are taken in order, beside the examples of its release."""

import functools
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from released import RELEASED

ROOT = Path(__file__).parents[2]
MANUALS = {root: [root / "README.md", *sorted((root / "docs").glob("*.md"))] for root in (ROOT, RELEASED)}
PAGES = {page: root for root, pages in MANUALS.items() for page in pages}
PROGRAM = Path(os.environ["KERNEQ"])

# These install, build or measure for many minutes, so only their options are put to them.
ASKED_FOR_HELP = ("scripts/bench", "bench/python", "bench/libraries", "bench/clean-install")
# These are what runs this test, or they make another build.
ONLY_FOUND = ("scripts/", "cmake --preset", "KERNEQ_PROGRAMS=", "build-sanitize/", "pip install ", "tar ")

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")


def name_of(page):
    return page.name if PAGES[page] == ROOT else f"0.1.0/{page.name}"


def steps(page):
    """Each is a kind and its arguments. A block that opens with a file's name, as a comment, is that file."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        rows = block.splitlines()
        if named := re.fullmatch(r"# (\w+\.(?:py|toml|cu))", rows[0]):
            yield "file", named[1], block
        elif language == "python":
            yield "python", block, None
        elif language in ("sh", "console") and block.startswith("$ "):
            yield "command", rows[0][2:], rows[1:]
        elif language in ("sh", "console"):
            yield from (("command", row, []) for row in rows)


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    shutil.copytree(PAGES[page] / "examples", tmp_path / "examples")
    for name in [name for name in sys.modules if name.partition(".")[0] == "examples"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.fixture
def cluster(page, tmp_path, monkeypatch):
    if not any(kind == "command" and "--slurm" in text for kind, text, _ in steps(page)):
        yield
        return
    if shutil.which("sbatch") is None:
        pytest.skip("there is no Slurm")
    subprocess.run([ROOT / "scripts/slurm", "start", tmp_path / "slurm"], check=True)
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm/slurm.conf"))
    yield
    subprocess.run([ROOT / "scripts/slurm", "stop", tmp_path / "slurm"], check=True)


def run_kerneq(command, shown):
    done = subprocess.run([PROGRAM, *shlex.split(command, comments=True)[1:]], capture_output=True, text=True)
    stated = re.search(r"exit code (\d)", command)
    assert done.returncode in ([int(stated[1])] if stated else [0, 1]), done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    rest = done.stdout
    for row in filter(None, (row.removesuffix("...") for row in shown)):
        assert row in rest
        rest = rest.partition(row)[2]


@functools.cache
def run_pytest(*words):
    done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
    assert done.returncode == 0 and re.search(r"\d+ +equivalent", done.stdout), done.stdout + done.stderr


def ask_for_help(command):
    script, *words = shlex.split(command, comments=True)
    if script == "bench/libraries":
        script, words = "tests/cases/run.py", []
    first = words[:1] if script == "bench/python" else []
    told = subprocess.run([ROOT / script, *first, "--help"], capture_output=True, text=True, check=True).stdout
    assert all(word in told for word in ["usage", *words] if word.startswith(("--", "usage")))


def run_command(command, shown):
    if command.startswith(("kerneq ", "build/kerneq ")):
        run_kerneq(command, shown)
    elif command.startswith("pytest "):
        run_pytest(*shlex.split(command, comments=True))
    elif command.startswith("sed "):
        subprocess.run(shlex.split(command), check=True)
    elif command.startswith(ASKED_FOR_HELP):
        ask_for_help(command)
    else:
        assert command.startswith(ONLY_FOUND), f"nothing runs {command}"
        assert all((ROOT / path).exists() for path in re.findall(r"(?<!\S)(?:scripts|tests)/\S+", command))


@pytest.mark.parametrize("page", [page for page in PAGES if list(steps(page))], ids=name_of)
def test_the_examples_of_a_page_work(page, folder, cluster):
    import kerneq

    scope = {"kerneq": kerneq}
    for kind, text, more in steps(page):
        if kind == "file":
            Path(text).write_text(more)
        elif kind == "python":
            importlib.invalidate_caches()
            exec(compile(text, f"<{page.name}>", "exec"), scope)
        else:
            run_command(text, more)
    for name in [name for name in scope if name.startswith("test_")]:
        scope[name]()


def test_every_link_leads_somewhere():
    for page in MANUALS[ROOT]:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_what_a_wheel_holds_works_outside_the_checkout(tmp_path):
    """Laid out as pip does, from this build: building a wheel would compile everything again."""
    shutil.copytree(ROOT / "python/kerneq", tmp_path / "kerneq")
    subprocess.run(["cmake", "--install", PROGRAM.parent, "--component", "python", "--prefix", tmp_path], check=True)
    module, function = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["kerneq"].split(":")
    script = [sys.executable, "-c", f"import {module}; {module}.{function}()"]
    arguments = ["sweep", ROOT / "examples/rotary/wrong-ptx.toml", "--over", "T=1,2", "-o", "out"]
    done = subprocess.run([*script, *arguments], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 1
    assert (tmp_path / "out/report.html").exists()
