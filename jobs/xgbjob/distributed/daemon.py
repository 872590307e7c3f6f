"""Stands in for `pyspark.daemon`, so that the libraries are loaded once, before it forks the workers.

Spark starts its daemon only when the first task arrives, and the imports take a while. So a standby is started
beside the JVM. The process that Spark starts later hands the standby its streams and settings, and waits for it to end.
"""

import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import chdir, suppress

from xgbjob import startup

FOLDER_VARIABLE = "XGBJOB_STANDBY_FOLDER"
"""Names a private folder for the standby's socket."""
STANDBY = "standby"
"""Its argument, and its socket. That is opened from inside the folder, since its path may have only 100 bytes or so."""

_STREAMS = [0, 1, 2]


def _load() -> Callable[[], None]:
    # Spark puts its zipped sources first, and Python would compile them on every start.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    startup.prepare()

    from pyspark import daemon

    import xgbjob.distributed.stage  # noqa: F401

    return daemon.manager


def _stand_by() -> None:
    parent = os.getppid()
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(os.environ[FOLDER_VARIABLE]):
            listener.bind(STANDBY)
        listener.listen()
        listener.settimeout(1)
        serve, connection = _load(), None
        while connection is None:
            if os.getppid() != parent:
                return
            with suppress(TimeoutError):
                connection, _ = listener.accept()
    with connection, connection.makefile("rb") as settings:
        for stream, received in zip(_STREAMS, socket.recv_fds(connection, 1, len(_STREAMS))[1], strict=True):
            os.dup2(received, stream)
            os.close(received)
        sys.argv, environment = json.loads(settings.readline())
        os.environ.update(environment)
        serve()


def _hand_over() -> bool:
    """False if no standby is waiting, as when Spark starts a second daemon."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            with chdir(os.environ[FOLDER_VARIABLE]):
                connection.connect(STANDBY)
        except (KeyError, OSError):
            return False
        socket.send_fds(connection, [b"\0"], _STREAMS)
        connection.sendall(json.dumps([sys.argv, dict(os.environ)]).encode() + b"\n")
        connection.recv(1)
    return True


if __name__ == "__main__":
    if sys.argv[1:] == [STANDBY]:
        _stand_by()
    elif not _hand_over():
        _load()()
