"""One driver pod with its executors: starting, running, and how it ended."""
