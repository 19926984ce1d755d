"""The lift in each week since entry."""

from ab_pipeline.report.breakdowns import MOST_BANDS
from ab_pipeline.report.comparisons import COMPARISON, Comparisons
from ab_pipeline.report.display import View, count, levels, view
from ab_pipeline.report.embedding import keys
from ab_pipeline.report.intervals import lifts


def week_views(comparisons: Comparisons) -> dict[str, View]:
    frame = comparisons.toned("exposure_results", "ci")
    frame = frame[frame.duplicated(COMPARISON, keep=False)]
    if frame.groupby(COMPARISON).ngroups > MOST_BANDS:
        frame = frame[frame["is_primary"]]
    frame = frame.assign(users=frame["control_users"] + frame["variant_users"])
    return {
        "weeks": keys(frame, "metric", "variant")
        | view(frame, "tone", "note", week=count, users=count)
        | lifts(frame, COMPARISON)
        | {name: levels(frame, name) for name in ("control_value", "variant_value")}
    }
