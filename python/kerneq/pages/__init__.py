"""Reports as one HTML page each, with no script and nothing to fetch. Jinja escapes all that goes into a template."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from ..findings import places
from ..headlines import FAILURES, headline, key_of
from .cells import BLOCKS, grid_of
from .failure import coordinates, lines_around, witness_rows
from .plots import COLOURS, throughput, verdict_maps

if TYPE_CHECKING:
    import jinja2

_MOST_SECTIONS = 50


def distinct(results: Iterable[Mapping[str, Any]], key: str) -> list[str]:
    return list(dict.fromkeys(note for result in results for note in result[key]))


@cache
def _templates() -> "jinja2.Environment":
    # Importing it takes a good part of the time that `import kerneq` may take.
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    functions = distinct, grid_of, headline, key_of, lines_around, places, throughput, verdict_maps, witness_rows
    templates.globals |= {function.__name__: function for function in functions}
    templates.globals |= {"BLOCKS": BLOCKS, "COLOURS": COLOURS, "FAILURES": FAILURES, "MOST_SECTIONS": _MOST_SECTIONS}
    templates.filters |= {"coordinates": coordinates, "grouped": "{:,}".format, "pixels": "{:.5g}".format}
    return templates


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.html").render(values)


def check_page(title: str, result: Mapping[str, Any], text: str) -> str:
    return render("check", title=title, result=result, text=text)
