"""`accept`: whether a new model may replace the current one."""

import math

from xgbjob.evaluation.tasks import metric_named
from xgbjob_api.metrics import METRICS
from xgbjob_api.result import Baseline
from xgbjob_api.spec import JobSpec


def judge(spec: JobSpec, metrics: dict[str, float], baseline: Baseline | str | None) -> tuple[bool, str | None]:
    """Whether the model is accepted, and why. `baseline` may be the reason why there is none."""
    if not (accept := spec.accept):
        return True, None
    name = accept.metric or METRICS[spec.task][0]
    metric = metric_named(name)
    if (value := metrics.get(name)) is None:
        return False, f"{name} is not defined on these evaluation rows"

    checks: list[tuple[bool, str]] = []
    if accept.threshold is not None:
        passes = not metric.is_better(accept.threshold, value)
        checks.append((passes, f"{'meets' if passes else 'misses'} the threshold of {accept.threshold:g}"))
    if (percent := accept.max_regression_percent) is not None and isinstance(baseline, Baseline):
        current, ours = (
            baseline.metrics.get(name, math.nan),
            (baseline.compared_with or metrics).get(name, math.nan),
        )
        passes = metric.loss(ours) <= metric.loss(current) + abs(current) * percent / 100
        how = f"{'no more' if passes else 'more'} than {percent:g}% worse than the {current:.6g} of {baseline.run_id}"
        rows = (
            f"the rows that neither was trained on, where it is {ours:.6g}"
            if baseline.compared_with
            else "the same rows"
        )
        checks.append((passes, f"is {how} on {rows}"))
    elif isinstance(baseline, str):
        checks.append((True, f"was not compared with another model, since {baseline}"))
    return all(passes for passes, _ in checks), f"{name} {value:.6g} {', and '.join(text for _, text in checks)}"
