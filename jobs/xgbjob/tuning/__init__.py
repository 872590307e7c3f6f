"""Chooses parameters by cross-validation."""
