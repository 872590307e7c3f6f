"""One module for each command. They are imported on demand, so that `--help` and `validate` start at once."""
