"""From raw A/B test logs to verdicts, and from all tests to what they say together."""
