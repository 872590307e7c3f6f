"""Starts the driver's JVM, quickly.

`spark-submit` would start a second JVM just to build the command line, and lists the jars in an order that varies,
which rules out a class-data archive. The archive halves Spark's start. An image has one built in; elsewhere the first
run leaves one in the user's cache.

The image build runs this file before the package is installed, with only `pyspark_internals` beside it.
"""

import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from xgbjob.distributed import pyspark_internals

ARCHIVE_VARIABLE = "XGBJOB_CLASS_ARCHIVE"

# The JVM only schedules a few tasks, so it is tuned to start quickly rather than to run fast.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
_OPENED = (
    *("java.io", "java.lang", "java.lang.invoke", "java.lang.reflect", "java.net", "java.nio", "java.util"),
    *("java.util.concurrent", "java.util.concurrent.atomic", "jdk.internal.ref", "sun.nio.ch", "sun.nio.cs"),
)


def find_java() -> Path | None:
    homes = [os.environ.get("JAVA_HOME"), Path(sys.prefix, "jre")]
    found = shutil.which(
        "java", path=os.pathsep.join([*(f"{home}/bin" for home in homes if home), *os.get_exec_path()])
    )
    return Path(found).resolve() if found else None


def spark_home() -> Path:
    """PySpark's own: another Spark's jars would not match it."""
    spec = importlib.util.find_spec("pyspark")
    assert spec and spec.origin  # noqa: PT018
    return Path(spec.origin).parent


def _archive(java: Path, jars: list[Path]) -> Path:
    if named := os.environ.get(ARCHIVE_VARIABLE):
        return Path(named)
    identity = [(str(path), int(path.stat().st_mtime)) for path in (java, *jars)]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "xgbjob")  # noqa: PTH111
    return cache / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}.jsa"


class Jvm:
    """It exits when its standard input closes, so it cannot outlive this process."""

    def __init__(self, java: Path, conf: Mapping[str, str], folder: Path, environment: Mapping[str, str]) -> None:
        self.log = folder / "spark.log"
        self.gateway_file = folder / "gateway"
        jars = sorted((spark_home() / "jars").glob("*.jar"))
        self._archive, self._new_archive = _archive(java, jars), None
        sharing = []
        if self._archive.exists():
            sharing = [f"-XX:SharedArchiveFile={self._archive}"]
        elif self._can_write_archive():
            self._new_archive = self._archive.with_suffix(f".{os.getpid()}")
            sharing = [f"-XX:ArchiveClassesAtExit={self._new_archive}"]
        command = [
            str(java),
            *QUICK_START,
            *sharing,
            "-Xlog:cds=off,cds+dynamic=off",
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
            f"-Xmx{conf.get('spark.driver.memory', '1g').lower().removesuffix('b')}",
            f"-Djava.io.tmpdir={folder}",
            f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}",
            *shlex.split(conf.get("spark.driver.extraJavaOptions", "")),
            *("-cp", os.pathsep.join(filter(None, [*map(str, jars), conf.get("spark.driver.extraClassPath")]))),
            pyspark_internals.GATEWAY_CLASS,
        ]
        variables = {
            **environment,
            pyspark_internals.GATEWAY_FILE_VARIABLE: str(self.gateway_file),
            "SPARK_LOCAL_DIRS": str(folder),
        }
        variables.pop("SPARK_HOME", None)  # It would put pyspark.zip, which is compiled anew each time, on the path.
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=variables, start_new_session=True
            )

    def _can_write_archive(self) -> bool:
        with suppress(OSError):
            self._archive.parent.mkdir(parents=True, exist_ok=True)
        return os.access(self._archive.parent, os.W_OK)

    def exit_status(self) -> int | None:
        return self._process.poll()

    def stop(self, *, keep_classes: bool) -> None:
        """With `keep_classes`, a JVM that had no archive first takes a few seconds to write one."""
        assert self._process.stdin
        try:
            if keep_classes and self._new_archive:
                self._process.stdin.close()
                with suppress(OSError, subprocess.TimeoutExpired):
                    if self._process.wait(60) == 0:
                        self._new_archive.replace(self._archive)
                        self._drop_old_archives()
        finally:
            self._process.kill()
            self._process.wait()
            self._process.stdin.close()
            if self._new_archive:
                self._new_archive.unlink(missing_ok=True)

    def _drop_old_archives(self) -> None:
        """Each takes some 70 MB, and every new environment needs its own."""
        for old in sorted(self._archive.parent.glob("*.jsa"), key=lambda path: path.stat().st_mtime)[:-3]:
            old.unlink()
