"""The decoder for HEIC files. It keeps the full bit depth. libheif applies the orientation itself."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np
import pillow_heif

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.formats.page import ImagePage, read_all_bytes, stretch_to_full_range


def heif(path: str, head: bytes, _settings: Settings) -> Iterator[ImagePage]:
    # We scale the values to 16 bits ourselves. pillow_heif would only shift the bits, and white would then be
    # less than 65535.
    images = pillow_heif.open_heif(read_all_bytes(path, head), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    for image in images:
        bits = cast(int, image.info["bit_depth"])
        white, multiplied = (1 << bits) - 1, image.premultiplied_alpha
        load = partial(_load, image, white)
        yield ImagePage(image.size, f"{bits}-bit", load, len(images), premultiplied=multiplied, white=white)


def _load(image: object, white: int, fraction: float) -> Array:
    return stretch_to_full_range(np.asarray(image), white)
