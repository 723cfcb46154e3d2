"""Real studies and exports through `init --from`, `import` and `run`, against figures computed apart."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from support.shared import shared_path

from qcmonitor import Study
from qcmonitor.study.drafting import start_study

pytestmark = pytest.mark.slow


@pytest.fixture
def monitored(tmp_path, empty_database):
    """Gives each (task, rater, reference) its pairs and estimate."""

    def run(folder, *patterns, without="", where=""):
        files = [path for pattern in patterns for path in sorted(shared_path(f"data/{folder}").glob(pattern))]
        drafted = start_study(tmp_path, files)
        if without:  # to save time
            text = drafted.path.read_text(encoding="utf-8")
            text = text.replace("[sources.results]", f"[sources.results]\n{where}")
            drafted.path.write_text(re.sub(f"(?m)^({without}) = .*", "", text), encoding="utf-8")
        shutil.copy(empty_database, tmp_path)
        with Study(tmp_path) as study:
            assert all(study.import_labels(file).rows for file in drafted.files)
            assert study.import_labels(drafted.files[-1]).stored == 0
            study.run(report=False)
            return {
                (row.task, row.rater, row.reference): (row.pairs, row.estimate)
                for row in study.reliability().itertuples()
            }

    return run


def figure(pairs, estimate):
    return pytest.approx((pairs, estimate), abs=1e-4)


def kappa(pairs, **options):
    pairs = pairs.dropna()
    return figure(len(pairs), cohen_kappa_score(pairs.iloc[:, 0], pairs.iloc[:, 1], **options))


def icc(pairs):
    """ICC(A,1) from the analysis of variance, as in McGraw and Wong (1996)."""
    x = pairs.dropna().to_numpy(float)
    n = len(x)
    rows, columns = 2 * x.mean(1).var(ddof=1), n * x.mean(0).var(ddof=1)
    error = ((x - x.mean(1, keepdims=True) - x.mean(0) + x.mean()) ** 2).sum() / (n - 1)
    return figure(n, (rows - error) / (rows + error + 2 * (columns - error) / n))


def commonest(answers):
    modes = answers.mode()
    return modes.iloc[0] if len(modes) == 1 else np.nan


def beside_peers(wide, rater, consensus=commonest):
    return pd.concat(
        [wide[rater], wide.drop(columns=rater).dropna(how="all").apply(consensus, axis=1)], axis=1
    )


def test_htt(monitored):
    found = monitored("datasets/htt_tils", "*.csv", without="VTA|percentStroma")
    assert found["labelROI", "pathologist4776", "expert"] == figure(71, 0.4516)
    assert found["densityTILs", "pathologist4776", "expert"] == figure(57, 0.8313)
    assert found["densityTILs", "pathologist5857", "expert"] == figure(48, 0.9506)


def test_crowdairway(monitored):
    workers = ["worker001", "worker022", "worker050"]
    others = "outer|num_annot|cantsee|inside|resized|wap|wtr"
    found = monitored(
        "datasets/crowdairway", "*.csv", without=others, where=f"where.result_creator = {workers}"
    )
    folder = shared_path("data/datasets/crowdairway")
    gold = pd.read_csv(folder / "airways_ground_truth.csv", index_col="task_id")[["inner1", "inner2"]]
    reads = pd.read_csv(folder / "results.csv").dropna(subset="inner")
    for worker in workers:
        first = reads[reads["result_creator"] == worker].groupby("task_id")["inner"].first()
        assert found["inner", worker, "expert"] == icc(pd.concat([first, gold.median(axis=1)], axis=1))
    assert found["inner", "rater1", "peers"] == figure(2380, 0.9294)


def test_ecg(monitored):
    found = monitored("datasets/ecg_code_test", "*.csv", without="RBBB|LBBB|SB")
    assert found["1dAVb", "dnn", "expert"] == figure(827, 0.8928)
    assert found["AF", "medical_students", "expert"] == figure(827, 0.7001)
    assert found["ST", "cardiology_residents", "expert"] == figure(827, 0.8773)


def test_mriqc(monitored):
    found = monitored("datasets/mriqc_abide", "*.tsv")
    wide = pd.read_csv(shared_path("data/datasets/mriqc_abide/abide_ratings.tsv"), sep="\t").filter(
        like="rater"
    )
    for rater in wide:
        assert found["rating", rater, "peers"] == kappa(beside_peers(wide, rater), weights="quadratic")


def test_sdtm(monitored):
    found = monitored("exports/sdtm", "*.csv")
    folder, rater = shared_path("data/exports/sdtm"), "INDEPENDENT ASSESSOR / RADIOLOGIST 1"
    responses = pd.read_csv(folder / "rs_onco_recist.csv").fillna({"RSEVALID": "site"})
    wide = responses.pivot(index=["USUBJID", "VISITNUM"], columns="RSEVALID", values="RSSTRESC")
    assert found["OVRLRESP", rater, "peers"] == kappa(beside_peers(wide, "RADIOLOGIST 1"))
    sizes = (
        pd.read_csv(folder / "tr_onco_recist.csv").fillna({"TREVALID": "site"}).query("TRTESTCD == 'LDIAM'")
    )
    wide = sizes.pivot(index=["USUBJID", "VISITNUM", "TRLNKID"], columns="TREVALID", values="TRSTRESN")
    assert found["LDIAM", rater, "peers"] == icc(beside_peers(wide, "RADIOLOGIST 1", pd.Series.median))


def test_label_studio_scores_first_answers_after_edits_and_stars(monitored):
    folder = "exports/label_studio/replay_1.23.2"
    found = monitored(folder, "export_1_before_edits.json", "export_2_after_edits.json", without="box|mask.*")
    rows = [
        (
            task["id"],
            f"user{one['completed_by']}",
            one["result"][1]["value"]["rating"],
            one["prediction"]["result"][1]["value"]["rating"],
        )
        for task in json.loads(shared_path(f"data/{folder}/export_1_before_edits.json").read_text())
        for one in task["annotations"]
        if not one["was_cancelled"]
    ]
    for rater, first in pd.DataFrame(rows, columns=["item", "rater", "own", "model"]).groupby("rater"):
        expected = kappa(first[["own", "model"]], weights="quadratic", labels=range(1, 6))
        assert found["malignancy", rater, "algorithm"] == expected
    assert found["malignancy", "user1", "expert"][0] == 1
    assert ("malignancy", "user2", "expert") not in found  # The one star is their own.


def test_leoka_option_by_option(monitored):
    found = monitored("exports/label_studio/leoka", "*team_2.json")
    rows = []
    for task in json.loads(shared_path("data/exports/label_studio/leoka/LEOKA_team_2.json").read_text()):
        for one in task["annotations"]:
            paths = [path for result in one["result"] for path in result["value"].get("taxonomy", [])]
            when = one["updated_at" if one["last_action"] == "updated" else "created_at"]
            if paths and not one["was_cancelled"]:
                rows.append(
                    (
                        task["id"],
                        one["last_created_by"],
                        when,
                        ["Suspect", "Arrested"] in paths,
                        one["ground_truth"],
                    )
                )
    labels = pd.DataFrame(rows, columns=["item", "rater", "when", "arrested", "gold"]).sort_values("when")
    own = labels[labels["rater"] == 101].groupby("item")["arrested"].first()
    gold = labels[labels["gold"] & (labels["rater"] != 101)].set_index("item")["arrested"]
    expected = kappa(pd.concat([own, gold], axis=1, join="inner"))
    assert found["Category/Suspect > Arrested", "coder101@example.org", "expert"] == expected


def test_masks_named_by_their_files(monitored):
    pytest.importorskip("nibabel")
    found = monitored("exports/masks_lidc", "*_read[12].nii.gz")
    expected = pd.read_csv(shared_path("data/exports/masks_lidc/expected_dice.csv"))
    assert found["outline", "read1", "peers"] == figure(
        6, expected.query("read_a == 1 and read_b == 2")["dice"].mean()
    )


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [
        ("aim_epad", "recist_0[12].json"),
        ("dicom", "highdicom*.dcm"),
        ("label_studio/vendor", "choices*.json"),
        *(("redcap", f"{name}*_data.csv") for name in ("checkboxes", "decimal")),
        *(("redcap", f"{name}*.csv") for name in ("survey", "vignette")),
    ],
)
def test_exports_with_one_rater_an_item_run_and_claim_no_agreement(monitored, folder, pattern):
    assert monitored(f"exports/{folder}", pattern) == {}
