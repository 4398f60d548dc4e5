"""What the jobs return."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from isoplan import _html
from isoplan._errors import Error

if TYPE_CHECKING:
    from isoplan._core import Plan
    from isoplan._schema import Dialect


@dataclass(frozen=True)
class Column:
    """A column of a table or of a plan's output."""

    name: str
    type: str
    nullable: bool


@dataclass(frozen=True)
class Optimized:
    """The cheapest plan that was found. `stop` says why the search ended."""

    plan: Plan = field(repr=False)
    cost_before: float
    cost_after: float
    stop: str
    dialect: Dialect = field(repr=False)

    @cached_property
    def sql(self) -> str:
        """The plan as a query in `dialect`."""
        return self.plan.sql(self.dialect)

    def __getstate__(self) -> dict[str, object]:
        # A pickled plan forgets the text that it was read from, so the SQL is written first.
        with suppress(Error):
            return {**self.__dict__, "sql": self.sql}
        return self.__dict__

    def __str__(self) -> str:
        return self.sql

    def _repr_html_(self) -> str:
        costs = f"estimated cost {self.cost_before:,.0f} → {self.cost_after:,.0f} ({self.stop})"
        return _html.heading("optimized", costs) + _html.code(self.sql)


@dataclass(frozen=True)
class Comparison:
    """Whether two queries give the same result. It is true only if that was proved.

    `assumes` lists what a proof needed beyond the schema: "errors", "ties" or "function:NAME".
    With "errors", `may_fail` names the expressions that need not fail alike on both sides.
    `witness` holds the INSERT statements of a database on which the results differ; it is empty
    if they differ on empty tables. `parameters` gives the values of parameters such as "$1" for it.
    `now` is the time in UTC that it needs, if the results may agree at any other.
    `reason` explains any verdict but "equivalent".
    """

    verdict: Literal["equivalent", "different", "unknown"]
    assumes: tuple[str, ...]
    witness: str | None
    reason: str | None
    notes: tuple[str, ...]
    may_fail: tuple[str, ...] = ()
    parameters: Mapping[str, object] = field(default_factory=dict, hash=False)
    now: str | None = None

    def __bool__(self) -> bool:
        return self.verdict == "equivalent"

    def _detail(self) -> str:
        return f"assuming {', '.join(self.assumes)}" if self.assumes else self.reason or ""

    def _lines(self) -> list[str]:
        failures = [f"may fail: {it}" for it in self.may_fail]
        notes = [f"note: {note}" for note in self.notes]
        values = [f"{name} = {value!r}" for name, value in self.parameters.items()]
        values += [f"now = {self.now} UTC"] if self.now else []
        return [*(self.witness or "").splitlines(), *values, *failures, *notes]

    def __str__(self) -> str:
        detail = self._detail()
        return "\n".join([f"{self.verdict}: {detail}" if detail else self.verdict, *self._lines()])

    def _repr_html_(self) -> str:
        lines = "\n".join(self._lines())
        return _html.heading(self.verdict, self._detail()) + (_html.code(lines) if lines else "")
