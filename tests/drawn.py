"""Seeded synthetic images of specimens, scenes and parts, and the edits that people make to copies."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from scipy import ndimage
from scipy.spatial.distance import cdist


def neighbour_accuracy(points, classes):
    """Return the share of points whose nearest other point has the same class."""
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    return np.mean(classes[distances.argmin(axis=1)] == classes)


def leaf(width=0.4, centre=(80, 60), size=30, degrees=0, shape=(160, 120), bend=0.0):
    """Return a leaf's silhouette, (H, W) from 0 to 1. It is pointed at one end, and turned anticlockwise."""
    t = np.linspace(0, 2 * np.pi, 90)
    points = np.cos(t) + 1j * (width * np.sin(t) * (1 - 0.55 * np.cos(t)) + bend * np.cos(t) ** 2)
    points = 4 * (points * size * np.exp(-1j * np.radians(degrees)) + complex(*centre))
    image = Image.new("L", (4 * shape[0], 4 * shape[1]))
    ImageDraw.Draw(image).polygon([(one.real, one.imag) for one in points], 255)
    return np.asarray(image.reduce(4)) / 255


def photograph(cover, ink=(60, 110, 40), ground=(235, 230, 225), seed=0, dust=6):
    """Render a silhouette as a photograph with noise, uneven light and dust."""
    random, (height, width) = np.random.default_rng(seed), cover.shape
    specks = np.zeros(cover.shape)
    specks[random.integers(height, size=dust), random.integers(width, size=dust)] = 1
    specks[ndimage.binary_dilation(cover > 0, iterations=5)] = 0
    cover = np.maximum(cover, ndimage.maximum_filter(specks, 2))[..., None]
    light = np.linspace(0.85, 1, width)[:, None]
    pixels = (cover * ink + (1 - cover) * ground) * light + random.normal(0, 2, (height, width, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_leaves(folder, each=8, seed=0, widths=(0.55, 0.3), **colors):
    """Write two classes of randomly placed, turned and scaled leaves. Return each file's size and angle."""
    random, truth = np.random.default_rng(seed), {}
    for name, width in zip(("broad", "narrow"), widths, strict=True):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index in range(each):
            degrees, centre = random.uniform(-180, 180), random.uniform((55, 50), (105, 70))
            cover = leaf(width + random.normal(0, 0.015), centre, random.uniform(24, 40), degrees)
            photograph(cover, seed=index, **colors).save(folder / name / f"{index}.png")
            truth[f"{name}/{index}.png"] = cover.sum() ** 0.5, degrees
    return truth


def scene(seed, size=(150, 120)):
    """Return a random image with detail at every scale, as a photograph has."""
    random = np.random.default_rng(seed)
    layers = (
        ndimage.gaussian_filter(random.normal(size=(*size[::-1], 3)), (s, s, 1)) * s**1.4
        for s in (1.5, 4, 10)
    )
    values = sum(layers)
    return Image.fromarray((110 + 35 * values / values.std()).clip(0, 255).astype(np.uint8))


def write_scenes(folder, count=12):
    for index in range(count):
        (folder / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        scene(index).save(folder / "ab"[index % 2] / f"{index}.png")
    return folder


def jpeg(pixels, quality):
    """Return the pixels after a round trip through JPEG at this quality."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    with Image.open(file) as image:
        return np.asarray(image)


def resized(pixels, factor):
    """Return the pixels after they have been resized by the factor and back."""
    image = Image.fromarray(pixels)
    other = image.resize([round(side * factor) for side in image.size], Image.BICUBIC)
    return np.asarray(other.resize(image.size, Image.LANCZOS))


def edited(image, kind, random):
    """Return a copy that is mirrored, cropped, brightened or squashed, for `kind` 0 to 3 respectively."""
    width, height = image.size
    share = random.uniform(0.7, 0.9)
    left, top = random.uniform(0, 1 - share, 2) * image.size
    return (
        ImageOps.mirror(image),
        image.crop((left, top, left + share * width, top + share * height)),
        ImageEnhance.Brightness(image).enhance(random.uniform(1.2, 1.5)),
        image.resize((width, round(height * share))),
    )[kind]


def part(seed, defect=False):
    """Return an image of a slightly moved bracket, and its scratch's position as shares of the side."""
    random, image = np.random.default_rng(seed), Image.new("L", (512, 512), 40)
    pen, position = ImageDraw.Draw(image), random.uniform((150, 200), (360, 310))
    pen.rounded_rectangle((70, 130, 440, 380), 40, 170)
    for x in (115, 395):
        pen.ellipse((x - 24, 232, x + 24, 280), 40)
    if defect:
        pen.line((*position, *position + random.uniform(14, 24, 2)), 95, 4)
    image = image.rotate(
        random.uniform(-6, 6), Image.BICUBIC, translate=tuple(random.uniform(-12, 12, 2)), fillcolor=40
    )
    values = np.asarray(image.reduce(2)) * random.uniform(0.9, 1.1) + random.normal(0, 2.5, (256, 256))
    return Image.fromarray(values.clip(0, 255).astype(np.uint8)), (position + 9) / 512
