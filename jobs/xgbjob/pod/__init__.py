"""The driver's entry point in a pod: `python -m xgbjob.pod`."""
