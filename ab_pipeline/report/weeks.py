"""The lift in each week since entry."""

from ab_pipeline.report.breakdowns import MOST_BANDS
from ab_pipeline.report.comparisons import COMPARISON, Comparisons
from ab_pipeline.report.display import View, count, levels, prose, unmarked, view
from ab_pipeline.report.embedding import keys
from ab_pipeline.report.intervals import lifts


def week_views(comparisons: Comparisons) -> dict[str, View]:
    frame = comparisons.toned("exposure_results", "ci")
    frame = frame[frame.duplicated(COMPARISON, keep=False)]
    if frame.groupby(COMPARISON).ngroups > MOST_BANDS:
        frame = frame[frame["is_primary"]]
    # Among many weeks, one stands out by chance, and a mark on it would argue with the verdict.
    novel = comparisons.failures.query("check_name == 'novelty'")["experiment"]
    frame["tone"] = frame["tone"].where(frame["experiment"].isin(novel), unmarked(frame))
    frame = frame.assign(users=frame["control_users"] + frame["variant_users"])
    return {
        "weeks": keys(frame, "metric", "variant")
        | view(frame, "tone", note=prose, week=count, users=count)
        | lifts(frame, COMPARISON)
        | {name: levels(frame, name) for name in ("control_value", "variant_value")}
    }
