"""All of EigenLens except the window. This package never imports Qt. Notebooks start with `analyze`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.notebook import Result


# The return type is in quotes because that class is not imported at run time. Without the quotes,
# `inspect.signature` would fail.
def analyze(source: Any, *, labels: Any = None, **settings: Any) -> "Result":  # noqa: UP037
    """Analyse a path, "example:NAME", a saved analysis, or an array: (N, H, W[, C]) images or (N, D) rows.

    `labels` is a class for each sample, a rule such as "folder", or a labels file. Any other keyword is a
    setting, which has the same name as its command-line option: `k=3`, `method="2dpca"`, `classes=["cat",
    "dog"]`.
    """
    # This import is inside the function so that importing any other part of the engine stays fast.
    from engine.notebook import analyze_source

    return analyze_source(source, labels, settings)
