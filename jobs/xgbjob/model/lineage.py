"""What a model was trained on, as its run recorded it, so that a later gate can leave those rows out."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from xgbjob.features.hashing import Hashes
from xgbjob.model.output_folder import OutputFolder, model_path
from xgbjob_api.base import Record
from xgbjob_api.data import After
from xgbjob_api.result import Result

SPEC = "spec.json"
INPUTS = "inputs.json"
TRAINING_ROWS = "training-rows.json"

Side = Literal["train", "evaluation"]


class InputRecord(Record):
    location: str
    side: Side
    """With a split, every file's is `train`."""
    size: int
    version: str


class InputList(Record):
    files: list[InputRecord]


class RowSample(Record):
    """Every training row whose hash is at most `limit`. Whether such a row was trained on is known in any file."""

    columns: list[str]
    """The hashed columns, in order, as they are read."""
    limit: str
    """In decimal digits, since not every reader of JSON keeps 64 bits."""
    hashes: str
    """Sorted little-endian 64-bit integers, in Base64."""
    repeated: float
    """The share of those rows that equal another. About as many fresh rows will equal one of them (Good-Turing)."""

    @classmethod
    def of(cls, columns: list[str], limit: int, hashes: Hashes, repeated: float) -> Self:
        encoded = b64encode(hashes.astype("<u8").tobytes()).decode()
        return cls(columns=columns, limit=str(limit), hashes=encoded, repeated=repeated)

    def decoded(self) -> Hashes:
        return np.frombuffer(b64decode(self.hashes), "<u8")


@dataclass(frozen=True)
class CurrentModel:
    result: Result
    model: bytes | None
    """None if it has been deleted, as by a bucket's lifecycle rule."""
    after: After | None
    """Its split, if that was by time. A split by fraction is in its signature."""
    inputs: InputList | None
    """Release 3088874 recorded none."""
    training_rows: RowSample | None

    @classmethod
    def read(cls, folder: OutputFolder, result: Result) -> Self:
        model, attempt = folder.read(model_path(result)), model_path(result).rpartition("/")[0]
        spec, inputs, rows = (folder.read(f"{attempt}/{name}") for name in (SPEC, INPUTS, TRAINING_ROWS))
        after = json.loads(spec)["data"].get("split", {}).get("after") if spec else None
        return cls(
            result,
            model,
            After.parse(after) if after else None,
            InputList.model_validate_json(inputs) if inputs else None,
            RowSample.model_validate_json(rows) if rows else None,
        )
