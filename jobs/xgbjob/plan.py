"""Everything that the driver settles before it asks for an executor."""

import re
from dataclasses import dataclass, replace

from xgbjob.baseline import BaselinePlan, plan_baseline
from xgbjob.evaluation.gate import Incomparable
from xgbjob.features.constraints import with_named_constraints
from xgbjob.features.feature_plan import FeaturePlan, plan_features, recipe_naming
from xgbjob.model.lineage import CurrentModel
from xgbjob.sources.formats import open_catalog
from xgbjob.sources.inputs import Inputs
from xgbjob.sources.reader import Reader
from xgbjob.sources.text.parsing import ParseOptions
from xgbjob_api.data import Data
from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Plan:
    """All that a worker is told."""

    spec: JobSpec
    """With its defaults filled in."""
    feature_plan: FeaturePlan
    train: list[Reader]
    evaluation: list[Reader]
    baseline: BaselinePlan | Incomparable | None
    """The model to compare with, which each reader's `baseline` feeds."""
    warnings: tuple[str, ...]


def make_plan(spec: JobSpec, inputs: Inputs, current: CurrentModel | None = None) -> Plan:
    """`current` is the latest model, for a spec whose gate compares with it."""
    naming = recipe_naming(spec.recipe)
    catalog = open_catalog([*inputs.train, *inputs.evaluation], naming, spec.data.csv, _mentioned(spec.data))
    feature_plan = plan_features(spec, catalog)
    spec = with_named_constraints(spec, feature_plan.signature.features, feature_plan.selection, catalog)
    readers = catalog.readers(feature_plan.signature.columns)
    feature_plan = _with_parse_options(feature_plan, readers[0].parse_options)
    if record_id := feature_plan.record_id:
        positions = {source.schema: catalog.position(source, record_id) for source in catalog.one_per_schema}
        readers = [replace(reader, record_id=positions[reader.source.schema]) for reader in readers]
    baseline: BaselinePlan | Incomparable | None = None
    if current:
        planned = plan_baseline(current, feature_plan.signature, inputs, catalog)
        if isinstance(planned, str):
            baseline = Incomparable(current.result.run_id, planned)
        else:
            baseline, theirs = planned
            readers = [replace(reader, baseline=other) for reader, other in zip(readers, theirs, strict=True)]
    train, evaluation = readers[: len(inputs.train)], readers[len(inputs.train) :]
    return Plan(spec, feature_plan, train, evaluation, baseline, (*inputs.warnings, *feature_plan.warnings))


def _with_parse_options(feature_plan: FeaturePlan, parse_options: ParseOptions) -> FeaturePlan:
    formats = {"decimal_comma": parse_options.decimal_comma, "month_first": parse_options.month_first}
    return replace(feature_plan, signature=feature_plan.signature.model_copy(update=formats))


def compares_models(spec: JobSpec) -> bool:
    return spec.accept is not None and spec.accept.max_regression_percent is not None


def _mentioned(data: Data) -> list[str]:
    """The names by which a header line is known."""
    words = re.findall(r"""'[^']*'|"([^"]+)"|([^\W\d]\w*)""", " ".join([*data.derive.values(), data.filter or ""]))
    named = [data.label, data.weight, data.group, *(data.features or []), *data.exclude, *data.categorical]
    return [name for name in (*named, *(quoted or bare for quoted, bare in words)) if name]
