"""A worker's rows: splitting, categories and the batch store."""
