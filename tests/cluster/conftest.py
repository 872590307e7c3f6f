"""Gives the tests in this folder the `cluster` fixture and marker."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from tests.harness import Cluster, lifecycle, tools


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    if obstacle := tools.obstacle():
        pytest.skip(obstacle)

    with lifecycle.session() as running:
        yield running


# First, so that `-m` sees the marker. This hook is given every test of the run.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.cluster)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A cluster test may not skip when CI=true: {report.longrepr}"
    return report
