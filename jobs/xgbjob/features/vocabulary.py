"""Category names and their codes."""

import re
import threading
from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from xgbjob import limits
from xgbjob.sources.columns import as_text
from xgbjob_api.faults import invalid_data

Categories = list[int] | list[str]


class TooManyCategories(Exception):
    pass


class Vocabulary:
    """Fixed: a name that it lacks is missing."""

    def __init__(self, names: Sequence[int | str]) -> None:
        self.code_of = {str(name): code for code, name in enumerate(names)}

    def codes(self, column: pl.Series) -> pl.Series:
        # Strings are spelt as names once each, not once for each row.
        text = column if column.dtype == pl.String else as_text(column)
        names = text.drop_nulls().unique()
        codes = pl.Series(self._look_up(as_text(names).to_list()), dtype=pl.Float32)
        return text.replace_strict(names, codes, default=None, return_dtype=pl.Float32)

    def _look_up(self, names: list[str]) -> list[int | None]:
        return [self.code_of.get(name) for name in names]


class GrowingVocabulary(Vocabulary):
    """One worker's, while it reads. Its codes are provisional until all workers have agreed on the names."""

    def __init__(self, column: str, limit: int) -> None:
        super().__init__([])
        self._column = column
        self._limit = limit
        self._characters = 0
        self._lock = threading.Lock()

    def _look_up(self, names: list[str]) -> list[int | None]:
        with self._lock:
            known = len(self.code_of)
            codes: list[int | None] = [self.code_of.setdefault(name, len(self.code_of)) for name in names]
            self._characters += sum(map(len, islice(reversed(self.code_of), len(self.code_of) - known)))
        if len(self.code_of) > self._limit:
            raise TooManyCategories(self._column)
        if self._characters > limits.CATEGORY_CHARACTERS:
            raise invalid_data(
                f"column {self._column!r} has over {limits.CATEGORY_CHARACTERS:,} characters in its different values,"
                " which is the limit for categories; list it in data.exclude"
            )
        return codes


def in_order(names: Iterable[str]) -> Categories:
    """Sorted, and as integers if all are, since that is how a user's own data frame will hold them."""
    texts = sorted(set(names))
    if texts and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return sorted(map(int, texts))
    return texts
