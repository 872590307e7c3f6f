"""`accept`: whether a new model may replace the current one. A gate that cannot judge refuses."""

from dataclasses import dataclass

from xgbjob.evaluation.tasks import metric_named
from xgbjob_api.metrics import METRICS
from xgbjob_api.result import Baseline
from xgbjob_api.spec import Accept, JobSpec

_Check = tuple[bool, str]
"""Whether the model passes, and how the verdict goes on."""


@dataclass(frozen=True)
class Incomparable:
    run_id: str
    why: str
    """Goes on from "the current model"."""


def judge(
    spec: JobSpec, metrics: dict[str, float], rows: int, baseline: Baseline | Incomparable | None
) -> tuple[bool, str | None]:
    """Whether the model is accepted, and why. `rows` are its evaluation rows. A first model has no `baseline`."""
    if not (accept := spec.accept):
        return True, None
    if rows < accept.min_rows:
        return False, (
            f"{rows:,} evaluation rows are too few to judge by, as accept.minRows is {accept.min_rows:,};"
            " evaluate on more rows, or lower it"
        )
    name = accept.metric or METRICS[spec.task][0]
    if (value := metrics.get(name)) is None:
        return False, f"{name} is not defined on these evaluation rows"

    checks: list[_Check] = []
    if accept.threshold is not None:
        passes = not metric_named(name).is_better(accept.threshold, value)
        checks.append((passes, f"{'meets' if passes else 'misses'} the threshold of {accept.threshold:g}"))
    if accept.max_regression_percent is not None:
        checks.append(_compared(accept, name, metrics, baseline))
    texts = [text for _, text in checks] or [f"is of {rows:,} evaluation rows, which meets accept.minRows"]
    return all(passes for passes, _ in checks), f"{name} {value:.6g} {', and '.join(texts)}"


def _compared(accept: Accept, name: str, metrics: dict[str, float], baseline: Baseline | Incomparable | None) -> _Check:
    if baseline is None:
        return True, "was not compared with another model, since there is no current model"
    if isinstance(baseline, Incomparable):
        return _cannot_judge(baseline.run_id, baseline.why)
    if baseline.rows is not None and baseline.rows < accept.min_rows:
        why = f"was trained on all but {baseline.rows:,} of these evaluation rows, and accept.minRows is"
        return _cannot_judge(baseline.run_id, f"{why} {accept.min_rows:,}")
    current, ours = baseline.metrics.get(name), (baseline.compared_with or metrics).get(name)
    if current is None or ours is None:
        return _cannot_judge(baseline.run_id, f"has no {name} on the rows that neither was trained on")
    metric, percent = metric_named(name), accept.max_regression_percent or 0
    passes = metric.loss(ours) <= metric.loss(current) + abs(current) * percent / 100
    how = f"{'no more' if passes else 'more'} than {percent:g}% worse than the {current:.6g} of {baseline.run_id}"
    if baseline.compared_with:
        return passes, f"is {how} on the rows that neither was trained on, where it is {ours:.6g}"
    return passes, f"is {how} on the same rows"


def _cannot_judge(run_id: str, why: str) -> _Check:
    return False, (
        f"cannot be compared with the current model, {run_id}, which {why}; to replace that model all the same,"
        " remove accept.maxRegressionPercent for one run, or choose a new output.uri"
    )
