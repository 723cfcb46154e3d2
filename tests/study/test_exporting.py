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


def test_windows_written_a_series_at_a_time_are_the_whole_table(new_study, tmp_path):
    study, rng = new_study(), np.random.default_rng(0)
    assert study.export_rolling(tmp_path / "none.csv", "finding") == 0
    truth = rng.random(60) < 0.5
    study.import_labels(pd.concat(labels(name, answers(rng, truth, 0.1)) for name in ("r1", "r2", "e1")))
    study.save_table(whole := study.rolling("finding"), tmp_path / "whole.csv")
    assert study.export_rolling(tmp_path / "parts.csv", "finding") == len(whole) > 100
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert (tmp_path / "none.csv").read_text().splitlines() == [",".join(whole.columns)]
