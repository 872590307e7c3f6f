"""The work that xgbjob, stock xgboost.spark and plain XGBoost are each given, and how each is run."""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean, median
from typing import Any

import polars as pl
import psutil

from benchmarks.measuring import ROOT, Measurement, cores, measure, xgbjob
from xgbjob_api.recipes import PREPARED_FARE_COLUMNS, RENTAL_COLUMNS, recipe_named
from xgbjob_api.spec import API_VERSION, KIND

REAL_DATA = ROOT.parent / "shared/data"
GENERATED = ROOT / ".tools/bench"


def options(purpose: str, *, rows: list[int]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=purpose)
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument("--rows", type=int, nargs="+", default=rows, help=f"default: {' '.join(map(str, rows))}")
    return parser.parse_args()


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


@dataclass(frozen=True)
class Workload:
    title: str
    recipe: str | None
    """Without one, the files are Parquet and the label is y."""
    train: Path
    evaluation: Path
    device: str = "cpu"
    params: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    @property
    def spec(self) -> dict[str, Any]:
        """For xgbjob."""
        data = {"train": self.train, "evaluation": self.evaluation}
        what = {"recipe": self.recipe, "data": data} if self.recipe else {"data": data | {"label": "y"}}
        return what | {"params": self.params, "seed": self.seed, "device": self.device}

    def description(self, workers: int) -> dict[str, Any]:
        """For stock xgboost.spark and plain XGBoost."""
        recipe = recipe_named(self.recipe)
        is_nvidias = self.train.name.startswith("taxi_")
        if not self.recipe:
            columns = tuple(pl.read_parquet_schema(self.train))
            features = tuple(name for name in columns if name != "y")
        elif recipe.layouts:
            columns, features = PREPARED_FARE_COLUMNS + ("h_distance",) * is_nvidias, recipe.layouts[-1].features
        else:
            columns, features = RENTAL_COLUMNS, RENTAL_COLUMNS[2:-3]
        return {
            "train": str(self.train),
            "evaluation": str(self.evaluation),
            "header": not is_nvidias,
            "columns": columns,
            "features": features,
            "label": recipe.data.get("label", "y"),
            "params": recipe.params | self.params | {"random_state": self.seed},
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


@dataclass(frozen=True)
class Run:
    seconds: float
    """Of the whole command."""
    rmse: float
    result: dict[str, Any] = field(default_factory=dict)
    """What the program reported."""


@dataclass(frozen=True)
class Runs:
    """One program's repeats."""

    runs: tuple[Run, ...]

    @property
    def seconds(self) -> float:
        return median(run.seconds for run in self.runs)

    @property
    def rmse(self) -> float:
        return mean(run.rmse for run in self.runs)

    @property
    def middle(self) -> Run:
        return sorted(self.runs, key=lambda run: run.seconds)[len(self.runs) // 2]

    @property
    def peak_megabytes(self) -> float:
        return float(median(run.result.get("peakMemoryBytes", math.nan) for run in self.runs) / 2**20)


def in_turn(work: Workload, repeats: int, *programs: Callable[[Workload], Run]) -> list[Runs]:
    """They alternate, so that a machine's slow spell falls on all of them. Each repeat has a seed of its own."""
    rounds = [[program(replace(work, seed=seed)) for program in programs] for seed in range(repeats)]
    return [Runs(runs) for runs in zip(*rounds, strict=True)]


def ours(work: Workload, workers: int = 1) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        taken, result = train(work.spec | {"executors": {"instances": workers}}, Path(folder))
    return Run(taken.seconds, result["metrics"]["rmse"], result)


def stock(work: Workload, workers: int = 1, timeout: float = math.inf) -> Run:
    heap = min(psutil.virtual_memory().total // 3, 40 * 2**30)
    conf = {"spark.master": f"local[{max(cores(), workers)}]", "spark.driver.memory": f"{heap >> 20}m"}
    # On a CPU, the workers share the cores. On a GPU, the cores read in parallel.
    conf["spark.task.cpus"] = str(max(1, cores() // workers) if work.device == "cpu" else 1)
    settings = map(json.dumps, (work.description(workers), conf))
    with tempfile.TemporaryDirectory() as folder:
        taken = measure([sys.executable, "-m", "benchmarks.stock", *settings, f"{folder}/model"], timeout)
    return Run(taken.seconds, float(taken.output.split()[-1]))


def plain(work: Workload, *flags: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        arguments = json.dumps(work.description(workers=1)), f"{folder}/model.ubj", *flags
        taken = measure([sys.executable, "-m", "benchmarks.plain", *arguments])
    result = json.loads(taken.output.splitlines()[-1])
    return Run(taken.seconds, result.get("rmse", math.nan), result)


def stages(result: dict[str, Any]) -> str:
    """Where a run's time went."""
    timings = result["timings"].items()
    return ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in timings if stage != "total" and seconds >= 0.05)
