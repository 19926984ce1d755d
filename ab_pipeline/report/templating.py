"""The Jinja environment. It escapes every value."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader

from ab_pipeline.report.terms import TERMS, VERDICTS
from ab_pipeline.templates import jinja_environment
from ab_pipeline.wording import counted


@cache
def environment() -> Environment:
    jinja = jinja_environment(PackageLoader("ab_pipeline.report"), autoescape=True)
    jinja.globals |= {"TERMS": TERMS, "VERDICTS": VERDICTS, "counted": counted, "source": source}
    return jinja


def source(name: str) -> str:
    """A style sheet or script as it is, which spares compiling it."""
    return PackageLoader("ab_pipeline.report").get_source(environment(), name)[0]


def plot_macros() -> Any:
    return environment().get_template("plots.html").module
