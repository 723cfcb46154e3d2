"""Agreement statistics of one file or DataFrame. It needs no study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qcmonitor.config.sources import DecimalMark
from qcmonitor.errors import UserError, suggestion
from qcmonitor.sources.ratings import read_ratings
from qcmonitor.stats.catalogue import Request
from qcmonitor.stats.findings import SELECTIONS, Agreement
from qcmonitor.stats.inputs import categorical, measured
from qcmonitor.stats.limits_of_agreement import Against, Unit
from qcmonitor.stats.ratings import Ratings
from qcmonitor.words import count


def agreement(
    given: Path | Any,
    *,
    scale: str,
    categories: Sequence[str] | None = None,
    wide: bool = False,
    raters: Sequence[str] | None = None,
    subject: str | None = None,
    condition: str | None = None,
    task: str | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    unit: Unit = "difference",
    against: Against = "mean",
    acceptable: float | None = None,
    weights: Sequence[float] = (),
    everything: bool = False,
    seed: int = 0,
) -> Agreement:
    """The recommended statistics for the scale or, with `everything`, all that apply.

    `weights` are the credit for grades that are 0, 1, 2... steps apart.
    """
    if scale not in SELECTIONS:
        raise UserError(f"There is no scale {scale!r}. {suggestion(scale, SELECTIONS)}")
    if condition and not subject:
        raise UserError("A condition is part of a repeated-measures model. Name the subject column as well.")
    if len(weights) and not SELECTIONS[scale].graded:
        raise UserError("Weights give credit to near misses, so they need --scale ordinal.")
    read = read_ratings(
        Path(given) if isinstance(given, str) else given,
        scale=scale,
        categories=categories,
        wide=wide,
        raters=raters,
        subject=subject,
        condition=condition,
        task=task,
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
    )
    if read.categories:
        positions = range(len(read.categories))
        table = replace(categorical(read.cells, positions, subject=read.subject), categories=read.categories)
    else:
        table = measured(read.cells, subject=read.subject, condition=read.condition)
    table = replace(table, raters=read.raters)
    if not table.n_items:
        raise UserError(
            f"In {read.name} no item has two ratings. Check that the raters name the items alike."
        )
    request = Request(table, unit, against, acceptable, seed, tuple(weights), read.replicates)
    about_limits = acceptable is not None or condition or (unit, against) != ("difference", "mean")
    if about_limits and (read.categories or not request.two):
        raise UserError(
            "--acceptable, --unit, --against and --condition concern limits of agreement, which compare "
            "two raters' measurements. Use them with --scale continuous and --raters A,B."
        )
    findings = SELECTIONS[scale].findings(request, everything=everything)
    return Agreement(read.name, scale, request, findings, (*read.notes, *_notes(table, len(read.items))))


def _notes(table: Ratings, items_read: int) -> list[str]:
    notes, complete = [], table.complete().n_items
    if lone := items_read - table.n_items:
        notes.append(f"Left out {count(lone, 'item')} with only one rating.")
    if complete < table.n_items:
        users = "iota, Finn" if table.categories else "the classic ICCs, iota, Robinson"
        notes.append(
            f"Every rater rated {complete:,} of the {count(table.n_items, 'item')}. Only those enter "
            f"{users}, Kendall and the correlations."
        )
    if table.subject is not None and table.subjects is not None:
        notes.append(
            f"The items come from {count(len(np.unique(table.subject)), 'subject')}. Intervals allow for "
            "that. Of what --all adds, the classic limits and the chi-square and F tests do not."
        )
    if not table.categories and len(table.raters) > 2:
        notes.append("For limits of agreement, choose two raters with --raters A,B.")
    return notes
