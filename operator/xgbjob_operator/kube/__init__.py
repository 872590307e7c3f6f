"""Talking to the API server: requests, watches, leader election, and parsing and validating what it returns."""
