"""If one of these fails, PySpark has changed something that distributed/pyspark_internals.py relies on."""

import inspect
import os
import struct
import subprocess
import sys
import time

import pytest

from xgbjob.distributed import pyspark_internals
from xgbjob.distributed.jvm import Jvm, find_java


@pytest.mark.spark
def test_pyspark_joins_a_jvm_through_the_file_that_the_gateway_writes(tmp_path):
    jvm = Jvm(find_java(), {}, tmp_path, os.environ)
    try:
        deadline = time.monotonic() + 60
        while not jvm.gateway_file.exists():
            assert jvm.exit_status() is None, f"the gateway's class or variable has changed: {jvm.log.read_text()}"
            assert time.monotonic() < deadline, "the gateway no longer writes its address to a file"
            time.sleep(0.05)
        script = (
            "import pathlib, sys; from xgbjob.distributed.pyspark_internals import use_gateway\n"
            "from pyspark.java_gateway import launch_gateway\n"
            "use_gateway(pathlib.Path(sys.argv[1])); print(launch_gateway().jvm.System.getProperty('java.io.tmpdir'))"
        )
        done = subprocess.run([sys.executable, "-c", script, jvm.gateway_file], capture_output=True, text=True)
        assert done.stdout.strip() == str(tmp_path), f"the file's layout or PYSPARK_GATEWAY_* changed: {done.stderr}"
    finally:
        jvm.stop(keep_classes=False)


def test_the_daemons_loop_takes_no_arguments():
    assert not inspect.signature(pyspark_internals.load_daemon()).parameters


def test_the_daemon_reads_its_settings_late_and_talks_on_the_standard_streams(tmp_path):
    """A fork server imports it first, and gets Spark's variables afterwards."""
    script = (
        "import os; from xgbjob.distributed.pyspark_internals import load_daemon; serve = load_daemon()\n"
        "os.environ.update(PYTHON_UNIX_DOMAIN_ENABLED='true', PYTHON_WORKER_FACTORY_SOCK_DIR='.'); serve()"
    )
    done = subprocess.run([sys.executable, "-c", script], input=b"", capture_output=True, cwd=tmp_path, timeout=60)
    assert done.stdout.endswith(b".sock"), f"the daemon did not announce the socket asked for: {done.stderr!r}"
    assert struct.unpack_from("!i", done.stdout) == (len(done.stdout) - 4,)
