"""Makes as much of a report as can be made. Nothing that goes wrong here may cost the model, not even an import."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import TYPE_CHECKING

import xgboost
from polars.exceptions import PanicException

from xgbjob.worker import Trained
from xgbjob_api.result import Result

if TYPE_CHECKING:
    from xgbjob.publishing.report.charts import Chart


class Report:
    def __init__(self, trained: Trained, booster: xgboost.Booster) -> None:
        self._trained = trained
        self._booster = booster
        self._charts: list[Chart] = []
        self._warnings: list[str] = []

    def draw(self) -> None:
        with self._or_without("charts"):
            from xgbjob.publishing.report.chart_choice import charts_for

            for name, draw in charts_for(self._trained, self._booster).items():
                with self._or_without(f"chart {name!r}"):
                    if chart := draw():
                        self._charts.append(chart)

    def render(self, result: Result) -> tuple[Result, bytes]:
        """The result with a warning for each part that is missing, and the page."""
        with self._or_without("tables"):
            from xgbjob.publishing.report.page import render

            warned = self._warned(result)
            return warned, render(warned, self._trained, self._booster, self._charts).encode(errors="replace")
        warned = self._warned(result)
        return warned, self._plain_page(warned).encode(errors="replace")

    @contextmanager
    def _or_without(self, part: str) -> Iterator[None]:
        try:
            yield
        except (Exception, PanicException) as error:
            self._warnings.append(f"The report lacks its {part}, because of {ascii(error)[:200]}.")

    def _warned(self, result: Result) -> Result:
        return result.model_copy(update={"warnings": [*result.warnings, *self._warnings]})

    def _plain_page(self, result: Result) -> str:
        verdict = [f"{'Accepted' if result.accepted else 'Not accepted'}: {result.verdict}."] if result.verdict else []
        lines = [*verdict, *(f"{name} {value:.5g}" for name, value in result.metrics.items()), *result.warnings]
        return "\n".join(
            [
                f'<!doctype html><meta charset="utf-8"><title>{escape(result.run_id)}</title>',
                *(f"<p>{escape(line)}</p>" for line in lines),
                *(f"<h2>{escape(chart.title)}</h2>{chart.svg}" for chart in self._charts),
            ]
        )


def preload() -> None:
    """Loads the plotting and template libraries, so that drawing need not wait for them."""
    for module in ("chart_choice", "page"):
        importlib.import_module(f"{__package__}.{module}")
