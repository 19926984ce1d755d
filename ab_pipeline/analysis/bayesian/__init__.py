"""Bayesian answers for every comparison, and per-user effects where covariates are named."""

from ab_pipeline.analysis.bayesian.bayes_factors import daily_bayes_factors, prior_sensitivity
from ab_pipeline.analysis.bayesian.results import bayesian_results

ANALYSES = (bayesian_results, prior_sensitivity, daily_bayes_factors)
