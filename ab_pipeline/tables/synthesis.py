"""What the experiments say together."""

from ab_pipeline.tables.schema import EXPERIMENT, METRIC, NOTE, VARIANT, Column, Table


def with_interval(name: str, comment: str, bounds: str = "") -> tuple[Column, ...]:
    """A number and its interval, whose columns are `bounds` + _low and _high."""
    return (
        Column(name, "DOUBLE", comment),
        Column(f"{bounds or name}_low", "DOUBLE", f"The lower end of the interval of `{name}`."),
        Column(f"{bounds or name}_high", "DOUBLE", f"The upper end of the interval of `{name}`."),
    )


SYNTHESIS_NAME = Column("synthesis", "VARCHAR", "The synthesis's name.")
_MODEL = Column(
    "model",
    "VARCHAR",
    "dersimonian_laird (ABSynthesis), fixed, reml_knapp_hartung or calibrated, which decides.",
)
_TWO_MODELS = Column("model", "VARCHAR", "dersimonian_laird (ABSynthesis) or calibrated.")
_K = Column("k", "BIGINT", "The number of tests pooled.")
_POOLED = (
    _K,
    *with_interval(
        "ssmu", "The pooled effect: a standardized mean uplift, or a log ratio for a mean.", "ci"
    ),
    Column("std_error", "DOUBLE", "Its standard error. Calibrated: implied by the interval."),
    Column("statistic", "DOUBLE", "The pooled effect over its standard error."),
    Column("p_value", "DOUBLE", "Two-sided, against a mean effect of 0."),
    *with_interval("lift", "The pooled effect as a lift at the typical baseline.", "lift_ci"),
)
_SUBSET = (
    *_POOLED,
    Column("tau2", "DOUBLE", "The variance of these tests' true effects. Calibrated: its median."),
)
_EFFECT = (
    Column("smu", "DOUBLE", "The observed effect, on the synthesis's scale."),
    Column("smu_var", "DOUBLE", "Its sampling variance."),
    *with_interval("lift", "The observed effect as a lift at the test's own baseline.", "lift_ci"),
    *with_interval("shrunk_smu", "The effect to expect, given what all the tests showed."),
    *with_interval("shrunk_lift", "The shrunk effect as a lift at the test's own baseline."),
)

ODDS_RATIOS = Table(
    "odds_ratios",
    "One row per experiment, conversion metric and variant: the effect on the odds of converting.",
    (
        EXPERIMENT,
        METRIC,
        VARIANT,
        *with_interval("odds_ratio", "The variant's odds over the control's."),
        Column("log_odds_ratio", "DOUBLE", "Its natural logarithm."),
        Column("log_odds_ratio_var", "DOUBLE", "The sum of the four cells' reciprocals."),
        Column("smu", "DOUBLE", "The standardized mean uplift: the log odds ratio times √3/π."),
        Column("smu_var", "DOUBLE", "Its variance."),
        NOTE,
    ),
)

SYNTHESIS = Table(
    "synthesis",
    "One row per synthesis and model: the mean effect of a set of tests, and their spread.",
    (
        SYNTHESIS_NAME,
        _MODEL,
        METRIC,
        Column("scale", "VARCHAR", "`smu` for a conversion metric, `log_ratio` for the others."),
        Column("better", "VARCHAR", "`higher` or `lower`. Signs stay variant minus control."),
        *_POOLED,
        Column("baseline", "DOUBLE", "The typical baseline: the median of the controls' values."),
        *with_interval("odds_ratio", "The pooled effect as an odds ratio. Conversions only."),
        *with_interval("tau2", "The variance of the true effects."),
        Column("q", "DOUBLE", "Cochran's Q: about k - 1 when the tests differ by chance alone."),
        Column("q_p_value", "DOUBLE", "The p-value of Q."),
        *with_interval("i2", "The share of the tests' scatter that is real, from 0 to 1."),
        Column("prediction_low", "DOUBLE", "The next test's true effect should be above this."),
        Column("prediction_high", "DOUBLE", "The next test's true effect should be below this."),
        Column("prediction_lift_low", "DOUBLE", "`prediction_low` as a lift at the baseline."),
        Column("prediction_lift_high", "DOUBLE", "`prediction_high` as a lift at the baseline."),
        Column(
            "verdict",
            "VARCHAR",
            "On the calibrated row: better, worse, no_difference or inconclusive, on average.",
        ),
        Column("reason", "VARCHAR", "On the calibrated row: the verdict in plain words."),
        NOTE,
    ),
)

SYNTHESIS_TESTS = Table(
    "synthesis_tests",
    "One row per synthesis, model and pooled experiment, with its treatments as one.",
    (
        SYNTHESIS_NAME,
        _MODEL,
        EXPERIMENT,
        Column("position", "BIGINT", "The test's place in time, from 1."),
        Column("users", "BIGINT", "The users of all its arms."),
        Column("baseline", "DOUBLE", "Its control's value."),
        Column("weight", "DOUBLE", "Its share of the pooled effect. The shares add up to 1."),
        *_EFFECT,
    ),
)

SYNTHESIS_VARIANTS = Table(
    "synthesis_variants",
    "One row per synthesis, experiment and treatment: its effect, free of the winner's curse.",
    (
        SYNTHESIS_NAME,
        EXPERIMENT,
        VARIANT,
        Column("shipped", "BOOLEAN", "Whether `decision` or `shipped` records it as shipped."),
        Column("odds_ratio", "DOUBLE", "Its observed odds ratio. Untriggered conversions only."),
        *_EFFECT,
        Column("winner", "BOOLEAN", "Whether it is its experiment's best `ship` verdict."),
        Column("claimed_lift", "DOUBLE", "The verdict's lift, or for another metric the latest."),
        *with_interval("corrected_lift", "The lift to expect, allowing for CUPED and early ends."),
    ),
)

SYNTHESIS_LEFT_OUT = Table(
    "synthesis_left_out",
    "One row per synthesis, model and experiment that has the metric but was not pooled.",
    (SYNTHESIS_NAME, _MODEL, EXPERIMENT, Column("reason", "VARCHAR", "Why it was left out.")),
)

SYNTHESIS_SUBGROUPS = Table(
    "synthesis_subgroups",
    "One row per synthesis, model, tag and value: the tests with that value, pooled alone.",
    (
        SYNTHESIS_NAME,
        _TWO_MODELS,
        Column("tag", "VARCHAR", "The tag's name."),
        Column("value", "VARCHAR", "The value that these tests share."),
        *_SUBSET,
        Column("p_difference", "DOUBLE", "Against the same mean effect for all values of the tag."),
        NOTE,
    ),
)

SYNTHESIS_REGRESSION = Table(
    "synthesis_regression",
    "One row per synthesis, model, set of moderators and term of the meta-regression.",
    (
        SYNTHESIS_NAME,
        Column("model", "VARCHAR", "reml_knapp_hartung or calibrated."),
        Column("moderators", "VARCHAR", "The tags in the regression, joined by ` + `."),
        Column("term", "VARCHAR", "`intercept`, a numeric tag, or `tag: value vs first value`."),
        _K,
        *with_interval("coefficient", "The term's effect, on the synthesis's scale.", "ci"),
        Column("std_error", "DOUBLE", "The coefficient's standard error."),
        Column("p_value", "DOUBLE", "Two-sided, against a coefficient of 0."),
        Column("p_moderators", "DOUBLE", "Against no effect of any of the moderators."),
        Column("tau2", "DOUBLE", "The variance among tests that the moderators leave."),
        Column("r2", "DOUBLE", "The share of that variance that they explain. NULL if none."),
        NOTE,
    ),
)

SYNTHESIS_LEAVE_ONE_OUT = Table(
    "synthesis_leave_one_out",
    "One row per synthesis, model and experiment: the synthesis without that experiment.",
    (
        SYNTHESIS_NAME,
        _TWO_MODELS,
        EXPERIMENT,
        *_SUBSET,
        Column("changes_conclusion", "BOOLEAN", "Whether significance, or its side, changes."),
    ),
)

SYNTHESIS_CUMULATIVE = Table(
    "synthesis_cumulative",
    "One row per synthesis, model and experiment: the synthesis up to and with that experiment.",
    (
        SYNTHESIS_NAME,
        _TWO_MODELS,
        EXPERIMENT,
        Column("day", "DATE", "The experiment's last day. NULL without dates."),
        *_SUBSET,
    ),
)

SYNTHESIS_ASYMMETRY = Table(
    "synthesis_asymmetry",
    "One row per synthesis and model: whether small tests show other effects than large ones.",
    (
        SYNTHESIS_NAME,
        Column("model", "VARCHAR", "`egger`, on ABSynthesis's effects, or `calibrated`."),
        _K,
        Column("slope", "DOUBLE", "The change in effect per unit of standard error."),
        Column("statistic", "DOUBLE", "The slope over its standard error."),
        Column("p_value", "DOUBLE", "Two-sided, against a symmetric funnel."),
        *with_interval("limit_smu", "The effect that an infinitely large test would show."),
        NOTE,
    ),
)

SYNTHESIS_IMPACT = Table(
    "synthesis_impact",
    "One row per synthesis: what its winners and its shipped variants claimed, and what to expect.",
    (
        SYNTHESIS_NAME,
        METRIC,
        Column("ship_verdicts", "BIGINT", "The pooled experiments with a `ship` verdict."),
        Column("typical_claimed_lift", "DOUBLE", "The geometric mean of their winners' claims."),
        *with_interval("typical_lift", "The same of their corrected lifts."),
        Column("winners", "BIGINT", "The variants recorded as shipped, whatever their verdicts."),
        Column("claimed_lift", "DOUBLE", "Their claimed lifts, compounded. NULL with none."),
        *with_interval("corrected_lift", "Their corrected lifts, compounded."),
        Column(
            "claimed_impact",
            "DOUBLE",
            "The sum of their differences times their tests' users, such as extra conversions. "
            "NULL for ratios and percentiles.",
        ),
        *with_interval("corrected_impact", "The same from their corrected lifts."),
        Column("reason", "VARCHAR", "The comparison in plain words."),
        NOTE,
    ),
)

LEARNT_COLUMNS = (
    Column(
        "learnt_prior_tests", "BIGINT", "The other finished tests of this metric. A prior needs 8."
    ),
    Column("learnt_prob_better", "DOUBLE", "The chance of being better, under the learnt prior."),
    *with_interval("learnt_lift", "The lift to expect, under the learnt prior."),
    Column("learnt_expected_loss", "DOUBLE", "The expected loss of shipping, under that prior."),
)

LEARNT_PRIORS = Table(
    "learnt_priors",
    "One row per experiment, metric and variant: its result in the light of the other tests.",
    (EXPERIMENT, METRIC, VARIANT, *LEARNT_COLUMNS, NOTE),
)
