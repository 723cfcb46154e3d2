"""`[tasks.NAME]`: one question that raters answer."""

import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from qcmonitor.config.base import Table

MOST_CATEGORIES = 500


def spelling_key(text: str) -> str:
    """The same for all spellings of one answer: `Neg` and ` neg`, or `1` and `1.0`."""
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split())
    whole, point, fraction = plain.partition(".")
    if point and whole.lstrip("+-").isdigit() and fraction.isdigit():
        return f"{whole}.{fraction.rstrip('0')}".rstrip(".")
    return plain


def _as_text(given: Any) -> Any:
    """TOML lets people write 2 or true for an answer."""
    return str(given).lower() if isinstance(given, bool | int | float) else given


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


_Text = Annotated[str, BeforeValidator(_as_text)]


class Task(Table):
    scale: Literal["nominal", "ordinal", "continuous", "multilabel", "mask"]
    categories: tuple[_Text, ...] = Field(default=(), max_length=MOST_CATEGORIES)
    minimum: float | None = Field(default=None, gt=0, lt=1, strict=True)
    reading: Literal["blind", "assisted"] = "assisted"
    gold_sampling: Literal["unknown", "random"] = "unknown"
    crowd: bool = False  # the researchers are many untrained observers, whose pooled answer is scored too
    unit: str = ""
    acceptable_difference: float | None = Field(default=None, gt=0, strict=True)
    # For masks: the voxel values or segment names that make up each category
    structures: dict[str, Annotated[tuple[_Text, ...], BeforeValidator(_as_list)]] = {}
    surface_tolerance: float = Field(default=2.0, ge=0, strict=True)  # for surface Dice, in mm or pixels

    @model_validator(mode="after")
    def _categories_suit_the_scale(self) -> Self:
        least = {"nominal": 2, "ordinal": 2, "multilabel": 1}.get(self.scale, 0)
        if len(self.categories) < least:
            raise ValueError(f'the {self.scale} scale needs its answers, such as categories = ["no", "yes"]')
        if self.scale == "continuous" and self.categories:
            raise ValueError('a continuous task has no categories; remove them, or use scale = "ordinal"')
        if self.acceptable_difference and self.scale != "continuous":
            raise ValueError("acceptable_difference is for continuous tasks; remove it")
        if self.crowd and self.scale == "mask":
            raise ValueError("outlines are not pooled; remove crowd")
        if self.structures and (self.scale != "mask" or set(self.structures) != set(self.categories)):
            raise ValueError(
                "structures is for mask tasks, and gives the voxel values or segment names of each of the "
                'categories, as in structures = { liver = [1, 2], tumour = "Neoplasm" }'
            )
        seen: dict[str, str] = {}
        for category in self.categories:
            key = spelling_key(category)
            if not key:
                raise ValueError("categories has an empty name; remove it, as an empty cell is no answer")
            if self.scale == "multilabel" and ("|" in category or key == "none"):
                raise ValueError(f'"|" joins options and "none" means no option, so rename {category!r}')
            if key in seen:
                raise ValueError(f"categories {seen[key]!r} and {category!r} are the same answer; remove one")
            seen[key] = category
        return self
