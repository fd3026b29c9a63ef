"""`--sarif` in each subcommand. `tests/report` has the details of the log."""

import json
from pathlib import Path
from urllib.parse import unquote

import pytest

pytestmark = pytest.mark.usefixtures("example")


def results(file="out/a.sarif"):
    return json.loads(Path(file).read_text())["runs"][0]["results"]


def line_of(result):
    place = result["locations"][0]["physicalLocation"]
    return (
        Path("..", unquote(place["artifactLocation"]["uri"])).read_text().split("\n")[place["region"]["startLine"] - 1]
    )


def test_a_difference_is_on_its_line_until_it_is_fixed(kerneq):
    assert kerneq("check", "wrong-ptx.toml", "--sarif", "out/a.sarif").returncode == 1
    [result] = results()
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20kernels/kernels.cu"
    assert "mine * cos[angle]" in line_of(result)
    assert kerneq("check", "right-ptx.toml", "--sarif", "out/a.sarif").returncode == 0
    assert results() == []


@pytest.mark.parametrize("name", ["check", "bound"])
def test_a_limit_is_a_warning_on_the_check_file(kerneq, name):
    assert kerneq(name, "wrong-ptx.toml", "--max-memory", "1M", "--sarif", "out/a.sarif").returncode == 3
    [result] = results()
    assert (result["ruleId"], result["level"]) == ("unknown", "warning")
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20kernels/wrong-ptx.toml"


def test_a_log_that_cannot_be_written_is_an_error(kerneq):
    done = kerneq("check", "right-ptx.toml", "--sarif", "kernels.cu/a.sarif")
    assert done.returncode == 2
    assert "cannot write kernels.cu/a.sarif" in done.stderr


def test_the_package_writes_the_same_log(kerneq, package):
    kerneq("check", "wrong-ptx.toml", "--sarif", "a.sarif")
    kerneq("check", "wrong-ptx.toml", "--sarif", "b.sarif", "--html", "b.html")
    assert Path("a.sarif").read_text() == Path("b.sarif").read_text()


def test_a_sweep_has_one_result_for_each_cause(kerneq, package):
    done = kerneq("sweep", "wrong-ptx.toml", "--over", "T=0..3", "-o", "out", "--sarif", "out/a.sarif")
    assert done.returncode == 1
    failure, impossible = results()
    assert "mine * cos[angle]" in line_of(failure)
    assert "3 of 4 points" in failure["message"]["text"]
    assert (impossible["level"], 'shape = ["T"' in line_of(impossible)) == ("warning", True)
    kerneq("sweep", "status", "out", "--sarif", "again.sarif")
    assert results("again.sarif") == results()
