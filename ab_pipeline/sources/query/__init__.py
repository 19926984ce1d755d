"""A block's `query`: the user's own SQL, run before the staging model."""
