"""What each metric takes from the logs, as the SQL models need to know it."""
