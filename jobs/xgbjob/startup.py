"""For xgbjob's own processes, before they load the heavy libraries."""

import gc
import os
import sys


def prepare() -> None:
    # XGBoost imports scikit-learn, and PySpark pandas, wherever they find them. Each takes a second, for nothing.
    for unused in ("sklearn", "pandas"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    # Nothing here multiplies large matrices, and OpenBLAS's idle threads would spin on the cores that we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage.
    gc.set_threshold(100_000)
    # One thread makes hundreds of calls to the JVM while another imports, and each call has to win the GIL back.
    sys.setswitchinterval(0.0002)
