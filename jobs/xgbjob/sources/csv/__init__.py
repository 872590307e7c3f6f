"""CSV files: their dialect, their text and their rows."""
