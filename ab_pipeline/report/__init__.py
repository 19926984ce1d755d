"""The results as one HTML file that needs no server and no network."""

import base64
import gzip
import json
import re
from collections.abc import Mapping
from typing import Any

from ab_pipeline.report.comparisons import Comparisons
from ab_pipeline.report.display import Tables, View, plain
from ab_pipeline.report.experiments import experiment_views
from ab_pipeline.report.learning import review_page
from ab_pipeline.report.overview import overview
from ab_pipeline.report.plots import bell
from ab_pipeline.report.syntheses import forest_image, synthesis_pages
from ab_pipeline.report.templating import environment

__all__ = ["forest_image", "render_report", "render_syntheses"]
_NAME_COLUMNS = re.compile("experiment|variant|control|.*_key")


def render_report(tables: Tables, title: str) -> str:
    """From the published tables by name. It reads neither `user_metrics` nor `user_effects`."""
    comparisons = Comparisons(tables)
    template = environment().get_template("report.html")
    return template.render(
        title=plain(title),
        overview=overview(comparisons),
        syntheses=synthesis_pages(tables) if len(tables["experiments"]) > 1 else [],
        review=review_page(tables) if len(tables["review"]) > 1 else None,
        data=_packed(experiment_views(comparisons)),
        bell=bell(),
    )


def render_syntheses(tables: Tables, title: str) -> str:
    """The same pages for the syntheses, with no experiments behind them."""
    template = environment().get_template("report.html")
    return template.render(
        title=plain(title), overview=None, review=None, syntheses=synthesis_pages(tables)
    )


def _packed(views: Mapping[str, View]) -> str:
    """The experiments' pages as compressed columns, which filling.js unpacks on demand.

    Base 64 holds no `<`, so no name can end the element that carries it.
    Names can be as long as a headline and recur in every view, so each is stored once, by number.
    """
    numbers: dict[str, int] = {}

    def stored(column: str, values: list[Any]) -> list[Any]:
        if _NAME_COLUMNS.fullmatch(column):
            return [numbers.setdefault(name, len(numbers)) for name in values]
        return values

    lists = {
        name: {c: stored(c, values) for c, values in view.items()} for name, view in views.items()
    }
    text = json.dumps({"views": lists, "names": list(numbers)}, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
