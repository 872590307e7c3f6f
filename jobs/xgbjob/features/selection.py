"""Which columns become features."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from xgbjob.features.expressions import Expressions, empty_columns
from xgbjob.features.identifiers import find_identifiers
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.columns import as_text
from xgbjob_api.faults import invalid_data, invalid_spec, listing
from xgbjob_api.recipes import Layout, recipe_named
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Roles:
    """The columns that the spec gives a part."""

    label: str
    weight: Sequence[str]
    group: Sequence[str]
    categorical: Sequence[str]
    deciding: Sequence[str]
    """Those that the split goes by."""


@dataclass(frozen=True)
class Selection:
    offered: list[str]
    """The columns that a reader of the spec takes for the features, in order."""
    identifiers: dict[str, str]
    """Those of them that are left out, each with what it is."""
    warnings: tuple[str, ...] = ()

    @property
    def chosen(self) -> list[str]:
        return [name for name in self.offered if name not in self.identifiers]


def choose_features(
    spec: JobSpec, layout: Layout | None, catalog: Catalog, expressions: Expressions, roles: Roles
) -> Selection:
    data, recipe, label = spec.data, recipe_named(spec.recipe), roles.label
    _refuse_derived_twice(catalog, data.derive)
    defaults = recipe.data.get("exclude", [])
    excluded = {expressions.find(n) if n in defaults else expressions.resolve(n, "data.exclude") for n in data.exclude}
    leaks = {expressions.find(name) for name in recipe.leaks}
    sources, behind_label = expressions.dependencies([label])[0], _made_from(expressions, [label])

    if data.features:
        # A recipe's own `exclude` only shapes the default features.
        excluded = set() if data.exclude == defaults else excluded
        named = dict.fromkeys(expressions.resolve(name, "data.features") for name in data.features)
        offered, leaking = [name for name in named if name not in excluded], []
    else:
        candidates = expressions.names
        if layout:
            candidates = [expressions.resolve(name, "the recipe") for name in (*layout.features, *sorted(data.derive))]
        kept_out = {
            **{name: "in data.exclude" for name in excluded if name},
            **dict.fromkeys(roles.weight, "the weight"),
            **dict.fromkeys(roles.group, "the group"),
            **dict.fromkeys(behind_label, "a source of the label"),
            label: "the label",
        }
        inputs = {name: _made_from(expressions, [name]) for name in candidates if name not in kept_out}
        leaking = [name for name, its in inputs.items() if (sources and its >= {*sources}) or its & leaks]
        offered = [name for name in inputs if name not in leaking]
        _refuse_namesakes(catalog, offered, kept_out)

    filtered = expressions.inputs(data.filter, "data.filter").values() if data.filter else ()
    serving = _made_from(expressions, [label, *roles.weight, *roles.group, *roles.deciding, *filtered])
    _try_expressions(catalog, expressions, sorted(data.derive.keys() - serving - _made_from(expressions, offered)))

    is_recipes_label = expressions.find(recipe.data.get("label", "")) in behind_label
    for name in offered:
        if leaked := _made_from(expressions, [name]) & (
            {label} | (leaks - behind_label if is_recipes_label else set())
        ):
            how = "is" if name in leaked else "is made from"
            what = "the label" if label in leaked else f"{min(leaked)!r}, which leaks the label"
            raise invalid_spec(f"data.features: {name!r} {how} {what}; remove it")
    _refuse_copies(catalog, expressions.dependencies(offered)[0], sources, are_named=bool(data.features))

    identifiers: dict[str, str] = {}
    if not data.features and not layout:
        plain = [name for name in offered if name not in expressions.derive]
        found = find_identifiers(catalog, plain, next(iter(sources), None))
        kinds = catalog.kinds(list(found))
        identifiers = {
            n: what
            for n, what in found.items()
            if n not in roles.categorical and kinds[n] not in ("datetime", "yyyymmdd")
        }
    if len(identifiers) == len(offered):
        why = f"{_described(identifiers)}, and a feature only if data.features names it" if identifiers else None
        raise invalid_spec(f"no column is left to be a feature; {why or 'check data.features and data.exclude'}")
    unused = [name for name in leaking if name in data.derive and name not in serving]
    return Selection(offered, identifiers, _warnings(identifiers, unused))


def _made_from(expressions: Expressions, names: Iterable[str]) -> set[str]:
    read, derived = expressions.dependencies(names)
    return {*read, *derived}


def _try_expressions(catalog: Catalog, expressions: Expressions, unused: Sequence[str]) -> None:
    """A fault in a derived column is one whether or not the column is used."""
    read, derived = expressions.dependencies(unused)
    kinds = catalog.kinds(read)
    expressions.typed_as(kinds, catalog.spellings(kinds)).with_derived(empty_columns(kinds), derived, 0)


def _refuse_derived_twice(catalog: Catalog, derived: Iterable[str]) -> None:
    by_key: dict[str, str] = {}
    for name in sorted(derived):
        if (other := by_key.setdefault(catalog.aliases.key(name), name)) != name:
            raise invalid_spec(f"data.derive: {other!r} and {name!r} are ambiguous, as their names match; rename one")


def _refuse_namesakes(catalog: Catalog, offered: Sequence[str], kept_out: Mapping[str, str]) -> None:
    by_key = {catalog.aliases.key(name): name for name in sorted(kept_out)}
    for name in offered:
        if other := by_key.get(catalog.aliases.key(name)):
            raise invalid_data(
                f"the columns {other!r} and {name!r} are ambiguous: their names match, and {other!r} is"
                f" {kept_out[other]}; list {name!r} in data.exclude, or name the features in data.features"
            )


def _refuse_copies(catalog: Catalog, read: Sequence[str], sources: Sequence[str], *, are_named: bool) -> None:
    """A join or an export leaves the label a second time, as `price.1`, `price_right` or `Price`."""
    if len(sources) != 1:
        return
    (label,), key = sources, catalog.aliases.key
    words = r"[\W_]*".join(re.findall(r"[^\W_]+", key(label)))
    within = re.compile(rf"(?<![^\W\d_]){words}(?![^\W\d_])")
    alike = [name for name in read if key(name) == key(label) or (not are_named and within.search(key(name)))]
    if not (alike := [name for name in alike if name != label]):
        return
    pairs = defaultdict(list)
    for sample in catalog.sample([label, *alike]):
        for name in (name for name in alike if {name, label} <= sample.keys()):
            pairs[name].append(pl.DataFrame({"label": as_text(sample[label]), "other": as_text(sample[name])}))
    for name, frames in pairs.items():
        both = pl.concat(frames).drop_nulls()
        if both["label"].n_unique() > 1 and both["label"].equals(both["other"]):
            raise invalid_data(
                f"the columns {label!r} and {name!r} are ambiguous: they have like names and the same values, so"
                f" {name!r} leaks the label; list it in data.exclude"
            )


def _described(identifiers: Mapping[str, str]) -> str:
    by_kind = defaultdict(list)
    for name, what in identifiers.items():
        by_kind[what].append(name)
    return " and ".join(
        f"{listing(names, 5)} {'is' if len(names) == 1 else 'are each'} {what}" for what, names in by_kind.items()
    )


def _warnings(identifiers: Mapping[str, str], leaking: Sequence[str]) -> tuple[str, ...]:
    warnings = []
    if identifiers:
        warnings.append(
            f"Left out of the features: {_described(identifiers)}. Name a column in data.features to use it, or in"
            " data.exclude to leave it out without this warning."
        )
    if leaking:
        warnings.append(
            f"Left out of the features: {listing(leaking, 5)} in data.derive would leak the label, being made from it"
            " or from what gives it."
        )
    return tuple(warnings)
