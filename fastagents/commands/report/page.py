"""This module renders the report as one HTML file.

Names reach the page only as JSON, and its script shows them only as text. Its content security policy lets nothing
else run or load.
"""

import base64
import hashlib
import json
from dataclasses import fields
from importlib import resources
from string import Template
from typing import Any

from fastagents.commands.report.content import Content

SIGNATURE = b'<meta name="generator" content="fastagents report">'
_SCRIPTS = ("elements.js", "numbers.js", "view.js", "readout.js", "chart.js", "blocks.js", "page.js")


def render(content: Content) -> bytes:
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    style = _asset("page.css")
    page = Template(_asset("page.html")).substitute(
        signature=SIGNATURE.decode(),
        policy=f"default-src 'none'; base-uri 'none'; script-src {_digest(script)}; style-src {_digest(style)}",
        style=style,
        script=script,
        content=json.dumps(content, default=_as_mapping, allow_nan=False, separators=(",", ":")).replace(
            "<", "\\u003c"
        ),
    )
    return page.encode()


def _as_mapping(item: Any) -> dict[str, Any]:
    return {field.name: getattr(item, field.name) for field in fields(item)}


def _asset(name: str) -> str:
    return (resources.files("fastagents.commands.report") / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
