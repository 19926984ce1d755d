"""Meta-analysis on arrays. Time and memory grow in step with the number of tests."""
