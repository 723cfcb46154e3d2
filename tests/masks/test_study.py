import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.masks import AFFINE, bar, region, save, settings, table
from support.shared import shared_path
from support.studies import result

from qcmonitor import Study, UserError
from qcmonitor.masks.metrics import compare
from qcmonitor.monitor.outlines import scores as outline_scores
from qcmonitor.monitor.outlines.files import altered_copies
from qcmonitor.roles import Reference
from qcmonitor.study.drafting import start_study

PAIR = {("i1", "r01"): bar(2, 8), ("i1", "e1"): bar(2, 12)}  # Dice 0.75


def against(study, rater="r01", task="lesion", reference=Reference.EXPERT):
    return result(study, rater, task).against.get(reference)


def remarks(study):
    assert study.run(report=False).failures == {}
    return [(remark.kind, remark.summary) for task in study.snapshot().tasks for remark in task.remarks]


@pytest.fixture
def comparisons(monkeypatch):
    made = []
    monkeypatch.setattr(outline_scores, "compare", lambda *a, **k: made.append(a) or compare(*a, **k))
    return made


def test_nothing_found_by_both_by_one_and_no_mask_at_all(new_study_on_each, tmp_path):
    study, nothing = new_study_on_each(settings()), bar(0, 0)
    masks = PAIR | {("i2", "r01"): nothing, ("i2", "e1"): nothing, ("i3", "r01"): nothing}
    masks |= {("i3", "e1"): bar(1, 5), ("i4", "r01"): "", ("i4", "e1"): bar(1, 5)}
    assert study.import_labels(table(tmp_path, masks)).without_answer == 1
    figures = against(study)
    assert (figures.metric, figures.pairs, figures.estimate) == ("dice", 2, pytest.approx(0.375))
    assert (figures.outlines.both_empty, figures.outlines.missed, figures.outlines.extra) == (1, 1, 0)
    assert (figures.outlines.jaccard, figures.outlines.hd95) == pytest.approx((0.3, 3.2))
    (page,) = (study.run().report.parent / "raters").glob("r01-*")
    assert page.read_text(encoding="utf-8").count("outline over the reference") == 2


def test_only_empty_masks_leave_dice_undefined(new_study, tmp_path):
    study = new_study(settings())
    study.import_labels(table(tmp_path, {(i, r): bar(0, 0) for i in range(15) for r in ("r01", "e1")}))
    found = result(study, "r01", "lesion")
    assert found.state != "ok"
    assert (found.against["expert"].estimate, found.against["expert"].outlines.both_empty) == (None, 15)
    assert study.run().report.exists()


def test_a_task_with_no_pairs_yet_runs(new_study, tmp_path):
    study = new_study(settings())
    assert study.run().failures == {}
    study.import_labels(table(tmp_path, {("i1", "r01"): bar(2, 8)}))
    assert study.run().failures == {}


def test_lidc_reads_against_the_majority_of_the_others(new_study, tmp_path):
    import nibabel

    files = {
        tuple(p.name[:-7].split("_")): p for p in shared_path("data/exports/masks_lidc").glob("*.nii.gz")
    }
    study = new_study(settings())
    study.import_labels(table(tmp_path, files))
    volumes = {key: nibabel.load(path) for key, path in files.items()}
    dice, sizes = [], []
    for case in {case for case, _ in files}:
        own, *others = (volumes[case, f"read{n}"].get_fdata() > 0 for n in range(1, 5))
        panel, voxel = np.sum(others, axis=0) >= 2, np.prod(volumes[case, "read1"].header.get_zooms())
        dice.append(2 * (own & panel).sum() / (own.sum() + panel.sum()))
        sizes.append((own.sum() * float(voxel), panel.sum() * float(voxel)))
    figures = against(study, "read1", reference=Reference.PEERS)
    assert (figures.pairs, figures.estimate) == (6, pytest.approx(np.mean(dice)))
    difference, total = np.subtract(*np.transpose(sizes)), np.sum(sizes, axis=1)
    cases, error, sides = total.var(ddof=1) / 2, difference.var(ddof=1) / 2, 3 * difference.mean() ** 2
    icc = (cases - error) / (cases + error + (sides - error) / 3)  # from the mean squares of 6 cases
    assert figures.outlines.size_icc.estimate == pytest.approx(icc, rel=1e-5)
    assert (figures.bias, figures.sd) == pytest.approx((difference.mean(), difference.std(ddof=1)), rel=1e-5)
    assert figures.outlines.size_unit == "mm³"
    study.save_table(study.reliability(), tmp_path / "reliability.csv")
    row = pd.read_csv(tmp_path / "reliability.csv").set_index("rater").loc["read1"]
    assert (row["size_icc"], row["size_unit"]) == (pytest.approx(icc, rel=1e-5), "mm³")
    assert row["size_icc_low"] < icc < row["size_icc_high"]


def test_experts_who_split_on_whether_or_where_give_no_reference_until_a_third_reads(new_study, tmp_path):
    study = new_study(settings())
    masks = {("i1", "e1"): bar(2, 12), ("i1", "e2"): bar(0, 0), ("i1", "r01"): bar(2, 8)}
    masks |= {("i2", "e1"): bar(2, 12), ("i2", "e2"): bar(14, 18), ("i2", "r01"): bar(2, 8)}
    study.import_labels(table(tmp_path, masks))
    assert against(study) is None
    study.import_labels(table(tmp_path, {(item, "e3"): bar(2, 12) for item in ("i1", "i2")}, day=1))
    assert (against(study).pairs, against(study).estimate) == (2, pytest.approx(0.75))


def test_weights_rereads_and_acceptance(new_study, tmp_path):
    study = new_study(settings().replace('"blind"', '"assisted"'))
    masks = PAIR | {("i2", "r01"): bar(1, 5), ("i2", "e1"): bar(1, 5)}
    study.import_labels(table(tmp_path / "a", masks, probability=[None, 0.25, None, 1]))
    study.import_labels(
        table(tmp_path / "b", {("i1", "model"): bar(2, 8), ("i2", "model"): bar(1, 6)}, day=-1)
    )
    study.import_labels(table(tmp_path / "c", {("i1", "r01"): bar(2, 4)}, day=30))
    found = result(study, "r01", "lesion").against
    assert found["expert"].estimate == pytest.approx((4 * 0.75 + 1) / 5)
    assert found["algorithm"].acceptance_rate == 0.5
    assert found["self"].estimate == pytest.approx(0.5)


def test_each_pair_is_scored_once_unless_its_settings_change(new_study_on_each, tmp_path, comparisons):
    study = new_study_on_each(settings())
    study.import_labels(table(tmp_path, PAIR))
    before = against(study).outlines.surface_dice
    study.import_labels(table(tmp_path, {("i2", "r01"): bar(3, 8), ("i2", "e1"): bar(2, 9)}, day=1))
    assert (against(study).pairs, len(comparisons)) == (2, 2)
    file = study.folder / "study.toml"
    file.write_text(file.read_text().replace("minimum = 0.7", "surface_tolerance = 5"))
    assert (before < 1, against(study).outlines.surface_dice, len(comparisons)) == (True, 1, 4)


def test_two_peers_share_one_comparison_and_each_sees_it_from_their_side(new_study, tmp_path, comparisons):
    study = new_study(settings())
    study.import_labels(table(tmp_path, {("i1", "r01"): bar(2, 8), ("i1", "r02"): bar(2, 12)}))
    biases = [against(study, rater, reference=Reference.PEERS).bias for rater in ("r01", "r02")]
    assert (biases, len(comparisons)) == (pytest.approx([-48 * 1.6, 48 * 1.6]), 1)


def test_a_moved_or_resaved_mask_is_known_and_exports_its_new_path(new_study_on_each, tmp_path):
    study = new_study_on_each(settings())
    study.import_labels(table(tmp_path / "old", PAIR))
    (tmp_path / "old").rename(tmp_path / "new")
    assert [kind for kind, _ in remarks(study)] == ["mask_gone"] * 2
    save(tmp_path / "new" / "i1_e1.nii.gz", bar(2, 12).astype(np.float32))
    again = study.import_labels(tmp_path / "new" / "labels.csv")
    assert (again.stored, again.known, remarks(study)) == (0, 2, [])
    exported = study.labels()
    assert list(exported["value"]) == [str(tmp_path / "new" / f"i1_{who}.nii.gz") for who in ("r01", "e1")]
    assert study.import_labels(exported).known == 2


def test_equal_masks_keep_their_own_paths_and_a_study_moves_with_its_files(new_study, tmp_path):
    study = new_study(settings())
    study.import_labels(table(study.folder / "data", {("i1", "r01"): bar(0, 0), ("i2", "r01"): bar(0, 0)}))
    study.close()
    with Study(shutil.move(study.folder, tmp_path / "moved")) as moved:
        assert list(moved.labels()["value"]) == [str(moved.folder / f"data/i{n}_r01.nii.gz") for n in (1, 2)]
        assert remarks(moved) == []


def test_changed_and_lost_files_are_named_and_change_no_figure(new_study_on_each, tmp_path):
    study = new_study_on_each(settings())
    study.import_labels(table(tmp_path, PAIR))
    original = (tmp_path / "i1_r01.nii.gz").read_bytes()
    save(tmp_path / "i1_r01.nii.gz", bar(2, 12))
    ((kind, summary),) = remarks(study)
    assert (kind, "i1_r01.nii.gz" in summary, against(study).estimate) == ("mask_changed", True, 0.75)
    assert study.run(report=False).recomputed == []
    (tmp_path / "i1_r01.nii.gz").write_bytes(original)
    (tmp_path / "i1_e1.nii.gz").unlink()
    ((kind, summary),) = remarks(study)
    assert (kind, "i1_e1.nii.gz" in summary, against(study).estimate) == ("mask_gone", True, 0.75)
    study.void(1, reason="wrong folder")
    assert remarks(study) == []


def test_an_altered_copy_is_found_and_is_never_scored(new_study_on_each, tmp_path):
    study = new_study_on_each(settings())
    study.import_labels(table(tmp_path, PAIR))
    with study.database.writing() as connection:
        assert altered_copies(connection) == []
        connection.exec_driver_sql(
            "UPDATE mask_copies SET data = (SELECT data FROM mask_copies ORDER BY id LIMIT 1)"
        )
        assert len(altered_copies(connection)) == 1
    assert "no longer matches" in study.run(report=False).failures["lesion"]


def test_the_blinded_audit_gives_no_path_since_paths_name_people(new_study, tmp_path):
    study = new_study(settings())
    study.import_labels(table(tmp_path, {("case-7", "annika"): bar(2, 8), ("case-7", "ekberg"): bar(2, 12)}))
    (tmp_path / "case-7_annika.nii.gz").unlink()
    study.run(report=False)
    study.audit(tmp_path / "audit")
    files = [file for file in (tmp_path / "audit").rglob("*") if file.is_file()]
    text = "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
    assert "lesion" in text
    assert not any(word in text for word in ("annika", "ekberg", "case-7", ".nii"))


def test_pseudonyms_leave_a_drawn_outline_alone_though_its_base64_spells_a_name(new_study, tmp_path):
    study = new_study(settings())
    study.import_labels(table(tmp_path, PAIR))
    study.run(report=False)
    drawn = study.details("lesion")["r01"].comparisons[0].outlines[0].model_copy(update={"bits": "AA+r01/A"})
    shown = study.pseudonyms().apply(drawn)
    assert (shown.bits, shown.item.startswith("ID-")) == (drawn.bits, True)


def test_grids_that_cannot_be_aligned_are_named_and_the_rest_is_scored(new_study, tmp_path):
    study = new_study(settings())
    coarse = save(tmp_path / "coarse.nii", bar(2, 8), AFFINE @ np.diag([2, 2, 1, 1]))
    study.import_labels(table(tmp_path, PAIR | {("i2", "r01"): coarse, ("i2", "e1"): bar(3, 9)}))
    ((_, summary),) = remarks(study)
    assert all(words in summary for words in ("item i2", "coarse.nii", "i2_e1.nii.gz", "1.6 × 1.6 × 2.5"))
    assert (against(study).pairs, against(study).estimate) == (1, 0.75)
    assert "coarse.nii" in study.run().report.read_text(encoding="utf-8")


def test_a_file_that_is_no_mask_refuses_the_import_by_row_and_name(new_study, tmp_path):
    study = new_study(settings())
    (tmp_path / "notes.nii").write_text("hello")
    with pytest.raises(UserError, match=r"labels.csv: row 4, .*notes.nii: it is not a NIfTI"):
        study.import_labels(table(tmp_path, PAIR | {("i2", "e1"): "notes.nii"}))
    assert study.import_labels(table(tmp_path, PAIR), dry_run=True).stored == 2
    with study.database.reading() as connection:
        for name in ("labels", "mask_copies", "mask_locations", "audit_trail"):
            assert connection.exec_driver_sql(f"SELECT count(*) FROM {name}").scalar() == 0


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("", {"lesion": 0.9}),
        ('categories = ["liver", "tumour"]', {"lesion/liver": 1, "lesion/tumour": 2 / 3}),
        ("categories = [2, 1]", {"lesion/1": 1, "lesion/2": 2 / 3}),
        (
            'categories = ["organ", "tumour"]\nstructures = { organ = [1, 2], tumour = 2 }',
            {"lesion/organ": 0.9, "lesion/tumour": 2 / 3},
        ),
    ],
)
def test_structures_are_scored_apart(new_study, tmp_path, more, expected):
    study = new_study(settings(more))
    masks = {("i1", "r01"): bar(0, 7) + bar(7, 9, 2), ("i1", "e1"): bar(0, 7) + bar(7, 11, 2)}
    study.import_labels(table(tmp_path, masks))
    assert {name: against(study, task=name).estimate for name in expected} == pytest.approx(expected)


def test_a_value_that_no_category_names_is_refused_or_noted(new_study, tmp_path):
    file = table(tmp_path, {("i1", "r01"): bar(0, 7) + bar(7, 9, 4)})
    with pytest.raises(UserError, match=r"row 2, .*holds the value 4, .*structures = "):
        new_study(settings('categories = ["liver", "tumour"]')).import_labels(file)
    chosen = new_study(settings('categories = ["liver"]\nstructures = { liver = 1 }'))
    assert "the value 4" in chosen.import_labels(file).notes[0]


def test_one_structure_is_picked_after_a_hash_sign(new_study, tmp_path):
    study = new_study(settings('categories = ["tumour"]'))
    save(tmp_path / "scan #1.nii", bar(10, 15) + bar(2, 8, 2))
    study.import_labels(table(tmp_path, {("i1", "r01"): "scan #1.nii#2", ("i1", "e1"): bar(2, 12, 255)}))
    assert against(study, task="lesion/tumour").estimate == 0.75
    assert study.labels()["value"][0].endswith("scan #1.nii#2")


@pytest.mark.slow
def test_label_studio_drawings_are_saved_only_by_an_import_that_succeeds(tmp_path):
    folder = shared_path("data/exports/label_studio/replay_1.23.2")
    start_study(tmp_path, [export := folder / "export_1_before_edits.json"])
    with Study(tmp_path) as study:
        study.import_labels(export, dry_run=True)
        assert not (tmp_path / "masks").exists()
        stored = study.import_labels(export).stored
        assert study.import_labels(export).known == stored
        pixels = [region(Path(path)).count for path in study.labels("mask")["value"]]
        assert len(pixels) == 78
        assert set(pixels) <= set(pd.read_csv(folder / "expected_mask_pixels.csv")["pixels"])
        assert remarks(study) == []


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_masks(new_study, tmp_path):
    def peak(items):
        study, block = new_study(settings()), np.zeros((100, 100, 100), np.uint8)
        block[[0, -1], [0, -1], [0, -1]] = 1  # so that the box is the whole grid
        masks = {}
        for item in range(items):
            block[item + 1, 50, 50] = 1
            masks |= {(item, "r01"): block.copy(), (item, "e1"): block[::-1].copy()}
        file = table(tmp_path / str(items), masks)
        tracemalloc.start()
        study.import_labels(file)
        assert against(study).pairs == items
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)  # loads the modules
    assert peak(10) - peak(3) < 2_000_000  # the 14 more masks hold 14 MB
