"""Category names and their codes."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import polars as pl

from xgbjob import limits
from xgbjob.sources.columns import as_text
from xgbjob.sources.text.booleans import TRUTH, is_flag
from xgbjob.sources.text.codes import shortest
from xgbjob_api.faults import invalid_data

Categories = list[int] | list[str]


class TooManyCategories(Exception):
    pass


class Vocabulary:
    """Fixed. A name that it lacks is missing, unless it is another spelling of just one that it has."""

    def __init__(self, names: Sequence[int | str], *, first_rules: bool = False) -> None:
        """With `first_rules`, those of signatures with `rules: 1`, only the same spelling matches."""
        self._first_rules = first_rules
        self.code_of = {str(name): code for code, name in enumerate(names)}

    def codes(self, column: pl.Series) -> pl.Series:
        # Values are spelt as names once each, not once for each row.
        values = column.fill_nan(None) if column.dtype.is_float() else column
        distinct = values.drop_nulls().unique()
        names = distinct if column.dtype == pl.String and not self._first_rules else as_text(distinct)
        codes = pl.Series(self.look_up(names.to_list()), dtype=pl.Float32)
        return values.replace_strict(distinct, codes, default=None, return_dtype=pl.Float32)

    def look_up(self, names: list[str]) -> list[int | None]:
        if self._first_rules or all(name in self.code_of for name in names):
            return [self.code_of.get(name) for name in names]
        meanings = self._meanings(names)
        return [self.code_of.get(name, self._by_meaning.get(m)) for name, m in zip(names, meanings, strict=True)]

    def respelt(self, others: Sequence[int | str]) -> list[str]:
        """Another vocabulary's names, in this one's spelling where it has them."""
        own, names = list(self.code_of), list(map(str, others))
        found = [name if code is None else own[code] for name, code in zip(names, self.look_up(names), strict=True)]
        return found if len(set(found)) == len(names) else names

    def _meanings(self, names: list[str]) -> list[str | bool]:
        """Equal for 02134 and 2134, and in a vocabulary of true and false, for `t` and `yes`."""
        bare = shortest(pl.Series(names, dtype=pl.String))
        return [TRUTH.get(name.lower(), name) for name in bare] if self._is_flag else bare.to_list()

    @cached_property
    def _is_flag(self) -> bool:
        return is_flag(self.code_of)

    @cached_property
    def _by_meaning(self) -> dict[str | bool, int]:
        meanings = self._meanings(list(self.code_of))
        counts = Counter(meanings)
        return {meaning: code for code, meaning in enumerate(meanings) if counts[meaning] == 1}


class GrowingVocabulary(Vocabulary):
    """One worker's, while it reads. Its codes are provisional until all workers have agreed on the names."""

    def __init__(self, column: str, limit: int) -> None:
        super().__init__([])
        self._column = column
        self._limit = limit
        self._characters = 0
        self._lock = threading.Lock()

    def look_up(self, names: list[str]) -> list[int | None]:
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
    if texts and all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) and abs(int(text)) < 2**63 for text in texts):
        return sorted(map(int, texts))
    return texts
