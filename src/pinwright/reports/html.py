"""Self-contained pages: a room's template inside the frame that lies beside this module."""

from importlib.metadata import version

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from pinwright.reports.text import plural


def page(room: str, template: str, **values: object) -> str:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(room), PackageLoader(__package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["plural"] = plural
    return environment.get_template(template).render(version=version("pinwright"), **values)
