"""Everything across experiments."""

from ab_pipeline.analysis.synthesis.learnt_priors import learnt_priors
from ab_pipeline.analysis.synthesis.odds_ratios import odds_ratios
from ab_pipeline.analysis.synthesis.relations import metric_relations
from ab_pipeline.analysis.synthesis.review import review
from ab_pipeline.analysis.synthesis.tables import synthesis

ANALYSES = (odds_ratios, review, synthesis, learnt_priors, metric_relations)
