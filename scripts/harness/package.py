"""Builds the Python package from this checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

from . import environment


def wheel() -> Path:
    """A debug build of the wheel."""
    maturin = environment.require("maturin").with_name("maturin")
    folder = environment.TARGET / "wheels"
    shutil.rmtree(folder, ignore_errors=True)
    build = [str(maturin), "build", "--quiet", "--locked", "--profile", "dev", "--out", str(folder)]
    subprocess.run([*build, "--interpreter", sys.executable], cwd=environment.ROOT, check=True)
    [built] = folder.glob("isoplan-*.whl")
    return built


def install() -> Path:
    """A folder for `sys.path` into which a fresh wheel is installed."""
    folder = environment.TARGET / "python"
    shutil.rmtree(folder, ignore_errors=True)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--disable-pip-version-check"]
    subprocess.run([*pip, "--no-index", "--target", str(folder), str(wheel())], check=True)
    return folder
