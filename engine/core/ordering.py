"""Sort names in natural order, in which img2 comes before img10."""

import heapq
import re
import unicodedata
from collections.abc import Sequence

_NUMBER = re.compile(r"0*([0-9]+)")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_SORT_BLOCK_NAMES = 16_384  # Names are sorted in blocks, because a sort holds the GIL until it ends.


def _prefix_length(number: re.Match[str]) -> str:
    digits = number[1]
    return f"\1{chr(len(digits))}{digits}"


def natural_order(names: Sequence[str], any_digits: bool = False) -> list[str]:
    """Sort the names as natsort does, but several times faster.

    Each sort key is a single string, in which every number is preceded by its length.

    If `any_digits` is True, digits from all writing systems count as numbers. Class names are sorted that
    way. In file names only 0 to 9 count, because saved analyses rely on that order.
    """
    runs = []
    for start in range(0, len(names), _SORT_BLOCK_NAMES):
        block = names[start : start + _SORT_BLOCK_NAMES]
        # The names are joined with NUL. A table's cell can contain a NUL, so that is replaced first.
        text = "\0".join([name.replace("\0", " ") for name in block])
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text) if any_digits else text
        keys = _NUMBER.sub(_prefix_length, unicodedata.normalize("NFD", text)).split("\0")
        runs.append(sorted([f"{key}\0{name}" for key, name in zip(keys, block, strict=True)]))
    return [key.partition("\0")[2] for key in heapq.merge(*runs)]
