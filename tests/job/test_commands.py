"""`xgbjob validate` and `xgbjob sample`."""

import subprocess
import sys

import polars as pl
import pytest
from ruamel.yaml import YAML

from tests.job.support import ROOT, call, job, loaded, manifest, saved
from xgbjob.commands.manifest import read_manifests

HEAD = "apiVersion: xgbjob.io/v1alpha1\nkind: XGBoostTrainingJob\nmetadata: {name: a}\n"
SPEC = "spec:\n  recipe: fare\n  data: {train: a.csv}\n  output: {uri: out}\n"


def test_the_examples_are_valid():
    assert call("validate", *(ROOT / "examples").glob("*.yaml")) == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + SPEC + "  parms: {}\n", "unknown field 'parms'; did you mean 'params'?"),
        (HEAD + SPEC + "  params: {max_dept: 3}\n", "did you mean 'max_depth'?"),
        (HEAD + SPEC + "  recipe: rental\n", "line 8: found duplicate key"),
        (HEAD + SPEC.replace("spec", "specs"), "did you mean 'spec'?"),
        (HEAD.replace("v1alpha1", "v1") + SPEC, "did you mean 'xgbjob.io/v1alpha1'?"),
        (HEAD.replace("name: a", "name: ../A") + SPEC, "metadata.name"),
        (HEAD + "spec: [\n", "line 5"),
        ("kind: ConfigMap\n", "holds no resource"),
        (b"\xff\x00\x01", "job.yaml"),
    ],
)
@pytest.mark.parametrize("name", ["validate", "run"])
def test_a_faulty_manifest_is_told_in_one_line(name, text, cause, tmp_path, capsys):
    assert call(name, saved(tmp_path / "job.yaml", text)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_every_file_is_checked_and_other_resources_are_passed_over(tmp_path, capsys):
    good = saved(tmp_path / "good.yaml", f"\ufeffkind: Secret\n---\n{HEAD}{SPEC}---\n".replace("\n", "\r\n"))
    assert call("validate", tmp_path / "absent.yaml", good) == 2
    printed = capsys.readouterr()
    assert "absent.yaml: No such file" in printed.err
    assert "a is valid" in printed.out


def test_the_printed_manifest_has_its_defaults_and_means_the_same(tmp_path, capsys):
    data = {"split": {"after": {"column": "dteday", "value": "2012-06-01"}}, "exclude": ["no"]}
    assert call("validate", manifest(tmp_path / "a.yaml", job("a.csv", data, recipe="rental")), "--print") == 0
    printed = capsys.readouterr().out
    assert YAML().load(printed)["spec"]["tuning"]["grid"] == {"max_depth": [2, 5], "n_estimators": [10, 100]}
    assert "'no'" in printed
    assert call("validate", saved(tmp_path / "b.yaml", printed), "--print") == 0
    assert capsys.readouterr().out == printed


def test_an_unquoted_date_stays_text(tmp_path):
    text = HEAD + SPEC.replace("a.csv", "a.csv, split: {after: {column: t, value: 2015-12-01}}")
    assert read_manifests(saved(tmp_path / "a.yaml", text))[0].spec.data.split.after.value == "2015-12-01"


@pytest.mark.parametrize("module", ["commands.validate", "commands.run", "pod.__main__", "distributed.spark_driver"])
def test_an_entry_point_loads_no_data_library_as_it_is_imported(module):
    """A run loads them once the JVM is starting, and their thread limits are set."""
    script = f"import sys, xgbjob.commands.cli, xgbjob.{module}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "polars", "pyspark", "xgboost"}.isdisjoint(modules)


@pytest.mark.parametrize("recipe", ["fare", "rental"])
def test_samples_are_seeded_and_fit_their_recipes(recipe, tmp_path):
    for form in ("csv", "parquet"):
        assert call("sample", recipe, "--rows", 500, "--output", tmp_path / form, "--format", form) == 0
    (text,), (columnar,) = (tmp_path / "csv").iterdir(), (tmp_path / "parquet").iterdir()
    assert pl.read_csv(text, try_parse_dates=True).rows() == pl.read_parquet(columnar).rows()
    counts = loaded(job(tmp_path / "csv", recipe=recipe))[0].counts
    assert (counts.train + counts.evaluation, counts.dropped) == (500, 0)
