"""Files, engines, SQL models and publishing."""
