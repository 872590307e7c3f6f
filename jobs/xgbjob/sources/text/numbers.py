"""Numbers as people write them."""

import polars as pl

from xgbjob.sources.columns import FLOAT64_EXACT, as_text, magnitude

MISSING = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "\\n", "?", "-", "."]
"""In any letter case, these mean a missing value in a column that is not text."""

_INFINITY = r"(?i)^[+-]?(inf|infinity|∞|1\.#inf0*|#div/0!|\d(\.\d*)?e\+?(309|3[1-9]\d|[4-9]\d\d))$"


def is_infinite(text: pl.Series) -> pl.Series:
    """What a division by zero leaves in a file."""
    return text.str.contains(_INFINITY)


def _pattern(group: str, decimal: str) -> str:
    whole = rf"[1-9]\d{{0,2}}([{group} ']\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}|\d*"
    return rf"^[+-]?({whole})([{decimal}]\d*)?([eE][+-]?\d+)?$"


def parse_numbers(text: pl.Series, *, decimal_comma: bool) -> pl.Series:
    """Takes thousands separators, currency signs, per cent and accountants' brackets. Null where it is no number."""
    group, decimal = (".", ",") if decimal_comma else (",", ".")
    bare = (
        text.str.normalize("NFKC")
        .str.replace_many({"\u2212": "-", "\u2019": "'"})
        .str.replace_all(r" ?[$€£¥₹%] ?", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    )
    digits = bare.str.replace_all(f"[{group} ']", "").str.replace(decimal, ".", literal=True)
    # Moving the exponent, rather than dividing, gives 24% the very same bits as 0.24.
    digits = digits.zip_with(~text.str.ends_with("%"), digits + "e-2")
    values = digits.cast(pl.Float64, strict=False)
    return values.set(~(bare.str.contains(_pattern(group, decimal)) & values.is_finite()).fill_null(False), None)


def parse_integers(text: pl.Series, *, decimal_comma: bool) -> pl.Series:
    """With every digit. Null where it is no whole number."""
    group, decimal = (".", ",") if decimal_comma else (",", ".")
    numbers = parse_numbers(text, decimal_comma=decimal_comma)
    exact = text.str.replace(f"[{decimal}]0*$", "").str.replace_all(f"[{group} ']", "").cast(pl.Int128, strict=False)
    values = exact.fill_null(numbers.cast(pl.Int128, strict=False))
    return values.set((numbers.floor() != numbers).fill_null(True), None)


def are_long_integers(stored: pl.Series) -> bool:
    """Whether a source's numbers are all whole, and it holds digits of them that float64 would lose."""
    if stored.dtype.is_float() or stored.dtype == pl.Duration:
        return False
    if not stored.dtype.is_integer():
        text = as_text(stored.cast(pl.String).str.strip_chars())
        if text.str.contains(r"\d*[.,]\d+$").any():
            return False
        stored = text.cast(pl.Int128, strict=False)
    return magnitude(stored) >= FLOAT64_EXACT
