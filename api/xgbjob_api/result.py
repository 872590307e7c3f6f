"""What a run produced: `result.json`, `xgbjob run --json` and, in part, `status.result`."""

from typing import Literal

from pydantic import AwareDatetime, Field

from xgbjob_api.base import Record
from xgbjob_api.data import ColumnKind, Csv
from xgbjob_api.metrics import TaskName
from xgbjob_api.params import FreeMap
from xgbjob_api.runs import RunIdentity
from xgbjob_api.runtime import DeviceKind

FORMAT_VERSION = 1
RULES = 2
"""The version of the rules by which values are read. Raise it with any change that could alter a prediction."""
OFFSET_SUFFIX = "_offset"

Stage = Literal["startup", "load", "tune", "train", "transform", "evaluate", "save"]
DatePart = Literal["year", "month", "day", "weekday", "hour"]


class Progress(Record):
    stage: Stage
    """What the run is doing."""
    done: int = 0
    """How much of the stage is done: bytes while loading, trials while tuning, rounds while training."""
    total: int = 0
    """How much the stage has to do; 0 when that is not known."""
    heartbeats: int | None = None
    """Rises with each batch that is quantised and each round of a trial, so that neither looks like a stall."""


class RowCounts(Record):
    train: int
    """Rows on the training side."""
    validation: int | None = None
    """How many of those early stopping held back."""
    evaluation: int
    """Rows that the metrics cover."""
    dropped: int
    """Rows that were read and not used."""
    dropped_by: dict[str, int] = {}
    """The dropped rows by reason."""


class Timings(Record):
    startup: float = 0
    """Seconds to plan the run and to start Spark and its workers."""
    load: float = 0
    """Seconds to read the data."""
    tune: float = 0
    """Seconds to search for parameters."""
    train: float = 0
    """Seconds to train the published model."""
    transform: float = 0
    """Seconds to predict the evaluation rows."""
    evaluate: float = 0
    """Seconds to compute the metrics."""
    save: float = 0
    """Seconds to publish the model."""
    total: float = 0
    """Seconds for all of it."""


class Baseline(Record):
    run_id: str
    """The run whose model was the latest."""
    metrics: dict[str, float]
    """That model's metrics on those of the new run's evaluation rows that it was not trained on."""
    rows: int | None = None
    """How many rows those are."""
    compared_with: dict[str, float] | None = None
    """Where they are not all the evaluation rows: the new model's metrics on them."""


class Summary(Record):
    """The part of a result that does not grow with the data."""

    run_id: str
    """The run that trained the model."""
    device: DeviceKind
    """What really trained."""
    device_name: str
    """The model of that GPU or processor."""
    workers: int
    """How many workers trained together."""
    rows: RowCounts
    """What became of the rows that were read."""
    metrics: dict[str, float]
    """The published model's metrics over all evaluation rows."""
    params: FreeMap
    """XGBoost's parameters as finally used, the tuned ones included."""
    timings: Timings
    """Where the time went."""
    peak_memory_bytes: int | None = None
    """The most resident memory that any one worker held."""
    model_uri: str
    """The model, which xgboost.Booster loads."""
    spark_model_uri: str
    """The model as a folder that SparkXGBRegressorModel.load, or the classifier's or ranker's, loads."""
    report_uri: str
    """The run's report, a self-contained HTML page."""
    accepted: bool
    """Whether the model may be served as the latest."""
    verdict: str | None = None
    """Why the gate accepted or refused the model."""
    baseline: Baseline | None = None
    """What accept.maxRegressionPercent compared the model with."""
    warnings: list[str] = []
    """What the run left out or doubts, a sentence each. A status has them shortened, and result.json whole."""
    finished_at: AwareDatetime
    """When the model was published."""


class Feature(Record):
    name: str
    """The name in the model: the column's, with the characters that XGBoost forbids replaced."""
    column: str
    """The read or derived column."""
    part: DatePart | None = None
    """For a date column, which part of it."""
    categories: list[int] | list[str] | None = None
    """For a categorical feature, its values in the order of their codes."""
    origin: int | None = None
    """What is subtracted from the column, so that float32 tells its integers apart."""

    @property
    def plain_name(self) -> str:
        """Without the suffix that an origin adds."""
        return self.name if self.origin is None else self.name.rpartition(OFFSET_SUFFIX)[0]

    @property
    def is_number(self) -> bool:
        return self.categories is None and self.part is None


class Spelling(Record):
    """How a column of text names its values, whichever way a file writes them."""

    booleans: tuple[str, str] | None = None
    """Its names for false and true."""
    digits: int | None = None
    """The length of its codes, for a file that has dropped their leading zeros."""
    verbatim: bool = False
    """Whether 7.0 is another name than 7, where a typed format holds them as text."""


class HashSplit(Record):
    """How a split by fraction chose its evaluation rows."""

    columns: list[str]
    """The hashed columns, in order."""
    as_read: bool
    """Whether they are hashed before any is replaced by a derived column."""
    seed: int
    fraction: float
    rows_per_record: int | None = None
    """Equal rows drew their sides in runs of this many. None where they all stayed together."""
    record_id: str | None = None
    """The column that told their records apart instead."""


class LayoutColumns(Record):
    name: str
    required: list[str]
    """A file is of the first layout whose required columns it has."""
    features: list[str]
    """For a file of no layout, these tell which is the nearest."""


class ColumnNaming(Record):
    """How files may name their columns, as the recipe had it when the model was trained."""

    aliases: dict[str, list[str]] = {}
    """Other names under which files hold a column."""
    headerless: list[list[str]] = []
    """Column names for a file with no header, chosen by its number of columns."""
    layouts: list[LayoutColumns] = []


class Signature(Record):
    """All that is needed to turn a raw file into the model's input."""

    rules: int = 1
    """The version of the rules by which the training files' values were read. Release 3088874 stored none."""
    recipe: str | None = None
    layout: str | None = None
    naming: ColumnNaming | None = None
    """Release 3088874 stored none."""
    csv: Csv
    decimal_comma: bool = False
    month_first: bool | None = None
    """How the training files spelt numbers and dates, for a file that leaves it in doubt."""
    columns: dict[str, ColumnKind]
    """The columns that are read from files."""
    list_lengths: dict[str, int] = {}
    """For each column of lists that some of those come from, how many values a list has."""
    spellings: dict[str, Spelling] = {}
    derive: dict[str, str]
    """The derived columns, each with its expression."""
    features: list[Feature]
    hash_split: HashSplit | None = Field(default=None, alias="draw")
    label: str
    task: TaskName
    classes: list[int] | list[str] | None = None
    """The label's values in the order of the model's outputs. Of two, the second is the positive one."""


class Trial(Record):
    params: FreeMap
    score: float | None
    """The mean of the folds' scores; none when it is not a number."""
    pruned: bool = False
    """Whether the trial was ended early for trailing the others."""


class Search(Record):
    metric: str
    folds: int
    trials: list[Trial]


class InputContents(Record):
    """What tells a local file from one with its name, size and modification time."""

    ctimes: str
    """A hash of the files' status change times."""
    digest: str | None = None
    """A hash of their bytes; none if reading them took longer than training."""


class Result(Summary):
    format_version: int = FORMAT_VERSION
    run: RunIdentity
    input_fingerprint: str
    """A hash of the input files' names, sizes and versions."""
    input_contents: InputContents | None = None
    """None if no input is a local file. Release 3088874 stored none."""
    inputs_uri: str | None = None
    """Each input file with its side, size and version, as JSON."""
    signature: Signature
    tuning: Search | None = None
    unreadable_values: dict[str, int] = {}
    """For each column, how many values could not be read and were taken as missing."""
    spilled_bytes: int | None = None
    """The most that the workers' quantised matrices took on disk; 0 when they fitted in memory."""
    versions: dict[str, str]
    pinned_by: RunIdentity | None = None
    """Only in latest.json: the run that put this earlier result there."""
    pinned_over: str | None = None
    """Only in latest.json: the accepted run that was the latest before any pin."""

    @property
    def served_by(self) -> RunIdentity:
        return self.pinned_by or self.run

    def is_of(self, training_hash: str, input_fingerprint: str) -> bool:
        return (self.run.training_hash, self.input_fingerprint) == (training_hash, input_fingerprint)

    def summary(self) -> Summary:
        return Summary.model_validate(self.document())
