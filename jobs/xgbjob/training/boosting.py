"""Matrices and boosting rounds. All workers call these together, each with its own rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.queries import query_sizes
from xgbjob.evaluation.tasks import task_named
from xgbjob.features.matrix import feature_types
from xgbjob.training.devices import Device
from xgbjob_api.faults import invalid_spec, suggest
from xgbjob_api.result import Signature

Params = Mapping[str, Any]
Selection = Callable[[Batch], Batch]
ROUNDS = "n_estimators"


@dataclass(frozen=True)
class Fold:
    fit: xgboost.DMatrix
    check: xgboost.DMatrix


class _Batches(xgboost.DataIter):
    """Feeds chunks one by one, so that the rows are never held twice, nor all at once on a GPU."""

    def __init__(self, batches: Callable[[], Iterator[dict[str, Any]]]) -> None:
        super().__init__(release_data=True)
        self._batches = batches
        self.reset()

    def reset(self) -> None:
        self._left = self._batches()

    def next(self, input_data: Callable[..., None]) -> bool:
        if batch := next(self._left, None):
            input_data(**batch)
        return bool(batch)


@dataclass(frozen=True)
class Trainer:
    rows: Sequence[Batch]
    signature: Signature
    device: Device
    threads: int
    seed: int

    def matrix(
        self, params: Params, select: Selection = lambda rows: rows, like: xgboost.DMatrix | None = None
    ) -> xgboost.DMatrix:
        """With `like`, it is a matrix to score on: it has the same bins, and like the metrics, no weights."""

        def batches() -> Iterator[dict[str, Any]]:
            chosen = filter(len, map(select, self.rows))
            # A worker with no rows still has to take part.
            yield self._batch(next(chosen, self.rows[0][:0]), weighted=like is None)
            yield from (self._batch(rows, weighted=like is None) for rows in chosen)

        return xgboost.QuantileDMatrix(
            _Batches(batches), ref=like, max_bin=params.get("max_bin"), nthread=self.threads, enable_categorical=True
        )

    def _batch(self, rows: Batch, *, weighted: bool) -> dict[str, Any]:
        batch = {
            "data": self.device.put(rows.features),
            "label": rows.label,
            "weight": rows.weight if weighted else None,
            "feature_names": [feature.name for feature in self.signature.features],
            "feature_types": feature_types(self.signature.features),
        }
        if rows.query is not None and len(rows):
            batch["group"] = sizes = query_sizes(rows)
            if weighted and rows.weight is not None:
                batch["weight"] = np.add.reduceat(rows.weight, np.cumsum(sizes) - sizes) / sizes
        return batch

    def fold(self, params: Params, fit: Selection, check: Selection) -> Fold:
        matrix = self.matrix(params, fit)
        return Fold(matrix, self.matrix(params, check, like=matrix))

    def booster(self, params: Params, matrices: Sequence[xgboost.DMatrix]) -> xgboost.Booster:
        settings = {"seed": self.seed, **params, **self.objective(params)}
        settings |= {"device": self.device.address, "nthread": self.threads, "tree_method": "hist"}
        settings.pop(ROUNDS, None)
        names = [feature.name for feature in self.signature.features]
        for name in settings.keys() & {"monotone_constraints", "interaction_constraints"}:
            settings[name] = _constraint(settings[name], names)
        return xgboost.Booster(settings, matrices)

    def objective(self, params: Params) -> dict[str, Any]:
        return task_named(self.signature.task).objective(params, self.signature.classes)

    def predict(self, booster: xgboost.Booster, rows: Batch) -> Array:
        return self.device.fetch(booster.inplace_predict(self.device.put(rows.features)))


def score(booster: xgboost.Booster, fold: Fold) -> float:
    """The task's score over all workers' rows. XGBoost caches predictions, so only new trees cost time."""
    return float(booster.eval_set([(fold.check, "check")]).rpartition(":")[2])


def _constraint(value: Any, names: list[str]) -> str:
    """In XGBoost's own notation, which has positions for names."""

    def position(feature: int | str) -> int:
        if isinstance(feature, str) and feature not in names:
            raise invalid_spec(f"a constraint names {feature!r}, which is not a feature; {suggest(feature, names)}")
        return names.index(feature) if isinstance(feature, str) else feature

    if isinstance(value, dict):
        signs = {position(name): sign for name, sign in value.items()}
        value = [signs.get(at, 0) for at in range(len(names))]
    if isinstance(value, str):
        return value
    if value and isinstance(value[0], list):
        return str([list(map(position, group)) for group in value])
    return f"({','.join(map(str, value))})" if value else ""
