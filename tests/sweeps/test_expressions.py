"""One language serves check files, ranges, conditions and rules."""

import random

import pytest

import kerneq
from kerneq import _native
from kerneq.sweeping.rules import rule
from kerneq.sweeping.space import Space, parse_axis


def admitted(over, where):
    return [value for point in Space(over, [where], lambda _: {}).points() for value in point.values()]


def random_text(rng, depth):
    """It means the same in Python, in which `and` and `or` are therefore used only on truths."""
    if depth == 0:
        return rng.choice(["N", "-N", "3", "-7", "0x10", "1_000", "True", "99999999999999999999"])
    a, b, c = (random_text(rng, rng.randrange(depth)) for _ in range(3))
    operator, relation = rng.choice(["+", "-", "*", "//", "%", "&"]), rng.choice(["<", "<=", "==", "!=", ">", ">="])
    forms = [f"{a} {operator} {b}"] * 4 + [f"({a} {relation} {b} < {c})", f"min({a}, {b}, {c})", f"max({a}, {b})"]
    return rng.choice([*forms, f"(not {a} {relation} {b} or {c} > 0 and {a} != 1)", f"({a} in ({b}, {c}))"])


def test_a_condition_means_what_it_does_in_python():
    rng = random.Random(0)

    def holds(text, value):
        try:
            return eval(text, {"N": value})
        except ZeroDivisionError:
            return False

    for _ in range(500):
        text = f"({random_text(rng, 3)}) % 5 < 2"
        # A comparison with a list evaluates only as much of it as it needs, and Python all of it.
        if " in " not in text or not ("//" in text or text.count("%") > 1):
            assert admitted(["N=-6..6"], text) == [n for n in range(-6, 7) if holds(text, n)], text


@pytest.mark.parametrize(
    ("over", "where", "expected"),
    [
        ("N=-4..4", "N / 3 == -1 && N % -3 != 0", [-2, -1]),
        ("N=-4..4", "cdiv(N, 3) == -1 || !N", [-4, -3, 0]),
        ("N=0..3", "!N == 2 && 6 / N > 2", [1]),
        ("N=274877906944", "N * N * N * N > N", [1 << 38]),
        ("x.offset=0..2", "x.offset & 1 == 0", [0, 2]),
        ("T=f16,bf16,f32", "T == 'f16' || T == f32", ["f16", "f32"]),
        ("arch=sm_75,sm_80,sm_90", "arch >= sm_80 and arch != 90", ["sm_80", "sm_90"]),
        ("flag=True,False", "flag == False", ["False"]),
    ],
)
def test_a_condition_has_the_spellings_of_c_and_words(over, where, expected):
    assert admitted([over], where) == expected


def test_the_bounds_of_a_range_are_expressions():
    assert list(parse_axis("N=min(2, (9)),0x10..4*8:cdiv(15, 2),-007")) == [-7, 2, 16, 24, 32]


@pytest.mark.parametrize(
    "text", ["N=1..4:0", "N=1..M", "N=1/0", "N=..4", "N=1:2", "N=1-8", "N=0x7fffffffffffffff", "N=1\udcff"]
)
def test_a_bad_range_is_refused(text):
    with pytest.raises(kerneq.InputError, match="is not an integer"):
        parse_axis(text)


def test_a_rule_over_words_is_a_condition():
    failing, passing = ([{"T": word} for word in words] for words in (("f16", "bf16"), ("f32", "f64", "i8")))
    assert admitted(["T=f16,f32,bf16,i8"], rule(failing, passing, []).removeprefix("when ")) == ["f16", "bf16"]


def test_a_check_file_takes_what_a_condition_does_and_a_condition_follows_its_shape(pair, out):
    pair.write_text(pair.read_text().replace("M = 1", 'M = 1\nIS_WIDE = "N // 2 > M && N & 1 == 0"'))
    assert _native.load_spec(pair, {"N": 6}).shape["IS_WIDE"] == 1
    found = kerneq.sweep(pair, ["N=0..8"], out, where="IS_WIDE", shape={"M": 2})
    assert [result["point"]["N"] for result in found.results] == [6, 8]
