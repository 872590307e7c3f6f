"""Running commands and waiting for their effects."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Word = str | Path


class HarnessError(Exception):
    """A command failed, or something did not happen in time."""


def run(*command: Word, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end and keeps its output, which a failure quotes."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if check and done.returncode:
        output = (done.stdout[-3000:] + done.stderr[-3000:]).strip()
        raise HarnessError(f"{shlex.join(map(str, command))} exited with {done.returncode}:\n{output}")
    return done


def wait_until(probe: Callable[[], T | None], what: str, seconds: float = 90) -> T:
    """Polls until `probe` returns something true, and returns that. A command that fails in it means "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        failure = ""
        try:
            if found := probe():
                return found
        except HarnessError as error:
            failure = f": {error}"
        if time.monotonic() > deadline:
            raise HarnessError(f"Waited {seconds:g} s for {what}{failure}")
        time.sleep(0.25)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Tells the person waiting what is going on, and then how long it took."""
    print(f"{title} ...", end=" ", file=sys.stderr, flush=True)
    started = time.monotonic()
    try:
        yield
    finally:
        print(f"{time.monotonic() - started:.1f} s", file=sys.stderr)
