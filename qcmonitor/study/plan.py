"""How soon would the monitor catch a drop? The real detector is run on simulated trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from qcmonitor.config.settings import Monitoring
from qcmonitor.errors import UserError
from qcmonitor.monitor.rehearsal import Rehearsal, rehearse, with_drop
from qcmonitor.simulation.trial import Trial
from qcmonitor.stats.sample_sizes import class_shares

STEADY_WEEKS, FOLLOWED_WEEKS = 16, 52
MOST_LABELS = 200_000_000  # simulated in all, which takes some minutes


@dataclass(frozen=True)
class Catch:
    """Weeks count from the drop. They are NaN where too few trials had an alert within the year."""

    expert_reads_a_week: float
    median_weeks: float
    nine_in_ten_weeks: float
    median_labels: float  # that the researcher made in the meantime
    caught: float  # the share of trials with an alert within the year
    trials: int  # leaving out those in which the researcher had a false alert first


def plan_monitoring(
    expert_reads_a_week: Sequence[float],
    *,
    before: float,
    after: float,
    prevalence: float | Sequence[float] | None = 0.5,
    ordered: bool = False,
    researchers: int = 5,
    labels_a_week: float = 50,
    algorithm: bool = True,
    false_alert_every: float | None = None,
    minimum: float | None = None,
    trials: int = 100,
    rng: np.random.Generator | int = 0,
    progress: Callable[[str], object] = lambda _: None,
) -> list[Catch]:
    """One researcher's kappa or ICC against the experts falls from `before` to `after`.

    The expert reads are a random sample of the whole team's work. No `prevalence` means measurements.
    """
    team_labels = researchers * labels_a_week
    budget = Monitoring().false_alert_every if false_alert_every is None else false_alert_every
    if not 0 < after < before < 1:
        raise UserError("The kappa or ICC must fall, between 0 and 1: for example --from 0.85 --to 0.7.")
    if minimum is not None and not 0 < minimum < before:
        raise UserError("The minimum must lie between 0 and the researcher's usual kappa or ICC.")
    if not (1 <= researchers <= 500 and 1 <= labels_a_week <= 5000 and trials >= 10 and budget >= 100):
        raise UserError(
            "Plan for 1 to 500 researchers with 1 to 5,000 labels a week each, "
            "at least 10 trials, and at least 100 labels per false alert."
        )
    if not all(0 < reads <= team_labels for reads in expert_reads_a_week):
        raise UserError(
            f"Expert reads must be above 0, and at most the team's {team_labels:,g} labels a week."
        )
    weeks = STEADY_WEEKS + FOLLOWED_WEEKS
    if team_labels * weeks * max(trials * len(expert_reads_a_week), 50) > MOST_LABELS:
        raise UserError("That is too large to simulate. Ask for fewer trials, plans, researchers or labels.")

    trial = Trial(
        prevalence=() if prevalence is None else tuple(class_shares(prevalence).tolist()),
        ordered=ordered,
        researchers=researchers,
        labels_a_week=labels_a_week,
        weeks=weeks,
    )
    trial = with_drop(
        trial if algorithm else replace(trial, algorithm_error=None), before, after, week=STEADY_WEEKS
    )
    rng, found = np.random.default_rng(rng), []
    for reads in expert_reads_a_week:
        progress(f"Simulating {trials} trials with {reads:g} expert reads a week")
        planned = replace(trial, gold_share=reads / team_labels)
        rehearsal = rehearse(planned, trials=trials, false_alert_every=budget, minimum=minimum, rng=rng)
        found.append(_catch(reads, rehearsal))
    return found


def _catch(reads: float, rehearsal: Rehearsal) -> Catch:
    caught = rehearsal.caught > 0
    if not len(caught):
        return Catch(reads, nan, nan, nan, nan, 0)

    def reached(delays: np.ndarray, share: float) -> float:
        delay = float(np.quantile(np.where(caught, delays, np.inf), share, method="inverted_cdf"))
        return delay if np.isfinite(delay) else nan

    delays = reached(rehearsal.weeks, 0.5), reached(rehearsal.weeks, 0.9), reached(rehearsal.labels, 0.5)
    return Catch(reads, *delays, float(caught.mean()), len(caught))
