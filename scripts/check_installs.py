#!/usr/bin/env python3
"""Installs the last commit in four ways, and optimizes a query with each outside the checkout.

The ways are `cargo install` from a git URL and from the `cargo package` archive, and `pip install`
from a git URL and from a wheel. All are debug builds that share this checkout's target folder.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import environment, package
from harness.environment import ROOT, TARGET

DDL = """
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (name VARCHAR, owner INT NOT NULL REFERENCES parent (id));
"""
QUERY = "SELECT name FROM child JOIN parent ON owner = id"
PROGRAM = f"import isoplan; print(isoplan.optimize({QUERY!r}, isoplan.Schema({DDL!r})).sql)"


def run(folder: Path, *command: str | Path) -> str:
    variables = {**os.environ, "CARGO_TARGET_DIR": str(TARGET)}
    variables.pop("PYTHONPATH", None)
    return subprocess.check_output(command, cwd=folder, env=variables, text=True)


def with_cargo(folder: Path, *source: str | Path) -> str:
    run(folder, "cargo", "install", "--quiet", "--debug", "--locked", "--root", folder, *source)
    (folder / "schema.sql").write_text(DDL)
    return run(folder, folder / "bin/isoplan", "optimize", "--schema", "schema.sql", "-e", QUERY)


def with_pip(folder: Path, *source: str | Path) -> str:
    python = environment.install(folder / "venv", [])
    run(folder, python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *source)
    return run(folder, python, "-c", PROGRAM)


def revision() -> str:
    return run(ROOT, "git", "rev-parse", "HEAD").strip()


def cargo_git(folder: Path) -> str:
    return with_cargo(folder, "--git", ROOT.as_uri(), "--rev", revision(), "isoplan")


def cargo_archive(folder: Path) -> str:
    run(ROOT, "cargo", "package", "--quiet", "--locked", "--no-verify", "--allow-dirty")
    newest = max(TARGET.glob("package/isoplan-*.crate"), key=lambda file: file.stat().st_mtime)
    with tarfile.open(newest) as archive:
        archive.extractall(folder, filter="data")
    return with_cargo(folder, "--path", folder / newest.stem)


def pip_git(folder: Path) -> str:
    debug = "--config-settings=build-args=--profile=dev"
    return with_pip(folder, debug, f"git+{ROOT.as_uri()}@{revision()}")


def pip_wheel(folder: Path) -> str:
    return with_pip(folder, "--no-index", package.wheel())


WAYS: dict[str, Callable[[Path], str]] = {
    "cargo-git": cargo_git,
    "cargo-archive": cargo_archive,
    "pip-wheel": pip_wheel,
    "pip-git": pip_git,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(WAYS), default=list(WAYS))
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            optimized = WAYS[name](Path(folder))
        if "child" not in optimized or "parent" in optimized:
            sys.exit(f"{name}: the needless join was not removed: {optimized}")
        print(f"{name}: {' '.join(optimized.split())}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
