"""Which few statistics are worth reading first, by key, and why. The headline comes first."""

from qcmonitor.stats.catalogue import Request

_PERCENT = "How often two raters give the same answer. Chance alone can make it high."
_GWET = "Barely moves with prevalence. If it is far above kappa, one class dominates: report both."


def _unless_subjects_repeat(request: Request, key: str, reason: str) -> dict[str, str]:
    """Chi-square tests take the items to be independent."""
    return {key: reason} if request.table.subjects is None else {}


def nominal_advice(request: Request) -> dict[str, str]:
    if request.two:
        return {
            "cohen_kappa": "Agreement beyond chance, the usual figure for two raters.",
            "percent_agreement": _PERCENT,
            "gwet_ac": _GWET,
        } | _unless_subjects_repeat(
            request, "stuart_maxwell", "A small p means that the raters favour different categories."
        )
    return {
        "fleiss_kappa": "Agreement beyond chance for several raters, from every item with two ratings.",
        "percent_agreement": _PERCENT,
        "krippendorff_alpha_nominal": "Like kappa, but an item counts for more when more raters rated it.",
        "gwet_ac": _GWET,
    }


def ordinal_advice(request: Request) -> dict[str, str]:
    weighted = "Agreement beyond chance, in which a near miss costs less than a far one."
    advice = {}
    if request.credits:
        key = "cohen_kappa_custom" if request.two else "conger_kappa_custom"
        advice[key] = "Agreement beyond chance, with the credit that you chose for near misses."
    if request.two:
        return {
            **advice,
            "cohen_kappa_quadratic": weighted,
            "percent_agreement": _PERCENT,
            "gwet_ac_quadratic": _GWET,
        } | _unless_subjects_repeat(
            request, "rater_bias", "The share of disagreements in which the second rater is higher."
        )
    return {
        **advice,
        "conger_kappa_quadratic": f"{weighted} It extends Cohen's kappa to several raters.",
        "percent_agreement": _PERCENT,
        "krippendorff_alpha_ordinal": "Uses the order of the grades, and not their spacing.",
        "gwet_ac_quadratic": _GWET,
    }


def _icc_advice(request: Request) -> dict[str, str]:
    """First comes an interval that holds. The F interval does not, where a few raters differ in bias."""
    table, advice = request.table, {}
    meaning = "The share of variation that lies between items; a bias counts against it."
    incomplete = table.complete().n_items < table.n_items
    if not request.two and (incomplete or table.subjects is None):
        advice["icc_reml"] = (
            f"{meaning} It uses every rating, and its interval holds for other raters like these."
        )
    if incomplete:
        advice["krippendorff_alpha_interval"] = (
            "Uses every item with two ratings, and assumes no normal errors."
        )
    else:
        opening = "Narrower, as a rule, since it leaves out the choice of raters." if advice else meaning
        advice["fixed_rater_icc"] = (
            f"{opening} Its interval is for these very raters, and assumes no normal errors."
        )
    advice["icc_a_1"] = (
        "From the items that all rated, with the F interval that other packages print. "
        "That covers too rarely where a few raters differ in bias, or errors have heavy tails."
    )
    return advice


def continuous_advice(request: Request) -> dict[str, str]:
    table, advice = request.table, _icc_advice(request)
    if request.two and table.subjects is not None:
        advice["mixed_limits_of_agreement"] = (
            "Where 95% of differences lie, allowing for repeated subjects."
            + (
                ""
                if table.condition is None
                else " Differences between conditions are left out of the spread."
            )
        )
    elif request.two:
        advice["bland_altman"] = (
            "Where 95% of differences lie. Unlike an ICC, it does not move with case mix."
        )
    return advice | {"standard_error_of_measurement": "The typical error of one rating, in its own units."}
