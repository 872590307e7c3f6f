"""Installs micromamba into a folder with rattler, the conda client that pip can install."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def fetch(folder: str) -> None:
    packages = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(packages, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1]))
