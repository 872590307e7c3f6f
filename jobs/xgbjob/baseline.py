"""How the current model is set beside the new one: how it reads the files, and which of them it was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from xgbjob.features.expressions import empty_columns
from xgbjob.features.feature_plan import split_threshold
from xgbjob.model.lineage import CurrentModel, InputList, InputRecord, RowSample, Side
from xgbjob.model.scorer import Scorer, expressions_of
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.discovery import Input
from xgbjob.sources.inputs import Inputs
from xgbjob.sources.reader import Reader
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.result import Result, Signature
from xgbjob_api.runs import digest


class Origin(Enum):
    """What a file was to the current model."""

    EVALUATION = auto()
    TRAINING = auto()
    CHANGED = auto()
    """Another version, or a copy, of a file that it was trained on."""
    NEW = auto()


@dataclass(frozen=True)
class BaselinePlan:
    result: Result
    model: bytes
    after: tuple[str, float] | None
    """The column that the model's rows were split by, and its first value on the evaluation side."""
    training_rows: RowSample | None
    origins: Mapping[str, Origin]
    """By location."""

    def scorer(self) -> Scorer:
        """It also reads what tells the model's training rows from others."""
        split, sample = self.result.signature.hash_split, self.training_rows
        columns = [*(split.columns if split else ()), *(sample.columns if sample else ()), *(self.after or ())[:1]]
        return Scorer(self.result.signature, self.model, also_read=columns)


def plan_baseline(
    current: CurrentModel, new: Signature, inputs: Inputs, catalog: Catalog
) -> tuple[BaselinePlan, list[Reader]] | str:
    """The plan, and the files as the current model reads them; or why it cannot be compared."""
    old = current.result.signature
    if _target(old) != _target(new):
        return "has another label or task"
    if not current.model:
        return "is no longer in output.uri"
    origins = _origins(current, inputs)
    plan = BaselinePlan(current.result, current.model, _time_split(current), current.training_rows, origins)
    try:
        return plan, plan.scorer().readers(catalog)
    except Fault as fault:
        if fault.reason not in (Reason.INVALID_DATA, Reason.INVALID_SPEC):
            raise
        return f"cannot score these files ({fault.message[:300]})"


def list_inputs(inputs: Inputs) -> InputList:
    """As a run records them, for the next one's gate."""

    def record(found: Input, side: Side) -> InputRecord:
        if isinstance(found, InputFile):
            return InputRecord(location=str(found), side=side, size=found.size, version=found.strict_version)
        return InputRecord(location=found.location, side=side, size=found.weight, version=digest(found.fingerprint))

    train = [record(found, "train") for found in inputs.train]
    return InputList(files=train + [record(found, "evaluation") for found in inputs.evaluation])


def _target(signature: Signature) -> object:
    read, derived = expressions_of(signature).dependencies([signature.label])
    return signature.task, {name.casefold() for name in read}, [signature.derive[name] for name in derived]


def _time_split(current: CurrentModel) -> tuple[str, float] | None:
    if not current.after:
        return None
    signature = current.result.signature
    expressions = expressions_of(signature)
    name = expressions.resolve(current.after.column, "the current model's split")
    columns = expressions.with_derived(empty_columns(signature.columns), expressions.dependencies([name])[1], 0)
    is_compact = signature.columns.get(name) == "yyyymmdd" and name not in signature.derive
    return name, split_threshold(current.after, columns[name], is_compact=is_compact, in_utc=signature.rules > 1)


def _origins(current: CurrentModel, inputs: Inputs) -> dict[str, Origin]:
    if not current.inputs:
        return {str(found): _origin_by_time(found, current.result) for found in (*inputs.train, *inputs.evaluation)}
    recorded = {record.location: record for record in current.inputs.files}
    trained_on = {_name_and_size(record) for record in current.inputs.files if record.side == "train"}

    def origin(now: InputRecord) -> Origin:
        then = recorded.get(now.location)
        if then and (then.size, then.version) == (now.size, now.version):
            return Origin.TRAINING if then.side == "train" else Origin.EVALUATION
        was_trained_on = then.side == "train" if then else _name_and_size(now) in trained_on
        return Origin.CHANGED if was_trained_on else Origin.NEW

    return {record.location: origin(record) for record in list_inputs(inputs).files}


def _name_and_size(record: InputRecord) -> tuple[str, int]:
    return record.location.rpartition("/")[2], record.size


def _origin_by_time(found: Input, result: Result) -> Origin:
    modified = found.modified if isinstance(found, InputFile) else None
    return Origin.NEW if modified and modified > result.finished_at else Origin.TRAINING
