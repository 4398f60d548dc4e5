"""Replays an engine's own tests: each query goes through `optimize`, and both forms are run."""

import argparse
import json
import re
import shutil
import signal
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from statistics import mean
from typing import Any

from . import binary, environment, results, rows
from .scratch import Engine, Failed
from .statements import Statement, tokens

REFUSED = "refused"
UNREAD = "a statement of the schema is refused"
FAILED = "FAILED: "
# A query that gains nothing comes back as it was. This one always gains, so it is written anew.
WRAPPED = "SELECT * FROM ({}) AS wrapped WHERE 1 = 1"


@dataclass
class Outcome:
    file: str
    line: int
    query: str
    kind: str
    output: str = ""
    detail: str = ""
    schema: list[str] = field(default_factory=list)


@cache
def _subject(definition: str) -> str:
    """The name of what a statement defines, or else its text."""
    kinds = "TABLE|VIEW|FUNCTION|AGGREGATE|MACRO|TYPE|DOMAIN|INTO"
    named = rf'(?is).*?\b(?:{kinds})\s+(?:IF\s+(?:NOT\s+)?EXISTS\s+|ONLY\s+|\w+\.|")*(\w+)'
    return name[1].lower() if (name := re.match(named, definition)) else definition


def _compare(engine: Engine, sql: str, original: results.Result, output: str) -> tuple[str, str]:
    """How an output fares beside the result of `sql`, and the details."""

    def observe(text: str) -> results.Result:
        with engine.attempt(keep=False):
            return engine.observe(text)

    ordered = results.is_ordered(sql)
    try:
        actual = observe(output)
    except Failed as error:
        kind, detail = "the output fails", str(error)
    else:
        if not (found := results.difference(original, actual, ordered)):
            return "the same result", ""
        kind, detail = f"the {found.kind} differ", str(found)
        if not found.is_in_rows:
            return FAILED + kind, detail
        with suppress(Failed):
            if not rows.difference(sql, actual.rows, lambda text: observe(text).rows):
                return "the same result but for ties", detail
    # It may read the clock, draw random numbers, or have changed what it reads.
    try:
        varies = any(results.difference(original, observe(sql), ordered) for _ in range(8))
    except Failed:
        return "the original runs only once", detail
    is_excused = varies and kind != "the output fails"
    return "the same names and types, and rows that vary" if is_excused else FAILED + kind, detail


@dataclass
class Replay:
    """One file's run."""

    dialect: str
    engine: Engine
    file: str
    # The lines whose queries are checked, or None for all.
    lines: Collection[int] | None
    wrap: bool
    # The statements that made the schema as it stands.
    schema: list[str] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    outcomes: list[Outcome] = field(default_factory=list)

    def run(self, statement: Statement) -> None:
        """Checks a query, or runs another statement. Tests hold many that are meant to fail."""
        with suppress(Failed):
            if statement.is_query():
                sql = WRAPPED.format(statement.text) if self.wrap else statement.text
                with self.engine.attempt(keep=True):
                    original = self.engine.observe(sql)
                if self.lines is None or statement.line in self.lines:
                    self.outcomes.append(self._check(statement, sql, original))
            elif not statement.matches(r"EXPLAIN\b"):
                self.engine.run(statement.text)
                if statement.is_definition():
                    self.schema.append(f"{statement.text};")

    def _optimize(self, sql: str) -> tuple[list[str], dict[str, Any]]:
        """The answer, and its schema. That lacks each object of which a statement is refused."""
        while True:
            schema = [text for text in self.schema if _subject(text) not in self.unread]
            answer = binary.rewrites(
                {"ddl": "\n".join(schema), "query": sql}, "--dialect", self.dialect
            )
            if not (place := re.match(r"ddl:(\d+):", answer.get("error", ""))):
                return schema, answer
            ends = accumulate(text.count("\n") + 1 for text in schema)
            refused = schema[bisect_left([*ends], int(place[1]))]
            self.unread.add(_subject(refused))
            self.outcomes.append(Outcome(self.file, 0, refused, UNREAD, detail=answer["error"]))

    def _check(self, statement: Statement, sql: str, original: results.Result) -> Outcome:
        schema, answer = self._optimize(sql)
        kind, output, detail = "the same text", "", answer.get("error", "")
        if detail:
            kind = FAILED + "isoplan crashes" if "internal error" in detail else REFUSED
        for output in (it for it in answer.get("sql", []) if tokens(it) != tokens(sql)):
            kind, detail = _compare(self.engine, statement.text, original, output)
            if kind.startswith(FAILED):
                break
        schema = schema if kind.startswith(FAILED) else []
        return Outcome(self.file, statement.line, sql, kind, output, detail, schema)


def _reason(message: str) -> str:
    """A refusal without the names and places in it."""
    return re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'|\d+", "_", message.split("\n")[0])[:110]


def _describe(outcome: Outcome) -> Iterator[str]:
    yield f"== {outcome.file}:{outcome.line}: {outcome.kind}"
    words = set(re.findall(r"\w+", outcome.query.lower()))
    yield from (definition for definition in outcome.schema if _subject(definition) in words)
    yield from ("-- original", outcome.query, "-- output", outcome.output, outcome.detail, "")


def _report(outcomes: list[Outcome], folder: Path) -> str:
    """Writes the differences, their schemas and the refusals, and returns a summary."""
    shutil.rmtree(folder / "schemas", ignore_errors=True)
    (folder / "schemas").mkdir(parents=True)
    failed = [outcome for outcome in outcomes if outcome.kind.startswith(FAILED)]
    excused = [o for o in outcomes if o.detail and not o.kind.startswith((REFUSED, UNREAD, FAILED))]
    for name, chosen in (("differences", failed), ("excused", excused)):
        (folder / f"{name}.txt").write_text("\n".join(s for o in chosen for s in _describe(o)))
    lines: dict[str, list[int]] = {}
    for outcome in failed:
        lines.setdefault(outcome.file, []).append(outcome.line)
        name = f"{outcome.file.replace('/', '-')}-{outcome.line}.sql"
        (folder / "schemas" / name).write_text("\n".join(outcome.schema))
    (folder / "failed.json").write_text(json.dumps(lines))

    reasons: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.kind in (REFUSED, UNREAD):
            reasons.setdefault(_reason(outcome.detail), []).append(outcome)
    ranked = sorted(reasons.items(), key=lambda item: -len(item[1]))
    with (folder / "refusals.txt").open("w") as file:
        for reason, group in ranked:
            print(f"== {len(group)}: {reason}", file=file)
            for o in sorted(group, key=lambda outcome: len(outcome.query)):
                query, message = " ".join(o.query.split())[:200], o.detail.split("\n")[0][:120]
                print(f"{o.file}:{o.line}: {query}  -- {message}", file=file)

    counts = Counter(outcome.kind for outcome in outcomes if outcome.kind != UNREAD)
    summary = ["The commonest refusals:"]
    summary += [f"{len(group):>8}  {reason}" for reason, group in ranked[:15]]
    summary.append(f"{counts.total()} queries, of which {_share_read(outcomes):.1%} are read:")
    summary += [f"{count:>8}  {kind}" for kind, count in counts.most_common()]
    return "\n".join([*summary, f"The details are in {folder}"])


def _share_read(outcomes: list[Outcome]) -> float:
    return mean(outcome.kind != REFUSED for outcome in outcomes if outcome.kind != UNREAD)


def arguments(description: str | None, dialect: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", nargs="*", default=["*"], help="names of files, or patterns")
    parser.add_argument("--failed", action="store_true", help="only the report's differences")
    parser.add_argument("--wrap", action="store_true", help="have each query written anew")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only each Nth file")
    parser.add_argument("--jobs", type=int, default=1, help="how many files at once")
    parser.add_argument("--min-read", type=float, default=0, help="the least share that passes")
    report = environment.TARGET / f"replay-{dialect}"
    parser.add_argument("--report", type=Path, default=report, help="the folder to write to")
    return parser


def main(
    args: argparse.Namespace,
    files: list[str],
    replay: Callable[[str, Collection[int] | None], list[Outcome]],
) -> int:
    """Replays the files that the arguments choose, and returns the exit status."""
    lines = json.loads((args.report / "failed.json").read_text()) if args.failed else {}
    files = [file for file in files if file in lines or not args.failed]
    files = [f for f in files if any(fnmatch(f, name) for name in args.files)][:: args.every]
    binary.path()
    # A worker has no server to stop, so it may end at once.
    ends_at_once = partial(signal.signal, signal.SIGTERM, signal.SIG_DFL)
    with ProcessPoolExecutor(args.jobs, initializer=ends_at_once) as pool:
        outcomes = [o for part in pool.map(replay, files, map(lines.get, files)) for o in part]
    if not outcomes:
        raise SystemExit("no query was chosen")
    print(_report(outcomes, args.report))
    differs = any(outcome.kind.startswith(FAILED) for outcome in outcomes)
    return int(differs or _share_read(outcomes) < args.min_read)
