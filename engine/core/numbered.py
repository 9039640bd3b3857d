"""The names of very many samples in arrays, made when asked for. Held, a million take 90 MiB."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from operator import eq
from typing import SupportsIndex, overload


class Numbered(Sequence[str]):
    """`FILE#INDEX`, for each file and its indices in turn. It equals the tuple of them."""

    def __init__(self, runs: Iterable[tuple[str, range]]) -> None:
        self._runs = tuple(runs)
        self._starts = [0, *accumulate(len(indices) for _, indices in self._runs)]
        self._places = range(self._starts[-1])

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, at: SupportsIndex) -> str: ...

    @overload
    def __getitem__(self, at: slice) -> tuple[str, ...]: ...

    def __getitem__(self, at: SupportsIndex | slice) -> str | tuple[str, ...]:
        if isinstance(at, slice):
            return tuple(self[place] for place in self._places[at])
        run = bisect_right(self._starts, place := self._places[at]) - 1
        file, indices = self._runs[run]
        return f"{file}#{indices[place - self._starts[run]]}"

    def __iter__(self) -> Iterator[str]:
        return (f"{file}#{index}" for file, indices in self._runs for index in indices)

    def spelt(self, spell: Callable[[str], str]) -> "Numbered":
        """With each file's name changed."""
        return Numbered((spell(file), indices) for file, indices in self._runs)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Numbered) and other._runs == self._runs:
            return True
        return isinstance(other, tuple | Numbered) and len(other) == len(self) and all(map(eq, self, other))


Files = tuple[str, ...] | Numbered
