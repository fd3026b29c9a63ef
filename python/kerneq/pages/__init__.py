"""Reports as one HTML page each, with no script and nothing to fetch."""

from collections.abc import Mapping
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from ..sweeping.causes import FAILURES
from ..sweeping.outcome import describe
from ..sweeping.space import key_of
from ..sweeping.tables import headline
from .failure import details
from .markup import Html, tag
from .plots import COLOURS, throughput, verdict_maps

if TYPE_CHECKING:
    from ..sweeping.outcome import Sweep

_MOST_SECTIONS = 50


def _page(title: str, *body: Any) -> str:
    style = Html(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    head = [
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", f"kerneq: {title}"),
        tag("style", style),
    ]
    return "<!doctype html>\n" + tag("html", tag("head", head), tag("body", tag("h1", title), body), lang="en") + "\n"


def _verdict(verdict: str, text: str) -> Html:
    return tag(
        "span", tag("i", style=f"background: {COLOURS.get(verdict, COLOURS['unknown'])}"), text, class_="verdict"
    )


def _notes(results: list[Mapping[str, Any]]) -> list[Html]:
    sections = []
    for key, title in (("assumptions", "Assumed"), ("warnings", "Warnings")):
        if notes := list(dict.fromkeys(note for result in results for note in result[key])):
            sections += [tag("h2", title), tag("ul", [tag("li", note) for note in notes[:_MOST_SECTIONS]])]
    return sections


def sweep_page(sweep: "Sweep") -> str:
    counts = [_verdict(verdict, f"{count:,} {verdict}") for verdict, count in sweep.counts.items()]
    body: list[Any] = [tag("p", counts, f"of {sweep.total:,} points", id="counts")]
    if sweep.results:
        body += [tag("h2", "Verdicts"), verdict_maps(sweep.results), tag("h2", "Throughput"), throughput(sweep.results)]
    for group in sweep.failures[:_MOST_SECTIONS]:
        facts = tag("ul", [tag("li", row) for row in (f"{len(group.results):,} points", *describe(group))])
        body.append(tag("section", tag("h2", group.cause), facts, details(group.smallest), class_="failure"))
    if reasons := sweep.unknown_reasons()[:_MOST_SECTIONS]:
        rows = [tag("li", f"{n:,} points, such as {key_of(each['point'])}: {each['reason']}") for each, n in reasons]
        body += [tag("h2", "Unknown"), tag("ul", rows)]
    return _page(sweep.title, body, _notes(sweep.results))


def check_page(title: str, result: Mapping[str, Any], text: str) -> str:
    summary = tag("p", _verdict(result["verdict"], result["verdict"]), key_of(result["shape"]), id="counts")
    is_failure = result["verdict"] in FAILURES
    body = tag("section", details(result), class_="failure") if is_failure else tag("p", headline(result))
    steps = [tag("h2", "Steps"), tag("ol", [tag("li", step) for step in result["steps"]])] if "steps" in result else []
    return _page(title, summary, body, _notes([result]), steps, tag("h2", "The whole report"), tag("pre", text))
