"""How large and how long the next test must be."""
