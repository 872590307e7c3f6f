"""Stands in for `pyspark.daemon`, so that the libraries are loaded once, before it forks the workers."""

import sys

from xgbjob import startup

if __name__ == "__main__":
    # Spark puts its zipped sources first, and Python would compile them on every start.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    startup.prepare()

    from pyspark import daemon

    import xgbjob.spark.stage  # noqa: F401

    daemon.manager()
