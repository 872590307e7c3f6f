"""Fails when images/*.txt no longer satisfy pyproject.toml. Images install with --no-deps, so pip would not notice."""

import sys

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pin_images import PYTHON, pins_file, requirements_by_image


def unmet(image: str, requirements: list[str]) -> list[str]:
    pins = dict(line.split("==") for line in pins_file(image).read_text().split())
    return [
        f"{pins_file(image).name} does not satisfy {wanted}"
        for wanted in map(Requirement, requirements)
        if not wanted.marker or wanted.marker.evaluate({"python_version": PYTHON})
        if not ((pin := pins.get(canonicalize_name(wanted.name))) and pin in wanted.specifier)
    ]


if __name__ == "__main__":
    if faults := [fault for image, wanted in requirements_by_image().items() for fault in unmet(image, wanted)]:
        sys.exit("\n".join([*faults, "Run `make pins`."]))
