"""Unpacks Halide's wheel into a folder: install_halide.py PINS FOLDER."""

import subprocess
import sys

NEWEST_PYTHON_WITH_A_WHEEL = "3.13"


def install(pins: str, folder: str) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    wheel = ["--no-deps", "--only-binary=:all:", f"--python-version={NEWEST_PYTHON_WITH_A_WHEEL}"]
    place = ["--upgrade", "--no-compile", "--target", folder]
    subprocess.run([*pip, *wheel, *place, "--requirement", pins], check=True)


if __name__ == "__main__":
    install(sys.argv[1], sys.argv[2])
