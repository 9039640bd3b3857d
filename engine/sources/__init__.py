"""Folders, stacks, IDX files, tables and examples, each read into a `Dataset`, and their classes."""

from engine.sources.examples import EXAMPLES
from engine.sources.labels import find_labels
from engine.sources.names import path_of
from engine.sources.reading import read_like, read_source

__all__ = ["EXAMPLES", "find_labels", "path_of", "read_like", "read_source"]
