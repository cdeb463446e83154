"""The HTML of a page, and of a notebook's output."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from subspace2d.report import escaping


def render(template: str, **values: object) -> str:
    """Fill in one of this folder's HTML templates. Whatever the values hold stays text."""
    environment = Environment(
        loader=PackageLoader("subspace2d.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=escaping.html,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = escaping.plain
    return environment.get_template(template).render(values)
