"""Self-contained HTML pages. Every value is escaped, so text from users' files stays text."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from npulayout.core.files import whole_file
from npulayout.render.terminal import inert


@cache
def environment() -> jinja2.Environment:
    """The one environment. Its templates are in templates/, and pages extend base.html."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader("npulayout.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def page(template: str, /, **context: Any) -> str:
    """The text of a page, with control characters and undecodable file names spelled out."""
    return inert(environment().get_template(template).render(context))


def write_page(path: str | Path, template: str, /, inputs: Iterable[str | Path] = (), **context: Any) -> None:
    """Write a page whole or not at all, and never over one of `inputs`."""
    with whole_file(path, inputs) as partial:
        partial.write_text(page(template, **context), encoding="utf-8")
