"""Gives the tests in this folder their fixtures and the `cluster` marker."""

import os
import secrets
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from tests.cluster.workbench import Operator, Workbench
from tests.harness import Cluster, lifecycle, tools


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    if unmet := tools.unmet_requirement():
        pytest.skip(unmet)

    with lifecycle.session() as running:
        yield running


@pytest.fixture
def bench(cluster: Cluster) -> Iterator[Workbench]:
    """A fresh namespace that enforces the restricted Pod Security level, with a claim named models."""
    metadata = {"name": f"test-{secrets.token_hex(3)}", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    workbench = Workbench(cluster, str(metadata["name"]))
    assert workbench.models.is_dir()
    yield workbench
    workbench.kubectl("delete", "xgbjobs", "--all", "--wait=false")
    cluster.kubectl("delete", "namespace", workbench.namespace, "--wait=false")


@pytest.fixture
def operator(cluster: Cluster) -> Operator:
    return Operator(cluster)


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
