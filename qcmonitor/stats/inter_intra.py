"""Reliability between and within raters who each measure every item several times."""

from dataclasses import dataclass, field
from math import nan, sqrt
from typing import Any

import numpy as np
import scipy

from qcmonitor.errors import UserError
from qcmonitor.stats.intraclass import MeanSquares


@dataclass(frozen=True)
class InterIntra:
    """`random` generalises to other raters and `fixed` does not. Bounds are one-sided, at 95%."""

    inter_random: float = nan
    inter_fixed: float = nan
    intra_random: float = nan
    intra_fixed: float = nan
    intra_by_rater: dict[str, float] = field(default_factory=dict)  # each rater's `intra_random`
    f_inter: float = nan
    p_inter: float = nan
    f_intra: float = nan
    p_intra: float = nan
    lower_inter_random: float = nan
    lower_inter_fixed: float = nan
    lower_intra: float = nan
    sem_intra: float = nan
    sem_inter_random: float = nan
    sem_inter_fixed: float = nan
    n_items: int = 0
    undefined: str | None = None


def inter_intra_reliability(ratings: Any, *, rho0_inter: float = 0.6, rho0_intra: float = 0.8) -> InterIntra:
    """Eliasziw et al. (1994, Phys Ther 74:777). The tests are against the reliabilities `rho0_*`.

    `ratings` is an array of items by raters by replicates, or a long DataFrame whose rows repeat an `item`
    and `rater`. Only items with every replicate of every rater count.
    """
    values, raters = _cube(ratings)
    n, t, m = values.shape
    if min(n, t, m) < 2:
        return InterIntra(n_items=n, undefined="it takes two items that every rater measured equally often")
    means = MeanSquares.of(values.mean(2))
    items, between, mixed = m * means.items, m * means.raters, m * means.error
    errors = (values - values[..., :1]).var(2, ddof=1).mean(0)
    error = float(errors.mean())
    if not (items and mixed and error):
        return InterIntra(n_items=n, undefined="items, raters and replicates must each show some variation")

    var_item, var_rater, var_mixed = (
        (items - mixed) / (m * t),
        (between - mixed) / (m * n),
        (mixed - error) / m,
    )
    stable, stable_fixed = var_item + var_rater + var_mixed, var_item + var_mixed
    inter_random, inter_fixed = var_item / (stable + error), var_item / (stable_fixed + error)
    df_mixed, df_intra, special = (n - 1) * (t - 1), n * (m - 1), scipy.special

    def lower(rho: float, random: bool) -> float:
        terms = np.array([t * random * between, (n * (t - 1) - t * random) * mixed, n * t * (m - 1) * error])
        parts = rho * terms + [0, n * mixed, 0]
        df = parts.sum() ** 2 / (parts**2 / [t - 1, df_mixed, n * t * (m - 1)]).sum()  # Satterthwaite
        f = special.fdtri(n - 1, max(df, 1), 0.95)
        return float(n * (items - f * mixed) / (n * items + f * terms.sum()))

    f_inter = (1 - rho0_inter) * items / ((1 + (t - 1) * rho0_inter) * mixed)
    f_intra = (1 - rho0_intra) * items / ((1 + (m - 1) * rho0_intra) * t * error)
    bound = items / t / float(special.fdtri(n - 1, df_intra, 0.95))
    return InterIntra(
        inter_random=inter_random,
        inter_fixed=inter_fixed,
        intra_random=stable / (stable + error),
        intra_fixed=stable_fixed / (stable_fixed + error),
        intra_by_rater={
            rater: stable / (stable + own) if stable + own else nan
            for rater, own in zip(raters, errors.tolist(), strict=True)
        },
        f_inter=f_inter,
        p_inter=float(special.fdtrc(n - 1, df_mixed, f_inter)),
        f_intra=f_intra,
        p_intra=float(special.fdtrc(n - 1, df_intra, f_intra)),
        lower_inter_random=lower(inter_random, True),
        lower_inter_fixed=lower(inter_fixed, False),
        lower_intra=(bound - error) / (bound + (m - 1) * error),
        sem_intra=sqrt(error),
        sem_inter_random=sqrt(max(var_rater + var_mixed + error, 0)),
        sem_inter_fixed=sqrt(var_mixed + error),
        n_items=n,
    )


def _cube(ratings: Any) -> tuple[Any, list[str]]:
    if not hasattr(ratings, "columns"):
        values = np.asarray(ratings, dtype=float)
        if values.ndim != 3:
            raise UserError("Give an array of items by raters by replicates, or a long DataFrame.")
        return values[~np.isnan(values).any((1, 2))], [str(i + 1) for i in range(values.shape[1])]
    rows = ratings.dropna(subset="value")
    item, (rater, raters) = rows["item"].factorize()[0], rows["rater"].factorize()
    cells, cell, counts = np.unique(item * len(raters) + rater, return_inverse=True, return_counts=True)
    replicates = int(np.bincount(counts, minlength=2)[1:].argmax()) + 1  # the usual number
    whole = np.bincount(cells // max(len(raters), 1), counts == replicates) == len(raters)
    order = np.argsort(cell, kind="stable")
    values = rows["value"].to_numpy(dtype=float)[order[whole[item[order]]]]
    return values.reshape(whole.sum(), len(raters), replicates), list(map(str, raters))
