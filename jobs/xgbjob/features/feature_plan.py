"""Decides, from the spec and the files' columns, what is read and what becomes of it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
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
from xgbjob_api.data import After
from xgbjob_api.faults import invalid_spec
from xgbjob_api.recipes import recipe_named
from xgbjob_api.result import ColumnNaming, DatePart, Feature, HashSplit, LayoutColumns, Signature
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
    known = {expressions.find(name): kind for name, kind in recipe.kinds.items()}
    kinds = {name: known.get(name, kind) for name, kind in catalog.kinds(read).items()}
    # Numbers that only name something stay text, so that 007 is not 7 and no digit is lost.
    for name in ({*key, *group} - {*chosen, label} | {*categorical, *[label] * has_classes}) & kinds.keys():
        if kinds[name] == "number" and (name not in computed or catalog.has_long_integers(name)):
            kinds[name] = "text"
    kinds |= dict.fromkeys((kinds.keys() & categorical) - computed - {*key}, "text")
    hashed, record_id = sorted(key or expressions.dependencies([label, *chosen])[0], key=aliases.key), None
    fraction = data.split.fraction if data.split else None
    others = [name for name in _column_names(catalog) if name not in hashed]
    if spec.splits_by_hash and others and not key and is_few_valued(catalog, hashed):
        hashed = sorted(expressions.dependencies([label, *chosen, *weight])[0], key=aliases.key)
        record_id = find_record_id(catalog, hashed, [name for name in others if name not in hashed])

    columns = expressions.with_derived(empty_columns(kinds), derived, 0)
    for reason, sql in checks.items():
        expressions.condition(sql, check_field(reason), columns, 0)
    if not has_classes:
        _require_number(columns, label, "label", "; to predict classes, set task: classification")
    for name in weight:
        _require_number(columns, name, "weight")

    return FeaturePlan(
        Signature(
            recipe=spec.recipe,
            layout=layout_name,
            naming=naming,
            csv=data.csv,
            columns=kinds,
            list_lengths=list_lengths(catalog, kinds),
            derive={name: expressions.derive[name] for name in derived},
            features=_features(chosen, columns, categorical),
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
        after=(time[0], split_threshold(after, columns[time[0]])) if after else None,
        declared_categorical=frozenset(categorical),
        selection=selection,
        warnings=selection.warnings,
    )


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


def _features(chosen: list[str], columns: Columns, categorical: list[str]) -> list[Feature]:
    features: dict[str, Feature] = {}

    def add(column: str, part: DatePart | None = None, categories: list[str] | None = None) -> None:
        name = re.sub(r"[\[\]<`\x00-\x1f\"\\]", "_", f"{column}_{part}" if part else column)
        while name in features or (name != column and name in chosen):
            name += "_"
        features[name] = Feature(name=name, column=column, part=part, categories=categories)

    for column in chosen:
        if column in categorical or columns[column].dtype == pl.String:
            add(column, categories=[])
        elif columns[column].dtype == pl.Datetime:
            for part in get_args(DatePart):
                add(column, part)
        else:
            add(column)
    return list(features.values())


def _require_number(columns: Columns, name: str, field: str, advice: str = "") -> None:
    if columns[name].dtype not in (pl.Float64, pl.Boolean):
        held = "text" if columns[name].dtype == pl.String else "dates"
        raise invalid_spec(f"data.{field}: column {name!r} holds {held}, not numbers{advice}")


def split_threshold(after: After, column: pl.Series) -> float:
    if column.dtype not in (pl.Float64, pl.Datetime):
        raise invalid_spec(f"data.split.after.column: {after.column!r} holds neither dates nor numbers")
    try:
        if column.dtype == pl.Float64:
            return float(after.value)
        return float(pl.Series([datetime.fromisoformat(after.value).replace(tzinfo=None)]).dt.epoch("us").item())
    except ValueError:
        expected = "a number" if column.dtype == pl.Float64 else "a date such as 2024-01-31"
        raise invalid_spec(f"data.split.after.value: {after.value!r} is not {expected}") from None
