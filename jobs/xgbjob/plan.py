"""Everything that the driver settles before it asks for an executor."""

import re
from dataclasses import dataclass, replace

from xgbjob.features.blueprint import Blueprint, draw_up
from xgbjob.features.scorer import Scorer, formulas_of
from xgbjob.reading.formats import open_catalog
from xgbjob.reading.sources import Catalog, Source
from xgbjob.reading.values import Habits
from xgbjob.storage.errors import shown
from xgbjob.storage.files import InputFile
from xgbjob.storage.listing import by_name, list_files
from xgbjob_api.data import Data
from xgbjob_api.faults import Fault, invalid_data
from xgbjob_api.result import Signature
from xgbjob_api.runs import digest
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Inputs:
    train: list[InputFile]
    evaluation: list[InputFile]

    @property
    def fingerprint(self) -> str:
        sides = (self.train, self.evaluation)
        return digest([[(shown(file.location), file.size, file.version) for file in side] for side in sides])


@dataclass(frozen=True)
class Plan:
    """All that a worker is told."""

    spec: JobSpec
    """With its defaults filled in."""
    blueprint: Blueprint
    train: list[Source]
    evaluation: list[Source]
    current: tuple[Signature, bytes] | None = None
    """The model to compare with, which each source's twin feeds."""
    why_no_current: str | None = None


def find_inputs(data: Data) -> Inputs:
    train = by_name(list_files(data.train, "data.train"))
    if window := data.window:
        if len(train) <= window.evaluation:
            raise invalid_data(f"data.window needs more than {window.evaluation} files; data.train has {len(train)}")
        return Inputs(train[: -window.evaluation][-window.train :], train[-window.evaluation :])
    evaluation = by_name(list_files(data.evaluation or [], "data.evaluation"))
    trained_on = {file.identity for file in train}
    for file in evaluation:
        if file.identity in trained_on:
            raise invalid_data(f"{file} is in both data.train and data.evaluation; remove it from one")
    return Inputs(train, evaluation)


def make_plan(spec: JobSpec, inputs: Inputs, current: tuple[Signature, bytes] | None = None) -> Plan:
    """`current` is the latest model, for a spec whose gate compares with it."""
    catalog = open_catalog([*inputs.train, *inputs.evaluation], spec.recipe, spec.data.csv, _mentioned(spec.data))
    blueprint = draw_up(spec, catalog)
    sources, why_not = catalog.sources(blueprint.signature.columns), None
    blueprint = _with_habits(blueprint, sources[0].habits)
    if compares_models(spec):
        twins = _twins(current, blueprint, catalog)
        if isinstance(twins, str):
            current, why_not = None, twins
        else:
            sources = [replace(source, twin=twin) for source, twin in zip(sources, twins, strict=True)]
    return Plan(spec, blueprint, sources[: len(inputs.train)], sources[len(inputs.train) :], current, why_not)


def _with_habits(blueprint: Blueprint, habits: Habits) -> Blueprint:
    habit = {"decimal_comma": habits.decimal_comma, "month_first": habits.month_first}
    return replace(blueprint, signature=blueprint.signature.model_copy(update=habit))


def compares_models(spec: JobSpec) -> bool:
    return spec.accept is not None and spec.accept.max_regression_percent is not None


def current_scorer(current: tuple[Signature, bytes], new: Signature) -> Scorer:
    """If the rows are now drawn another way, some evaluation rows were the current model's training rows."""
    return Scorer(*current, with_draw=new.draw not in (None, current[0].draw))


def _target(signature: Signature) -> object:
    read, derived = formulas_of(signature).needs([signature.label])
    return signature.task, {name.casefold() for name in read}, [signature.derive[name] for name in derived]


def _twins(current: tuple[Signature, bytes] | None, blueprint: Blueprint, catalog: Catalog) -> list[Source] | str:
    """The files as the current model reads them, or why it cannot be compared."""
    if not current:
        return "there is no current model"
    old, new = current[0], blueprint.signature
    if _target(old) != _target(new):
        return "the current model has another label or task"
    try:
        scorer = current_scorer(current, new)
        scorer.check_layout(catalog)
        return catalog.sources(scorer.kinds, old)
    except Fault as fault:
        return f"the current model cannot score these files ({fault.message[:300]})"


def _mentioned(data: Data) -> list[str]:
    """The names by which a header line is known."""
    words = re.findall(r"""'[^']*'|"([^"]+)"|([^\W\d]\w*)""", " ".join([*data.derive.values(), data.filter or ""]))
    named = [data.label, data.weight, data.group, *(data.features or []), *data.exclude, *data.categorical]
    return [name for name in (*named, *(quoted or bare for quoted, bare in words)) if name]
