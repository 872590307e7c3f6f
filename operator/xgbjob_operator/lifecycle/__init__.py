"""A job's life as pure functions: no I/O and no clock. Start at `decision.decide`."""
