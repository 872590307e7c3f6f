"""What xgbjob's own processes set before the libraries load, and what a program that imports it is spared."""

import os
import subprocess
import sys

import pytest

from xgbjob.distributed import daemon, environment

PREPARED = "from xgbjob.distributed import startup; startup.prepare()\n"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="asks GNU OpenMP for its settings")


def python(*arguments, **variables):
    ours = {*environment.WORKER_DEFAULTS, *environment.THREAD_VARIABLES, "OMP_WAIT_POLICY"}
    inherited = {name: value for name, value in os.environ.items() if name not in ours}
    done = subprocess.run([sys.executable, *arguments], env=inherited | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_scikit_learn_is_hidden_only_while_xgboost_loads():
    python(
        "-c",
        PREPARED + "import sys, xgbjob.pipeline, xgbjob.worker, pyspark.worker\n"
        "assert not {'sklearn', 'pandas'} & set(sys.modules)\n"
        "import sklearn, pandas",
    )


def test_a_program_that_imports_xgbjob_is_left_as_it_was():
    python(
        "-c",
        "import os, sys; before = dict(os.environ), list(sys.meta_path)\n"
        "import xgbjob.pipeline; xgbjob.distributed.startup.limit_threads(1)\n"
        "assert before == (os.environ, sys.meta_path) and None not in sys.modules.values()",
    )


@linux_only
def test_the_drivers_libraries_get_the_limit_and_the_wait_policy():
    script = "import xgbjob.commands.run, xgbjob.pod.__main__; startup.limit_threads(1)\n"
    script += "import xgboost, polars, pyarrow; print(polars.thread_pool_size(), pyarrow.cpu_count())"
    done = python("-c", PREPARED + script, OMP_DISPLAY_ENV="verbose")
    assert done.stdout.split() == ["1", "1"]
    assert "OMP_NUM_THREADS = '1'" in done.stderr
    assert "GOMP_SPINCOUNT = '3000'" in done.stderr


@linux_only
@pytest.mark.parametrize(
    ("given", "spins"), [({}, 3000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)]
)
def test_a_fork_server_started_as_in_a_pod_sets_its_own_defaults(tmp_path, given, spins):
    (tmp_path / "leave.py").write_text("raise SystemExit")
    variables = {
        daemon.FOLDER_VARIABLE: str(tmp_path),
        daemon.PRELOAD_VARIABLE: "xgboost,leave",
        "PYTHONPATH": str(tmp_path),
        "OMP_DISPLAY_ENV": "verbose",
    }
    assert (
        f"GOMP_SPINCOUNT = '{spins}'" in python("-m", daemon.__name__, daemon.FORKSERVER, **variables, **given).stderr
    )
