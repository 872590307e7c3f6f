"""CSV files: their dialect, their records and their rows."""
