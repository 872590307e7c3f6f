"""True and false as people and databases write them."""

from collections.abc import Collection, Iterable

import polars as pl

from xgbjob.sources.columns import as_text, map_distinct

_WORDS = (("false", "true"), ("no", "yes"))
_CHARACTERS = (("f", "t"), ("n", "y"), ("0", "1"))
_PAIRS = (*_WORDS, *_CHARACTERS)
TRUTH = {name: is_true for pair in _PAIRS for name, is_true in zip(pair, (False, True), strict=True)}
_MAX_OTHERS = 2


def parse_booleans(text: pl.Series) -> pl.Series:
    return map_distinct(
        text,
        lambda names: as_text(names).str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean),
    )


def are_booleans(names: Iterable[str]) -> bool:
    """Whether all spell true or false. In `0`, `t` and `f`, where `0` has no partner, they are three codes."""
    folded = {name.lower() for name in names}
    pairs = [pair for pair in _CHARACTERS if folded.intersection(pair)]
    return folded <= TRUTH.keys() and (len(pairs) < 2 or all(map(folded.issuperset, pairs)))


def is_flag(names: Collection[str]) -> bool:
    """Whether a column of these values holds true and false, and at most a few words such as "unknown"."""
    folded = {name.lower() for name in names}
    others = folded - TRUTH.keys()
    if len(others) > _MAX_OTHERS or sum(len(name) == 1 for name in others) > 1:
        return False
    if any(name[-1:].isdigit() for name in others) or not are_booleans(folded - others):
        return False
    # A lone letter could be the first of any codes.
    return any(map(folded.issuperset, _PAIRS)) or (not others and any(len(name) > 1 for name in folded))


def pair_of(name: str) -> tuple[str, str]:
    """False and true in the style of one of them."""
    pair = next(pair for pair in _PAIRS if name.lower() in pair)
    styled = str.upper if name.isupper() else str.title if name.istitle() else str.lower
    return styled(pair[0]), styled(pair[1])
