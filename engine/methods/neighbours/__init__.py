"""Nearest-neighbour search: the exact search, an index for large sets, and stored neighbour lists."""
