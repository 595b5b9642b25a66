"""Self-contained pages from the templates beside this module."""

from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from pinwright.reports.text import plural


def page(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["plural"] = plural
    return environment.get_template(template).render(version=version("pinwright"), **values)
