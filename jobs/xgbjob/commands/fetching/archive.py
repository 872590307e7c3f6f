"""A run's files as one tar stream. The image that packs it may be of an earlier release than what unpacks it."""

import io
import tarfile
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO

import obstore

from xgbjob.model.output_folder import RESULT, model_path
from xgbjob.publishing.run_store import RunStore, encode
from xgbjob.storage.buckets import connect
from xgbjob.storage.errors import storage_errors
from xgbjob_api.faults import Fault, Reason, invalid_data


def pack(location: str, run_id: str, archive: IO[bytes]) -> None:
    """The files of the attempt that the run committed, and then its result."""
    store = RunStore(location)
    if not (result := store.committed(run_id)):
        raise invalid_data(f"the run {run_id} is no longer in {location}")
    attempt, _, model = model_path(result).rpartition("/")
    with storage_errors(location):
        source, key = connect(store.uri_of(attempt))
        names = [meta["path"].removeprefix(f"{key}/") for batch in obstore.list(source, key) for meta in batch]
    if model not in names:
        raise invalid_data(f"the model of the run {run_id} is no longer in {location}")
    with tarfile.open(fileobj=archive, mode="w|") as tar:
        for name in [*names, RESULT]:
            data = encode(result) if name == RESULT else store.read(f"{attempt}/{name}") or b""
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))


def unpack(archive: IO[bytes], folder: str) -> None:
    """Writes nothing unless the archive is whole, and nothing outside the folder."""
    try:
        with tarfile.open(fileobj=archive) as tar:
            files = {
                member.name: file.read() for member in tar if member.isfile() and (file := tar.extractfile(member))
            }
    except tarfile.TarError:
        files = {}
    if RESULT not in files or any(name.startswith("/") or ".." in PurePosixPath(name).parts for name in files):
        raise Fault(Reason.ERROR, "the model did not arrive whole; try again")
    # Until the new result is written, last, an earlier copy's must not pass for it.
    store = RunStore(folder)
    with suppress(FileNotFoundError):
        obstore.delete(*connect(store.uri_of(RESULT)))
    for name, data in files.items():
        store.write(name, data)
