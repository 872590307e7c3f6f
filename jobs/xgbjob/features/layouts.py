"""Which of several layouts a set of files has."""

from collections.abc import Sequence

from xgbjob.sources.catalog import Catalog
from xgbjob.sources.source import Source
from xgbjob_api.faults import invalid_data, suggest
from xgbjob_api.result import LayoutColumns


def common_layout(layouts: Sequence[LayoutColumns], catalog: Catalog) -> str | None:
    if not layouts:
        return None
    (first, layout), *others = ((source, _layout_of(source, layouts, catalog)) for source in catalog.one_per_schema)
    for source, other in others:
        if other != layout:
            raise invalid_data(
                f"{first} has the {layout} layout and {source} the {other} layout;"
                " their features differ, so use files of one layout"
            )
    return layout


def _layout_of(source: Source, layouts: Sequence[LayoutColumns], catalog: Catalog) -> str:
    names = source.schema.names
    keys = set(map(catalog.aliases.key, names))

    def lacking(columns: Sequence[str]) -> list[str]:
        return [column for column in columns if catalog.aliases.key(column) not in keys]

    for layout in layouts:
        if not lacking(layout.required):
            return layout.name
    nearest = min(layouts, key=lambda layout: (len(lacking(layout.required)), len(lacking(layout.features))))
    column = lacking(nearest.required)[0]
    raise invalid_data(f"{source} has no column {column!r}, which the recipe needs; {suggest(column, names)}")
