"""The steps of a run, in order, with no orchestrator."""
