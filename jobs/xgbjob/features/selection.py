"""Which columns become features."""

from xgbjob.features.expressions import Expressions
from xgbjob_api.faults import invalid_spec
from xgbjob_api.recipes import Layout, recipe_named
from xgbjob_api.spec import JobSpec


def choose_features(
    spec: JobSpec, layout: Layout | None, expressions: Expressions, label: str, other_roles: list[str]
) -> list[str]:
    data, recipe = spec.data, recipe_named(spec.recipe)
    defaults = recipe.data.get("exclude", [])
    excluded = {expressions.find(n) if n in defaults else expressions.resolve(n, "data.exclude") for n in data.exclude}
    leaks = {expressions.find(name) for name in recipe.leaks}

    def made_from(name: str) -> set[str]:
        read, derived = expressions.dependencies([name])
        return {*read, *derived}

    if data.features:
        # A recipe's own `exclude` only shapes the default features.
        excluded = set() if data.exclude == defaults else excluded
        chosen = list(dict.fromkeys(expressions.resolve(name, "data.features") for name in data.features))
    else:
        sources, behind_label = set(expressions.dependencies([label])[0]), made_from(label)
        candidates = expressions.names
        if layout:
            candidates = [expressions.resolve(name, "the recipe") for name in (*layout.features, *sorted(data.derive))]
        chosen = [
            name
            for name in dict.fromkeys(candidates)
            if name not in behind_label and name not in other_roles
            if not (sources and sources <= made_from(name)) and not leaks & made_from(name)
        ]
    chosen = [name for name in chosen if name not in excluded]

    is_recipes_label = expressions.find(recipe.data.get("label", "")) in made_from(label)
    for name in chosen:
        if leaked := made_from(name) & ({label} | (leaks - made_from(label) if is_recipes_label else set())):
            how = "is" if name in leaked else "is made from"
            what = "the label" if label in leaked else f"{min(leaked)!r}, which leaks the label"
            raise invalid_spec(f"data.features: {name!r} {how} {what}; remove it")
    if not chosen:
        raise invalid_spec("no column is left to be a feature; check data.features and data.exclude")
    return chosen
