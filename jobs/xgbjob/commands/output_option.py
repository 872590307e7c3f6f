"""The location that a command's `--output` names."""

import re
from pathlib import Path

from xgbjob.commands.manifest import absolute
from xgbjob.storage.buckets import local_path
from xgbjob_api.faults import invalid_spec
from xgbjob_api.locations import check_writable, parts


def output_location(given: str) -> str:
    """An absolute path, or a location in a bucket or on a mounted claim."""
    try:
        check_writable(given)
    except ValueError as error:
        raise invalid_spec(f"--output: {error}") from None
    if not parts(given)[0] and re.match(r"[A-Za-z][\w+.-]+:/", given):
        raise invalid_spec(f"--output: {given} is neither a path nor a location such as s3://bucket/path")
    local_path(given)  # Refuses a claim that is not mounted.
    return absolute(given, Path.cwd())
