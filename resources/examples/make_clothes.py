"""Cut clothes.npz from Fashion-MNIST's test set: `python -m resources.examples.make_clothes [FOLDER]`."""

import gzip
import sys
from pathlib import Path

import numpy as np

DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
CLASSES = {"t-shirt": 0, "trouser": 1, "sneaker": 7, "bag": 8, "ankle boot": 9}
EACH = 100


def main(folder: Path) -> None:
    images = gzip.decompress((folder / "t10k-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / "t10k-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28)
    codes = np.frombuffer(labels, np.uint8, offset=8)
    names = sorted(CLASSES)
    np.savez_compressed(
        Path(__file__).with_name("clothes.npz"),
        pixels=np.concatenate([pixels[codes == CLASSES[name]][:EACH] for name in names]),
        files=[f"{name}/{number:03}.png" for name in names for number in range(1, EACH + 1)],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else DEBIAN_FOLDER))
