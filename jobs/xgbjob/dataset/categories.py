"""Gives all workers one vocabulary. With one of its own, each would train a part of a silently wrong model."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xgbjob import limits
from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch
from xgbjob.distributed import collective
from xgbjob.features.vocabulary import Categories, TooManyCategories, Vocabulary, in_order
from xgbjob.sources.numbers import MISSING
from xgbjob_api.faults import Fault, invalid_data, invalid_spec, listing, suggest
from xgbjob_api.result import Feature

_FEW = 50
_NO_CLASS = set(MISSING) - {"none", "-"}


def _used(vocabulary: Vocabulary, columns: Sequence[Array]) -> tuple[Categories, int]:
    """The names that occur in these columns of any worker, and how many values there are."""
    counts = np.zeros(len(vocabulary.code_of), dtype=np.int64)
    for codes in columns:
        counts += np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(counts))
    gathered = collective.all_gather(
        ([name for name, code in vocabulary.code_of.items() if counts[code]], int(counts.sum()))
    )
    return in_order(name for names, _ in gathered for name in names), sum(total for _, total in gathered)


def _recoded(codes: Array, provisional: Vocabulary, agreed: Categories) -> Array:
    final = Vocabulary(agreed).code_of
    table = np.array([*(final.get(name, np.nan) for name in provisional.code_of), np.nan], dtype=codes.dtype)
    return table[np.nan_to_num(codes, nan=-1).astype(np.int64)]


def agree_on_feature(
    feature: Feature,
    position: int,
    provisional: Vocabulary,
    train: list[Batch],
    evaluation: list[Batch],
    declared: bool,
) -> Feature:
    """Recodes the column in place. A category that no training row has becomes missing."""
    names, values = _used(provisional, [rows.features[:, position] for rows in train])
    if len(names) > limits.CATEGORIES:
        raise TooManyCategories(feature.column)
    if not declared and len(names) > max(_FEW, values / 2):
        raise invalid_data(
            f"column {feature.column!r} has {len(names):,} different texts in {values:,} values, such as"
            f" {listing(names[:3])}, so it looks like an ID; list it in data.exclude, or in data.categorical to use it"
        )
    for rows in (*train, *evaluation):
        rows.features[:, position] = _recoded(rows.features[:, position], provisional, names)
    # XGBoost cannot take a feature with no category at all.
    return feature.model_copy(update={"categories": names or [""]})


def agree_on_classes(
    label: str,
    positive: str | None,
    provisional: Vocabulary,
    train: list[Batch],
    evaluation: list[Batch],
    declared: bool,
) -> Categories:
    """Recodes the labels, in the lists themselves."""
    classes, _ = _used(provisional, [rows.label for rows in train])
    if len(classes) > limits.CLASSES:
        raise TooManyCategories(label)
    if len(classes) < 2:
        raise invalid_data(f"every training row has the label {listing(classes)}; classification needs two or more")
    names = list(map(str, classes))
    if not declared and (strays := _strays(names)):
        raise invalid_data(
            f"the label {label!r} has {listing(strays)} among its classes; list that in data.csv.nullValues to drop"
            " such rows, or list the label in data.categorical to keep it"
        )
    evaluated, _ = _used(provisional, [rows.label for rows in evaluation])
    if unseen := [name for name in evaluated if str(name) not in names]:
        raise invalid_data(
            f"evaluation rows have the label {listing(unseen)}, which no training row has;"
            " add such rows to the training data, or leave them out with data.filter"
        )
    if positive is not None:
        if len(classes) > 2:
            raise invalid_spec(f"data.positiveLabel needs two classes, but {label!r} has {listing(classes)}")
        if _position(positive, names) == 0:
            classes.reverse()
    for side in (train, evaluation):
        side[:] = [replace(rows, label=_recoded(rows.label, provisional, classes)) for rows in side]
    return classes


def _strays(names: list[str]) -> list[str]:
    """Classes that may mean no class: a usual word for a missing value, or a word among numbers."""
    words = [name for name in names if not re.fullmatch(r"-?[\d.]+", name)]
    return words if len(words) * 2 < len(names) else [name for name in words if name.lower() in _NO_CLASS]


def _position(positive: str, names: list[str]) -> int:
    # kubectl turns an unquoted yes or no into true or false.
    spellings = {"true": ("yes", "y", "on"), "false": ("no", "n", "off")}.get(positive.lower(), ())
    for candidates in (names, [name.lower() for name in names]):
        for spelling in (positive, positive.removesuffix(".0"), positive.lower(), *spellings):
            if spelling in candidates:
                return candidates.index(spelling)
    raise invalid_spec(f"data.positiveLabel: no training row has the label {positive!r}; {suggest(positive, names)}")


def too_many(column: str, label: str) -> Fault:
    if column == label:
        return invalid_data(f"the label {label!r} has more than {limits.CLASSES:,} classes; is the task regression?")
    return invalid_data(
        f"column {column!r} has more than {limits.CATEGORIES:,} different values, which is the limit for categories;"
        " list it in data.exclude"
    )
