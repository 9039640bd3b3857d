"""The benchmark's inputs, made from the public data with fixed seeds."""

import gzip
import io
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageOps

SMALL_INPUT_DIVISOR = 25


@dataclass
class Inputs:
    data: Path
    cache: Path
    scratch: Path
    small: bool = False  # Small inputs only show that a benchmark runs.

    def count(self, full_count):
        """Return how many images to use."""
        return full_count // SMALL_INPUT_DIVISOR if self.small else full_count

    def rounds(self, full_rounds):
        """Return how many times to repeat a measurement."""
        return 1 if self.small else full_rounds

    def mnist(self):
        return self.digit_idx(1) if self.small else self.data / "mnist"

    def _made(self, name, make):
        if self.small:
            name = f"small-{name}"
        path, draft = self.cache / name, self.cache / f"draft-{name}"
        if not path.exists():
            draft.mkdir(parents=True, exist_ok=True)
            make(draft)
            draft.rename(path)
        return path

    def digits(self):
        """MNIST's training images and labels."""
        images, labels = (
            np.frombuffer(gzip.decompress((self.data / "mnist" / name).read_bytes()), np.uint8)
            for name in ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")
        )
        count = self.count(60_000)
        return images[16:].reshape(-1, 28, 28)[:count], labels[8:][:count]

    def hands(self, count, side):
        """Grey squares cut at random from the photographs of hands."""

        def make(folder):
            photos = [Image.open(path).convert("L") for path in sorted((self.data / "hands").glob("*/*.png"))]
            cuts = (_cut(photos[n % len(photos)], (side, side), n) for n in range(self.count(count)))
            np.save(folder / "hands.npy", np.array([np.asarray(cut) for cut in cuts]))

        return self._made(f"hands-{count}-{side}", make) / "hands.npy"

    def stack(self):
        def make(folder):
            pages = np.load(self.hands(400, 512)).astype(np.uint16) * 16
            tifffile.imwrite(folder / "stack.tif", pages, compression="lzw", photometric="minisblack")

        return self._made("stack", make) / "stack.tif"

    def digit_files(self):
        def make(folder):
            for number, (image, label) in enumerate(zip(*self.digits(), strict=True)):
                (folder / str(label)).mkdir(exist_ok=True)
                Image.fromarray(image).save(folder / str(label) / f"{number:05}.png")

        return self._made("digit-files", make)

    def hand_files(self):
        def make(folder):
            for number, image in enumerate(np.load(self.hands(2000, 128))):
                Image.fromarray(image).save(folder / f"{number:04}.png")

        return self._made("hand-files", make)

    def jpeg_files(self, detailed):
        """Enlarged hands, which compress well, or cuts of landscapes with detail down to the pixel."""

        def make(folder):
            paths = (
                (self.data / "formats").glob("exif*/*_1.jpg") if detailed else self.data.glob("hands/*/*.png")
            )
            photos = [Image.open(path).convert("RGB") for path in sorted(paths)]
            for number in range(self.count(300)):
                cut = _cut(photos[number % len(photos)], (2400, 1800), number)
                cut.save(folder / f"{number:03}.jpg", quality=90 if detailed else 75)

        return self._made(f"jpeg-{'detailed' if detailed else 'smooth'}", make)

    def photographs(self):
        """Make 500 photographs: the flowers, and mirrored crops of some of them."""

        def make(folder):
            paths = sorted((self.data / "flowers").glob("*/*.jpg"))
            for number in range(self.count(500)):
                (home := folder / (path := paths[number % len(paths)]).parent.name).mkdir(exist_ok=True)
                if number < len(paths):
                    shutil.copy(path, home)
                else:
                    photo = ImageOps.mirror(Image.open(path))
                    _cut(photo, photo.size, number).save(home / f"cut-{path.name}", quality=90)

        return self._made("photographs", make)

    def digit_idx(self, times):
        """The training digits, and further copies that are moved by a pixel or two."""

        def make(folder):
            images, labels = self.digits()
            moves = [(0, 0), *((a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b), (0, 2)]
            moves = [*moves, (0, -2), (2, 0), (-2, 0), (1, 2), (-1, -2), (2, -1), (-2, 1)][:times]
            count = times * len(images)
            with (folder / "train-images-idx3-ubyte").open("wb") as file:
                file.write(struct.pack(">4I", 0x803, count, 28, 28))
                for move in moves:
                    file.write(np.roll(images, move, (1, 2)).tobytes())
            (folder / "train-labels-idx1-ubyte").write_bytes(
                struct.pack(">2I", 0x801, count) + labels.tobytes() * times
            )

        return self._made(f"idx-{times}", make)

    def digits_with_copies(self):
        """180,000 digits, of which the last 500 are JPEG copies of the first."""

        def make(folder):
            shutil.copytree(self.digit_idx(3), folder, dirs_exist_ok=True)
            images = np.memmap(folder / "train-images-idx3-ubyte", offset=16).reshape(-1, 28, 28)
            labels = np.memmap(folder / "train-labels-idx1-ubyte", offset=8)
            for number in range(500):
                Image.fromarray(images[number]).save(file := io.BytesIO(), "JPEG", quality=50 + number % 45)
                images[number - 500], labels[number - 500] = Image.open(file), labels[number]

        return self._made("idx-copies", make)


def _cut(photo, size, seed):
    random = np.random.default_rng(seed)
    scale = min(photo.width / size[0], photo.height / size[1]) * random.uniform(0.8, 1)
    width, height = size[0] * scale, size[1] * scale
    left, top = random.uniform(0, photo.width - width), random.uniform(0, photo.height - height)
    return photo.resize(size, box=(left, top, left + width, top + height))
