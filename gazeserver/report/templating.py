"""Loads the template of an HTML page: a session's report, or an analysis."""

from collections.abc import Callable
from typing import Any

import jinja2


def template(
    package: str, folder: str, name: str, **filters: Callable[..., Any]
) -> jinja2.Template:
    """Users' text is escaped, and a name that the page is not given is an error."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= filters
    return environment.get_template(name)
