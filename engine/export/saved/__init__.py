"""Saved analyses: the `.eigenlens` file that docs/saved-analyses.md describes.

`engine.opening.open_source` opens one.
"""

from engine.export.saved.writing import Overtaken, save

__all__ = ["Overtaken", "save"]
