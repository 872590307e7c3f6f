"""Values that look like numbers, and only name something."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from xgbjob.sources.columns import FLOAT64_EXACT, Values, as_text, finite

MAX_CODES = 50
_MAX_NUMBERS_AMONG_WORDS = 10
_MIN_ROWS = 3
_SHORT_CODE = re.compile(r"[^\W\d_]{1,2}\d*|\d+([^\W\d_]|\+)")


def are_codes(numbers: Collection[float], words: Mapping[str, int]) -> bool:
    """Whether words, with their counts, are of one kind with a column's distinct numbers, or stray among them."""
    rows = sum(words.values())
    if (
        not numbers
        or rows < _MIN_ROWS
        or max(len(words), len(numbers)) > MAX_CODES
        or not all(n.is_integer() for n in numbers)
    ):
        return False
    if all(map(_SHORT_CODE.fullmatch, words)):
        return True
    # Among several numbers, one word stands for "missing", and words that do not recur are typos.
    recur = rows >= 2 * len(words)
    return recur and (len(numbers) < 2 or (len(words) > 1 and len(numbers) <= _MAX_NUMBERS_AMONG_WORDS))


def shortest(text: Values) -> Values:
    """Numbers without the zeros that lead or trail, and with every other digit. Other text stays."""
    return text.str.replace(r"^(?:\+|(-))?0*([0-9]+?)(?:\.0*|(\.[0-9]*[1-9])0*)?$", "$1$2$3")


def spell_a_number_twice(names: pl.Series) -> bool:
    """Whether some of these distinct texts, like 007 and 7, or 0E1 and 0E2, would be one as numbers."""
    numbers = finite(names.cast(pl.Float64, strict=False))
    # Longer integers are read with every digit.
    exact = numbers.filter(numbers.abs() < FLOAT64_EXACT)
    return shortest(names).n_unique() < names.n_unique() or exact.n_unique() < exact.len()


def padded_lengths(names: pl.Series) -> set[int]:
    """The lengths of the values that are all digits, if any of them starts with a zero."""
    digits = as_text(names).filter(names.str.contains(r"^[0-9]+(\.0+)?$"))
    return set(digits.str.len_chars().unique()) if digits.str.contains(r"^0.").any() else set()


def with_zeros(names: pl.Series, digits: int) -> pl.Series:
    """Gives back their leading zeros to codes that have all lost them."""
    if padded_lengths(names):
        return names
    return names.str.zfill(digits).zip_with(names.str.contains(r"^[0-9]+$").fill_null(False), names)
