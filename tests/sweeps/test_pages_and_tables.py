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
