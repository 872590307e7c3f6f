"""Spark places the workers and notices when one dies. No data passes through it."""
