"""Numbers as people write them."""

import polars as pl

MISSING = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "\\n", "?", "-", "."]
"""In any letter case, these mean a missing value in a column that is not text."""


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
