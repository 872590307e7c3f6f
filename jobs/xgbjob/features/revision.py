"""Mends a feature plan by what reading all the rows has shown. The rows are then read again."""

from collections.abc import Container
from dataclasses import replace

import polars as pl

from xgbjob.features.expressions import empty_columns
from xgbjob.features.feature_plan import FeaturePlan, feature_name
from xgbjob.features.matrix import from_origin
from xgbjob.sources.evidence import Evidence
from xgbjob.sources.text.codes import are_codes, spell_a_number_twice
from xgbjob_api.data import ColumnKind
from xgbjob_api.faults import listing
from xgbjob_api.result import OFFSET_SUFFIX, Feature, Spelling

_MAX_BINS = 256
_ENOUGH_VALUES = 4 * _MAX_BINS
_ROWS_PER_CATEGORY = 4
_EPOCH_SECONDS = 10**9, 2**31


def revised(plan: FeaturePlan, evidence: Evidence, constrained: Container[str]) -> FeaturePlan | None:
    """None if the plan holds. `constrained` are the features that have a monotone constraint."""
    signature = plan.signature
    kinds, spellings = _kinds(plan, evidence, {f.column for f in signature.features if f.plain_name in constrained})
    expressions = plan.expressions.typed_as(signature.columns | kinds, signature.spellings | spellings)
    columns = expressions.with_derived(empty_columns(signature.columns | kinds), plan.derived, 0) if kinds else {}
    taken = {feature.name for feature in signature.features}
    features = list(signature.features)
    for at, feature in enumerate(features):
        if not feature.is_number:
            continue
        if kinds and columns[feature.column].dtype == pl.String:
            features[at] = _as_categories(feature)
        elif not kinds and (values := evidence.large_integers(feature.column)) is not None:
            is_ordered = feature.plain_name in constrained or feature.column in (plan.after or ())[:1]
            features[at] = _told_apart(feature, values, 0 if is_ordered else evidence.rows, taken)
    if not kinds and features == signature.features:
        return None
    changes = {"columns": signature.columns | kinds, "spellings": signature.spellings | spellings, "features": features}
    return replace(plan, signature=signature.model_copy(update=changes), expressions=expressions)


def rounding_warnings(plan: FeaturePlan, evidence: Evidence) -> tuple[str, ...]:
    """For the integers that stay merged, since they are too many and too far apart to be kept any other way."""
    merged = [
        feature.column
        for feature in plan.signature.features
        if feature.is_number
        if (values := evidence.large_integers(feature.column)) is not None
        if _told(values, feature.origin or 0) < values.len()
    ]
    if not merged:
        return ()
    return (
        f"The integers in {listing(merged, 5)} are used as ordered numbers, to the 7 digits that XGBoost keeps, so"
        " close ones count as equal. If they are codes, list them in data.categorical or data.exclude.",
    )


def _kinds(
    plan: FeaturePlan, evidence: Evidence, ordered: set[str]
) -> tuple[dict[str, ColumnKind], dict[str, Spelling]]:
    numbers = {name for name, kind in plan.signature.columns.items() if kind == "number"}
    kinds: dict[str, ColumnKind] = dict.fromkeys(sorted(evidence.long & numbers), "integer")
    spellings = {}
    for name in numbers - plan.always_numbers - ordered:
        if (texts := evidence.texts.get(name)) is not None and _are_names(texts, evidence.rows):
            kinds[name], spellings[name] = "code", Spelling(verbatim=True)
        elif (words := evidence.words.get(name)) and (
            name in plan.declared_categorical
            or (name in plan.few_valued and are_codes(evidence.numbers[name].to_list(), words))
        ):
            kinds[name] = "code"
    return kinds, spellings


def _are_names(texts: pl.Series, rows: int) -> bool:
    """Measurements may well be written with more or fewer decimals, and are too many to be categories."""
    is_few = texts.len() <= min(_ENOUGH_VALUES, max(_MAX_BINS // 5, rows // _ROWS_PER_CATEGORY))
    return spell_a_number_twice(texts if is_few else texts.filter(texts.str.contains(r"^[0-9]+$")))


def _told(values: pl.Series, origin: int) -> int:
    """How many of them a model can tell apart."""
    return from_origin(values, origin).cast(pl.Float32).n_unique()


def _is_enough(told: int, values: int) -> bool:
    """Of more values than it has bins, XGBoost would merge some anyway."""
    return told == values or told >= _ENOUGH_VALUES or told >= max(_MAX_BINS, 0.9 * values)


def _as_categories(feature: Feature) -> Feature:
    return feature.model_copy(update={"name": feature.plain_name, "categories": [], "origin": None})


def _told_apart(feature: Feature, values: pl.Series, rows: int, taken: Container[str]) -> Feature:
    """A few recurring integers are codes. More, and times, keep their order, and are counted from their median."""
    count, told = values.len(), _told(values, feature.origin or 0)
    if _is_enough(told, count):
        return feature
    origin = feature.origin or int(values.sort()[count // 2])
    told_from_origin = _told(values, origin)
    is_time = any(_EPOCH_SECONDS[0] <= origin // unit < _EPOCH_SECONDS[1] for unit in (1, 1000))
    can_be_codes = count * _ROWS_PER_CATEGORY <= rows and count < _ENOUGH_VALUES
    if can_be_codes and (not _is_enough(told_from_origin, count) or (count <= _MAX_BINS and not is_time)):
        return _as_categories(feature)
    if told_from_origin <= told:
        return feature
    # Under the column's own name, plain XGBoost would take the column as it is, and be silently wrong.
    return feature.model_copy(update={"name": feature_name(feature.name + OFFSET_SUFFIX, taken), "origin": origin})
