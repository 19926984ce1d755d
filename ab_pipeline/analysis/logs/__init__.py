"""The steps that stand between the SQL models, and that turn their output into named tables."""
