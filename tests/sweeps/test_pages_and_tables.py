"""CSV, JUnit, and the page in a real browser."""

import csv
import shutil
from xml.etree import ElementTree

import pytest

import kerneq

AWKWARD = '=1+1,"<b id=bold>&amp;</b>\n\x01é' + "w" * 200


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or pytest.skip("there is no chromium")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser):
    """Opens a page at a phone's width, and checks that it fetches nothing and fits."""
    page = browser.new_page(viewport={"width": 360, "height": 700})
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def show(file):
        page.goto(file.as_uri())
        assert requests == [file.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        return page

    yield show
    page.close()


@pytest.fixture
def awkward(pair, out):
    def check(N):
        if N == 1:
            raise kerneq.InputError(AWKWARD)
        return kerneq.check_file(pair, {"N": N})

    return kerneq.sweep(check, ["N=1,4,9"], out)


def test_tables_keep_awkward_text_as_text(awkward, out):
    with (out / "results.csv").open(newline="", encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["verdict"] for row in rows] == ["unknown", "equivalent", "inequivalent"]
    assert rows[0]["detail"] == "'" + AWKWARD
    suite = ElementTree.parse(out / "junit.xml").getroot()[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert suite.findtext("testcase/error") == AWKWARD.replace("\x01", "?")


def test_junit_does_not_pass_an_unfinished_sweep(pair, out, command):
    kerneq.sweep(pair, ["N=1..2"], out)
    (out / "results.jsonl").unlink()
    assert command("sweep", "report", out).returncode == 3
    assert ElementTree.parse(out / "junit.xml").getroot()[0].get("errors") == "1"


def test_the_page_keeps_awkward_text_as_text(awkward, out, opened):
    page = opened(out / "report.html")
    assert page.locator("#bold").count() == 0
    assert "<b id=bold>&amp;</b>" in page.inner_text("body")


@pytest.mark.parametrize("over", [["N=1..70"], ["N=1..10", "M=1..3", "arch=sm_80,sm_90"]])
def test_the_page_has_the_map_the_plots_and_each_failure(pair, out, opened, over):
    source = pair.with_name("copy.ptx")
    source.write_bytes(source.read_bytes() + b"// caf\xe9\n")
    found = kerneq.sweep(pair, over, out)
    page = opened(out / "report.html")
    assert {verdict: page.locator(f".map rect.{verdict}").count() for verdict in found.counts} == found.counts
    assert page.locator(".plot circle").count() == 2 * found.total
    assert page.locator(".failure").count() == 2
    assert "every other input" in page.inner_text(".witness")
    assert "st.global.f32" in page.inner_text(".source mark")
    assert page.locator(".cells rect").last.is_visible()


@pytest.mark.parametrize(("size", "verdict"), [(4, "equivalent"), (5, "unsafe"), (9, "inequivalent")])
def test_check_writes_the_page_of_one_verdict(pair, out, opened, command, size, verdict):
    command("check", pair, "--set", f"N={size}", "--html", out / "one.html")
    page = opened(out / "one.html")
    assert page.inner_text(".verdict") == verdict
    assert page.locator(".failure").count() == (verdict != "equivalent")


RACE = """.version 7.2
.target sm_80
.address_size 64
.visible .entry ragged(.param .u64 x, .param .u64 y, .param .u32 n) {
  .reg .b32 i; .reg .b64 to;
  ld.param.u64 to, [y]; mov.u32 i, %tid.x;
  .loc 1 2 0
  .loc 1 1 0, function_name put, inlined_at 1 2 0
  st.global.u32 [to], i;
}
.file 1 "FOLDER/<i id=slanted>.cu"
"""


def test_the_page_of_a_race_has_both_threads_their_memory_and_their_calls(pair, out, opened):
    pair.with_name("<i id=slanted>.cu").write_text("*y = i; // <b id=bold>\nput(y, i);\n")
    pair.with_name("race.ptx").write_text(RACE.replace("FOLDER", str(pair.parent)))
    pair.write_text(pair.read_text().replace('"copy.ptx"\nkernel = "ragged"', '"race.ptx"\nkernel = "ragged"'))
    report = kerneq.check_file(pair)
    first, second = report.accesses
    assert (first.line.number, [call.number for call in first.called_from]) == (1, [2])
    out.with_suffix(".html").write_text(report.page())
    page = opened(out.with_suffix(".html"))
    assert page.inner_text(".race .memory") == "y[0]"
    threads = page.locator(".race .thread strong").all_inner_texts()
    assert threads == [f"thread {each.thread[0]} of CTA 0" for each in (first, second)]
    assert [text.split() for text in page.locator(".race .call mark").all_inner_texts()] == [["2", "put(y,", "i);"]] * 2
    assert page.locator("#bold, #slanted").count() == 0


def test_the_cell_of_the_witness_is_outlined_among_those_that_differ(pair, out, opened):
    out.with_suffix(".html").write_text(kerneq.check_file(pair, {"N": 9}).page())
    page = opened(out.with_suffix(".html"))
    differing = page.locator('.cells rect[fill="#cf222e"]')
    assert page.locator(".witness-block").get_attribute("x") == differing.get_attribute("x")
    assert page.locator(".cells text").all_text_contents()[:9] == list("012345678")
