"""Agreement statistics: arrays and DataFrames in, named results out.

A table of ratings has a row for each item and a column for each rater, with NaN or None where a rating is
missing; a long DataFrame with the columns `item`, `rater` and `value` serves too. To allow for items that
share a subject, pass `categorical(table, subject=...)` or `measured(table, subject=...)` in its place.
A figure that the data do not define is NaN, with the reason in `undefined`.
"""

lazy from qcmonitor.stats.alpha import krippendorff_alpha
lazy from qcmonitor.stats.bootstrapping import bootstrap
lazy from qcmonitor.stats.coefficients import (
    brennan_prediger,
    cohen_kappa,
    conger_kappa,
    fleiss_kappa,
    fleiss_kappa_category,
    gwet_ac,
    percent_agreement,
    unanimous_agreement,
)
lazy from qcmonitor.stats.contingency import (
    bangdiwala_b,
    bhapkar,
    contingency_table,
    maxwell_re,
    rater_bias,
    stuart_maxwell,
)
lazy from qcmonitor.stats.correlations import kendall_w, mean_pearson, mean_spearman
lazy from qcmonitor.stats.inputs import categorical, measured
lazy from qcmonitor.stats.inter_intra import inter_intra_reliability
lazy from qcmonitor.stats.intraclass import fixed_rater_icc, icc, lin_ccc, standard_error_of_measurement
lazy from qcmonitor.stats.limits_of_agreement import bland_altman, mixed_limits_of_agreement
lazy from qcmonitor.stats.planning import plan_width, population_table, simulate_grid
lazy from qcmonitor.stats.rater_pairs import light_kappa, pairwise_icc, pairwise_kappa
lazy from qcmonitor.stats.reml import icc_reml
lazy from qcmonitor.stats.rolling import rolling_icc, rolling_kappa, rolling_mean
lazy from qcmonitor.stats.sample_sizes import icc_sample_size, kappa_sample_size
lazy from qcmonitor.stats.variance_ratios import finn, iota, robinson_a

__all__ = [
    "bangdiwala_b",
    "bhapkar",
    "bland_altman",
    "bootstrap",
    "brennan_prediger",
    "categorical",
    "cohen_kappa",
    "conger_kappa",
    "contingency_table",
    "finn",
    "fixed_rater_icc",
    "fleiss_kappa",
    "fleiss_kappa_category",
    "gwet_ac",
    "icc",
    "icc_reml",
    "icc_sample_size",
    "inter_intra_reliability",
    "iota",
    "kappa_sample_size",
    "kendall_w",
    "krippendorff_alpha",
    "light_kappa",
    "lin_ccc",
    "maxwell_re",
    "mean_pearson",
    "mean_spearman",
    "measured",
    "mixed_limits_of_agreement",
    "pairwise_icc",
    "pairwise_kappa",
    "percent_agreement",
    "plan_width",
    "population_table",
    "rater_bias",
    "robinson_a",
    "rolling_icc",
    "rolling_kappa",
    "rolling_mean",
    "simulate_grid",
    "standard_error_of_measurement",
    "stuart_maxwell",
    "unanimous_agreement",
]
