"""A sweep as CSV, and as JUnit XML."""

import csv
import io
import re
from xml.etree import ElementTree

from ..headlines import FAILURES, headline, key_of
from .causes import cause_of
from .outcome import Sweep


def _as_text(value: object) -> object:
    """A spreadsheet would take it for a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def as_csv(sweep: Sweep) -> str:
    names = list(sweep.results[0]["point"]) if sweep.results else []
    counts = ["cells", "classes", "thread_instructions", "peak_memory_bytes"]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*names, "verdict", "kind", "cause", "detail", "seconds", *counts])
    for result in sweep.results:
        words = [result["verdict"], result.get("kind"), cause_of(result), headline(result)]
        figures = [result["stats"]["seconds"]["total"], *(result["stats"][count] for count in counts)]
        writer.writerow(map(_as_text, [*(result["point"][name] for name in names), *words, *figures]))
    return text.getvalue()


def _legal(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)


def as_junit(sweep: Sweep) -> str:
    """What is `unknown` or missing is an error and not a skip, so that CI does not pass it."""
    failures = sum(sweep.counts.get(verdict, 0) for verdict in FAILURES)
    errors = sweep.counts.get("unknown", 0) + bool(sweep.missing)
    totals = {"tests": len(sweep.results) + bool(sweep.missing), "failures": failures, "errors": errors}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {k: str(n) for k, n in totals.items()}, name=_legal(sweep.title))
    for result in sweep.results:
        seconds = f"{result['stats']['seconds']['total']:.4f}"
        case = ElementTree.SubElement(
            suite, "testcase", classname=_legal(sweep.title), name=key_of(result["point"]), time=seconds
        )
        if result["verdict"] in (*FAILURES, "unknown"):
            tag = "error" if result["verdict"] == "unknown" else "failure"
            message = _legal(cause_of(result) or "unknown")
            ElementTree.SubElement(case, tag, type=result["verdict"], message=message).text = _legal(headline(result))
    if sweep.missing:
        case = ElementTree.SubElement(suite, "testcase", classname=_legal(sweep.title), name="every point is done")
        ElementTree.SubElement(case, "error", type="missing", message=f"{sweep.missing:,} points have no result")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
