"""Names in the order that people expect: img2 before img10."""

import heapq
import re
import unicodedata
from collections.abc import Sequence

_NUMBER = re.compile(r"0*([0-9]+)")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_SORT_BLOCK_NAMES = 16_384  # one sort holds the GIL


def _prefix_length(number: re.Match[str]) -> str:
    digits = number[1]
    return f"\1{chr(len(digits))}{digits}"


def natural_order(names: Sequence[str], any_digits: bool = False) -> list[str]:
    """natsort's order, several times sooner: each key is one string, with a number's length before it.

    Files are numbered by 0 to 9 alone, as a saved analysis relies on their order. Classes have `any_digits`.
    """
    runs = []
    for start in range(0, len(names), _SORT_BLOCK_NAMES):
        block = names[start : start + _SORT_BLOCK_NAMES]
        text = "\0".join([name.replace("\0", " ") for name in block])  # a table's cell can hold one
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text) if any_digits else text
        keys = _NUMBER.sub(_prefix_length, unicodedata.normalize("NFD", text)).split("\0")
        runs.append(sorted([f"{key}\0{name}" for key, name in zip(keys, block, strict=True)]))
    return [key.partition("\0")[2] for key in heapq.merge(*runs)]
