"""What identifies a run, and which edits of a spec call for a new one."""

import hashlib
import json
from datetime import datetime

from pydantic import AwareDatetime

from xgbjob_api.base import Record
from xgbjob_api.spec import JobSpec

# Changing what the hash covers, or how, retrains every job on upgrade.
_HASH_VERSION = "v1"
_TRAINING_FIELDS = ("recipe", "data", "task", "params", "earlyStoppingRounds", "tuning", "seed", "image")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def training_fields(spec: JobSpec) -> dict[str, object]:
    """What the user wrote that shapes the model."""
    written = spec.as_written()
    return {name: written[name] for name in _TRAINING_FIELDS if name in written}


def training_hash(spec: JobSpec) -> str:
    covered = training_fields(spec) | {"output.uri": spec.output.uri}
    if token := spec.retrain.token:
        covered["retrain.token"] = token
    return f"{_HASH_VERSION}-{digest(covered)[:16]}"


def next_sequence(now: datetime, after: int = 0) -> int:
    """A hybrid logical clock: the time in microseconds, unless that is not past the sequence of a known earlier run."""
    return max(round(now.timestamp() * 1e6), after + 1)


class RunIdentity(Record):
    """One run of one job, as the operator or the command line names it."""

    name: str
    """The job's name."""
    namespace: str | None = None
    """The job's namespace; none for a run of the command line."""
    uid: str
    """Tells the run from any other of its number. Release 3088874 gave the job's UID."""
    number: int
    """Counts the job's runs from 1, and again if its status is lost."""
    sequence: int | None = None
    """Orders the runs of an output location. Release 3088874 stored none, and its runs go by createdAt."""
    training_hash: str
    """The hash of the spec's training fields."""
    created_at: AwareDatetime
    """When the run was decided on."""

    @property
    def id(self) -> str:
        """Short enough for a label, and for the start of a pod's name."""
        stem = self.name.replace(".", "-")[:24].rstrip("-")
        return f"{stem}-{self.number}-{digest([self.name, self.uid, self.number, self.training_hash])[:8]}"

    @property
    def owner(self) -> str:
        """Who owns an output location. It outlasts the UID, so that a job restored from Git keeps its models."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def order(self) -> tuple[int, int]:
        return self.sequence or next_sequence(self.created_at), self.number

    def is_newer_than(self, other: "RunIdentity") -> bool:
        return self.order > other.order
