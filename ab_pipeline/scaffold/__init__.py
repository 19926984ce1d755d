"""Drafts an `ab.yaml` from what a user's files hold."""

from ab_pipeline.scaffold.draft import Answers, Draft, draft_project
from ab_pipeline.scaffold.rendering import render

__all__ = ["Answers", "Draft", "draft_project", "render"]
