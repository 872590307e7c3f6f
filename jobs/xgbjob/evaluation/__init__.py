"""Tasks, metrics and the gate."""
