"""The kerneq command, run as a user runs it. KERNEQ names the program."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
KERNEQ = os.path.abspath(os.environ.get("KERNEQ", ROOT / "build/kerneq"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in its own copy of the example, with its own cache and TMPDIR."""
    shutil.copytree(ROOT / "examples/rotary", tmp_path, dirs_exist_ok=True)
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("KERNEQ_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("NO_COLOR", raising=False)


def check(*arguments):
    return subprocess.run([KERNEQ, "check", *arguments], capture_output=True, text=True, timeout=120, check=False)


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def is_running(pid):
    try:
        return not Path(f"/proc/{pid}/statm").read_text().startswith("0 ")
    except OSError:
        return False


@pytest.mark.parametrize("suffix", ["", "-ptx"])
@pytest.mark.parametrize(("name", "verdict", "code"), [("right", "equivalent", 0), ("wrong", "inequivalent", 1)])
def test_the_examples_get_their_verdicts(name, suffix, verdict, code):
    done = check(f"{name}{suffix}.toml", "--json", "--set", "T=3", "--set", "D=16", "--threads", "2", "--seed", "7")
    if "needs nvcc" in done.stderr:
        pytest.skip("there is no nvcc")
    report = json.loads(done.stdout)
    assert (report["verdict"], done.returncode, report["stats"]["cells"]) == (verdict, code, 48)


def test_the_report_quotes_the_line_that_wrote_the_cell():
    assert "mine * cos[angle]" in check("wrong-ptx.toml").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "FILE is required"),
        (["missing.toml"], "missing.toml: No such file"),
        (["."], "Is a directory"),
        (["kernels.cu"], "kernels.cu:1: this is not valid TOML"),
        (["wrong.toml", "--jsno"], 'did you mean "--json"?'),
        (["wrong.toml", "--set", "T"], "NAME=INTEGER"),
        (["wrong.toml", "--set", "t=1"], 'did you mean "T"?'),
        (["wrong.toml", "--set", "D=2048"], "wrong.toml:24: the launch is impossible"),
        (["wrong.toml", "--timeout", "nan"], "positive number"),
        (["wrong.toml", "--threads", "-1"], "an integer from"),
        (["wrong.toml", "--max-memory", "4GX"], "a size"),
        (["wrong.toml", "--backend", "tpu"], "auto, cpu or cuda"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(arguments, cause):
    done = check(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_colour_is_for_terminals_only(on_a_terminal, monkeypatch):
    done = check("wrong-ptx.toml")
    assert "\x1b" not in done.stdout + done.stderr
    assert "\x1b[1;31minequivalent" in on_a_terminal("check", "wrong-ptx.toml")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[1" not in on_a_terminal("check", "wrong-ptx.toml")


def test_a_timeout_gives_unknown(slow_nvcc):
    done = check("wrong.toml", "--json", "--timeout", "0.5")
    assert (done.returncode, done.stderr) == (3, "")
    assert "--timeout" in json.loads(done.stdout)["reason"]


def test_a_memory_limit_gives_unknown():
    done = check("wrong-ptx.toml", "--json", "--max-memory", "1.5MiB")
    assert done.returncode == 3
    assert "--max-memory" in json.loads(done.stdout)["reason"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child_and_no_file(slow_nvcc, number):
    with subprocess.Popen([KERNEQ, "check", "wrong.toml", "--timeout", "60"]) as process:
        while not slow_nvcc.exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode == -number
    assert not is_running(slow_nvcc.read_text().strip())
    assert [*Path("tmp").iterdir(), *Path().glob("cache/*")] == []


def test_numpy_reads_the_witness():
    unused = """[scalars]
    scale = { type = "f16", min = 2.5 }
    [tensors]
    wide = { type = "bf16", shape = [300, 1000], role = "in", max = -3 }
    ids = { type = "i64", shape = [2], role = "in", values = [-1, 9007199254740993] }
    flag = { type = "bool", shape = [1], role = "scratch", fill = 1 }"""
    edit("wrong-ptx.toml", "[tensors]", unused)
    witness = json.loads(check("wrong-ptx.toml", "--json", "--save-witness", "w.npz").stdout)["witness"]
    arrays = np.load("w.npz")
    assert sorted(arrays) == ["cos", "flag", "ids", "scale", "sin", "wide", "x"]
    assert (arrays["scale"].dtype, arrays["scale"].shape) == (np.float16, ())
    assert arrays["scale"] >= 2.5
    assert (arrays["wide"].dtype, arrays["wide"].shape) == (np.float32, (300, 1000))
    assert arrays["wide"].max() <= -3
    assert (arrays["ids"].tolist(), arrays["flag"].tolist()) == ([-1, 9007199254740993], [True])

    x, cos, sin = arrays["x"], np.tile(arrays["cos"], 2), np.tile(arrays["sin"], 2)
    sign, cell = np.repeat([-1, 1], 4), tuple(witness["index"])
    for side, partner in (("reference", 4), ("candidate", 1)):
        out = x * cos + sign * x[:, np.arange(8) ^ partner] * sin
        assert out[cell] == float(Fraction(witness[side]))


def test_a_witness_that_cannot_be_saved_is_an_error():
    done = check("wrong-ptx.toml", "--save-witness", "missing/w.npz")
    assert done.returncode == 2
    assert "cannot write missing/w.npz" in done.stderr


@pytest.mark.parametrize("room", [10, 3000])
def test_a_witness_that_does_not_fit_leaves_the_old_file(kerneq, room):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    edit("wrong-ptx.toml", "[tensors]", '[tensors]\nlarge = { type = "f32", shape = [1000000], role = "in" }')
    check("wrong-ptx.toml")  # fills the cache
    Path("w.npz").write_text("old")
    done = kerneq("check", "wrong-ptx.toml", "--save-witness", "w.npz", preexec_fn=limit)
    assert done.returncode == 2
    assert "cannot write w.npz: File too large" in done.stderr
    assert [file.read_text() for file in Path().glob("w.npz*")] == ["old"]


def test_writing_a_huge_witness_can_be_interrupted():
    edit("wrong-ptx.toml", "[tensors]", '[tensors]\nhuge = { type = "f32", shape = [100000000000], role = "in" }')
    with subprocess.Popen([KERNEQ, "check", "wrong-ptx.toml", "--save-witness", "w.npz"]) as process:
        while not list(Path().glob("w.npz*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, list(Path().glob("w.npz*"))) == (-signal.SIGINT, [])
