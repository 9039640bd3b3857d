"""Saved analyses: the `.eigenlens` file that docs/saved-analyses.md describes.

`engine.opening.open_source` opens one.
"""

from engine.export.saved.writing import save

__all__ = ["save"]
