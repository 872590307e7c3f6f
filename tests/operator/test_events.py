"""The Event that tells a run's warnings."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from typing import Any
from unittest.mock import AsyncMock, Mock

import pytest

from tests.operator.builders import Scenario, edited, job, summary
from xgbjob_api.protocol import TerminationMessage
from xgbjob_operator.controller.events import EventRecorder
from xgbjob_operator.controller.reconciler import Reconciler
from xgbjob_operator.lifecycle.facts import Exit

WARNINGS = ["The column 'id' was left out.", "One file was skipped."]


def warning_events(scenario: Scenario, message: TerminationMessage) -> list[dict[str, Any]]:
    """Those that are posted as the driver's end is reconciled, and reconciled again."""
    scenario.driver(exit=Exit(0, scenario.now, termination_message=message), ended=True)
    kube = AsyncMock()
    cache = SimpleNamespace(jobs={}, pods=lambda _: scenario.facts.pods, prune_gone=Mock())

    async def reconcile() -> None:
        events = EventRecorder(kube)
        reconciler = Reconciler(kube, cache, AsyncMock(**{"execute.return_value": None}), events, Mock())
        reconciler._live = AsyncMock(side_effect=lambda facts: facts)
        posting = asyncio.create_task(events.post())
        for _ in range(2):
            await reconciler._reconcile(scenario.job)
            scenario.step()
        await asyncio.sleep(0)
        posting.cancel()

    asyncio.run(reconcile())
    return [call.args[0] for call in kube.create.call_args_list if call.args[0]["reason"] == "TrainingWarnings"]


@pytest.mark.parametrize("refused", [False, True])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_trained_runs_warnings_are_one_event(refused: bool, is_edited: bool) -> None:
    scenario = Scenario().start()
    if is_edited:
        scenario = replace(scenario, job=edited(scenario.job, seed=1))
    result = summary(warnings=WARNINGS, accepted=not refused)
    (event,) = warning_events(scenario, TerminationMessage(result=result, refused=refused))
    assert (event["type"], event["message"].splitlines()) == ("Warning", ["Run fare-1:", *WARNINGS])


def test_there_is_none_for_a_clean_run_or_for_an_earlier_runs_warnings() -> None:
    warned = summary(warnings=WARNINGS)
    pinned = job(output={"uri": "pvc://models/fare", "pin": "fare-1"})
    assert not warning_events(Scenario().start(), TerminationMessage(result=summary()))
    assert not warning_events(Scenario().start(), TerminationMessage(result=warned, unchanged=True))
    assert not warning_events(Scenario(pinned).start(), TerminationMessage(result=warned))
