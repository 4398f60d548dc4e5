"""Runs the isoplan command: the one that ISOPLAN_BIN names, or else a release build."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .environment import ROOT, TARGET


class Refused(Exception):
    """isoplan refused its input; the message is what it printed."""


@cache
def path() -> Path:
    """The binary, built first if need be."""
    if given := os.environ.get("ISOPLAN_BIN"):
        return Path(given).absolute()
    build = ["cargo", "build", "--quiet", "--release", "--locked", "--bin", "isoplan"]
    subprocess.run(build, cwd=ROOT, check=True)
    return TARGET / "release" / "isoplan"


def run(*args: str | Path, stdin: str = "") -> str:
    """What a command prints. The exit codes of the verdicts count as success."""
    done = subprocess.run([path(), *args], input=stdin, capture_output=True, text=True, check=False)
    if done.returncode == 2:
        raise Refused(done.stderr.strip())
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(f"isoplan ended with status {done.returncode}: {done.stderr}")
    return done.stdout


class _Stream:
    """A batch that is answered line by line, so that each case can depend on the last."""

    def __init__(self, command: str, *options: str) -> None:
        self.command = [str(path()), command, "--batch", "-", "--jobs", "1", *options]
        self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(self.command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    def ask(self, case: Mapping[str, Any]) -> dict[str, Any]:
        """The answer. A crash, or 20 seconds without an answer, is an internal error."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps(case).encode() + b"\n")
        self.process.stdin.flush()
        if not select.select([self.process.stdout], [], [], 20)[0]:
            self.process.kill()
        if line := self.process.stdout.readline():
            return dict(json.loads(line))
        status, self.process = self.process.wait(), self._start()
        return {"error": f"internal error: isoplan ended with status {status}"}


# One process for each command line.
stream = cache(_Stream)


def rewrites(case: Mapping[str, Any], *options: str) -> dict[str, Any]:
    """An `error`, or as `sql` all that the full search and the search for an engine may write."""
    full = stream("optimize", "--engine", "none", *options).ask(case)
    chosen = stream("optimize", "--alternatives", "6", *options).ask(case)
    if error := full.get("error") or chosen.get("error"):
        return {"error": error}
    answers = [full, chosen, *chosen["alternatives"]]
    return {"sql": list(dict.fromkeys(answer["sql"].strip() for answer in answers))}


def batch(
    command: str, cases: Iterable[Mapping[str, Any]], *options: str | Path
) -> list[dict[str, Any]]:
    """The answer to each case, in order. A case's `schema` must be an absolute path."""
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl", encoding="utf-8") as file:
        file.writelines(json.dumps(case, default=str) + "\n" for case in cases)
        file.flush()
        output = run(command, "--batch", file.name, *options)
    return [json.loads(line) for line in output.split("\n") if line]
