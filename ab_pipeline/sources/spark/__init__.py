"""Tables and addresses that only Spark reads."""
