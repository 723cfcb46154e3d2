"""Agreement statistics: arrays and DataFrames in, named results out.

A table of ratings has a row for each item and a column for each rater, with NaN or None where a rating is
missing; a long DataFrame with the columns `item`, `rater` and `value` serves too. To allow for items that
share a subject, pass `categorical(table, subject=...)` or `measured(table, subject=...)` in its place.
A figure that the data do not define is NaN, with the reason in `undefined`.
"""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "alpha": ["krippendorff_alpha"],
    "bootstrapping": ["bootstrap"],
    "coefficients": [
        "brennan_prediger",
        "cohen_kappa",
        "conger_kappa",
        "fleiss_kappa",
        "fleiss_kappa_category",
        "gwet_ac",
        "percent_agreement",
        "unanimous_agreement",
    ],
    "contingency": [
        "bangdiwala_b",
        "bhapkar",
        "contingency_table",
        "maxwell_re",
        "rater_bias",
        "stuart_maxwell",
    ],
    "correlations": ["kendall_w", "mean_pearson", "mean_spearman"],
    "inputs": ["categorical", "measured"],
    "inter_intra": ["inter_intra_reliability"],
    "intraclass": ["fixed_rater_icc", "icc", "lin_ccc", "standard_error_of_measurement"],
    "limits_of_agreement": ["bland_altman", "mixed_limits_of_agreement"],
    "planning": ["plan_width", "population_table", "simulate_grid"],
    "rater_pairs": ["light_kappa", "pairwise_icc", "pairwise_kappa"],
    "reml": ["icc_reml"],
    "rolling": ["rolling_icc", "rolling_kappa", "rolling_mean"],
    "sample_sizes": ["icc_sample_size", "kappa_sample_size"],
    "variance_ratios": ["finn", "iota", "robinson_a"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    # Loaded on first use, since the monitor needs only a few of these modules.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
