from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from tests.job.support import job, published, saved, table, trained
from tests.job.test_tasks import synthetic


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name.endswith(("src", "href")) and not value.startswith("#")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("source", "fields", "headings"),
    [
        ("sample://fare", {"recipe": "fare"}, ["Predicted against actual", "Fare against distance"]),
        ("sample://rental", {"recipe": "rental"}, ["Rentals by hour", "Tuning scores", "Best trials"]),
        ("classification", {"task": "classification"}, ["Confusion matrix", "ROC curve"]),
        ("ranking", {"task": "ranking", "data": {"group": "query"}}, ["Score against relevance"]),
    ],
)
def test_the_page_has_its_sections_and_loads_nothing(source, fields, headings, tmp_path):
    train = source if "://" in source else saved(tmp_path / "a.csv", synthetic(source))
    result = published(job(train, params={"n_estimators": 8}, **fields), tmp_path / "out", workers=2)
    page = Page(result.report_uri)
    for heading in [*headings, "Learning curve", "Feature importance", "Columns", "Sample predictions", "Timings"]:
        assert heading in page.text
    assert f"{next(iter(result.metrics.values())):.5g}" in page.text
    assert not page.links


def test_names_and_values_stay_text(tmp_path):
    hostile = ["<script>alert(1)</script>", "<img src=x> $a^$", "{{ 7 * 7 }} & </svg>"]
    rows = table().with_columns(pl.col("colour").replace(["red", "green", "blue"], hostile))
    rows = rows.with_columns(pl.col("colour").alias("<b>copy")).rename({"colour": hostile[0], "x": "$x^$ &lt;"})
    written = job(saved(tmp_path / "a.csv", rows), {"label": hostile[0]}, task="classification")
    page = Page(published(written, tmp_path / "out").report_uri)
    assert page.tags.isdisjoint({"script", "img"})
    assert all(text in page.text for text in [*hostile, "$x^$ &lt;"])


def test_the_column_summary_covers_all_workers_rows(tmp_path):
    rows = table(3000).sort("x").with_columns(pl.when(pl.col("n") > 3).then("n").alias("n"))
    written = job(saved(tmp_path / "a.csv", rows), {"evaluation": saved(tmp_path / "b.csv", table(9000))})
    statistics = trained(written, workers=3).statistics
    for position, name in ((0, "x"), (1, "n"), (3, "y")):
        column = rows[name]
        found = statistics.columns.select("count", "mean", "deviation", "min", "max").row(position)
        assert found == pytest.approx((column.count(), column.mean(), column.std(), column.min(), column.max()), 1e-5)
    assert len(statistics.evaluation) <= 2003
