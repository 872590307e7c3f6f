"""`spec.data`: which rows and columns a model learns from, and which it is judged on."""

import codecs
import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, field_validator, model_validator

from xgbjob_api.base import FREE_FORM, Name, SpecModel, rules
from xgbjob_api.locations import InputLocation


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value


ColumnKind = Literal["number", "text", "boolean", "datetime", "time", "integer", "yyyymmdd", "code", "flag"]
"""An "integer" is kept exact beyond float64. A "code" is text among numbers, and a "flag" text for true and false."""
Inputs = Annotated[list[InputLocation], Field(min_length=1), BeforeValidator(_listed), WithJsonSchema(FREE_FORM)]
Scalar = Annotated[str, BeforeValidator(_as_text), WithJsonSchema(FREE_FORM)]
Expression = Annotated[str, Field(min_length=1, max_length=10_000)]

_ONE_SPLIT = "give only one of evaluation, window and split"
_AFTER_ALONE = "after cannot be combined with fraction or key"


class Window(SpecModel):
    train: int = Field(ge=1)
    """How many files, before the evaluation files, to train on."""
    evaluation: int = Field(default=1, ge=1)
    """How many of the newest files to evaluate on."""


class After(SpecModel):
    column: Name
    """A date, time or number column; it may be derived."""
    value: Scalar
    """Rows at or after this ISO date, date and time, or number are the evaluation rows."""


class SplitSpec(SpecModel):
    model_config = rules(("!has(self.after) || !(has(self.fraction) || has(self.key))", _AFTER_ALONE))

    fraction: float | None = Field(default=None, gt=0, lt=1)
    """The share of rows to evaluate on. Default: the recipe's, or 0.2."""
    key: list[Name] | None = None
    """Columns that decide a row's side, so that rows with equal keys stay together. Default: the row's values."""
    after: After | None = None
    """Splits by time."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.after and (self.fraction is not None or self.key is not None):
            raise ValueError(_AFTER_ALONE)
        return self


class Csv(SpecModel):
    delimiter: str | None = Field(default=None, pattern=r"^[\x01\t\x1c-~]$")
    r"""The character between fields; Hive's Ctrl-A is "\x01". Default: sniffed."""
    quote: str | None = Field(default=None, pattern=r"^[!-~]?$")
    """The character around fields that hold a delimiter or a line break; empty for none. Default: a double quote."""
    encoding: str = "utf-8"
    """The text encoding, such as cp1252 or utf-16."""
    header: bool | None = None
    """Whether a line of column names comes before the rows. Default: sniffed."""
    columns: list[Name] | None = Field(default=None, min_length=1)
    """Names for all the columns, in order. They replace a header's."""
    null_values: list[str] = []
    """Further spellings of a missing value."""
    date_format: Name | None = None
    """A strftime format for dates, such as %d/%m/%Y. Needed when day and month could be swapped."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed when it could as well be a thousands separator."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding; try utf-8, cp1252 or utf-16") from None
        return codecs.lookup(encoding).name


class Data(SpecModel):
    model_config = rules(("!(has(self.window) && has(self.split))", _ONE_SPLIT))

    train: Inputs
    """A file, folder or glob of CSV or Parquet, or a list of them."""
    evaluation: Inputs | None = None
    """The files to evaluate on. Leave it out to split train."""
    window: Window | None = None
    """Takes the evaluation and training files from the end of train's files, in the order of their names."""
    split: SplitSpec | None = None
    """How train's rows are split when there is neither evaluation nor window."""
    csv: Csv = Field(default_factory=Csv)
    """How to read CSV files, where sniffing is not enough."""
    derive: dict[Name, Expression] = {}
    """New columns, each a row-wise Polars SQL expression. They may use one another."""
    filter: Expression | None = None
    """A row-wise Polars SQL condition. Only rows for which it is true are used."""
    label: Name | None = None
    """The column to predict. Required without a recipe."""
    features: list[Name] | None = Field(default=None, min_length=1)
    """The columns to predict from. Default: all but the label, its sources, weight, group and exclude."""
    exclude: list[Name] = []
    """Columns to leave out of the features."""
    categorical: list[Name] = []
    """Features whose values are categories though they look like numbers or IDs. Plain text need not be listed."""
    positive_label: Scalar | None = None
    """Of two classes, the one whose probability the model gives. Default: the last in order, such as 1, true or yes."""
    weight: Name | None = None
    """A column of training weights, zero or more. Metrics are not weighted."""
    group: Name | None = None
    """The query column, which ranking requires. It is also the default of split.key."""

    @model_validator(mode="after")
    def _one_source_of_evaluation_rows(self) -> Self:
        if sum(way is not None for way in (self.evaluation, self.window, self.split)) > 1:
            raise ValueError(_ONE_SPLIT)
        return self

    @property
    def locations(self) -> list[str]:
        return [*self.train, *(self.evaluation or [])]
