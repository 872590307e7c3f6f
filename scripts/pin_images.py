"""Resolves the ranges in pyproject.toml into the exact pins of each image: `make pins`."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = "3.11"
CONTRACT = {"cronsim", "pydantic", "tzdata"}
OPERATOR_ONLY = {"kopf", "kubernetes", "prometheus-client"}


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement, maxsplit=1)[0]


def pins_file(image: str) -> Path:
    return ROOT / "images" / f"{image}.txt"


def requirements_by_image() -> dict[str, list[str]]:
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    everything = pyproject["project"]["dependencies"]
    job = [each for each in everything if name_of(each) not in OPERATOR_ONLY]
    return {
        "build": pyproject["build-system"]["requires"],
        "operator": [each for each in everything if name_of(each) in CONTRACT | OPERATOR_ONLY],
        "spark": [each for each in job if name_of(each) == "pyspark"],
        "cpu": [each.replace("xgboost", "xgboost-cpu") if name_of(each) == "xgboost" else each for each in job],
        "gpu": [*job, *pyproject["project"]["optional-dependencies"]["gpu"]],
    }


def main(uv: str) -> None:
    for image, requirements in requirements_by_image().items():
        target = [f"--python-version={PYTHON}", "--python-platform=x86_64-manylinux_2_36"]
        pins = subprocess.check_output(
            [uv, "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *target],
            input="\n".join(requirements),
            text=True,
        )
        pins_file(image).write_text(pins)


if __name__ == "__main__":
    main(uv=sys.argv[1])
