"""The contract between users, the operator and the job."""

__version__ = "0.1.0"
