"""`kerneq run`, on the small programs of scenes.cu."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import kerneq

SCENES = Path(__file__).with_name("scenes.cu")

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")


def command(*words, cwd=None):
    return subprocess.run([os.environ["KERNEQ"], *map(str, words)], capture_output=True, text=True, cwd=cwd)


def outcome(report):
    return report.kind or report.verdict


@pytest.mark.parametrize(
    ("scene", "fault"),
    [
        ("tolerance", "out-of-bounds"),
        ("exact", "out-of-bounds"),
        ("asserted", "out-of-bounds"),
        ("only_prints", "out-of-bounds"),
        ("rare_value", "out-of-bounds"),
        ("restored", "out-of-bounds"),
        ("float_counter", "out-of-bounds"),
        ("managed_variable", "out-of-bounds"),
        ("housekeeping", "out-of-bounds"),
        ("indices", "out-of-bounds"),
        ("in_a_struct", "out-of-bounds"),
        ("variable", "out-of-bounds"),
        ("pointer_table", "out-of-bounds"),
        ("growing_cursor", "out-of-bounds"),
        ("freed", "out-of-bounds"),
        ("managed", "out-of-bounds"),
        ("halves", "uninitialized"),
        ("padded_rows", "uninitialized"),
        ("streams", "race"),
        ("aliased_table", "race"),
    ],
)
def test_a_program_is_safe_and_its_faulty_twin_is_not(scene, fault):
    right, faulty = (kerneq.run(SCENES, [scene, version]) for version in (0, 1))
    assert (outcome(right), outcome(faulty)) == ("safe", fault), f"{right}\n{faulty}"


def test_zeros_that_are_only_read_are_an_input():
    assert outcome(kerneq.run(SCENES, ["zeros_as_input"])) == "out-of-bounds"


def test_a_timing_loop_costs_one_check_for_each_launch_in_it():
    report = kerneq.run(SCENES, ["timing_loop"])
    assert (report.verdict, report.data["stats"]["ctas"]) == ("safe", 2)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["steered_by_results"], "depends on results"),
        (["managed", 2], "before it has waited"),
        (["managed_in_turns", 1], "before it has waited"),
        (["housekeeping", 2], "after cudaDeviceReset"),
        (["gives_up"], "status 4; it printed: no such version"),
    ],
)
def test_a_program_that_was_not_seen_whole_does_not_pass(arguments, reason):
    assert reason in kerneq.run(SCENES, arguments).reason


@pytest.mark.parametrize(
    ("scene", "version", "verdict"),
    [
        ("versions", 1, "equivalent"),
        ("versions", 2, "equivalent"),
        ("versions", 3, "inequivalent"),
        ("equal_data", 1, "inequivalent"),
        ("repeats", 0, "equivalent"),
        ("repeats", 1, "inequivalent"),
        ("reversed_on_host", 1, "unknown"),
        ("scaled_on_host", 1, "unknown"),
        ("address_in_floats", 1, "inequivalent"),
        ("neutral_start", 1, "equivalent"),
        ("neutral_start", 2, "equivalent"),
        ("pointer_table", 0, "equivalent"),
        ("with_cublas", 1, "equivalent"),
        ("with_cublas", 2, "inequivalent"),
    ],
)
def test_results_are_compared_with_those_of_another_run(scene, version, verdict):
    report = kerneq.run(SCENES, [scene, version], against=[scene, 0])
    assert report.verdict == verdict, report


def test_a_pass_with_one_initialiser_says_nothing_of_another():
    report = kerneq.run(SCENES, ["initialisers", 0], against=["initialisers", 1])
    assert (outcome(report), report.data["program"]) == ("out-of-bounds", "reference")


def test_the_upload_of_managed_memory_orders_no_streams():
    assert [outcome(kerneq.run(SCENES, ["managed_in_turns", version])) for version in (0, 2)] == ["safe", "race"]


def test_a_fault_of_the_other_run_is_the_references():
    assert kerneq.run(SCENES, ["versions", 0], against=["versions", 4]).data["program"] == "reference"


@pytest.mark.parametrize(
    ("arguments", "against"),
    [
        (["halves", 0], None),
        (["halves", 1], None),
        (["indices", 1], None),
        (["in_a_struct", 0], None),
        (["pointer_table", 0], None),
        (["with_cublas", 2], ["with_cublas", 0]),
    ],
)
def test_a_saved_check_file_has_the_same_verdict(arguments, against, tmp_path):
    report = kerneq.run(SCENES, arguments, against=against, save=tmp_path / "seen.toml")
    assert outcome(kerneq.check_file(tmp_path / "seen.toml")) == outcome(report) != "unknown"


def test_a_program_does_not_overwrite_files_with_made_up_results(tmp_path):
    (tmp_path / "results.txt").write_text("from a GPU")
    assert command("run", SCENES, "--", "writes_a_file", cwd=tmp_path).returncode == 0
    assert (tmp_path / "results.txt").read_text() == "from a GPU"


def test_the_command_compares_and_draws(tmp_path):
    done = command("run", SCENES, "--against", "versions 0", "--html", tmp_path / "a.html", "--", "versions", "3")
    assert (done.returncode, done.stdout.split(":")[0]) == (1, "inequivalent")
    assert "inequivalent" in (tmp_path / "a.html").read_text()


def test_a_compilation_database_gives_the_sources_and_their_flags(tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "fill.h").write_text("void fill(float* y, int n);")
    (tmp_path / "fill.cu").write_text(
        "__global__ void zero(float* y) { y[threadIdx.x] = 0; }\n"
        "void fill(float* y, int n) { zero<<<1, n + EXTRA>>>(y); }\n"
    )
    (tmp_path / "main.cpp").write_text(
        '#include <cuda_runtime.h>\n#include "fill.h"\n'
        "int main() {\n  float* d_y;\n  cudaMalloc((void**)&d_y, 128);\n  fill(d_y, 32);\n}\n"
    )
    commands = {
        "main.cpp": '/usr/bin/c++ -I"my headers" -Wall -o main.o -c main.cpp',
        "fill.cu": 'nvcc -DEXTRA=1 "--generate-code=arch=compute_86,code=[sm_86]" -MD -MF f.d -x cu -c fill.cu -o f.o',
    }
    entries = [{"directory": str(tmp_path), "file": file, "command": text} for file, text in commands.items()]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    report = kerneq.run(tmp_path)
    assert (outcome(report), report.data["memory"]) == ("out-of-bounds", "element 32 of d_y, which has 32")
    with pytest.raises(kerneq.InputError, match="has no main"):
        kerneq.run([tmp_path, tmp_path / "fill.cu"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([SCENES, "4"], "go after --"),
        (["missing.cu"], "missing.cu"),
        (["broken.json"], "broken.json: this is no compilation database"),
        ([SCENES, "--arch", "hopper"], "is no architecture"),
    ],
)
def test_bad_input_is_named(words, message, tmp_path):
    (tmp_path / "broken.json").write_text("[{")
    done = command("run", *words, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_buffer_may_be_larger_than_its_data():
    assert [outcome(kerneq.run(SCENES, ["spare_room", version])) for version in (0, 1)] == ["safe", "uninitialized"]
    assert kerneq.run(SCENES, ["spare_room", 2], against=["spare_room", 0]).verdict == "equivalent"


def test_rows_with_padding_are_read_without_running_what_wrote_them_again():
    assert kerneq.run(SCENES, ["padded_rows", 0]).data["stats"]["ctas"] == 1 + 64


def test_one_thread_is_run_of_those_that_each_write_a_row():
    right = kerneq.run(SCENES, ["long_rows", 0])
    assert (right.verdict, right.data["stats"]["thread_instructions_run"] < 100_000) == ("safe", True)
    race = kerneq.run(SCENES, ["long_rows", 1])
    assert (race.kind, {access["cta"][0] for access in race.data["accesses"]}) == ("race", {0})
    assert {access["thread"][0] for access in race.data["accesses"]} == {0, 1}
