"""Masks, thumbnails and overlays are left out, but classes that only have similar names are kept."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from engine import analyze
from engine.sources.images import sidecars

LAYOUTS = [
    ("a/{n}.png", "a/{n}_mask.png"),
    ("scan ({n}).png", "scan ({n})_mask_1.png"),
    ("{n}_sat.jpg", "{n}-GT.png"),
    ("img_{n}.tif", "mask_{n}.tif"),
    ("cell{n}.png", "cell{n}.thumb.jpg"),
    ("slide{n}.png", "slide{n}_overlay.png"),
    ("images/{n}.jpg", "masks/{n}.png"),
    ("train/{n}.jpg", "train_masks/{n}_mask.gif"),
    ("JPEGImages/2007_{n}.jpg", "SegmentationClass/2007_{n}.png"),
    ("leftImg8bit/train/ulm/ulm_{n}_leftImg8bit.png", "gtFine/train/ulm/ulm_{n}_gtFine_labelIds.png"),
    ("test/bent/{n}.png", "ground_truth/bent/{n}_mask.png"),
    ("images/{n}_training.tif", "1st_manual/{n}_manual1.gif"),
    ("case{n}/image.png", "case{n}/mask.png"),
    ("id{n}/images/id{n}.png", "id{n}/masks/f3a{n}9.png"),
    ("photos/{n}.png", "thumbnails/{n}.png"),
    ("scan/{n}.png", "mask/{n}.png"),
    ("imagesTr/case_00{n}_0000.png", "labelsTr/case_00{n}.png"),
    ("B_{n}/B_{n}_t1.png", "B_{n}/B_{n}_seg.png"),
    ("train/f{n}.png", "train_labels/f{n}_L.png"),
    ("train/f{n}.png", "trainannot/f{n}.png"),
    ("PNGImages/Ped0{n}.png", "PedMasks/Ped0{n}_mask.png"),
    ("CXR_png/M_{n}_0.png", "ManualMask/leftMask/M_{n}_0.png"),
    ("img_dir/train/{n}.png", "ann_dir/train/{n}.png"),
    ("01/t00{n}.tif", "01_GT/TRA/man_track00{n}.tif"),
    ("Image_0{n}L.jpg", "Image_0{n}L_1stHO.png"),
]


def write(root, pattern, binary=False):
    names, random = [pattern.format(n=n) for n in range(4)], np.random.default_rng(len(pattern))
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 256, (12, 12), np.uint8)
        Image.fromarray(pixels // 128 * 255 if binary else pixels).save(root / name)
    return names


@pytest.mark.parametrize(("image", "sidecar"), LAYOUTS)
def test_sidecars_are_left_out_and_counted_unless_they_are_kept(image, sidecar, tmp_path, read):
    images, sidecar_names = write(tmp_path, image), write(tmp_path, sidecar, binary=True)
    dataset = read(tmp_path)
    assert list(dataset.files) == images and [file for file, _ in dataset.skipped] == sidecar_names
    assert dataset.notes[0].endswith(": 4 files.")
    assert len(read(tmp_path, keep_all=True).files) == 8
    assert set(read(tmp_path, keep=sidecar_names[1]).files) == {*images, sidecar_names[1]}


@pytest.mark.parametrize(
    "patterns",
    [
        ["masks/{n}.png"],
        ["{n}_mask.png", "{n}_gt.png"],
        ["with_mask/{n}.png", "without_mask/{n}.png"],
        ["mask/{n}.png", "face/{n}.png"],
        ["person{n}.jpg", "person{n}_mask.jpg"],
        ["masks/{n}.png", "hats/{n}.png", "gloves/{n}.png"],
        ["masks/{n}.png", "no_masks/{n}.png"],
        ["overlay/{n}.png", "inlay/{n}.png"],
        ["thumb/{n}.png", "index/{n}.png"],
        ["thumbs_up/{n}.png", "fist/{n}.png"],
        ["mask_{n}.png", "hat_{n}.png"],
        ["seg_train/cat/{n}.png", "other/cat/{n}.png"],
        ["cars/ford_gt/{n}.png", "cars/golf/{n}.png"],
        ["Ann/Ann_{n}.jpg", "Bob/Bob_{n}.jpg"],
        ["NoMask/{n}.png", "WithMask/{n}.png"],
        ["labelled/{n}.png", "rest/{n}.png"],
    ],
    ids=" ".join,
)
def test_ordinary_images_with_sidecar_keywords_are_samples(patterns, tmp_path, read):
    names = [name for pattern in patterns for name in write(tmp_path, pattern)]
    dataset = read(tmp_path)
    assert set(dataset.files) == set(names) and not dataset.skipped


@pytest.mark.parametrize("glob", ["*_old.png", "a/*_OLD.*", "**/*_old.png", "?_old.png"])
def test_files_can_be_ignored(glob, tmp_path, read):
    names, _ = write(tmp_path, "a/{n}.png"), write(tmp_path, "a/{n}_old.png")
    write(tmp_path, "drafts/x/{n}.png")
    dataset = read(tmp_path, ignore=[glob, "drafts"])
    assert list(dataset.files) == names and len(dataset.skipped) == 8


@pytest.mark.parametrize(
    ("others", "split"),
    [
        (["unlabeled/{n}.png"], "unlabeled"),
        (["test/{n}.png"], "test"),
        (["test/images/{n}.png"], "test"),
        (["test/test/{n}.png"], "test"),
        (["val/cat/{n}.png", "seg_pred/seg_pred/{n}.png"], "seg_pred"),
    ],
)
def test_unlabelled_images_beside_the_splits_are_a_split_with_no_classes(others, split, tmp_path):
    for pattern in ["train/cat/{n}.png", "train/dog/{n}.png", *others]:
        last = write(tmp_path, pattern)
    result = analyze(tmp_path)
    rows = [result.files.index(name) for name in last]
    assert set(result.classes) == {"cat", "dog", ""} and {result.classes[row] for row in rows} == {""}
    assert {result.columns["split"][row] for row in rows} == {split}


def photograph(seed):
    """Return an image of smooth random shapes with sensor noise."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(30, 226, (9, 12, 3), np.uint8)).resize((128, 96), Image.BICUBIC)
    return Image.fromarray(np.clip(coarse + random.normal(0, 4, (96, 128, 3)), 0, 255).astype(np.uint8))


def mask(image):
    return image.convert("L").filter(ImageFilter.GaussianBlur(3)).point(lambda value: 255 * (value > 128))


def compressed(image):
    image.save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


def draw_box(image):
    image = image.copy()
    ImageDraw.Draw(image).rectangle((20, 20, 90, 70), outline="red", width=3)
    return image


def label_image(image):
    return Image.fromarray(np.arange(192, dtype=np.uint16).reshape(12, 16).repeat(8, 0).repeat(8, 1))


def save_all(root, pattern, images):
    names = [pattern.format(n=n) for n in range(len(images))]
    for name, image in zip(names, images, strict=True):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name)
    return names


@pytest.mark.parametrize("size", [(128, 96), (40, 30)])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("lie/{n}.png", "truth/{n}.png"),
        ("lie/anna/{n}.jpg", "truth/anna/{n}.jpg"),
        ("plain/{n}.png", "annotated/{n}.png"),
        ("raw/{n}.png", "annotated/{n}.png"),
        ("final/{n}.png", "preview/{n}.png"),
        ("images/{n}.png", "masks/{n}.png"),
        ("{n}.png", "{n}_truth.png"),
        ("{n}.png", "{n}_preview.png"),
    ],
)
def test_other_photographs_are_samples_whatever_their_name(first, second, size, tmp_path, read):
    names = save_all(tmp_path, first, [photograph(n) for n in range(4)])
    names += save_all(tmp_path, second, [photograph(10 + n).resize(size) for n in range(4)])
    dataset = read(tmp_path)
    assert set(dataset.files) == set(names) and not dataset.skipped


@pytest.mark.parametrize(
    ("word", "make", "kind"),
    [
        ("truth", mask, "a mask"),
        ("truth", lambda image: compressed(mask(image)), "a mask"),
        ("mattes", lambda image: mask(image).filter(ImageFilter.GaussianBlur(1)), "a mask"),
        ("labels", label_image, "a mask"),
        ("masks", lambda image: Image.new("L", image.size), "a mask"),
        ("annotated", draw_box, "an overlay"),
        ("annotations", lambda image: compressed(draw_box(image)), "an overlay"),
        ("overlays", lambda image: Image.blend(image, mask(image).convert("RGB"), 0.4), "an overlay"),
        ("overlays", lambda image: ImageOps.expand(draw_box(image), (30, 9, 12, 20), "white"), "an overlay"),
        (
            "overlays",
            lambda image: Image.composite(Image.new("RGB", image.size, "red"), image, mask(image)),
            "an overlay",
        ),
        ("preview", compressed, "a thumbnail"),
        ("preview", lambda image: compressed(image.resize((32, 24))), "a thumbnail"),
        ("thumbs", lambda image: ImageOps.fit(image, (32, 32)), "a thumbnail"),
        ("thumbs", lambda image: ImageOps.pad(image, (32, 32)), "a thumbnail"),
    ],
)
def test_realistic_sidecars_are_left_out(word, make, kind, tmp_path, read):
    images = [photograph(n) for n in range(4)]
    names = save_all(tmp_path, "scans/{n}.png", images)
    save_all(tmp_path, word + "/{n}.png", [make(image) for image in images])
    dataset = read(tmp_path)
    assert list(dataset.files) == names and dataset.notes[0] == f"Left out as {kind}: 4 files."


def test_classes_of_silhouettes_are_samples(tmp_path, read):
    save_all(tmp_path, "lie/{n}.png", [mask(photograph(n)) for n in range(4)])
    save_all(tmp_path, "truth/{n}.png", [mask(photograph(10 + n)) for n in range(4)])
    assert len(read(tmp_path).files) == 8


def test_a_photograph_among_masks_is_a_sample(tmp_path, read):
    images = [photograph(n) for n in range(6)]
    names = save_all(tmp_path, "{n}.png", images)
    save_all(tmp_path, "{n}_mask.png", [*map(mask, images[:4]), photograph(9), mask(images[5])])
    assert set(read(tmp_path).files) == {*names, "4_mask.png"}


def test_only_a_sample_of_many_masks_is_decoded():
    files, decoded = [f"{folder}/{n}.png" for folder in ("images", "masks") for n in range(3000)], []

    def load_gray(path):
        decoded.append(path)
        return np.eye(8)[None]

    assert list(sidecars.find_sidecars(files, load_gray)) == files[3000:] and len(decoded) < 300
