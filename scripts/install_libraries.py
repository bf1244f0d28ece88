"""Installs conda-forge packages into a folder: install_libraries.py PINS FOLDER."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(pins: Path, prefix: Path) -> None:
    specs = pins.read_text().splitlines()
    packages = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, target_prefix=prefix.resolve(), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
