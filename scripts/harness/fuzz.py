"""Reads the cases that `isoplan fuzz` writes, and reports what went wrong with them."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from . import binary

Case = dict[str, Any]


def cases(subject: str, dialect: str, seed: int, count: int) -> Iterator[tuple[Case, Case]]:
    """Each case, after the round that holds its schema and database."""
    options = ["--dialect", dialect, "--seed", str(seed), "--count", str(count)]
    command = [str(binary.path()), "fuzz", subject, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        current: Case = {}
        for case in map(json.loads, process.stdout or ()):
            if "ddl" in case:
                current = case
            else:
                yield current, case
    if process.returncode:
        raise RuntimeError(f"isoplan ended with status {process.returncode} in round {current}")


@dataclass
class Tally:
    """How many cases ended in each way, and the failures among them."""

    counts: Counter[str] = field(default_factory=Counter)
    failures: dict[str, list[str]] = field(default_factory=dict)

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
        return not self.failures
