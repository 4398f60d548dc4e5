"""Pieces of notebook output. All text is escaped here."""

from collections.abc import Iterable
from html import escape


def heading(title: str, detail: str = "") -> str:
    return f"<p><strong>{escape(title)}</strong> {escape(detail)}</p>"


def code(text: str) -> str:
    return f'<pre style="white-space: pre-wrap">{escape(text)}</pre>'


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        inner = (f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(inner)}</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"
