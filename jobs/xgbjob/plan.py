"""Everything that the driver settles before it asks for an executor."""

import re
from dataclasses import dataclass, replace

from xgbjob.features.constraints import with_named_constraints
from xgbjob.features.feature_plan import FeaturePlan, plan_features, recipe_naming
from xgbjob.model.scorer import Scorer, expressions_of
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.formats import open_catalog
from xgbjob.sources.inputs import Inputs
from xgbjob.sources.reader import Reader
from xgbjob.sources.text.parsing import ParseOptions
from xgbjob_api.data import Data
from xgbjob_api.faults import Fault
from xgbjob_api.result import Signature
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Plan:
    """All that a worker is told."""

    spec: JobSpec
    """With its defaults filled in."""
    feature_plan: FeaturePlan
    train: list[Reader]
    evaluation: list[Reader]
    current: tuple[Signature, bytes] | None = None
    """The model to compare with, which each reader's `baseline` feeds."""
    why_no_current: str | None = None
    warnings: tuple[str, ...] = ()


def make_plan(spec: JobSpec, inputs: Inputs, current: tuple[Signature, bytes] | None = None) -> Plan:
    """`current` is the latest model, for a spec whose gate compares with it."""
    naming = recipe_naming(spec.recipe)
    catalog = open_catalog([*inputs.train, *inputs.evaluation], naming, spec.data.csv, _mentioned(spec.data))
    feature_plan = plan_features(spec, catalog)
    spec = with_named_constraints(spec, feature_plan.signature.features, feature_plan.selection, catalog.aliases)
    readers, why_not = catalog.readers(feature_plan.signature.columns), None
    feature_plan = _with_parse_options(feature_plan, readers[0].parse_options)
    if compares_models(spec):
        baselines = _baseline_readers(current, feature_plan, catalog)
        if isinstance(baselines, str):
            current, why_not = None, baselines
        else:
            readers = [replace(reader, baseline=baseline) for reader, baseline in zip(readers, baselines, strict=True)]
    train, evaluation = readers[: len(inputs.train)], readers[len(inputs.train) :]
    return Plan(spec, feature_plan, train, evaluation, current, why_not, (*inputs.warnings, *feature_plan.warnings))


def _with_parse_options(feature_plan: FeaturePlan, parse_options: ParseOptions) -> FeaturePlan:
    formats = {"decimal_comma": parse_options.decimal_comma, "month_first": parse_options.month_first}
    return replace(feature_plan, signature=feature_plan.signature.model_copy(update=formats))


def compares_models(spec: JobSpec) -> bool:
    return spec.accept is not None and spec.accept.max_regression_percent is not None


def current_scorer(current: tuple[Signature, bytes], new: Signature) -> Scorer:
    """If the split has changed, some evaluation rows were the current model's training rows."""
    return Scorer(*current, with_split=new.hash_split not in (None, current[0].hash_split))


def _target(signature: Signature) -> object:
    read, derived = expressions_of(signature).dependencies([signature.label])
    return signature.task, {name.casefold() for name in read}, [signature.derive[name] for name in derived]


def _baseline_readers(
    current: tuple[Signature, bytes] | None, feature_plan: FeaturePlan, catalog: Catalog
) -> list[Reader] | str:
    """The files as the current model reads them, or why it cannot be compared."""
    if not current:
        return "there is no current model"
    old, new = current[0], feature_plan.signature
    if _target(old) != _target(new):
        return "the current model has another label or task"
    try:
        return current_scorer(current, new).readers(catalog)
    except Fault as fault:
        return f"the current model cannot score these files ({fault.message[:300]})"


def _mentioned(data: Data) -> list[str]:
    """The names by which a header line is known."""
    words = re.findall(r"""'[^']*'|"([^"]+)"|([^\W\d]\w*)""", " ".join([*data.derive.values(), data.filter or ""]))
    named = [data.label, data.weight, data.group, *(data.features or []), *data.exclude, *data.categorical]
    return [name for name in (*named, *(quoted or bare for quoted, bare in words)) if name]
