from dataclasses import replace

import numpy as np
import pytest
from support.masks import save, settings

from qcmonitor.simulation.demo_masks import draw_outlines
from qcmonitor.simulation.labels import simulate
from qcmonitor.simulation.trial import Change, Trial

TRIAL = Trial(prevalence=(), size=11, size_spread=0.1, error=0.6, researchers=3, weeks=12, labels_a_week=7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (Change("r02", "bias", 4, week=8), "r02 has drawn larger outlines on lesion"),
        (Change("model-v2", "bias", -4, week=8), "model-v2 has drawn smaller outlines on lesion"),
    ],
)
def test_a_change_in_outlines_is_laid_at_the_right_door(new_study, tmp_path, change, words):
    rng = np.random.default_rng(0)
    updates = (8,) if change.party == "model-v2" else ()
    simulated = simulate(replace(TRIAL, changes=(change,), updates=updates), rng=rng)
    files = [save(tmp_path / f"{n}.png", mask) for n, mask in enumerate(draw_outlines(simulated, rng=rng))]
    study = new_study(settings())
    study.import_labels(simulated.frame("lesion").assign(value=list(map(str, files))))
    (alert,) = [alert for alert in study.run(report=False).raised if alert.kind == "drift"]
    assert alert.summary.startswith(words)
    assert "area difference" in alert.summary

    comparison = study.details("lesion")[change.party].comparisons[0]
    dice = [pair.dice for pair in comparison.outlines]
    assert dice == sorted(dice)
    own, reference = comparison.outlines[0].planes
    assert 2 * (own & reference).sum() / (own.sum() + reference.sum()) == pytest.approx(dice[0])
