"""Convert new images to the scale of the analysed images, if the two are stored in different types.

Pixel values are read in one of two ways. In an 8-bit or 16-bit image they are fractions of white, so 255 and
65,535 mean the same. Measurements, signed integers, integers of more than 16 bits and large floats are
"counts". A count is an absolute value, so 1,000 means the same in every type.
"""

from dataclasses import replace

from engine.core.dataset import Dataset, full_scale
from engine.figures.color_maps import Contrast

MAX_FRACTION_OF_WHITE = 2.0
"""Floats above this value are read as absolute values (counts).

The limit is above 1 because a fraction of white can slightly exceed 1, for example after sharpening.
"""
COUNT_DEPTHS = {"16-bit signed", "32-bit", "32-bit signed", "64-bit", "64-bit signed"}


def to_known_scale(new: Dataset, known: Dataset, known_contrast: Contrast) -> Dataset:
    """Convert the `new` images to the scale of the `known` ones, and say in a note how that was done."""
    if new.is_table or set(new.stats.depths) == set(known.stats.depths):
        return new
    stored = f"The new images are {_depths(new)}, and the analysed ones are {_depths(known)}."
    if not _compare_as_counts(new, known, known_contrast):
        return new.with_notes(
            f"{stored} Each was divided by its own value of white. If they hold "
            "the same counts, store both in one type."
        )
    factor = _counts_at_white(new) / full_scale(new.pixels.dtype) / _counts_at_white(known)
    if factor != 1 / full_scale(new.pixels.dtype):
        new = replace(new, pixels=new.pixels * factor, unit=known.unit, originals=None)
    return new.with_notes(f"{stored} Their values were compared without rescaling.")


def _compare_as_counts(new: Dataset, known: Dataset, known_contrast: Contrast) -> bool:
    if new.stats.has_measured_values:
        # A medical or astronomical image has no fixed relation to the values of its 8-bit export.
        return set(known.stats.depths) != {"8-bit"}
    if _is_float(new) and _is_float(known):
        return True
    if _is_float(new):
        return max(float(new.pixels.max()), -float(new.pixels.min())) > MAX_FRACTION_OF_WHITE
    if _is_float(known):
        return max(known_contrast.high, -known_contrast.low) > MAX_FRACTION_OF_WHITE
    return new.stats.from_64_bits or not COUNT_DEPTHS.isdisjoint({*new.stats.depths, *known.stats.depths})


def _is_float(dataset: Dataset) -> bool:
    """Tell whether the source holds floats. Integers with missing pixels become floats only in memory."""
    return any(depth.endswith("float") for depth in dataset.stats.depths)


def _counts_at_white(dataset: Dataset) -> float:
    """Return the value in the source that corresponds to a pixel value of 1."""
    if set(dataset.stats.depths) == {"8-bit"}:
        return 255.0
    return full_scale(dataset.pixels.dtype) if dataset.unit == 1 else dataset.unit


def _depths(dataset: Dataset) -> str:
    return "64-bit integers" if dataset.stats.from_64_bits else " and ".join(dataset.stats.depths)
