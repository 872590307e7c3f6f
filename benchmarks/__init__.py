"""Timings of whole commands. `make bench` runs them; docs/performance.md has the figures."""
