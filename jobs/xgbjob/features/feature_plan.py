"""Decides, from the spec and the files' columns, what is read and what becomes of it."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import get_args

import polars as pl

from xgbjob.evaluation.tasks import task_named
from xgbjob.features.expressions import Expressions, empty_columns
from xgbjob.features.layouts import common_layout
from xgbjob.features.lists import list_lengths, with_lists_spelt_out
from xgbjob.features.record_id import find_record_id, is_few_valued
from xgbjob.features.selection import Roles, Selection, choose_features
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.columns import Columns
from xgbjob_api.data import After, ColumnKind
from xgbjob_api.faults import invalid_spec
from xgbjob_api.recipes import recipe_named
from xgbjob_api.result import RULES, ColumnNaming, DatePart, Feature, HashSplit, LayoutColumns, Signature
from xgbjob_api.spec import JobSpec

FILTER = "filter"


@dataclass(frozen=True)
class FeaturePlan:
    signature: Signature
    """Its categories and classes are still empty."""
    expressions: Expressions
    derived: list[str]
    checks: dict[str, str]
    """Conditions on a row, under the reason for dropping it."""
    filtered_by: list[str]
    """The files' columns behind the user's filter."""
    weight: str | None
    group: str | None
    hashed: list[str]
    """The key, or else the files' columns behind the label and the features, in an order that files do not affect."""
    hashed_as_read: bool
    """False for a key."""
    record_id: str | None
    """A column of the files that tells which equal rows are copies of one record."""
    after: tuple[str, float] | None
    """The column to split by, and its first value on the evaluation side."""
    declared_categorical: frozenset[str]
    selection: Selection
    always_numbers: frozenset[str]
    few_valued: frozenset[str]
    """The last two say which columns of numbers may yet turn out to be codes."""
    warnings: tuple[str, ...] = ()


def check_field(reason: str) -> str:
    return "data.filter" if reason == FILTER else f"the recipe's check {reason}"


def recipe_naming(name: str | None) -> ColumnNaming:
    recipe = recipe_named(name)
    return ColumnNaming(
        aliases={column: list(others) for column, others in recipe.aliases.items()},
        headerless=[list(names) for names in recipe.headerless],
        layouts=[
            LayoutColumns(name=layout.name, required=list(layout.required_columns), features=list(layout.features))
            for layout in recipe.layouts
        ],
    )


def plan_features(spec: JobSpec, catalog: Catalog) -> FeaturePlan:
    """`spec` has its defaults filled in."""
    spec = with_lists_spelt_out(spec, catalog)
    data, aliases, recipe, naming = spec.data, catalog.aliases, recipe_named(spec.recipe), recipe_naming(spec.recipe)
    layout_name = common_layout(naming.layouts, catalog)
    layout = next((each for each in recipe.layouts if each.name == layout_name), None)
    overridden = set(map(aliases.key, data.derive))
    derive = {name: sql for name, sql in (layout.derive if layout else {}).items() if name not in overridden}
    expressions = Expressions(derive | dict(sorted(data.derive.items())), _column_names(catalog), aliases)

    def resolved(names: Iterable[str | None], field: str) -> list[str]:
        return list(dict.fromkeys(expressions.resolve(name, f"data.{field}") for name in names if name))

    (label,) = resolved([data.label], "label")
    weight, group = resolved([data.weight], "weight"), resolved([data.group], "group")
    after = data.split.after if data.split else None
    time = resolved([after.column] if after else [], "split.after.column")
    key = resolved(data.split.key or [] if data.split else [], "split.key") or group
    categorical = resolved(data.categorical, "categorical")
    selection = choose_features(
        spec, layout, catalog, expressions, Roles(label, weight, group, categorical, key + time)
    )
    chosen = selection.chosen

    checks = (layout.checks if layout else {}) | ({FILTER: data.filter} if data.filter else {})
    inputs = {reason: expressions.inputs(sql, check_field(reason)).values() for reason, sql in checks.items()}
    checked = [name for names in inputs.values() for name in names]
    read, derived = expressions.dependencies([*chosen, label, *weight, *group, *key, *time, *checked])

    has_classes = task_named(spec.task).has_classes
    computed = {*expressions.dependencies(derived)[0], *checked, *weight, *time}
    known = {name: kind for given, kind in recipe.kinds.items() if (name := expressions.find(given))}
    amounts = {*weight, *time, *[label] * (not has_classes)}
    names = {*key, *group} - {*chosen, label} | {*categorical, *[label] * has_classes}
    kinds = {
        name: _kind_in_role(name, known.get(name, kind), catalog, name in names, name in computed, name in amounts)
        for name, kind in catalog.kinds(read).items()
    }
    fixed = {*amounts, *known}
    numbers = [name for name, kind in kinds.items() if kind in ("number", "integer") and name not in fixed]
    sqls = [*checks.values(), *(expressions.derive[name] for name in derived)]
    kinds |= dict.fromkeys(_codes_by_use(numbers, sqls, expressions, catalog), "code")
    as_written = (kinds.keys() & categorical) - computed - {*key}
    kinds |= {name: "flag" if kinds[name] in ("flag", "boolean") else "text" for name in as_written}
    spellings = catalog.spellings(kinds)
    expressions = expressions.typed_as(kinds, spellings)
    hashed, record_id = sorted(key or expressions.dependencies([label, *chosen])[0], key=aliases.key), None
    fraction = data.split.fraction if data.split else None
    others = [name for name in _column_names(catalog) if name not in hashed]
    if spec.splits_by_hash and others and not key and is_few_valued(catalog, hashed):
        hashed = sorted(expressions.dependencies([label, *chosen, *weight])[0], key=aliases.key)
        record_id = find_record_id(catalog, hashed, [name for name in others if name not in hashed])

    compact = {name for name, kind in kinds.items() if kind == "yyyymmdd" and name not in derived}
    columns = expressions.with_derived(empty_columns(kinds), derived, 0)
    for reason, sql in checks.items():
        expressions.condition(sql, check_field(reason), columns, 0)
    if not has_classes:
        _require_number(columns, label, "label", "; to predict classes, set task: classification")
    for name in weight:
        _require_number(columns, name, "weight")

    return FeaturePlan(
        Signature(
            rules=RULES,
            recipe=spec.recipe,
            layout=layout_name,
            naming=naming,
            csv=data.csv,
            columns=kinds,
            list_lengths=list_lengths(catalog, kinds),
            spellings=spellings,
            derive={name: expressions.derive[name] for name in derived},
            features=_features(chosen, columns, categorical, compact),
            hash_split=HashSplit(columns=hashed, as_read=not key, seed=spec.seed, fraction=fraction)
            if fraction
            else None,
            label=label,
            task=spec.task,
        ),
        expressions,
        derived,
        checks,
        filtered_by=expressions.dependencies(inputs.get(FILTER, []))[0],
        weight=weight[0] if weight else None,
        group=group[0] if group else None,
        hashed=hashed,
        hashed_as_read=not key,
        record_id=record_id,
        after=(time[0], split_threshold(after, columns[time[0]], is_compact=time[0] in compact)) if after else None,
        declared_categorical=frozenset(categorical),
        selection=selection,
        warnings=selection.warnings,
        always_numbers=frozenset({*expressions.dependencies(amounts)[0], *known}),
        few_valued=catalog.few_valued(read),
    )


def _kind_in_role(
    name: str, kind: ColumnKind, catalog: Catalog, is_name: bool, is_computed: bool, is_amount: bool
) -> ColumnKind:
    """Numbers that only name something stay text, so that 007 is not 7."""
    if is_amount:
        return "number" if kind == "code" else kind
    if not is_name:
        return kind
    if kind == "boolean" and catalog.survey(name).booleans == ("0", "1"):
        return "flag"
    if kind in ("number", "integer") and is_computed:
        return "code" if catalog.survey(name).has_leading_zeros else kind
    return "text" if kind in ("number", "integer") else kind


def _codes_by_use(numbers: list[str], sqls: list[str], expressions: Expressions, catalog: Catalog) -> list[str]:
    """Those that expressions take for text: the samples may have missed rare letters, and leading zeros count."""
    worded, texts = expressions.compared_with_words(sqls), expressions.used_as_text(sqls)
    lettered = catalog.few_valued([name for name in numbers if name in worded])
    padded = {name for name in numbers if name in texts and catalog.survey(name).has_leading_zeros}
    return [name for name in numbers if name in lettered | padded and catalog.survey(name).are_digits]


def _column_names(catalog: Catalog) -> list[str]:
    """Those of all the files, each as the first file to have it spells it. A column with no name is left out."""
    names: dict[str, None] = {}
    for source in catalog.one_per_schema:
        earlier, schema = set(map(catalog.aliases.key, names)), source.schema
        own = [catalog.aliases.canonical(name) for name in schema.names]
        stored = Counter(map(catalog.aliases.key, own[: len(own) - schema.partitions]))
        for at, name in enumerate(own):
            key, is_folders = catalog.aliases.key(name), at >= len(own) - schema.partitions
            # A file that has both `a` and `A` has two columns, whichever file comes first.
            if name and (key not in earlier or stored[key] > 1) and not (is_folders and stored[key]):
                names[name] = None
    return [name for name in names if not re.fullmatch(r"__index_level_\d+__|Unnamed: \d+", name)]


def feature_name(wanted: str, taken: Container[str]) -> str:
    name = re.sub(r"[\[\]<`\x00-\x1f\"\\]", "_", wanted)
    while name in taken:
        name += "_"
    return name


def _features(chosen: list[str], columns: Columns, categorical: list[str], compact: Container[str]) -> list[Feature]:
    """`compact` are the columns that hold dates as YYYYMMDD."""
    features: dict[str, Feature] = {}
    taken = set(chosen)

    def add(column: str, part: DatePart | None = None, categories: list[str] | None = None) -> None:
        wanted = f"{column}_{part}" if part else column
        name = feature_name(wanted, () if feature_name(wanted, ()) == column else taken)
        taken.add(name)
        features[name] = Feature(name=name, column=column, part=part, categories=categories)

    for column in chosen:
        if column in categorical or columns[column].dtype == pl.String:
            add(column, categories=[])
        elif columns[column].dtype == pl.Datetime or column in compact:
            for part in get_args(DatePart):
                add(column, part)
        else:
            add(column)
    return list(features.values())


def _require_number(columns: Columns, name: str, field: str, advice: str = "") -> None:
    if columns[name].dtype not in (pl.Float64, pl.Int128, pl.Boolean):
        held = "text" if columns[name].dtype == pl.String else "dates"
        raise invalid_spec(f"data.{field}: column {name!r} holds {held}, not numbers{advice}")


def split_threshold(after: After, column: pl.Series, *, is_compact: bool, in_utc: bool = True) -> float:
    """In the column's physical values. `is_compact` is for dates as YYYYMMDD."""
    if column.dtype not in (pl.Float64, pl.Int128, pl.Datetime):
        raise invalid_spec(f"data.split.after.column: {after.column!r} holds neither dates nor numbers")
    if column.dtype != pl.Datetime:
        with suppress(ValueError, ArithmeticError):
            return float(after.value) if column.dtype == pl.Float64 else math.ceil(Decimal(after.value))
    if column.dtype == pl.Datetime or is_compact:
        with suppress(ValueError):
            moment = datetime.fromisoformat(after.value.removesuffix(".0"))
            moment = (moment.astimezone(UTC) if moment.tzinfo and in_utc else moment).replace(tzinfo=None)
            if is_compact:
                return float(f"{moment:%Y%m%d.%H%M%S}")
            return int(pl.Series([moment]).dt.epoch("us").item())
    expected = "a date such as 2024-01-31" if column.dtype == pl.Datetime or is_compact else "a number"
    raise invalid_spec(f"data.split.after.value: {after.value!r} is not {expected}")
