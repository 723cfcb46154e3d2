"""Sorts, filters and pages a table as the address asks, so that every state of it can be bookmarked."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from flask import request

PAGE_ROWS = 50


@dataclass(frozen=True)
class Order:
    column: str
    descending: bool
    page: int  # from 1

    @classmethod
    def asked(cls, columns: Collection[str], default: str) -> Self:
        """A leading "-" is descending. What makes no sense gives the default."""
        sort = request.args.get("sort", "")
        sort = sort if sort.removeprefix("-") in columns else default
        page = min(max(request.args.get("page", 1, type=int), 1), 10**9)
        return cls(sort.removeprefix("-"), sort.startswith("-"), page)

    @property
    def rows(self) -> slice:
        return slice((self.page - 1) * PAGE_ROWS, self.page * PAGE_ROWS)


@dataclass(frozen=True)
class Table:
    rows: Sequence[Any]  # of this page
    total: int  # that match
    order: Order
    choices: Mapping[str, list[str]] = field(default_factory=dict)  # for each filter

    @property
    def pages(self) -> int:
        return last_page(self.total)


def last_page(total: int) -> int:
    return max(-(-total // PAGE_ROWS), 1)


def table[Row](
    rows: Iterable[Row],
    *,
    columns: Mapping[str, Callable[[Row], Any]],
    default: str,
    filters: Mapping[str, Callable[[Row], str]] | None = None,
    text: Callable[[Row], str],
) -> Table:
    """`columns` gives what each sorts by, with None last. `text` is what a search looks in."""
    found, order, filters = list(rows), Order.asked(columns, default), filters or {}
    choices = {name: sorted(set(map(value, found))) for name, value in filters.items()}
    for name, value in filters.items():
        if wanted := request.args.get(name):
            found = [row for row in found if value(row) == wanted]
    for word in request.args.get("q", "").casefold().split()[:20]:
        found = [row for row in found if word in text(row).casefold()]
    key = columns[order.column]
    known = sorted((row for row in found if key(row) is not None), key=key, reverse=order.descending)
    found = known + [row for row in found if key(row) is None]
    order = Order(order.column, order.descending, min(order.page, last_page(len(found))))
    return Table(found[order.rows], len(found), order, choices)


def records(frame: Any) -> list[Any]:
    """A DataFrame's rows, with None for what is missing."""
    return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False))
