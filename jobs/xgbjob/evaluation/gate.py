"""`accept`: whether a new model may replace the current one."""

import math

from xgbjob_api.metrics import LOSSES, METRICS, is_better
from xgbjob_api.result import Baseline
from xgbjob_api.spec import JobSpec


def judge(spec: JobSpec, metrics: dict[str, float], baseline: Baseline | str | None) -> tuple[bool, str | None]:
    """Whether the model is accepted, and why. `baseline` may be the reason why there is none."""
    if not (accept := spec.accept):
        return True, None
    metric = accept.metric or METRICS[spec.task][0]
    if (value := metrics.get(metric)) is None:
        return False, f"{metric} is not defined on these evaluation rows"

    findings: list[tuple[bool, str]] = []
    if accept.threshold is not None:
        passes = not is_better(metric, accept.threshold, value)
        findings.append((passes, f"{'meets' if passes else 'misses'} the threshold of {accept.threshold:g}"))
    if (percent := accept.max_regression_percent) is not None and isinstance(baseline, Baseline):
        current, ours = (
            baseline.metrics.get(metric, math.nan),
            (baseline.compared_with or metrics).get(metric, math.nan),
        )
        worst = current + abs(current) * percent / 100 * (1 if metric in LOSSES else -1)
        passes = ours == worst or is_better(metric, ours, worst)
        how = f"{'no more' if passes else 'more'} than {percent:g}% worse than the {current:.6g} of {baseline.run_id}"
        rows = (
            f"the rows that neither was trained on, where it is {ours:.6g}"
            if baseline.compared_with
            else "the same rows"
        )
        findings.append((passes, f"is {how} on {rows}"))
    elif isinstance(baseline, str):
        findings.append((True, f"was not compared with another model, since {baseline}"))
    return all(passes for passes, _ in findings), f"{metric} {value:.6g} {', and '.join(text for _, text in findings)}"
