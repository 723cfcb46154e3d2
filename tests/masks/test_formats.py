import gzip
import io
import subprocess
import sys

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels import pack_bits
from support.masks import AFFINE, bar, load, region, save
from support.shared import shared_path

from qcmonitor import UserError
from qcmonitor.masks import limits
from qcmonitor.masks.metrics import compare
from qcmonitor.masks.packing import pack, unpack
from qcmonitor.masks.reading import picked, read_mask

SHAPE = bar(2, 9) | np.roll(bar(2, 5), (3, 2), (1, 2))  # symmetric in no axis
LPS = {"space": "left-posterior-superior", "space directions": np.diag([0.8, 0.8, 2.5])}
LPS["space origin"] = np.array([-40.0, -30, -20])


def counts(mask):
    return {segment.name or segment.number: segment.region.count for segment in mask.segments}


def item(**values):
    made = Dataset()
    made.update(values)
    return made


def write_seg(path, segments, *, kind="BINARY", syntax=pydicom.uid.ExplicitVRLittleEndian, **measures):
    """Volumes on AFFINE's grid by name, as frames in shuffled order and without the empty ones."""
    planes = [(n, k, v[:, :, k].T) for n, v in enumerate(segments.values(), 1) for k in range(v.shape[2])]
    planes = [planes[i] for i in np.random.default_rng(0).permutation(len(planes)) if planes[i][2].any()]
    pixels, bits = np.array([plane for *_, plane in planes]), 1 if kind == "BINARY" else 8
    data = item(Modality="SEG", SegmentationType=kind, MaximumFractionalValue=255, NumberOfFrames=len(planes))
    data.update({"Rows": pixels.shape[1], "Columns": pixels.shape[2], "SamplesPerPixel": 1})
    data.update({"BitsAllocated": bits, "BitsStored": bits, "PixelRepresentation": 0})
    data.update({"PhotometricInterpretation": "MONOCHROME2", "SOPInstanceUID": "1.2.3"})
    data.SOPClassUID = pydicom.uid.SegmentationStorage
    data.PixelData = pack_bits(pixels.ravel()) if bits == 1 else pixels.tobytes()
    data.SegmentSequence = [item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(segments, 1)]
    shared = item(PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])])
    shared.PixelMeasuresSequence = [item(PixelSpacing=[0.8, 0.8], **measures)]
    data.SharedFunctionalGroupsSequence = [shared]
    data.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[-40, -30, -20 + 2.5 * k])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        )
        for number, k, _ in planes
    ]
    data.file_meta = FileMetaDataset(item(TransferSyntaxUID=syntax))
    data.save_as(path, enforce_file_format=True)


def in_metres(path):
    image = nibabel.Nifti1Image(SHAPE, np.diag([0.001, 0.001, 0.001, 1]) @ AFFINE)
    image.header.set_xyzt_units("meter")
    path.write_bytes(image.to_bytes())


RAS = {"space": "RAS", "space directions": AFFINE[:3, :3].T, "space origin": AFFINE[:3, 3]}
WRITERS = {
    "gzip": lambda path: path.write_bytes(gzip.compress(nibabel.Nifti1Image(SHAPE, AFFINE).to_bytes())),
    "NIfTI-2": lambda path: path.write_bytes(nibabel.Nifti2Image(SHAPE * 255, AFFINE).to_bytes()),
    "probabilities": lambda path: path.write_bytes(nibabel.Nifti1Image(0.2 + 0.6 * SHAPE, AFFINE).to_bytes()),
    "NaN": lambda path: path.write_bytes(nibabel.Nifti1Image(np.where(SHAPE, 3, np.nan), AFFINE).to_bytes()),
    "four axes": lambda path: path.write_bytes(nibabel.Nifti1Image(SHAPE[..., None], AFFINE).to_bytes()),
    "metres": in_metres,
    "NRRD": lambda path: nrrd.write(str(path), SHAPE, dict(LPS)),
    "NRRD raw": lambda path: nrrd.write(str(path), SHAPE.astype(">i2"), RAS | {"encoding": "raw"}),
    "NRRD bzip2": lambda path: nrrd.write(str(path), SHAPE, RAS | {"encoding": "bzip2"}),
    "SEG": lambda path: write_seg(path, {"a": SHAPE}, SpacingBetweenSlices=2.5),
    "SEG, frames not in whole bytes": lambda path: write_seg(path, {"a": SHAPE[:11, :9]}, SliceThickness=2.5),
    "SEG, thin slices with gaps": lambda path: write_seg(path, {"a": SHAPE}, SliceThickness=1.25),
    "SEG fractional": lambda path: write_seg(path, {"a": SHAPE * 128 + 100 * (1 - SHAPE)}, kind="FRACTIONAL"),
    "SEG label map": lambda path: write_seg(path, {"a": SHAPE}, kind="LABELMAP"),
    "SEG deflated": lambda path: write_seg(
        path, {"a": SHAPE}, syntax=pydicom.uid.DeflatedExplicitVRLittleEndian
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_one_shape_lies_in_the_same_place_in_every_format(tmp_path, name):
    WRITERS[name](tmp_path / "mask")
    scores = compare(region(save(tmp_path / "plain.nii", SHAPE)), region(tmp_path / "mask"), tolerance=1)
    assert scores.dice == 1
    assert scores.reference_size == pytest.approx(SHAPE.sum() * 0.8 * 0.8 * 2.5)


def test_slices_left_out_between_two_lesions_stay_empty(tmp_path):
    two = bar(2, 9)
    two[:, :, 2] = 0
    write_seg(tmp_path / "mask", {"a": two}, SliceThickness=2.5)
    assert compare(region(tmp_path / "mask"), region(save(tmp_path / "a.nii", two)), tolerance=1).dice == 1


def test_overlapping_named_segments(tmp_path):
    segments = {"liver": bar(2, 12), "tumour": bar(4, 6), "cyst": bar(0, 0)}
    write_seg(tmp_path / "seg", segments)
    header = LPS | {"space directions": np.r_[[[np.nan] * 3], LPS["space directions"]]}
    for number, name in enumerate(segments):
        fields = {"Name": name, "Layer": min(number, 1), "LabelValue": max(number, 1)}
        header |= {f"Segment{number}_{key}": str(value) for key, value in fields.items()}
    nrrd.write(str(tmp_path / "slicer"), np.stack([bar(2, 12), bar(4, 6)]), header)
    for mask in (load(tmp_path / "seg"), load(tmp_path / "slicer")):
        assert counts(mask) == {"liver": 120, "tumour": 24, "cyst": 0}
        assert counts(picked(mask, "Tumour")) == {1: 24}
        with pytest.raises(UserError, match="Did you mean 'tumour'"):
            picked(mask, "tumor")


def test_label_maps_and_channels(tmp_path):
    mask = load(save(tmp_path / "a.nii", bar(0, 3) + bar(5, 7).astype(np.int32) * 70_000))
    assert counts(mask) == {1: 36, 70_000: 24}
    assert (counts(picked(mask, "70000")), counts(picked(mask, "2"))) == ({1: 24}, {})
    channels = np.stack([bar(0, 0), bar(0, 9), bar(5, 7)], axis=-1)
    assert counts(load(save(tmp_path / "b.nii", channels))) == {2: 108, 3: 24}


@pytest.mark.parametrize(("name", "voxels"), [("dcmqi_seg", 795), ("highdicom_seg_overlap", 80)])
def test_real_dicom_files(name, voxels):
    assert sum(counts(load(shared_path(f"data/exports/dicom/{name}.dcm"))).values()) == voxels


@pytest.mark.parametrize("name", ["dcmqi_seg", "highdicom_seg_fractional"])
def test_real_dicom_files_lie_where_highdicom_puts_them(name):
    import highdicom

    path = shared_path(f"data/exports/dicom/{name}.dcm")
    volume, ours = highdicom.seg.segread(path).get_volume(), region(path)
    theirs = volume.map_indices_to_reference(np.argwhere(volume.array[..., 0] >= 0.5))
    points = ours.grid.origin + (np.argwhere(ours.voxels) + ours.corner) @ ours.grid.steps.T
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(theirs, axis=0), atol=0.01)


def pictures():
    y, x = np.indices((60, 50))
    depth = 15.5 - np.hypot(y - 30, x - 22)
    disc = depth > 0
    white, red = np.uint8([255, 255, 255]), np.uint8([200, 0, 0])
    palette = Image.fromarray(disc.astype(np.uint8))
    palette.putpalette([255, 255, 255, 0, 0, 0])
    found = {
        "one bit": disc,
        "16 bits": disc * np.uint16(1000),
        "soft edge": np.clip(128 + 100 * depth, 0, 255).astype(np.uint8),
        "white": disc[..., None] * white,
        "opaque": np.dstack([disc[..., None] * red, np.full(disc.shape, 255, np.uint8)]),
        "translucent": np.dstack([np.ones_like(disc)[..., None] * red, disc * np.uint8(90)]),
        "black ink": np.dstack([np.zeros((*disc.shape, 3), np.uint8), disc * np.uint8(255)]),
    }
    return disc, {name: Image.fromarray(array) for name, array in found.items()} | {"palette": palette}


def test_a_picture_is_the_same_however_it_was_saved(tmp_path):
    disc, images = pictures()
    plain = region(save(tmp_path / "plain.png", disc.astype(np.uint8)))
    for name, image in images.items():
        image.save(tmp_path / "other.png")
        scores = compare(region(tmp_path / "other.png"), plain, tolerance=1)
        assert (scores.dice, scores.size, scores.dimensions, scores.physical) == (1, disc.sum(), 2, False), (
            name
        )


def test_flat_masks_with_a_spacing_have_an_area(tmp_path):
    plane = SHAPE[:, :, 3]
    nrrd.write(str(tmp_path / "a.nrrd"), plane, {"spacings": [0.8, 0.8]})
    nrrd.write(str(tmp_path / "b.nrrd"), plane, {"space dimension": 2, "space directions": 0.8 * np.eye(2)})
    for path in (tmp_path / "a.nrrd", tmp_path / "b.nrrd", save(tmp_path / "c.nii", plane)):
        scores = compare(region(path), region(path), tolerance=1)
        assert (scores.size, scores.dimensions) == (pytest.approx(plane.sum() * 0.64), 2)


def test_a_packed_mask_comes_back_whole_and_an_altered_one_does_not(tmp_path):
    mask = load(save(tmp_path / "a.nii", SHAPE + bar(12, 15, 2)))
    packed = pack(mask)
    assert (
        compare(
            unpack(packed.data, packed.digest, lambda *_: True), region(tmp_path / "a.nii"), tolerance=1
        ).dice
        == 1
    )
    assert unpack(packed.data, packed.digest, lambda number, *_: number == 2).count == 36
    with pytest.raises(UserError, match="no longer matches"):
        unpack(pack(picked(mask, "1")).data, packed.digest, lambda *_: True)


def test_what_is_not_a_mask_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    files = {
        "looks like an image": save(tmp_path / "ct.nii", rng.integers(-1000, 900, (9, 9, 9), np.int16)),
        "mingled": save(tmp_path / "photo.png", rng.integers(0, 256, (90, 90), np.uint8)),
        "nearest-neighbour": save(tmp_path / "blurred.nii", SHAPE * 2.4),
        "background": save(tmp_path / "one-hot.nii", np.stack([1 - SHAPE, SHAPE], axis=-1)),
        "not a NIfTI": tmp_path / "text",
        "only a header": tmp_path / "a.nhdr",
    }
    (tmp_path / "text").write_text("hello")
    nrrd.write(str(tmp_path / "a.nhdr"), SHAPE)
    for said, path in files.items():
        with pytest.raises(UserError, match=said):
            load(path)


def test_huge_masks_are_refused_from_their_headers():
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    for data in (
        gzip.compress(header.binaryblock + bytes(100)),
        b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n",
    ):
        with pytest.raises(UserError, match="4000 × 4000 × 4000 voxels it is over the limit"):
            read_mask(io.BytesIO(data))


def test_data_that_expands_beyond_its_header_is_refused(tmp_path, monkeypatch):
    header = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nencoding: gzip\n\n"
    with pytest.raises(UserError, match="expands"):
        read_mask(io.BytesIO(header + gzip.compress(bytes(5_000_000))))
    WRITERS["SEG deflated"](tmp_path / "seg")
    monkeypatch.setattr(limits, "MOST_BYTES", 500)
    with pytest.raises(UserError, match="expands"):
        load(tmp_path / "seg")


@pytest.mark.parametrize("name", ["gzip", "NIfTI-2", "NRRD", "SEG"])
def test_a_damaged_file_is_read_or_refused_and_a_cut_one_is_refused(tmp_path, name):
    WRITERS[name](tmp_path / "mask")
    whole, rng = (tmp_path / "mask").read_bytes(), np.random.default_rng(0)
    for length in (0, 10, len(whole) // 2, len(whole) - 12):
        with pytest.raises(UserError):
            read_mask(io.BytesIO(whole[:length]))
    refused = 0
    for _ in range(40):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(len(damaged), size=3)] = rng.integers(256, size=3)
        try:
            pack(read_mask(io.BytesIO(damaged.tobytes())))
        except UserError:
            refused += 1
    assert refused


def test_a_compressed_file_with_a_wrong_checksum_is_refused(tmp_path):
    data = bytearray(gzip.compress(nibabel.Nifti1Image(SHAPE, AFFINE).to_bytes(), compresslevel=0))
    data[-20] = 1
    with pytest.raises(UserError, match="CRC"):
        read_mask(io.BytesIO(data))


def test_without_the_extra_png_works_and_the_rest_say_how_to_install_it(tmp_path):
    files = [save(tmp_path / "a.png", SHAPE[:, :, 3]), save(tmp_path / "a.nii", SHAPE)]
    program = (
        "import sys; sys.modules.update(nibabel=None, nrrd=None, pydicom=None)\n"
        "from qcmonitor.masks.reading import read_mask\n"
        "for path in sys.argv[1:]: read_mask(open(path, 'rb')); print('read')"
    )
    done = subprocess.run([sys.executable, "-c", program, *files], capture_output=True, text=True)
    assert done.stdout == "read\n"
    assert 'UserError: NIfTI needs an extra: in the checkout, run pip install ".[imaging]"' in done.stderr
