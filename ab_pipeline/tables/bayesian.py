"""Bayesian answers, and per-user effects."""

from ab_pipeline.tables.schema import CONTROL, DAY, EXPERIMENT, METRIC, NOTE, VARIANT, Column, Table
from ab_pipeline.tables.synthesis import LEARNT_COLUMNS

_COMPARISON = (EXPERIMENT, METRIC, VARIANT)
_SENTENCE = Column("sentence", "VARCHAR", "The answer in plain words.")

_EVIDENCE = (
    Column("bf10", "DOUBLE", "Conversions: the Bayes factor for some effect against none."),
    Column("bf_plus0", "DOUBLE", "The same for a higher rate in the variant, better or not."),
    Column("bf_minus0", "DOUBLE", "The same for a lower rate in the variant."),
    Column("log_bf10", "DOUBLE", "The natural log of `bf10`, which never overflows."),
    Column("log_bf_plus0", "DOUBLE", "The natural log of `bf_plus0`."),
    Column("log_bf_minus0", "DOUBLE", "The natural log of `bf_minus0`."),
    Column("prob_no_effect", "DOUBLE", "The posterior chance that the rates are the same."),
    Column("prob_plus", "DOUBLE", "In the same model, the chance that the variant's is higher."),
    Column("prob_minus", "DOUBLE", "In the same model, the chance that the variant's is lower."),
)

BAYESIAN_RESULTS = Table(
    "bayesian_results",
    "One row per experiment, metric and variant: chances, money at risk and Bayes factors.",
    (
        *_COMPARISON,
        CONTROL,
        _SENTENCE,
        Column("prob_better", "DOUBLE", "The chance that the variant is better than the control."),
        Column("prob_best", "DOUBLE", "The chance that it is the best of the arms with data."),
        Column("control_prob_best", "DOUBLE", "The chance that the control is the best of them."),
        Column(
            "expected_loss",
            "DOUBLE",
            "Of shipping: how much worse the variant is on average, counting 0 where it is better."
            " In the metric's unit.",
        ),
        Column("expected_loss_control", "DOUBLE", "The same for keeping the control."),
        Column("difference", "DOUBLE", "The posterior mean of variant minus control."),
        Column("difference_low", "DOUBLE", "The lower end of the difference's credible interval."),
        Column("difference_high", "DOUBLE", "The upper end of the difference's credible interval."),
        Column("lift", "DOUBLE", "The posterior median of the lift: 0.05 is +5%."),
        Column("lift_low", "DOUBLE", "The lower end of the lift's credible interval."),
        Column("lift_high", "DOUBLE", "The upper end of the lift's credible interval."),
        *_EVIDENCE,
        Column("expected_profit", "DOUBLE", "Of shipping, after its cost. Needs `economics`."),
        Column("profit_low", "DOUBLE", "The lower end of the profit's credible interval."),
        Column("profit_high", "DOUBLE", "The upper end of the profit's credible interval."),
        Column("prob_loss", "DOUBLE", "The chance that shipping does not earn back its cost."),
        *LEARNT_COLUMNS,
        NOTE,
    ),
)

PRIOR_SENSITIVITY = Table(
    "prior_sensitivity",
    "One row per experiment, conversion metric, variant and prior width: the Bayes factors.",
    (
        *_COMPARISON,
        Column("prior_sd", "DOUBLE", "The standard deviation of the log odds ratio's prior."),
        *_EVIDENCE,
        NOTE,
    ),
)

DAILY_BAYES_FACTORS = Table(
    "daily_bayes_factors",
    "One row per experiment, variant and day, cumulative. For a primary conversion metric.",
    (*_COMPARISON, DAY, *_EVIDENCE, NOTE),
)

USER_EFFECTS = Table(
    "user_effects",
    "One row per experiment, variant and user of that variant or the control. Needs `covariates`.",
    (
        *_COMPARISON,
        Column("user_id", "VARCHAR", "The user's id."),
        Column("effect", "DOUBLE", "Variant minus control, for users with these covariates."),
        Column("effect_low", "DOUBLE", "The lower end of the effect's credible interval."),
        Column("effect_high", "DOUBLE", "The upper end of the effect's credible interval."),
    ),
)

USER_EFFECT_SUMMARY = Table(
    "user_effect_summary",
    "One row per experiment and variant with `covariates`: whether and how the effect varies.",
    (
        *_COMPARISON,
        _SENTENCE,
        Column("users", "BIGINT", "The users of the variant and the control."),
        Column("fitted_users", "BIGINT", "Those of them that the forest learnt from."),
        Column("average_effect", "DOUBLE", "Variant minus control, adjusted for the covariates."),
        Column("average_effect_low", "DOUBLE", "The lower end of the average effect's interval."),
        Column("average_effect_high", "DOUBLE", "The upper end of the average effect's interval."),
        Column("effect_varies", "BOOLEAN", "Whether `p_variation` is below 0.01."),
        Column("p_variation", "DOUBLE", "The p-value of one effect for all, over all groupings."),
        Column("effect_sd", "DOUBLE", "The standard deviation of the users' predicted effects."),
        Column("drivers", "VARCHAR", "The covariates that the effect varies with, clearest first."),
        Column("best_group", "VARCHAR", "If it varies: the group that the variant does most for."),
        Column("best_group_effect", "DOUBLE", "That group's variant minus control."),
        Column("worst_group", "VARCHAR", "If it varies: the group that it does least for."),
        Column("worst_group_effect", "DOUBLE", "That group's variant minus control."),
        NOTE,
    ),
)

_COVARIATE = Column("covariate", "VARCHAR", "A covariate, or a pair that act together, as `a × b`.")

USER_EFFECT_DRIVERS = Table(
    "user_effect_drivers",
    "One row per experiment, variant and covariate: whether the effect varies with it.",
    (
        *_COMPARISON,
        _COVARIATE,
        Column("is_driver", "BOOLEAN", "Whether `p_adjusted` is below 0.01."),
        Column("p_adjusted", "DOUBLE", "Of one effect in all its groups, allowing for all tests."),
        Column(
            "share", "DOUBLE", "The share of the predicted effects' variance between its groups."
        ),
        NOTE,
    ),
)

USER_EFFECT_GROUPS = Table(
    "user_effect_groups",
    "One row per experiment, variant, covariate and group of users: the effect in that group.",
    (
        *_COMPARISON,
        _COVARIATE,
        Column("user_group", "VARCHAR", "Who is in the group."),
        Column("position", "BIGINT", "The group's place among the covariate's, from 1."),
        Column("users", "BIGINT", "Its users in the variant and the control."),
        Column(
            "effect", "DOUBLE", "Variant minus control as measured, adjusted for the covariates."
        ),
        Column(
            "effect_low",
            "DOUBLE",
            "The lower end of an interval that holds for all groups at once.",
        ),
        Column("effect_high", "DOUBLE", "The upper end of that interval."),
        Column("predicted_effect", "DOUBLE", "The mean of its users' predicted effects."),
        NOTE,
    ),
)
