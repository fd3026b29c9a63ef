"""Axes, conditions, budgets, shrinking and rules."""

import itertools
import json
import random
import re
from pathlib import Path

import pytest

import kerneq
from kerneq.sweeping.launches import retyped
from kerneq.sweeping.rules import rule
from kerneq.sweeping.space import Space
from kerneq.sweeping.targets import FileTarget

SCALE = """
#include <cuda_fp16.h>
template <class E> __global__ void scale(const E* x, E* y) { y[0] = float(x[0]) * (FACTOR + EXTRA); }
template __global__ void scale<DTYPE>(const DTYPE*, DTYPE*);
__global__ void twice(const DTYPE* x, DTYPE* y) { y[0] = float(x[0]) * (__CUDA_ARCH__ == 800 ? 2 : 3); }
"""


def points(found):
    return [tuple(result["point"].values()) for result in found.results]


def test_ranges_lists_and_conditions_give_each_point_once(pair, out):
    found = kerneq.sweep(pair, ["N=4..16:4,8,3", "M=1,2"], out, where=["N % 4 == 0 && !(N == 12)", "M < 2 || N > 8"])
    assert found
    assert points(found) == [(4, 1), (8, 1), (16, 1), (16, 2)]


def test_a_condition_sees_the_shape_and_words(pair, out):
    found = kerneq.sweep(pair, ["N=1..4", "arch=sm_80,SM_90"], out, where="N > M and arch != sm_80", shape={"M": 3})
    assert points(found) == [(4, "sm_90")]


def test_an_offset_or_a_type_changes_one_tensor(pair, out):
    pair.with_name("copy.ptx").write_text(
        pair.with_name("copy.ptx").read_text().replace("ld.global.f32 v, [from]", "ld.global.v2.f32 {v, _}, [from]")
    )
    pair.write_text(pair.read_text().replace('shape = ["N"], role = "in"', 'shape = [2], role = "in"'))
    found = kerneq.sweep(pair, ["x.offset=0..2"], out, shape={"N": 1})
    assert [result.get("kind") for result in found.results] == [None, "misaligned", None]
    found = kerneq.sweep(pair, ["x.type=f32,f16"], out, shape={"N": 1})
    assert [result["verdict"] == "equivalent" for result in found.results] == [True, False]


def test_macros_types_and_architectures_compile_once_each(pair, out, nvcc, tmp_path, monkeypatch):
    (tmp_path / "scale.cu").write_text(SCALE)
    text = pair.read_text().partition("[[")[0].replace('["N"]', "[1]")
    for side, kernel in (("reference", "twice"), ("candidate", "scale<float>")):
        text += f'[[{side}]]\nsource = "scale.cu"\nkernel = "{kernel}"\ndefines = {{ FACTOR = 1 }}\n'
        text += 'grid = [1]\nblock = [1]\nargs = ["x", "y"]\n'
    pair.write_text(text)
    (counting := tmp_path / "nvcc").write_text(f'#!/bin/sh\necho "$*" >>{tmp_path}/calls\nexec {nvcc} "$@"\n')
    counting.chmod(0o755)
    monkeypatch.setenv("KERNEQ_NVCC", str(counting))
    over = ["DTYPE=f32,f16", "arch=sm_80,sm_90", "FACTOR=2", "define.EXTRA=0", "N=1..3"]
    found = kerneq.sweep(
        pair, over, out, where="(DTYPE == f32) == (arch == sm_90)", workers=2, cache=tmp_path / "cache"
    )
    verdicts = {(result["point"]["DTYPE"], result["verdict"]) for result in found.results}
    assert verdicts == {("f32", "inequivalent"), ("f16", "equivalent")}
    assert sum("-ptx" in row for row in (tmp_path / "calls").read_text().splitlines()) == 2


@pytest.mark.parametrize("name", ["T", "Element"])
def test_a_type_may_be_named_as_a_templates_parameter(pair, out, nvcc, tmp_path, name):
    (tmp_path / "move.cu").write_text(
        "#include <cuda_fp16.h>\n"
        "template <typename Element> __global__ void move(const Element* x, Element* y) { y[0] = x[0]; }\n"
        "template __global__ void move<float>(const float*, float*);\n"
        "template __global__ void move<__half>(const __half*, __half*);\n"
    )
    launch = 'source = "move.cu"\nkernel = "move<float>"\ngrid = [1]\nblock = [1]\nargs = ["x", "y"]\n'
    pair.write_text(pair.read_text().partition("[[")[0] + f"[[reference]]\n{launch}[[candidate]]\n{launch}")
    assert kerneq.sweep(pair, [f"{name}=f32,f16"], out, shape={"N": 1})


def test_what_lies_before_an_offset_tensor_is_out_of_bounds(pair, out):
    ptx = pair.with_name("copy.ptx")
    ptx.write_text(ptx.read_text().replace("@q mov.f32 v, 0f00000000;", "st.global.f32 [to+-4], v;"))
    found = kerneq.sweep(pair, ["y.offset=0,1,4"], out, shape={"N": 1})
    assert {(result["kind"], result["program"]) for result in found.results} == {("out-of-bounds", "candidate")}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("k<float, __half, 4>", "k<__half, float, 4>"),
        ("k<unsigned int,int>", "k<unsigned long,short>"),
        ("k<(int)4, unsigned short>", "k<(int)4, unsigned short>"),
        ("half::float_k<float>(float const*, float, int)", "half::float_k<__half>(__half const*, float, int)"),
    ],
)
def test_types_are_replaced_whole_and_at_once(name, expected):
    assert retyped(name, {"f32": "f16", "f16": "f32", "u32": "u64", "i32": "i16"}) == expected


def with_source(pair, source, more=""):
    pair.with_name("k.cu").write_text(source + "\n__global__ void k(const E* x, E* y) { y[0] = x[0]; }\n")
    launch = f'source = "k.cu"\nkernel = "k"\ngrid = [1]\nblock = [1]\nargs = ["x", "y"]\n{more}\n'
    pair.write_text(pair.read_text().partition("[[")[0] + f"[[reference]]\n{launch}[[candidate]]\n{launch}")
    return pair


@pytest.mark.parametrize(
    ("over", "more", "message"),
    [
        (["E=f32,f64"], "", "would not change k"),
        (["UNUSED=f32,f64"], "", "would not change k"),
        (["define.UNUSED=0,1"], "", "no source has UNUSED"),
        (["define.FIXED=0,1"], 'flags = ["-w"]', "k.cu:5: FIXED is defined again"),
        (["FORCED=0,1"], "defines = { FORCED = 0 }", "k.cu:9: FORCED is defined again"),
        (["arch=sm_80,sm_90"], 'flags = ["-arch=sm_80"]', "arch cannot be swept"),
    ],
)
def test_an_axis_that_would_not_reach_a_kernel_is_refused(pair, out, over, more, message):
    source = "// UNUSED\n#ifndef E\n#define E float\n#endif\n#define FIXED 0\n"
    source += "#ifdef FORCED\n#undef FORCED\n#endif\n#define FORCED 1"
    with pytest.raises(kerneq.InputError, match=message):
        kerneq.sweep(with_source(pair, source, more), over, out)


@pytest.mark.parametrize(
    "source",
    [
        "#ifndef TUNER\n#define TILE 1\n#endif",
        "\ufeff#ifndef TILE\n#define TILE 1\n#endif",
        "int first = TILE;\n#undef TILE\n#define TILE 4",
        'auto glob = "data/*";\nint first = TILE; /* used */',
        "#include HEADER",
    ],
)
def test_a_macro_that_may_reach_a_kernel_is_accepted(pair, source):
    target = FileTarget(with_source(pair, source), {})
    target.accept(Space(["define.TILE=1,2"], [], lambda _: {}).axes[0])
    assert "-DTILE=2" in target.spec_at({"define.TILE": 2}).candidate[0].flags


def test_a_comment_does_not_hide_a_macro_and_a_redefinition_does_not_pass(pair, out, nvcc):
    with_source(pair, "// the class DTYPE\n#ifdef FAST\n#define FAST 0\n#endif\nusing E = DTYPE;", 'flags = ["-w"]')
    found = kerneq.sweep(
        pair, ["DTYPE=f32,i16", "define.FAST=0,1"], out, where="(DTYPE == f32) == define.FAST", shape={"N": 1}
    )
    results = {result["point"]["DTYPE"]: result for result in found.results}
    assert results["i16"]["verdict"] == "equivalent"
    assert "k.cu:3: FAST is defined again" in results["f32"]["reason"]


def test_a_function_gets_words_as_written_and_false_as_zero(pair, out):
    def check(mode, flag):
        assert mode == "Fast" and not flag
        return kerneq.check_file(pair)

    assert kerneq.sweep(check, {"mode": ["Fast"], "flag": [False]}, out)


@pytest.mark.parametrize(
    ("over", "settings", "message"),
    [
        ([], {}, "needs something to go over"),
        (["N"], {}, "is not NAME=VALUES"),
        (["N=4..1"], {}, "is empty"),
        (["N=1.5"], {}, "is not an integer"),
        (["N=1", "N=2"], {}, "twice"),
        (["N=1.."], {}, "--budget"),
        (["Q=1"], {}, "nothing that can be swept"),
        (["N=f32"], {}, "nothing that can be swept"),
        (["x.offset=-1"], {}, "nothing that can be swept"),
        (["define.FAST=1"], {}, "nothing that can be swept"),
        (["T=f16,f32"], {}, "there are none"),
        (["N=1"], {"where": "N >"}, "is no condition"),
        (["N=1"], {"where": "Q > 1"}, "Q is not swept"),
        (["N=1"], {"where": "len(N)"}, "not allowed"),
        (["N=1"], {"where": "N > 1"}, "no point meets"),
        (["N=1"], {"budget": 0}, "positive"),
    ],
)
def test_bad_input_says_what_is_wrong(pair, out, over, settings, message):
    with pytest.raises(kerneq.InputError, match=message):
        kerneq.sweep(pair, over, out, **settings)


def test_exit_codes_tell_passes_failures_bad_input_and_unknowns_apart(pair, out, command):
    codes = [command("sweep", pair, "--over", over, "-o", out).returncode for over in ("N=4", "N=9", "Q=1", "N=0")]
    assert codes == [0, 1, 2, 3]


def test_failures_are_grouped_by_cause_with_a_rule_each(pair, out, command):
    found = kerneq.sweep(pair, ["N=1..40"], out)
    summary = [(group.smallest["point"], group.is_least, group.rule) for group in found.failures]
    assert summary == [({"N": 9}, True, "when N >= 9 and N % 4 != 0"), ({"N": 5}, True, "when N == 5")]
    assert command("sweep", "status", out).stdout.strip() == str(found)


@pytest.mark.parametrize(
    ("over", "smallest"), [(["N=1..3000"], {"N": 9}), (["N=6..900", "M=2..900"], {"N": 9, "M": 2})]
)
def test_a_budget_finds_a_failure_and_shrinks_it(pair, out, over, smallest):
    found = kerneq.sweep(pair, over, out, budget=12)
    assert len(found.results) == 12
    assert (found.failures[0].smallest["point"], found.failures[0].is_least) == (smallest, True)


@pytest.mark.parametrize(("over", "where"), [("N=1..40000", "N % 4096 == 0"), ("N=1..", "N % 3000 == 0")])
def test_a_budget_finds_points_that_a_condition_makes_rare(pair, out, over, where):
    found = kerneq.sweep(pair, [over], out, where=where, budget=2)
    assert found and found.total == 2


def test_a_failure_is_not_called_smallest_above_an_undecided_point(pair, out):
    def check(N):
        if N == 7:
            raise MemoryError
        return kerneq.check_file(pair, {"N": N})

    group = kerneq.sweep(check, ["N=6..10"], out).failures[0]
    assert (group.smallest["point"], group.is_least) == ({"N": 9}, False)


def test_a_rule_holds_at_every_failure_and_at_no_pass():
    rng = random.Random(0)
    grid = [{"M": m, "N": n} for m, n in itertools.product(range(6), range(1, 60))]

    def holds(text, point):
        return Space(["M=0..5", "N=1..59"], [text], lambda _: {}).admits(point)

    for _ in range(40):
        a, b = rng.choice([4, 7, 16]), rng.randrange(2, 50)
        truth = rng.choice([f"N % {a} != 0", f"N > {b} and M == 2", f"N % {a} == 1 or M > 3", "M > 0 and N % M > 0"])
        tried = rng.sample(grid, 50)
        failing = [point for point in tried if holds(truth, point)]
        passing = [point for point in tried if point not in failing]
        if failing and passing:
            found = rule(failing, passing, [])
            assert found or re.search("N % M", truth), truth
            assert not found or [point for point in tried if holds(found.removeprefix("when "), point)] == failing


def test_the_example_fails_from_its_first_partial_tile(out, nvcc):
    found = kerneq.sweep(Path(__file__).parents[2] / "examples/sweep/softmax.toml", ["N=62..67"], out)
    assert found.failures[0].smallest["point"] == {"N": 65}


def test_each_point_is_explained_on_request(pair, out, lines, command, tmp_path):
    assert command("sweep", "--explain", pair, "--over", "N=1,2", "-o", out, cwd=tmp_path).returncode == 0
    assert all(line["steps"] for line in lines())
    assert json.loads((out / "sweep.json").read_text())["options"]["explain"] == str(tmp_path / "kerneq-queries")


def test_results_are_not_kept_for_another_question(pair, out, lines):
    digests = []
    for options in ({}, {"where_defined": False}, {"where_defined": True}, {"reals_only": True}):
        kerneq.sweep(pair, ["N=1"], out, **options)
        digests.append(lines()[0]["sources"])
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3
