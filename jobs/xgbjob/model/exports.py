"""The model's files: one for plain XGBoost, and a folder for Spark ML.

This is the only module that edits a model's JSON, which is a private interface of XGBoost: there is no call that gives
category names to a model that was trained on codes. A test holds the edit equal to what XGBoost itself writes for a
model trained on named categories.
"""

import json
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import xgboost

from xgbjob.evaluation.tasks import task_named
from xgbjob_api.result import Feature, Signature

MODEL = "model.ubj"
SPARK = "spark"

_INT64 = 15
"""XGBoost's tag for categories of that type."""
_SPARK_LINE = 4 * 2**20


def model_files(trained: bytes, signature: Signature, uid: str, spark_version: str) -> dict[str, bytes]:
    """By their paths in an attempt's folder."""
    booster = xgboost.Booster(model_file=bytearray(trained))
    as_json = booster.save_raw("json").decode()
    for_spark = {f"{SPARK}/{name}": data for name, data in _spark_model(as_json, signature, uid, spark_version).items()}
    if any(feature.categories is not None for feature in signature.features):
        booster = _with_category_names(as_json, signature)
    if estimator_type := task_named(signature.task).estimator_type:
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": estimator_type}))  # As XGBModel.save_model does.
    return {MODEL: bytes(booster.save_raw("ubj")), **for_spark}


def _with_category_names(as_json: str, signature: Signature) -> xgboost.Booster:
    """The model with its categories' names.

    It was trained on codes. Without the names it would take the codes of a user's data frame at face value, and be
    silently wrong when that frame has its categories in another order.
    """
    model = json.loads(as_json)
    trees = model["learner"]["gradient_booster"]
    trees.get("gbtree", trees)["model"]["cats"] = _category_names(signature.features)
    return xgboost.Booster(model_file=bytearray(json.dumps(model, ensure_ascii=False).encode()))


def _category_names(features: Sequence[Feature]) -> dict[str, Any]:
    """In XGBoost's own form. It holds text, and sorts it, as signed bytes."""
    encodings: list[dict[str, Any]] = []
    order: list[int] = []
    for feature in features:
        names: list[Any] = list(feature.categories or [])
        if names and isinstance(names[0], int):
            encodings.append({"type": _INT64, "values": names})
        else:
            names = [memoryview(name.encode()).cast("b").tolist() for name in names]
            offsets = list(accumulate(map(len, names), initial=0)) if names else []
            encodings.append({"offsets": offsets, "values": [byte for name in names for byte in name]})
        order += sorted(range(len(names)), key=names.__getitem__)
    segments = list(accumulate((len(feature.categories or []) for feature in features), initial=0))
    return {"enc": encodings, "feature_segments": segments, "sorted_idx": order}


def _spark_model(text: str, signature: Signature, uid: str, spark_version: str) -> dict[str, bytes]:
    """The files that xgboost.spark itself would save. Its transform() fails on category names, so these have none."""
    metadata = {
        "class": f"xgboost.spark.estimator.{task_named(signature.task).spark_model}",
        "sparkVersion": spark_version,
        "uid": uid,
        "paramMap": {"features_cols": _spark_columns(signature.features)},
        "defaultParamMap": {"arbitrary_params_dict": {}, "device": "cpu"},
    }
    lines = (text[start : start + _SPARK_LINE] + "\n" for start in range(0, len(text), _SPARK_LINE))
    return {"metadata/part-00000": json.dumps(metadata).encode() + b"\n", "model/part-00000": "".join(lines).encode()}


def _spark_columns(features: Sequence[Feature]) -> list[str]:
    """xgboost.spark cannot select a column with a dot in its name, even a quoted one."""
    names = [feature.name for feature in features]
    for position, name in enumerate(names):
        if "." in name:
            name = name.replace(".", "_")
            while name in names:
                name += "_"
            names[position] = name
    return names
