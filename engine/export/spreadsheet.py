"""Writing of CSV files that spreadsheets read correctly.

Letters of any alphabet are preserved. Text is read as text, and numbers are read as numbers.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from engine.core.dataset import Array
from engine.core.files import open_atomically
from engine.core.outputs import Table
from engine.core.progress import Progress, iter_blocks, silent

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
BLOCK_CELLS = 20_000
# An array with more values than this is written in scientific notation, which is faster.
MAX_PLAINLY_FORMATTED_NUMBERS = 50_000
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Some spreadsheets also split cells at semicolons or tabs, so a text with one of those needs quotes too.
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
_FORMULA_START = re.compile(r"\0['=+\-@]")


def write_csv(path: Path, table: Table, progress: Progress = silent) -> None:
    with open_atomically(path) as file:
        file.writelines(encode_csv(table, progress))


def encode_csv(table: Table, progress: Progress = silent) -> Iterator[bytes]:
    """Yield the file's bytes in blocks that each take a few milliseconds to make.

    Numbers have ten significant digits.
    """
    yield BYTE_ORDER_MARK + b",".join(_encode_texts(table.header)) + b"\r\n"
    count, width = len(table.columns[0]), len(table.header)
    for part in iter_blocks(count, BLOCK_CELLS // width, f"Writing {table.name}.csv", progress):
        cells = [
            _encode_numbers(column[part], column.size)
            if isinstance(column, np.ndarray)
            else _encode_texts(column[part])
            for column in table.columns
        ]
        yield b"\r\n".join(map(b",".join, zip(*cells, strict=True))) + b"\r\n"


def _encode_texts(texts: Sequence[str]) -> list[bytes]:
    joined = "\0" + "\0".join(texts)
    if len(texts) and not (_NEEDS_QUOTES.search(joined) or _FORMULA_START.search(joined)):
        return "\n".join(texts).encode("utf-8", "surrogateescape").split(b"\n")
    return [_escape_cell(text).encode("utf-8", "surrogateescape") for text in texts]


def _escape_cell(text: str) -> str:
    """Quote the text if needed, and put an apostrophe before a text that looks like a formula."""
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _encode_numbers(values: Array, whole_size: int) -> list[bytes]:
    """Format each row of `values` as comma-separated numbers. NaN becomes an empty cell."""
    values = values.reshape(len(values), -1)
    if (
        values.dtype.kind == "f"
        and whole_size > MAX_PLAINLY_FORMATTED_NUMBERS
        and (rows := _encode_scientific(values))
    ):
        return rows
    line = b",".join([b"%.10g" if values.dtype.kind == "f" else b"%d"] * values.shape[1])
    text = (line + b"\n") * len(values) % tuple(values.ravel().tolist())
    return text.replace(b"nan", b"").splitlines()


def _encode_scientific(values: Array) -> list[bytes] | None:
    """Format the rows as "%.9e" does, but several times faster, by looking the digits up in tables.

    The result is None if a value is not finite, or its exponent is beyond ±98.
    """
    size = np.abs(values, dtype=float)
    powers = np.floor(np.log10(np.where(size == 0, 1, size)))
    if not np.abs(powers).max() < 99:
        return None
    leads, fours, exponents, scales = _digit_tables()
    index = powers.astype(np.intp) + 99
    digits = (size * scales[index] + 0.5).astype(np.int64)
    carried = digits >= 10**10
    digits[carried], index[carried] = 10**9, index[carried] + 1
    upper = digits // 10_000
    lead = upper // 10_000
    text = np.empty(values.shape, [("lead", "u4"), ("a", "u4"), ("b", "u4"), ("power", "u4"), ("end", "S1")])
    text["lead"] = leads[lead + 100 * (values < 0)]
    text["a"], text["b"] = fours[upper - lead * 10_000], fours[digits - upper * 10_000]
    text["power"], text["end"] = exponents[index], b","
    text["end"][:, -1] = b"\n"
    return text.tobytes().replace(b" ", b"").splitlines()


@cache
def _digit_tables() -> tuple[Array, Array, Array, Array]:
    def words(texts: list[str]) -> Array:
        return np.frombuffer("".join(texts).encode(), np.uint32)

    return (
        words([f"{sign}{number // 10}.{number % 10}" for sign in " -" for number in range(100)]),
        words([f"{number:04}" for number in range(10_000)]),
        words([f"e{power:+03}" for power in range(-99, 100)]),
        10.0 ** (9 - np.arange(-99, 100)),
    )
