"""Reads the cases that `isoplan fuzz` writes, and reports what went wrong with them.

A case is *known* if the interpreter has run it, and *wide* if it is beyond the interpreter.
"""

import argparse
import json
import os
import subprocess
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from . import binary, environment

Case = dict[str, Any]
# How many cases share a seed.
ROUND = 100
# The dialects in which types mix freely. They share only the core of their grammars.
LOOSE = ("mysql", "sqlite")


def _start(subject: str, dialect: str, seed: int, count: int) -> subprocess.Popen[str]:
    command = [str(binary.path()), "fuzz", subject, "--dialect", dialect]
    command += ["--seed", str(seed), "--count", str(count)]
    layers = ["core", dialect] if dialect in LOOSE else ["core", "standard", dialect]
    if subject in ("texts", "shrink"):
        layers += [f"{dialect}-wide"] if dialect in LOOSE else ["wide", f"{dialect}-wide"]
    for name in layers:
        layer = (environment.ROOT / "tests" / "grammars" / f"{name}.toml").read_text()
        command += ["--grammar", json.dumps(tomllib.loads(layer))]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8")


def cases(subject: str, dialect: str, seed: int, count: int) -> Iterator[tuple[Case, Case]]:
    """Each case, after the round that holds its schema and database."""
    with _start(subject, dialect, seed, count) as process:
        current: Case = {}
        for case in map(json.loads, process.stdout or ()):
            if "ddl" in case:
                current = case
            else:
                yield current, case
    if process.returncode:
        raise RuntimeError(f"isoplan ended with status {process.returncode} in round {current}")


def shrink(dialect: str, seed: int, case: Case, fails: Callable[[Case], bool]) -> Case:
    """The shortest form found of a wide case that still fails."""
    with _start("shrink", dialect, seed, case["number"] + 1) as process:
        for candidate in map(json.loads, process.stdout or ()):
            failed = fails(candidate)
            case = candidate if failed else case
            print(json.dumps(failed), file=process.stdin, flush=True)
    return case


@dataclass
class Tally:
    """How many cases ended in each way, and the failures among them."""

    counts: Counter[str] = field(default_factory=Counter)
    failures: dict[str, list[str]] = field(default_factory=dict)
    # The milliseconds that `same` took on its slowest pair, and that round's seed.
    slowest: tuple[int, ...] = ()

    def fail(self, kind: str, *parts: object) -> None:
        self.counts[f"FAILED: {kind}"] += 1
        text = "\n".join(str(part).strip() for part in parts if part)
        self.failures.setdefault(kind, []).append(text)

    def is_settled(self, setting: Case, case: Case) -> bool:
        """Counts a case that isoplan itself refused or found a fault in."""
        if "fault" in case:
            queries = (case["left"], case["query"])
            self.fail(
                case["fault"],
                f"-- seed {setting['seed']}",
                setting["ddl"],
                *queries,
                case["detail"],
            )
        elif "unsupported" in case:
            self.counts[case["unsupported"][:90]] += 1
        return "fault" in case or "unsupported" in case

    def report(self, title: str, shown: int) -> bool:
        """Prints the shortest failures, then the counts. Returns whether all passed."""
        for kind, texts in self.failures.items():
            for text in sorted(texts, key=len)[:shown]:
                print(f"== {kind}\n{text}\n")
        print(f"{title}: {self.counts.total()} cases")
        for outcome, count in self.counts.most_common():
            print(f"{count:>8}  {outcome}")
        if self.slowest:
            ms, seed = self.slowest
            print(f"the slowest known pair took {ms} ms: --only known --seed {seed}")
        return not self.failures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=int, default=2000, help="how many random cases")
    parser.add_argument("--seed", type=int, default=0, help="the first round's seed")
    parser.add_argument("--only", choices=["known", "wide"], help="one kind of round")
    parser.add_argument(
        "--show", type=int, default=3, help="failures to shrink and print of a kind"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many engines at once")


def run(args: argparse.Namespace, check: Callable[[bool, int, int], Tally]) -> Tally:
    """Shares the rounds out to `check(wide, seed, count)`. Two in three are wide."""
    rounds = -(-args.count // ROUND)
    known = {"known": rounds, "wide": 0, None: rounds // 3}[args.only]
    parts = []
    for wide, first, end in ((True, known, rounds), (False, 0, known)):
        step = -(-(end - first) // args.jobs) or 1
        for start in range(first, end, step):
            count = min(min(start + step, end) * ROUND, args.count) - start * ROUND
            parts.append((wide, args.seed + start, count))
    binary.path()
    total = Tally()
    with ProcessPoolExecutor(args.jobs) as pool:
        for tally in pool.map(check, *zip(*parts, strict=True)):
            total.counts += tally.counts
            total.slowest = max(total.slowest, tally.slowest)
            for kind, texts in tally.failures.items():
                total.failures.setdefault(kind, []).extend(texts)
    return total
