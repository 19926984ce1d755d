"""What the report calls things, and what those words mean."""

VERDICTS = {
    "ship": "Ship",
    "do_not_ship": "Do not ship",
    "invalid": "Invalid",
    "keep_running": "Keep running",
    "no_difference": "No difference",
    "inconclusive": "Inconclusive",
    "no_verdict": "No verdict",
}
"""In the order of the overview: what calls for action comes first."""

POOLED_VERDICTS = {
    "better": "Better on average",
    "worse": "Worse on average",
    "no_difference": "No difference on average",
    "inconclusive": "Inconclusive",
}

METHODS = {
    "sequential": ("The verdict's test", "On the latest data"),
    "cuped": ("CUPED", "One look, adjusted for what users did before"),
    "delta": ("Delta method", "One look, on the plain values"),
    "proportion_z": ("Proportion Z-test", "One look, on the plain values"),
    "bootstrap": ("Bootstrap", "One look, on the plain values, by redrawing users"),
    "confidence_sequence": (
        "Sequential",
        "Valid at any look, so wider. With no dates, it does not decide",
    ),
}
"""Each method's name, and what sets it apart from the others."""

MODELS = {
    "calibrated": "Calibrated",
    "dersimonian_laird": "ABSynthesis",
    "reml_knapp_hartung": "REML, Knapp-Hartung",
    "fixed": "Fixed effect",
}

TERMS = {
    "verdict": "What to do with a variant, from the primary metric, the guardrails and the health "
    "checks. Inconclusive means that the data cannot tell, not that there is no effect.",
    "lift": "The variant's change as a share of the control's value. From 10% to 11% is a lift of "
    "+10%, and a difference of 1 percentage point (pp).",
    "interval": "The true values that fit the data. One that includes 0 leaves open whether the "
    "variant helps or hurts. A verdict's interval holds for all daily looks, variants and "
    "guardrails together, so it is wider than one for a single look at one comparison.",
    "p": "How often chance alone would give a gap this large if there were no effect. It is not "
    "the chance that there is no effect.",
    "adjusted p": "The p-value after allowing for all of the experiment's metrics and variants.",
    "guardrail": "A metric that must not get worse by more than a set tolerance. It has held if "
    "its whole interval is within the tolerance, is broken if all of it is beyond, and is "
    "otherwise open.",
    "holdout": "An experiment that keeps some users from many launches, to measure them together. "
    "It is no winner of its own.",
    "health": "Checks of whether the numbers can be believed, such as whether users were split "
    "between the arms as planned.",
    "delta method": "The usual formula for the uncertainty of a mean or a ratio, with each user "
    "counted once. It holds for one look at the data.",
    "bootstrap": "The uncertainty found by redrawing the users many times. It should agree with "
    "the delta method.",
    "CUPED": "Uses what each user did before the experiment to take out noise, which narrows the "
    "interval.",
    "sequential": "An interval that stays valid however often you look and whenever you stop. It "
    "is wider for that reason.",
    "chance to be better": "The probability that the variant beats the control. Beside a verdict, "
    "it allows for daily looks and several comparisons, as the verdict does. The Bayesian model's "
    "does not, so it can be high while the verdict waits.",
    "posterior": "How likely each size of the lift is, given the data.",
    "expected loss": "What a choice costs on average, in the metric's unit, counting nothing where "
    "it turns out right.",
    "Bayes factor": "How many times better some effect explains the data than no effect. Below 1 "
    "it favours no effect. Its wide prior makes it slow to see small effects.",
    "learnt lift": "The lift to expect once the team's other tests of this metric are taken into "
    "account. Surprising results are usually part luck.",
    "synthesis": "Many tests of one metric, pooled to find their mean effect and how much they "
    "really differ.",
    "SSMU": "The summary standardized mean uplift: the tests' weighted mean effect, on a scale "
    "that is free of their baselines. One test's SMU is its log odds ratio times √3/π.",
    "log ratio": "The natural log of the variant's mean over the control's. 0.05 is about +5%.",
    "ABSynthesis": "DerSimonian and Laird's random-effects model. It overstates the evidence when "
    "tests are few or conversions rare.",
    "calibrated": "The random-effects model that gives the verdict. It allows for having few tests "
    "and for rare conversions.",
    "weight": "A test's share of the pooled effect. Precise tests count for more.",
    "prediction interval": "Where the true lift of the next such test should fall.",
    "I²": "The share of the scatter among tests that is real, not chance.",
    "tau²": "The variance of the tests' true effects. At 0, random and fixed effects agree.",
    "standard error": "The typical size of an estimate's chance error. It shrinks with more users.",
    "winner's curse": "Variants are shipped because they looked good, and some did so by luck. "
    "So their measured lifts promise more than they deliver.",
    "win rate": "The share of finished tests with a variant to ship. Running tests, invalid ones "
    "and holdouts do not count.",
    "true correlation": "From -1 to 1: how closely the real effects on two metrics go together "
    "across tests, once their shared noise is taken out.",
}


_FAULTS = {
    "randomisation_unit": "Not randomised as ab.yaml says",
    "sample_ratio": "Sample ratio mismatch",
    "split_over_time": "The split changed",
    "balance_before_entry": "Unlike before entry",
    "multiple_variants": "Users in several variants",
    "trigger_balance": "The arms trigger differently",
    "rerandomised": "Randomised anew",
    "windows_closed": "Windows left open",
    "control_known": "No control",
    "variants_compared": "Nothing to compare",
    "experiment_found": "Not in the data",
    "events_found": "Events missing",
    "enough_data": "Too little data",
    "dominant_user": "One user dominates",
    "entries_stopped": "Entries stopped",
    "ids_match": "Ids do not match",
    "linked_variants": "People in several variants",
    "rows_rejected": "Events were rejected",
    "data_gaps": "Gaps in the logs",
    "value_scale": "Values in other units",
    "repeated_rows": "Events logged twice",
    "dates_only": "Dates with no time",
    "novelty": "The lift changes over time",
    "far_dates": "Far-off dates",
    "data_arriving": "Data are late",
}


def check_title(check_name: str) -> str:
    return check_name.replace("_", " ").capitalize()


def fault_title(check_name: str) -> str:
    """What is wrong when the check fails. "Enough data" in red would say the opposite."""
    return _FAULTS.get(check_name, f"{check_title(check_name)} failed")
