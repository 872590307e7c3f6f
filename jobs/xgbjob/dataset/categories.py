"""Gives all workers one vocabulary. With one of its own, each would train a part of a silently wrong model."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence

import numpy as np

from xgbjob import limits
from xgbjob.arrays import Array
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.features.vocabulary import Categories, TooManyCategories, Vocabulary, in_order
from xgbjob.sources.text.numbers import MISSING
from xgbjob_api.faults import Fault, invalid_data, invalid_spec, listing, suggest
from xgbjob_api.result import Feature

_MIN_ID_VALUES = 50
_MAX_WARNINGS = 3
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
    return np.array(Vocabulary(agreed).look_up(list(provisional.code_of)), dtype=np.float32)


def unseen_warnings(
    evaluation: BatchStore,
    features: Sequence[Feature],
    provisional: Mapping[int, Vocabulary],
    final: Mapping[int, Array],
) -> tuple[str, ...]:
    """All workers call it together, before the stores are recoded. Both maps are by the feature's position."""
    lacking = {at: vocabulary for at, vocabulary in provisional.items() if np.isnan(final[at]).any()}
    own = {
        at: Counter(
            {name: int(counts[code]) for name, code in lacking[at].code_of.items() if np.isnan(final[at][code])}
        )
        for at, counts in count_codes(evaluation, lacking).items()
    }
    unseen: dict[int, Counter[str]] = defaultdict(Counter)
    for theirs in collective.all_gather(own):
        for at, names in theirs.items():
            unseen[at] += names
    commonest = sorted((at for at in unseen if unseen[at]), key=lambda at: (-unseen[at].total(), at))
    warnings = [
        f"{unseen[at].total():,} evaluation rows have a value of {features[at].column!r} that no training row has, and"
        f" that is taken as missing: {listing(sorted(unseen[at], key=lambda name: (-unseen[at][name], name)), 5)}."
        for at in commonest[:_MAX_WARNINGS]
    ]
    if others := [features[at].column for at in commonest[_MAX_WARNINGS:]]:
        warnings.append(f"Evaluation rows also have values that no training row has in {listing(others, 5)}.")
    return tuple(warnings)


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
    evaluated = list(map(str, _labels_in(evaluation, provisional)))
    codes = Vocabulary(classes).look_up(evaluated)
    if unseen := [name for name, code in zip(evaluated, codes, strict=True) if code is None]:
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
    if (code := Vocabulary(names).look_up([positive])[0]) is not None:
        return code
    raise invalid_spec(f"data.positiveLabel: no training row has the label {positive!r}; {suggest(positive, names)}")


def too_many(column: str, label: str) -> Fault:
    if column == label:
        return invalid_data(f"the label {label!r} has more than {limits.CLASSES:,} classes; is the task regression?")
    return invalid_data(
        f"column {column!r} has more than {limits.CATEGORIES:,} different values, which is the limit for categories;"
        " list it in data.exclude"
    )
