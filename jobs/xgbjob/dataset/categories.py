"""Gives all workers one vocabulary. With one of its own, each would train a part of a silently wrong model."""

import re
from collections.abc import Container, Mapping

import numpy as np

from xgbjob import limits
from xgbjob.arrays import Array
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.features.vocabulary import Categories, TooManyCategories, Vocabulary, in_order
from xgbjob.sources.text.numbers import MISSING
from xgbjob_api.faults import Fault, invalid_data, invalid_spec, listing, suggest

_MIN_ID_VALUES = 50
_NULL_WORDS = set(MISSING) - {"none", "-"}


def _counts(codes: Array, vocabulary: Vocabulary) -> Array:
    """How often each code occurs."""
    size = len(vocabulary.code_of)
    return np.bincount(np.fmin(codes, size).astype(np.intp), minlength=size + 1)[:size]


def count_codes(store: BatchStore, vocabularies: Mapping[int, Vocabulary]) -> dict[int, Array]:
    """For the features at these positions, in one pass."""
    counts = {at: np.zeros(len(vocabulary.code_of), np.int64) for at, vocabulary in vocabularies.items()}
    for batch in store if counts else ():
        for at, vocabulary in vocabularies.items():
            counts[at] += _counts(batch.features[:, at], vocabulary)
    return counts


def _used(vocabulary: Vocabulary, counts: Array) -> tuple[Categories, int]:
    """The names that occur on any worker, and how many values there are."""
    own = [name for name, code in vocabulary.code_of.items() if counts[code]]
    gathered = collective.all_gather((own, int(counts.sum())))
    return in_order(name for names, _ in gathered for name in names), sum(total for _, total in gathered)


def _labels_in(store: BatchStore, vocabulary: Vocabulary) -> Categories:
    counts = np.sum([_counts(batch.label, vocabulary) for batch in store.without_features()], axis=0)
    return _used(vocabulary, counts)[0]


def final_codes(provisional: Vocabulary, agreed: Categories) -> Array:
    """By provisional code. A category that no training row has becomes missing."""
    final = Vocabulary(agreed).code_of
    return np.array([final.get(name, np.nan) for name in provisional.code_of], dtype=np.float32)


def agree_on_feature(column: str, provisional: Vocabulary, counts: Array, declared: Container[str]) -> Categories:
    """`declared` are the columns in data.categorical."""
    names, values = _used(provisional, counts)
    if len(names) > limits.CATEGORIES:
        raise TooManyCategories(column)
    if column not in declared and len(names) > max(_MIN_ID_VALUES, values / 2):
        raise invalid_data(
            f"column {column!r} has {len(names):,} different texts in {values:,} values, such as"
            f" {listing(names[:3])}, so it looks like an ID; list it in data.exclude, or in data.categorical to use it"
        )
    return names


def agree_on_classes(
    label: str,
    positive: str | None,
    provisional: Vocabulary,
    train: BatchStore,
    evaluation: BatchStore,
    declared: Container[str],
) -> Categories:
    classes = _labels_in(train, provisional)
    if len(classes) > limits.CLASSES:
        raise TooManyCategories(label)
    if len(classes) < 2:
        raise invalid_data(f"every training row has the label {listing(classes)}; classification needs two or more")
    names = list(map(str, classes))
    if label not in declared and (null_like := _null_like(names)):
        raise invalid_data(
            f"the label {label!r} has {listing(null_like)} among its classes; list that in data.csv.nullValues to drop"
            " such rows, or list the label in data.categorical to keep it"
        )
    if unseen := [name for name in _labels_in(evaluation, provisional) if str(name) not in names]:
        raise invalid_data(
            f"evaluation rows have the label {listing(unseen)}, which no training row has;"
            " add such rows to the training data, or leave them out with data.filter"
        )
    if positive is not None:
        if len(classes) > 2:
            raise invalid_spec(f"data.positiveLabel needs two classes, but {label!r} has {listing(classes)}")
        if _position(positive, names) == 0:
            classes.reverse()
    return classes


def _null_like(names: list[str]) -> list[str]:
    """Classes that may mean no class: a usual word for a missing value, or a word among numbers."""
    words = [name for name in names if not re.fullmatch(r"-?[\d.]+", name)]
    return words if len(words) * 2 < len(names) else [name for name in words if name.lower() in _NULL_WORDS]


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
