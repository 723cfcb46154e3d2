import numpy as np
import pandas as pd
from support.studies import SETTINGS, answers, labels


def test_an_alert_on_a_crowd_casts_doubt_on_its_members_labels(new_study):
    study = new_study(SETTINGS.replace("minimum =", "crowd = true\nminimum ="))
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.5
    errors = {"r1": 0.45, "r2": 0.45, "r3": 0.45, "e1": 0}
    study.import_labels(pd.concat(labels(name, answers(rng, truth, error)) for name, error in errors.items()))
    study.run(report=False)
    alert = next(alert for alert in study.alert_records() if alert.rater == "crowd")
    assert set(study.labels_to_reread(alert.id)["rater"]) == {"r1", "r2", "r3"}


def test_undefined_estimates_are_still_numbers(new_study):
    study = new_study()
    study.import_labels(labels("r1", ["pos"]))
    study.run(report=False)
    assert study.status()["estimate"].dtype == float
