"""The training job and its command line."""
