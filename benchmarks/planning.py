"""Plans against simulation (docs/how-to/planning.md): `python -m benchmarks.planning`."""

import numpy as np
from scipy import stats

from ab_pipeline import api

PLANS = (
    {"baseline": 0.1, "lift": 0.05},
    {"baseline": 0.01, "lift": 0.5},
    {"baseline": 0.3, "lift": -0.1, "control_share": 0.9},
    {"baseline": 0.05, "lift": 0.1, "variants": 4, "power": 0.9},
    {"baseline": 5, "variance": 4, "difference": 0.1},
    {"baseline": 5, "variance": 4, "difference": 2},
)


def simulated_power(rng, question, runs=20_000):
    """The planned users, and how often SciPy's Welch test finds the effect with them."""
    plan = api.plan(**question).iloc[0]
    control_users = round(
        plan.users * question.get("control_share", 1 / question.get("variants", 2))
    )
    arms = []
    for true_value, users in (
        (plan.baseline, control_users),
        (plan.baseline + plan.difference, plan.users_per_treatment),
    ):
        if "variance" in question:
            mean = rng.normal(true_value, np.sqrt(plan.variance / users), runs)
            variance = plan.variance * rng.chisquare(users - 1, runs) / (users - 1)
        else:
            mean = rng.binomial(users, true_value, runs) / users
            variance = mean * (1 - mean) * users / (users - 1)
        arms += [mean, np.sqrt(variance), users]
    p_values = stats.ttest_ind_from_stats(*arms, equal_var=False).pvalue
    return plan.users, np.mean(p_values < plan.alpha)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for question in PLANS:
        print(question, "{:,} users, power {:.1%}".format(*simulated_power(rng, question)))
