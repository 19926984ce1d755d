"""What outlasts a run: which experiments are stale, the last results, and the archive."""
