"""The same images give the same numbers, however they were saved."""

import io
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from engine.core.dataset import full_scale
from engine.sources.metadata.rules import find_labels


def pillow(encoding, mode=None, **options):
    return lambda path, image: Image.fromarray(image).convert(mode).save(path, encoding, **options)


def tiff(change=lambda image: image, **options):
    return lambda path, image: tifffile.imwrite(path, change(image), **options)


def png(change):
    return lambda path, image: path.write_bytes(imagecodecs.png_encode(change(image)))


def to_16_bit(image):
    return image.astype(np.uint16) * 257


def netpbm(path, image, white=255, plain=False):
    kind = (2 if plain else 5) + (image.ndim == 3)
    header = f"P{kind}\n# a comment\n{image.shape[1]} {image.shape[0]}\n{white}\n".encode()
    raw = image.astype(">u2" if white > 255 else "u1").tobytes()
    path.write_bytes(header + (" ".join(map(str, image.ravel())).encode() if plain else raw))


def heic(path, image):
    file = pillow_heif.from_pillow(Image.fromarray(image).convert("RGB"))
    file.save(path, quality=-1, chroma=444, matrix_coefficients=0)


def shuffled_palette(path, image):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    indexed = Image.fromarray(order[image])
    indexed.putpalette(np.argsort(order).astype(np.uint8).repeat(3).tobytes())
    indexed.save(path, "PNG")


def bit_masks(path, image):
    """Write a BMP with bit masks that Pillow does not support."""
    red, green, blue = np.moveaxis(image[::-1].astype("<u4"), 2, 0)
    data = (red << 24 | green << 4 | blue << 16).astype("<u4").tobytes()
    info = struct.pack(
        "<IiiHHII16x3I", 40, *image.shape[1::-1], 1, 32, 3, len(data), 0xFF000000, 0xFF0, 0xFF0000
    )
    path.write_bytes(b"BM" + struct.pack("<I4xI", 66 + len(data), 66) + info + data)


COMMON_WRITERS = {
    "png": pillow("PNG"),
    "png 16": png(to_16_bit),
    "bmp": pillow("BMP"),
    "webp": pillow("WEBP", lossless=True),
    "heic": heic,
    "opaque alpha": pillow("PNG", "RGBA"),
    "netpbm": pillow("PPM"),
    "netpbm 16": lambda path, image: netpbm(path, to_16_bit(image), 65535),
    "netpbm text": lambda path, image: netpbm(path, image, plain=True),
    "tiff lzw": pillow("TIFF", compression="tiff_lzw"),
    "tiff 16": tiff(to_16_bit),
    "tiff 32": tiff(lambda image: image.astype(np.uint32) * 0x01010101),
    "tiff big-endian deflated": tiff(to_16_bit, byteorder=">", compression="zlib"),
    "tiff tiled": tiff(tile=(16, 16)),
    "bigtiff": tiff(bigtiff=True),
}
GREY_WRITERS = COMMON_WRITERS | {
    "gif": pillow("GIF"),
    "saved as rgb": pillow("PNG", "RGB"),
    "grey and alpha": pillow("PNG", "LA"),
    "palette": shuffled_palette,
    "tiff palette": pillow("TIFF", "P"),
    "tiff float32": tiff(lambda image: np.float32(image / 255)),
    "tiff float64": tiff(lambda image: image / 255, byteorder=">"),
    "tiff signed": tiff(lambda image: np.rint(image / 255 * (2**31 - 1)).astype(np.int32)),
    "white is zero": tiff(lambda image: 255 - image, photometric="miniswhite"),
    "white is zero 16": tiff(lambda image: 65535 - to_16_bit(image), photometric="miniswhite"),
    "white is zero float": tiff(lambda image: 1 - image / 255, photometric="miniswhite"),
    "pfm": lambda path, image: Image.fromarray(np.float32(image / 255)).save(path, "PPM"),
}
COLOUR_WRITERS = COMMON_WRITERS | {
    "tiff 32": tiff(lambda image: image.astype(np.uint32) * 0x01010101, photometric="rgb"),
    "bmp bit masks": bit_masks,
    "tiff planar": tiff(lambda image: np.moveaxis(image, 2, 0), photometric="rgb", planarconfig="separate"),
    "tiff float": tiff(lambda image: np.float32(image / 255), photometric="rgb"),
    "tiff cmyk": pillow("TIFF", "CMYK"),
    "tiff cmyk 16": tiff(
        lambda image: to_16_bit(np.dstack([255 - image, 0 * image[..., 0]])), photometric="separated"
    ),
}


def scaled(dataset):
    return dataset.pixels / full_scale(dataset.pixels.dtype)


def save(root, images, writers):
    """Save the images in two class folders, with file extensions that do not match their formats."""
    for index, (image, write) in enumerate(zip(images, writers, strict=True)):
        path = (
            root
            / ("cat", "dog")[2 * index // len(images)]
            / f"{index}{('.JPG', '', '.sad', '.png')[index % 4]}"
        )
        path.parent.mkdir(exist_ok=True)
        write(path, image)
    return root


@pytest.mark.parametrize(
    ("kind", "encoding"), [("greys", f) for f in GREY_WRITERS] + [("colours", f) for f in COLOUR_WRITERS]
)
def test_each_encoding_gives_the_same_pixels_and_classes(kind, encoding, request, tmp_path, read):
    images = request.getfixturevalue(kind)
    dataset = read(
        save(tmp_path, images, [(GREY_WRITERS if kind == "greys" else COLOUR_WRITERS)[encoding]] * 4)
    )
    assert not dataset.skipped
    assert_allclose(scaled(dataset), images / 255, atol=1e-7)
    assert find_labels(dataset, "auto").classes.texts() == ["cat", "cat", "dog", "dog"]


def test_a_set_that_mixes_every_encoding_is_on_one_scale(tmp_path, greys, colours, read):
    images = [greys[0]] * len(GREY_WRITERS) + [colours[0]] * len(COLOUR_WRITERS)
    dataset = read(save(tmp_path, images, [*GREY_WRITERS.values(), *COLOUR_WRITERS.values()]))
    expected = [np.dstack([image] * 3) if image.ndim == 2 else image for image in images]
    assert_allclose(scaled(dataset), np.array(expected) / 255, atol=1e-7)
    assert dataset.stats.color_count == len(COLOUR_WRITERS)
    assert "one scale" in dataset.notes[-1]


@pytest.mark.parametrize(
    ("encodings", "dtype"),
    [
        ("png,png", np.uint8),
        ("saved as rgb,gif", np.uint8),
        ("png,png 16", np.uint16),
        ("png,pfm", np.float32),
    ],
)
def test_pixels_keep_the_stored_type(encodings, dtype, tmp_path, greys, read):
    dataset = read(save(tmp_path, greys[:2], [GREY_WRITERS[encoding] for encoding in encodings.split(",")]))
    assert (dataset.pixels.dtype, dataset.shape) == (dtype, (6, 8))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("write", [png(np.array), tiff(), lambda path, image: netpbm(path, image, 65535)])
def test_all_16_bits_are_kept(write, channels, tmp_path, read):
    images = np.resize(np.array([0, 255, 256, 4095, 65535], np.uint16), (2, 6, 8, *channels))
    dataset = read(save(tmp_path, images, [write] * 2))
    assert_array_equal(dataset.pixels, images, strict=True)
    assert dataset.stats.depths == {"16-bit": 2}


def test_signed_values_keep_their_sign(tmp_path, read):
    images = np.resize(np.array([-32768, -5, 0, 7, 32767], np.int16), (2, 6, 8))
    assert_array_equal(read(save(tmp_path, images, [tiff(byteorder=">")] * 2)).pixels, images, strict=True)


@pytest.mark.parametrize("white", [1, 15, 100, 4095])
def test_a_pgm_is_scaled_once(white, tmp_path, greys, read):
    images = greys.astype(int) * white // 255
    dataset = read(save(tmp_path, images, [lambda path, image: netpbm(path, image, white)] * 4))
    assert_allclose(scaled(dataset), images / white, atol=0.51 / full_scale(dataset.pixels.dtype))


@pytest.mark.parametrize(
    "write",
    [
        pillow("PNG"),
        pillow("BMP"),
        pillow("PPM"),
        pillow("TIFF", compression="group4"),
        tiff(np.invert, photometric="miniswhite"),
    ],
)
def test_a_one_bit_checkerboard_shrinks_to_grey(write, tmp_path, read):
    board = np.indices((64, 64)).sum(axis=0) % 2 == 1
    save(tmp_path, [board, ~board], [write] * 2)
    assert_array_equal(read(tmp_path).pixels[0], board * 255)
    assert_allclose(read(tmp_path, size="8x8").pixels, 127.5, atol=2)


def test_big_endian_values_survive_resizing(tmp_path, read):
    save(tmp_path, np.full((2, 30, 30), 1000, np.uint16), [tiff(byteorder=">")] * 2)
    assert_array_equal(read(tmp_path, size="7x7").pixels, np.full((2, 7, 7), 1000, np.uint16), strict=True)


@pytest.mark.parametrize(
    "write",
    [
        pillow("PNG"),
        pillow("PNG", "LA"),
        pillow("WEBP", lossless=True),
        pillow("TIFF"),
        png(to_16_bit),
        tiff(photometric="rgb", extrasamples=["assocalpha"]),
    ],
)
def test_transparency_is_put_on_the_background(write, tmp_path, greys, read):
    ink = np.zeros((*greys.shape, 4), np.uint8)
    ink[..., 3] = greys
    dataset = read(save(tmp_path, ink, [write] * 4))
    assert_allclose(scaled(dataset), 1 - greys / 255, atol=1e-7)
    assert dataset.notes == ("4 images were transparent in places and put on the background colour.",)
    assert_allclose(
        scaled(read(tmp_path, background="#00ff00")), (1 - greys / 255)[..., None] * [0, 1, 0], atol=1e-7
    )


@pytest.mark.parametrize(("encoding", "mode"), [("GIF", "P"), ("PNG", "P"), ("PNG", "L")])
def test_a_transparent_colour_is_the_background(encoding, mode, tmp_path, read_one):
    Image.fromarray(np.array([[0, 100]], np.uint8)).convert(mode).save(
        tmp_path / "a", encoding, transparency=0
    )
    assert_allclose(read_one(tmp_path / "a", (1, 2))[0, 0, :, 0], [1, 100 / 255])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("encoding", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_is_undone_before_sizes_are_compared(encoding, orientation, tmp_path, greys, read):
    exif = Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(greys[0])
    stored.save(tmp_path / "a", encoding, exif=exif, quality=100, lossless=True)
    stored.info["exif"] = exif.tobytes()
    expected = ImageOps.exif_transpose(stored)
    Image.fromarray(np.asarray(expected)).save(tmp_path / "b.png")
    dataset = read(tmp_path)
    assert dataset.stats.resized_count == 0
    assert_allclose(dataset.pixels[0].astype(int), expected, atol=2 if encoding == "JPEG" else 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_ycbcr_tiff_is_turned_once(orientation, tmp_path, greys, read):
    for mode in ("L", "YCbCr"):
        Image.fromarray(greys[0]).convert(mode).save(tmp_path / mode, "TIFF", tiffinfo={274: orientation})
    assert_array_equal(*read(tmp_path).pixels)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def test_a_png_may_give_its_orientation_after_its_pixels(tmp_path, greys, read_one):
    exif = Image.Exif()
    exif[274] = 3
    data = bytes(imagecodecs.png_encode(greys[0]))
    (tmp_path / "a.png").write_bytes(data[:-12] + chunk(b"eXIf", exif.tobytes()[6:]) + data[-12:])
    assert_allclose(read_one(tmp_path / "a.png", (6, 8))[0, ..., 0], greys[0, ::-1, ::-1] / 255)


def test_an_image_with_a_faulty_exif_block_is_read(tmp_path, read_one):
    Image.new("L", (8, 8), 51).save(tmp_path / "a.jpg", exif=b"Exif\0\0nonsense")
    assert_allclose(read_one(tmp_path / "a.jpg", (8, 8)), 0.2)


@pytest.mark.parametrize(
    "write",
    [
        pillow("JPEG", "CMYK", quality=100),
        pillow("TIFF", "LAB"),
        pillow("TIFF", "YCbCr"),
        pillow("JPEG", quality=100),
        pillow("TIFF", compression="jpeg", quality=100),
        pillow("TIFF", "YCbCr", compression="jpeg", quality=100),
        pillow("AVIF", quality=100),
    ],
)
def test_other_colour_spaces_become_rgb(write, tmp_path, read_one):
    write(tmp_path / "a", np.full((16, 16, 3), (200, 60, 90), np.uint8))
    assert_allclose(read_one(tmp_path / "a", (16, 16))[0] * 255, np.full((16, 16, 3), (200, 60, 90)), atol=3)


def press_profile():
    """Return a CMYK profile in which black ink sets the lightness, and all colours but black are reddish.

    Black stays neutral because versions of Little CMS compensate differently for a tinted black.
    """
    ramp = bytes(range(256))
    table = b"".join(bytes([60, 128, 128] if corner % 2 else [230, 150, 128]) for corner in range(16))
    matrix = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    lut = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + matrix + ramp * 4 + table + ramp * 3
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x3i48x",
        144 + len(lut),
        0x2100000,
        b"prtr",
        b"CMYK",
        b"Lab ",
        b"acsp",
        63190,
        65536,
        54061,
    )
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(lut)) + lut


@pytest.mark.parametrize("encoding", ["JPEG", "TIFF"])
def test_cmyk_goes_through_its_profile(encoding, tmp_path, read_one):
    inks = Image.new("CMYK", (8, 8), (200, 10, 10, 80))
    inks.save(
        tmp_path / "a", encoding, icc_profile=press_profile(), quality=100 if encoding == "JPEG" else None
    )
    expected = ImageCms.profileToProfile(
        inks, io.BytesIO(press_profile()), ImageCms.createProfile("sRGB"), outputMode="RGB"
    )
    assert abs(expected.getpixel((0, 0))[0] - inks.convert("RGB").getpixel((0, 0))[0]) > 50
    assert_allclose(read_one(tmp_path / "a", (8, 8))[0] * 255, expected, atol=2)


def test_only_the_first_frame_of_a_phone_jpeg_is_read(tmp_path, read_one):
    Image.new("RGB", (8, 8), "white").save(
        tmp_path / "a.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]
    )
    assert_allclose(read_one(tmp_path / "a.jpg", (8, 8)), np.ones((1, 8, 8, 3)))


@pytest.mark.parametrize("encoding", ["TIFF", "GIF", "PNG", "WEBP"])
def test_each_page_of_a_stack_is_a_sample(encoding, tmp_path, greys, read):
    first, *rest = map(Image.fromarray, greys)
    first.save(tmp_path / "stack", encoding, save_all=True, append_images=rest, lossless=True)
    for dataset in (read(tmp_path / "stack"), read(tmp_path)):
        assert_array_equal(dataset.pixels, greys)
        assert dataset.files == ("stack#0", "stack#1", "stack#2", "stack#3")


def test_preview_pages_are_left_out(tmp_path, greys, read):
    for name, images in (("a.tif", greys[:1]), ("b.tif", greys[1:])):
        with tifffile.TiffWriter(tmp_path / name) as file:
            for image in images:
                file.write(image[::2, ::2], subfiletype=1)
                file.write(image)
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, greys)
    assert dataset.files == ("a.tif", "b.tif#0", "b.tif#1", "b.tif#2")


def test_an_imagej_stack_with_one_directory_is_read_completely(tmp_path, greys, read):
    tifffile.imwrite(
        tmp_path / "a.tif",
        to_16_bit(greys),
        imagej=True,
        truncate=True,
        byteorder=">",
        metadata={"axes": "ZYX"},
    )
    assert_array_equal(read(tmp_path / "a.tif").pixels, to_16_bit(greys))


def test_a_stack_that_is_cut_short_keeps_its_first_pages_and_says_so(tmp_path, greys, read):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for image in greys:
            file.write(image)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        end = file.pages[3].offset
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:end])
    dataset = read(tmp_path / "a.tif")
    assert_array_equal(dataset.pixels, greys[:3])
    assert dataset.skipped == (
        ("a.tif", "the file is cut short after page 3; the images before that point are kept"),
    )


@pytest.mark.parametrize("encoding", ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"])
def test_a_truncated_file_is_skipped_and_the_rest_loads(encoding, folder, read, capfd):
    root = folder("a.png", "c.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)).save(
        data := io.BytesIO(), encoding
    )
    for length in (20, len(data.getvalue()) // 2):
        (root / "b.jpg").write_bytes(data.getvalue()[:length])
        dataset = read(root)
        assert dataset.files == ("a.png", "c.png")
        assert [(file, "cut short" in reason) for file, reason in dataset.skipped] == [("b.jpg", True)]
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs links or names that Windows lacks")
def test_unusable_files_are_listed_with_the_reason(folder, read):
    root = folder("a.png", "z.png")
    (root / "empty.png").touch()
    (root / "error.jpg").write_text("<html>404</html>")
    (root / "link.png").symlink_to("gone.png")
    (root / "postscript.png").write_bytes(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 4 4\n")
    tifffile.imwrite(root / "nan.tif", np.full((4, 4), np.nan))
    tifffile.imwrite(root / "bands.tif", np.zeros((4, 4, 5)), photometric="minisblack", planarconfig="contig")
    reasons = dict(read(root).skipped)
    words = {
        "empty.png": "empty",
        "error.jpg": "not a PNG",
        "link.png": "missing",
        "nan.tif": "100% of its pixels have no value",
    }
    words |= {"postscript.png": "not a PNG", "bands.tif": "5 channels"}
    assert reasons.keys() == words.keys()
    assert all(word in reasons[name] for name, word in words.items())


def test_an_unreadable_file_is_skipped(folder, read, monkeypatch):
    from engine.sources.formats import siblings

    # The error is simulated, because file permissions do not stop the root user in a container.
    def guarded(path, read_head=siblings.read_head):
        if path.endswith("b.png"):
            raise PermissionError(13, "Permission denied", path)
        return read_head(path)

    monkeypatch.setattr(siblings, "read_head", guarded)
    dataset = read(folder("a.png", "b.png", "c.png"))
    assert dataset.skipped == (("b.png", "the file cannot be read (Permission denied)"),)


def test_a_200_megapixel_photograph_opens(tmp_path, read_one):
    # Every grey 8x8 block is encoded with the same bits, so we can repeat the data of one wide strip.
    Image.new("L", (16320, 8), 128).save(strip := io.BytesIO(), "JPEG")
    data = strip.getvalue().replace(struct.pack(">HH", 8, 16320), struct.pack(">HH", 12240, 16320))
    start = data.index(b"\xff\xda") + 10
    (tmp_path / "a.jpg").write_bytes(data[:start] + data[start:-2] * 1530 + data[-2:])
    assert_allclose(read_one(tmp_path / "a.jpg", (12, 16)), 128 / 255)


def test_a_48_megapixel_avif_opens(tmp_path, read_one):
    Image.new("L", (8064, 6048), 128).save(tmp_path / "a.avif", speed=10)
    assert_allclose(read_one(tmp_path / "a.avif", (12, 16)), 128 / 255, atol=1 / 255)


@pytest.mark.parametrize("side", [17_400, 65_000])
def test_a_jpeg_past_the_limit_is_not_called_damaged(side, folder, read):
    root = folder("a.png", "b.png")
    Image.new("L", (24, 8)).save(small := io.BytesIO(), "JPEG")
    sizes = struct.pack(">HH", 8, 24), struct.pack(">HH", side, side)
    (root / "huge.jpg").write_bytes(small.getvalue().replace(*sizes))
    [(name, reason)] = read(root).skipped
    assert name == "huge.jpg" and reason.endswith(" is past the limit of 300 megapixels; scale it down")


def test_an_avif_past_its_own_limit_is_not_called_damaged(folder, read):
    root = folder("a.png", "b.png")
    Image.new("L", (24, 8)).save(small := io.BytesIO(), "AVIF")
    sizes = struct.pack(">II", 24, 8), struct.pack(">II", 19_400, 14_500)
    (root / "huge.avif").write_bytes(small.getvalue().replace(*sizes))
    assert read(root).skipped == (
        ("huge.avif", "19400x14500 is past AVIF's limit of 268 megapixels; scale it down"),
    )


def test_a_gifs_frame_past_the_limit_is_skipped(folder, read):
    root = folder("a.png", "b.png")
    first, second = (Image.new("L", (24, 8), grey) for grey in (0, 200))
    first.save(small := io.BytesIO(), "GIF", save_all=True, append_images=[second])
    before, _, after = small.getvalue().rpartition(struct.pack("<HH", 24, 8))
    (root / "c.gif").write_bytes(before + struct.pack("<HH", 17_400, 17_400) + after)
    assert read(root).skipped == (
        ("c.gif#1", "17400x17400 is past the limit of 300 megapixels; scale it down"),
    )


def test_an_image_above_300_megapixels_is_skipped_without_decoding(folder, read):
    root = folder("a.png", "b.png")
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 20000, 15001, 8, 0, 0, 0, 0))
    (root / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b""))
    assert read(root).skipped == (
        ("huge.png", "20000x15001 is past the limit of 300 megapixels; scale it down"),
    )


@pytest.mark.parametrize("international", [False, True])
def test_a_figure_that_we_exported_is_ignored(international, folder, read):
    root = folder("a.png", "b.png")
    for name, software in (("figure.png", "EigenLens 0.1.0"), ("mine.png", "GIMP")):
        info = PngImagePlugin.PngInfo()
        (info.add_itxt if international else info.add_text)("Software", software)
        Image.new("L", (4, 4)).save(root / name, pnginfo=info)
    dataset = read(root)
    assert (dataset.files, dataset.skipped) == (("a.png", "b.png", "mine.png"), ())


def test_a_ten_bit_heic_keeps_its_depth(tmp_path, read):
    images = np.resize(np.array([0, 1, 2, 3, 512, 1023], np.uint16), (2, 64, 64, 3))

    def write(path, image):
        file = pillow_heif.from_bytes("RGB;16", (64, 64), (image << 6).tobytes())
        file.save(path, quality=-1, chroma=444, matrix_coefficients=0)

    dataset = read(save(tmp_path, images, [write] * 2))
    assert_allclose(scaled(dataset), images / 1023, atol=1e-5)
    assert dataset.stats.depths == {"10-bit": 2}


@pytest.mark.parametrize("shape", [(6, 8), (6, 8, 3)])
@pytest.mark.parametrize(
    ("order", "scale", "end"), [("<", "-1.0", "\n"), (">", "1", "\n"), ("<", "-1", "\r\n")]
)
def test_grey_and_colour_pfm_files_are_read(tmp_path, read, shape, order, scale, end):
    images = np.random.default_rng(0).random((3, *shape), np.float32)
    header = end.join(["PF" if len(shape) == 3 else "Pf", "8 6", scale, ""]).encode()
    for index, image in enumerate(images):
        content = header + image[::-1].astype(f"{order}f4").tobytes()
        (tmp_path / f"{index}.pfm").write_bytes(content[: -9 if index == 2 else None])
    dataset = read(tmp_path)
    assert np.array_equal(dataset.pixels, images[:2])
    assert dataset.skipped == (("2.pfm", "the file is cut short"),)
