"""Stock xgboost.spark: a recipe as its users write it. Its last line of output is the RMSE.

It stands alone, so that it can also run as a driver pod.
"""

import argparse
import json

from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import DataFrame, SparkSession
from xgboost.spark import SparkXGBRegressor

parser = argparse.ArgumentParser()
parser.add_argument("work", type=json.loads, help="what benchmarks.workloads.Workload.description gives")
parser.add_argument("conf", type=json.loads, help="Spark's settings")
parser.add_argument("output")
arguments = parser.parse_args()
work = arguments.work

builder = SparkSession.builder.config(map={"spark.ui.enabled": "false", **arguments.conf})
spark = builder.getOrCreate()


def read(path: str) -> DataFrame:
    if path.endswith(".parquet"):
        frame = spark.read.parquet(path)
    else:
        # With a schema, as in the tutorials, which spares Spark a pass over the file.
        schema = ", ".join(f"{name} {'string' if name == 'dteday' else 'double'}" for name in work["columns"])
        frame = spark.read.csv(path, schema=schema, header=work["header"])
    return VectorAssembler(inputCols=work["features"], outputCol="features").transform(frame)


estimator = SparkXGBRegressor(
    label_col=work["label"], num_workers=work["workers"], device=work["device"], verbose=False, **work["params"]
)
evaluator = RegressionEvaluator(labelCol=work["label"], metricName="rmse")
if work["grid"]:
    grid = ParamGridBuilder()
    for name, values in work["grid"].items():
        grid = grid.addGrid(estimator.getParam(name), values)
    validator = CrossValidator(estimator=estimator, estimatorParamMaps=grid.build(), evaluator=evaluator, numFolds=3)
    model = validator.fit(read(work["train"])).bestModel
else:
    model = estimator.fit(read(work["train"]))
rmse = evaluator.evaluate(model.transform(read(work["evaluation"])))
model.write().save(arguments.output)
spark.stop()
print("RMSE", rmse)
