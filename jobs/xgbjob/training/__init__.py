"""What runs on each executor."""
