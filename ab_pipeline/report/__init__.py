"""The results as one HTML file that needs no server and no network."""

from ab_pipeline.report.comparisons import Comparisons
from ab_pipeline.report.display import Tables, plain
from ab_pipeline.report.embedding import packed
from ab_pipeline.report.experiments import experiment_views
from ab_pipeline.report.forest import forest_image
from ab_pipeline.report.learning import review_page
from ab_pipeline.report.overview import overview
from ab_pipeline.report.plots import bell
from ab_pipeline.report.syntheses import synthesis_pages
from ab_pipeline.report.templating import environment

__all__ = ["forest_image", "render_report", "render_syntheses"]


def render_report(tables: Tables, title: str) -> str:
    """From the published tables by name. It reads neither `user_metrics` nor `user_effects`."""
    comparisons = Comparisons(tables)
    template = environment().get_template("report.html")
    return template.render(
        title=plain(title),
        overview=overview(comparisons),
        syntheses=synthesis_pages(tables) if len(tables["experiments"]) > 1 else [],
        review=review_page(tables) if len(tables["review"]) > 1 else None,
        data=packed(experiment_views(comparisons)),
        bell=bell(),
    )


def render_syntheses(tables: Tables, title: str) -> str:
    """The same pages for the syntheses, with no experiments behind them."""
    template = environment().get_template("report.html")
    return template.render(
        title=plain(title), overview=None, review=None, syntheses=synthesis_pages(tables)
    )
