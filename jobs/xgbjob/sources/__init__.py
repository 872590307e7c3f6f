"""From a file's bytes to typed columns."""
