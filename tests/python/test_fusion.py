"""Operations that compute their operands give what they would have loaded, and most intermediates get no launch."""

import itertools
import os
import random
import tomllib
from functools import partial
from unittest.mock import patch

import pytest
import torch
from torch.nn import functional as F

import kerneq
from kerneq.lowering import fusion, indices
from kerneq.lowering.definitions import Definitions
from kerneq.lowering.terms import Op, variable

PROGRAMS = int(os.environ.get("KERNEQ_PROGRAMS", "12"))
check = partial(kerneq.check, require_launch=False, timeout=20)


def launches(function, *inputs, folder):
    """Those of a saved check file."""
    report = check(None, function, *inputs)
    assert report.verdict == "safe"
    report.save(folder / "check.toml")
    assert kerneq.check_file(folder / "check.toml").verdict == "safe"
    return tomllib.loads((folder / "check.toml").read_text())["candidate"]


def overwritten(x, draw):
    y = x.clone()
    early = y * 2
    y[draw.randrange(len(y)) :].sub_(1)
    return early + y


def refolded(x, draw):
    return x.reshape(draw.choice([n for n in range(1, x.numel() + 1) if x.numel() % n == 0]), -1)


STEPS = [
    overwritten,
    refolded,
    lambda x, _: x.T,
    lambda x, _: x.flip(1) - x,
    lambda x, _: x.tril(1),
    lambda x, _: x - x.sum(1, keepdim=True),
    lambda x, _: x.cumsum(0),
    lambda x, _: x.repeat_interleave(2, 1)[:, :6],
    lambda x, _: x @ torch.arange(x.shape[1] * 3.0, dtype=x.dtype).view(-1, 3),
    lambda x, draw: x[:, draw.randrange(x.shape[1]) :: 2] * 3,
    lambda x, draw: x.roll(draw.randrange(4), 1),
    lambda x, draw: torch.cat([x[:2], x + 1], 0)[draw.randrange(2) :][:6],
    lambda x, draw: F.pad(x, (draw.randrange(3), 0, 0, 1), value=2),
    lambda x, draw: x[[draw.randrange(-len(x), len(x)) for _ in range(3)]],
    lambda x, _: F.avg_pool2d(x[None], 2, 1, 1, divisor_override=1)[0],
]


def program(seed, x):
    draw = random.Random(seed)
    for _ in range(6):
        x = draw.choice(STEPS)(x, draw)
    return x


def with_a_launch_for_each_operation_of_the_reference():
    calls, fused = itertools.count(), fusion.fused

    def for_one_side(*args):
        with patch.object(Definitions, "of", Definitions.of if next(calls) % 2 else lambda *_: ()):
            return fused(*args)

    return patch("kerneq.deciding.fused", for_one_side)


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program_is_the_same_fused_and_a_faulty_one_is_not(seed):
    def faulty(x):
        y = program(seed, x).clone()
        y[-1, -1] += x[0, 0]
        return y

    x, right = kerneq.tensor(4, 6, dtype=torch.float64), partial(program, seed)
    with with_a_launch_for_each_operation_of_the_reference():
        assert check(right, right, x).verdict == "equivalent"
        assert seed % 4 or check(right, faulty, x).verdict == "inequivalent"


@pytest.mark.parametrize(
    "ending", [lambda h, _: h, lambda h, rows: h[rows], lambda h, rows: h.index_add(0, rows, h[:1])]
)
def test_a_long_chain_of_launches_still_shows_its_first_step(ending):
    def rnn(wrong, x, w, rows):
        states = [x[0]]
        for t, row in enumerate(x):
            states.append((w @ states[-1] + (row.flip(0) if t == wrong else row)).tanh())
        return ending(torch.stack(states[-3:]), rows)

    inputs = kerneq.tensor(9, 2), kerneq.tensor(2, 2), kerneq.tensor(1, dtype=torch.int64, min=0, max=2)
    with with_a_launch_for_each_operation_of_the_reference():
        assert check(partial(rnn, None), partial(rnn, None), *inputs).verdict == "equivalent"
        assert check(partial(rnn, 0), partial(rnn, None), *inputs).verdict == "inequivalent"


def test_a_long_chain_of_launches_keeps_what_may_be_undefined():
    def chain(first, x):
        y = first(x)
        for _ in range(12):
            y = y.sin()
        return y * 0

    with with_a_launch_for_each_operation_of_the_reference():
        assert check(partial(chain, torch.log), partial(chain, torch.exp), kerneq.tensor(2)).verdict == "inequivalent"


def test_division_of_an_index_is_exact():
    def value(term, point):
        if term.op in (Op.QUOTIENT, Op.REMAINDER):
            return divmod(value(term.operands[0], point), term.detail)[term.op is Op.REMAINDER]
        if term.op is Op.VARIABLE:
            return point[term.detail]
        atoms, offset = indices.parts(term)
        return offset + sum(factor * value(atom, point) for atom, factor in atoms.items())

    draw = random.Random(0)
    for _ in range(300):
        extents = [draw.randint(2, 5) for _ in range(3)]
        addends = [(variable(i, n), draw.choice([-8, -1, 1, 2, 3, 4, 12, 16])) for i, n in enumerate(extents)]
        index, divisor = indices.linear(addends, 96 + draw.randrange(4)), draw.choice([2, 3, 4, 8, 24, 32])
        results = indices.divide(index, divisor)
        for point in itertools.product(*map(range, extents)):
            found = tuple(value(result, point) for result in results)
            assert found == divmod(value(index, point), divisor)
            assert all(result.span[0] <= each <= result.span[1] for result, each in zip(results, found, strict=True))


def test_attention_is_one_launch(tmp_path):
    def rotated(x):
        return x + torch.cat([-x[..., 2:], x[..., :2]], -1)

    def attention(q, k, v):
        return F.scaled_dot_product_attention(rotated(q), rotated(k), v, is_causal=True, enable_gqa=True)

    heads = [kerneq.tensor(1, count, 8, 4, dtype=torch.half) for count in (4, 2, 2)]
    assert len(launches(attention, *heads, folder=tmp_path)) == 1


def test_a_deep_network_keeps_its_layers(tmp_path):
    def network(x, w):
        for _ in range(6):
            x = (x @ w).relu()
        return x

    assert 3 <= len(launches(network, kerneq.tensor(2, 32), kerneq.tensor(32, 32), folder=tmp_path)) <= 6


def test_an_index_is_checked_in_a_cell_that_nothing_reads():
    def first_row(x, good, any_index):
        return x[torch.cat([good, any_index])][:1] + 1

    x, good = kerneq.tensor(3, 2), kerneq.tensor(1, dtype=torch.int64, min=0, max=2)
    assert check(None, first_row, x, good, kerneq.tensor(1, dtype=torch.int64, min=0, max=2)).verdict == "safe"
    assert check(None, first_row, x, good, kerneq.tensor(1, dtype=torch.int64, min=0, max=3)).kind == "out-of-bounds"


@pytest.mark.parametrize("narrow", [torch.half, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_narrow_intermediate_is_still_rounded(narrow):
    values = torch.tensor([2049.0, 259, 21, -11]).clamp(max=torch.finfo(narrow).max)
    expected = values.to(narrow).float().long()
    report = check(lambda _: expected.clone(), lambda x: x.to(narrow).float().long(), kerneq.tensor(values=values))
    assert report.verdict == "equivalent"


def test_padding_hides_what_a_quotient_would_be_there():
    x, by = kerneq.tensor(4, dtype=torch.int32), kerneq.tensor(4, dtype=torch.int32, min=1, max=9)
    with with_a_launch_for_each_operation_of_the_reference():
        assert check(*[lambda x, by: F.pad(x // by, (1, 1)) + 1] * 2, x, by).verdict == "equivalent"


def test_a_hazard_is_at_the_line_of_its_operation():
    def side(x):
        y = x.log()
        return y * 2

    hazards = kerneq.bound(None, side, kerneq.tensor(2, min=-1, max=1), require_launch=False).text
    assert f"test_fusion.py:{side.__code__.co_firstlineno + 1}" in hazards
