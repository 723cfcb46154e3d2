import json
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from support.masks import AFFINE, bar, region, save
from support.shared import shared_path

from qcmonitor.masks import surfaces
from qcmonitor.masks.alignment import MisalignedError, majority
from qcmonitor.masks.metrics import compare
from qcmonitor.masks.overlay import MOST_PIXELS, overlay
from qcmonitor.masks.regions import Grid, Region

CASES = json.loads((Path(__file__).parent / "reference_cases.json").read_text())


def on_grid(array, spacing=(1, 1, 1)):
    return Region.of(array.astype(bool), Grid.unplaced(array.shape, spacing))


def drawn(parts, shape, spacing):
    volume, index = np.zeros(shape, bool), np.moveaxis(np.indices(shape), 0, -1)
    for part in parts:
        if part["type"] == "box":
            volume |= ((index >= part["start"]) & (index < part["stop"])).all(axis=-1)
        else:
            volume |= (((index * spacing - part["centre_mm"]) / part["radii_mm"]) ** 2).sum(axis=-1) <= 1
    return on_grid(volume, spacing)


def blobs(rng, shape):
    return ndimage.uniform_filter(rng.random(shape), 3) > 0.52


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['options']['name']}-{case['statistic']}")
def test_reference_values_from_medpy(case):
    given = case["options"]
    test, reference = (
        drawn(given[side], given["grid"], given["spacing_mm"]) for side in ("test", "reference")
    )
    scores = compare(test, reference, tolerance=given.get("tolerance_mm", 1))
    voxel = np.prod(given["spacing_mm"])
    found = {
        "dice": scores.dice,
        "jaccard": scores.dice / (2 - scores.dice),
        "test_voxels": scores.size / voxel,
        "reference_voxels": scores.reference_size / voxel,
        "hd95_max_directed": scores.hd95,
        "mean_symmetric": scores.mean_distance,
        "surface_dice": scores.surface_dice,
    }
    if not test.is_empty:
        outward, back = surfaces.surface_distances(test, reference)
        found |= {
            "hausdorff": max(outward.max(), back.max()),
            "hd95_pooled": np.percentile(np.r_[outward, back], 95),
            "mean_test_to_reference": outward.mean(),
            "mean_reference_to_test": back.mean(),
        }
    expected = pytest.approx(case["expected"], rel=case["tolerance"], abs=case["tolerance"])
    assert {name: found[name] for name in case["expected"]} == expected


def test_the_36_pairs_of_lidc_outlines():
    folder = shared_path("data/exports/masks_lidc")
    pairs = pd.read_csv(folder / "expected_dice.csv")
    assert len(pairs) == 36
    for pair in pairs.itertuples():
        a, b = (region(folder / f"{pair.case}_read{read}.nii.gz") for read in (pair.read_a, pair.read_b))
        assert (a.count, b.count) == (pair.voxels_a, pair.voxels_b)
        assert compare(a, b, tolerance=1).dice == pytest.approx(pair.dice, abs=1e-6)


def test_nothing_found():
    empty, something = on_grid(bar(0, 0)), on_grid(bar(2, 9))
    assert np.isnan(compare(empty, empty, tolerance=1).dice)
    for pair in ((empty, something), (something, empty), (on_grid(np.zeros((1, 1, 1))), something)):
        scores = compare(*pair, tolerance=1)
        assert (scores.dice, scores.surface_dice) == (0, 0)
        assert np.isnan(scores.hd95)


@pytest.mark.parametrize("way", ["all pairs", "near tree", "far tree", "slices"])
@pytest.mark.parametrize("shape", [(9, 14, 12), (1, 30, 25), (20, 1, 25)])
def test_every_way_to_the_distances_agrees_with_brute_force(monkeypatch, way, shape):
    monkeypatch.setattr(surfaces, "_FEW_PAIRS", 10**9 * (way == "all pairs"))
    monkeypatch.setattr(surfaces, "_NEAR", 100 if way == "near tree" else 0.5)
    monkeypatch.setattr(surfaces, "_VOXELS_PER_SEARCH", 10**9 * (way == "slices"))
    rng = np.random.default_rng(1)
    for _ in range(5):
        spacing, masks = rng.uniform(0.4, 3, 3), [blobs(rng, shape) for _ in range(2)]
        borders = [(m.squeeze() & ~ndimage.binary_erosion(m.squeeze())).reshape(shape) for m in masks]
        between = cdist(*(np.argwhere(border) * spacing for border in borders))
        found = surfaces.surface_distances(*(on_grid(mask, spacing) for mask in masks))
        np.testing.assert_allclose(found[0], between.min(axis=1), atol=1e-9)
        np.testing.assert_allclose(found[1], between.min(axis=0), atol=1e-9)


def test_swapped_reversed_and_cropped_axes_change_no_score(tmp_path):
    import nibabel

    rng = np.random.default_rng(2)
    one, other = (np.pad(blobs(rng, (11, 9, 7)), 2).astype(np.uint8) for _ in range(2))
    tilt = np.eye(4)
    tilt[1:3, 1:3] = [[np.cos(0.3), -np.sin(0.3)], [np.sin(0.3), np.cos(0.3)]]
    reference = region(save(tmp_path / "reference.nii", other, tilt @ AFFINE))
    expected = vars(compare(region(save(tmp_path / "one.nii", one, tilt @ AFFINE)), reference, tolerance=1))
    cropped = nibabel.Nifti1Image(one, tilt @ AFFINE).slicer[1:, 2:-1, :-2]
    for axes, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        nibabel.save(cropped.as_reoriented(np.c_[axes, signs]), tmp_path / "turned.nii")
        assert vars(compare(region(tmp_path / "turned.nii"), reference, tolerance=1)) == pytest.approx(
            expected
        )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (np.diag([1, 1, 2, 1]), "voxels measure 0.8 × 0.8 × 5 against 0.8 × 0.8 × 2.5 mm"),
        (np.eye(4) + 0.5 * np.eye(4, k=3), "0.50 of a voxel off"),
        (np.array([[0.8, -0.6, 0, 0], [0.6, 0.8, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]), "rotated"),
    ],
)
def test_grids_that_do_not_coincide_are_refused(tmp_path, change, said):
    moved = region(save(tmp_path / "a.nii", bar(2, 9), AFFINE @ change))
    with pytest.raises(MisalignedError, match=said):
        compare(moved, region(save(tmp_path / "b.nii", bar(2, 9))), tolerance=1)


def test_masks_without_a_position_must_have_one_size(tmp_path):
    small, large = np.ones((8, 8), np.uint8), np.ones((8, 16), np.uint8)
    for name in ("png", "nii"):
        pair = [region(save(tmp_path / f"{n}.{name}", a, np.eye(4))) for n, a in enumerate((small, large))]
        with pytest.raises(MisalignedError, match="no position"):
            compare(*pair, tolerance=1)
    with pytest.raises(MisalignedError, match="only one of them"):
        compare(region(tmp_path / "0.png"), region(tmp_path / "0.nii"), tolerance=1)


@pytest.mark.parametrize("readers", [1, 2, 3, 4, 5])
def test_the_majority_is_more_than_half_of_the_votes(readers):
    rng = np.random.default_rng(readers)
    masks = [np.roll(np.pad(blobs(rng, (8, 8, 8)), 3), rng.integers(-3, 4), 1) for _ in range(readers)]
    found, expected = majority([on_grid(mask) for mask in masks]), on_grid(np.mean(masks, axis=0) > 0.5)
    assert np.array_equal(found.corner, expected.corner)
    assert np.array_equal(found.voxels, expected.voxels)


def test_the_overlay_is_the_axial_slice_that_differs_most_however_the_file_is_turned(tmp_path):
    own = bar(2, 9)
    own[9:12, 2, 3] = 1  # towards the patient's left, along the front edge
    flip = np.array([[-1, 0, 0, 19], [0, -1, 0, 9], [0, 0, 1, 0], [0, 0, 0, 1]])
    for reference in (
        save(tmp_path / "b.nii", bar(2, 9)),
        save(tmp_path / "c.nii", bar(2, 9)[::-1, ::-1], AFFINE @ flip),
    ):
        shown = overlay(region(save(tmp_path / "a.nii", own)), region(reference))
        assert shown.position == pytest.approx(-20 + 3 * 2.5)
        assert np.argwhere(shown.mask ^ shown.reference).tolist() == [[0, 7], [0, 8], [0, 9]]


def test_a_large_overlay_is_reduced_and_keeps_its_scale():
    shown = overlay(on_grid(np.ones((1, 500, 50))), on_grid(np.zeros((1, 500, 50))))
    assert max(shown.mask.shape) <= MOST_PIXELS
    assert np.multiply(shown.mask.shape, shown.pixel) == pytest.approx((500, 50), abs=6)
