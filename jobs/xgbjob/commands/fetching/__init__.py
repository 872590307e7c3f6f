"""The parts of `xgbjob get`, which brings a cluster job's model to this machine."""
