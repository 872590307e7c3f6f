"""Stands in for `pyspark.daemon`, so that the libraries are loaded once, before it forks the workers.

Spark starts its daemon only when the first task arrives, and the imports take a while. So a fork server is started
beside the JVM. The process that Spark starts later hands it its streams and settings, and waits for it to end.
"""

import importlib
import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import chdir, suppress

from xgbjob.distributed import environment

PRELOAD_VARIABLE = "XGBJOB_PRELOAD"
"""The modules to import before forking, with commas between them."""
FOLDER_VARIABLE = "XGBJOB_FORKSERVER_FOLDER"
"""Names a private folder for the fork server's socket."""
FORKSERVER = "forkserver"
"""Its argument, and its socket. That is opened from inside the folder, since its path may have only 100 bytes or so."""

_STREAMS = [0, 1, 2]


def _restart_with_defaults() -> None:
    """Some variables are read before the first line of Python runs."""
    if missing := environment.missing_defaults(os.environ):
        os.execve(sys.executable, sys.orig_argv, os.environ | missing)


def _preload() -> Callable[[], None]:
    # Imported here, since the first task waits for the process that only hands over.
    from xgbjob.distributed import pyspark_internals, startup

    # Spark puts its zipped sources first, and Python would compile them on every start.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    startup.prepare()
    serve = pyspark_internals.load_daemon()
    for module in filter(None, os.environ.get(PRELOAD_VARIABLE, "").split(",")):
        importlib.import_module(module)
    return serve


def _run_fork_server() -> None:
    parent = os.getppid()
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(os.environ[FOLDER_VARIABLE]):
            listener.bind(FORKSERVER)
        listener.listen()
        listener.settimeout(1)
        serve, connection = _preload(), None
        while connection is None:
            if os.getppid() != parent:
                return
            with suppress(TimeoutError):
                connection, _ = listener.accept()
    with connection, connection.makefile("rb") as settings:
        for stream, received in zip(_STREAMS, socket.recv_fds(connection, 1, len(_STREAMS))[1], strict=True):
            os.dup2(received, stream)
            os.close(received)
        sys.argv, variables = json.loads(settings.readline())
        # Spark's thread counts know nothing of the container's quota, and Polars has yet to read its own.
        os.environ.update(
            {name: value for name, value in variables.items() if name not in environment.THREAD_VARIABLES}
        )
        serve()


def _hand_over() -> bool:
    """False if no fork server is waiting, as when Spark starts a second daemon."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            with chdir(os.environ[FOLDER_VARIABLE]):
                connection.connect(FORKSERVER)
        except (KeyError, OSError):
            return False
        socket.send_fds(connection, [b"\0"], _STREAMS)
        connection.sendall(json.dumps([sys.argv, dict(os.environ)]).encode() + b"\n")
        connection.recv(1)
    return True


if __name__ == "__main__":
    if sys.argv[1:] == [FORKSERVER]:
        _restart_with_defaults()
        _run_fork_server()
    elif not _hand_over():
        _restart_with_defaults()
        _preload()()
