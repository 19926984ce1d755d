"""What Dagster loads. `AB_PIPELINE_PROJECT` names the project's folder."""

from ab_pipeline.assets.jobs import definitions_for
from ab_pipeline.assets.project import project_from_environment

defs = definitions_for(project_from_environment())
