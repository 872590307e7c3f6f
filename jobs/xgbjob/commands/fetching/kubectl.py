"""Calls the cluster through kubectl, and so with whatever login the user has for it."""

import shutil
import subprocess
from typing import IO

from xgbjob_api.faults import Fault, Reason


def kubectl(namespace: str | None, *arguments: str, stdin: str = "", to: IO[bytes] | None = None) -> bytes:
    if not (program := shutil.which("kubectl")):
        raise Fault(Reason.ERROR, "xgbjob get needs kubectl on PATH")
    command = [program, *([f"--namespace={namespace}"] if namespace else []), *arguments]
    done = subprocess.run(command, input=stdin.encode(), stdout=to or subprocess.PIPE, stderr=subprocess.PIPE)
    if done.returncode:
        words = " ".join(done.stderr.decode(errors="replace").strip().splitlines()[-2:])
        raise Fault(Reason.ERROR, f"kubectl {arguments[0]} failed: {words}")
    return done.stdout
