"""The report's charts, as SVG. Matplotlib escapes their text, and is told to read none of it as mathematics."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xgbjob.arrays import Array
from xgbjob_api.result import Search

_BLUE, _ORANGE, _GREY = "#2563c9", "#e8710a", "#98a2b3"
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": "#344054",
    "axes.labelcolor": "#344054",
    "axes.edgecolor": "#d0d5dd",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eef0f4",
    "xtick.color": "#667085",
    "ytick.color": "#667085",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}
_MAX_BARS = 15
_MAX_CLASSES = 12


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    svg: str


def _chart(title: str, caption: str, x: str, y: str, draw: Callable[[Axes], object], left: float = 0.14) -> Chart:
    # Margins and label positions are fixed: measuring text for a layout takes longer than all the drawing.
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5.4, 3.6))
        axes = figure.add_axes((left, 0.14, 0.975 - left, 0.83))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.set(xlabel=_short(x, 60), ylabel=_short(y, 40))
        axes.xaxis.set_label_coords(0.5, -0.1)
        axes.yaxis.set_label_coords(0.04, 0.55, transform=figure.transFigure)
        draw(axes)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Inside HTML, an SVG needs no prologue, namespaces or size, and its style sheet would apply to the whole page.
    view = re.search(r'viewBox="[^"]*"', svg)
    assert view
    return Chart(title, caption, f'<svg role="img" {view[0]}>{svg[svg.index("</defs>") + len("</defs>") :]}')


def _short(name: object, most: int = 22) -> str:
    text = str(name)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _dots(axes: Axes, x: Array, y: Array, colour: str, label: str | None = None) -> None:
    axes.plot(x, y, "o", color=colour, markersize=3, markeredgewidth=0, alpha=0.45, label=label)


def predicted_against_actual(actual: Array, predicted: Array, label: str) -> Chart:
    def draw(axes: Axes) -> None:
        ends = [actual.min(), actual.max()]
        axes.plot(ends, ends, color=_GREY, linewidth=1)
        _dots(axes, actual, predicted, _BLUE)

    caption = f"{len(actual):,} evaluation rows. A perfect prediction lies on the line."
    return _chart("Predicted against actual", caption, f"actual {label}", "predicted", draw)


def scores_by_relevance(relevance: Array, scores: Array, label: str) -> Chart:
    def draw(axes: Axes) -> None:
        _dots(axes, relevance + np.random.default_rng(0).uniform(-0.25, 0.25, len(scores)), scores, _BLUE)
        axes.set_xticks(np.unique(relevance))

    caption = f"{len(scores):,} evaluation rows. Only the order of scores within a query matters."
    return _chart("Score against relevance", caption, label, "score", draw)


def confusion_matrix(counts: Array, classes: Sequence[object]) -> Chart:
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MAX_CLASSES])
    cells = counts[np.ix_(shown, shown)]
    shares = cells / np.maximum(counts[shown].sum(axis=1, keepdims=True), 1)

    def draw(axes: Axes) -> None:
        axes.grid(False)
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
        middles = np.arange(len(shown)) + 0.5
        axes.set_xticks(middles, [_short(classes[code], 52 // len(shown)) for code in shown])
        axes.set_yticks(middles, [_short(classes[code], 12) for code in shown])
        axes.invert_yaxis()
        for row, column in np.argwhere(cells):
            colour = "white" if shares[row, column] > 0.55 else None
            axes.text(column + 0.5, row + 0.5, f"{cells[row, column]:,}", ha="center", va="center", color=colour)

    some = f" The {len(shown)} commonest of {len(classes)} classes." if len(shown) < len(classes) else ""
    caption = f"All evaluation rows, shaded by their share of the actual class.{some}"
    return _chart("Confusion matrix", caption, "predicted", "actual", draw, left=0.22)


def roc_curves(curves: Mapping[int, tuple[Array, Array]], classes: Sequence[object]) -> Chart:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=_GREY, linewidth=1, linestyle=":")
        codes = list(curves)[:10]
        lines = [axes.plot(*curves[code], color=_BLUE if len(curves) == 1 else None)[0] for code in codes]
        axes.legend(lines, [_short(classes[code]) for code in codes], loc="lower right")

    caption = "All evaluation rows; each class against the rest."
    return _chart("ROC curve", caption, "false positive rate", "true positive rate", draw)


def learning_curve(rounds: Sequence[int], train: Array, evaluation: Array, metric: str) -> Chart:
    def draw(axes: Axes) -> None:
        marker = "o" if len(rounds) < 5 else None
        axes.plot(rounds, train, color=_GREY, marker=marker, label="training")
        axes.plot(rounds, evaluation, color=_BLUE, marker=marker, label="evaluation")
        axes.legend(loc="center right")

    caption = "On a sample of each side, so it can end off the figure above."
    return _chart("Learning curve", caption, "boosting rounds", metric, draw)


def importance(gains: Mapping[str, float]) -> Chart:
    total = sum(gains.values())
    top = sorted(gains.items(), key=lambda item: item[1])[-_MAX_BARS:]

    def draw(axes: Axes) -> None:
        axes.barh(range(len(top)), [100 * gain / total for _, gain in top], color=_BLUE, height=0.65)
        axes.set_yticks(range(len(top)), [_short(name) for name, _ in top])
        axes.grid(False, axis="y")

    some = f" The top {len(top)} of {len(gains):,}." if len(top) < len(gains) else ""
    caption = f"Each feature's share of all that the splits gained.{some}"
    return _chart("Feature importance", caption, "% of total gain", "", draw, left=0.31)


def tuning_scores(search: Search) -> Chart:
    def draw(axes: Axes) -> None:
        for pruned, colour, label in ((False, _BLUE, "finished"), (True, _GREY, "pruned")):
            points = [
                (n, t.score) for n, t in enumerate(search.trials, 1) if t.pruned == pruned and t.score is not None
            ]
            if points:
                axes.plot(*zip(*points, strict=True), "o", color=colour, label=label)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        if any(trial.pruned for trial in search.trials):
            axes.legend(loc="upper right")

    caption = f"The mean of {search.folds} folds of the training rows."
    return _chart("Tuning scores", caption, "trial", search.metric, draw)


def points_by_feature(title: str, feature: str, label: str, values: Array, actual: Array, predicted: Array) -> Chart:
    def draw(axes: Axes) -> None:
        _dots(axes, values, actual, _BLUE, "actual")
        _dots(axes, values, predicted, _ORANGE, "predicted")
        axes.legend(loc="upper left", markerscale=2)

    return _chart(title, f"{len(values):,} evaluation rows.", feature, label, draw)


def means_by_feature(title: str, feature: str, label: str, means: pl.DataFrame) -> Chart:
    def draw(axes: Axes) -> None:
        for name, colour, style in (("actual", _BLUE, "-"), ("predicted", _ORANGE, "--")):
            axes.plot(means["value"].to_numpy(), means[name].to_numpy(), style, color=colour, label=name)
        axes.legend(loc="upper left")

    return _chart(title, "The mean over all evaluation rows.", feature, label, draw)
