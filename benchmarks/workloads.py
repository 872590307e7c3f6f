"""The work that xgbjob, the baseline and the floor are each given."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measuring import XGBJOB, measure
from xgbjob_api.recipes import PREPARED_FARE_COLUMNS, RENTAL_COLUMNS, recipe_named
from xgbjob_api.spec import API_VERSION, KIND

ROOT = Path(__file__).parents[1]
REAL_DATA = ROOT.parent / "shared/data"
GENERATED = ROOT / ".tools/bench"


def sample(recipe: str, rows: int, form: str = "csv", seed: int = 0) -> Path:
    """Synthetic data, written once."""
    path = GENERATED / f"{recipe}-{rows}-{seed}.{form}"
    if not path.exists():
        measure([XGBJOB, "sample", recipe, "--rows", rows, "--output", GENERATED, "--format", form, "--seed", seed])
        (GENERATED / f"synthetic-{recipe}.{form}").rename(path)
    return path


def warm_up() -> None:
    """A machine's first run also writes the JVM's class archive."""
    with tempfile.TemporaryDirectory() as folder:
        measure([XGBJOB, "run", ROOT / "examples/rental.yaml", "--output", folder])


def manifest(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    document = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec}
    return dict(json.loads(json.dumps(document, default=str)))


@dataclass(frozen=True)
class Workload:
    title: str
    recipe: str
    train: Path
    evaluation: Path
    device: str = "cpu"

    def description(self, workers: int) -> dict[str, Any]:
        """For the baseline and the floor."""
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
