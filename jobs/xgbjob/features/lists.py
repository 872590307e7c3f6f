"""Lets a manifest name a column of lists as a whole."""

from collections.abc import Mapping

from xgbjob.sources.catalog import Catalog
from xgbjob.sources.flat import list_elements
from xgbjob_api.data import ColumnKind
from xgbjob_api.faults import invalid_data
from xgbjob_api.spec import JobSpec


def with_lists_spelt_out(spec: JobSpec, catalog: Catalog) -> JobSpec:
    key = catalog.aliases.key
    elements = {key(name): names for name, names in list_elements(catalog.one_per_schema).items()}
    for name in spec.data.derive:
        elements.pop(key(name), None)
    spelt = {
        field: [each for name in names for each in elements.get(key(name), [name])]
        for field in ("features", "exclude", "categorical")
        if (names := getattr(spec.data, field))
    }
    return spec.model_copy(update={"data": spec.data.model_copy(update=spelt)})


def list_lengths(catalog: Catalog, read: Mapping[str, ColumnKind]) -> dict[str, int]:
    """Of the columns of lists from which any of these are read."""
    elements = list_elements(catalog.one_per_schema)
    return {name: len(names) for name, names in elements.items() if not read.keys().isdisjoint(names)}


def check_list_lengths(catalog: Catalog, trained: Mapping[str, int]) -> None:
    found = {catalog.aliases.key(name): len(names) for name, names in list_elements(catalog.one_per_schema).items()}
    for name, length in trained.items():
        if (now := found.get(catalog.aliases.key(name), length)) != length:
            raise invalid_data(f"column {name!r} has lists of {now:,} values, and the model was trained on {length:,}")
