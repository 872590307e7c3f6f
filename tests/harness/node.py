"""The node: a set of namespaces, and the daemons in them.

Every daemon, pod and mount lives under one init process. When that is killed, the kernel ends all the rest.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.harness import cgroups, network
from tests.harness.layout import BIN, LOGS, NAME, ROOT, STATE
from tests.harness.processes import HarnessError, Word, run, wait_until

_PATH = f"PATH={BIN}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CLEAN_ENVIRONMENT = ["env", "--ignore-environment", _PATH, f"HOME={STATE}"]
# Init carries this in its environment. So it is found with no record of its id, and never mistaken for another.
_MARK = f"XGBJOB_NODE={NAME}"


def start() -> None:
    namespaces = ["--mount", "--pid", "--uts", "--ipc", "--cgroup"]
    launch: list[Word] = [*_joining(cgroups.create()), "nsenter", f"--net={network.NAMESPACE}", "unshare", *namespaces]
    # The shell leaves at once, so that init, which it forked, is all that remains of the launch.
    launch += ["sh", "-c", '"$@" &', "-", *_CLEAN_ENVIRONMENT, _MARK, sys.executable, "-m", "tests.harness.node_init"]
    log = LOGS / "node.log"
    with log.open("w") as output:
        subprocess.run(launch, cwd=ROOT, stdout=output, stderr=output, start_new_session=True, check=True)
    try:
        wait_until(lambda: run(*enter(), "cat", "/proc/1/comm").stdout == "tini\n", "the node to start", seconds=20)
    except HarnessError as error:
        raise HarnessError(f"The node did not start:\n{log.read_text()}") from error


def stop() -> None:
    if init := _find_init():
        os.kill(init, signal.SIGKILL)
    cgroups.remove()


def is_running() -> bool:
    return _find_init() is not None


def enter() -> list[Word]:
    """The arguments that make the command after them run on the node."""
    if not (init := _find_init()):
        raise HarnessError("The cluster is not up")
    return [*_joining(cgroups.for_daemons()), "nsenter", f"--target={init}", "--all", *_CLEAN_ENVIRONMENT]


def start_daemon(name: str, *command: Word) -> None:
    # The shell has a background job ignore SIGINT, which pods would inherit.
    detach = 'log=$1; shift; setsid env --default-signal "$@" </dev/null >>"$log" 2>&1 & echo $!'
    pid = run(*enter(), "sh", "-c", detach, "-", LOGS / f"{name}.log", *command).stdout
    (STATE / f"{name}.pid").write_text(pid.strip())


def kill_daemon(name: str) -> None:
    run(*enter(), "sh", "-c", f"kill -KILL {_pid_on_node(name)}")
    wait_until(lambda: not has_daemon(name), f"{name} to end")
    (STATE / f"{name}.pid").unlink()


def has_daemon(name: str) -> bool:
    pid = _pid_on_node(name)
    return pid is not None and run(*enter(), "test", "-e", f"/proc/{pid}", check=False).returncode == 0


def _pid_on_node(name: str) -> int | None:
    file = STATE / f"{name}.pid"
    return int(file.read_text()) if file.exists() else None


def _joining(groups: list[Path]) -> list[Word]:
    join = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"'
    return ["sh", "-ec", join, "-", *groups, "--"]


def _find_init() -> int | None:
    """Looks among the processes of the cluster's network for the first one of a PID namespace that has the mark."""
    for pid in run("ip", "netns", "pids", NAME, check=False).stdout.split():
        with suppress(OSError):  # It has ended since.
            process = Path("/proc", pid)
            ids = next(line for line in (process / "status").read_text().splitlines() if line.startswith("NSpid:"))
            if ids.split()[-1] == "1" and _MARK.encode() in (process / "environ").read_bytes().split(b"\0"):
                return int(pid)
    return None
