"""Which of a recipe's layouts a set of files has."""

from xgbjob.sources.catalog import Catalog
from xgbjob.sources.table import Table
from xgbjob_api.faults import invalid_data, suggest
from xgbjob_api.recipes import Layout, Recipe


def common_layout(recipe: Recipe, catalog: Catalog) -> Layout | None:
    if not recipe.layouts:
        return None
    (first, layout), *others = ((table, _layout_of(table, recipe, catalog)) for table in catalog.one_per_schema)
    for table, other in others:
        if other is not layout:
            raise invalid_data(
                f"{first.file} has the {layout.name} layout and {table.file} the {other.name} layout;"
                " their features differ, so use files of one layout"
            )
    return layout


def _layout_of(table: Table, recipe: Recipe, catalog: Catalog) -> Layout:
    names = catalog.names_in(table)
    keys = set(map(catalog.aliases.key, names))

    def lacking(columns: tuple[str, ...]) -> list[str]:
        return [column for column in columns if catalog.aliases.key(column) not in keys]

    for layout in recipe.layouts:
        if not lacking(layout.required_columns):
            return layout
    nearest = min(
        recipe.layouts, key=lambda layout: (len(lacking(layout.required_columns)), len(lacking(layout.features)))
    )
    column = lacking(nearest.required_columns)[0]
    raise invalid_data(f"{table.file} has no column {column!r}, which the recipe needs; {suggest(column, names)}")
