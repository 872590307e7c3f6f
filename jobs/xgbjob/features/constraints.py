"""Restates monotone and interaction constraints by the names of the model's features.

Users count columns, and XGBoost counts features: a date is five of them, a list many, and an identifier none.
"""

import ast
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from xgbjob.features.selection import Selection
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.flat import list_elements
from xgbjob_api.faults import invalid_spec, listing, suggest
from xgbjob_api.params import TYPES
from xgbjob_api.result import Feature
from xgbjob_api.spec import JobSpec

_MONOTONE, _INTERACTION = "monotone_constraints", "interaction_constraints"


def with_named_constraints(
    spec: JobSpec, features: Sequence[Feature], selection: Selection, catalog: Catalog
) -> JobSpec:
    grid = spec.tuning.grid or {}
    if not {_MONOTONE, _INTERACTION} & {*spec.params, *grid}:
        return spec
    resolver = _Resolver(features, selection, catalog, spec.data.features)
    params = {name: resolver.named(name, value) for name, value in spec.params.items()}
    grid = {name: [resolver.named(name, value) for value in values] for name, values in grid.items()}
    return spec.model_copy(update={"params": params, "tuning": spec.tuning.model_copy(update={"grid": grid or None})})


def with_direction(spec: JobSpec) -> set[str]:
    """The features that have a monotone constraint, once `with_named_constraints` has named them."""
    given = [spec.params.get(_MONOTONE, {}), *(spec.tuning.grid or {}).get(_MONOTONE, [])]
    return {name for signs in given for name in signs}


def _parsed(parameter: str, text: str) -> Any:
    """XGBoost's own notation, such as (0,1,0) or [[0, 1], [2, 3]]."""
    try:
        value = ast.literal_eval(text.strip() or "()")
        if not isinstance(value, str):
            return TypeAdapter(TYPES[parameter]).validate_python([value] if isinstance(value, int) else value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        pass
    example = "{price: -1} or [0, -1, 0]" if parameter == _MONOTONE else "[[price, area], [age]] or [[0, 1], [2]]"
    raise invalid_spec(f"{parameter}: cannot read {text[:60]!r}; write it as {example}")


class _Resolver:
    def __init__(
        self, features: Sequence[Feature], selection: Selection, catalog: Catalog, listed: Sequence[str] | None
    ) -> None:
        """`listed` is data.features, in which a list may be named whole or by its positions."""
        self._features, self._identifiers, self._key = features, selection.identifiers, catalog.aliases.key
        self._flat: dict[str, list[Feature]] = {name: [] for name in selection.offered}
        """The features of each column, with a column for each position of a list."""
        for feature in features:
            self._flat[feature.column].append(feature)
        list_of = {
            element: name
            for name, elements in list_elements(catalog.one_per_schema).items()
            if not listed or self._key(name) in map(self._key, listed)
            for element in elements
        }
        self._columns: dict[str, list[Feature]] = {}
        """Likewise, with a list as one column."""
        for name, own in self._flat.items():
            self._columns.setdefault(list_of.get(name, name), []).extend(own)
        self._by_name = {feature.name: [feature] for feature in features} | self._flat | self._columns

    def named(self, parameter: str, value: Any) -> Any:
        if parameter not in (_MONOTONE, _INTERACTION):
            return value
        value = _parsed(parameter, value) if isinstance(value, str) else value
        return self._monotone(value) if parameter == _MONOTONE else self._interaction(value)

    def _find(self, name: str, parameter: str) -> str:
        """The column or feature that a name means."""
        found = [name] if name in self._by_name else [n for n in self._by_name if self._key(n) == self._key(name)]
        if not found:
            raise invalid_spec(f"{parameter} names {name!r}, which is not a feature; {suggest(name, self._by_name)}")
        if len(found) > 1:
            raise invalid_spec(f"{parameter}: {name!r} is ambiguous; spell it as one of {listing(found)}")
        return found[0]

    def _monotone(self, value: list[int] | dict[str, int]) -> dict[str, int]:
        if isinstance(value, list):
            value = self._signs_by_name(value) if value else {}
        signs: dict[str, int] = {}
        for spelling, sign in value.items():
            name = self._find(spelling, _MONOTONE)
            if not sign:
                continue
            self._require_order(name)
            for feature in self._by_name[name]:
                if signs.setdefault(feature.name, sign) != sign:
                    raise invalid_spec(f"{_MONOTONE} gives {feature.name!r} two directions; remove one")
        return signs

    def _signs_by_name(self, signs: list[int]) -> dict[str, int]:
        """The list's length says what it counts."""
        readings = [
            *(
                [name for name in names if name not in skipped]
                for names in (self._columns, self._flat)
                for skipped in ((), self._identifiers)
            ),
            [feature.name for feature in self._features],
        ]
        fitting = [
            {name: sign for name, sign in zip(names, signs, strict=True) if sign}
            for names in readings
            if len(names) == len(signs)
        ]
        if not fitting:
            raise invalid_spec(
                f"{_MONOTONE} has {len(signs)} entries for the {len(self._columns)} columns {listing(self._columns)};"
                " give one for each, or give them by name, as in {price: -1}"
            )
        if other := [each for each in fitting if each != fitting[0]]:
            raise invalid_spec(
                f"{_MONOTONE} is ambiguous: its positions can mean {listing(fitting[0], 5)} or"
                f" {listing(other[0], 5)}; give them by name, as in {{price: -1}}"
            )
        return fitting[0]

    def _require_order(self, name: str) -> None:
        features = self._by_name[name]
        if not features:
            why = f"is {self._identifiers.get(name, 'a key')} and so no feature; name it in data.features to use it"
        elif len(features) > len({feature.column for feature in features}):
            why = f"becomes {listing(feature.name for feature in features)}; constrain some of those by name"
        elif any(feature.categories is not None for feature in features):
            why = "holds categories, which have no order; derive a number from it"
        else:
            return
        raise invalid_spec(f"{_MONOTONE} gives a direction to {name!r}, which {why}")

    def _interaction(self, groups: list[list[int | str]]) -> list[list[str]]:
        # Where one vector holds all the features, its positions are the only ones there are.
        columns = list(self._columns if len(self._columns) > 1 else self._flat)

        def features_of(member: int | str) -> list[Feature]:
            if isinstance(member, str):
                return self._by_name[self._find(member, _INTERACTION)]
            if not 0 <= member < len(columns):
                raise invalid_spec(
                    f"{_INTERACTION} has the position {member}, but positions count the {len(columns)} columns"
                    f" {listing(columns)} from 0; give them by name, as in [[price, area]]"
                )
            return self._by_name[columns[member]]

        resolved = [[feature for member in group for feature in features_of(member)] for group in groups]
        listed = {feature.column for group in resolved for feature in group}
        # A column that no group lists interacts only with itself, and a date's parts are one column.
        resolved += [parts for name, parts in self._flat.items() if groups and len(parts) > 1 and name not in listed]
        named = [list(dict.fromkeys(feature.name for feature in group)) for group in resolved if group]
        # With no group at all, XGBoost would let every feature interact.
        return named or ([[self._features[0].name]] if any(groups) else [])
