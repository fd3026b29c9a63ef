import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
import torch.nn.functional as F

import kerneq
from kerneq.testing.sides import written_parameters

SUITE = Path(__file__).with_name("plugin_suite.py")


def run(*arguments):
    command = [sys.executable, "-m", "pytest", "--kerneq", "-q", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    done = run(SUITE, "-n2", f"--kerneq-json={folder}/all.jsonl", f"--junitxml={folder}/all.xml")
    results = [json.loads(line) for line in (folder / "all.jsonl").read_text().splitlines()]
    cases = {case.get("name"): case for case in ElementTree.parse(folder / "all.xml").iter("testcase")}
    return done, {each["test"].rpartition("::")[2]: each for each in results}, cases


def test_each_test_has_the_outcome_in_its_name(suite):
    _, results, cases = suite
    assert cases.keys() - results.keys() == {"test_skipped_by_itself"}
    wrong = {
        name: each for name, each in results.items() if not name.startswith(f"test_{each['outcome']}".replace(" ", "_"))
    }
    assert not wrong, "\n".join(f"{name}: {each['text']}" for name, each in wrong.items())


def test_junit_has_no_unknown_as_a_pass(suite):
    for name, case in suite[2].items():
        is_failure = name.startswith(("test_inequivalent", "test_unsafe", "test_raised"))
        assert (case.find("failure") is not None) == is_failure, name
        assert (case.find("skipped") is not None) == name.startswith(("test_unknown", "test_skipped")), name
    assert suite[2]["test_unknown_at_the_time_limit"].find("skipped").get("message").startswith("unknown: ")


def test_the_output_has_witnesses_outcomes_reasons_and_drawn_sizes(suite):
    done, results, _ = suite
    assert re.search(r"ids\b.* = 999", done.stdout)
    count = sum(each["outcome"] == "equivalent" for each in results.values())
    assert f"{count:6}  equivalent " in done.stdout
    assert "raise --kerneq-timeout" in done.stdout.partition("Reasons for unknown")[2]
    assert "the host reads lengths" in done.stdout.partition("Not symbolic")[2]


@pytest.mark.parametrize(("options", "code"), [([], 1), (["--kerneq-allow-unknown"], 0)])
def test_unknown_alone_fails_the_run(options, code):
    done = run(SUITE, "-k", "read_of_the_data", *options)
    assert done.returncode == code and "1 unknown" in done.stdout


def test_a_bad_option_is_named():
    done = run(SUITE, "--kerneq-option", "configuration=1")
    assert done.returncode == 4 and 'did you mean "configurations"' in done.stderr


def test_both_sides_of_a_check_draw_the_same_mask():
    def verdict(candidate):
        return kerneq.check(lambda x: F.dropout(x, 0.5), candidate, kerneq.tensor(8), require_launch=False).verdict

    assert verdict(lambda x: x * F.dropout(torch.ones_like(x), 0.5)) == "equivalent"
    assert verdict(lambda x: F.dropout(x, 0.5) / 2) == "inequivalent"
    assert verdict(lambda x: 2 * x * (torch.rand_like(x) < 0.5)) == "safe"


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("ld.global.b32 { %r1 }, [ %rd1 + 0 ]; @%p1 st.global.b32 [ %rd2 + 0 ], { %r1 };", {1}),
        ("ld.global.b64 %rd3, [%rd1]; add.s64 %rd4, %rd2, %rd3; atom.global.add.u32 %r1, [%rd4], 1;", {1}),
        ("selp.b64 %rd3, %rd1, %rd2, %p1; red.global.add.u32 [%rd3], 1;", {0, 1}),
        ("st.shared.b64 [%r1], %rd1; ld.shared.b64 %rd3, [%r2]; st.global.b32 [%rd3], 0;", {0}),
        ("mov.b64 {%r1, %r2}, %rd1; mov.b64 %rd3, {%r1, %r2}; st.global.b32 [%rd3], 0;", {0}),
        ("cp.async.cg.shared.global [%r1], [%rd1], 16;", set()),
    ],
)
def test_a_pointer_is_followed_to_the_writes(code, written):
    assert written_parameters(f"ld.param.b64 %rd1, [k_param_0]; ld.param.b64 %rd2, [k_param_1]; {code}", "k") == written
