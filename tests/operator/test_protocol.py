"""What a driver tells the operator."""

import base64
import json
import random
import zlib

import pytest

from tests.operator.builders import summary
from xgbjob.pod.failure import without_secrets
from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TERMINATION_MESSAGE_BYTES, Latest, TerminationMessage, decode_progress

GOOD = TerminationMessage(result=summary()).encode()


def noise(length: int) -> str:
    rng = random.Random(length)
    return "".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(length))


def test_an_ordinary_termination_message_is_plain_json() -> None:
    assert json.loads(GOOD)["result"]["metrics"] == {"rmse": 2.5}
    assert TerminationMessage.decode(GOOD) == TerminationMessage(result=summary())


def test_a_result_survives_the_longest_uri_and_huge_parameters() -> None:
    params = {"max_depth": 8, "interaction_constraints": [[n, n * n] for n in range(5000)], "same": [0] * 50_000}
    folder = f"s3://b/{noise(505)}/runs/fare-1/attempt-1"
    uris = {"modelUri": f"{folder}/model.ubj", "sparkModelUri": f"{folder}/spark", "reportUri": f"{folder}/report.html"}
    result = summary(params=params, **uris)
    text = TerminationMessage(result=result).encode()
    assert len(text.encode()) <= 4096
    assert TerminationMessage.decode(text) == TerminationMessage(
        result=result.model_copy(update={"params": {"max_depth": 8}})
    )


@pytest.mark.parametrize(("count", "length"), [(1, 50_000), (9, 20), (12, 250), (3000, 400)])
def test_warnings_are_shortened_and_cost_neither_result(count: int, length: int) -> None:
    warnings, params = [noise(length + n) for n in range(count)], {"monotone_constraints": [1, 0, -1] * 9}
    refused, served = (summary(name, warnings=warnings, params=params) for name in ("fare-2", "fare-1"))
    text = TerminationMessage(result=refused, refused=True, latest=Latest(result=served, training_hash="v1")).encode()
    assert len(text.encode()) <= TERMINATION_MESSAGE_BYTES
    told = TerminationMessage.decode(text)
    for found, whole in ((told.result, refused), (told.latest.result, served)):
        assert found.model_copy(update={"warnings": warnings}) == whole
        assert found.warnings[0].startswith(warnings[0][:100])
        if count > 1:
            assert found.warnings[-1] == f"See result.json for {count - len(found.warnings) + 1:,} more."


def test_a_long_error_keeps_its_reason_and_its_start() -> None:
    text = TerminationMessage(reason=Reason.INVALID_DATA, message=noise(9000)).encode()
    termination_message = TerminationMessage.decode(text)
    assert len(text.encode()) <= TERMINATION_MESSAGE_BYTES
    assert termination_message
    assert termination_message.reason == Reason.INVALID_DATA
    assert termination_message.message.startswith(noise(9000)[:200])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Traceback (most recent call last)",
        "{}",
        "[" * 4000,
        GOOD[:-20],
        GOOD.replace("2.5", "NaN"),
        GOOD.replace('"max_depth":8', '"max_depth":1e999'),
        GOOD.replace("a processor", "\\ud800"),
        '{"reason":"Trained"}',
        "zlib:not compressed",
        "zlib:" + base64.b85encode(zlib.compress(b" " * 10**6 + GOOD.encode())).decode(),
    ],
    ids=range(11),
)
def test_a_garbled_termination_message_is_ignored(text: str) -> None:
    assert TerminationMessage.decode(text) is None


@pytest.mark.parametrize(
    "text", ["", "[]", '{"stage":"nap"}', '{"stage":"train","done":-1}', '{"stage":"train","done":1e30}']
)
def test_garbled_progress_is_no_progress(text: str) -> None:
    assert decode_progress(text) is None


def test_a_secret_that_an_error_quotes_is_replaced_by_its_name() -> None:
    environment = {"AWS_ACCESS_KEY_ID": "AKIAEXAMPLE", "AWS_REGION": "us-east-1", "USE_TOKEN": "in"}
    assert (
        without_secrets("AKIAEXAMPLE is unknown in us-east-1", environment)
        == "$AWS_ACCESS_KEY_ID is unknown in us-east-1"
    )
