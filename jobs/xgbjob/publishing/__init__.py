"""A run's files: the output location, the result and the report."""
