"""Reads the results and models in a job's output location."""

from typing import TYPE_CHECKING, Any

import obstore
from pydantic import ValidationError

from xgbjob.storage.buckets import connect, local_path
from xgbjob.storage.errors import storage_errors
from xgbjob_api.base import explain
from xgbjob_api.faults import invalid_data
from xgbjob_api.locations import parts
from xgbjob_api.result import FORMAT_VERSION, Result

if TYPE_CHECKING:
    from obstore import PutMode

LATEST = "latest.json"
RESULT = "result.json"


def decode(data: bytes, where: str) -> Result:
    try:
        result = Result.model_validate_json(data)
    except ValidationError as error:
        raise invalid_data(f"{where} is not a result that this xgbjob can read: {explain(error, '')}") from None
    if result.format_version > FORMAT_VERSION:
        raise invalid_data(f"{where} was written by a newer xgbjob (format {result.format_version}); upgrade this one")
    return result


class OutputFolder:
    def __init__(self, uri: str) -> None:
        self._folder = local_path(uri)
        self.uri = uri.rstrip("/") if parts(uri)[0] else str(self._folder)
        with storage_errors(uri):
            self._store, self._prefix = connect(uri)

    def uri_of(self, path: str) -> str:
        return f"{self.uri}/{path}"

    def read(self, path: str) -> bytes | None:
        with storage_errors(self.uri_of(path)):
            return self._read(path)[0]

    def result_at(self, path: str) -> Result | None:
        data = self.read(path)
        return None if data is None else decode(data, self.uri_of(path))

    def model_of(self, result: Result) -> bytes:
        if model := self.read(model_path(result)):
            return model
        raise invalid_data(f"the model of the run {result.run_id} is no longer in {self.uri}")

    def _key(self, path: str) -> str:
        return f"{self._prefix}/{path}".lstrip("/")

    def _read(self, path: str) -> tuple[bytes | None, "PutMode"]:
        """The content, and the mode of a write that succeeds only while the content stays so."""
        try:
            found = obstore.get(self._store, self._key(path))
        except FileNotFoundError:
            return None, "create"
        meta = found.meta
        version: Any = {name: value for name, value in meta.items() if name in ("e_tag", "version") and value}
        return bytes(found.bytes()), "overwrite" if self._folder else version


def model_path(result: Result) -> str:
    """From the top of the output location, wherever that has been copied or moved to."""
    folder = f"runs/{result.run_id}/"
    return folder + result.model_uri.rpartition(folder)[2]
