"""Everything but the window. It never imports Qt. `analyze` is the way in for a notebook."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.notebook import Result


def analyze(source: Any, *, labels: Any = None, **settings: Any) -> Result:
    """Analyse a path, "example:NAME", a saved analysis, or an array: (N, H, W[, C]) images or (N, D) rows.

    `labels` is a class for each sample, a rule such as "folder", or a labels file. Any other keyword is a
    setting, named as the command line's option: `k=3`, `method="2dpca"`, `classes=["cat", "dog"]`.
    """
    from engine.notebook import analyze_source  # late, so that importing any part of the engine stays quick

    return analyze_source(source, labels, settings)
