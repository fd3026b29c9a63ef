"""Builds HTML in which every string is text unless it is marked as markup."""

import html
from typing import Any


class Html(str):
    pass


def _inside(content: Any) -> str:
    if isinstance(content, list | tuple):
        return "".join(map(_inside, content))
    return content if isinstance(content, Html) else html.escape(str(content))


def tag(name: str, /, *content: Any, **attributes: Any) -> Html:
    """`class_` stands for class, and `text_anchor` for text-anchor."""
    texts = {key: f"{value:.5g}" if isinstance(value, float) else str(value) for key, value in attributes.items()}
    listed = "".join(f' {key.rstrip("_").replace("_", "-")}="{html.escape(text)}"' for key, text in texts.items())
    return Html(f"<{name}{listed}>{_inside(content)}</{name}>")
