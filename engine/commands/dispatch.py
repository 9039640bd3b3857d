"""Run the command or open the window that a command line asks for, and return the exit status."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from engine.commands.arguments import UsageError, get_command, get_overrides, parse
from engine.commands.terminal import print_message
from engine.core.catalog import METHODS
from engine.core.parallel import set_openblas_timeout
from engine.errors import InputError
from engine.figures.workers import MAX_PAINTERS, start_painters_early
from engine.settings import Settings, apply_overrides, is_saved_analysis

OpenWindow = Callable[[str | None, dict[str, Any]], int]
FIGURE_WORKER_COUNTS = {"analyze": MAX_PAINTERS, "evaluate": 1}


def dispatch(words: Sequence[str], window: OpenWindow) -> int:
    """Return the exit status: 0 for success, 1 for unusable input, 2 for wrong usage, or 130 after Ctrl+C."""
    set_openblas_timeout()
    command = get_command(words)
    try:
        return _run(command, words, window)
    except UsageError as error:
        print_message(f"eigenlens: {error}\nSee: eigenlens {command}{' ' if command else ''}--help")
        return 2
    except InputError as error:
        print_message(f"eigenlens: {error}")
        return 1
    except MemoryError:
        print_message(
            "eigenlens: Memory ran out. Choose a smaller working size (--size) or fewer samples (--limit)."
        )
        return 1
    except KeyboardInterrupt:
        print_message("eigenlens: Interrupted.")
        return 130


def _run(command: str, words: Sequence[str], window: OpenWindow) -> int:
    arguments = parse(words)
    overrides = {} if command in ("project", "network") else get_overrides(arguments)
    # The method of a saved analysis is not known yet. For this check, assume the method that allows the most
    # options.
    widest = max(METHODS, key=lambda name: (METHODS[name].has_matrix_scores, len(METHODS[name].nouns)))
    try:
        apply_overrides(
            Settings(method=widest)
            if is_saved_analysis(getattr(arguments, "source", None) or "")
            else Settings(),
            overrides,
        ).check()
    except InputError as error:
        raise UsageError(str(error)) from error
    if command and (arguments.weights or "features" in overrides):
        import_module("engine.commands.network").provide_weights(arguments, overrides)
    if command:
        draws_figures = getattr(arguments, "figures", "none") != "none"
        with start_painters_early(FIGURE_WORKER_COUNTS.get(command, 0) if draws_figures else 0):
            import_module(f"engine.commands.{command}").run(arguments, overrides)
        return 0
    return window(arguments.source, overrides)
