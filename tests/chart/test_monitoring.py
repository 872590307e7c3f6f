"""The alerts and the dashboards, as far as they can be checked with no cluster."""

import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from scripts.build_dashboards import generated_files
from tests.harness.layout import CHART
from tests.harness.processes import run
from tests.harness.tools import prometheus_binary


@pytest.mark.services
@pytest.mark.skipif(not shutil.which("apt-get"), reason="promtool comes from apt")
def test_every_alert_passes_its_unit_tests() -> None:
    cases, yaml = Path(__file__).with_name("alerts.yaml"), YAML(typ="safe")
    assert "SUCCESS" in run(prometheus_binary("promtool"), "test", "rules", cases).stdout
    tested = {check["alertname"] for case in yaml.load(cases)["tests"] for check in case["alert_rule_test"]}
    assert tested == {rule["alert"] for rule in yaml.load(CHART / "files/alerts.yaml")["groups"][0]["rules"]}


def test_the_dashboards_are_what_grafanas_sdk_builds() -> None:
    committed = {path: path.read_text() for path in (CHART / "files/dashboards").iterdir()}
    assert committed == generated_files(), "run `make generate`"
