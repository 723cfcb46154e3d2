"""Stored rows as the DataFrames that the API returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy import pandas as pd

type Frame = pd.DataFrame  # for the fields of a dataclass, which would otherwise load pandas

_FIGURES = ("estimate", "ci_low", "ci_high")  # numbers, even where all are undefined


def frame_of(rows: Iterable[Mapping[Any, Any]], columns: Sequence[str]) -> pd.DataFrame:
    """Columns named `..._at` become times in UTC, from microseconds or from datetimes."""
    listed = list(rows)
    frame = pd.DataFrame(
        {name: pd.Series([row.get(name) for row in listed], dtype=object) for name in columns}
    )
    for name in columns:
        if name.endswith("_at"):
            frame[name] = pd.to_datetime(frame[name], unit="us", utc=True)
        elif name in _FIGURES:
            frame[name] = frame[name].astype(float)
    return frame.infer_objects()
