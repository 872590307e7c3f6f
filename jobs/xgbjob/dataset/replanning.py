"""Has all workers read again, by a mended plan, when the rows show what the samples did not."""

from dataclasses import replace

from xgbjob.features.constraints import with_direction
from xgbjob.features.revision import revised
from xgbjob.plan import Plan
from xgbjob.sources.evidence import Evidence


class Replanned(Exception):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan


def check_plan(plan: Plan, evidence: Evidence) -> None:
    """`evidence` is that of all workers, so all raise or none does."""
    if feature_plan := revised(plan.feature_plan, evidence, with_direction(plan.spec)):
        spellings = feature_plan.signature.spellings
        train, evaluation = ([replace(r, spellings=spellings) for r in side] for side in (plan.train, plan.evaluation))
        raise Replanned(replace(plan, feature_plan=feature_plan, train=train, evaluation=evaluation))
