"""Finds out what a column of strings holds, and parses it: all of a CSV file's, and those of a typed file."""
