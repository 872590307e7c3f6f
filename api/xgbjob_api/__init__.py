"""The contract between users, the operator and the job."""
