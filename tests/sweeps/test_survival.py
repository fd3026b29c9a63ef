"""No result is lost, doubled, or trusted when it is stale."""

import os
import resource
import signal
import subprocess

import pytest
from sweeps import killing

import kerneq
from kerneq.sweeping.journal import Journal


def rerun(target, over, out, **settings):
    """Returns how many points were run."""
    done = []
    kerneq.sweep(target, over, out, on_point=lambda *_: done.append(1), **settings)
    return len(done)


def test_a_torn_line_is_dropped_and_only_its_point_is_done_again(pair, out, lines):
    assert rerun(pair, ["N=1..4"], out) == 4
    os.truncate(file := out / "results.jsonl", file.stat().st_size - 20)
    assert rerun(pair, ["N=1..4"], out) == 1
    assert sorted((line["format"], line["point"]["N"]) for line in lines()) == [(1, n) for n in range(1, 5)]


@pytest.mark.parametrize("through_function", [False, True])
@pytest.mark.parametrize("name", ["copy.toml", "copy.ptx", "include/deep.h"])
def test_a_changed_source_or_header_supersedes_the_results(pair, out, lines, name, through_function):
    (pair.parent / "include").mkdir()
    (pair.parent / "include" / "deep.h").touch()
    (pair.parent / "unbuilt.cu").write_text("#include <deep.h>\n")
    pair.write_text(pair.read_text() + '[[candidate]]\nsource = "unbuilt.cu"\nflags = ["-Iinclude"]\n')
    pair.write_text(pair.read_text() + 'kernel = "none"\ngrid = [1]\nblock = [1]\n')
    # At N=0 the point is impossible, so nothing is compiled.
    target = (lambda N: kerneq.check_file(pair, {"N": N})) if through_function else pair
    assert [rerun(target, ["N=0"], out) for _ in range(2)] == [1, 0]
    with (pair.parent / name).open("a") as stream:
        stream.write("\n")
    assert rerun(target, ["N=0"], out) == 1
    assert len(lines()) == len(lines("superseded")) == 1


def test_what_a_function_holds_is_one_of_its_sources(pair, out):
    def made(shape):
        return lambda M: kerneq.check_file(pair, shape)

    assert kerneq.sweep(made({"N": 4}), ["M=1"], out)
    assert not kerneq.sweep(made({"N": 9}), ["M=1"], out)


def test_a_source_that_changes_midway_stops_the_sweep_and_leaves_no_old_report(pair, out, lines):
    kerneq.sweep(pair, ["N=1"], out)
    source = pair.with_name("copy.ptx")
    with pytest.raises(kerneq.InputError, match="changed during the sweep"):
        kerneq.sweep(pair, ["N=1..9"], out, workers=1, on_point=lambda *_: source.write_text("changed"))
    assert len(lines()) == 2
    assert not (out / "junit.xml").exists()


def test_parts_of_other_sources_are_kept_and_duplicates_are_merged_once(out, lines):
    journal = Journal(out, "results", "new", out / "cache")
    journal.parts.mkdir(parents=True)
    row = '{"format":1,"point":{"N":1},"verdict":"safe","sources":"%s"}\n'
    (journal.parts / "a.jsonl").write_text(row % "old" + row % "new" + '{"torn')
    (journal.parts / "b.jsonl").write_text(row % "new")
    journal.tidy(journal.parts.iterdir())
    assert [[line["sources"] for line in lines(name)] for name in ("results", "superseded")] == [["new"], ["old"]]


def test_a_full_disk_loses_no_finished_result(pair, out, lines, command, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    done = command("sweep", pair, "--over", "M=1..20", "-o", out, "--cache-dir", tmp_path / "cache", preexec_fn=limit)
    assert done.returncode == 2 and "make room" in done.stderr
    kept = len(lines())
    assert rerun(pair, ["M=1..20"], out, cache=tmp_path / "cache") == 20 - kept - 1
    assert len(lines()) == 20


def test_a_killed_sweep_ends_as_an_undisturbed_one(pair, out, tmp_path):
    kerneq.sweep(pair, ["N=1..300"], tmp_path / "calm")
    for size in (1, 30_000, 90_000):
        with subprocess.Popen(killing.command(pair, "--over", "N=1..300", "-o", out)) as sweep:
            file = out / "results.jsonl"
            while sweep.poll() is None and not (file.exists() and file.stat().st_size >= size):
                os.sched_yield()
            sweep.kill()
    kerneq.sweep(pair, ["N=1..300"], out)
    assert killing.findings(out) == killing.findings(tmp_path / "calm")


def test_a_point_that_crashes_or_exhausts_memory_stops_no_other(pair, out):
    def check(M):
        if M == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        if M == 2:
            bytearray(1 << 60)
        if M == 3:
            raise ValueError("no\udcff")
        return kerneq.check_file(pair)

    found = kerneq.sweep(check, ["M=1..4"], out)
    assert found.counts == {"unknown": 3, "equivalent": 1}
    for result, words in zip(found.results, ("crashed", "ran out of memory", "ValueError"), strict=False):
        assert words in result["reason"]
    assert [rerun(check, ["M=1..4"], out, retry_unknown=again) for again in (False, True)] == [0, 3]


def test_a_second_sweep_in_a_busy_folder_is_refused(pair, out, command):
    second = []
    kerneq.sweep(pair, ["N=1"], out, on_point=lambda *_: second.append(command("sweep", "resume", out)))
    assert second[0].returncode == 2 and "another sweep is running" in second[0].stderr


def test_a_function_is_resumed_in_the_directory_where_it_began(pair, out, command):
    pair.with_name("mine.py").write_text('import kerneq\ndef check(M):\n    return kerneq.check_file("copy.toml")\n')
    assert command("sweep", "mine.py:check", "--over", "M=1", "-o", out, cwd=pair.parent).returncode == 0
    (out / "results.jsonl").unlink()
    assert command("sweep", "resume", ".", cwd=out).returncode == 0


def test_status_says_why_stored_results_do_not_count(pair, out, command):
    kerneq.sweep(pair, ["N=1..2"], out)
    pair.write_text(pair.read_text() + "\n")
    assert "2 stored results are of other sources" in command("sweep", "status", out).stdout
