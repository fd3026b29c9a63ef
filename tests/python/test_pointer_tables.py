"""Kernels that load their pointers from a tensor."""

import pytest
import torch
import triton
import triton.language as tl

import kerneq

N = 32
X, Y = kerneq.tensor(N), kerneq.tensor(N)


@triton.jit
def copy_kernel(sources, targets, shift, N: tl.constexpr):
    source = tl.load(sources + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    target = tl.load(targets + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, N), tl.load(source + tl.arange(0, N) + shift))


@triton.jit
def table_kernel(table, first, second):
    tl.store(table, first.to(tl.int64))
    tl.store(table + 1, second.to(tl.int64))


@triton.jit
def lookup_kernel(tables, which, index, out):
    table = tl.load(tables + tl.load(which)).to(tl.pointer_type(tl.float32))
    tl.store(out, tl.load(table + tl.load(index)))


def listed(*tensors):
    return torch.tensor([each.data_ptr() for each in tensors], device="cuda")


def moved(*tensors):
    return torch.tensor([each.data_ptr() for each in tensors], dtype=torch.uint64).cuda()


def assigned(*tensors):
    table = torch.empty(len(tensors), dtype=torch.int64, device="cuda")
    for i, each in enumerate(tensors):
        table[i] = each.data_ptr()
    return table


def by_a_kernel(*tensors):
    table = torch.empty(2, dtype=torch.int64, device="cuda")
    table_kernel[(1,)](table, *tensors)
    return table


def copy(sources, targets, shift=0):
    copy_kernel[(len(sources),)](sources, targets, shift, N)


@pytest.mark.parametrize("table", [listed, moved, assigned, by_a_kernel])
def test_a_kernel_sees_what_its_pointees_hold_at_its_launch(table):
    def candidate(x, y):
        doubled, out = 2 * x, x.new_zeros(2, N)
        sources, targets = table(doubled, y), table(out[0], out[1])
        doubled += 1
        out += 1
        copy(sources, targets)
        return -out

    kerneq.assert_equivalent(lambda x, y: -torch.stack([2 * x + 1, y]), candidate, X, Y)
    assert kerneq.check(lambda x, y: -torch.stack([2 * x, y]), candidate, X, Y).verdict == "inequivalent"


def test_a_table_may_be_computed_from_an_address():
    def candidate(x):
        out, rows = torch.empty_like(x), torch.arange(4, device="cuda") * 4 * N
        copy(x.data_ptr() + rows, rows.flip(0) + out.data_ptr())
        return out

    kerneq.assert_equivalent(lambda x: x.flip(0), candidate, kerneq.tensor(4, N))


def test_an_overrun_in_a_later_cta_is_out_of_bounds_also_in_a_saved_check(tmp_path):
    def candidate(x, y):
        out = x.new_empty(2, N)
        copy(listed(x, y), listed(out[0], out[1]), shift=2)
        return out

    report = kerneq.check(None, candidate, kerneq.tensor(N + 2), Y)
    assert (report.verdict, report.kind) == ("unsafe", "out-of-bounds")
    report.save(tmp_path / "check.toml")
    assert kerneq.check_file(tmp_path / "check.toml").kind == "out-of-bounds"


def test_targets_that_overlap_race():
    def candidate(x, y):
        out = x.new_empty(2 * N - 1)
        copy(listed(x, y), listed(out, out[N - 1 :]))
        return out

    assert kerneq.check(None, candidate, X, Y).kind == "race"


def test_a_write_to_an_input_through_a_table_is_a_difference():
    def candidate(x, y):
        copy(listed(x), listed(y))
        return x + 0

    assert kerneq.check(lambda x, y: x + 0, candidate, X, Y).verdict == "inequivalent"


@pytest.mark.parametrize(
    ("choices", "most", "verdict"), [(1, N - 1, "equivalent"), (2, N - 1, "equivalent"), (2, N, "unsafe")]
)
def test_data_may_choose_the_pointer_and_the_offset(choices, most, verdict):
    def candidate(x, y, which, index):
        out = x.new_empty(1)
        lookup_kernel[(1,)](listed(x, y), which, index, out)
        return out

    def reference(x, y, which, index):
        return torch.where(which == 0, x[index], y[index])

    which = kerneq.tensor(1, dtype=torch.int64, min=0, max=1) if choices == 2 else torch.tensor([1])
    index = kerneq.tensor(1, dtype=torch.int64, min=0, max=most)
    assert kerneq.check(reference if most < N else None, candidate, X, Y, which, index).verdict == verdict
