"""The work that xgbjob, stock xgboost.spark and plain XGBoost are each given."""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.measuring import ROOT, Measurement, cores, measure, xgbjob
from xgbjob_api.recipes import PREPARED_FARE_COLUMNS, RENTAL_COLUMNS, recipe_named
from xgbjob_api.spec import API_VERSION, KIND

REAL_DATA = ROOT.parent / "shared/data"
GENERATED = ROOT / ".tools/bench"
GPU_ROWS = 20_000_000


def options(purpose: str, *, repeats: int, cpu_rows: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=purpose)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--repeats", type=int, default=repeats)
    parser.add_argument("--rows", type=int, help=f"default {cpu_rows:,} on a CPU, {GPU_ROWS:,} on a GPU; 0 for none")
    arguments = parser.parse_args()
    if arguments.rows is None:
        arguments.rows = GPU_ROWS if arguments.device == "cuda" else cpu_rows
    return arguments


def sample(recipe: str, rows: int, form: str = "csv", seed: int = 0) -> Path:
    """Synthetic data, written once."""
    path = GENERATED / f"{recipe}-{rows}-{seed}.{form}"
    if not path.exists():
        GENERATED.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=GENERATED) as folder:
            xgbjob("sample", recipe, "--rows", rows, "--output", folder, "--format", form, "--seed", seed)
            Path(folder, f"synthetic-{recipe}.{form}").rename(path)
    return path


def warm_up(device: str = "cpu") -> None:
    """A machine's first run also writes the JVM's class archive, and CuPy's kernels."""
    with tempfile.TemporaryDirectory() as folder:
        xgbjob("run", ROOT / "examples/rental.yaml", "--output", folder, "--device", device, timeout=90)


def manifest(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    document = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec}
    return dict(json.loads(json.dumps(document, default=str)))


def train(spec: dict[str, Any], folder: Path, timeout: float = math.inf) -> tuple[Measurement, dict[str, Any]]:
    """`xgbjob run`, by default into `folder`/models, and its result."""
    (path := folder / "job.yaml").write_text(json.dumps(manifest("bench", {"output": {"uri": "models"}} | spec)))
    taken = xgbjob("run", path, "--json", timeout=timeout)
    return taken, json.loads(taken.output)


def rival(program: str, *arguments: object, timeout: float = math.inf) -> tuple[float, float]:
    """The seconds and RMSE of `stock` or `floor`."""
    taken = measure([sys.executable, "-m", f"benchmarks.{program}", *arguments], timeout)
    return taken.seconds, float(taken.output.split()[-1])


@dataclass(frozen=True)
class Workload:
    title: str
    recipe: str
    train: Path
    evaluation: Path
    device: str = "cpu"

    @property
    def spec(self) -> dict[str, Any]:
        """For xgbjob."""
        data = {"train": self.train, "evaluation": self.evaluation}
        return {"recipe": self.recipe, "data": data, "device": self.device}

    def description(self, workers: int) -> dict[str, Any]:
        """For stock xgboost.spark and plain XGBoost."""
        recipe = recipe_named(self.recipe)
        is_nvidias = self.train.name.startswith("taxi_")
        if recipe.layouts:
            columns, features = PREPARED_FARE_COLUMNS + ("h_distance",) * is_nvidias, recipe.layouts[-1].features
        else:
            columns, features = RENTAL_COLUMNS, RENTAL_COLUMNS[2:-3]
        return {
            "train": str(self.train),
            "evaluation": str(self.evaluation),
            "header": not is_nvidias,
            "columns": columns,
            "features": features,
            "label": recipe.data["label"],
            "params": recipe.params,
            "grid": recipe.grid,
            "device": self.device,
            "workers": workers,
        }


def small() -> list[Workload]:
    """On the public files where they are at hand, else on synthetic ones of their sizes."""
    if REAL_DATA.is_dir():
        rental = (REAL_DATA / f"rental/hour_{side}.csv" for side in ("train", "test"))
        fare = (REAL_DATA / f"fare/taxi_{side}small.csv" for side in "te")
        return [Workload("Rental with its grid", "rental", *rental), Workload("Fare, 8,000 rows", "fare", *fare)]
    return [synthetic("rental", 12_000), synthetic("fare", 8_000)]


def synthetic(recipe: str, rows: int, form: str = "csv", device: str = "cpu") -> Workload:
    files = sample(recipe, rows, form), sample(recipe, rows // 4, form, seed=1)
    return Workload(f"{recipe.capitalize()}, {rows:,} synthetic rows of {form}", recipe, *files, device)


def stock(work: Workload, folder: Path, timeout: float = math.inf) -> tuple[float, float]:
    """The seconds and RMSE of stock xgboost.spark with one worker."""
    heap = min(psutil.virtual_memory().total // 3, 40 * 2**30)
    conf = {"spark.master": f"local[{cores()}]", "spark.driver.memory": f"{heap >> 20}m"}
    # On a CPU, the worker has all the cores. On a GPU, they read in parallel.
    conf["spark.task.cpus"] = str(cores() if work.device == "cpu" else 1)
    return rival("stock", *map(json.dumps, (work.description(workers=1), conf)), folder / "stock", timeout=timeout)


def stages(result: dict[str, Any]) -> str:
    """Where a run's time went."""
    timings = result["timings"].items()
    return ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in timings if stage != "total" and seconds >= 0.05)
