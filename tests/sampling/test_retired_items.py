"""An item that a pack has shown a rater is on none of their worklists, and in none of their figures."""

import numpy as np
import pandas as pd
import pytest
from support.sampling import team
from support.studies import Clock, at, result


@pytest.fixture
def study(new_study):
    """r09 has had a test on 30 of the 100 items, which no researcher has read."""
    study = new_study(clock=Clock(3.5))
    work, gold = team(np.random.default_rng(1), 100)
    study.import_labels(work[work["rater"] == "model"])
    study.import_labels(gold)
    study.qualify("r09", task="finding")
    return study


def shown(study):
    return {item.item for item in study.pack(1).unanswered}


@pytest.mark.parametrize("readers", [["r08", "R09", "r10"], ["r09"], []])
def test_such_items_are_still_drawn_but_go_to_someone_else(study, readers):
    drawn = study.sample("researcher", 100, seed=1, readers=readers).worklist
    assert (len(drawn), len(shown(study))) == (100, 30)
    own = set(study.worklist(reader="r09", tier="researcher")["item"])
    assert own
    assert not own & shown(study)
    others = (study.worklist(reader=name, tier="researcher")["item"] for name in ("r08", "r10"))
    assert shown(study) <= set().union(*others)


def test_answers_that_do_not_say_they_are_training_enter_no_figure(study):
    times = [at(3.4), at(3), *[at(3.5)] * 28]  # before the pack, that day's date alone, and the sheet's time
    answers = {"item": sorted(shown(study)), "task": "finding", "rater": "r09", "value": "pos"}
    study.import_labels(pd.DataFrame(answers).assign(labelled_at=times))
    assert result(study, "r09").against["expert"].pairs == 1
