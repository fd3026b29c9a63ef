"""Triton's compiler runs apart, and only for a kernel that the cache lacks. No state of the cache fails a check."""

from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

import kerneq
from kerneq.capture import triton_launches
from kerneq.errors import Undecided

X = kerneq.tensor(32)


@triton.jit
def part(x, FAULT: tl.constexpr):
    if FAULT:
        x += tl.arange(0, 33)
    return 2 * x


def twice(x_ptr, out_ptr, FAULT: tl.constexpr):
    tl.store(out_ptr + tl.arange(0, 32), part(tl.load(x_ptr + tl.arange(0, 32)), FAULT))


def wrapper(x, fault=False):
    """Each call makes the kernel anew, so that only the cache on disk can have it."""
    out = torch.empty_like(x)
    triton.jit(twice)[(1,)](x, out, fault)
    return out


def check(cache, candidate=wrapper):
    return kerneq.check(lambda x: 2 * x, candidate, X, cache=cache)


@pytest.fixture
def compilations(monkeypatch):
    calls, run_apart = [], triton_launches.run_apart
    monkeypatch.setattr(triton_launches, "run_apart", lambda work: calls.append(work) or run_apart(work))
    return calls


def test_a_kernel_is_compiled_once_and_again_if_its_entry_is_damaged(tmp_path, compilations):
    assert check(tmp_path) and check(tmp_path)
    assert len(compilations) == 1
    for entry in filter(Path.is_file, tmp_path.rglob("*")):
        entry.write_bytes(entry.read_bytes()[:-100])
    assert check(tmp_path) and check(tmp_path)
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_made_is_left_out(tmp_path):
    (tmp_path / "file").touch()
    assert check(tmp_path / "file" / "cache")


def test_paths_stay_text_and_tritons_own_cache_stays_empty(tmp_path, monkeypatch):
    odd = tmp_path / "$(touch made) `touch made`; 'a\""
    odd.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(odd))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "tritons"))
    assert check(odd / "cache")
    assert list(tmp_path.iterdir()) == [odd]
    assert list(odd.glob("kerneq-*")) == []


def test_an_error_of_the_compiler_comes_with_its_causes(tmp_path):
    with pytest.raises(triton.CompilationError, match="part") as caught:
        check(tmp_path, lambda x: wrapper(x, fault=True))
    assert "power of 2" in f"{caught.value.__cause__} {caught.value.__cause__.__cause__}"


def test_a_limit_that_stops_the_compiler_is_not_hidden_by_a_fallback(tmp_path, monkeypatch):
    def stopped(_):
        raise Undecided("the time limit was reached")

    def with_a_fallback(x):
        try:
            return wrapper(x)
        except Exception:
            return 3 * x

    monkeypatch.setattr(triton_launches, "run_apart", stopped)
    assert check(tmp_path, with_a_fallback).reason.endswith("the time limit was reached")


@pytest.mark.parametrize("limits", [{}, {"timeout": 60}])
def test_tritons_listener_hears_each_compilation_once(tmp_path, monkeypatch, limits):
    heard = []
    monkeypatch.setattr(
        triton.knobs.compilation, "listener", lambda *, src, times, **_: heard.append((src.name, times))
    )
    assert kerneq.check(lambda x: 2 * x, wrapper, X, cache=tmp_path, **limits)
    assert [times.total > 0 for name, times in heard if name == "twice"] == [True]
