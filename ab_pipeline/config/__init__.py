"""`ab.yaml` as typed models."""
